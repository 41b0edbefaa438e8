// The resources that are watched on one connection.
import { noop, quote } from '../../../extend.ts';
import { type Client, ErrorCode, McpError, type Subscription } from '../../../index.ts';

interface Watch {
  readonly listeners: Set<() => void>;
  subscription: Promise<Subscription>;
  retry?: NodeJS.Timeout;
}

/** In the newer era each is a request in flight, and calls need room beside them. */
const MAX_WATCHES = 512;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 30_000;

/** Keeps one subscription at the server for each resource, also when its process or its client is replaced. */
export class Watches {
  readonly #watches = new Map<string, Watch>();
  readonly #client: () => Promise<Client>;

  constructor(client: () => Promise<Client>) {
    this.#client = client;
  }

  get size(): number {
    return this.#watches.size;
  }

  /** Resolves once the server has accepted the subscription, to the function that ends it. Rejects if it does not. */
  async add(uri: string, listener: () => void): Promise<() => void> {
    const watch = this.#watches.get(uri) ?? this.#begin(uri);
    const remove = (): void => {
      if (!watch.listeners.delete(listener) || watch.listeners.size > 0) return;
      this.#watches.delete(uri);
      clearTimeout(watch.retry);
      watch.subscription.then((subscription) => subscription.close(), noop);
    };
    watch.listeners.add(listener);
    try {
      await watch.subscription;
    } catch (error) {
      remove();
      throw error;
    }
    return remove;
  }

  /** Gives all up, without a word to the server. */
  clear(): void {
    for (const watch of this.#watches.values()) {
      watch.listeners.clear();
      clearTimeout(watch.retry);
    }
    this.#watches.clear();
  }

  #begin(uri: string): Watch {
    if (this.#watches.size >= MAX_WATCHES)
      throw refused(`${quote(uri)} is over the limit of ${MAX_WATCHES} watched resources`);
    const watch: Watch = { listeners: new Set(), subscription: this.#subscribe(uri) };
    this.#watches.set(uri, watch);
    watch.subscription.then((subscription) => this.#keepUp(uri, watch, subscription), noop);
    return watch;
  }

  async #subscribe(uri: string): Promise<Subscription> {
    const subscription = await (await this.#client()).listen({ resourceSubscriptions: [uri] }, () => this.#tell(uri));
    if (subscription.accepted.resourceSubscriptions?.includes(uri)) return subscription;
    await subscription.close();
    throw refused(`The server does not let ${quote(uri)} be watched`);
  }

  /** A client restores its subscriptions after a reconnect. This is for one that it has given up, or that ended with it. */
  async #keepUp(uri: string, watch: Watch, first: Subscription): Promise<void> {
    let subscription: Subscription | undefined = first;
    for (let delay = FIRST_RETRY_MS; ; delay = subscription ? FIRST_RETRY_MS : Math.min(delay * 2, LONGEST_RETRY_MS)) {
      await subscription?.closed;
      if (watch.listeners.size === 0) return;
      await new Promise((resolve) => {
        watch.retry = setTimeout(resolve, delay).unref();
      });
      watch.subscription = this.#subscribe(uri);
      subscription = await watch.subscription.catch(() => undefined);
      // Anything may have changed in between.
      if (subscription) this.#tell(uri);
    }
  }

  #tell(uri: string): void {
    for (const listener of this.#watches.get(uri)?.listeners ?? []) listener();
  }
}

function refused(message: string): McpError {
  return new McpError('protocol', 'answered', message, { code: ErrorCode.InvalidParams });
}

// Subscriptions to resources, kept upstream for as long as anyone downstream has one.
import {
  type Client,
  ErrorCode,
  isObject,
  type JsonObject,
  type MaybePromise,
  quote,
  RpcError,
  type Server,
  type ServerCall,
  type Subscription,
} from '../index.ts';

interface Watch {
  holders: number;
  subscription?: Promise<Subscription | undefined>;
}

/** In the newer era each is a request in flight, and calls need room beside them. */
const MAX_WATCHES = 512;

/** The resources of one server that are being watched. They outlast its connections. */
export class Watches {
  readonly #watches = new Map<string, Watch>();
  readonly #onUpdate: (uri: string) => void;
  #client: Client | undefined;

  constructor(onUpdate: (uri: string) => void) {
    this.#onUpdate = onUpdate;
  }

  /** Takes up all watches on a new client. Anything may have changed in between. */
  moveTo(client: Client): void {
    this.#client = client;
    for (const [uri, watch] of this.#watches) {
      watch.subscription = this.#subscribe(uri);
      this.#onUpdate(uri);
    }
  }

  /** Keeps a resource watched until `release`. It is in force once `ready` resolves. */
  hold(uri: string): Hold {
    let watch = this.#watches.get(uri);
    if (!watch) {
      if (this.#watches.size >= MAX_WATCHES) {
        throw new RpcError(
          ErrorCode.InvalidParams,
          `${quote(uri)} is over the limit of ${MAX_WATCHES} watched resources`,
        );
      }
      watch = { holders: 0, subscription: this.#subscribe(uri) };
      this.#watches.set(uri, watch);
    }
    const held = watch;
    held.holders++;
    const release = (): void => {
      if (--held.holders > 0) return;
      this.#watches.delete(uri);
      held.subscription?.then((subscription) => subscription?.close());
    };
    return { ready: held.subscription, release };
  }

  // A resource that its server does not let anyone watch simply never changes.
  async #subscribe(uri: string): Promise<Subscription | undefined> {
    return this.#client?.listen({ resourceSubscriptions: [uri] }, () => this.#onUpdate(uri)).catch(() => undefined);
  }
}

interface Hold {
  readonly ready: Promise<unknown> | undefined;
  release(): void;
}

/**
 * Makes a server's resource subscriptions, of either era, reach upstream. `upstream` gives where a URI comes from,
 * and `permit` throws unless a caller may watch it.
 */
export function forwardWatches(
  server: Server,
  upstream: (uri: string) => readonly Watches[],
  permit?: (uri: string, call: ServerCall) => Promise<void>,
): void {
  const kept = new Map<string, Hold[]>();
  server.onWatch((uri, watched) => {
    for (const hold of kept.get(uri) ?? []) hold.release();
    kept.delete(uri);
    if (watched)
      kept.set(
        uri,
        upstream(uri).map((watches) => watches.hold(uri)),
      );
  });

  // The answer waits for the upstream subscription, so that no change after it is missed.
  const whileHeld = async (uris: string[], call: ServerCall, next: () => MaybePromise<JsonObject>) => {
    const holds: Hold[] = [];
    try {
      for (const uri of uris) for (const watches of upstream(uri)) holds.push(watches.hold(uri));
      await Promise.all(holds.map((hold) => hold.ready));
      return call.aborted ? {} : await next();
    } finally {
      for (const hold of holds) hold.release();
    }
  };
  server.use((call, next) => {
    const { uri, notifications } = call.params;
    if (call.method === 'resources/subscribe' && typeof uri === 'string') {
      return Promise.resolve(permit?.(uri, call)).then(() => whileHeld([uri], call, next));
    }
    if (call.method !== 'subscriptions/listen' || !isObject(notifications)) return next();
    const wanted = notifications.resourceSubscriptions;
    // The engine refuses a list that is malformed or too long.
    const isSound = Array.isArray(wanted) && wanted.length <= server.limits.maxWatchedResources;
    if (!isSound || !wanted.every((each) => typeof each === 'string')) return next();
    return Promise.allSettled(wanted.map((each) => permit?.(each, call))).then((verdicts) => {
      const resourceSubscriptions = wanted.filter((_, index) => verdicts[index]?.status === 'fulfilled');
      call.params = { ...call.params, notifications: { ...notifications, resourceSubscriptions } };
      return whileHeld(resourceSubscriptions, call, next);
    });
  });
}

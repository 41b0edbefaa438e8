// Subscriptions to resources, kept upstream for as long as anyone downstream has one.

import { isObject, quote } from '../../extend.ts';
import {
  type Client,
  ErrorCode,
  type JsonObject,
  type MaybePromise,
  RpcError,
  type Server,
  type ServerCall,
  type Subscription,
} from '../../index.ts';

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

  hasRoomFor(uri: string): boolean {
    return this.#watches.size < MAX_WATCHES || this.#watches.has(uri);
  }

  /** Keeps a resource watched until `release`. It is in force once `ready` resolves. */
  hold(uri: string): Hold {
    if (!this.hasRoomFor(uri)) {
      const message = `${quote(uri)} is over the limit of ${MAX_WATCHES} watched resources`;
      throw new RpcError(ErrorCode.InvalidParams, message);
    }
    const held = this.#watches.get(uri) ?? { holders: 0, subscription: this.#subscribe(uri) };
    this.#watches.set(uri, held);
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

type Source = readonly [uri: string, watches: Watches | undefined];

interface Hold {
  readonly ready: Promise<unknown> | undefined;
  release(): void;
}

/**
 * Makes a server's resource subscriptions, of either era, reach upstream. `upstream` gives all places that a URI may
 * come from. `permit` throws unless a caller may watch it, and gives the place that it comes from for that caller.
 */
export function forwardWatches(
  server: Server,
  upstream: (uri: string) => readonly Watches[],
  permit: (uri: string, call: ServerCall) => Promise<Watches | undefined>,
): void {
  const kept = new Map<string, Map<Watches, Hold>>();
  const keep = (uri: string, watches: Watches): void => {
    const holds = kept.get(uri);
    if (holds && !holds.has(watches) && watches.hasRoomFor(uri)) holds.set(watches, watches.hold(uri));
  };
  // It is not known here who watches: a session may take up its subscriptions again with no request.
  server.onWatch((uri, watched) => {
    for (const hold of kept.get(uri)?.values() ?? []) hold.release();
    kept.delete(uri);
    if (!watched) return;
    kept.set(uri, new Map());
    for (const watches of upstream(uri)) keep(uri, watches);
  });

  // The answer waits for the caller's own upstream subscription, so that no change after it is missed.
  const whileHeld = async (sources: Source[], call: ServerCall, next: () => MaybePromise<JsonObject>) => {
    const holds: Hold[] = [];
    try {
      for (const [uri, watches] of sources) {
        if (!watches) continue;
        holds.push(watches.hold(uri));
        keep(uri, watches);
      }
      await Promise.all(holds.map((hold) => hold.ready));
      return call.aborted ? {} : await next();
    } finally {
      for (const hold of holds) hold.release();
    }
  };
  server.use((call, next) => {
    const { uri, notifications } = call.params;
    const sourceOf = async (each: string): Promise<Source> => [each, await permit(each, call)];
    if (call.method === 'resources/subscribe' && typeof uri === 'string') {
      return sourceOf(uri).then((source) => whileHeld([source], call, next));
    }
    if (call.method !== 'subscriptions/listen' || !isObject(notifications)) return next();
    const wanted = notifications.resourceSubscriptions;
    // The engine refuses a list that is malformed or too long.
    const isSound = Array.isArray(wanted) && wanted.length <= server.limits.maxWatchedResources;
    if (!isSound || !wanted.every((each) => typeof each === 'string')) return next();
    return Promise.allSettled(wanted.map(sourceOf)).then((verdicts) => {
      const sources = verdicts.flatMap((verdict) => (verdict.status === 'fulfilled' ? [verdict.value] : []));
      const resourceSubscriptions = sources.map(([each]) => each);
      call.params = { ...call.params, notifications: { ...notifications, resourceSubscriptions } };
      return whileHeld(sources, call, next);
    });
  });
}

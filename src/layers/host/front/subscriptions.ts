// Makes the resource subscriptions of a gateway's or a bridge's clients, of either era, reach the servers behind it.
import { errorForPeer, isObject } from '../../../extend.ts';
import type { Caller, JsonObject, MaybePromise, Server, ServerCall } from '../../../index.ts';
import type { Watch } from '../calls/watch.ts';
import { LISTEN, SUBSCRIBE } from '../methods.ts';
import { keyOf, type Party } from '../party.ts';

/** Resolves once the source has accepted, and rejects with what the client is to be told if it does not. */
export type Watcher = (uri: string, party: Party, onUpdate: () => void) => Promise<Watch>;

/** One caller's interest in one resource, however many of its clients have it. */
interface Interest {
  readonly uri: string;
  /** Who subscribed last. */
  party: Party;
  holders: number;
  /** By the connection that each is on. */
  readonly watches: Map<object, Watch>;
  retry?: NodeJS.Timeout;
}

const RETRY_MS = 5000;

class Interests {
  readonly #server: Server;
  readonly #watch: Watcher;
  readonly #interests = new Map<string, Interest>();

  constructor(server: Server, watch: Watcher) {
    this.#server = server;
    this.#watch = watch;
  }

  /** Each call is to be matched by one of {@link release}. */
  hold(uri: string, caller: Caller | undefined): Interest {
    const key = keyOf(caller) + uri;
    const interest = this.#interests.get(key) ?? { uri, party: { caller }, holders: 0, watches: new Map() };
    this.#interests.set(key, interest);
    interest.holders++;
    return interest;
  }

  release(uri: string, caller: Caller | undefined): void {
    const key = keyOf(caller) + uri;
    const interest = this.#interests.get(key);
    if (!interest || --interest.holders > 0) return;
    this.#interests.delete(key);
    clearTimeout(interest.retry);
    for (const watch of interest.watches.values()) watch.stop();
  }

  async subscribe(interest: Interest, uri: string, party: Party): Promise<void> {
    const watch = await this.#watch(uri, party, () => this.#tell(uri, party.caller));
    interest.party = { caller: party.caller, capabilities: party.capabilities };
    if (interest.holders === 0 || interest.watches.has(watch.source)) watch.stop();
    else interest.watches.set(watch.source, watch);
  }

  /** For a session that takes up its subscriptions again with no request, and so cannot be told of a failure. */
  resume(interest: Interest, uri: string, caller: Caller | undefined, isLate = false): void {
    this.subscribe(interest, uri, { caller }).then(
      () => isLate && this.#tell(uri, caller),
      (error) => this.#retry(interest, caller, error),
    );
  }

  /** After the host's options have changed: a resource may be hidden now, or its server may have been replaced. */
  renew(): void {
    for (const interest of this.#interests.values()) {
      const { uri, party, watches } = interest;
      const before = new Map(watches);
      watches.clear();
      clearTimeout(interest.retry);
      this.subscribe(interest, uri, party)
        .then(
          () => [...watches.keys()].some((source) => !before.has(source)) && this.#tell(uri, party.caller),
          (error) => this.#retry(interest, party.caller, error),
        )
        .finally(() => {
          for (const watch of before.values()) watch.stop();
        });
    }
  }

  #retry(interest: Interest, caller: Caller | undefined, error: unknown): void {
    const isPassing = (errorForPeer(error)?.data as JsonObject | undefined)?.outcome !== undefined;
    if (isPassing && interest.holders > 0)
      interest.retry = setTimeout(() => this.resume(interest, interest.uri, caller, true), RETRY_MS).unref();
  }

  #tell(uri: string, caller: Caller | undefined): void {
    this.#server.resourceUpdated(uri, { to: (other) => other?.id === caller?.id && other?.tenant === caller?.tenant });
  }
}

/**
 * A subscription is acknowledged only once its source has accepted it, so that no change after that is missed.
 * Gives a function that takes out all subscriptions anew.
 */
export function forwardWatches(server: Server, partyOf: (call: ServerCall) => Party, watch: Watcher): () => void {
  const interests = new Interests(server, watch);
  server.onWatcher((uri, watched, { caller }) => {
    if (!watched) return interests.release(uri, caller);
    const interest = interests.hold(uri, caller);
    if (interest.holders === 1) interests.resume(interest, uri, caller);
  });

  type Next = (verdicts: PromiseSettledResult<void>[]) => MaybePromise<JsonObject>;
  const whileHeld = async (uris: readonly string[], call: ServerCall, next: Next): Promise<JsonObject> => {
    const party = partyOf(call);
    const subscribing = uris.map((uri) => interests.subscribe(interests.hold(uri, call.caller), uri, party));
    try {
      const verdicts = await Promise.allSettled(subscribing);
      return call.aborted ? {} : await next(verdicts);
    } finally {
      for (const uri of uris) interests.release(uri, call.caller);
    }
  };
  server.use((call, next) => {
    const { uri, notifications } = call.params;
    if (call.method === SUBSCRIBE && typeof uri === 'string') {
      return whileHeld([uri], call, ([verdict]) =>
        verdict?.status === 'rejected' ? Promise.reject(verdict.reason) : next(),
      );
    }
    if (call.method !== LISTEN || !isObject(notifications)) return next();
    const wanted = notifications.resourceSubscriptions;
    // The engine refuses a list that is malformed or too long.
    const isSound = Array.isArray(wanted) && wanted.length <= server.limits.maxWatchedResources;
    if (!isSound || !wanted.every((each) => typeof each === 'string')) return next();
    return whileHeld(wanted, call, (verdicts) => {
      const resourceSubscriptions = wanted.filter((_, index) => verdicts[index]?.status === 'fulfilled');
      call.params = { ...call.params, notifications: { ...notifications, resourceSubscriptions } };
      return next();
    });
  });
  return () => interests.renew();
}

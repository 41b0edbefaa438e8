import type { MaybePromise } from '../../../core.ts';

/** Tells a server to start or to stop watching a resource, as `resources/subscribe` and `unsubscribe` do. */
export type Watch = (uri: string, watched: boolean) => MaybePromise<unknown>;

/** A server knows one subscription to a resource for each connection. A client may listen to it on several streams. */
export class WatchedResources {
  readonly #counts = new Map<string, number>();

  /** Watches some resources until `signal` aborts. Gives those that the server did not refuse. */
  async add(
    uris: readonly string[],
    watch: Watch,
    signal: AbortSignal,
    report: (error: unknown) => void,
  ): Promise<string[]> {
    const accepted: string[] = [];
    for (const uri of new Set(uris)) {
      try {
        if (this.#count(uri, 1) === 1) await watch(uri, true);
        accepted.push(uri);
      } catch {
        // The protocol's way to refuse one resource is to leave it out of the acknowledgement.
        this.#count(uri, -1);
      }
    }
    const release = (): void => {
      for (const uri of accepted) if (this.#count(uri, -1) === 0) (async () => watch(uri, false))().catch(report);
    };
    if (signal.aborted) release();
    else signal.addEventListener('abort', release);
    return accepted;
  }

  #count(uri: string, change: 1 | -1): number {
    const count = (this.#counts.get(uri) ?? 0) + change;
    if (count > 0) this.#counts.set(uri, count);
    else this.#counts.delete(uri);
    return count;
  }
}

import { type MaybePromise, RpcError } from '../../../core.ts';
import { limitOf } from '../limit.ts';
import { ErrorCode } from '../wire/errors.ts';
import type { Eras } from './engine.ts';

/** What one `createMcpHandler` or `serveStdio` imposes on all the servers that it makes. */
export class Entry {
  readonly eras: Eras;
  readonly #maxSubscriptions: number;
  #subscriptions = 0;

  constructor({ legacy, maxSubscriptions }: { legacy?: string; maxSubscriptions?: number }) {
    this.eras = legacy === 'reject' ? 'standalone' : 'both';
    this.#maxSubscriptions = maxSubscriptions === 0 ? 0 : limitOf('maxSubscriptions', maxSubscriptions);
  }

  /** Counts a subscription for as long as `listen` takes, or refuses it. */
  async admit(listen: () => MaybePromise<unknown>): Promise<unknown> {
    if (this.#subscriptions >= this.#maxSubscriptions)
      throw new RpcError(ErrorCode.InternalError, 'Subscription limit reached');
    this.#subscriptions++;
    try {
      return await listen();
    } finally {
      this.#subscriptions--;
    }
  }
}

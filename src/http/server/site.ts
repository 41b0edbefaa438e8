import type { Environment } from '../../engine/environment.ts';
import { withLimits } from '../../engine/limits.ts';
import { isThenable, type MaybePromise } from '../../engine/maybe.ts';
import { randomHex } from '../../engine/runtime.ts';
import type { RequestId } from '../../jsonrpc/messages.ts';
import { BUSY, HEADER_MISMATCH } from '../../protocol/errors.ts';
import type { ServerDispatcher } from '../../server/dispatcher.ts';
import type { Server } from '../../server/server.ts';
import type { SessionStore, StreamStore } from '../../server/shared.ts';
import type { Tools } from '../../server/tools.ts';
import type { Exchange } from './exchange.ts';
import type { Guard } from './guard.ts';
import { memorySessions } from './memory-sessions.ts';
import { memoryStreams } from './memory-streams.ts';
import { DEFAULT_HTTP_LIMITS, type HttpLimits, type HttpOptions } from './options.ts';
import { Peers } from './peers.ts';
import { SessionIds } from './session-id.ts';

/** What all the requests of one endpoint share. */
export class Site {
  readonly env: Environment;
  readonly host: ServerDispatcher;
  readonly tools: Tools;
  readonly limits: HttpLimits;
  readonly guard: Guard | undefined;
  readonly hasSessions: boolean;
  readonly peers: Peers;
  readonly sessionIds = new SessionIds();
  /** The GET responses that are open. */
  readonly openStreams = new Set<Exchange>();
  bufferedBytes = 0;
  closing = false;
  readonly #ownSessions: SessionStore;
  readonly #ownStreams: StreamStore;
  /** Made on first use: some runtimes give no randomness while a module loads. */
  #replica: string | undefined;
  #lastId = 0;

  constructor(server: Server<never>, options: HttpOptions<unknown, never>) {
    this.host = server.dispatcher;
    this.env = this.host.env;
    this.tools = server.tools;
    this.limits = withLimits(DEFAULT_HTTP_LIMITS, options.limits);
    this.guard = options.auth;
    this.hasSessions = options.sessions !== false && this.host.withHandshake.length > 0;
    this.peers = new Peers(this.host, () => this.uniqueId());
    this.#ownSessions = memorySessions(this.limits, this.env.runtime);
    this.#ownStreams = memoryStreams(this.limits, this.env.runtime);
  }

  get sessions(): SessionStore {
    return this.host.shared.sessions ?? this.#ownSessions;
  }

  get streams(): StreamStore {
    return this.host.shared.streams ?? this.#ownStreams;
  }

  /** An id that no other replica or run makes. */
  uniqueId(): string {
    this.#replica ??= randomHex(this.env.runtime, 6, 'Serving HTTP');
    return `${this.#replica}-${(++this.#lastId).toString(36)}`;
  }

  /** Goes on with a value, now or later. A failure of either refuses the request. */
  proceed<T>(exchange: Exchange, value: MaybePromise<T>, next: (value: T) => void, id?: RequestId): void {
    if (isThenable(value)) value.then(next).then(undefined, (exception) => this.fail(exchange, exception, id));
    else next(value);
  }

  /** Ends a request that failed on our side. */
  fail(exchange: Exchange, exception: unknown, id?: RequestId): void {
    const error = this.env.errorFor(exception);
    exchange.refuse(error.code === BUSY ? 503 : error.code === HEADER_MISMATCH ? 400 : 500, error, id);
    exchange.endStream();
  }
}

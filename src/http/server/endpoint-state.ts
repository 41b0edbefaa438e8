import type { Environment } from '../../engine/environment.ts';
import { withLimits } from '../../engine/limits.ts';
import { isThenable, type MaybePromise } from '../../engine/maybe.ts';
import type { RequestId } from '../../jsonrpc/messages.ts';
import { quote } from '../../jsonrpc/text.ts';
import { BUSY, HEADER_MISMATCH } from '../../protocol/errors.ts';
import { findRevision } from '../../protocol/revisions.ts';
import type { ServerDispatcher } from '../../server/dispatcher.ts';
import { supportedRevisions } from '../../server/terms.ts';
import { REVISION_HEADER } from '../headers.ts';
import type { Exchange } from './exchange.ts';
import type { Guard } from './guard.ts';
import { DEFAULT_HTTP_LIMITS, type HttpLimits, type HttpOptions } from './options.ts';
import type { Sessions } from './session-support.ts';
import { Workload } from './workload.ts';

/** The hook that the feature `httpSessions` sets. */
export type SessionsFactory = (state: EndpointState) => Sessions;

/** What all the requests of one endpoint share. */
export class EndpointState {
  readonly env: Environment;
  readonly dispatcher: ServerDispatcher;
  readonly limits: HttpLimits;
  readonly guard: Guard | undefined;
  readonly workload = new Workload();
  readonly closeListeners = new Set<() => void>();
  /** Absent where handshake-era clients get no session id. */
  readonly sessions: Sessions | undefined;
  /** The bytes of the bodies that are being read. */
  bufferedBytes = 0;
  isClosing = false;

  constructor(dispatcher: ServerDispatcher, options: HttpOptions<unknown, never>) {
    this.dispatcher = dispatcher;
    this.env = dispatcher.env;
    this.limits = withLimits(DEFAULT_HTTP_LIMITS, options.limits);
    this.guard = options.auth;
    const makeSessions = dispatcher.hooks.httpSessions as SessionsFactory | undefined;
    if (options.sessions && !makeSessions) throw new TypeError('The option sessions needs the feature `httpSessions`');
    this.sessions =
      options.sessions !== false && dispatcher.withHandshake.length > 0 ? makeSessions?.(this) : undefined;
  }

  /** Goes on with a value, now or later. A failure of either refuses the request. */
  proceed<T>(exchange: Exchange, value: MaybePromise<T>, next: (value: T) => void, id?: RequestId): void {
    if (isThenable(value)) value.then(next).then(undefined, (exception) => this.fail(exchange, exception, id));
    else next(value);
  }

  /** Ends a request that failed before it reached a handler. */
  fail(exchange: Exchange, exception: unknown, id?: RequestId): void {
    const error = this.env.errorFor(exception);
    exchange.refuse(error.code === BUSY ? 503 : error.code === HEADER_MISMATCH ? 400 : 500, error, id);
    exchange.endStream();
  }

  /** Refuses a request whose version header names a revision that we cannot serve with a handshake. */
  hasSoundRevision(exchange: Exchange, id?: RequestId): boolean {
    const stated = exchange.io.header(REVISION_HEADER);
    if (stated === undefined || findRevision(this.dispatcher.withHandshake, stated)) return true;
    const supported = supportedRevisions(this.dispatcher).join(', ');
    exchange.refuse(
      400,
      `The revision ${quote(stated)} in ${REVISION_HEADER} is not negotiated. Supported: ${supported}`,
      id,
    );
    return false;
  }
}

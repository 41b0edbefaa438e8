import type { MaybePromise } from '../../engine/maybe.ts';
import type { RevisionId } from '../../protocol/revisions.ts';
import type { BaseServer } from '../../server/base-server.ts';
import type { Guard, HttpAnswer, HttpRequest } from './guard.ts';

/** The bounds of one HTTP endpoint, beside those of its server. Times are in milliseconds. */
export interface HttpLimits {
  /** Request bodies that are being read at once. Small ones are always let in. */
  readonly maxBufferedBytes: number;
  /** How long a request's body may take to arrive, and on Node how long a finished response may lie unread. */
  readonly bodyTimeout: number;
  /** How long a response may be silent before a comment is sent to keep it open. */
  readonly keepAlive: number;
  /** Sessions that hold state in memory, the size of that state in all, and how long one may be idle. */
  readonly maxSessions: number;
  readonly maxSessionBytes: number;
  readonly sessionIdleTimeout: number;
  /** Events kept in memory for clients that resume a stream, and for how long after its end. */
  readonly maxReplayBytes: number;
  readonly replayLifetime: number;
}

export const DEFAULT_HTTP_LIMITS: HttpLimits = {
  maxBufferedBytes: 268_435_456,
  bodyTimeout: 30_000,
  keepAlive: 15_000,
  maxSessions: 10_000,
  maxSessionBytes: 67_108_864,
  sessionIdleTimeout: 1_800_000,
  maxReplayBytes: 67_108_864,
  replayLifetime: 300_000,
};

/** Makes the answerer of requests that any web page may make without credentials. Only their `Host` is checked. */
export type PublicRoute = (
  server: BaseServer<never>,
  endpoint: { readonly path: string | undefined; readonly revisions: readonly RevisionId[] },
) => (request: HttpRequest) => HttpAnswer | undefined;

/** How a server is put on HTTP. */
export interface HttpOptions<Context = unknown, Native = unknown> {
  /** The one path to serve, with or without a final slash. A handler that you mount yourself serves any. */
  path?: string;
  /** The names under which the server is reached, other than loopback ones, as behind a proxy. */
  allowedHosts?: readonly string[];
  /** The origins of web pages that may call it. They get CORS headers. `*` allows all. */
  allowedOrigins?: readonly string[];
  /** Decides who may call. */
  auth?: Guard | undefined;
  /** Makes `call.context` for each request. */
  context?(request: HttpRequest<Native>): MaybePromise<Context>;
  /** `false` gives handshake-era clients no session id. They then cannot be asked, notified or cancel. */
  sessions?: boolean;
  /** A server card, which `serverCard` of `mcp-keel/card` makes. */
  card?: PublicRoute | undefined;
  limits?: Partial<HttpLimits>;
}

const OPTION_NAMES = ['path', 'allowedHosts', 'allowedOrigins', 'auth', 'context', 'sessions', 'card', 'limits'];

/** A misspelt `auth` would leave the server open, so an option that is none of ours throws. */
export function checkHttpOptions(options: object): void {
  for (const [name, value] of Object.entries(options)) {
    if (value !== undefined && !OPTION_NAMES.includes(name)) {
      throw new TypeError(`The option ${JSON.stringify(name)} is none of ${OPTION_NAMES.join(', ')}`);
    }
  }
}

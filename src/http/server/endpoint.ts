import { startGrace } from '../../engine/shutdown.ts';
import { quote } from '../../jsonrpc/text.ts';
import type { Caller } from '../../protocol/caller.ts';
import { findRevision, OLD_SSE_REVISION } from '../../protocol/revisions.ts';
import { type BaseServer, dispatcherOf } from '../../server/base-server.ts';
import type { Peer } from '../../server/terms.ts';
import { foreignCharset, JSON_TYPE, mediaType, REVISION_HEADER, SESSION_HEADER, STREAM_TYPE } from '../headers.ts';
import { BodyReader } from './body.ts';
import { EndpointState } from './endpoint-state.ts';
import { Exchange } from './exchange.ts';
import type { HttpAnswer } from './guard.ts';
import type { HttpIo } from './io.ts';
import { checkHttpOptions, type HttpLimits, type HttpOptions, type PublicRoute } from './options.ts';
import { OriginPolicy, preflightHeaders } from './origins.ts';
import { servePost } from './post.ts';
import type { OldSse } from './session-support.ts';

/**
 * Streamable HTTP for a server, in every revision, with no I/O of its own. An adapter presents each request of its
 * HTTP server as an {@link HttpIo}, and passes that to `handle`.
 */
export class HttpEndpoint<Context = unknown, Native = unknown> {
  readonly #state: EndpointState;
  readonly #options: HttpOptions<Context, Native>;
  readonly #origins: OriginPolicy;
  readonly #path: string | undefined;
  readonly #publicRoute: ReturnType<PublicRoute> | undefined;
  readonly #oldSse: OldSse | undefined;
  #closed: Promise<void> | undefined;

  constructor(server: BaseServer<Context>, options: HttpOptions<Context, Native> = {}) {
    checkHttpOptions(options);
    this.#state = new EndpointState(dispatcherOf(server), options);
    this.#options = options;
    this.#origins = new OriginPolicy(options);
    this.#path = options.path?.replace(/^\/?/, '/').replace(/\/$/, '');
    const { env, dispatcher } = this.#state;
    this.#publicRoute = options.card?.(server as never, {
      path: this.#path,
      revisions: env.revisions.map(({ id }) => id),
    });
    this.#oldSse = (dispatcher.hooks.oldSse as ((state: EndpointState) => OldSse) | undefined)?.(this.#state);
  }

  get limits(): HttpLimits {
    return this.#state.limits;
  }

  /** Serves one request. It never throws. */
  handle(io: HttpIo<Native>): void {
    const state = this.#state;
    const { env, guard } = state;
    const exchange = new Exchange(env, io, state.limits.keepAlive, state.workload);
    try {
      const wrongHost = this.#origins.checkHost(io);
      const published = wrongHost ? undefined : this.#publicRoute?.(io);
      if (published) {
        exchange.relay(published);
        return;
      }
      const forbidden = wrongHost ?? this.#origins.checkOrigin(io, exchange.headers);
      const routed = forbidden || io.method === 'OPTIONS' ? undefined : env.unawaited(guard?.route?.(io));
      if (forbidden) exchange.refuse(403, forbidden);
      else if (io.method === 'OPTIONS') {
        exchange.headers.push(...preflightHeaders(io));
        exchange.respond(204);
      } else if (routed) exchange.relay(routed);
      else if (!this.#serves(io.path))
        exchange.refuse(404, `Nothing is at this path. MCP is served at ${this.#path || '/'}`);
      else if (!guard) this.#admit(exchange, undefined);
      else state.proceed(exchange, guard.authenticate(io), (verdict) => this.#judge(exchange, verdict));
    } catch (exception) {
      state.fail(exchange, exception);
    }
  }

  /** Refuses new work and ends the streams. Calls in flight get `limits.shutdownGrace` to finish and be read. */
  close(): Promise<void> {
    const state = this.#state;
    const { env, workload, sessions } = state;
    this.#closed ??= new Promise<void>((resolve) => {
      state.isClosing = true;
      const cancelGrace = startGrace(
        env,
        () => workload.all(),
        () => resolve(),
      );
      workload.onIdle = () => resolve(cancelGrace());
      sessions?.windDown();
      this.#oldSse?.windDown();
      if (workload.isIdle) workload.onIdle();
    }).then(() => {
      for (const listener of state.closeListeners) listener();
      sessions?.close();
      env.deadlines.release();
    });
    return this.#closed;
  }

  #serves(path: string): boolean {
    return this.#path === undefined || path === this.#path || path === `${this.#path}/`;
  }

  #judge(exchange: Exchange, verdict: Caller | HttpAnswer): void {
    if ('status' in verdict) exchange.relay(verdict);
    else if (typeof verdict.id === 'string' && verdict.id !== '') this.#admit(exchange, verdict);
    else throw new TypeError('authenticate must give a caller with an id, or a refusal with a status');
  }

  #admit(exchange: Exchange, caller: Caller | undefined): void {
    // The caller comes before the session, or one who opens many sessions would get many shares.
    exchange.account = caller
      ? `caller ${caller.id}`
      : exchange.io.header(SESSION_HEADER)?.slice(0, SESSION_NAME_LENGTH);
    this.#state.proceed(exchange, this.#options.context?.(exchange.io as HttpIo<Native>), (context) =>
      this.#route(exchange, { caller, context, checksScopes: true, request: exchange.io }),
    );
  }

  #route(exchange: Exchange, peer: Peer): void {
    const state = this.#state;
    const { sessions } = state;
    const { io } = exchange;
    if (io.method === 'POST') {
      const contentType = io.header('content-type');
      const type = mediaType(contentType);
      const charset = foreignCharset(contentType);
      if (type !== JSON_TYPE) exchange.refuse(415, `Content-Type must be ${JSON_TYPE}, not ${quote(type)}`);
      else if (charset) exchange.refuse(415, `The charset must be UTF-8, not ${quote(charset)}`);
      else if (this.#oldSse?.claims(io)) new BodyReader(state, exchange, peer, this.#oldSse.post).start();
      else if (exchange.accepts(JSON_TYPE) || exchange.accepts(STREAM_TYPE))
        new BodyReader(state, exchange, peer, servePost).start();
      else exchange.refuse(406, `Accept must allow ${JSON_TYPE} or ${STREAM_TYPE}`);
      return;
    }
    // Some clients open a GET before they have a session, and take only 405 for "there is no stream".
    const isInSession =
      io.header(SESSION_HEADER) !== undefined &&
      !findRevision(state.dispatcher.withoutHandshake, io.header(REVISION_HEADER));
    // The old transport has no revision header, but the Java SDK's client sends one all the same.
    const looksOld =
      io.method === 'GET' &&
      io.header(SESSION_HEADER) === undefined &&
      (io.header(REVISION_HEADER) ?? OLD_SSE_REVISION) === OLD_SSE_REVISION &&
      io.header('accept')?.includes(STREAM_TYPE);
    if (sessions && isInSession && (io.method === 'GET' || io.method === 'DELETE')) sessions.serve(exchange, peer);
    else if (looksOld && this.#oldSse) this.#oldSse.open(exchange, peer);
    else {
      exchange.headers.push('allow', sessions ? 'GET, POST, DELETE' : 'POST');
      exchange.refuse(
        405,
        looksOld ? NO_OLD_SSE : 'MCP messages are sent by POST. GET and DELETE are only for a session',
      );
    }
  }
}

/** The start of a session id holds its random part, and is enough to tell it from others. */
const SESSION_NAME_LENGTH = 34;

const NO_OLD_SSE =
  'This server does not offer the old HTTP+SSE transport (its feature `oldSse`). Set the client to Streamable HTTP, which sends by POST';

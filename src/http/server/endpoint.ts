import { busy } from '../../engine/dispatcher.ts';
import { graceExpired } from '../../engine/link.ts';
import { andThen } from '../../engine/maybe.ts';
import { quote } from '../../jsonrpc/text.ts';
import type { Caller } from '../../protocol/caller.ts';
import { findRevision } from '../../protocol/revisions.ts';
import type { Server } from '../../server/server.ts';
import type { Origin } from '../../server/terms.ts';
import { JSON_TYPE, mediaType, REVISION_HEADER, SESSION_HEADER, STREAM_TYPE } from '../headers.ts';
import { BodyReader } from './body.ts';
import { Exchange } from './exchange.ts';
import { serveGet } from './get.ts';
import type { HttpAnswer } from './guard.ts';
import type { HttpIo } from './io.ts';
import type { HttpLimits, HttpOptions } from './options.ts';
import { OriginPolicy, preflightHeaders } from './origins.ts';
import { joinSession } from './session.ts';
import { Site } from './site.ts';

/** Streamable HTTP for a server, in every revision, with no I/O of its own. This part sees only a request's head. */
export class Endpoint<Context = unknown, Native = unknown> {
  readonly #site: Site;
  readonly #options: HttpOptions<Context, Native>;
  readonly #origins: OriginPolicy;
  readonly #path: string | undefined;
  #closed: Promise<void> | undefined;

  constructor(server: Server<Context>, options: HttpOptions<Context, Native>) {
    this.#site = new Site(server as Server<never>, options);
    this.#options = options;
    this.#origins = new OriginPolicy(options);
    this.#path = options.path?.replace(/^\/?/, '/').replace(/\/$/, '');
  }

  get limits(): HttpLimits {
    return this.#site.limits;
  }

  /** Serves one request. It never throws. */
  handle(io: HttpIo<Native>): void {
    const site = this.#site;
    const exchange = new Exchange(site.env, io, site.limits.keepAlive);
    try {
      const forbidden = this.#origins.check(io, exchange.headers);
      const routed = forbidden || io.method === 'OPTIONS' ? undefined : site.guard?.route?.(io);
      if (forbidden) exchange.refuse(403, forbidden);
      else if (io.method === 'OPTIONS') {
        exchange.headers.push(...preflightHeaders(io));
        exchange.respond(204);
      } else if (routed) exchange.relay(routed);
      else if (!this.#serves(io.path))
        exchange.refuse(404, `Nothing is at this path. MCP is served at ${this.#path || '/'}`);
      else if (!site.guard) this.#admit(exchange, undefined);
      else site.proceed(exchange, site.guard.authenticate(io), (verdict) => this.#judge(exchange, verdict));
    } catch (exception) {
      site.fail(exchange, exception);
    }
  }

  /** Refuses new work, ends the streams, waits for calls in flight for `limits.shutdownGrace`, then aborts the rest. */
  close(): Promise<void> {
    const site = this.#site;
    const { peers, host } = site;
    const { deadlines, limits } = site.env;
    this.#closed ??= new Promise<void>((resolve) => {
      site.closing = true;
      const cancelGrace = deadlines.after(limits.shutdownGrace, () => {
        for (const call of peers.calls()) host.abort(call, graceExpired(limits), true);
        resolve();
      });
      peers.onEmpty = () => resolve(cancelGrace());
      for (const call of peers.calls()) call.windDown?.();
      peers.endStreams();
      if (peers.isEmpty) peers.onEmpty();
    }).then(() => {
      for (const exchange of site.openStreams) exchange.endStream();
      peers.close();
      deadlines.release();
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
    const site = this.#site;
    const { context } = this.#options;
    site.proceed(exchange, context?.(exchange.io as HttpIo<Native>), (made) =>
      this.#route(exchange, { caller, context: made, ignoresScopes: false }),
    );
  }

  #route(exchange: Exchange, origin: Origin): void {
    const site = this.#site;
    const { io } = exchange;
    if (io.method === 'POST') {
      const type = mediaType(io.header('content-type'));
      if (type !== JSON_TYPE) exchange.refuse(415, `Content-Type must be ${JSON_TYPE}, not ${quote(type)}`);
      else if (exchange.accepts(JSON_TYPE) || exchange.accepts(STREAM_TYPE))
        new BodyReader(site, exchange, origin).start();
      else exchange.refuse(406, `Accept must allow ${JSON_TYPE} or ${STREAM_TYPE}`);
      return;
    }
    // A client that names neither a session nor its revision may be probing for the old HTTP+SSE transport.
    const revision = io.header(REVISION_HEADER);
    const isInSession =
      (revision ?? io.header(SESSION_HEADER)) !== undefined && !findRevision(site.host.withoutHandshake, revision);
    if (!site.hasSessions || !isInSession || (io.method !== 'GET' && io.method !== 'DELETE')) {
      exchange.headers.push('allow', site.hasSessions ? 'GET, POST, DELETE' : 'POST');
      exchange.refuse(405, 'MCP messages are sent by POST. GET and DELETE are only for a session');
    } else if (io.method === 'DELETE') {
      joinSession(site, exchange, origin, undefined, (_, { key, stamp }) => {
        const ended = andThen(site.sessions.end(key, stamp), () => site.peers.tell(key, ['end']));
        site.proceed(exchange, ended, () => exchange.respond(204));
      });
    } else if (!exchange.accepts(STREAM_TYPE)) exchange.refuse(406, `Accept must allow ${STREAM_TYPE}`);
    else if (site.closing) exchange.refuse(503, busy('the server is closing'));
    else joinSession(site, exchange, origin, undefined, (terms, session) => serveGet(site, exchange, terms, session));
  }
}

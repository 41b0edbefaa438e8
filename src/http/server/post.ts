// What a POST's body is, which era it belongs to, and how it is dispatched.
import { expectsAnswer, serveBatch } from '../../engine/batch.ts';
import { busy } from '../../engine/dispatcher.ts';
import { batchNotNegotiated } from '../../engine/link.ts';
import { isThenable, type MaybePromise } from '../../engine/maybe.ts';
import { NO_REPLY, type Reply, refuse } from '../../engine/reply.ts';
import { invalid } from '../../jsonrpc/codec.ts';
import { errorForPeer, PARSE_ERROR } from '../../jsonrpc/errors.ts';
import type { Decoded, RequestMessage } from '../../jsonrpc/messages.ts';
import { quote } from '../../jsonrpc/text.ts';
import { META_REVISION, metaOf } from '../../protocol/meta.ts';
import { CANCELLED, INITIALIZE, LISTEN, PROGRESS } from '../../protocol/methods.ts';
import { findRevision, hasHandshake, type Revision, UNSTATED_HTTP_REVISION } from '../../protocol/revisions.ts';
import type { ServerCall } from '../../server/call.ts';
import {
  handshakeTerms,
  makeTerms,
  type Origin,
  requestTerms,
  requireTermsIn,
  type ServerTerms,
} from '../../server/terms.ts';
import { REVISION_HEADER, SESSION_HEADER, STREAM_TYPE } from '../headers.ts';
import type { Exchange } from './exchange.ts';
import { checkMirrored, requireHeader } from './mirrored.ts';
import { PostReply } from './post-reply.ts';
import { HttpSession, hasSoundRevision, joinSession, NO_SESSION } from './session.ts';
import type { Site } from './site.ts';

/** One POST on its way to dispatch. */
interface Post {
  readonly site: Site;
  readonly exchange: Exchange;
  readonly origin: Origin;
  readonly text: string;
}

export function servePost(site: Site, exchange: Exchange, origin: Origin, text: string): void {
  const post: Post = { site, exchange, origin, text };
  const body = site.env.decode(text);
  if (Array.isArray(body)) serveInSession(post, body);
  else if (body.type === 'invalid' && !(body.isResponse && body.id !== undefined)) {
    const encoding = body.error.code === PARSE_ERROR && exchange.io.header('content-encoding');
    if (encoding)
      exchange.refuse(415, `The Content-Encoding ${quote(encoding)} is not supported. Send the body as it is`);
    else exchange.refuse(body.option === 'maxMessageBytes' ? 413 : 400, body.error, body.id);
  } else if (site.closing && body.type === 'request') exchange.refuse(503, busy('the server is closing'), body.id);
  else {
    try {
      if (standsAlone(post, body)) serveAlone(post, body);
      else if (body.type === 'request' && body.method === INITIALIZE) serveInitialize(post, body);
      else serveInSession(post, body);
    } catch (exception) {
      const error = errorForPeer(exception);
      if (error) exchange.refuse(400, error, body.id);
      else site.fail(exchange, exception, body.id);
    }
  }
}

/** Whether a message belongs to the era without a handshake. */
function standsAlone({ site: { host }, exchange: { io } }: Post, message: Decoded): boolean {
  if (host.withoutHandshake.length === 0) return false;
  const stated = 'params' in message ? metaOf(message.params)?.[META_REVISION] : undefined;
  if (stated != null) return io.header(SESSION_HEADER) === undefined || !hasHandshake(stated as string);
  if (findRevision(host.withoutHandshake, io.header(REVISION_HEADER))) return true;
  return host.withHandshake.length === 0 && !(message.type === 'request' && message.method === INITIALIZE);
}

function serveAlone({ site, exchange, origin, text }: Post, message: Decoded): void {
  const { host } = site;
  const { io } = exchange;
  if (message.type === 'notification') {
    const terms = makeTerms(host, host.withoutHandshake[0] as Revision, {}, undefined, origin);
    const call = host.createCall(message, terms, NO_REPLY, text);
    if (!isAuthorized(site, exchange, call)) return;
    host.dispatch(call);
    exchange.respond(202);
    return;
  }
  if (message.type !== 'request') {
    exchange.refuse(400, 'A client sends no responses in this revision');
    return;
  }
  const meta = metaOf(message.params);
  requireTermsIn(meta);
  requireHeader(io, REVISION_HEADER, meta[META_REVISION]);
  const terms = requestTerms(host, meta, origin);
  const call = host.createCall(message, terms, new PostReply(site, exchange, terms), text);
  const dispatch = (): void => {
    if (message.method === LISTEN && !exchange.accepts(STREAM_TYPE)) {
      exchange.refuse(406, `${LISTEN} needs a client that accepts ${STREAM_TYPE}`, message.id);
    } else if (isAuthorized(site, exchange, call)) host.dispatch(call);
  };
  site.proceed(exchange, checkMirrored(site, io, message, call), dispatch, message.id);
}

function serveInitialize({ site, exchange, origin, text }: Post, message: RequestMessage): void {
  const session = site.hasSessions ? new HttpSession(site, exchange) : NO_SESSION;
  const terms = handshakeTerms(site.host, message.params, origin, session);
  const call = site.host.createCall(message, terms, new PostReply(site, exchange, terms), text);
  if (isAuthorized(site, exchange, call)) site.host.dispatch(call);
}

function serveInSession(post: Post, body: Decoded | Decoded[]): void {
  const { site, exchange, origin } = post;
  const id = !Array.isArray(body) && body.type === 'request' ? body.id : undefined;
  if (site.hasSessions) {
    joinSession(site, exchange, origin, id, (terms, { key }) => serveUnder(post, body, terms, key));
  } else if (hasSoundRevision(site, exchange, id)) {
    const { withHandshake } = site.host;
    const stated = exchange.io.header(REVISION_HEADER) ?? UNSTATED_HTTP_REVISION;
    const revision = findRevision(withHandshake, stated) ?? withHandshake.at(-1);
    if (revision) serveUnder(post, body, makeTerms(site.host, revision, {}, undefined, origin, NO_SESSION), undefined);
    else exchange.refuse(400, batchNotNegotiated(site.env.revisions[0]).error);
  }
}

function serveUnder(post: Post, body: Decoded | Decoded[], terms: ServerTerms, key: string | undefined): void {
  const { site, exchange, text } = post;
  const { host } = site;
  if (!Array.isArray(body) && body.type === 'request') {
    const call = host.createCall(body, terms, new PostReply(site, exchange, terms, key), text);
    if (isAuthorized(site, exchange, call)) host.dispatch(call);
    return;
  }
  if (Array.isArray(body) && !terms.revision.batches) {
    exchange.refuse(400, batchNotNegotiated(terms.revision).error);
    return;
  }
  // The status is for the whole POST, so all of it is authorized before any of it runs.
  const batch = [body].flat();
  const isAllowed = (message: Decoded) =>
    !('method' in message) || isAuthorized(site, exchange, host.createCall(message, terms, NO_REPLY, ''));
  if (!batch.every(isAllowed)) return;
  const relays: MaybePromise<void>[] = [];
  const reply = new PostReply(site, exchange, terms, key);
  serveBatch(batch, reply, site.env.limits.maxMessageBytes, (message, itsReply) => {
    relays.push(serveMember(site, message, terms, key, itsReply));
  });
  const relayed = relays.some(isThenable) ? Promise.all(relays) : undefined;
  site.proceed(exchange, relayed, () => batch.some(expectsAnswer) || exchange.respond(202));
}

function serveMember(
  site: Site,
  message: Decoded,
  terms: ServerTerms,
  key: string | undefined,
  reply: Reply,
): MaybePromise<void> {
  const { host, peers } = site;
  if (message.type === 'invalid' && !message.isResponse)
    return refuse(reply, message.id, message.error, terms.revision);
  if (!('method' in message)) {
    // Our own ids on HTTP are strings.
    return key !== undefined && typeof message.id === 'string' ? peers.tell(key, ['answer', message]) : undefined;
  }
  const { id, method, params } = message;
  if (id === undefined && (method === CANCELLED || method === PROGRESS)) {
    if (site.env.tracing) site.env.trace('in', message, terms.revision);
    return key !== undefined && method === CANCELLED ? peers.cancel(key, params?.requestId) : undefined;
  }
  if (id !== undefined && method === INITIALIZE)
    return refuse(reply, id, invalid(id, 'A batch must not hold initialize').error);
  if (id !== undefined && site.closing) return refuse(reply, id, busy('the server is closing'));
  host.dispatch(host.createCall(message, terms, id === undefined ? NO_REPLY : reply, ''));
}

function isAuthorized(site: Site, exchange: Exchange, call: ServerCall): boolean {
  const { caller, method, params } = call;
  const refusal = caller && site.guard?.authorize?.(caller, method, params, call.settings);
  if (refusal) exchange.relay(refusal);
  return !refusal;
}

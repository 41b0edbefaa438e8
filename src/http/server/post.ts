// What a POST's body is, which era it belongs to, and how it is dispatched.
import { batchNotNegotiated, expectsAnswer, serveBatch } from '../../engine/batch.ts';
import { busy } from '../../engine/busy.ts';
import { isThenable, type MaybePromise, noop } from '../../engine/maybe.ts';
import { ALWAYS_READ, Charge } from '../../engine/memory.ts';
import { NO_REPLY, type Reply, refuse } from '../../engine/reply.ts';
import { invalid } from '../../jsonrpc/codec.ts';
import { errorForPeer, invalidParams, PARSE_ERROR } from '../../jsonrpc/errors.ts';
import type {
  Decoded,
  ErrorObject,
  InvalidMessage,
  NotificationMessage,
  RequestId,
  RequestMessage,
} from '../../jsonrpc/messages.ts';
import { quote } from '../../jsonrpc/text.ts';
import { BUSY } from '../../protocol/errors.ts';
import { META_REVISION, metaOf } from '../../protocol/meta.ts';
import { CANCELLED, INITIALIZE, PROGRESS } from '../../protocol/methods.ts';
import { findRevision, type Revision, UNSTATED_HTTP_REVISION } from '../../protocol/revisions.ts';
import type { ServerCall } from '../../server/call.ts';
import {
  handshakeTerms,
  makeTerms,
  type Peer,
  requestTerms,
  requireTermsIn,
  type ServerTerms,
  type Session,
  standsAlone,
} from '../../server/terms.ts';
import { REVISION_HEADER, SESSION_HEADER, STREAM_TYPE } from '../headers.ts';
import type { EndpointState } from './endpoint-state.ts';
import type { Exchange } from './exchange.ts';
import { checkMirrored, requireHeader } from './mirrored.ts';
import { PostReply } from './post-reply.ts';
import type { JoinedSession } from './session-support.ts';

/** One POST on its way to dispatch. */
interface Post {
  readonly state: EndpointState;
  readonly exchange: Exchange;
  readonly peer: Peer;
  readonly text: string;
}

function forgetful(): never {
  throw invalidParams('This server keeps no sessions, so it could not remember that');
}

const NO_SESSION: Session = { logLevel: undefined, open: noop, setLogLevel: forgetful, watch: forgetful };

/** The status for a body that there is no room for: now, or ever. */
export function statusOfRefusal({ code }: ErrorObject): number {
  return code === BUSY ? 503 : 413;
}

export function unsupportedEncoding(encoding: string): string {
  return `The Content-Encoding ${quote(encoding)} is not supported. Send the body as it is`;
}

export function servePost(state: EndpointState, exchange: Exchange, peer: Peer, text: string): void {
  const post: Post = { state, exchange, peer, text };
  const { io } = exchange;
  const body = state.env.decode(text, exchange.account);
  if (Array.isArray(body)) serveInSession(post, body);
  else if (body.type === 'invalid' && (!body.isResponse || body.id === undefined || body.error.code === BUSY))
    refuseInvalid(exchange, body);
  else if (state.isClosing && body.type === 'request' && !state.dispatcher.hooks.awaiting?.isContinuation(body.params))
    exchange.refuse(503, busy('the server is closing'), body.id);
  else {
    try {
      const isInSession = io.header(SESSION_HEADER) !== undefined;
      if (standsAlone(state.dispatcher, body, isInSession, io.header(REVISION_HEADER))) serveAlone(post, body);
      else if (body.type === 'request' && body.method === INITIALIZE) serveInitialize(post, body);
      else serveInSession(post, body);
    } catch (exception) {
      const error = errorForPeer(exception);
      if (error) exchange.refuse(400, error, body.id);
      else state.fail(exchange, exception, body.id);
    }
  }
}

function refuseInvalid(exchange: Exchange, { error, option, id }: InvalidMessage): void {
  const encoding = error.code === PARSE_ERROR && exchange.io.header('content-encoding');
  if (encoding) exchange.refuse(415, unsupportedEncoding(encoding));
  else exchange.refuse(option?.includes('Bytes') ? statusOfRefusal(error) : 400, error, id);
}

/** Goes on with a value, now or later. While it waits, the parsed body is charged to the memory budget. */
function proceed<T>(
  { state, exchange, text }: Post,
  value: MaybePromise<T>,
  next: (value: T) => void,
  id?: RequestId,
): void {
  if (isThenable(value)) {
    const { memory } = state.env;
    const charge = new Charge(memory, exchange.account, 'work');
    const refusal = charge.grow(memory.weightOf(text));
    value = Promise.resolve(value).finally(() => charge.set(0));
    // A short message that is no request may be a cancellation or an answer, which frees memory.
    if (refusal && (id !== undefined || text.length > ALWAYS_READ)) {
      value.then(noop, noop);
      exchange.refuse(statusOfRefusal(refusal), refusal, id);
      return;
    }
  }
  state.proceed(exchange, value, next, id);
}

function serveAlone(post: Post, message: Decoded): void {
  const { state, exchange, peer, text } = post;
  const { dispatcher } = state;
  const { io } = exchange;
  if (message.type === 'notification') {
    const terms = makeTerms(dispatcher, dispatcher.withoutHandshake[0] as Revision, {}, undefined, peer);
    if (dispatchIfAllowed(post, message, terms, silentReply(exchange))) exchange.respond(202);
    return;
  }
  if (message.type !== 'request') {
    exchange.refuse(400, 'A client sends no responses in this revision');
    return;
  }
  const meta = metaOf(message.params);
  requireTermsIn(meta);
  requireHeader(io, REVISION_HEADER, meta[META_REVISION]);
  const terms = requestTerms(dispatcher, meta, peer);
  const job = dispatcher.createJob(message, terms, new PostReply(state, exchange, terms), text);
  const dispatch = (): void => {
    if (job.isSubscription && !exchange.accepts(STREAM_TYPE)) {
      exchange.refuse(406, `${message.method} needs a client that accepts ${STREAM_TYPE}`, message.id);
    } else if (isAuthorized(post, job.call)) dispatcher.dispatch(job);
  };
  proceed(post, checkMirrored(dispatcher, io, message, job.call), dispatch, message.id);
}

function serveInitialize(post: Post, message: RequestMessage): void {
  const { state, exchange, peer } = post;
  const terms = handshakeTerms(state.dispatcher, message.params, peer, state.sessions?.begin(exchange) ?? NO_SESSION);
  dispatchIfAllowed(post, message, terms, new PostReply(state, exchange, terms));
}

function serveInSession(post: Post, body: Decoded | Decoded[]): void {
  const { state, exchange, peer } = post;
  const { dispatcher, sessions } = state;
  const id = !Array.isArray(body) && body.type === 'request' ? body.id : undefined;
  if (sessions) {
    proceed(
      post,
      sessions.join(exchange, peer, id),
      (session) => session && serveUnder(post, body, session.terms, session),
      id,
    );
  } else if (state.hasSoundRevision(exchange, id)) {
    const stated = exchange.io.header(REVISION_HEADER) ?? UNSTATED_HTTP_REVISION;
    const revision = findRevision(dispatcher.withHandshake, stated) ?? dispatcher.withHandshake.at(-1);
    if (revision) serveUnder(post, body, makeTerms(dispatcher, revision, {}, undefined, peer, NO_SESSION));
    else exchange.refuse(400, batchNotNegotiated(state.env.revisions[0]).error);
  }
}

function serveUnder(post: Post, body: Decoded | Decoded[], terms: ServerTerms, session?: JoinedSession): void {
  const { state, exchange } = post;
  const reply = new PostReply(state, exchange, terms, session);
  if (!Array.isArray(body) && body.type === 'request') {
    if (session?.wasCancelled(body.id)) reply.answer(undefined);
    else dispatchIfAllowed(post, body, terms, reply);
    return;
  }
  if (Array.isArray(body) && !terms.revision.batches) {
    exchange.refuse(400, batchNotNegotiated(terms.revision).error);
    return;
  }
  // The status is for the whole POST, so all of it is authorized before any of it runs.
  const batch = [body].flat();
  const isAllowed = (message: Decoded) =>
    !('method' in message) || isAuthorized(post, state.dispatcher.createJob(message, terms, NO_REPLY, '').call);
  if (!batch.every(isAllowed)) return;
  const deliveries: MaybePromise<unknown>[] = [];
  serveBatch(state.env, batch, reply, (message, itsReply, text) => {
    deliveries.push(serveMember({ ...post, text }, message, terms, session, itsReply));
  });
  const isAnswered = batch.some(expectsAnswer);
  proceed(post, deliveries.some(isThenable) ? Promise.all(deliveries) : deliveries, (outcomes) => {
    if (isAnswered) return;
    // The client must learn of it, or its call would wait for a question that it has answered.
    if (outcomes.includes(false))
      exchange.refuse(400, 'No call has confirmed this answer: it is over, or is in a process that cannot be reached');
    else exchange.respond(202);
  });
}

/** Gives false for an answer that nobody waits for. */
function serveMember(
  { state, exchange, text }: Post,
  message: Decoded,
  terms: ServerTerms,
  session: JoinedSession | undefined,
  reply: Reply,
): MaybePromise<unknown> {
  const { dispatcher, env } = state;
  if (message.type === 'invalid' && !message.isResponse)
    return refuse(reply, message.id, message.error, terms.revision);
  if (!('method' in message)) return session?.answer(message) ?? false;
  const { id, method, params } = message;
  if (id === undefined && (method === CANCELLED || method === PROGRESS)) {
    if (env.tracing) env.trace('in', message, terms.revision);
    return method === CANCELLED ? session?.cancel(params?.requestId) : undefined;
  }
  if (id === undefined) return dispatcher.dispatch(dispatcher.createJob(message, terms, silentReply(exchange), text));
  if (method === INITIALIZE) return refuse(reply, id, invalid(id, 'A batch must not hold initialize').error);
  if (state.isClosing) return refuse(reply, id, busy('the server is closing'));
  return session?.wasCancelled(id)
    ? reply.answer(undefined)
    : dispatcher.dispatch(dispatcher.createJob(message, terms, reply, text));
}

/** For a notification, which is charged to its sender but never answered. */
function silentReply({ account }: Exchange): Reply {
  return { ...NO_REPLY, account };
}

function dispatchIfAllowed(
  post: Post,
  message: RequestMessage | NotificationMessage,
  terms: ServerTerms,
  reply: Reply,
): boolean {
  const { dispatcher } = post.state;
  const job = dispatcher.createJob(message, terms, reply, post.text);
  const isAllowed = isAuthorized(post, job.call);
  if (isAllowed) dispatcher.dispatch(job);
  return isAllowed;
}

/** Asks the guard, and sends its refusal if it has one. */
export function isAuthorized({ state, exchange }: Pick<Post, 'state' | 'exchange'>, call: ServerCall): boolean {
  const { caller } = call;
  const refusal =
    caller && state.env.unawaited(state.guard?.authorize?.(caller, call.method, call.params, call.settings));
  if (refusal) exchange.relay(refusal);
  return !refusal;
}

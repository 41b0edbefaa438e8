import { saysNothingRan } from '../../engine/busy.ts';
import type { Account } from '../../engine/memory.ts';
import type { HeldJob, Reply } from '../../engine/reply.ts';
import type { Requests } from '../../engine/requests.ts';
import { METHOD_NOT_FOUND } from '../../jsonrpc/errors.ts';
import type { ErrorObject, RequestId } from '../../jsonrpc/messages.ts';
import { McpError, MISSING_CAPABILITY } from '../../protocol/errors.ts';
import type { ServerTerms } from '../../server/terms.ts';
import { JSON_TYPE, STREAM_TYPE } from '../headers.ts';
import type { EndpointState } from './endpoint-state.ts';
import type { Exchange } from './exchange.ts';
import type { JoinedSession, KeptStream } from './session-support.ts';

/** Files the jobs that count towards no peer's load: subscriptions, and calls with neither a session nor a caller. */
const UNCOUNTED = '';
/** How long a client should wait before it resumes a stream that broke. */
const RETRY_MS = 1000;

/** A status that makes clients send a request again is given only where it is certain that nothing ran. */
function statusOf(error: ErrorObject | undefined, handshake: boolean): number {
  if (error === undefined) return 200;
  if (saysNothingRan(error)) return 503;
  // With a handshake, 404 would mean a lost session.
  if (handshake) return 200;
  return error.code === METHOD_NOT_FOUND ? 404 : error.code === MISSING_CAPABILITY ? 400 : 200;
}

/** The reply that is one POST: a JSON answer, unless there is something to stream first. */
export class PostReply implements Reply {
  readonly #state: EndpointState;
  readonly #exchange: Exchange;
  readonly #terms: ServerTerms;
  readonly #session: JoinedSession | undefined;
  /** Set once events are being kept for resumption. */
  #stream: KeptStream | undefined;
  /** The job that ends if the client closes the response. */
  #job: HeldJob | undefined;
  #isWatching = false;

  constructor(state: EndpointState, exchange: Exchange, terms: ServerTerms, session?: JoinedSession) {
    this.#state = state;
    this.#exchange = exchange;
    this.#terms = terms;
    this.#session = session;
  }

  get load(): number {
    const key = this.#peerKey;
    return key === UNCOUNTED ? 0 : this.#state.workload.load(key);
  }

  get account(): Account {
    return this.#exchange.account;
  }

  get requests(): Requests | undefined {
    // A client that has gone before there was a stream has nothing to resume, so no question could reach it.
    return this.#session && this.#openStream() ? this.#session.requests() : undefined;
  }

  backlog(): number {
    return this.#exchange.backlog();
  }

  send(text: string): void {
    if (this.#openStream()) this.#event(text);
  }

  hold(job: HeldJob): void {
    this.#state.workload.add(job.isSubscription ? UNCOUNTED : this.#peerKey, job);
    // Closing the response cancels the call only in revisions without a handshake.
    if (!this.#terms.revision.handshake) this.#job = job;
    this.#watch();
    if (this.#state.isClosing) job.windDown();
  }

  release(job: HeldJob): void {
    this.#session?.finished(job.id as RequestId);
    this.#state.workload.delete(job.isSubscription ? UNCOUNTED : this.#peerKey, job);
  }

  answer(text: string | undefined, error?: ErrorObject): void {
    const exchange = this.#exchange;
    this.#job = undefined;
    if (exchange.state === 'waiting') {
      const status = statusOf(error, this.#terms.revision.handshake);
      if (text !== undefined && (status !== 200 || exchange.accepts(JSON_TYPE))) exchange.respond(status, text);
      else if (!exchange.accepts(STREAM_TYPE)) exchange.respond(202);
    }
    if (text !== undefined && (exchange.state !== 'ended' || this.#stream)) this.#event(text);
    this.#stream?.close(exchange.state === 'streaming');
    exchange.endStream();
  }

  onClosed(callback: () => void): () => void {
    const { closeListeners, workload } = this.#state;
    closeListeners.add(callback);
    // The call still waits for an answer, so a closing endpoint gives it the grace too.
    workload.countLeaving(1);
    return () => closeListeners.delete(callback) && workload.countLeaving(-1);
  }

  disconnect(retryMs: number): void {
    if (!this.#terms.revision.primesStreams || !this.#session || !this.#openStream()) return;
    this.#exchange.line(`retry: ${Math.max(Math.round(retryMs) || 0, 0)}`);
    this.#exchange.endStream();
  }

  get #peerKey(): string {
    return this.#session?.key ?? (this.#terms.peer.caller ? (this.#exchange.account as string) : UNCOUNTED);
  }

  #watch(): void {
    if (this.#isWatching) return;
    this.#isWatching = true;
    this.#exchange.watch(
      // A response that stays silent for long becomes a stream, so that proxies see signs of life.
      () => this.#openStream(),
      (byClient) =>
        byClient && this.#job?.abort(new McpError('cancelled', 'unknown', 'The client closed the response'), false),
    );
  }

  /** Returns whether events can reach the client, now or when it resumes. */
  #openStream(): boolean {
    const exchange = this.#exchange;
    if (exchange.state !== 'waiting') return exchange.state === 'streaming' || this.#stream !== undefined;
    if (!exchange.accepts(STREAM_TYPE) || this.#isOpening) return false;
    exchange.openStream();
    this.#stream = this.#session?.keepStream();
    if (this.#stream && this.#terms.revision.primesStreams) exchange.event('', this.#stream.firstId, RETRY_MS);
    return true;
  }

  /** Whether this is the answer to `initialize`, whose headers cannot be sent before the session id is made. */
  get #isOpening(): boolean {
    return this.#terms.revision.handshake && !this.#session && this.#state.sessions !== undefined;
  }

  #event(text: string): void {
    this.#exchange.event(text, this.#stream?.append(text));
  }
}

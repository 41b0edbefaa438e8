import { INVALID_REQUEST } from '../jsonrpc/errors.ts';
import type { Decoded, InvalidMessage, NotificationMessage, RequestId, RequestMessage } from '../jsonrpc/messages.ts';
import { messageOf } from '../jsonrpc/text.ts';
import { connectionError, type McpError } from '../protocol/errors.ts';
import { CANCELLED, PROGRESS } from '../protocol/methods.ts';
import type { Revision } from '../protocol/revisions.ts';
import { batchNotNegotiated, serveBatch } from './batch.ts';
import { busy } from './busy.ts';
import type { Environment } from './environment.ts';
import { InFlight } from './in-flight.ts';
import { cancelledByPeer } from './job.ts';
import { isThenable, noop } from './maybe.ts';
import { type Account, ALWAYS_READ, Charge, unread } from './memory.ts';
import type { Outgoing } from './outgoing.ts';
import { type HeldJob, type Reply, refuse } from './reply.ts';
import { Requests } from './requests.ts';
import { startGrace } from './shutdown.ts';

/** The writing half of a connection that carries whole messages in order. */
export interface Pipe {
  send(text: string, request?: Outgoing): void;
  /** How much is written but not yet read. Call the link's `drained` when it has fallen. */
  backlog?(): number;
}

/**
 * One end of a pipe, for either role: it routes what arrives, tracks what is in flight, and closes.
 * A message's `carrier` is the request of ours on whose HTTP response it came, where there is one.
 */
export abstract class BaseLink implements Reply {
  readonly env: Environment;
  readonly requests: Requests;
  /** Resolves once the link has ended, for whatever reason. */
  readonly closed: Promise<void>;
  readonly account: Account;
  protected readonly jobs = new InFlight<RequestId, HeldJob>();
  protected pipe: Pipe;
  #state: 'open' | 'closing' | 'closed' = 'open';
  /** Input that must wait: it came during other input, or while the peer was not reading. */
  #inbox: [input: string | InvalidMessage, carrier: Outgoing | undefined][] = [];
  #reading = false;
  /** Input that was waiting when closing began is still served. */
  #owed = 0;
  #subscriptions = 0;
  readonly #unreadOutput: Charge;
  /** The line that is being read, and the input that waits. */
  readonly #unfinishedLine: Charge;
  readonly #waitingInput: Charge;
  readonly #closeListeners = new Set<() => void>();
  #lastId = 0;
  #cancelGrace = noop;
  #resolveClosed = noop;

  constructor(env: Environment, pipe: Pipe, account: Account = Symbol()) {
    this.account = account;
    this.env = env;
    this.pipe = pipe;
    this.requests = new Requests(env, this);
    this.#unreadOutput = new Charge(env.memory, this.account, 'output');
    this.#unfinishedLine = new Charge(env.memory, this.account, 'work');
    this.#waitingInput = new Charge(env.memory, this.account, 'work');
    this.closed = new Promise((resolve) => {
      this.#resolveClosed = resolve;
    });
  }

  /** Whether the peer's requests are part of finishing ours, and so are served to the end. */
  protected abstract readonly servesWhileClosing: boolean;
  /** The revision that the whole link speaks, once there is one. */
  protected abstract get revision(): Revision | undefined;
  /** Runs a request, or a notification that is neither progress nor a cancellation of the peer's own request. */
  protected abstract serve(
    message: RequestMessage | NotificationMessage,
    reply: Reply,
    text: string,
    carrier?: Outgoing,
  ): void;
  /** Deals with input that is no message and names no request of ours. */
  protected abstract reject(message: InvalidMessage, reply: Reply, text: string): void;
  /** Called once, when the link ends. */
  protected abstract ended(reason: McpError): void;

  /** Whether input has to wait until the peer reads. A transport should stop reading meanwhile. */
  get stalled(): boolean {
    return false;
  }

  get isOpen(): boolean {
    return this.#state === 'open';
  }

  get load(): number {
    return this.jobs.size - this.#subscriptions;
  }

  /** Takes one message from the peer. It never throws. */
  receive(text: string, carrier?: Outgoing): void {
    this.#take(text, carrier);
  }

  /** Tells the link that a message was dropped unread. */
  refuse(message: InvalidMessage, carrier?: Outgoing): void {
    this.#take(message, carrier);
  }

  /** Charges a line whose end has not come yet. Gives a refusal if there is no room for it. */
  keep(partial: string): InvalidMessage | undefined {
    this.#unfinishedLine.set(0);
    // Text may take two bytes for each character.
    const refusal =
      partial === '' || this.#state === 'closed' ? undefined : this.#unfinishedLine.grow(2 * partial.length);
    if (refusal && partial.length > ALWAYS_READ) return unread(refusal, partial, '');
    return undefined;
  }

  /** Tells the link that the peer has read its backlog, so input that was held back is served. */
  drained(): void {
    this.#chargeOutput();
    this.requests.pump();
    if (this.#reading) return;
    this.#reading = true;
    let taken = 0;
    while (taken < this.#inbox.length && !this.stalled) {
      const [input, carrier] = this.#inbox[taken++] as [string | InvalidMessage, Outgoing | undefined];
      if (typeof input === 'string') this.#waitingInput.set(this.#waitingInput.bytes - 2 * input.length);
      this.#read(input, carrier);
      if (this.#owed > 0) this.#owed--;
    }
    this.#inbox = this.#inbox.slice(taken);
    this.#reading = false;
    this.checkIdle();
  }

  /** Stops taking work, waits for what is in flight for `limits.shutdownGrace`, then aborts the rest. */
  close(): Promise<void> {
    if (this.#state !== 'closed' && this.#cancelGrace === noop) {
      this.#cancelGrace = startGrace(
        this.env,
        () => this.jobs.values(),
        (reason) => {
          this.requests.cancelAll(reason);
          this.abort(reason);
        },
      );
      this.retire();
    }
    return this.closed;
  }

  /** Stops taking work, and ends once nothing is in flight, however long that takes. */
  protected retire(): void {
    if (this.#state !== 'open') return;
    this.#state = 'closing';
    this.#owed = this.#inbox.length;
    for (const job of this.jobs.values()) job.windDown();
    this.checkIdle();
  }

  /** Ends the link at once, as when its channel has failed. Nothing more is written. */
  abort(reason: McpError = connectionError('The connection was closed')): void {
    if (this.#state === 'closed') return;
    this.#state = 'closed';
    this.#inbox = [];
    this.#cancelGrace();
    this.requests.end(reason);
    for (const job of this.jobs.values()) job.abort(reason, false);
    for (const charge of [this.#unreadOutput, this.#unfinishedLine, this.#waitingInput]) charge.set(0);
    for (const listener of this.#closeListeners) listener();
    this.ended(reason);
    this.env.deadlines.release();
    this.#resolveClosed();
  }

  checkIdle(): void {
    if (this.#state !== 'closing' || this.#reading) return;
    if (this.jobs.size + this.requests.size + this.#inbox.length === 0) this.abort();
  }

  onClosed(callback: () => void): () => void {
    if (this.#state === 'closed') callback();
    else this.#closeListeners.add(callback);
    return () => this.#closeListeners.delete(callback);
  }

  nextId(): RequestId {
    return ++this.#lastId;
  }

  backlog(): number {
    try {
      return this.pipe.backlog?.() ?? 0;
    } catch (cause) {
      this.sendFailed(cause);
      return 0;
    }
  }

  send(text: string, request?: Outgoing): void {
    if (this.#state === 'closed') return;
    try {
      const sent: unknown = this.pipe.send(text, request);
      if (isThenable(sent)) sent.then(noop, (cause) => this.sendFailed(cause));
      this.#chargeOutput();
    } catch (cause) {
      this.sendFailed(cause);
    }
  }

  protected sendFailed(cause: unknown): void {
    this.abort(connectionError(`Sending failed: ${messageOf(cause)}`, cause));
  }

  answer(text: string | undefined): void {
    if (text !== undefined) this.send(text);
  }

  hold(job: HeldJob): void {
    if (job.isSubscription) this.#subscriptions++;
    if (this.#state === 'closed') job.abort(connectionError('The connection was closed'), false);
    else this.jobs.set(job.id as RequestId, job);
    if (this.#state === 'closing') job.windDown();
  }

  release(job: HeldJob): void {
    if (job.isSubscription) this.#subscriptions--;
    // A peer on a synchronous pipe may have reused the id already.
    if (this.jobs.get(job.id as RequestId) === job) this.jobs.delete(job.id as RequestId);
    this.checkIdle();
  }

  #chargeOutput(): void {
    if (this.pipe.backlog && this.#state !== 'closed') this.#unreadOutput.set(this.backlog());
  }

  #take(input: string | InvalidMessage, carrier: Outgoing | undefined): void {
    if (this.#state === 'closed') return;
    if (this.#reading || this.#inbox.length > 0 || this.stalled) {
      const refusal = typeof input === 'string' ? this.#waitingInput.grow(2 * input.length) : undefined;
      this.#inbox.push([refusal ? unread(refusal, input as string, input as string) : input, carrier]);
      if (!this.#reading && !this.stalled) this.drained();
      return;
    }
    this.#reading = true;
    this.#read(input, carrier);
    this.#reading = false;
    if (this.#inbox.length > 0 || this.#state === 'closing') this.drained();
  }

  #read(input: string | InvalidMessage, carrier: Outgoing | undefined): void {
    const text = typeof input === 'string' ? input : '';
    try {
      const decoded = typeof input === 'string' ? this.env.decode(input, this.account) : input;
      if (!Array.isArray(decoded)) this.#route(decoded, this, text, carrier);
      else if (this.revision?.batches) {
        serveBatch(this.env, decoded, this, (message, reply, itsText) => this.#route(message, reply, itsText, carrier));
      } else this.reject(batchNotNegotiated(this.revision), this, text);
    } catch (exception) {
      this.env.report(exception);
    }
  }

  #route(message: Decoded, reply: Reply, text: string, carrier: Outgoing | undefined): void {
    switch (message.type) {
      case 'request':
        if (this.jobs.size > 0 && this.jobs.get(message.id)?.isOver === false) {
          refuse(reply, message.id, { code: INVALID_REQUEST, message: 'A request with this id is in flight already' });
        } else if (this.#state === 'open' || this.#owed > 0 || this.servesWhileClosing) {
          this.serve(message, reply, text, carrier);
        } else refuse(reply, message.id, busy('the connection is closing'));
        break;
      case 'notification':
        this.#notice(message, reply, text, carrier);
        break;
      case 'invalid':
        if (!message.isResponse) this.reject(message, reply, text);
        else this.requests.answer(message, carrier);
        break;
      default:
        this.requests.answer(message, carrier);
    }
  }

  #notice(message: NotificationMessage, reply: Reply, text: string, carrier: Outgoing | undefined): void {
    const { method, params } = message;
    const cancelled = method === CANCELLED ? this.jobs.get(params?.requestId as RequestId) : undefined;
    if (method !== PROGRESS && !cancelled) {
      this.serve(message, reply, text, carrier);
      return;
    }
    const revision = cancelled?.terms.revision ?? this.revision;
    if (this.env.tracing && revision) this.env.trace('in', message, revision);
    if (cancelled) cancelled.abort(cancelledByPeer(params?.reason), false);
    else this.requests.progress(params);
  }
}

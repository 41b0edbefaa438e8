import { INTERNAL_ERROR, markForPeer } from '../jsonrpc/errors.ts';
import { stringifyExact } from '../jsonrpc/exact-number.ts';
import type { ErrorObject, JsonObject, RequestId } from '../jsonrpc/messages.ts';
import { limitError, McpError, overLimit } from '../protocol/errors.ts';
import { notNegotiated, type Refusal, refusalToWire, type Terms } from '../protocol/gate.ts';
import { LOG, type Method, PROGRESS } from '../protocol/methods.ts';
import type { Timed } from './deadlines.ts';
import type { Environment, TraceEvent } from './environment.ts';
import { encodeWithin } from './limits.ts';
import { Charge, type Use } from './memory.ts';
import { cancelledError, type Outgoing } from './outgoing.ts';
import type { HeldJob, Reply } from './reply.ts';
import { lacking } from './runtime.ts';

/** What a job needs of the dispatcher that runs it. */
export interface JobRunner {
  readonly env: Environment;
  readonly methods: ReadonlyMap<string, Method<unknown, unknown>>;
  /** Tells the peer that a job was aborted. */
  answerAborted(job: Job, reason: McpError): void;
  /** Counts a call that is in flight, or with -1 stops counting it. */
  countWork(change: 1 | -1): void;
}

/** The request or notification that a job serves. */
export interface Incoming {
  readonly id?: RequestId | undefined;
  readonly method: string;
  readonly params?: JsonObject | undefined;
}

/** The engine's record of one request or notification from the peer. Handlers never see it: they get its `call`. */
export class Job<JobTerms extends Terms = Terms, Call = unknown> implements HeldJob, Timed {
  readonly id: RequestId | undefined;
  readonly method: string;
  params: JsonObject;
  readonly terms: JobTerms;
  readonly runner: JobRunner;
  /** Its row in the method table. */
  readonly row: Method<unknown, unknown> | undefined;
  /** Set by the dispatcher, as soon as the job is made. */
  call!: Call;
  /** Whether a handler has been called. Until then, nothing has been done for the peer. */
  hasRun = false;
  readonly startedAt: number | undefined;
  due = Infinity;
  slot = -1;
  /** `held` is for a job whose handler has returned a promise. */
  #phase: 'running' | 'held' | 'over' = 'running';
  #reply: Reply;
  #source: string;
  #charge: Charge | undefined;
  #hasMoved = false;
  #abortReason: McpError | undefined;
  #controller: AbortController | undefined;
  /** Requests that were made for this job, and may still be open. */
  #children: Outgoing[] | undefined;
  #onAbort: (() => void) | undefined;
  #endSubscription: (() => void) | undefined;

  /** `source` is the message as text. */
  constructor(runner: JobRunner, message: Incoming, terms: JobTerms, reply: Reply, source: string) {
    const { env, methods } = runner;
    this.id = message.id;
    this.method = message.method;
    this.params = message.params ?? {};
    this.terms = terms;
    this.#reply = reply;
    this.runner = runner;
    this.row = methods.get(message.method);
    this.startedAt = env.tracing ? env.runtime.now() : undefined;
    this.#source = source;
  }

  get env(): Environment {
    return this.runner.env;
  }

  get reply(): Reply {
    return this.#reply;
  }

  get source(): string {
    return this.#source;
  }

  get isSubscription(): boolean {
    return this.row?.subscription === true;
  }

  get wasKeptOpen(): boolean {
    return this.#endSubscription !== undefined;
  }

  /** The part of the memory budget that it is charged to. */
  get use(): Use {
    return this.isSubscription || this.#hasMoved ? 'watching' : 'work';
  }

  get isHeld(): boolean {
    return this.#phase === 'held';
  }

  get isOver(): boolean {
    return this.#phase === 'over';
  }

  get abortReason(): McpError | undefined {
    return this.#abortReason;
  }

  get signal(): AbortSignal {
    if (!this.#controller) {
      const { AbortController } = this.env.runtime;
      if (!AbortController) throw lacking('AbortController', 'call.signal');
      this.#controller = new AbortController();
      if (this.#abortReason) this.#controller.abort(this.#abortReason);
    }
    return this.#controller.signal;
  }

  /** What the peer is told of an exception. One that is not meant for it goes to `onError`. */
  errorFor(exception: unknown): ErrorObject {
    return this.env.errorFor(exception, this.method);
  }

  /** The error for something outside the terms. A handler may catch it; otherwise the peer learns why. */
  refused(method: string, refusal: Refusal): McpError {
    return markForPeer(notNegotiated(method, refusal, this.terms), refusalToWire(method, refusal, this.terms));
  }

  /** Writes a notification that belongs to this job, unless it is over. */
  emit(method: string, params: unknown, paramsJson: string | undefined = stringifyExact(params)): void {
    const { env, reply } = this;
    // Progress and log messages may be missed. Any other notification is sent, or throws.
    const isOptional = method === LOG || method === PROGRESS;
    if (this.isOver || (isOptional && (this.isSubscription || reply.backlog() > env.limits.maxUnsentBytes))) return;
    const text = encodeWithin(env.limits, undefined, method, paramsJson);
    if (!env.memory.hasRoom(reply.account, 'output', text.length)) {
      if (isOptional) return;
      throw limitError('The output that is not read yet', 'maxHeldBytes', env.limits.maxHeldBytes, 'not-sent', method);
    }
    reply.send(text);
    if (env.tracing) env.trace('out', { method, params }, this.terms.revision);
  }

  /** Called when the handler has returned a promise. From now on the job has a deadline, and its memory is charged. */
  hold(): void {
    if (this.#phase !== 'running') return;
    const { memory, runtime, limits, deadlines } = this.env;
    this.#phase = 'held';
    // A line that was cut from a larger chunk keeps all of that alive. When memory matters, a copy takes its place.
    if (!memory.isRoomyFor(this.#source)) this.#source = ` ${this.#source}`.slice(1);
    this.#charge = new Charge(memory, this.reply.account, this.use);
    this.#charge.set(memory.weightOf(this.#source, this.use));
    if (this.id === undefined) {
      this.#charge.endWith(this);
      return;
    }
    if (!this.isSubscription) this.runner.countWork(1);
    if (!this.#endSubscription) {
      this.due = runtime.now() + limits.handlerTimeout;
      deadlines.add(this);
    }
    this.reply.hold(this);
  }

  /** Charges a further message that the job keeps, such as the answer to a question. Throws if there is no room. */
  keep(text: string): void {
    const { memory, limits } = this.env;
    if (this.isOver || !this.#charge?.grow(memory.weightOf(text))) return;
    const message = overLimit('The memory that the call needs', 'maxHeldBytesPerPeer', limits.maxHeldBytesPerPeer);
    throw markForPeer(new Error(message), { code: INTERNAL_ERROR, message });
  }

  /** Called when the handler has finished, which frees the memory that the job was charged. */
  handlerDone(): void {
    this.#charge?.set(0);
  }

  /** Makes a subscription wait for events from now on, with no deadline. `end` asks it to finish. */
  keepOpen(end: () => void): void {
    this.#endSubscription = end;
    this.env.deadlines.delete(this);
  }

  /**
   * Answers the request, but lets the job go on. What it writes from now on goes to another reply.
   * Like a subscription, it then takes no room from calls, or the request that brings its answers could be kept out.
   */
  moveTo(next: Reply, text: string): void {
    const { memory } = this.env;
    const first = this.#reply;
    this.#hasMoved = true;
    this.runner.countWork(-1);
    this.#charge?.set(0);
    this.#charge = new Charge(memory, first.account, this.use);
    this.#charge.set(memory.weightOf(this.#source, this.use));
    this.#reply = next;
    first.answer(text);
    first.release(this);
  }

  windDown(): void {
    this.#endSubscription?.();
  }

  /** Ends the job, with the text of its answer if the peer is to get one. */
  end(text: string | undefined, outcome: TraceEvent['outcome'], error?: ErrorObject, result?: unknown): void {
    const { env, reply } = this;
    const wasHeld = this.isHeld;
    this.#phase = 'over';
    this.windDown();
    if (this.id !== undefined) {
      if (wasHeld) env.deadlines.delete(this);
      if (wasHeld && this.use === 'work') this.runner.countWork(-1);
      reply.answer(text, error);
      if (wasHeld) reply.release(this);
    }
    if (env.tracing) env.trace('in', this, this.terms.revision, outcome, error?.code, result);
  }

  abort(reason: McpError, tellPeer: boolean): void {
    if (this.isOver) return;
    this.#abortReason = reason;
    if (tellPeer) this.runner.answerAborted(this, reason);
    else this.end(undefined, reason.kind);
    // A handler that ignores its signal still holds the arguments.
    this.#charge?.endWith(this);
    this.signalAbort(reason);
  }

  /** For the engine's own handlers, which must not need an `AbortController`. */
  onAbort(callback: () => void): void {
    this.#onAbort = callback;
  }

  /** Tells the handler, and the requests that it has made, that nobody waits any more. */
  signalAbort(reason: McpError): void {
    this.#abortReason = reason;
    this.cancelChildren(reason);
    this.#onAbort?.();
    this.#controller?.abort(reason);
  }

  expire(): void {
    const { handlerTimeout: limit } = this.env.limits;
    const message = overLimit("The handler's time", 'handlerTimeout', limit);
    this.abort(new McpError('timeout', 'unknown', message, { option: 'handlerTimeout', limit }), true);
  }

  /** Has a request cancelled when this job is aborted. */
  adopt(request: Outgoing): void {
    const children = this.#children ?? [];
    // Sweeping only at powers of two keeps it linear for a call that makes many requests.
    const isDue = children.length >= 16 && (children.length & (children.length - 1)) === 0;
    this.#children = isDue ? children.filter((child) => !child.settled) : children;
    this.#children.push(request);
  }

  cancelChildren(cause: unknown): void {
    for (const child of this.#children ?? []) child.cancel(cancelledError(cause, 'unknown', child.method));
  }
}

/** The reason with which a job is aborted when its peer cancels it. */
export function cancelledByPeer(reason?: unknown): McpError {
  return new McpError('cancelled', 'unknown', 'The peer cancelled the request', { data: reason });
}

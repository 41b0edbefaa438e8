import { encodeError, encodeResult } from '../jsonrpc/codec.ts';
import { errorForPeer, INTERNAL_ERROR, invalidParams, METHOD_NOT_FOUND, RpcError } from '../jsonrpc/errors.ts';
import type { ErrorObject, JsonObject, RequestId } from '../jsonrpc/messages.ts';
import { exceedsBytes, quote } from '../jsonrpc/text.ts';
import { compileSchema, describeIssues } from '../protocol/compile.ts';
import { isMcpError, type McpError, overLimit } from '../protocol/errors.ts';
import { gate, type Terms } from '../protocol/gate.ts';
import { METHODS, type Method, type Side } from '../protocol/methods.ts';
import { busyAtLimit, withoutFalseClaim } from './busy.ts';
import { type Call, jobOf } from './call.ts';
import type { Environment, TraceEvent } from './environment.ts';
import type { Job, JobRunner } from './job.ts';
import { andThen, isThenable, type MaybePromise } from './maybe.ts';
import { compose, type Handler, type Middleware } from './middleware.ts';

/** The name under which a handler gets every method that has none of its own. */
const ANY_METHOD = '*';

/**
 * Runs the peer's requests and notifications, and ends each request exactly once. The same for both roles.
 * A job goes down through the gate and the middleware to its handler, and its result comes back up to be written.
 */
export abstract class Dispatcher<C extends Call, J extends Job<Terms, C>> implements JobRunner {
  readonly env: Environment;
  readonly #methods = new Map<string, Method<unknown, unknown>>(METHODS);
  readonly #handlers = new Map<string, Handler<C>>();
  readonly #sender: Side;
  readonly #middleware: Middleware<C>[] = [];
  #chain: ((call: C) => MaybePromise<JsonObject>) | undefined;
  /** Calls in flight from all peers, subscriptions apart. */
  #working = 0;

  constructor(env: Environment, sender: Side) {
    this.env = env;
    this.#sender = sender;
  }

  protected abstract encodeResult(job: J, result: unknown): string;

  /** Takes a job from its admission to its first result. */
  protected start(job: J): MaybePromise<unknown> {
    return this.run(job);
  }

  /** Turns a handler's result into the one to send, where that takes further steps. */
  protected conclude(_job: J, result: unknown): MaybePromise<unknown> {
    return result;
  }

  /** A result to send in place of an error, where the method reports failure that way. */
  protected recover(_job: J, _exception: unknown): JsonObject | undefined {
    return undefined;
  }

  /** The handler of a method that has none of its own, when there is no catch-all either. */
  protected lastResort(_method: string): Handler<C> | undefined {
    return undefined;
  }

  get methods(): ReadonlyMap<string, Method<unknown, unknown>> {
    return this.#methods;
  }

  get hasMiddleware(): boolean {
    return this.#chain !== undefined;
  }

  get handlerCount(): number {
    return this.#handlers.size;
  }

  /** The handler that is set for this very method. */
  handlerOf(method: string): Handler<C> | undefined {
    return this.#handlers.get(method);
  }

  addMethod(row: Method<unknown, unknown>): void {
    this.#methods.set(row.method, row);
  }

  /** Sets the handler of a method. A method that is given as a row joins the table. */
  handle(method: string | Method<unknown, unknown>, handler: Handler<C>): void {
    if (typeof handler !== 'function') throw new TypeError('A handler must be a function');
    if (typeof method === 'string') {
      this.#handlers.set(method, handler);
      return;
    }
    const schema =
      method.params && compileSchema(method.params, this.env.validator, () => `The params of ${method.method}`);
    this.addMethod(method);
    this.#handlers.set(method.method, (params, call) =>
      andThen(schema?.validate(params) ?? { value: params }, (verdict) => {
        if (verdict.issues) throw invalidParams(`Invalid params: ${describeIssues(verdict.issues)}`);
        return handler(verdict.value as JsonObject, call);
      }),
    );
  }

  use(middleware: Middleware<C>): void {
    this.#middleware.push(middleware);
    const last = (call: C) => andThen(this.#route(jobOf<J>(call)), (result) => result ?? {}) as never;
    this.#chain = compose(this.#middleware, last);
  }

  /** Runs a job. A synchronous handler is answered before this returns, and leaves no trace. */
  dispatch(job: J): void {
    let result: unknown;
    try {
      if (!this.#admit(job)) return;
      result = this.start(job);
    } catch (exception) {
      this.#fail(job, exception);
      return;
    }
    if (isThenable(result)) this.#wait(job, result, this.#conclude);
    else this.#conclude(job, result);
  }

  /** Passes a job through the middleware to its handler. */
  run(job: J): MaybePromise<unknown> {
    return this.#chain === undefined ? this.#route(job) : this.#chain(job.call);
  }

  countWork(change: 1 | -1): void {
    this.#working += change;
  }

  answerAborted(job: Job, reason: McpError): void {
    const result = this.recover(job as J, reason);
    if (result) this.#write(job as J, result);
    else this.#writeError(job, { code: INTERNAL_ERROR, message: reason.message }, reason.kind);
  }

  /** Throws for a request that may not run. A notification that may not is dropped, as nobody can be told. */
  #admit(job: J): boolean {
    const { row, method, reply } = job;
    const refusal = row && gate(row, this.#sender, job.terms);
    if (job.id === undefined) {
      // Without a handshake, a client's notification has nowhere to declare a capability.
      const cannotDeclare = refusal?.missing?.side === this.#sender && !job.terms.revision.handshake;
      if ((refusal && !(cannotDeclare && this.#sender === 'client')) || (row && !row.notification)) return false;
      const lack = this.env.memory.refusalOf(reply.account, 'work', job.source);
      if (lack) this.env.report(new Error(`A notification was dropped. ${lack.message}`), { method });
      return !lack;
    }
    if (refusal) throw job.refused(method, refusal);
    if (row?.notification) throw new RpcError(METHOD_NOT_FOUND, `${method} is a notification: send it with no id`);
    // A peer pings to learn whether we are alive, which matters most under load. Only middleware can make it last.
    const isPing = method === 'ping';
    const { limits, memory } = this.env;
    if (!isPing && !job.isSubscription) {
      const { maxRequestsPerPeer: perPeer, maxRequests } = limits;
      if (reply.load >= perPeer) throw busyAtLimit('The work in flight', 'maxRequestsPerPeer', perPeer);
      if (this.#working >= maxRequests) throw busyAtLimit('The work in flight', 'maxRequests', maxRequests);
    }
    const lack = isPing && !this.#chain ? undefined : memory.refusalOf(reply.account, job.use, job.source);
    if (lack) throw lack;
    return true;
  }

  #route(job: J): MaybePromise<unknown> {
    const { method } = job;
    const handler = this.#handlers.get(method) ?? this.#handlers.get(ANY_METHOD) ?? this.lastResort(method);
    job.hasRun = true;
    if (handler) return handler(job.params, job.call);
    if (job.id === undefined && !job.row?.question) return undefined;
    throw new RpcError(METHOD_NOT_FOUND, `Method not found: ${quote(method)}`);
  }

  #wait(job: J, pending: PromiseLike<unknown>, next: (job: J, result: unknown) => void): void {
    job.hold();
    pending.then(
      (result) => next.call(this, job, result),
      (exception) => this.#fail(job, exception),
    );
  }

  #conclude(job: J, result: unknown): void {
    let final: unknown;
    try {
      final = job.isOver || job.id === undefined ? undefined : this.conclude(job, result);
    } catch (exception) {
      this.#fail(job, exception);
      return;
    }
    if (isThenable(final)) this.#wait(job, final, this.#succeed);
    else this.#succeed(job, final);
  }

  #succeed(job: J, result: unknown): void {
    job.handlerDone();
    if (job.id === undefined) job.end(undefined, 'ok');
    else if (!job.isOver) this.#write(job, result);
  }

  #fail(job: J, exception: unknown): void {
    job.handlerDone();
    if (job.isOver) {
      if (!followsFromAbort(exception, job.abortReason)) this.env.report(exception, { method: job.method });
      return;
    }
    const result = job.id === undefined ? undefined : this.recover(job, exception);
    if (result) this.#write(job, result);
    else {
      const error = job.errorFor(exception);
      this.#writeError(job, job.hasRun ? withoutFalseClaim(error, exception) : error, 'protocol');
    }
  }

  #write(job: J, result: unknown): void {
    let text: string;
    try {
      text = this.#checkSize(job, encodeResult(job.id as RequestId, this.encodeResult(job, result)));
    } catch (exception) {
      this.#writeError(job, job.errorFor(exception), 'protocol');
      return;
    }
    job.end(text, 'ok', undefined, result);
  }

  #writeError(job: Job, error: ErrorObject, outcome: TraceEvent['outcome']): void {
    let text: string;
    try {
      text = this.#checkSize(job, encodeError(job.id, error));
    } catch (exception) {
      error = job.errorFor(exception);
      text = encodeError(job.id, error);
    }
    job.end(text, outcome, error);
  }

  /** Throws for an answer that is too large to send, or to keep until the peer reads it. */
  #checkSize(job: Job, text: string): string {
    if (text.length <= SHORT_ANSWER && text.length * 3 <= this.env.limits.maxMessageBytes) return text;
    const { limits, memory } = this.env;
    const isTooLarge = exceedsBytes(text, limits.maxMessageBytes);
    if (!isTooLarge && memory.hasRoom(job.reply.account, 'output', text.length)) return text;
    const option = isTooLarge ? 'maxMessageBytes' : 'maxHeldBytes';
    const what = isTooLarge ? 'The answer' : 'The call has run, but its answer was dropped: the unread output';
    const error = new RpcError(INTERNAL_ERROR, overLimit(what, option, limits[option]), { option });
    this.env.report(error, { method: job.method });
    throw error;
  }
}

/** An answer this short takes no more room than the error that would replace it. */
const SHORT_ANSWER = 512;

/** Whether an exception is only the handler's reaction to its call being aborted, and so no fault to report. */
function followsFromAbort(exception: unknown, reason: unknown): boolean {
  const { name, cause } = (exception ?? {}) as Error;
  const isAbort = exception === reason || cause === reason || name === 'AbortError' || isMcpError(exception);
  return isAbort || name === 'ToolError' || errorForPeer(exception) !== undefined;
}

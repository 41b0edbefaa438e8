import { encodeError, encodeResult } from '../jsonrpc/codec.ts';
import { INTERNAL_ERROR, invalidParams, METHOD_NOT_FOUND, RpcError } from '../jsonrpc/errors.ts';
import type { ErrorObject, JsonObject, RequestId } from '../jsonrpc/messages.ts';
import { exceedsBytes, quote } from '../jsonrpc/text.ts';
import { compileSchema, describeIssues } from '../protocol/compile.ts';
import { BUSY, type McpError, overLimit } from '../protocol/errors.ts';
import { gate } from '../protocol/gate.ts';
import { METHODS, type Method, type Side } from '../protocol/methods.ts';
import type { Call, CallHost } from './call.ts';
import type { Environment, TraceEvent } from './environment.ts';
import { andThen, isThenable, type MaybePromise } from './maybe.ts';

/** Serves one method. For a notification, what it returns is ignored. */
export type Handler<C, Params = JsonObject, Result = unknown> = (params: Params, call: C) => MaybePromise<Result>;

/** Wraps everything that follows it. `next` gives a promise only where a handler does, so `await` it or return it. */
export type Middleware<C, Result = MaybePromise<JsonObject>> = (
  call: C,
  next: (call?: C) => Result,
) => MaybePromise<JsonObject>;

/** The name under which a handler gets every method that has none of its own. */
const ANY_METHOD = '*';

/** Builds one function from middleware, outermost first, and what it wraps. */
export function compose<C, Result>(middleware: readonly Middleware<C, Result>[], last: (call: C) => Result) {
  return middleware.reduceRight(
    (next, layer) => (call: C) => layer(call, (other = call) => next(other)) as Result,
    last,
  );
}

/** The error for a request that was turned away before it ran. */
export function busy(message: string, option?: string): RpcError {
  return new RpcError(BUSY, `Busy, try again later: ${message}`, { retryable: true, option });
}

/** Runs the peer's requests and notifications, and ends each request exactly once. The same for both roles. */
export abstract class Dispatcher<C extends Call = Call> implements CallHost {
  readonly env: Environment;
  readonly methods = new Map<string, Method<unknown, unknown>>(METHODS);
  readonly handlers = new Map<string, Handler<C>>();
  /** Handlers that give way to the catch-all. */
  readonly defaults = new Map<string, Handler<C>>();
  readonly #sender: Side;
  readonly #middleware: Middleware<C>[] = [];
  #chain: ((call: C) => MaybePromise<JsonObject>) | undefined;
  /** Calls in flight from all peers, but for those that only wait for events. */
  #working = 0;

  constructor(env: Environment, sender: Side) {
    this.env = env;
    this.#sender = sender;
  }

  /** Serialises a result. May instead give a promise of another result, which then takes its place. */
  protected abstract encodeResult(call: C, result: unknown): string | PromiseLike<unknown>;

  /** A result to send in place of an error, where the method reports failure that way. */
  protected recover(_call: C, _exception: unknown, _aborted: boolean): JsonObject | undefined {
    return undefined;
  }

  /** Sets the handler of a method. A method that is given as a row joins the table. */
  handle(method: string | Method<unknown, unknown>, handler: Handler<C>): void {
    if (typeof handler !== 'function') throw new TypeError('A handler must be a function');
    if (typeof method === 'string') {
      this.handlers.set(method, handler);
      return;
    }
    const schema =
      method.params && compileSchema(method.params, this.env.validator, () => `The params of ${method.method}`);
    const checked: Handler<C> = (params, call) =>
      andThen(schema?.validate(params) ?? { value: params }, (verdict) => {
        if (verdict.issues) throw invalidParams(`Invalid params: ${describeIssues(verdict.issues)}`);
        return handler(verdict.value as JsonObject, call);
      });
    this.methods.set(method.method, method);
    this.handlers.set(method.method, checked);
  }

  get hasMiddleware(): boolean {
    return this.#chain !== undefined;
  }

  use(middleware: Middleware<C>): void {
    this.#middleware.push(middleware);
    this.#chain = compose(this.#middleware, (call) => andThen(this.#route(call), (result) => result ?? {}) as never);
  }

  /** Runs a call. A synchronous handler is answered before this returns, and leaves no trace. */
  dispatch(call: C): void {
    if (this.env.tracing) call.startedAt = this.env.runtime.now();
    let result: unknown;
    try {
      if (!this.#admit(call)) return;
      result = this.run(call);
    } catch (exception) {
      this.#fail(call, exception);
      return;
    }
    this.#follow(call, result);
  }

  /** Passes a call through the middleware to its handler. */
  run(call: C): MaybePromise<unknown> {
    return this.#chain === undefined ? this.#route(call) : this.#chain(call);
  }

  abort(call: Call, reason: McpError, tellPeer: boolean): void {
    if (call.phase === 'over') return;
    call.abortReason = reason;
    const result = tellPeer ? this.recover(call as C, reason, true) : undefined;
    if (result) this.#follow(call as C, result);
    else if (tellPeer) this.#endWithError(call, { code: INTERNAL_ERROR, message: reason.message }, reason.kind);
    else this.#end(call, undefined, reason.kind);
    call.signalAbort(reason);
  }

  /** Makes a call wait for events from now on, with no deadline and outside the server's cap on work. */
  keepOpen(call: C, windDown: () => void): void {
    if (call.phase === 'held') this.#stopCounting(call);
    call.windDown = windDown;
  }

  /** Throws for a request that may not run. A notification that may not is dropped, as nobody can be told. */
  #admit(call: C): boolean {
    const row = this.methods.get(call.method);
    call.row = row;
    const refusal = row && gate(row, this.#sender, call.terms);
    if (call.id === undefined) {
      // Without a handshake, a client's notification has nowhere to declare a capability.
      const cannotDeclare = refusal?.missing?.side === this.#sender && !call.terms.revision.handshake;
      return (!refusal || (cannotDeclare && this.#sender === 'client')) && (!row || row.notification === true);
    }
    if (refusal) throw call.refused(call.method, refusal);
    if (row?.notification) throw new RpcError(METHOD_NOT_FOUND, `${call.method} is a notification: send it with no id`);
    const { maxRequestsPerPeer, maxRequests } = this.env.limits;
    // A peer pings to learn whether we are alive, which matters most under load.
    if (call.reply.load >= maxRequestsPerPeer && call.method !== 'ping') {
      throw busy(overLimit('The work in flight', 'maxRequestsPerPeer', maxRequestsPerPeer), 'maxRequestsPerPeer');
    }
    if (this.#working >= maxRequests && call.method !== 'ping') {
      throw busy(overLimit('The work in flight', 'maxRequests', maxRequests), 'maxRequests');
    }
    return true;
  }

  #route(call: C): MaybePromise<unknown> {
    const handler = this.handlers.get(call.method) ?? this.handlers.get(ANY_METHOD) ?? this.defaults.get(call.method);
    if (handler) return handler(call.params, call);
    if (call.id === undefined && !call.row?.question) return undefined;
    throw new RpcError(METHOD_NOT_FOUND, `Method not found: ${quote(call.method)}`);
  }

  #follow(call: C, result: unknown): void {
    if (isThenable(result)) {
      if (call.phase === 'running' && call.id !== undefined) this.#hold(call);
      result.then(
        (value) => this.#follow(call, value),
        (exception) => this.#fail(call, exception),
      );
    } else if (call.id === undefined) this.#end(call, undefined, 'ok');
    else if (call.phase !== 'over') this.#succeed(call, call.id, result);
  }

  #succeed(call: C, id: RequestId, result: unknown): void {
    let text: string;
    try {
      const json = this.encodeResult(call, result);
      if (typeof json !== 'string') {
        this.#follow(call, json);
        return;
      }
      text = this.#checkSize(call, encodeResult(id, json));
    } catch (exception) {
      this.#endWithError(call, call.errorFor(exception), 'protocol');
      return;
    }
    this.#end(call, text, 'ok', undefined, result);
  }

  #fail(call: C, exception: unknown): void {
    // After an abort, an exception is how most handlers stop.
    if (call.phase === 'over') return;
    const result = this.recover(call, exception, false);
    if (result) this.#follow(call, result);
    else this.#endWithError(call, call.errorFor(exception), 'protocol');
  }

  #checkSize(call: Call, text: string): string {
    const { maxMessageBytes } = this.env.limits;
    if (!exceedsBytes(text, maxMessageBytes)) return text;
    const message = overLimit('The answer', 'maxMessageBytes', maxMessageBytes);
    const error = new RpcError(INTERNAL_ERROR, message, { option: 'maxMessageBytes' });
    this.env.report(error, { method: call.method });
    throw error;
  }

  #endWithError(call: Call, error: ErrorObject, outcome: TraceEvent['outcome']): void {
    let text: string;
    try {
      text = this.#checkSize(call, encodeError(call.id, error));
    } catch (exception) {
      error = call.errorFor(exception);
      text = encodeError(call.id, error);
    }
    this.#end(call, text, outcome, error.code);
  }

  #hold(call: C): void {
    call.phase = 'held';
    if (!call.windDown) {
      const { runtime, limits, deadlines } = this.env;
      this.#working++;
      call.due = runtime.now() + limits.handlerTimeout;
      deadlines.add(call);
    }
    call.reply.hold(call);
  }

  #stopCounting(call: Call): void {
    this.#working--;
    this.env.deadlines.delete(call);
  }

  #end(call: Call, text: string | undefined, outcome: TraceEvent['outcome'], code?: number, result?: unknown): void {
    const held = call.phase === 'held';
    call.phase = 'over';
    if (call.windDown) call.windDown();
    else if (held) this.#stopCounting(call);
    if (call.id !== undefined) call.reply.answer(text, code);
    if (held) call.reply.release(call);
    if (call.startedAt !== undefined) this.env.trace('in', call, call.terms.revision, outcome, code, result);
  }
}

import { encodeId, encodeRequest, prependMembers } from '../jsonrpc/codec.ts';
import type { ErrorObject, JsonObject, RequestId } from '../jsonrpc/messages.ts';
import { printable } from '../jsonrpc/text.ts';
import { type ErrorDetails, McpError, type Outcome, overLimit, withOutcome } from '../protocol/errors.ts';
import { CANCELLED, DISCOVER, INITIALIZE } from '../protocol/methods.ts';
import type { Revision } from '../protocol/revisions.ts';
import type { Progress } from '../protocol/types/index.ts';
import { saysNothingRan } from './busy.ts';
import type { Environment } from './environment.ts';

/** A call on whose behalf a request is made. */
export interface ParentCall {
  readonly aborted: boolean;
  readonly signal: AbortSignal;
}

/** How one request is run. */
export interface RequestOptions {
  /** Cancels the request, on the wire too. */
  signal?: AbortSignal | undefined;
  /** In place of `signal`: the call on whose behalf it is made. That cancels it too, and needs no `AbortController`. */
  parent?: ParentCall | undefined;
  /** Milliseconds without an answer or progress. The default is `limits.requestTimeout`. */
  timeout?: number | undefined;
  /** Milliseconds in all. The default is `limits.totalTimeout`, or `timeout` if that is longer. */
  totalTimeout?: number | undefined;
  /** Asks the peer for progress reports. Each one restarts `timeout`. */
  onProgress?: ((progress: Progress) => void) | undefined;
}

/** Where a request and its cancellation are written. */
export interface Wire {
  send(text: string, request?: Outgoing): void;
}

/** What a request needs of the table that it is entered in. */
export interface RequestTable {
  readonly env: Environment;
  nextId(): RequestId;
  /** Takes a request off the table. Returns false if it had settled already. */
  settle(request: Outgoing, error?: McpError): boolean;
}

/** A request of ours, from its start until it settles. */
export class Outgoing<Options extends RequestOptions = RequestOptions> {
  readonly id: RequestId;
  readonly method: string;
  readonly params: JsonObject | undefined;
  readonly options: Options;
  readonly revision: Revision;
  /** @internal */
  readonly wire: Wire;
  /** Whether it stays open to carry notifications. It then has no timeouts but those in its options. */
  isSubscription = false;
  /** Until it is written. */
  text: string | undefined;
  settled = false;
  startedAt = 0;
  due = Infinity;
  slot = -1;
  /** Set by a transport that has a response of its own to close when the request is given up. */
  abandon: (() => void) | undefined;
  stopWatching: (() => void) | undefined;
  resolve!: (result: never) => void;
  reject!: (error: unknown) => void;
  readonly #owner: RequestTable;
  #pauses = 0;

  /** @internal */
  constructor(
    owner: RequestTable,
    wire: Wire,
    revision: Revision,
    method: string,
    params: JsonObject | undefined,
    options: Options,
  ) {
    this.id = owner.nextId();
    this.method = method;
    this.params = params;
    this.options = options;
    this.revision = revision;
    this.wire = wire;
    this.#owner = owner;
  }

  /** Restarts the idle timeout. */
  touch(now: number): void {
    const idle = this.#pauses > 0 ? Infinity : this.#timeout;
    this.due = Math.min(now + idle, this.startedAt + this.#totalTimeout);
  }

  /** Stops the idle timeout while the wait is ours, as when a person is being asked. Returns how to go on. */
  pause(): () => void {
    const { runtime, deadlines } = this.#owner.env;
    this.#pauses++;
    this.touch(runtime.now());
    return () => {
      this.#pauses--;
      this.touch(runtime.now());
      if (!this.settled) deadlines.add(this);
    };
  }

  succeed(result: unknown): void {
    if (!this.#owner.settle(this)) return;
    const { env } = this.#owner;
    if (env.tracing) env.trace('out', this, this.revision, 'ok', undefined, result);
    this.resolve(result as never);
  }

  fail(error: McpError): void {
    if (!this.#owner.settle(this, error)) return;
    const { env } = this.#owner;
    error.method ??= this.method;
    if (env.tracing) env.trace('out', this, this.revision, error.kind, error.code);
    this.reject(error);
  }

  /** Fails with an error that many requests share, saying for this one whether it was written. */
  interrupt(error: McpError): void {
    this.fail(withOutcome(error, this.text === undefined ? error.outcome : 'not-sent', this.method));
  }

  /** Gives the request up, and tells the peer if it has been written. */
  cancel(error: McpError): void {
    if (this.settled) return;
    const { method, revision, abandon } = this;
    // Without a handshake, closing a response is the cancellation. The opening requests are never cancelled.
    const silent = (abandon && !revision.handshake) || method === INITIALIZE || method === DISCOVER;
    if (this.text === undefined && !silent) {
      const params = { reason: error.kind };
      const paramsJson = prependMembers(`"requestId":${encodeId(this.id)}`, JSON.stringify(params));
      this.wire.send(encodeRequest(undefined, CANCELLED, paramsJson));
      if (this.#owner.env.tracing) this.#owner.env.trace('out', { method: CANCELLED, params }, revision);
    }
    this.interrupt(error);
    abandon?.();
  }

  expire(): void {
    const total = this.due >= this.startedAt + this.#totalTimeout && this.#totalTimeout !== this.#timeout;
    const [option, limit] = total ? ['totalTimeout', this.#totalTimeout] : ['requestTimeout', this.#timeout];
    const wait = overLimit(`The wait for ${this.method}`, option, limit);
    const message = `${wait}; the option ${total ? option : 'timeout'} sets it for one request`;
    this.cancel(new McpError('timeout', 'unknown', message, { option, limit }));
  }

  get #timeout(): number {
    return this.options.timeout ?? (this.isSubscription ? Infinity : this.#owner.env.limits.requestTimeout);
  }

  get #totalTimeout(): number {
    if (this.isSubscription) return this.options.totalTimeout ?? Infinity;
    return this.options.totalTimeout ?? Math.max(this.#owner.env.limits.totalTimeout, this.options.timeout ?? 0);
  }
}

/** The local error for a JSON-RPC error from the peer. */
export function peerError(error: ErrorObject, details?: ErrorDetails): McpError {
  const { code, message, data } = error;
  const retryable = saysNothingRan(error) || undefined;
  return new McpError('protocol', 'answered', printable(message), { code, data, retryable, ...details });
}

/** The error for a request whose signal or parent aborted. */
export function cancelledError(cause: unknown, outcome: Outcome, method: string): McpError {
  return new McpError('cancelled', outcome, `${method} was cancelled`, { method, cause });
}

/** The method by which a call of any copy of the engine takes on a request, to cancel it when the call is aborted. */
export const ADOPT: unique symbol = /* @__PURE__ */ Symbol.for('mcp-keel.adopt');

import { encodeId, isRequestId, prependMembers } from '../jsonrpc/codec.ts';
import { markForPeer } from '../jsonrpc/errors.ts';
import { stringifyExact } from '../jsonrpc/exact-number.ts';
import { merge } from '../jsonrpc/merge.ts';
import type { ErrorObject, JsonObject, RequestId } from '../jsonrpc/messages.ts';
import { McpError, overLimit } from '../protocol/errors.ts';
import { notNegotiated, type Refusal, refusalToWire, type Terms } from '../protocol/gate.ts';
import { metaOf } from '../protocol/meta.ts';
import { LISTEN, LOG, type Method, PROGRESS } from '../protocol/methods.ts';
import { describeNegotiation, type Negotiation } from '../protocol/negotiation.ts';
import type { Environment } from './environment.ts';
import { encodeWithin } from './limits.ts';
import { cancelledError, type Outgoing } from './outgoing.ts';
import type { Reply } from './reply.ts';
import { lacking } from './runtime.ts';

/** What a call needs of the dispatcher that runs it. */
export interface CallHost {
  readonly env: Environment;
  readonly methods: ReadonlyMap<string, Method<unknown, unknown>>;
  /** Ends a call from outside its handler. Without `tellPeer`, nothing more is written for it. */
  abort(call: Call, reason: McpError, tellPeer: boolean): void;
}

/** The request or notification that a call serves. */
export interface Incoming {
  readonly id?: RequestId | undefined;
  readonly method: string;
  readonly params?: JsonObject | undefined;
}

/** One request or notification from the peer, as its handler sees it. */
export class Call<CallTerms extends Terms = Terms, Host extends CallHost = CallHost> {
  /** Absent for a notification, and for a question inside an `input_required` result. */
  readonly id: RequestId | undefined;
  readonly method: string;
  /** The params as they came. Middleware may replace them. */
  params: JsonObject;
  /** @internal */ readonly terms: CallTerms;
  /** @internal */ readonly reply: Reply;
  /** @internal */ readonly host: Host;
  /** @internal Its row in the method table. */ row: Method<unknown, unknown> | undefined;
  /** @internal */ phase: 'running' | 'held' | 'over' = 'running';
  /** @internal */ startedAt: number | undefined;
  /** @internal */ due = Infinity;
  /** @internal */ slot = -1;
  /** @internal Set on a call that only waits for events: it has no deadline, and this asks it to finish. */
  windDown: (() => void) | undefined;
  /** @internal */ abortReason: McpError | undefined;
  /** Requests that were made for this call, and may still be open. */
  #children: Outgoing[] | undefined;
  #controller: AbortController | undefined;
  #lastProgress: number | undefined;

  /** @internal */
  constructor(host: Host, message: Incoming, terms: CallTerms, reply: Reply) {
    this.id = message.id;
    this.method = message.method;
    this.params = message.params ?? {};
    this.terms = terms;
    this.reply = reply;
    this.host = host;
  }

  /** The request's `_meta`, or an empty object. */
  get meta(): JsonObject {
    return metaOf(this.params) ?? {};
  }

  get negotiation(): Negotiation {
    return describeNegotiation(this.terms, this.host.methods);
  }

  /** Whether nobody waits for the result any more. Unlike `signal`, it works in every runtime. */
  get aborted(): boolean {
    return this.abortReason !== undefined;
  }

  /** Aborts when the peer cancels, the time is up, or the connection ends. Its reason is an `McpError`. */
  get signal(): AbortSignal {
    if (!this.#controller) {
      const { AbortController } = this.host.env.runtime;
      if (!AbortController) throw lacking('AbortController', 'call.signal');
      this.#controller = new AbortController();
      if (this.abortReason) this.#controller.abort(this.abortReason);
    }
    return this.#controller.signal;
  }

  /**
   * Reports progress, if the peer asked for it. A report that does not advance, or would have to wait, is dropped.
   * `rest` holds further fields, as a proxy has them.
   */
  progress(progress: number, total?: number, message?: string, rest?: JsonObject): void {
    const token = metaOf(this.params)?.progressToken;
    if (!isRequestId(token) || !Number.isFinite(progress) || progress <= (this.#lastProgress ?? -Infinity)) return;
    this.#lastProgress = progress;
    if (this.reply.backlog() > this.host.env.limits.maxUnsentBytes) return;
    const fields = {
      progress,
      total: Number.isFinite(total) ? total : undefined,
      message: this.terms.revision.progressMessages ? message : undefined,
    };
    const params = rest ? merge(merge(rest, fields), { progressToken: undefined }) : fields;
    this.emit(PROGRESS, params, prependMembers(`"progressToken":${encodeId(token)}`, stringifyExact(params)));
  }

  /** What the peer would be told of an exception. One that is not meant for it goes to `onError`. */
  errorFor(exception: unknown): ErrorObject {
    return this.host.env.errorFor(exception, this.method);
  }

  /** @internal Writes a notification that belongs to this call, unless it is over. */
  emit(method: string, params: unknown, paramsJson: string | undefined = stringifyExact(params)): void {
    // A subscription carries only what it asked for.
    if (this.phase === 'over' || (this.method === LISTEN && (method === LOG || method === PROGRESS))) return;
    const { env } = this.host;
    this.reply.send(encodeWithin(env.limits, undefined, method, paramsJson));
    if (env.tracing) env.trace('out', { method, params }, this.terms.revision);
  }

  /** @internal The error for something outside the terms. A handler may catch it; otherwise the peer learns why. */
  refused(method: string, refusal: Refusal): McpError {
    return markForPeer(notNegotiated(method, refusal, this.terms), refusalToWire(method, refusal, this.terms));
  }

  /** @internal Has a request cancelled when this call is aborted. */
  adopt(request: Outgoing): void {
    const children = this.#children ?? [];
    // Sweeping only at powers of two keeps it linear for a call that makes many requests.
    const isDue = children.length >= 16 && (children.length & (children.length - 1)) === 0;
    this.#children = isDue ? children.filter((child) => !child.settled) : children;
    this.#children.push(request);
  }

  /** @internal */
  cancelChildren(cause: unknown): void {
    for (const child of this.#children ?? []) child.cancel(cancelledError(cause, 'unknown', child.method));
  }

  /** @internal */
  signalAbort(reason: McpError): void {
    this.abortReason = reason;
    this.cancelChildren(reason);
    this.#controller?.abort(reason);
  }

  /** @internal */
  expire(): void {
    const { handlerTimeout: limit } = this.host.env.limits;
    const message = overLimit("The handler's time", 'handlerTimeout', limit);
    this.host.abort(this, new McpError('timeout', 'unknown', message, { option: 'handlerTimeout', limit }), true);
  }
}

/** The reason with which a call is aborted when its peer cancels it. */
export function cancelledByPeer(reason?: unknown): McpError {
  return new McpError('cancelled', 'unknown', 'The peer cancelled the request', { data: reason });
}

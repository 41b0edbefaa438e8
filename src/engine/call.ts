import { encodeId, isRequestId, prependMembers } from '../jsonrpc/codec.ts';
import { stringifyExact } from '../jsonrpc/exact-number.ts';
import { merge } from '../jsonrpc/merge.ts';
import type { ErrorObject, JsonObject, RequestId } from '../jsonrpc/messages.ts';
import { metaOf } from '../protocol/meta.ts';
import { PROGRESS } from '../protocol/methods.ts';
import { describeNegotiation, type Negotiation } from '../protocol/negotiation.ts';
import type { Job } from './job.ts';
import { ADOPT, type Outgoing } from './outgoing.ts';

/** Opens a call to whoever has this key, which no entry of the package exports. */
const ENGINE_ONLY = {};

/** @internal The job behind a call. */
export function jobOf<J extends Job = Job>(call: Call): J {
  return Call.open(call, ENGINE_ONLY) as J;
}

/** One request or notification from the peer, as its handler sees it. */
export class Call {
  /** Absent for a notification, and for a question inside an `input_required` result. */
  readonly id: RequestId | undefined;
  readonly method: string;
  readonly #job: Job;
  #lastProgress: number | undefined;

  /** @internal */
  static open(call: Call, key: object): Job | undefined {
    return key === ENGINE_ONLY ? call.#job : undefined;
  }

  /** @internal */
  constructor(job: Job) {
    this.id = job.id;
    this.method = job.method;
    this.#job = job;
  }

  /** The params as they came. Middleware may replace them. */
  get params(): JsonObject {
    return this.#job.params;
  }

  set params(params: JsonObject) {
    this.#job.params = params;
  }

  /** The request's `_meta`, or an empty object. */
  get meta(): JsonObject {
    return metaOf(this.params) ?? {};
  }

  get negotiation(): Negotiation {
    return describeNegotiation(this.#job.terms, this.#job.runner.methods);
  }

  /** Whether nobody waits for the result any more. Unlike `signal`, it works in every runtime. */
  get aborted(): boolean {
    return this.#job.abortReason !== undefined;
  }

  /** Aborts when the peer cancels, the time is up, or the connection ends. Its reason is an `McpError`. */
  get signal(): AbortSignal {
    return this.#job.signal;
  }

  /**
   * Reports progress, if the peer asked for it. A report that does not advance, or would have to wait, is dropped.
   * `rest` holds further fields, as a proxy has them.
   */
  progress(progress: number, total?: number, message?: string, rest?: JsonObject): void {
    const job = this.#job;
    const token = metaOf(job.params)?.progressToken;
    if (!isRequestId(token) || !Number.isFinite(progress) || progress <= (this.#lastProgress ?? -Infinity)) return;
    this.#lastProgress = progress;
    const fields = {
      progress,
      total: Number.isFinite(total) ? total : undefined,
      message: job.terms.revision.progressMessages ? message : undefined,
    };
    const params = rest ? merge(merge(rest, fields), { progressToken: undefined }) : fields;
    job.emit(PROGRESS, params, prependMembers(`"progressToken":${encodeId(token)}`, stringifyExact(params)));
  }

  /** What the peer would be told of an exception. One that is not meant for it goes to `onError`. */
  errorFor(exception: unknown): ErrorObject {
    return this.#job.errorFor(exception);
  }

  /** @internal */
  [ADOPT](request: Outgoing): void {
    this.#job.adopt(request);
  }
}

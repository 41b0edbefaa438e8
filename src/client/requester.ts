import { onAbort } from '../engine/abort.ts';
import { noop } from '../engine/maybe.ts';
import { cancelledError, type Outgoing } from '../engine/outgoing.ts';
import { stringifyExact } from '../jsonrpc/exact-number.ts';
import { merge } from '../jsonrpc/merge.ts';
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { areAlike, HEADER_MISMATCH, isMcpError, McpError, overLimit, withOutcome } from '../protocol/errors.ts';
import { gate, notNegotiated } from '../protocol/gate.ts';
import { CALL_TOOL, METHODS, type Method } from '../protocol/methods.ts';
import { without } from '../protocol/shape.ts';
import { Allowance } from './allowance.ts';
import type { ResultCache } from './cache.ts';
import type { Connection } from './connection.ts';
import type { Connector } from './connector.ts';
import type { ClientDispatcher } from './dispatcher.ts';
import type { KnownTools } from './known-tools.ts';
import type { ClientRequest } from './options.ts';
import { allPages } from './pages.ts';
import { answerRound, malformedResult } from './questions.ts';

const MANUAL = { input: 'manual' } as const;

type Row = Method<unknown, unknown> | undefined;

/** Takes one request of the user's to its final result: through the gate, the cache, retries and input rounds. */
export class Requester {
  /** Stops the requests that are waiting for a connection, or for the user's answer. */
  readonly interrupts = new Set<(reason: McpError) => void>();
  readonly #dispatcher: ClientDispatcher;
  readonly #connector: Connector;
  readonly #cache: ResultCache;
  readonly #tools: KnownTools;

  constructor(dispatcher: ClientDispatcher, connector: Connector, cache: ResultCache, tools: KnownTools) {
    this.#dispatcher = dispatcher;
    this.#connector = connector;
    this.#cache = cache;
    this.#tools = tools;
  }

  run(request: ClientRequest): Promise<JsonObject> {
    const row = this.#dispatcher.methods.get(request.method);
    return row?.cacheable ? this.#throughCache(request, row) : this.#exchange(request, row, true);
  }

  /** Answers one round of questions that came some other way than in the result of a call. */
  answer(inputRequests: unknown, request: ClientRequest, allowance: Allowance, startedAt: number): Promise<JsonObject> {
    const { method, options } = request;
    // Nobody is asked a question whose answer could not be sent.
    if (this.#connector.isFinished) {
      return Promise.reject(new McpError('connection', 'answered', 'The client is closed', { method }));
    }
    const { terms: own } = this.#connector.latest as Connection;
    const terms = options.capabilities ? { ...own, clientCapabilities: options.capabilities } : own;
    const totalTimeout = this.#totalTimeout(request);
    const due = startedAt + totalTimeout;
    const { interrupts } = this;
    return answerRound(inputRequests, {
      dispatcher: this.#dispatcher,
      terms,
      method,
      options,
      allowance,
      due,
      totalTimeout,
      interrupts,
    });
  }

  #totalTimeout({ method, options: { totalTimeout, timeout = 0 } }: ClientRequest): number {
    if (this.#dispatcher.methods.get(method)?.subscription) return totalTimeout ?? Infinity;
    return totalTimeout ?? Math.max(this.#dispatcher.env.limits.totalTimeout, timeout);
  }

  async #throughCache(request: ClientRequest, row: Row): Promise<JsonObject> {
    const { method, params, options } = request;
    const { transport, latest } = this.#connector;
    const isPersonal = options.headers || options.capabilities || params?.inputResponses || params?.requestState;
    if (isPersonal || latest?.terms.revision.handshake) return this.#exchange(request, row, true);
    const identityNow = () => (transport.identity ? transport.identity() : '');
    const identity = identityNow();
    const key = method + stringifyExact(params ? withoutTracing(params) : {});
    const usable =
      options.cache !== false && !(options.signal ?? options.parent)?.aborted && !this.#connector.isFinished;
    const cached = usable ? this.#cache.get(key, identity) : undefined;
    // A page from the cache teaches its tools again, as they may have been forgotten since.
    if (cached) return this.checked(cached, method, params, row);

    const { generation } = this.#cache;
    const result = await this.#exchange({ method, params, options: merge(options, MANUAL) }, row, true);
    if (result.resultType === 'input_required') return this.#conclude(result, request, row, undefined);
    if (generation === this.#cache.generation) {
      this.#cache.set(key, method, params, result, identityNow() === identity ? identity : undefined);
    }
    return result;
  }

  /** The common call makes two promises, so this is no async function. */
  #exchange(request: ClientRequest, row: Row, mayRetry: boolean): Promise<JsonObject> {
    const connection = this.#connector.current;
    if (connection) return this.#send(connection, request, row, mayRetry);
    const startedAt = this.#dispatcher.env.runtime.now();
    return this.#reconnect(request).then((opened) => this.#send(opened, this.#rest(request, startedAt), row, mayRetry));
  }

  /** The request with what is left of its time in all. */
  #rest(request: ClientRequest, startedAt: number): ClientRequest {
    const { method, params, options } = request;
    const { runtime } = this.#dispatcher.env;
    const left = Math.ceil(startedAt + this.#totalTimeout(request) - runtime.now());
    const totalTimeout = runtime.setTimeout && Math.max(left, 0);
    return { method, params, options: merge(options, { totalTimeout }) };
  }

  #send(connection: Connection, request: ClientRequest, row: Row, mayRetry: boolean): Promise<JsonObject> {
    const { method, params, options } = request;
    const refusal =
      (row && gate(row, 'client', connection.terms)) ??
      (method === CALL_TOOL ? this.#tools.refusalOf(params, connection.terms) : undefined);
    if (refusal) return Promise.reject(notNegotiated(method, refusal, connection.terms));
    try {
      if (options.headers) this.#connector.transport.admitHeaders?.(options.headers);
      const outgoing = connection.prepare(method, params, options);
      return connection.start(outgoing).then(
        (result) => this.#conclude(result, request, row, outgoing.startedAt),
        (error) => (mayRetry ? this.#retry(error, outgoing, request, row) : Promise.reject(error)),
      );
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Only what is proven not to have run is sent again, and only once. */
  async #retry(error: McpError, sent: Outgoing, request: ClientRequest, row: Row): Promise<JsonObject> {
    const { transport } = this.#connector;
    const rest = () => this.#rest(request, sent.startedAt);
    if (error.code === HEADER_MISMATCH && request.method === CALL_TOOL && error.status === 400) {
      // The tool may mirror arguments in headers that we did not know of. If the list shows no others, the error stands.
      const list = (params?: JsonObject) =>
        this.run({ method: 'tools/list', params, options: { ...rest().options, onProgress: undefined, cache: false } });
      await allPages(METHODS.get('tools/list') as Method, list, this.#dispatcher.env.limits).catch(() =>
        Promise.reject(error),
      );
      if (!transport.wouldMirrorOtherwise?.(sent)) throw error;
    } else if (!error.retryable || error.outcome !== 'not-sent') throw error;
    else if (error.status === 400) await this.#confirmRenewal(error, rest);
    return this.#exchange(rest(), row, false);
  }

  /** A server that refuses every ping with 400 has proven nothing by refusing one in the old session. */
  async #confirmRenewal(error: McpError, rest: () => ClientRequest): Promise<void> {
    const connection = this.#connector.current ?? (await this.#reconnect(rest()));
    if (!connection.terms.revision.handshake) return;
    const { signal, parent, timeout, totalTimeout, headers } = rest().options;
    const refusal = await connection
      .request('ping', undefined, { signal, parent, timeout, totalTimeout, headers })
      .then(noop, (failure: McpError) => failure);
    if (refusal && areAlike(refusal, error))
      throw new McpError(error.kind, 'unknown', error.message, { ...error, retryable: undefined });
  }

  #conclude(value: unknown, request: ClientRequest, row: Row, startedAt?: number): JsonObject | Promise<JsonObject> {
    const { method, params, options } = request;
    const result = value ?? {};
    if (!isObject(result)) throw malformedResult(method, 'it must be an object', result);
    const { resultType } = result;
    if (resultType === 'input_required' && options.input !== 'manual') {
      if (row && !row.asksInput) throw malformedResult(method, 'it cannot ask for input', result);
      return this.#rounds(result, request, row, startedAt ?? this.#dispatcher.env.runtime.now());
    }
    return resultType == null || resultType === 'complete' ? this.checked(result, method, params, row) : result;
  }

  /** Fills in what a complete result may leave out, and throws if it cannot be used. */
  checked(
    result: JsonObject,
    method: string,
    params?: JsonObject,
    row = this.#dispatcher.methods.get(method),
  ): JsonObject {
    // A call that has become a task of 2025-11-25 has no content yet.
    if (row?.items === undefined || (params?.task !== undefined && isObject(result.task))) return result;
    result[row.items] ??= [];
    const items = result[row.items];
    if (!Array.isArray(items)) throw malformedResult(method, `"${row.items}" must be an array`, result);
    if (method === CALL_TOOL) this.#tools.check(params?.name, result);
    else if (row.itemKey !== undefined) {
      if (result.nextCursor === null) delete result.nextCursor;
      if (row.items === 'tools') result.tools = this.#tools.learn(items, this.#connector.transport);
    }
    return result;
  }

  async #rounds(first: JsonObject, request: ClientRequest, row: Row, startedAt: number): Promise<JsonObject> {
    const { method, options } = request;
    const allowance = new Allowance(this.#dispatcher.env.limits);
    let result = first;
    while (result.resultType === 'input_required') {
      const { inputRequests, requestState } = result;
      if (inputRequests == null && requestState == null) throw malformedResult(method, 'it asks for nothing', result);
      const answers = await this.answer(inputRequests ?? {}, request, allowance, startedAt);
      const inputResponses = inputRequests == null ? undefined : answers;
      const params = merge(request.params, { inputResponses, requestState: requestState ?? undefined });
      const next = this.#rest({ method, params, options: merge(options, MANUAL) }, startedAt);
      result = await this.#exchange(next, row, true).catch((error) => {
        if (!isMcpError(error)) throw error;
        // The handler has run once already, so neither "not sent" nor "safe to repeat" is true of the call any more.
        const outcome = error.outcome === 'not-sent' ? 'answered' : error.outcome;
        throw new McpError(error.kind, outcome, error.message, { ...error, method, retryable: undefined });
      });
    }
    return result;
  }

  /** Waits for a connection, for as long as the request's own signal and timeout allow. */
  #reconnect(request: ClientRequest): Promise<Connection> {
    const { method, options } = request;
    const { deadlines, limits } = this.#dispatcher.env;
    const { signal = options.parent?.signal, timeout = limits.requestTimeout } = options;
    if (signal?.aborted) return Promise.reject(cancelledError(signal.reason, 'not-sent', method));
    const cleanUps: (() => void)[] = [];
    return new Promise<Connection>((resolve, reject) => {
      const limit = Math.min(timeout, this.#totalTimeout(request));
      const option = limit < timeout ? 'totalTimeout' : 'requestTimeout';
      const message = overLimit('The wait for a connection', option, limit);
      const expire = () => reject(new McpError('timeout', 'not-sent', message, { method, option, limit }));
      cleanUps.push(deadlines.after(limit, expire));
      if (signal) cleanUps.push(onAbort(signal, () => reject(cancelledError(signal.reason, 'not-sent', method))));
      this.#connector
        .open()
        .then(resolve, (error) => reject(isMcpError(error) ? withOutcome(error, 'not-sent', method) : error));
    }).finally(() => {
      for (const cleanUp of cleanUps) cleanUp();
    });
  }
}

/** Trace context differs on every request, and never changes a result. */
function withoutTracing(params: JsonObject): JsonObject {
  const meta = isObject(params._meta) ? without(params._meta, 'traceparent', 'tracestate') : {};
  return { ...params, _meta: Object.keys(meta).length > 0 ? meta : undefined };
}

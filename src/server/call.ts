import { Call, type Incoming } from '../engine/call.ts';
import { Outgoing, type RequestOptions } from '../engine/outgoing.ts';
import { NO_REPLY, type Reply } from '../engine/reply.ts';
import { randomHex } from '../engine/runtime.ts';
import { INTERNAL_ERROR, INVALID_PARAMS } from '../jsonrpc/errors.ts';
import { stringifyExact } from '../jsonrpc/exact-number.ts';
import { merge } from '../jsonrpc/merge.ts';
import { type ErrorObject, isObject, type JsonObject } from '../jsonrpc/messages.ts';
import type { Caller } from '../protocol/caller.ts';
import { McpError, RESOURCE_NOT_FOUND } from '../protocol/errors.ts';
import { gate, notNegotiated, undeclared } from '../protocol/gate.ts';
import { ownLogLevel } from '../protocol/log-level.ts';
import { ELICIT, LIST_ROOTS, LOG, type Method, SAMPLE } from '../protocol/methods.ts';
import { gateQuestion, pairsToolUses, shapeQuestion } from '../protocol/questions.ts';
import type { Infer, Schema } from '../protocol/schema.ts';
import {
  type ElicitFormParams,
  type ElicitResult,
  type ElicitUrlParams,
  type FormAnswer,
  type InputRequest,
  type InputRequired,
  type ListRootsResult,
  LOG_LEVELS,
  type LogLevel,
  type SampleParams,
  type SampleResult,
} from '../protocol/types/index.ts';
import type { ServerDispatcher } from './dispatcher.ts';
import { carriedBy, Round } from './round.ts';
import type { Settings } from './settings.ts';
import type { ServerTerms } from './terms.ts';

const URL_ELICITATION_REQUIRED = -32042;

/** One request to a server, as its handler sees it. */
export class ServerCall<Context = unknown> extends Call<ServerTerms, ServerDispatcher> {
  /** @internal Made when the call first has to do with input. */ round: Round | undefined;
  /** @internal The JSON of a tool's structured result, so that it is serialised once. */ twin: string | undefined;
  /** The request as text, since handlers and middleware may change the parsed params. */
  readonly #source: string;

  /** @internal */
  constructor(host: ServerDispatcher, message: Incoming, terms: ServerTerms, reply: Reply, source: string) {
    super(host, message, terms, reply);
    this.#source = source;
  }

  /** Who is calling, where the transport has verified it. */
  get caller(): Caller | undefined {
    return this.terms.origin.caller;
  }

  /** Opaque. The same object for all requests on one pipe, and another for each HTTP request. */
  get peer(): object {
    return this.terms.origin;
  }

  /** The `context` that was given for this connection or HTTP request. */
  get context(): Context {
    return this.terms.origin.context as Context;
  }

  /** The settings of the tool, prompt or resource that this request addresses, if the caller can see it. */
  get settings(): Settings<Context> | undefined {
    return this.host.subjects.get(this.method)?.(this);
  }

  /** What the round before passed to {@link needInput}. */
  get state(): unknown {
    return this.round?.carried.state;
  }

  /** Sends a log message, if the client wants this level. The server must declare `capabilities: { logging: {} }`. */
  log(level: LogLevel, data: unknown, logger?: string, rest?: JsonObject): void {
    const { session, logLevel, serverCapabilities } = this.terms;
    if (!serverCapabilities.logging) throw notNegotiated(LOG, undeclared('server', ['logging']), this.terms);
    const severity = LOG_LEVELS.indexOf(ownLogLevel(level));
    const floor = session ? (session.logLevel ?? 'debug') : logLevel;
    if (floor === undefined || severity < LOG_LEVELS.indexOf(floor)) return;
    if (this.reply.backlog() <= this.host.env.limits.maxUnsentBytes)
      this.emit(LOG, merge(rest, { level, logger, data: data ?? null }));
  }

  /** Sends any notification as part of this call. */
  notify<Params = JsonObject>(method: string | Method<Params, unknown>, params?: Params): void {
    this.emit(this.#permit(method), params);
  }

  /** Sends the client any request, in revisions with a handshake. Questions work in all: see {@link elicit}. */
  async request<Params = JsonObject, Result = JsonObject>(
    method: string | Method<Params, Result>,
    params?: Params,
    options: Omit<RequestOptions, 'onProgress'> = {},
  ): Promise<Result> {
    return this.startRequest(method, params, options);
  }

  /** @internal Like {@link request}, but throws at once for what cannot be sent. */
  startRequest<Result>(
    method: string | Method<unknown, Result>,
    params: unknown,
    options: RequestOptions,
  ): Promise<Result> {
    const name = this.#permit(method);
    const { revision } = this.terms;
    const { requests } = this.reply;
    if (!revision.handshake) throw this.refused(name, { reason: 'a server sends no requests in this revision' });
    if (!requests) throw this.refused(name, { reason: 'it needs a session, and a stream to the client' });
    if (this.phase === 'over') throw new McpError('cancelled', 'not-sent', 'The call is over', { method: name });
    const given = params as JsonObject | undefined;
    const fitted = this.host.methods.get(name)?.question ? this.fit({ method: name, params: given }) : given;
    const request = new Outgoing(requests, this.reply, revision, name, fitted, options);
    const answer = requests.start<Result>(request, stringifyExact(fitted));
    this.adopt(request);
    // On a synchronous pipe, the peer may have gone while it was being written.
    if (this.aborted) this.cancelChildren(this.abortReason);
    return answer;
  }

  /**
   * Gives the user's answer to a question, or `undefined` if there is none yet: then return {@link needInput}, and
   * the handler runs again once there is. An answer, a refusal too, stays under its key for all later rounds.
   *
   * @example
   * const who = call.elicit('who', { message: 'Your name?', requestedSchema });
   * if (!who) return call.needInput();
   */
  elicit<const Form extends Schema>(key: string, params: ElicitFormParams<Form>): FormAnswer<Infer<Form>> | undefined;
  elicit(key: string, params: ElicitUrlParams): ElicitResult | undefined;
  elicit(key: string, params: ElicitFormParams<Schema> | ElicitUrlParams): unknown {
    if (params.mode !== 'url') return this.#round.askForm(key, params);
    if (!/^[a-z][a-z\d+.-]*:\S+$/i.test(params.url)) throw new TypeError('The url must be absolute, with no spaces');
    return this.ask(key, { method: ELICIT, params });
  }

  /** Like {@link elicit}, for a completion by the client's model. */
  sample(key: string, params: SampleParams): SampleResult | undefined {
    if (!pairsToolUses(params.messages)) {
      throw new TypeError('Each tool_use needs its tool_result in the next message, from the user, with nothing else');
    }
    return this.ask(key, { method: SAMPLE, params }) as SampleResult | undefined;
  }

  /** Like {@link elicit}, for the client's roots. */
  listRoots(key = 'roots'): ListRootsResult | undefined {
    return this.ask(key, { method: LIST_ROOTS }) as ListRootsResult | undefined;
  }

  /** Like {@link elicit}, for a question in its wire form, as a proxy has it. Only the answer's shape is checked. */
  ask(key: string, question: InputRequest): JsonObject | undefined {
    return this.#round.ask(key, question);
  }

  /** The result that asks all open questions. `state`, any JSON, comes back as `call.state`, sealed on its way. */
  needInput(state: unknown = this.state): InputRequired {
    return this.#round.need(state);
  }

  /** Prepares the call to run again after `need`, with the answers to its questions. For layers that run handlers. */
  resume(need: InputRequired, inputResponses: JsonObject): void {
    const { requestState } = need;
    this.params = merge(this.paramsAsSent(), { _meta: this.params._meta, inputResponses, requestState });
    this.#round.next(carriedBy(need));
  }

  /**
   * A copy of this call that outlives the request, for layers that run handlers in the background. Pass it to a
   * middleware's `next`. Nothing that it writes reaches the peer, and only the returned `abort` aborts it.
   */
  detach(): { call: ServerCall<Context>; abort(reason: McpError): void } {
    const call = new ServerCall<Context>(this.host, this, this.terms, NO_REPLY, this.#source);
    call.row = this.row;
    call.#round.next(this.round?.carried);
    return { call, abort: (reason) => call.signalAbort(reason) };
  }

  /** Closes the HTTP response while the call goes on, so that the client polls. Elsewhere it does nothing. */
  disconnect(retryMs = 1000): void {
    if (this.phase !== 'over') this.reply.disconnect?.(retryMs);
  }

  override errorFor(exception: unknown): ErrorObject {
    const error = super.errorFor(exception);
    if (this.terms.revision.handshake) return error;
    // These two codes were retired with the handshake.
    if (error.code === RESOURCE_NOT_FOUND) return { ...error, code: INVALID_PARAMS };
    return error.code === URL_ELICITATION_REQUIRED ? { ...error, code: INTERNAL_ERROR } : error;
  }

  /** @internal The params of a question as this peer takes them. Throws if it cannot be asked. */
  fit(question: InputRequest): JsonObject {
    const refusal = gateQuestion(question, this.terms);
    if (refusal) throw this.refused(question.method, refusal);
    return shapeQuestion(question, this.terms, () => randomHex(this.host.env.runtime, 16, 'Elicitation by URL'));
  }

  /** @internal */
  paramsAsSent(): JsonObject {
    const params: unknown = this.#source && this.host.env.parse(this.#source).params;
    return isObject(params) ? params : this.params;
  }

  get #round(): Round {
    this.round ??= new Round(this);
    return this.round;
  }

  #permit(method: string | Method<unknown, unknown>): string {
    const [name, row] = typeof method === 'string' ? [method, this.host.methods.get(method)] : [method.method, method];
    const refusal = row && gate(row, 'server', this.terms);
    if (refusal) throw this.refused(name, refusal);
    return name;
  }
}

import { Call } from '../engine/call.ts';
import type { Incoming, JobRunner } from '../engine/job.ts';
import type { RequestOptions } from '../engine/outgoing.ts';
import { NO_REPLY, type Reply } from '../engine/reply.ts';
import { errorForPeer } from '../jsonrpc/errors.ts';
import { merge } from '../jsonrpc/merge.ts';
import type { JsonObject } from '../jsonrpc/messages.ts';
import { weigh } from '../jsonrpc/weight.ts';
import type { Caller } from '../protocol/caller.ts';
import type { McpError } from '../protocol/errors.ts';
import { notNegotiated, undeclared } from '../protocol/gate.ts';
import { ownLogLevel } from '../protocol/log-level.ts';
import { CALL_TOOL, LIST_ROOTS, LOG, type Method } from '../protocol/methods.ts';
import type { Infer, Schema } from '../protocol/schema.ts';
import { failedResult, resultOfToolError } from '../protocol/tool-error.ts';
import {
  type CallToolResult,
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
import type { Asking, ServerJob } from './job.ts';
import { withSubscriptionId } from './result-writer.ts';
import type { ServerTerms } from './terms.ts';

/** How a tool, resource or prompt is served. None of it goes on the wire. */
export interface Settings<Context = unknown> {
  /** Whether this caller may see it. What is hidden is not listed, and is answered like what does not exist. */
  visible?(call: ServerCall<Context>): boolean;
  /** The scopes that a caller needs, all of them. They do not apply on a pipe that has no caller. */
  scopes?: readonly string[];
  /** A key with a slash, such as `acme/cost`, is free for your own middleware, which reads it in `call.settings`. */
  [own: `${string}/${string}`]: unknown;
  /** For `mcp-keel/tasks`: runs a tool as a task for clients that can take one, or for those alone. */
  task?: boolean | 'required';
}

/** What a server can send to a client outside any call. */
export type Backchannel = Pick<ServerCall, 'request' | 'notify' | 'log'>;

/** What a call needs of the dispatcher. */
export interface CallServices extends JobRunner {
  createJob(message: Incoming, terms: ServerTerms, reply: Reply, source: string): ServerJob<ServerCall>;
  settingsOf(call: ServerCall): Settings | undefined;
  askingOf(job: ServerJob): Asking;
  awaitAnswer(job: ServerJob, question: InputRequest): Promise<JsonObject>;
  admitStream(expiresAt: number | undefined, end: () => void): () => void;
  describeError(exception: unknown, call: ServerCall): unknown;
}

/** One request to a server, as its handler sees it. */
export class ServerCall<Context = unknown> extends Call {
  readonly #job: ServerJob;

  /** @internal */
  constructor(job: ServerJob) {
    super(job);
    this.#job = job;
  }

  /** Who is calling, where the transport has verified it. */
  get caller(): Caller | undefined {
    return this.#job.terms.peer.caller;
  }

  /** Opaque. The same object for all requests on one pipe, and another for each HTTP request. */
  get peer(): object {
    return this.#job.terms.peer;
  }

  /** The `context` that was given for this connection or HTTP request. */
  get context(): Context {
    return this.#job.terms.peer.context as Context;
  }

  /** Whether `scopes` settings apply to this peer. A proxy passes it on to the servers that it attaches to. */
  get checksScopes(): boolean {
    return this.#job.terms.peer.checksScopes;
  }

  /**
   * The way to this client outside any call, which stays usable when this call is over. Only a session has one: on a
   * pipe it is the pipe, and on HTTP the GET stream, while that is open on this replica.
   */
  get backchannel(): Backchannel | undefined {
    const { terms } = this.#job;
    const reply = terms.session?.backchannel?.();
    return reply && this.#services.createJob({ method: this.method }, terms, reply, '').call;
  }

  /** A header of the HTTP request, by its name in lower case. On a pipe there are none. */
  header(name: string): string | undefined {
    return this.#job.terms.peer.request?.header(name);
  }

  /** The settings of the tool, prompt or resource that this request addresses, if the caller can see it. */
  get settings(): Settings<Context> | undefined {
    return this.#services.settingsOf(this);
  }

  /** What the round before passed to {@link needInput}. */
  get state(): unknown {
    return this.#job.asking?.state;
  }

  /** How much that was written to this client it has not read yet. */
  get backlog(): number {
    return this.#job.reply.backlog();
  }

  /**
   * Sends a log message, if the client wants this level. The server must declare `capabilities: { logging: {} }`.
   * It never throws: a message that cannot be sent is reported to `onError`.
   */
  log(level: LogLevel, data: unknown, logger?: string, rest?: JsonObject): void {
    const job = this.#job;
    const { terms, env, method } = job;
    try {
      if (!terms.serverCapabilities.logging) throw notNegotiated(LOG, undeclared('server', ['logging']), terms);
      if (this.#wantsLog(level)) job.emit(LOG, merge(rest, { level, logger, data: data ?? null }));
    } catch (error) {
      env.report(error, { method });
    }
  }

  /** Sends any notification as part of this call. A log message goes only to a client that wants its level. */
  notify<Params = JsonObject>(method: string | Method<Params, unknown>, params?: Params): void {
    const job = this.#job;
    const name = job.permit(method);
    const given = params as JsonObject | undefined;
    if (name === LOG && !this.#wantsLog(given?.level)) return;
    job.emit(name, params, job.wasKeptOpen ? withSubscriptionId(given, job.id) : undefined);
  }

  /**
   * For a method that is defined as a `subscription`: takes away the call's deadline, and has `notify` name it in each
   * notification. `onEnd` is called once, when it is cancelled, the server closes or the caller's credentials expire.
   * The handler should then return. Throws "busy" beyond `limits.maxSubscriptions`.
   */
  keepOpen(onEnd: () => void): void {
    const job = this.#job;
    if (!job.isSubscription) throw new TypeError(`${job.method} is not defined as a subscription`);
    let leave: (() => void) | undefined;
    const end = (): void => {
      if (!leave) return;
      leave();
      leave = undefined;
      job.env.guard(onEnd, undefined);
    };
    leave = this.#services.admitStream(this.caller?.expiresAt, end);
    job.keepOpen(end);
    if (job.isOver) end();
  }

  /** Sends the client any request, in revisions with a handshake. Questions work in all: see {@link elicit}. */
  async request<Params = JsonObject, Result = JsonObject>(
    method: string | Method<Params, Result>,
    params?: Params,
    options: Omit<RequestOptions, 'onProgress'> = {},
  ): Promise<Result> {
    return this.#asking.request(method, params, options);
  }

  /**
   * Gives the user's answer to a question, or `undefined` if there is none yet: then return {@link needInput}, and
   * the handler runs again once there is. An answer, a refusal too, holds for as long as the question stays the same.
   *
   * @example
   * const who = call.elicit('who', { message: 'Your name?', requestedSchema });
   * if (!who) return call.needInput();
   */
  elicit<const Form extends Schema>(key: string, params: ElicitFormParams<Form>): FormAnswer<Infer<Form>> | undefined;
  elicit(key: string, params: ElicitUrlParams): ElicitResult | undefined;
  elicit(key: string, params: ElicitFormParams<Schema> | ElicitUrlParams): unknown {
    const { question, read } = this.#asking.elicitation(key, params);
    const answer = this.ask(key, question);
    return answer && read(answer);
  }

  /** Like {@link elicit}, for a completion by the client's model. */
  sample(key: string, params: SampleParams): SampleResult | undefined {
    return this.ask(key, this.#asking.sampling(params)) as SampleResult | undefined;
  }

  /** Like {@link elicit}, for the client's roots. */
  listRoots(key = 'roots'): ListRootsResult | undefined {
    return this.ask(key, { method: LIST_ROOTS }) as ListRootsResult | undefined;
  }

  /** Like {@link elicit}, for a question in its wire form, as a proxy has it. Only the answer's shape is checked. */
  ask(key: string, question: InputRequest): JsonObject | undefined {
    return this.#asking.ask(key, question);
  }

  /**
   * Asks the user, and waits for the answer in mid-handler. The handler runs only once, but the call lives in this
   * process until it is answered. Where that will not do, as on a serverless platform, use {@link elicit}.
   *
   * @example const who = await call.elicitNow({ message: 'Your name?', requestedSchema });
   */
  elicitNow<const Form extends Schema>(params: ElicitFormParams<Form>): Promise<FormAnswer<Infer<Form>>>;
  elicitNow(params: ElicitUrlParams): Promise<ElicitResult>;
  async elicitNow(params: ElicitFormParams<Schema> | ElicitUrlParams): Promise<unknown> {
    const { question, read } = this.#asking.elicitation('answer', params);
    return read(await this.askNow(question));
  }

  /** Like {@link elicitNow}, for a completion by the client's model. */
  async sampleNow(params: SampleParams): Promise<SampleResult> {
    return (await this.askNow(this.#asking.sampling(params))) as SampleResult;
  }

  /** Like {@link elicitNow}, for the client's roots. */
  async listRootsNow(): Promise<ListRootsResult> {
    return (await this.askNow({ method: LIST_ROOTS })) as ListRootsResult;
  }

  /** Like {@link elicitNow}, for a question in its wire form. Only the answer's shape is checked. */
  async askNow(question: InputRequest): Promise<JsonObject> {
    return this.#services.awaitAnswer(this.#job, question);
  }

  /** The result that asks all open questions. `state`, any JSON, comes back as `call.state`, sealed on its way. */
  needInput(state: unknown = this.state): InputRequired {
    return this.#asking.need(state);
  }

  /** Prepares the call to run again after `need`, with the answers to its questions. For layers that run handlers. */
  resume(need: InputRequired, inputResponses: JsonObject): void {
    this.#asking.resume(need, inputResponses);
  }

  /**
   * A copy of this call that outlives the request, for layers that run handlers in the background. Pass it to a
   * middleware's `next`. Nothing that it writes reaches the peer, and only the returned `abort` aborts it.
   * The memory budget does not cover it: `weight` is the number of bytes that it holds.
   */
  detach(): { call: ServerCall<Context>; weight: number; abort(reason: McpError): void } {
    const job = this.#job;
    const copy = this.#services.createJob(job, job.terms, NO_REPLY, job.source);
    if (job.asking) this.#services.askingOf(copy).inherit(job.asking);
    return {
      call: copy.call as ServerCall<Context>,
      weight: weigh(job.source),
      abort: (reason) => copy.signalAbort(reason),
    };
  }

  /**
   * The result that a `tools/call` gets for an exception, or `undefined` if it gets a JSON-RPC error instead.
   * For layers that run handlers. An exception that is not meant for the model goes to `onError`.
   */
  resultFor(exception: unknown): CallToolResult | undefined {
    const job = this.#job;
    if (job.method !== CALL_TOOL || errorForPeer(exception)) return undefined;
    const intended = resultOfToolError(exception);
    if (intended || !job.hasToolThrown) return intended;
    const { message, data } = job.errorFor(exception);
    const text = this.#services.describeError(exception, this);
    return failedResult(typeof text === 'string' ? text : message, 'internal', data);
  }

  /** Closes the HTTP response while the call goes on, so that the client polls. Elsewhere it does nothing. */
  disconnect(retryMs = 1000): void {
    if (!this.#job.isOver) this.#job.reply.disconnect?.(retryMs);
  }

  get #services(): CallServices {
    return this.#job.runner as CallServices;
  }

  get #asking(): Asking {
    return this.#services.askingOf(this.#job);
  }

  /** A session gets every level until it chooses one. A request without a handshake gets none unless it asks. */
  #wantsLog(level: unknown): boolean {
    const { session, logLevel } = this.#job.terms;
    const severity = LOG_LEVELS.indexOf(ownLogLevel(level as LogLevel));
    const floor = session ? (session.logLevel ?? 'debug') : logLevel;
    return floor !== undefined && severity >= LOG_LEVELS.indexOf(floor);
  }
}

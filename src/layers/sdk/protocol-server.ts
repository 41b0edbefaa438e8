// The low-level server, as far as v1 and v2 agree.
import type {
  ClientCapabilities,
  ElicitFormParams,
  ElicitResult,
  ElicitUrlParams,
  Implementation,
  JsonObject,
  JsonSchema,
  Link,
  ListRootsResult,
  LogLevel,
  MaybePromise,
  SampleParams,
  SampleResult,
  ServerCapabilities,
} from '../../core.ts';
import { LOG_LEVELS, REVISIONS, RpcError } from '../../core.ts';
import { andThen, describeIssues, hasHandshake, invalidParams, isObject, quote } from '../../extend.ts';
import { BIND, type Connect, ENTRY, type OwnTransport } from './bridge/binding.ts';
import { type ClientFacts, Connection, type Handlers } from './bridge/connection.ts';
import { Engine } from './bridge/engine.ts';
import { servePipe } from './bridge/pipe.ts';
import { currentCall, type ServedCall } from './bridge/served-call.ts';
import type { Dialect } from './dialect.ts';
import { type AnySchema, validate } from './schemas/schema.ts';
import { checkedToolResult } from './tool-result.ts';
import { type FormValidator, formFault, shapeFault } from './wire/answers.ts';
import { ErrorCode } from './wire/errors.ts';
import { methodSchema } from './wire/message-schemas.ts';
import type { JSONRPCRequest, Notification, Request, RequestOptions, Result, Transport } from './wire/messages.ts';

export interface ProtocolServerOptions {
  capabilities?: ServerCapabilities;
  instructions?: string | undefined;
  /** Notifications of these methods that have no params are sent once for each tick. */
  debouncedNotificationMethods?: string[];
  /** Accepted. A request that the client has not declared it can take is always refused. */
  enforceStrictCapabilities?: boolean;
  /** Checks the answers to forms, in place of the engine's validator. */
  jsonSchemaValidator?: FormValidator;
  /** The revisions to serve. `createMcpHandler` and `serveStdio` add those without a handshake. */
  supportedProtocolVersions?: string[];
}

export interface LogParams extends JsonObject {
  level: LogLevel;
  data: unknown;
  logger?: string;
}

export type RequestHandler<Context> = (request: JSONRPCRequest, context: Context) => MaybePromise<unknown>;

export type RunOnce = (params: JsonObject) => MaybePromise<unknown>;

const ROOTS_CHANGED = 'notifications/roots/list_changed';

/** `Context` is a handler's second argument. */
export abstract class ProtocolServer<Context> {
  oninitialized?: (() => unknown) | undefined;
  onclose?: (() => unknown) | undefined;
  onerror?: ((error: Error) => unknown) | undefined;
  fallbackRequestHandler?: (request: JSONRPCRequest, context: Context) => MaybePromise<Result>;
  fallbackNotificationHandler?: (notification: Notification) => unknown;
  /** @internal Private in the SDK too, but published servers read it in order to wrap a handler. */
  readonly _requestHandlers = new Map<string, RequestHandler<Context>>();
  /** @internal */
  readonly dialect: Dialect;
  /** @internal Set by a server whose tools may have arguments that are mirrored in headers. */
  inputSchemaOf: ((tool: string) => MaybePromise<JsonSchema | undefined>) | undefined;
  /** @internal The transport that the next `connect` is for, since an override may put a wrapper around it. */
  innerTransport: OwnTransport | undefined;
  readonly #notificationHandlers = new Map<string, (notification: Notification) => unknown>();
  readonly #info: Implementation;
  readonly #options: ProtocolServerOptions;
  readonly #handlers: Handlers;
  #capabilities: ServerCapabilities;
  #transport: Transport | undefined;
  /** It outlasts the transport, for a call that is waiting for an answer. */
  #connection: Connection | undefined;
  #logLevel: LogLevel = 'debug';
  #debouncing: Set<string> | undefined;

  /** @internal */
  constructor(dialect: Dialect, info: Implementation, options: ProtocolServerOptions) {
    this.dialect = dialect;
    this.#info = info;
    this.#options = options;
    this.#capabilities = options.capabilities ?? {};
    this.#handlers = {
      errors: dialect,
      expectsHandshake: dialect.expectsHandshake,
      offer: () => ({ capabilities: this.#capabilities, instructions: options.instructions || undefined }),
      followsSession: () =>
        this.oninitialized !== undefined ||
        this.#notificationHandlers.has(ROOTS_CHANGED) ||
        this.#notificationHandlers.has('notifications/initialized'),
      has: (method) => this._requestHandlers.has(method),
      request: (method, params, served, connection) => this.#serve(method, params, served, connection),
      notification: (method, params) => this.#guarded(() => this.#hear({ method, params })),
      withHints: (method, result) => this.withHints(method, result),
      inputSchemaOf: (tool) => this.inputSchemaOf?.(tool),
      report: (error) => this.report(error),
    };
  }

  /** @internal Makes a handler's second argument. */
  protected abstract contextOf(served: ServedCall, connection: Connection): MaybePromise<Context>;

  /** @internal Adds cache hints to a result. */
  protected withHints(_method: string, result: unknown): unknown {
    return result;
  }

  /** @internal Runs a handler, as often as its result needs. */
  protected run(once: RunOnce, params: JsonObject, _served: ServedCall): MaybePromise<unknown> {
    return once(params);
  }

  get transport(): Transport | undefined {
    return this.#transport;
  }

  /** Serves the client at the other end of a transport, and starts that. */
  async connect(transport: Transport): Promise<void> {
    if (this.#transport)
      throw new Error('Already connected to a transport. Call close() first, or make another server');
    const own: OwnTransport = this.innerTransport ?? transport;
    this.innerTransport = undefined;
    const entry = own[ENTRY];
    const connect: Connect = (eras, hasOneClient, transportVersions) => {
      const listed = this.#options.supportedProtocolVersions ?? transportVersions;
      const versions = listed && entry ? [...listed, ...REVISIONS.filter((id) => !hasHandshake(id))] : listed;
      return new Connection(Engine.of(this.#info, eras, versions), this.#handlers, hasOneClient, entry);
    };
    const connection = own[BIND]?.(connect, transport) ?? connect(entry?.eras ?? 'both', true);
    const link: Link | undefined = own[BIND] ? undefined : servePipe(connection, own, this.#handlers.report);
    this.#transport = transport;
    this.#connection = connection;
    const { onclose, onerror } = transport;
    transport.onclose = () => {
      if (onclose) this.#guarded(onclose);
      if (this.#transport !== transport) return;
      this.#transport = undefined;
      link?.abort();
      connection.closed();
      if (this.onclose) this.#guarded(() => this.onclose?.());
    };
    transport.onerror = (error) => {
      onerror?.(error);
      this.report(error);
    };
    await transport.start();
  }

  async close(): Promise<void> {
    await this.#transport?.close();
  }

  registerCapabilities(added: ServerCapabilities): void {
    const all = { ...this.#capabilities };
    for (const name in added) {
      const [first, second] = [all[name], added[name]];
      if (second !== undefined) all[name] = isObject(first) && isObject(second) ? { ...first, ...second } : second;
    }
    this.#capabilities = all;
  }

  getCapabilities(): ServerCapabilities {
    return this.#capabilities;
  }

  getClientCapabilities(): ClientCapabilities | undefined {
    return this.client?.capabilities;
  }

  getClientVersion(): Implementation | undefined {
    return this.client?.info;
  }

  removeRequestHandler(method: string): void {
    this._requestHandlers.delete(method);
  }

  assertCanSetRequestHandler(method: string): void {
    if (this._requestHandlers.has(method)) throw new Error(`A request handler for ${method} already exists`);
  }

  removeNotificationHandler(method: string): void {
    this.#notificationHandlers.delete(method);
  }

  async notification(notification: Notification, options?: RequestOptions): Promise<void> {
    const connection = this.#connected();
    const { method, params } = notification;
    if (
      !params &&
      options?.relatedRequestId === undefined &&
      this.#options.debouncedNotificationMethods?.includes(method)
    ) {
      this.#debouncing ??= new Set();
      if (this.#debouncing.has(method)) return;
      this.#debouncing.add(method);
      await undefined;
      this.#debouncing.delete(method);
    }
    connection.notify(notification, connection.callOf(options?.relatedRequestId));
  }

  ping(): Promise<Result> {
    return this.ask({ method: 'ping' });
  }

  listRoots(params?: JsonObject, options?: RequestOptions): Promise<ListRootsResult> {
    return this.ask({ method: 'roots/list', params }, undefined, options);
  }

  createMessage(params: SampleParams & { tools?: undefined }, options?: RequestOptions): Promise<SingleSampleResult>;
  createMessage(params: SampleParams, options?: RequestOptions): Promise<SampleResult>;
  createMessage(params: SampleParams, options?: RequestOptions): Promise<SampleResult> {
    return this.ask({ method: 'sampling/createMessage', params }, undefined, options);
  }

  elicitInput(params: ElicitFormParams | ElicitUrlParams, options?: RequestOptions): Promise<ElicitResult> {
    return this.elicit(params, options);
  }

  createElicitationCompletionNotifier(elicitationId: string, options?: RequestOptions): () => Promise<void> {
    return () =>
      this.notification({ method: 'notifications/elicitation/complete', params: { elicitationId } }, options);
  }

  /** A server has one client, so the session id that the SDK takes is not needed. */
  async sendLoggingMessage(params: LogParams, _sessionId?: string): Promise<void> {
    if (this.wantsLog(params.level)) await this.notification({ method: 'notifications/message', params });
  }

  sendResourceUpdated(params: JsonObject & { uri: string }): Promise<void> {
    return this.notification({ method: 'notifications/resources/updated', params });
  }

  sendResourceListChanged(): Promise<void> {
    return this.notification({ method: 'notifications/resources/list_changed' });
  }

  sendToolListChanged(): Promise<void> {
    return this.notification({ method: 'notifications/tools/list_changed' });
  }

  sendPromptListChanged(): Promise<void> {
    return this.notification({ method: 'notifications/prompts/list_changed' });
  }

  /** @internal */
  get client(): ClientFacts | undefined {
    return this.#connection?.client;
  }

  /** @internal */
  wantsLog(level: LogLevel): boolean {
    return Boolean(this.#capabilities.logging) && LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(this.#logLevel);
  }

  /** @internal Sends a request, as part of `served` if that is given, and checks the answer. */
  async ask<Answer>(
    request: Request,
    schema?: AnySchema,
    options: RequestOptions = {},
    served?: ServedCall,
  ): Promise<Answer> {
    const connection = served && !served.isOver ? (this.#connection as Connection) : this.#connected();
    const { task } = options;
    const sent = task ? { ...request, params: { ...request.params, task } } : request;
    const answer = await connection.ask(sent, options, served ?? connection.callOf(options.relatedRequestId));
    const malformed = (fault: string) =>
      this.dialect.malformedAnswer(`The answer to ${request.method} is malformed: ${fault}`);
    // A request that runs as a task is answered with that task.
    const fault = schema || task ? undefined : shapeFault(request.method, answer);
    if (fault) throw malformed(fault);
    const verdict = schema ? await validate(schema, answer) : { value: answer };
    if (verdict.issues) throw malformed(describeIssues(verdict.issues));
    return verdict.value as Answer;
  }

  /** @internal */
  async elicit(
    params: ElicitFormParams | ElicitUrlParams,
    options?: RequestOptions,
    served?: ServedCall,
  ): Promise<ElicitResult> {
    const request = { method: 'elicitation/create', params: { ...params, mode: params.mode ?? 'form' } };
    const answer = await this.ask<ElicitResult>(request, undefined, options, served);
    if (answer.content === null) delete answer.content;
    if (params.mode === 'url' || answer.action !== 'accept' || !answer.content) return answer;
    const fault = formFault(params.requestedSchema, answer.content, this.#options.jsonSchemaValidator);
    if (fault === undefined) return answer;
    const message = `Elicitation response content does not match requested schema: ${fault}`;
    throw new this.dialect.CodedError(ErrorCode.InvalidParams, message);
  }

  /** @internal Sets the handler of a method. It gets the request as `schema` gives it back. */
  handle<Parsed>(
    method: string,
    handler: (request: Parsed, context: Context) => unknown,
    schema: AnySchema = methodSchema(method),
  ): void {
    this._requestHandlers.set(method, (request, context) =>
      andThen(validate(schema, request), (verdict) => {
        if (verdict.issues) throw invalidParams(`Invalid ${method} request: ${describeIssues(verdict.issues)}`);
        return handler(verdict.value as Parsed, context);
      }),
    );
  }

  /** @internal */
  handleNotification<Parsed>(method: string, handler: (notification: Parsed) => unknown, schema: AnySchema): void {
    this.#notificationHandlers.set(method, async (notification) => {
      const verdict = await validate(schema, notification);
      if (verdict.issues) throw new Error(`Invalid ${method} notification: ${describeIssues(verdict.issues)}`);
      return handler(verdict.value as Parsed);
    });
  }

  /** @internal Passes a failure that no caller can be given to `onerror`, or else to the console. */
  report(error: unknown): void {
    const print = (failure: unknown) => Engine.of(this.#info, 'both').server.report(failure);
    if (!this.onerror) print(error);
    else (async () => this.onerror?.(error instanceof Error ? error : new Error(String(error))))().catch(print);
  }

  async #guarded(callback: () => unknown): Promise<void> {
    try {
      await callback();
    } catch (error) {
      this.report(error);
    }
  }

  #connected(): Connection {
    const current = currentCall.getStore();
    const isWaiting = current?.owner === this.#handlers && !current.isOver;
    if (!this.#transport && !isWaiting) throw new Error('Not connected');
    return this.#connection as Connection;
  }

  #hear(notification: Notification): unknown {
    const handler = this.#notificationHandlers.get(notification.method);
    if (handler) return handler(notification);
    if (notification.method === 'notifications/initialized') return this.oninitialized?.();
    return this.fallbackNotificationHandler?.(notification);
  }

  #serve(method: string, params: JsonObject, served: ServedCall, connection: Connection): MaybePromise<unknown> {
    const own = this._requestHandlers.get(method);
    if (!own && method === 'ping') return {};
    if (!own && method === 'logging/setLevel' && this.#capabilities.logging) return this.#setLogLevel(params.level);
    const handler = own ?? this.fallbackRequestHandler;
    if (!handler) throw new RpcError(ErrorCode.MethodNotFound, 'Method not found');
    const once = (current: JsonObject): MaybePromise<unknown> => {
      const request = { jsonrpc: '2.0', id: served.call.id, method, params: current } as JSONRPCRequest;
      return andThen(this.contextOf(served, connection), (context) => handler(request, context));
    };
    const result = this.run(once, params, served);
    return method === 'tools/call' ? andThen(result, (done) => checkedToolResult(done, this.dialect)) : result;
  }

  #setLogLevel(level: unknown): Result {
    if (!LOG_LEVELS.includes(level as LogLevel)) throw invalidParams(`${quote(level)} is no log level`);
    this.#logLevel = level as LogLevel;
    return {};
  }
}

/** The answer to sampling without tools has one block. */
export type SingleSampleResult = SampleResult & { content: Exclude<SampleResult['content'], unknown[]> };

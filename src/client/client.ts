/// <reference lib="esnext.disposable" preserve="true" />

import { Environment } from '../engine/environment.ts';
import type { Limits } from '../engine/limits.ts';
import { noop } from '../engine/maybe.ts';
import { compose, type Handler, type Middleware } from '../engine/middleware.ts';
import type { JsonObject } from '../jsonrpc/messages.ts';
import { quote } from '../jsonrpc/text.ts';
import type { McpError } from '../protocol/errors.ts';
import { gate, mergeCapabilities, notNegotiated, undeclared } from '../protocol/gate.ts';
import { ownLogLevel } from '../protocol/log-level.ts';
import { CALL_TOOL, DISCOVER, listChangedMethod, type Method, READ_RESOURCE } from '../protocol/methods.ts';
import { describeNegotiation, type Negotiation } from '../protocol/negotiation.ts';
import { shapeCompleteParams } from '../protocol/shape.ts';
import type * as Wire from '../protocol/types/index.ts';
import { Allowance } from './allowance.ts';
import type { ClientCall } from './call.ts';
import type { Connection } from './connection.ts';
import { ClientDispatcher } from './dispatcher.ts';
import type { CallOptions, ClientOptions, ClientRequest } from './options.ts';
import { allPages } from './pages.ts';
import { malformedResult } from './questions.ts';
import { Remote } from './remote.ts';
import type { Change, Subscription } from './subscription.ts';
import type { Receiver, Transport } from './transport.ts';

/** Wraps each request of a client, input rounds and all. */
export type ClientMiddleware = Middleware<ClientRequest, Promise<JsonObject>>;

/** How a list is fetched. */
export interface ListOptions extends CallOptions {
  /** `one` gives a single page, with its `nextCursor`. So does passing a `cursor`. */
  pages?: 'all' | 'one' | undefined;
}

/** A client's end of a channel of your own. */
export type ClientLink = Pick<Receiver, 'refuse' | 'abort'> & { receive(text: string): void };

const NO_OPTIONS: CallOptions = {};

/**
 * Talks to one server, whichever revision that speaks. `connect` of `mcp-keel/node` and `mcp-keel/web` makes one.
 *
 * @example
 * const client = new Client({ name: 'app', version: '1.0.0' });
 * const link = client.attach((text) => socket.send(text));
 * socket.onmessage = (event) => link.receive(event.data);
 * await client.connect();
 */
export class Client {
  readonly info: Wire.Implementation;
  readonly #options: ClientOptions;
  readonly #dispatcher: ClientDispatcher;
  readonly #middleware: ClientMiddleware[] = [];
  #chain: ((request: ClientRequest) => Promise<JsonObject>) | undefined;
  #attached: Transport | undefined;
  #remote: Remote | undefined;

  constructor(info: Wire.Implementation, options: ClientOptions = {}) {
    if (typeof info?.name !== 'string' || typeof info.version !== 'string') {
      throw new TypeError('A client needs a name and a version');
    }
    this.info = info;
    this.#options = options;
    this.#dispatcher = new ClientDispatcher(new Environment(options), options);
    for (const method of options.methods ?? []) this.declare(method);
  }

  /** The revision, what each side declared, and which methods follow from that. */
  get negotiation(): Negotiation {
    return describeNegotiation(this.#latest('negotiation').terms, this.#dispatcher.methods);
  }

  /** What the server says about how to use it. */
  get instructions(): string | undefined {
    return this.#latest('instructions').instructions;
  }

  /** Whether a connection is up right now. If not, the next request opens one, where the transport can. */
  get connected(): boolean {
    return this.#remote?.connector.current !== undefined;
  }

  /** Whether there will be no further connection: the client is closed, or has lost one that cannot be reopened. */
  get finished(): boolean {
    return this.#remote?.connector.isFinished ?? false;
  }

  get limits(): Limits {
    return this.#dispatcher.env.limits;
  }

  /** Gives the client a channel of your own. Then call {@link connect} with no transport. */
  attach(send: (text: string) => void): ClientLink {
    let receiver: Receiver | undefined;
    this.#attached = {
      open(opened) {
        receiver = opened;
        return { send: (text) => send(text), close: noop };
      },
    };
    return {
      receive: (text) => receiver?.receive(text),
      refuse: (message) => receiver?.refuse(message),
      abort: (reason) => receiver?.abort(reason),
    };
  }

  /** Finds out what the server speaks, and settles the terms with it. If that fails, nothing is left open. */
  async connect(transport: Transport | undefined = this.#attached): Promise<this> {
    if (!transport) throw new TypeError('connect needs a transport, or a call of attach before it');
    if (this.#remote) throw new TypeError('A client connects once. Make another for another server');
    const remote = new Remote(this.#dispatcher, transport, this.info, this.#options);
    this.#remote = remote;
    try {
      await remote.connector.open();
    } catch (error) {
      await remote.close();
      this.#remote = undefined;
      throw error;
    }
    return this;
  }

  /** Stops taking requests, lets those in flight finish within `limits.shutdownGrace`, and frees everything. */
  async close(): Promise<void> {
    await this.#remote?.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  listTools(params?: Wire.PageParams, options?: ListOptions): Promise<Wire.ListToolsResult> {
    return this.list('tools/list', params, options);
  }

  /** A tool's own failure is a result with `isError`, not an exception: see `toolFailure`. */
  callTool(params: Wire.CallToolParams, options?: CallOptions): Promise<Wire.CallToolResult> {
    return this.#complete(CALL_TOOL, params, options);
  }

  listPrompts(params?: Wire.PageParams, options?: ListOptions): Promise<Wire.ListPromptsResult> {
    return this.list('prompts/list', params, options);
  }

  getPrompt(params: Wire.GetPromptParams, options?: CallOptions): Promise<Wire.GetPromptResult> {
    return this.#complete('prompts/get', params, options);
  }

  listResources(params?: Wire.PageParams, options?: ListOptions): Promise<Wire.ListResourcesResult> {
    return this.list('resources/list', params, options);
  }

  listResourceTemplates(params?: Wire.PageParams, options?: ListOptions): Promise<Wire.ListResourceTemplatesResult> {
    return this.list('resources/templates/list', params, options);
  }

  readResource(params: Wire.ReadResourceParams, options?: CallOptions): Promise<Wire.ReadResourceResult> {
    return this.#complete(READ_RESOURCE, params, options);
  }

  async complete(params: Wire.CompleteParams, options?: CallOptions): Promise<Wire.CompleteResult> {
    const method = 'completion/complete';
    const shaped = shapeCompleteParams(params, this.#latest(method).terms.revision);
    const result = await this.#complete<Partial<Wire.CompleteResult>>(method, shaped, options);
    return { ...result, completion: { ...result.completion, values: result.completion?.values ?? [] } };
  }

  /** Resolves if the server answers. Where the revision has no `ping`, `server/discover` stands in for it. */
  async ping(options?: CallOptions): Promise<void> {
    const { handshake } = this.#latest('ping').terms.revision;
    await this.request(handshake ? 'ping' : DISCOVER, undefined, { ...options, cache: false });
  }

  /** Sets the least severe level that `onLog` gets. It holds across reconnects. */
  async setLogLevel(level: Wire.LogLevel): Promise<void> {
    const method = 'logging/setLevel';
    const connection = await this.#open(method);
    const { terms } = connection;
    if (!terms.serverCapabilities.logging) throw notNegotiated(method, undeclared('server', ['logging']), terms);
    const remote = this.#remote as Remote;
    remote.logLevel = ownLogLevel(level);
    await remote.applyLogLevel(connection);
  }

  /**
   * Subscribes to changes, in either era.
   *
   * @example await client.listen({ toolsListChanged: true }, () => refresh());
   */
  async listen(filter: Wire.SubscriptionFilter, onChange: (change: Change) => void): Promise<Subscription> {
    this.#latest('subscriptions/listen');
    return (this.#remote as Remote).subscriptions.open(filter, onChange);
  }

  /** Tells the server that `listRoots` now gives something else. Newer revisions need no telling: they ask each time. */
  async rootsChanged(): Promise<void> {
    const method = listChangedMethod('roots');
    if (this.#latest(method).terms.revision.handshake) await this.notify(method);
  }

  /** Sends any request, and gives its result whole. A method that the engine does not know is the server's to judge. */
  request<Params = JsonObject, Result = JsonObject>(
    method: string | Method<Params, Result>,
    params?: Params,
    options: CallOptions = NO_OPTIONS,
  ): Promise<Result> {
    const request = { method: this.#nameOf(method), params: params as JsonObject | undefined, options };
    return (this.#chain ? this.#throughMiddleware(request) : this.#run(request)) as Promise<Result>;
  }

  /** Fetches any list whose method has `items` and `itemKey`, with all its pages. */
  list<Params = Wire.PageParams, Result = JsonObject>(
    method: string | Method<Params, Result>,
    params?: Params,
    options?: ListOptions,
  ): Promise<Result> {
    const name = this.#nameOf(method);
    const given = params as JsonObject | undefined;
    const row = this.#dispatcher.methods.get(name);
    if (row?.itemKey === undefined)
      return Promise.reject(new TypeError(`${name} is not defined with items and itemKey`));
    if (options?.pages === 'one' || given?.cursor != null) return this.#complete(name, given, options);
    const fetchPage = (page?: JsonObject) =>
      this.#complete<JsonObject>(name, page ? { ...given, ...page } : given, options);
    return allPages(row, fetchPage, this.limits, () => this.#remote?.cache.clear()).then((whole) => {
      if (name === 'tools/list') this.#remote?.tools.keepOnly(whole.tools as Wire.Tool[]);
      return whole as Result;
    });
  }

  /** Sends any notification. */
  async notify<Params = JsonObject>(method: string | Method<Params, unknown>, params?: Params): Promise<void> {
    const name = this.#nameOf(method);
    const connection = await this.#open(name);
    const row = this.#dispatcher.methods.get(name);
    const refusal = row && gate(row, 'client', connection.terms);
    if (refusal) throw notNegotiated(name, refusal, connection.terms);
    connection.notify(name, params as JsonObject | undefined);
  }

  /** Serves a request or notification from the server. The name `*` catches all that have no handler. */
  handle<Params = JsonObject, Result = JsonObject>(
    method: string | Method<Params, Result>,
    // biome-ignore lint/suspicious/noConfusingVoidType: nothing stands for an empty result
    handler: Handler<ClientCall, Params, Result | void>,
  ): void {
    if (typeof method !== 'string') this.declare(method);
    this.#dispatcher.handle(method, handler as Handler<ClientCall>);
  }

  /** Puts a method into the negotiation matrix, and declares its extension. With a handshake, do it before connecting. */
  declare(method: Method<unknown, unknown>): void {
    const dispatcher = this.#dispatcher;
    dispatcher.addMethod(method);
    const [name, key] = method.client ?? [];
    if (!name) return;
    dispatcher.capabilities = mergeCapabilities(dispatcher.capabilities, { [name]: key ? { [key]: {} } : {} });
    this.#remote?.redeclare();
  }

  /** Wraps every request that the client makes for you. The first one added is the outermost. */
  use(middleware: ClientMiddleware): void {
    this.#middleware.push(middleware);
    this.#chain = compose(this.#middleware, (request) => this.#run(request));
  }

  /** Wraps every request and notification from the server, and every question. */
  useIncoming(middleware: Middleware<ClientCall>): void {
    this.#dispatcher.use(middleware);
  }

  /**
   * For layers whose questions come some other way than in a call's result. Returns a function that has the callbacks
   * answer one round of them. All its rounds share one allowance.
   */
  answerer(method: string, options: CallOptions = NO_OPTIONS): (inputRequests: unknown) => Promise<JsonObject> {
    this.#latest(method);
    const { requester } = this.#remote as Remote;
    const { limits, runtime } = this.#dispatcher.env;
    const allowance = new Allowance(limits);
    return (inputRequests) =>
      requester.answer(inputRequests, { method, params: undefined, options }, allowance, runtime.now());
  }

  /** For layers that get a tool's result some other way than from its call: checks it as `callTool` would. */
  checkToolResult(name: string, result: JsonObject): Wire.CallToolResult {
    this.#latest(CALL_TOOL);
    return (this.#remote as Remote).requester.checked(result, CALL_TOOL, { name }) as Wire.CallToolResult;
  }

  /** Passes a failure that no caller can be given to `onError`. For layers. */
  report(error: unknown): void {
    this.#dispatcher.env.report(error);
  }

  #nameOf(method: string | Method<unknown, unknown>): string {
    if (typeof method === 'string') return method;
    if (this.#dispatcher.methods.get(method.method) !== method) this.declare(method);
    return method.method;
  }

  #latest(method: string): Connection {
    const connection = this.#remote?.connector.latest;
    if (!connection) throw notConnected(method);
    return connection;
  }

  #open(method: string): Promise<Connection> {
    this.#latest(method);
    return (this.#remote as Remote).connector.open();
  }

  #run(request: ClientRequest): Promise<JsonObject> {
    const remote = this.#remote;
    return remote?.connector.latest ? remote.requester.run(request) : Promise.reject(notConnected(request.method));
  }

  async #throughMiddleware(request: ClientRequest): Promise<JsonObject> {
    return (this.#chain as (request: ClientRequest) => Promise<JsonObject>)(request);
  }

  /** A helper promises the final result, so one of another type, which no middleware has resolved, is an error. */
  #complete<Result>(method: string, params: JsonObject | undefined, options: CallOptions | undefined): Promise<Result> {
    return this.request(method, params, options).then((result) => {
      const { resultType } = result;
      if (resultType == null || resultType === 'complete') return result as Result;
      if (resultType === 'input_required' && options?.input === 'manual') return result as Result;
      throw malformedResult(method, `the resultType ${quote(resultType)} is not negotiated`, result);
    });
  }
}

function notConnected(method: string): McpError {
  return notNegotiated(method, { reason: 'the client has not connected yet' });
}

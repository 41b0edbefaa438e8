import type { Handler, Middleware } from '../engine/dispatcher.ts';
import { type EngineOptions, Environment } from '../engine/environment.ts';
import type { Limits } from '../engine/limits.ts';
import type { MaybePromise } from '../engine/maybe.ts';
import type { InvalidMessage, JsonObject } from '../jsonrpc/messages.ts';
import type { McpError } from '../protocol/errors.ts';
import { LISTEN, LISTS, type ListName, METHODS, type Method } from '../protocol/methods.ts';
import type { Infer, JsonSchema, Schema } from '../protocol/schema.ts';
import type {
  Implementation,
  InputRequired,
  Prompt,
  PromptArgument,
  Resource,
  ResourceTemplate,
  ServerCapabilities,
  SubscriptionFilter,
} from '../protocol/types/index.ts';
import type { TemplateParams } from '../protocol/uri-template.ts';
import type { ServerCall } from './call.ts';
import { FEATURE_CAPABILITIES, type ListOptions } from './catalog.ts';
import { serveCompletion } from './completion.ts';
import { ServerDispatcher } from './dispatcher.ts';
import { serveLifecycle } from './lifecycle.ts';
import { type AttachOptions, ServerLink } from './link.ts';
import { type PromptArguments, type PromptReturn, Prompts } from './prompts.ts';
import { type ResourceReturn, type ResourceSettings, Resources, type TemplateSettings } from './resources.ts';
import type { CompletableSettings, Registration, Settings } from './settings.ts';
import type { SharedState } from './shared.ts';
import type { Audience, Watcher } from './subscriber.ts';
import { type FilterField, serveSubscriptions } from './subscriptions.ts';
import { type ToolDefinition, type ToolReturn, Tools } from './tools.ts';
import { resourceTopic } from './topics.ts';

/** The options of a {@link Server}. */
export interface ServerOptions extends EngineOptions, ListOptions {
  /** Tells the model how to use the server. */
  instructions?: string;
  /** Added to those that follow from what is registered: `logging`, or a kind of thing that is added only later. */
  capabilities?: ServerCapabilities;
  /** Secrets for sealed state, shared by all replicas. The first seals; each opens. The default is a random one. */
  stateKeys?: readonly string[];
  /** For a server that handles `tools/call` itself: a tool's input schema, so that `Mcp-Param-*` headers are checked. */
  inputSchemaOf?(name: string, call: ServerCall): MaybePromise<JsonSchema | undefined>;
}

/** One end of a connection over a channel of your own. */
export interface Link {
  /** Takes one message from the peer. It never throws. */
  receive(text: string): void;
  /** Takes the news that a message was dropped unread, as a `LineReader` gives it. */
  refuse(message: InvalidMessage): void;
  /** Whether input is being held back until the peer reads. Stop reading meanwhile. */
  readonly stalled: boolean;
  /** Takes the news that the backlog has fallen. */
  drained(): void;
  /** Takes the end of the input, and then closes. */
  end(): Promise<void>;
  /** Stops taking work, lets calls in flight finish within `limits.shutdownGrace`, then aborts the rest. */
  close(): Promise<void>;
  /** Ends at once, as when the channel has failed. */
  abort(reason?: McpError): void;
  readonly closed: Promise<void>;
}

/**
 * What a server offers. It holds nothing about any peer, so one serves any number of them, in every revision.
 *
 * @example
 * const server = new Server({ name: 'notes', version: '1.0.0' });
 * server.tool({ name: 'now' }, () => new Date().toISOString());
 */
export class Server<Context = unknown> {
  /** @internal For the transports. */ readonly dispatcher: ServerDispatcher;
  /** @internal */ readonly tools: Tools;
  readonly #prompts: Prompts;
  readonly #resources: Resources;
  readonly #filterFields: Map<string, FilterField>;

  constructor(info: Implementation, options: ServerOptions = {}) {
    if (typeof info?.name !== 'string' || typeof info.version !== 'string') {
      throw new TypeError('A server needs a name and a version');
    }
    if (!((options.pageSize ?? 1) >= 1)) throw new TypeError('pageSize must be 1 or more');
    const host = new ServerDispatcher(new Environment(options), info);
    const resources = new Resources(host, options);
    this.dispatcher = host;
    this.tools = new Tools(host, options, options.inputSchemaOf);
    this.#prompts = new Prompts(host, options);
    this.#resources = resources;
    this.#filterFields = serveSubscriptions(host);
    this.#filterFields.set('resourceSubscriptions', (uris, call) => resources.honour(uris, call));
    host.subjects.set(LISTEN, (call) =>
      resources.settingsOfAll((call.params.notifications as SubscriptionFilter | null)?.resourceSubscriptions, call),
    );
    serveLifecycle(host, options.instructions, options.cache);
    serveCompletion(host, this.#prompts, resources);
    this.declare(options.capabilities ?? {});
    if (options.stateKeys) host.sealer.setKeys(options.stateKeys);
  }

  get info(): Implementation {
    return this.dispatcher.info;
  }

  get capabilities(): ServerCapabilities {
    return this.dispatcher.capabilities;
  }

  get limits(): Limits {
    return this.dispatcher.env.limits;
  }

  /** Adds a tool. Its arguments are checked before the handler runs, and its structured result after. */
  tool<const Input extends Schema = { type: 'object' }, const Output extends Schema | undefined = undefined>(
    definition: ToolDefinition<Input, Output>,
    handler: (args: Infer<Input>, call: ServerCall<Context>) => MaybePromise<ToolReturn<NoInfer<Output>>>,
    settings?: Settings<Context>,
  ): Registration {
    return this.tools.add(definition, handler, settings);
  }

  /** Adds a resource with a fixed URI. */
  resource(
    definition: Resource,
    handler: (uri: string, call: ServerCall<Context>) => MaybePromise<ResourceReturn>,
    settings?: ResourceSettings<Context>,
  ): Registration {
    return this.#resources.add(definition, handler, settings);
  }

  /** Adds the resources that match an RFC 6570 template. Each parameter is percent-decoded exactly once. */
  resourceTemplate<const Template extends string, const Params extends Schema | undefined = undefined>(
    definition: ResourceTemplate & { uriTemplate: Template },
    handler: (
      params: Params extends undefined ? TemplateParams<Template> : Infer<Params>,
      call: ServerCall<Context>,
    ) => MaybePromise<ResourceReturn>,
    settings?: TemplateSettings<Context, Params>,
  ): Registration {
    return this.#resources.addTemplate(definition, handler, settings as TemplateSettings);
  }

  /** Adds a prompt. Required arguments are there, and all are strings, before the handler runs. */
  prompt<const List extends readonly PromptArgument[] = []>(
    definition: Prompt & { arguments?: List },
    handler: (args: PromptArguments<List>, call: ServerCall<Context>) => MaybePromise<PromptReturn>,
    settings?: CompletableSettings<Context>,
  ): Registration {
    return this.#prompts.add(definition, handler, settings as CompletableSettings);
  }

  /**
   * Serves a request or notification: one of your own, or one of MCP's in place of the built-in handler.
   * The name `*` catches every method for which nothing is registered.
   */
  handle<Params = JsonObject, Result = JsonObject>(
    method: string | Method<Params, Result>,
    // biome-ignore lint/suspicious/noConfusingVoidType: nothing stands for an empty result
    handler: Handler<ServerCall<Context>, Params, Result | InputRequired | void>,
  ): void {
    this.dispatcher.handle(method, handler as Handler<ServerCall>);
    this.#declareFor(typeof method === 'string' ? METHODS.get(method) : method);
  }

  /** Declares capabilities, or puts a method that the server only sends into the negotiation matrix. */
  declare(added: ServerCapabilities | Method<unknown, unknown>): void {
    if (typeof added.method !== 'string') {
      this.dispatcher.declare(added as ServerCapabilities);
      for (const name of LISTS) {
        if (this.capabilities[name]) this.dispatcher.declare({ [name]: FEATURE_CAPABILITIES[name] });
      }
      return;
    }
    this.dispatcher.methods.set(added.method, added as Method);
    this.#declareFor(added as Method);
  }

  /** Wraps every request and notification. The first one added is the outermost. */
  use(middleware: Middleware<ServerCall<Context>>): void {
    this.dispatcher.use(middleware as Middleware<ServerCall>);
  }

  /** Tells the clients that watch a resource that it has changed. With `to`, only some callers on this replica. */
  resourceUpdated(uri: string, options?: { to?: Audience }): void {
    this.dispatcher.topics.changed(resourceTopic(uri), options?.to);
  }

  /** Tells the clients that a list has changed. Adding and removing do so by themselves. */
  listChanged(list: ListName): void {
    this.dispatcher.topics.changed(list);
  }

  /** Lets clients put a field of an extension in their `subscriptions/listen` filter. */
  subscribable(field: string, read: FilterField<Context>): void {
    this.#filterFields.set(field, read as FilterField);
  }

  /** Calls back when a resource gets its first watcher on this replica, and when it loses its last. */
  onWatch(listener: (uri: string, watched: boolean) => void): void {
    this.dispatcher.topics.watchListeners.push(listener);
  }

  /** Like {@link onWatch}, for each single subscription, pipe or GET stream that starts or stops watching a resource. */
  onWatcher(listener: (uri: string, watched: boolean, watcher: Watcher) => void): void {
    this.dispatcher.topics.watcherListeners.push(listener);
  }

  /** Notifies the subscribers of a topic, on every replica unless `local`. One that is behind gets only the latest. */
  publish(topic: string, method: string, params?: JsonObject, options?: { local?: boolean }): void {
    this.dispatcher.topics.publish(topic, method, params, options?.local);
  }

  /** Puts what replicas must share somewhere that all of them reach. Call it before serving. */
  share(state: SharedState): void {
    this.dispatcher.shared = state;
    this.dispatcher.topics.useBus(state.bus);
  }

  /** Rotates the secrets for sealed state. See the option `stateKeys`. */
  setStateKeys(keys: readonly string[]): void {
    this.dispatcher.sealer.setKeys(keys);
  }

  /** Like {@link setStateKeys}, but gives way to keys of the user's. For layers that share a generated key. */
  setDefaultStateKeys(keys: readonly string[]): void {
    this.dispatcher.sealer.setKeys(keys, true);
  }

  /** Passes a failure that no caller can be given to `onError`. For layers. */
  report(error: unknown): void {
    this.dispatcher.env.report(error);
  }

  /**
   * Serves one peer over any channel at all.
   *
   * @example
   * const link = server.attach((text) => socket.send(text));
   * socket.onmessage = (event) => link.receive(event.data);
   */
  attach(send: (text: string) => void, options: AttachOptions<Context> = {}): Link {
    return new ServerLink(this.dispatcher, send, options);
  }

  #declareFor(row: Method<unknown, unknown> | undefined): void {
    const [name, key] = row?.server ?? [];
    if (name) this.dispatcher.declare({ [name]: FEATURE_CAPABILITIES[name] ?? (key ? { [key]: {} } : {}) });
  }
}

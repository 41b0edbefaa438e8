import type { MaybePromise } from './engine/maybe.ts';
import { httpSessions } from './http/sessions/sessions.ts';
import type { JsonObject } from './jsonrpc/messages.ts';
import type { ListName } from './protocol/methods.ts';
import type { Infer, Schema } from './protocol/schema.ts';
import type { Implementation, PromptArgument } from './protocol/types/index.ts';
import type { TemplateParams } from './protocol/uri-template.ts';
import { BaseServer } from './server/base-server.ts';
import type { ServerCall, Settings } from './server/call.ts';
import { completion } from './server/features/completion.ts';
import {
  type PromptArguments,
  type PromptDefinition,
  type PromptReturn,
  type Prompts,
  prompts,
} from './server/features/prompts.ts';
import { awaitedQuestions } from './server/features/questions/awaited.ts';
import { type Questions, questions } from './server/features/questions/questions.ts';
import { replicas } from './server/features/replicas.ts';
import {
  type ResourceDefinition,
  type ResourceReturn,
  type ResourceSettings,
  type Resources,
  resources,
  type TemplateDefinition,
  type TemplateSettings,
} from './server/features/resources.ts';
import type { CompletableSettings, Registration } from './server/features/settings.ts';
import type { FilterField } from './server/features/subscriptions/listen.ts';
import { type Subscriptions, subscriptions } from './server/features/subscriptions/subscriptions.ts';
import type { Audience, Watcher } from './server/features/subscriptions/topics.ts';
import { type ToolDefinition, type ToolReturn, type Tools, tools } from './server/features/tools.ts';
import { type AttachOptions, attach, type Link } from './server/link.ts';
import type { ServerOptions } from './server/options.ts';
import type { SharedState } from './server/shared.ts';

/**
 * A server with every feature. It holds nothing about any peer, so one serves any number of them, in every revision.
 *
 * @example
 * const server = new Server({ name: 'notes', version: '1.0.0' });
 * server.tool({ name: 'now' }, () => new Date().toISOString());
 */
export class Server<Context = unknown>
  extends BaseServer<Context>
  implements Tools<Context>, Resources<Context>, Prompts<Context>, Subscriptions<Context>, Questions
{
  readonly #tools: Tools<Context> = this.install(tools);
  readonly #resources: Resources<Context> = this.install(resources);
  readonly #prompts: Prompts<Context> = this.install(prompts);
  readonly #subscriptions: Subscriptions<Context> = this.install(subscriptions);
  readonly #questions: Questions = this.install(questions);

  constructor(info: Implementation, options?: ServerOptions) {
    super(info, options);
    this.install(completion);
    this.install(awaitedQuestions);
    this.install(httpSessions);
  }

  tool<const Input extends Schema = { type: 'object' }, const Output extends Schema | undefined = undefined>(
    definition: ToolDefinition<Input, Output>,
    handler: (args: Infer<Input>, call: ServerCall<Context>) => MaybePromise<ToolReturn<NoInfer<Output>>>,
    settings?: Settings<Context>,
  ): Registration {
    return this.#tools.tool(definition, handler, settings);
  }

  resource(
    definition: ResourceDefinition,
    handler: (uri: string, call: ServerCall<Context>) => MaybePromise<ResourceReturn>,
    settings?: ResourceSettings<Context>,
  ): Registration {
    return this.#resources.resource(definition, handler, settings);
  }

  resourceTemplate<const Template extends string, const Params extends Schema | undefined = undefined>(
    definition: TemplateDefinition<Template>,
    handler: (
      params: Params extends undefined ? TemplateParams<Template> : Infer<Params>,
      call: ServerCall<Context>,
    ) => MaybePromise<ResourceReturn>,
    settings?: TemplateSettings<Context, Params>,
  ): Registration {
    return this.#resources.resourceTemplate(definition, handler, settings);
  }

  prompt<const List extends readonly PromptArgument[] = [], const Input extends Schema | undefined = undefined>(
    definition: PromptDefinition<List, Input>,
    handler: (
      args: Input extends undefined ? PromptArguments<List> : Infer<Input>,
      call: ServerCall<Context>,
    ) => MaybePromise<PromptReturn>,
    settings?: CompletableSettings<Context>,
  ): Registration {
    return this.#prompts.prompt(definition, handler, settings);
  }

  resourceUpdated(uri: string, options?: { to?: Audience }): void {
    this.#subscriptions.resourceUpdated(uri, options);
  }

  listChanged(list: ListName, options?: { to?: Audience }): void {
    this.#subscriptions.listChanged(list, options);
  }

  subscribable(field: string, read: FilterField<Context>): void {
    this.#subscriptions.subscribable(field, read);
  }

  onWatch(listener: (uri: string, watched: boolean) => void): void {
    this.#subscriptions.onWatch(listener);
  }

  onWatcher(listener: (uri: string, watched: boolean, watcher: Watcher) => void): void {
    this.#subscriptions.onWatcher(listener);
  }

  publish(topic: string, method: string, params?: JsonObject, options?: { local?: boolean }): void {
    this.#subscriptions.publish(topic, method, params, options);
  }

  /** Puts what replicas must share somewhere that all of them reach. Call it before serving. */
  share(state: SharedState): void {
    this.install(replicas).share(state);
  }

  setStateKeys(keys: readonly string[]): void {
    this.#questions.setStateKeys(keys);
  }

  setDefaultStateKeys(keys: readonly string[]): void {
    this.#questions.setDefaultStateKeys(keys);
  }

  /**
   * Serves one peer over any channel at all.
   *
   * @example
   * const link = server.attach((text) => socket.send(text));
   * socket.onmessage = (event) => link.receive(event.data);
   */
  attach(send: (text: string) => void, options: AttachOptions<Context> = {}): Link {
    return attach(this, send, options);
  }
}

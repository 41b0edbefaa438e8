// `McpServer`, as far as v1 and v2 agree.

import type { CallToolResult, CompleteParams, GetPromptResult, InputRequired, MaybePromise } from '../../../core.ts';
import type { LogParams, ProtocolServer } from '../protocol-server.ts';
import type { AnySchema, RawShape, SchemaOutput, ShapeOutput } from '../schemas/schema.ts';
import { notImplemented } from '../wire/errors.ts';
import type { Transport } from '../wire/messages.ts';
import { type PromptConfig, Prompts, type RegisteredPrompt } from './prompts.ts';
import { refuseScopeChallenge } from './registered.ts';
import type { ResourceTemplate } from './resource-template.ts';
import {
  type ReadResource,
  type ReadTemplate,
  type RegisteredResource,
  type RegisteredResourceTemplate,
  type ResourceMetadata,
  Resources,
} from './resources.ts';
import { type RegisteredTool, type ToolConfig, Tools } from './tools.ts';

/** Private methods of the SDK's server that this one lacks. An override may be a guard, so it must not be passed over. */
const NEVER_CALLED = [
  'createToolError',
  'validateToolOutput',
  'executeToolHandler',
  'handleAutomaticTaskPolling',
  'handlePromptCompletion',
  'handleResourceCompletion',
];

export type Arguments = AnySchema | RawShape | undefined;

/** A callback gets arguments only if it has a schema. */
export type Callback<Args, Context, Result> = Args extends AnySchema
  ? (args: SchemaOutput<Args>, context: Context) => MaybePromise<Result>
  : Args extends RawShape
    ? (args: ShapeOutput<Args>, context: Context) => MaybePromise<Result>
    : (context: Context) => MaybePromise<Result>;

export type ToolResult = Partial<CallToolResult> | InputRequired;

const MAX_COMPLETIONS = 100;

export abstract class HighLevelServer<Context, Low extends ProtocolServer<Context>> {
  readonly server: Low;
  /** @internal */
  protected readonly toolRegistry: Tools<Context>;
  /** @internal */
  protected readonly promptRegistry: Prompts<Context>;
  /** @internal */
  protected readonly resourceRegistry: Resources<Context>;
  #completes = false;

  /** @internal */
  constructor(server: Low, maxToolInputElements: number | undefined) {
    this.server = server;
    this.toolRegistry = new Tools(this, maxToolInputElements);
    this.promptRegistry = new Prompts(server, () => this.sendPromptListChanged());
    this.resourceRegistry = new Resources(server, () => this.sendResourceListChanged());
  }

  /** @internal These four are private in the SDK too, but published servers read them. */
  get _registeredTools(): object {
    return this.toolRegistry.table;
  }

  /** @internal */
  get _registeredPrompts(): object {
    return this.promptRegistry.table;
  }

  /** @internal */
  get _registeredResources(): object {
    return this.resourceRegistry.fixed;
  }

  /** @internal */
  get _registeredResourceTemplates(): object {
    return this.resourceRegistry.templates;
  }

  /** @internal Private in the SDK too, but published servers wrap it in order to reword its errors. */
  validateToolInput(tool: RegisteredTool, args: unknown, name: string): MaybePromise<unknown> {
    return this.toolRegistry.checkInput(tool, args, name);
  }

  connect(transport: Transport): Promise<void> {
    const overridden = NEVER_CALLED.find((name) => name in this);
    if (overridden) throw notImplemented(`An override of McpServer.${overridden}`);
    return this.server.connect(transport);
  }

  close(): Promise<void> {
    return this.server.close();
  }

  isConnected(): boolean {
    return this.server.transport !== undefined;
  }

  registerTool<Args extends Arguments = undefined>(
    name: string,
    config: ToolConfig<Args>,
    callback: Callback<Args, Context, ToolResult>,
  ): RegisteredTool {
    refuseScopeChallenge(config);
    return this.toolRegistry.add(name, config, callback);
  }

  registerPrompt<Args extends Arguments = undefined>(
    name: string,
    config: PromptConfig<Args>,
    callback: Callback<Args, Context, GetPromptResult | InputRequired>,
  ): RegisteredPrompt {
    refuseScopeChallenge(config);
    return this.addPrompt(name, config, callback);
  }

  registerResource(
    name: string,
    uri: string,
    config: ResourceMetadata,
    read: ReadResource<Context>,
  ): RegisteredResource<Context>;
  registerResource(
    name: string,
    template: ResourceTemplate<Context>,
    config: ResourceMetadata,
    read: ReadTemplate<Context>,
  ): RegisteredResourceTemplate<Context>;
  registerResource(
    name: string,
    where: string | ResourceTemplate<Context>,
    config: ResourceMetadata,
    read: unknown,
  ): unknown {
    refuseScopeChallenge(config);
    return this.addResource(name, where, config, read);
  }

  sendLoggingMessage(params: LogParams, sessionId?: string): Promise<void> {
    return this.server.sendLoggingMessage(params, sessionId);
  }

  sendToolListChanged(): void {
    if (this.isConnected()) this.#unawaited(this.server.sendToolListChanged());
  }

  sendPromptListChanged(): void {
    if (this.isConnected()) this.#unawaited(this.server.sendPromptListChanged());
  }

  sendResourceListChanged(): void {
    if (this.isConnected()) this.#unawaited(this.server.sendResourceListChanged());
  }

  /** @internal */
  protected addPrompt(name: string, config: PromptConfig, callback: (...args: never[]) => unknown): RegisteredPrompt {
    const prompt = this.promptRegistry.add(name, config, callback);
    if (this.promptRegistry.hasCompleter(prompt)) this.#serveCompletion();
    return prompt;
  }

  /** @internal */
  protected addResource(
    name: string,
    where: string | ResourceTemplate<Context>,
    config: ResourceMetadata,
    read: unknown,
  ): unknown {
    const entry = this.resourceRegistry.add(name, where, config, read);
    if (typeof where !== 'string' && where.uriTemplate.variableNames.some((each) => where.completeCallback(each))) {
      this.#serveCompletion();
    }
    return entry;
  }

  #unawaited(sending: Promise<void>): void {
    sending.catch((error) => this.server.report(error));
  }

  #serveCompletion(): void {
    if (this.#completes) return;
    this.#completes = true;
    this.server.registerCapabilities({ completions: {} });
    this.server.handle<{ params: CompleteParams }>('completion/complete', async ({ params }) => {
      const { ref, argument, context } = params;
      const complete =
        ref.type === 'ref/prompt'
          ? this.promptRegistry.completerOf(this.promptRegistry.require(ref.name), argument.name)
          : this.resourceRegistry.templateFor(ref.uri)?.completeCallback(argument.name);
      const values = await complete?.(argument.value, context);
      const total = values?.length;
      return {
        completion: { values: values?.slice(0, MAX_COMPLETIONS) ?? [], total, hasMore: (total ?? 0) > MAX_COMPLETIONS },
      };
    });
  }
}

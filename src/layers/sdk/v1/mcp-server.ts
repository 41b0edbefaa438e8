import type { CallToolResult, GetPromptResult, Implementation, JsonObject, ToolAnnotations } from '../../../core.ts';
import { isObject } from '../../../extend.ts';
import { type Arguments, type Callback, HighLevelServer } from '../registry/high-level-server.ts';
import type { RegisteredPrompt } from '../registry/prompts.ts';
import { ResourceTemplate as AnyResourceTemplate } from '../registry/resource-template.ts';
import type * as Resources from '../registry/resources.ts';
import type { RegisteredTool, ToolConfig } from '../registry/tools.ts';
import { isRawShape, isSchema, type RawShape } from '../schemas/schema.ts';
import { ErrorCode, McpError } from '../wire/errors.ts';
import { type RequestHandlerExtra as Extra, servedBy } from './extra.ts';
import { Server, type ServerOptions } from './server.ts';
import type { Task } from './task-store.ts';
import type { RequestTaskStore } from './tasks.ts';

export type McpServerOptions = ServerOptions & { maxToolInputElements?: number };
export type ToolCallback<Args extends Arguments = undefined> = Callback<Args, Extra, CallToolResult>;
export type PromptCallback<Args extends Arguments = undefined> = Callback<Args, Extra, GetPromptResult>;
export type ReadResourceCallback = Resources.ReadResource<Extra>;
export type ReadResourceTemplateCallback = Resources.ReadTemplate<Extra>;
export type RegisteredResource = Resources.RegisteredResource<Extra>;
export type RegisteredResourceTemplate = Resources.RegisteredResourceTemplate<Extra>;
export type ResourceMetadata = Resources.ResourceMetadata;

export class ResourceTemplate extends AnyResourceTemplate<Extra> {}

type TaskExtra = Extra & { taskStore: RequestTaskStore };

export interface ToolTaskHandler<Args extends Arguments = undefined> {
  createTask: Callback<Args, TaskExtra, { task: Task }>;
  /** These two are accepted. As in the SDK, the store answers `tasks/get` and `tasks/result`. */
  getTask?: Callback<Args, TaskExtra & { taskId: string }, unknown>;
  getTaskResult?: Callback<Args, TaskExtra & { taskId: string }, unknown>;
}

export interface ExperimentalMcpServerTasks {
  registerToolTask<Args extends Arguments = undefined>(
    name: string,
    config: ToolConfig<Args> & { execution?: { taskSupport: 'optional' | 'required' } },
    handler: ToolTaskHandler<Args>,
  ): RegisteredTool;
}

/** The high-level server of v1. */
export class McpServer extends HighLevelServer<Extra, Server> {
  constructor(info: Implementation, options?: McpServerOptions) {
    super(new Server(info, options), options?.maxToolInputElements);
  }

  get experimental(): { tasks: ExperimentalMcpServerTasks } {
    return {
      tasks: { registerToolTask: (name, config, handler) => this.#addTaskTool(name, config, handler as never) },
    };
  }

  tool(name: string, callback: ToolCallback): RegisteredTool;
  tool(name: string, description: string, callback: ToolCallback): RegisteredTool;
  tool<Args extends RawShape>(name: string, shape: Args, callback: ToolCallback<Args>): RegisteredTool;
  tool<Args extends RawShape>(
    name: string,
    description: string,
    shape: Args,
    callback: ToolCallback<Args>,
  ): RegisteredTool;
  tool(name: string, annotations: ToolAnnotations, callback: ToolCallback): RegisteredTool;
  tool(name: string, description: string, annotations: ToolAnnotations, callback: ToolCallback): RegisteredTool;
  tool<Args extends RawShape>(
    name: string,
    shape: Args,
    annotations: ToolAnnotations,
    callback: ToolCallback<Args>,
  ): RegisteredTool;
  tool<Args extends RawShape>(
    name: string,
    description: string,
    shape: Args,
    annotations: ToolAnnotations,
    callback: ToolCallback<Args>,
  ): RegisteredTool;
  tool(name: string, ...rest: unknown[]): RegisteredTool {
    const callback = rest.pop() as ToolCallback;
    const description = typeof rest[0] === 'string' ? (rest.shift() as string) : undefined;
    const inputSchema = isRawShape(rest[0]) || isSchema(rest[0]) ? (rest.shift() as RawShape) : undefined;
    const annotations = rest.find(isObject);
    if (annotations && Object.values(annotations).some(isObject)) {
      throw new TypeError(`Tool ${name} was given an object that is neither a zod shape nor annotations`);
    }
    return this.toolRegistry.add(name, { description, inputSchema, annotations }, callback);
  }

  prompt(name: string, callback: PromptCallback): RegisteredPrompt;
  prompt(name: string, description: string, callback: PromptCallback): RegisteredPrompt;
  prompt<Args extends RawShape>(name: string, shape: Args, callback: PromptCallback<Args>): RegisteredPrompt;
  prompt<Args extends RawShape>(
    name: string,
    description: string,
    shape: Args,
    callback: PromptCallback<Args>,
  ): RegisteredPrompt;
  prompt(name: string, ...rest: unknown[]): RegisteredPrompt {
    const callback = rest.pop() as PromptCallback;
    const description = typeof rest[0] === 'string' ? (rest.shift() as string) : undefined;
    return this.addPrompt(name, { description, argsSchema: rest[0] as RawShape | undefined }, callback);
  }

  resource(name: string, uri: string, read: ReadResourceCallback): RegisteredResource;
  resource(name: string, uri: string, metadata: ResourceMetadata, read: ReadResourceCallback): RegisteredResource;
  resource(name: string, template: ResourceTemplate, read: ReadResourceTemplateCallback): RegisteredResourceTemplate;
  resource(
    name: string,
    template: ResourceTemplate,
    metadata: ResourceMetadata,
    read: ReadResourceTemplateCallback,
  ): RegisteredResourceTemplate;
  resource(name: string, where: string | ResourceTemplate, ...rest: unknown[]): unknown {
    const read = rest.pop();
    return this.addResource(name, where, (rest[0] ?? {}) as ResourceMetadata, read);
  }

  /** A client that does not ask for a task gets the result of one, if the tool allows that or the client cannot ask. */
  #addTaskTool(
    name: string,
    config: ToolConfig & { execution?: JsonObject },
    handler: { createTask(...args: unknown[]): Promise<{ task: Task }> },
  ): RegisteredTool {
    const execution = { taskSupport: 'required', ...config.execution };
    const start = async (...args: unknown[]): Promise<unknown> => {
      const { tasks } = this.server;
      const served = servedBy(args.at(-1) as Extra);
      if (!tasks) throw new Error(`Tool ${name} runs as a task, so its server needs the option taskStore`);
      if (served.call.params.task) return handler.createTask(...args);
      if (execution.taskSupport === 'required' && !served.standsAlone) {
        throw new McpError(
          ErrorCode.MethodNotFound,
          `Tool ${name} requires task augmentation (taskSupport: 'required')`,
        );
      }
      return tasks.resultOf((await handler.createTask(...args)).task.taskId, served);
    };
    return this.toolRegistry.add(name, config, start, execution);
  }
}

import type { CallToolParams, Icon, JsonObject, MaybePromise, ToolAnnotations, Verdict } from '../../../core.ts';
import { andThen, isObject, isThenable } from '../../../extend.ts';
import { limitOf } from '../limit.ts';
import type { ProtocolServer } from '../protocol-server.ts';
import { type AnySchema, type RawShape, validate } from '../schemas/schema.ts';
import { asSchema } from '../schemas/shape-schema.ts';
import { ErrorCode } from '../wire/errors.ts';
import { enabledIn, type Home, Registered, type Table } from './registered.ts';

export interface ToolConfig<Input = AnySchema | RawShape | undefined> {
  title?: string | undefined;
  description?: string | undefined;
  inputSchema?: Input;
  outputSchema?: AnySchema | RawShape | undefined;
  annotations?: ToolAnnotations | undefined;
  icons?: Icon[];
  _meta?: JsonObject;
}

type Callback = (...args: never[]) => unknown;

interface ToolUpdates extends Omit<ToolConfig, 'inputSchema'> {
  name?: string | null;
  paramsSchema?: AnySchema | RawShape;
  callback?: Callback;
}

export interface RegisteredTool extends Registered<ToolUpdates>, ToolConfig<AnySchema | undefined> {
  outputSchema?: AnySchema | undefined;
  execution?: JsonObject | undefined;
  handler: Callback;
}

/** Whether a value holds more than `limit` array elements and object members. */
function holdsMoreThan(value: unknown, limit: number): boolean {
  const unseen = [value];
  let count = 0;
  while (unseen.length > 0) {
    const next = unseen.pop();
    for (const member of typeof next === 'object' && next ? Object.values(next) : []) {
      if (++count > limit) return true;
      unseen.push(member);
    }
  }
  return false;
}

interface ToolOwner<Context> {
  readonly server: ProtocolServer<Context>;
  sendToolListChanged(): void;
  validateToolInput(tool: RegisteredTool, args: unknown, name: string): MaybePromise<unknown>;
}

/** The tools of one `McpServer`. */
export class Tools<Context> implements Home {
  readonly table: Table<RegisteredTool> = Object.create(null);
  readonly keyName = 'name';
  readonly changed: () => void;
  readonly #owner: ToolOwner<Context>;
  readonly #server: ProtocolServer<Context>;
  readonly #maxElements: number;
  #isServed = false;

  constructor(owner: ToolOwner<Context>, maxElements: number | undefined) {
    this.#owner = owner;
    this.#server = owner.server;
    this.changed = () => owner.sendToolListChanged();
    this.#maxElements = limitOf('maxToolInputElements', maxElements);
  }

  add(name: string, config: ToolConfig, handler: Callback, execution = this.#server.dialect.execution): RegisteredTool {
    const inputSchema = asSchema(config.inputSchema, name);
    const outputSchema = asSchema(config.outputSchema, name);
    this.serve();
    const tool = new Registered(this, 'Tool', name) as RegisteredTool;
    tool.title = config.title;
    tool.description = config.description;
    tool.inputSchema = inputSchema;
    tool.outputSchema = outputSchema;
    tool.annotations = config.annotations;
    tool.icons = config.icons;
    tool.execution = execution;
    tool._meta = config._meta;
    tool.handler = handler;
    this.changed();
    return tool;
  }

  translate({ paramsSchema, outputSchema, callback, ...rest }: ToolUpdates): JsonObject {
    const label = 'the updated tool';
    return {
      ...rest,
      inputSchema: asSchema(paramsSchema, label),
      outputSchema: asSchema(outputSchema, label),
      handler: callback,
    };
  }

  /** Declares the capability and sets the handlers, once. */
  serve(): void {
    if (this.#isServed) return;
    this.#isServed = true;
    const server = this.#server;
    server.registerCapabilities({ tools: { listChanged: server.dialect.announces(server.getCapabilities().tools) } });
    server.handle('tools/list', async () => ({
      tools: await Promise.all(enabledIn(this.table).map(([name, tool]) => this.#describe(name, tool))),
    }));
    server.handle<{ params: CallToolParams }>('tools/call', ({ params }, context) => this.#call(params, context));
  }

  /** Gives the arguments as the tool's schema makes them, or throws. */
  checkInput({ inputSchema }: RegisteredTool, args: unknown, name: string): MaybePromise<unknown> {
    const limit = this.#maxElements;
    if (limit < Infinity && holdsMoreThan(args, limit)) {
      throw this.#invalid(`Input validation error: The arguments for tool ${name} have over ${limit} elements`);
    }
    const accept = (verdict: Verdict<unknown>) =>
      this.#accepted(verdict, 'Input validation error: Invalid arguments', name);
    return inputSchema && andThen(validate(inputSchema, args), accept);
  }

  async #describe(name: string, tool: RegisteredTool): Promise<JsonObject> {
    const { dialect } = this.#server;
    const { title, description, annotations, icons, execution, _meta } = tool;
    const input = tool.inputSchema && (await dialect.listed(tool.inputSchema, 'input'));
    const outputSchema = tool.outputSchema && (await dialect.listed(tool.outputSchema, 'output'));
    const inputSchema = { type: 'object', ...(input ?? { properties: {} }) };
    return { name, title, description, inputSchema, annotations, icons, execution, _meta, outputSchema };
  }

  // These steps are not async functions, so that a synchronous tool is answered without a promise.
  #call({ name, arguments: args = {} }: CallToolParams, context: Context): MaybePromise<unknown> {
    const tool = this.table[name];
    if (!tool?.enabled) {
      const error = this.#invalid(`Tool ${name} ${tool ? 'disabled' : 'not found'}`);
      if (this.#server.dialect.unknownToolIsResult) return failure(error);
      throw error;
    }
    try {
      const handler = tool.handler as (...args: unknown[]) => unknown;
      const returned = andThen(this.#owner.validateToolInput(tool, args, name), (checked) =>
        tool.inputSchema ? handler(checked, context) : handler(context),
      );
      const result = tool.outputSchema ? andThen(returned, (done) => this.#checkOutput(name, tool, done)) : returned;
      return isThenable(result) ? result.then(undefined, failure) : result;
    } catch (exception) {
      return failure(exception);
    }
  }

  #checkOutput(name: string, { outputSchema }: RegisteredTool, result: unknown): MaybePromise<unknown> {
    if (!outputSchema || !isObject(result) || result.isError || result.resultType || result.task) return result;
    if (result.structuredContent === undefined) {
      throw this.#invalid(
        `Output validation error: Tool ${name} has an output schema but no structured content was provided`,
      );
    }
    return andThen(validate(outputSchema, result.structuredContent), (verdict) => {
      this.#accepted(verdict, 'Output validation error: Invalid structured content', name);
      return result;
    });
  }

  #accepted(verdict: Verdict<unknown>, what: string, name: string): unknown {
    if (!verdict.issues) return verdict.value;
    throw this.#invalid(`${what} for tool ${name}: ${this.#server.dialect.describeIssues(verdict.issues)}`);
  }

  #invalid(message: string): Error {
    return new this.#server.dialect.CodedError(ErrorCode.InvalidParams, message);
  }
}

/** The model reads an exception's message. Only the demand that the user visit a URL stays a JSON-RPC error. */
function failure(exception: unknown): JsonObject {
  if ((exception as { code?: unknown } | null)?.code === ErrorCode.UrlElicitationRequired) throw exception;
  const text = exception instanceof Error ? exception.message : String(exception);
  return { content: [{ type: 'text', text }], isError: true };
}

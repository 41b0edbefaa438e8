import type { GetPromptParams, Icon, JsonObject } from '../../../core.ts';
import type { ProtocolServer } from '../protocol-server.ts';
import { type CompleteCallback, getCompleter } from '../schemas/completable.ts';
import { type AnySchema, insidesOf, type RawShape, validate } from '../schemas/schema.ts';
import { asSchema } from '../schemas/shape-schema.ts';
import { ErrorCode } from '../wire/errors.ts';
import { enabledIn, type Home, Registered, type Table } from './registered.ts';

export interface PromptConfig<Args = AnySchema | RawShape | undefined> {
  title?: string;
  description?: string | undefined;
  argsSchema?: Args;
  icons?: Icon[];
  _meta?: JsonObject;
}

type Callback = (...args: never[]) => unknown;
type PromptUpdates = PromptConfig & { name?: string | null; callback?: Callback };

export interface RegisteredPrompt extends Registered<PromptUpdates>, PromptConfig<AnySchema | undefined> {
  callback: Callback;
}

/** The prompts of one `McpServer`. */
export class Prompts<Context> implements Home {
  readonly table: Table<RegisteredPrompt> = Object.create(null);
  readonly keyName = 'name';
  readonly changed: () => void;
  readonly #server: ProtocolServer<Context>;
  #isServed = false;

  constructor(server: ProtocolServer<Context>, changed: () => void) {
    this.#server = server;
    this.changed = changed;
  }

  add(
    name: string,
    { title, description, icons, _meta, ...config }: PromptConfig,
    callback: Callback,
  ): RegisteredPrompt {
    const argsSchema = asSchema(config.argsSchema, name);
    this.serve();
    const prompt = new Registered<PromptUpdates>(this, 'Prompt', name);
    this.changed();
    return Object.assign(prompt, { title, description, icons, _meta, argsSchema, callback });
  }

  translate(updates: PromptUpdates): JsonObject {
    return { ...updates, argsSchema: asSchema(updates.argsSchema, 'the updated prompt') };
  }

  /** Declares the capability and sets the handlers, once. */
  serve(): void {
    if (this.#isServed) return;
    this.#isServed = true;
    const server = this.#server;
    server.registerCapabilities({
      prompts: { listChanged: server.dialect.announces(server.getCapabilities().prompts) },
    });
    server.handle('prompts/list', async () => ({
      prompts: await Promise.all(enabledIn(this.table).map(([name, prompt]) => this.#describe(name, prompt))),
    }));
    server.handle<{ params: GetPromptParams }>('prompts/get', ({ params }, context) => this.#get(params, context));
  }

  hasCompleter(prompt: RegisteredPrompt): boolean {
    return Object.keys(insidesOf(prompt.argsSchema).shape ?? {}).some((name) => this.completerOf(prompt, name));
  }

  completerOf({ argsSchema }: RegisteredPrompt, argument: string): CompleteCallback | undefined {
    return getCompleter(this.#server.dialect.completableIn(insidesOf(argsSchema).shape?.[argument]));
  }

  require(name: string): RegisteredPrompt {
    const prompt = this.table[name];
    if (prompt?.enabled) return prompt;
    throw new this.#server.dialect.CodedError(
      ErrorCode.InvalidParams,
      `Prompt ${name} ${prompt ? 'disabled' : 'not found'}`,
    );
  }

  async #describe(
    name: string,
    { title, description, icons, _meta, argsSchema }: RegisteredPrompt,
  ): Promise<JsonObject> {
    const listed = argsSchema && (await this.#server.dialect.promptArguments(argsSchema));
    return { name, title, description, arguments: listed, icons, _meta };
  }

  async #get({ name, arguments: args = {} }: GetPromptParams, context: Context): Promise<unknown> {
    const { dialect } = this.#server;
    const { argsSchema, callback } = this.require(name);
    if (!argsSchema) return callback(context as never);
    const verdict = await validate(argsSchema, args);
    if (!verdict.issues) return callback(verdict.value as never, context as never);
    const message = `Invalid arguments for prompt ${name}: ${dialect.describeIssues(verdict.issues)}`;
    throw new dialect.CodedError(ErrorCode.InvalidParams, message);
  }
}

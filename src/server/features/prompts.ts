import { andThen, type MaybePromise } from '../../engine/maybe.ts';
import { invalidParams } from '../../jsonrpc/errors.ts';
import { isObject, type JsonObject } from '../../jsonrpc/messages.ts';
import { quote } from '../../jsonrpc/text.ts';
import { type CompiledSchema, describeIssues } from '../../protocol/compile.ts';
import type { Infer, JsonSchema, Schema } from '../../protocol/schema.ts';
import type { GetPromptResult, InputRequired, Prompt, PromptArgument } from '../../protocol/types/index.ts';
import { type BaseServer, dispatcherOf } from '../base-server.ts';
import type { ServerCall } from '../call.ts';
import { checkBlock } from '../content.ts';
import { Catalog, type Entry } from './catalog.ts';
import type { CompletableSettings, Registration } from './settings.ts';
import type { NoStrayKeys } from './stray-keys.ts';

/** The arguments of a prompt, typed from their list. */
export type PromptArguments<List extends readonly PromptArgument[]> = {
  [Argument in List[number] as Argument extends { required: true } ? Argument['name'] : never]: string;
} & { [Argument in List[number] as Argument['name']]?: string };

/** What a prompt's handler returns. A string is one message from the user. */
export type PromptReturn = string | GetPromptResult | InputRequired;

/** A prompt as it is listed, with its arguments typed. */
export type PromptDefinition<List extends readonly PromptArgument[], Input = undefined> = Prompt & {
  /** In place of `arguments`, which are then listed from its properties. Each arrives as a string. */
  inputSchema?: Input;
  arguments?: List;
} & NoStrayKeys;

/** What the feature `prompts` gives. */
export interface Prompts<Context = unknown> {
  /** Adds a prompt. Required arguments are there, and all are strings, before the handler runs. */
  prompt<const List extends readonly PromptArgument[] = [], const Input extends Schema | undefined = undefined>(
    definition: PromptDefinition<List, Input>,
    handler: (
      args: Input extends undefined ? PromptArguments<List> : Infer<Input>,
      call: ServerCall<Context>,
    ) => MaybePromise<PromptReturn>,
    settings?: CompletableSettings<Context>,
  ): Registration;
}

const GET_PROMPT = 'prompts/get';

/** The feature that serves prompts. */
export function prompts<Context>(server: BaseServer<Context>): Prompts<Context> {
  const dispatcher = dispatcherOf(server);
  const catalog = new Catalog<Entry & { input?: CompiledSchema | undefined }>(dispatcher, {
    noun: 'prompt',
    methods: ['prompts/list', GET_PROMPT],
    schemaKeys: ['arguments', 'inputSchema'],
    settings: ['complete'],
  });
  dispatcher.addresses(GET_PROMPT, (call) => catalog.find(call.params.name, call));
  dispatcher.offer(GET_PROMPT, (params, call) => {
    const { definition, handler, input } = catalog.require(params.name, call);
    const args = checkedArguments(definition as Prompt, params.arguments ?? {});
    const value = andThen(input ? input.validate({ ...args }) : { value: args }, (verdict) => {
      if (verdict.issues)
        throw invalidParams(
          `Invalid arguments for the prompt ${quote(definition.name)}: ${describeIssues(verdict.issues)}`,
        );
      return handler(verdict.value as never, call as ServerCall<never>);
    });
    return andThen(value, toResult);
  });
  dispatcher.addHooks({
    completablePrompt: (name, call, mustExist) =>
      (mustExist ? catalog.require(name, call) : catalog.find(name, call))?.settings,
  });
  return {
    prompt({ inputSchema, ...definition }, handler, settings = {}) {
      const label = `The inputSchema of the prompt ${quote(definition.name)}`;
      if (inputSchema && definition.arguments)
        throw new TypeError(`${label} takes the place of its arguments. Give one of them`);
      const input = inputSchema && server.compile(inputSchema, label);
      if (input) (definition as Prompt).arguments = argumentsOf(input.json(), label);
      const names = ((definition.arguments ?? []) as readonly PromptArgument[]).map((argument) => argument.name);
      if (new Set(names).size < names.length || !names.every(Boolean)) {
        throw new TypeError(`Each argument of the prompt ${quote(definition.name)} needs a name of its own`);
      }
      return catalog.add({ definition, settings: settings as CompletableSettings, handler, input });
    },
  };
}

function argumentsOf(schema: JsonSchema, label: string): PromptArgument[] {
  const { type = 'object', properties = {}, required = [] } = schema;
  if (type !== 'object' || ['$ref', 'allOf', 'anyOf', 'oneOf'].some((keyword) => keyword in schema))
    throw new TypeError(`${label} must be a plain object schema, since its properties are listed as the arguments`);
  const members = Object.entries(properties as Record<string, PromptArgument & JsonSchema>);
  return members.map(([name, { title, description }]) => ({
    name,
    title,
    description,
    required: (required as string[]).includes(name),
  }));
}

function checkedArguments(prompt: Prompt, args: unknown): JsonObject {
  if (!isObject(args)) throw invalidParams('"arguments" must be an object');
  const fault = (name: string, what: string) =>
    invalidParams(`The argument ${quote(name)} of the prompt ${quote(prompt.name)} ${what}`);
  // Without a prototype, an absent argument named `toString` is absent too.
  const checked: JsonObject = Object.create(null);
  for (const name in args) {
    if (typeof args[name] === 'string') checked[name] = args[name];
    else if (args[name] !== null) throw fault(name, 'must be a string');
  }
  for (const { name, required } of prompt.arguments ?? []) {
    if (required && checked[name] === undefined) throw fault(name, 'is missing');
  }
  return checked;
}

function toResult(value: unknown): JsonObject {
  if (typeof value === 'string') return { messages: [{ role: 'user', content: { type: 'text', text: value } }] };
  const result = (value ?? {}) as JsonObject;
  if (result.resultType === 'input_required') return result;
  if (!Array.isArray(result.messages)) throw new TypeError('A prompt must return a string or { messages }');
  for (const message of result.messages) {
    checkBlock(message?.content);
    if (message.role !== 'user' && message.role !== 'assistant')
      throw new TypeError('A role must be user or assistant');
  }
  return result;
}

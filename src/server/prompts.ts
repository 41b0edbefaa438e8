import { andThen } from '../engine/maybe.ts';
import { invalidParams } from '../jsonrpc/errors.ts';
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { quote } from '../jsonrpc/text.ts';
import type { GetPromptResult, InputRequired, Prompt, PromptArgument } from '../protocol/types/index.ts';
import type { ServerCall } from './call.ts';
import { Catalog, type Entry, type ListOptions } from './catalog.ts';
import { checkBlock } from './content.ts';
import type { ServerDispatcher } from './dispatcher.ts';
import type { CompletableSettings, Registration } from './settings.ts';

/** The arguments of a prompt, typed from their list. */
export type PromptArguments<List extends readonly PromptArgument[]> = {
  [Argument in List[number] as Argument extends { required: true } ? Argument['name'] : never]: string;
} & { [Argument in List[number] as Argument['name']]?: string };

/** What a prompt's handler returns. A string is one message from the user. */
export type PromptReturn = string | GetPromptResult | InputRequired;

const GET_PROMPT = 'prompts/get';

/** A server's prompts. */
export class Prompts {
  readonly catalog: Catalog<Entry>;

  constructor(host: ServerDispatcher, options: ListOptions) {
    this.catalog = new Catalog(host, options, 'prompts/list', GET_PROMPT);
    host.subjects.set(GET_PROMPT, (call) => this.catalog.find(call.params.name, call)?.settings);
    host.defaults.set(GET_PROMPT, (params, call) => {
      const { definition, handler } = this.catalog.require('prompt', params.name, call);
      const args = checkedArguments(definition as Prompt, params.arguments ?? {});
      return andThen(handler(args as never, call as ServerCall<never>), toResult);
    });
  }

  add(definition: Prompt, handler: Entry['handler'], settings: CompletableSettings = {}): Registration {
    const names = (definition.arguments ?? []).map((argument) => argument.name);
    if (new Set(names).size < names.length || !names.every(Boolean)) {
      throw new TypeError(`Each argument of the prompt ${quote(definition.name)} needs a name of its own`);
    }
    return this.catalog.add({ definition, settings, handler });
  }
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

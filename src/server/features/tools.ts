import { jobOf } from '../../engine/call.ts';
import type { MaybePromise } from '../../engine/maybe.ts';
import { quote } from '../../jsonrpc/text.ts';
import { compileSchema } from '../../protocol/compile.ts';
import { CALL_TOOL } from '../../protocol/methods.ts';
import { paramHeaders } from '../../protocol/param-headers.ts';
import type { Infer, InferInput, Schema } from '../../protocol/schema.ts';
import type { ContentBlock, Described, InputRequired, Open, ToolAnnotations } from '../../protocol/types/index.ts';
import { type BaseServer, dispatcherOf } from '../base-server.ts';
import type { ServerCall, Settings } from '../call.ts';
import type { ServerJob } from '../job.ts';
import { Catalog } from './catalog.ts';
import type { Registration } from './settings.ts';
import type { NoStrayKeys } from './stray-keys.ts';
import { callTool, type ToolEntry } from './tool-call.ts';

/** A tool as it is listed, but with either kind of schema. Without `inputSchema` it takes no arguments. */
export interface ToolDefinition<Input = Schema, Output = Schema | undefined>
  extends Described,
    NoStrayKeys<'arguments'> {
  inputSchema?: Input;
  outputSchema?: Output;
  annotations?: ToolAnnotations;
}

type Content = { content: readonly ContentBlock[] };
type Structured<Value> = Partial<Content> & { structuredContent: Value };

/** What a tool's handler returns. A string is one text block; `structuredContent` alone gets its text twin. */
export type ToolReturn<Output = undefined> =
  | InputRequired
  | (Open & Content & { isError: true })
  | ([Output] extends [undefined]
      ? // biome-ignore lint/suspicious/noConfusingVoidType: a tool may return nothing
        string | void | (Open & { isError?: boolean } & (Content | Structured<unknown>))
      : Open & { isError?: boolean } & Structured<InferInput<Output>>);

/** What the feature `tools` gives. */
export interface Tools<Context = unknown> {
  /** Adds a tool. Its arguments are checked before the handler runs, and its structured result after. */
  tool<const Input extends Schema = { type: 'object' }, const Output extends Schema | undefined = undefined>(
    definition: ToolDefinition<Input, Output>,
    handler: (args: Infer<Input>, call: ServerCall<Context>) => MaybePromise<ToolReturn<NoInfer<Output>>>,
    settings?: Settings<Context>,
  ): Registration;
}

/** The feature that serves tools. */
export function tools<Context>(server: BaseServer<Context>): Tools<Context> {
  const dispatcher = dispatcherOf(server);
  const catalog = new Catalog<ToolEntry>(dispatcher, {
    noun: 'tool',
    methods: ['tools/list', CALL_TOOL],
    schemaKeys: ['inputSchema', 'outputSchema'],
    settings: ['task'],
  });

  dispatcher.offer(CALL_TOOL, (params, call) =>
    callTool(catalog.require(params.name, call), params, jobOf<ServerJob>(call)),
  );
  dispatcher.addresses(CALL_TOOL, (call) => catalog.find(call.params.name, call));

  return {
    tool(tool, handler, settings = {}) {
      const label = (part: string) => `The ${part} of the tool ${quote(tool.name)}`;
      const compile = (schema: Schema | undefined, side: 'input' | 'output') =>
        schema == null
          ? undefined
          : compileSchema(schema, dispatcher.env.validator, () => label(`${side}Schema`), side);
      const input = compile(tool.inputSchema, 'input');
      const output = compile(tool.outputSchema, 'output');
      // Arguments are always an object, so a schema that is silent on that may be made to say it.
      const inputSchema = { type: 'object', ...(input?.json() ?? NO_ARGUMENTS) };
      if (inputSchema.type !== 'object') throw new TypeError(`${label('inputSchema')} must have the type "object"`);
      const definition = { ...tool, inputSchema, outputSchema: output?.json() };
      return catalog.add({
        definition,
        settings: settings as Settings,
        handler,
        input,
        output,
        paramHeaders: paramHeaders(inputSchema),
      });
    },
  };
}

/** Some model APIs refuse the whole list of tools if one has an object schema without `properties`. */
const NO_ARGUMENTS = { properties: {} };

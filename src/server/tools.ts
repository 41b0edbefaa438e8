import { andThen, isThenable, type MaybePromise } from '../engine/maybe.ts';
import { errorForPeer, invalidParams } from '../jsonrpc/errors.ts';
import { stringifyExact } from '../jsonrpc/exact-number.ts';
import { merge } from '../jsonrpc/merge.ts';
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { quote } from '../jsonrpc/text.ts';
import { type CompiledSchema, compileSchema, describeIssues } from '../protocol/compile.ts';
import { CALL_TOOL } from '../protocol/methods.ts';
import { type ParamHeader, paramHeaders } from '../protocol/param-headers.ts';
import type { InferInput, JsonSchema, Schema, Verdict } from '../protocol/schema.ts';
import { failedResult, resultOfToolError } from '../protocol/tool-error.ts';
import type { ContentBlock, Described, InputRequired, Open, ToolAnnotations } from '../protocol/types/index.ts';
import type { ServerCall } from './call.ts';
import { Catalog, type Entry, type ListOptions } from './catalog.ts';
import { checkBlock } from './content.ts';
import type { ServerDispatcher } from './dispatcher.ts';
import type { Registration, Settings } from './settings.ts';

/** A tool as it is listed, but with either kind of schema. Without `inputSchema` it takes no arguments. */
export interface ToolDefinition<Input = Schema, Output = Schema | undefined> extends Described {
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

type SchemaFinder = (name: string, call: ServerCall) => MaybePromise<JsonSchema | undefined>;

interface ToolEntry extends Entry {
  readonly input: CompiledSchema | undefined;
  readonly output: CompiledSchema | undefined;
  readonly headers: readonly ParamHeader[];
}

/** A server's tools. */
export class Tools {
  readonly catalog: Catalog<ToolEntry>;
  readonly #host: ServerDispatcher;
  readonly #inputSchemaOf: SchemaFinder | undefined;
  readonly #foundHeaders = new WeakMap<JsonSchema, readonly ParamHeader[]>();

  constructor(host: ServerDispatcher, options: ListOptions, inputSchemaOf: SchemaFinder | undefined) {
    this.#inputSchemaOf = inputSchemaOf;
    this.#host = host;
    this.catalog = new Catalog(host, options, 'tools/list', CALL_TOOL);
    host.defaults.set(CALL_TOOL, (params, call) =>
      callTool(this.catalog.require('tool', params.name, call), params, call),
    );
    host.subjects.set(CALL_TOOL, (call) => this.catalog.find(call.params.name, call)?.settings);
  }

  /** The arguments that a tool has mirrored in headers. To say so of a hidden tool would give it away. */
  headersOf(name: string, call: ServerCall): MaybePromise<readonly ParamHeader[]> {
    const tool = this.catalog.get(name);
    if (tool) return tool.headers.length === 0 || this.catalog.find(name, call) ? tool.headers : [];
    return andThen(this.#inputSchemaOf?.(name, call), (schema) => this.#headersIn(schema));
  }

  #headersIn(schema: JsonSchema | undefined): readonly ParamHeader[] {
    if (schema && !this.#foundHeaders.has(schema)) {
      try {
        this.#foundHeaders.set(schema, paramHeaders(schema));
      } catch {
        // No client sends headers for annotations that are forbidden.
        this.#foundHeaders.set(schema, []);
      }
    }
    return (schema && this.#foundHeaders.get(schema)) ?? [];
  }

  add(tool: ToolDefinition<unknown, unknown>, handler: Entry['handler'], settings: Settings = {}): Registration {
    const label = (part: string) => `The ${part} of the tool ${quote(tool.name)}`;
    const compile = (schema: unknown, side: 'input' | 'output') =>
      schema == null
        ? undefined
        : compileSchema(schema as Schema, this.#host.env.validator, () => label(`${side}Schema`), side);
    const input = compile(tool.inputSchema, 'input');
    const output = compile(tool.outputSchema, 'output');
    // Arguments are always an object, so a schema that is silent on that may be made to say it.
    const inputSchema = { type: 'object', ...input?.json() };
    if (inputSchema.type !== 'object') throw new TypeError(`${label('inputSchema')} must have the type "object"`);
    const definition = { ...tool, inputSchema, outputSchema: output?.json() };
    return this.catalog.add({ definition, settings, handler, input, output, headers: paramHeaders(inputSchema) });
  }
}

// These steps are written out, not chained, so that a synchronous tool makes no closure and no promise.
function callTool(tool: ToolEntry, params: JsonObject, call: ServerCall): MaybePromise<JsonObject> {
  const args = params.arguments ?? {};
  if (!isObject(args)) throw invalidParams('"arguments" must be an object');
  try {
    const verdict = tool.input === undefined ? { value: args } : tool.input.validate(args);
    const value = isThenable(verdict) ? verdict.then((later) => run(tool, later, call)) : run(tool, verdict, call);
    if (!isThenable(value)) return conclude(tool, value, call);
    return value.then(
      (later) => conclude(tool, later, call),
      (exception) => failure(exception, call),
    );
  } catch (exception) {
    return failure(exception, call);
  }
}

function conclude(tool: ToolEntry, value: unknown, call: ServerCall): MaybePromise<JsonObject> {
  try {
    const result = finish(tool, value, call);
    return isThenable(result) ? result.then(undefined, (exception) => failure(exception, call)) : result;
  } catch (exception) {
    return failure(exception, call);
  }
}

function run(tool: ToolEntry, verdict: Verdict<unknown>, call: ServerCall): unknown {
  if (verdict.issues === undefined) {
    if (call.aborted) throw new Error('The call was aborted while its arguments were checked');
    return tool.handler(verdict.value as never, call as ServerCall<never>);
  }
  const message = `Invalid arguments for the tool ${quote(tool.definition.name)}: ${describeIssues(verdict.issues)}`;
  if (!call.terms.revision.badArgumentsAreResults) throw invalidParams(message);
  return failedResult(message, 'bad_arguments');
}

function finish(tool: ToolEntry, value: unknown, call: ServerCall): MaybePromise<JsonObject> {
  const result = typeof value === 'string' ? { content: [{ type: 'text', text: value }] } : (value ?? { content: [] });
  if (!isObject(result)) throw misreturned(tool, 'neither a string nor an object');
  if (result.resultType === 'input_required') return result;
  if (tool.output === undefined || result.isError === true) return withContent(tool, result, call);
  if (result.structuredContent === undefined) throw misreturned(tool, 'no structuredContent for its outputSchema');
  const verdict = tool.output.validate(result.structuredContent);
  return isThenable(verdict)
    ? verdict.then((later) => conform(tool, result, later, call))
    : conform(tool, result, verdict, call);
}

function conform(tool: ToolEntry, result: JsonObject, verdict: Verdict<unknown>, call: ServerCall): JsonObject {
  if (verdict.issues) throw misreturned(tool, `what breaks its outputSchema: ${describeIssues(verdict.issues)}`);
  const { value: structuredContent } = verdict;
  return withContent(
    tool,
    structuredContent === result.structuredContent ? result : { ...result, structuredContent },
    call,
  );
}

function withContent(tool: ToolEntry, result: JsonObject, call: ServerCall): JsonObject {
  const { content, structuredContent } = result;
  if (Array.isArray(content)) {
    for (const block of content) checkBlock(block);
    if (content.length > 0 || structuredContent === undefined) return result;
  } else if (content != null || structuredContent === undefined) {
    throw misreturned(tool, 'an object with neither a content array nor structuredContent');
  }
  call.twin = stringifyExact(structuredContent);
  return merge(result, { content: [{ type: 'text', text: call.twin }] });
}

function misreturned(tool: ToolEntry, what: string): TypeError {
  return new TypeError(`The tool ${quote(tool.definition.name)} returned ${what}`);
}

function failure(exception: unknown, call: ServerCall): JsonObject {
  if (call.aborted || errorForPeer(exception)) throw exception;
  const result = resultOfToolError(exception);
  if (result) return result;
  const { message, data } = call.errorFor(exception);
  return failedResult(message, 'internal', data);
}

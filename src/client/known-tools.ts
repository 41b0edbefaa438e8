import type { Environment } from '../engine/environment.ts';
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { messageOf, quote } from '../jsonrpc/text.ts';
import { describeIssues } from '../protocol/compile.ts';
import { CALL_TOOL } from '../protocol/methods.ts';
import type { JsonSchema, SchemaCheck } from '../protocol/schema.ts';
import type { Tool } from '../protocol/types/index.ts';
import { malformedResult } from './questions.ts';
import type { Transport } from './transport.ts';

/** A server that invents tools without end must not fill the memory. */
const MAX_TOOLS = 100_000;

/** What a client remembers of the tools that it has listed: enough to check their structured results. */
export class KnownTools {
  readonly #env: Environment;
  /** A schema is compiled when its tool is first called. `null` is for one that cannot be. */
  readonly #outputs = new Map<string, JsonSchema | SchemaCheck | null>();

  constructor(env: Environment) {
    this.#env = env;
  }

  /** Takes a page of `tools/list`, and returns the tools on it that can be called. */
  learn(tools: unknown[], isFirstPage: boolean, transport: Transport): unknown[] {
    if (isFirstPage || this.#outputs.size > MAX_TOOLS) this.forget();
    return tools.filter((tool) => {
      if (!isObject(tool) || typeof tool.name !== 'string') return this.#leaveOut(tool, 'it has no name');
      tool.inputSchema ??= { type: 'object' };
      if (tool.outputSchema === null) delete tool.outputSchema;
      try {
        transport.admitTool?.(tool as Tool);
      } catch (error) {
        return this.#leaveOut(tool.name, messageOf(error));
      }
      if (this.#env.validator && isObject(tool.outputSchema)) this.#outputs.set(tool.name, tool.outputSchema);
      return true;
    });
  }

  forget(): void {
    this.#outputs.clear();
  }

  /** Throws if a result breaks the output schema that its tool was listed with. The error's `data` is the result. */
  check(name: unknown, result: JsonObject): void {
    const output = this.#outputs.get(name as string);
    if (!output || result.isError === true) return;
    const check = typeof output === 'function' ? output : this.#compile(name as string, output);
    if (!check) return;
    const { structuredContent } = result;
    const issues = structuredContent === undefined ? [{ message: 'it is missing' }] : check(structuredContent);
    if (!issues) return;
    const fault = `structuredContent breaks the outputSchema of ${quote(name)}: ${describeIssues(issues)}`;
    throw malformedResult(CALL_TOOL, fault, result);
  }

  #compile(name: string, schema: JsonSchema): SchemaCheck | null {
    let check: SchemaCheck | null = null;
    try {
      if (this.#env.validator) check = this.#env.validator.compile(schema, { untrusted: true, parsed: true });
    } catch (error) {
      // The tool has run by now, so its result is not thrown away for a fault in its description.
      this.#env.report(new Error(`Results of the tool ${quote(name)} go unchecked: ${messageOf(error)}`));
    }
    this.#outputs.set(name, check);
    return check;
  }

  #leaveOut(tool: unknown, reason: string): false {
    this.#env.report(new Error(`The tool ${quote(tool)} is left out of the list: ${reason}`));
    return false;
  }
}

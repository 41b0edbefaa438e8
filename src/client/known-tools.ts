import type { Environment } from '../engine/environment.ts';
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { messageOf, quote } from '../jsonrpc/text.ts';
import { describeIssues } from '../protocol/compile.ts';
import { declares, type Refusal, type Terms } from '../protocol/gate.ts';
import { CALL_TOOL } from '../protocol/methods.ts';
import type { JsonSchema, SchemaCheck } from '../protocol/schema.ts';
import type { Tool } from '../protocol/types/index.ts';
import { malformedResult } from './questions.ts';
import type { Transport } from './transport.ts';

/** What a remembered tool takes beside the text of its name and schema. */
const TOOL_OVERHEAD = 200;
const MAX_TASK_ONLY = 100_000;
const TASK_CALLS = ['tasks', 'requests', 'tools', 'call'];

/** What a client remembers of the tools that it has listed: enough to check their structured results. */
export class KnownTools {
  readonly #env: Environment;
  /** A schema is compiled when its tool is first called; a `check` of `null` is for one that cannot be. */
  readonly #outputs = new Map<string, { readonly schema: string; check?: SchemaCheck | null }>();
  #bytes = 0;
  /** The tools that run only as a task of 2025-11-25. They are kept when the list changes, until it is read again. */
  readonly #taskOnly = new Set<unknown>();

  constructor(env: Environment) {
    this.#env = env;
  }

  /** Takes a page of `tools/list`, and returns the tools on it that can be called. */
  learn(tools: unknown[], transport: Transport): unknown[] {
    return tools.filter((tool) => {
      if (!isObject(tool) || typeof tool.name !== 'string') return this.#leaveOut(tool, 'it has no name');
      tool.inputSchema ??= { type: 'object' };
      if (tool.outputSchema === null) delete tool.outputSchema;
      try {
        transport.admitTool?.(tool as Tool);
      } catch (error) {
        return this.#leaveOut(tool.name, messageOf(error));
      }
      if (
        isObject(tool.execution) &&
        tool.execution.taskSupport === 'required' &&
        tool.name.length < TOOL_OVERHEAD &&
        this.#taskOnly.size < MAX_TASK_ONLY
      )
        this.#taskOnly.add(tool.name);
      else this.#taskOnly.delete(tool.name);
      this.#remember(
        tool.name,
        this.#env.validator && isObject(tool.outputSchema) ? JSON.stringify(tool.outputSchema) : undefined,
      );
      return true;
    });
  }

  /** Why a call must not be sent as it is, if it must not. */
  refusalOf(params: JsonObject | undefined, { revision, serverCapabilities }: Terms): Refusal | undefined {
    if (!this.#taskOnly.has(params?.name) || params?.task !== undefined) return undefined;
    if (!revision.handshake || !declares(serverCapabilities, TASK_CALLS)) return undefined;
    const reason = `the tool ${quote(params?.name)} runs only as a task. Add followTasks of mcp-keel/tasks to the client`;
    return { reason, missing: { side: 'client', path: TASK_CALLS } };
  }

  /** Takes a whole list, and forgets the tools that are not on it. */
  keepOnly(tools: readonly Tool[]): void {
    const listed = new Set(tools.map(({ name }) => name));
    for (const name of this.#outputs.keys()) if (!listed.has(name)) this.#drop(name);
  }

  forget(): void {
    this.#outputs.clear();
    this.#bytes = 0;
  }

  /** Throws if a result breaks the output schema that its tool was listed with. The error's `data` is the result. */
  check(name: unknown, result: JsonObject): void {
    const output = this.#outputs.get(name as string);
    if (!output || result.isError === true) return;
    if (output.check === undefined) output.check = this.#compile(name as string, JSON.parse(output.schema));
    const { check } = output;
    if (!check) return;
    const { structuredContent } = result;
    const issues = structuredContent === undefined ? [{ message: 'it is missing' }] : check(structuredContent);
    if (!issues) return;
    const fault = `structuredContent breaks the outputSchema of ${quote(name)}: ${describeIssues(issues)}`;
    throw malformedResult(CALL_TOOL, fault, result);
  }

  /** Each tool keeps the schema that it was last listed with, whichever page that was on. */
  #remember(name: string, schema: string | undefined): void {
    if (this.#outputs.get(name)?.schema === schema) return;
    this.#drop(name);
    if (schema === undefined) return;
    this.#outputs.set(name, { schema });
    this.#bytes += sizeOf(name, schema);
    // A server that invents tools without end must not fill the memory.
    if (this.#bytes <= this.#env.limits.maxHeldBytesPerPeer) return;
    this.#env.report(
      new Error(
        'The output schemas are over limits.maxHeldBytesPerPeer, so results go unchecked until the tools are listed again',
      ),
    );
    this.forget();
  }

  #drop(name: string): void {
    const known = this.#outputs.get(name);
    if (known) this.#bytes -= sizeOf(name, known.schema);
    this.#outputs.delete(name);
  }

  #compile(name: string, schema: JsonSchema): SchemaCheck | null {
    let check: SchemaCheck | null = null;
    try {
      if (this.#env.validator) check = this.#env.validator.compile(schema, { untrusted: true, parsed: true });
    } catch (error) {
      // The tool has run by now, so its result is not thrown away for a fault in its description.
      this.#env.report(new Error(`Results of the tool ${quote(name)} go unchecked: ${messageOf(error)}`));
    }
    return check;
  }

  #leaveOut(tool: unknown, reason: string): false {
    this.#env.report(new Error(`The tool ${quote(tool)} is left out of the list: ${reason}`));
    return false;
  }
}

function sizeOf(name: string, schema: string): number {
  return 2 * (name.length + schema.length) + TOOL_OVERHEAD;
}

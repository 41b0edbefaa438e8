// The names and values that the OpenTelemetry conventions for MCP give to things.
import type { JsonObject } from '../../core.ts';
import { stringifyExact } from '../../extend.ts';

/** The attributes that tell one kind of operation from another. They go on metrics too, so they must be few. */
export type Labels = {
  readonly 'mcp.method.name': string;
  readonly 'gen_ai.operation.name'?: string;
  readonly 'gen_ai.tool.name'?: string;
  readonly 'gen_ai.prompt.name'?: string;
};

/** How an operation failed. */
export interface Failure {
  /** A JSON-RPC code as text, `tool_error`, or the kind of a local failure. */
  readonly type: string;
  readonly code?: number | undefined;
  readonly message?: string | undefined;
}

/** The conventions' value for what has no name of its own. */
export const OTHER = '_OTHER';

/** Parse error, invalid request, method not found, invalid params, and resource not found. */
const CALLER_MISTAKES = [-32700, -32600, -32601, -32602, -32002];

const LONGEST_NAME = 128;
const LONGEST_URI = 2048;

export function labelsOf(method: string, params?: JsonObject): Labels {
  const labels = { 'mcp.method.name': method.slice(0, LONGEST_NAME) };
  const name = typeof params?.name === 'string' ? params.name.slice(0, LONGEST_NAME) : undefined;
  if (method === 'prompts/get') return { ...labels, ...(name && { 'gen_ai.prompt.name': name }) };
  if (method !== 'tools/call') return labels;
  return { ...labels, 'gen_ai.operation.name': 'execute_tool', ...(name && { 'gen_ai.tool.name': name }) };
}

export function spanName(labels: Labels): string {
  const target = labels['gen_ai.tool.name'] ?? labels['gen_ai.prompt.name'];
  return target === undefined ? labels['mcp.method.name'] : `${labels['mcp.method.name']} ${target}`;
}

/** Unless it is wanted `whole`, a URI loses the parts where secrets go: credentials, query and fragment. */
export function resourceUriOf(method: string, params: JsonObject | undefined, whole: boolean): string | undefined {
  if (typeof params?.uri !== 'string' || !method.includes('resources/')) return undefined;
  const [bare = ''] = params.uri.split(/[?#]/, 1);
  return (whole ? params.uri : bare.replace(/^([^/]*\/\/)[^/]*@/, '$1')).slice(0, LONGEST_URI);
}

/** A result that cannot be serialised is for the engine to report, not for us. */
export function payloadOf(value: unknown): string | undefined {
  try {
    return stringifyExact(value);
  } catch {
    return undefined;
  }
}

export function failureIn(result: JsonObject | undefined): Failure | undefined {
  return result?.isError === true ? { type: 'tool_error' } : undefined;
}

/** Like a 4xx in HTTP, such a failure is an error of the side that sent the request, and not of the side that serves. */
export function isCallerMistake({ code }: Failure): boolean {
  return code !== undefined && CALLER_MISTAKES.includes(code);
}

export function codedFailure({ code, message }: { code: number; message: string }): Failure {
  return { type: String(code), code, message };
}

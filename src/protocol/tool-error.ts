import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { metaOf } from './meta.ts';
import type { CallToolResult } from './types/index.ts';

const META_TOOL_ERROR = 'mcp-keel/error';
const AS_RESULT: unique symbol = /* @__PURE__ */ Symbol.for('mcp-keel.tool-error');
const FAULTS = ['not_found', 'denied', 'timeout', 'bad_arguments', 'unavailable', 'internal'] as const;

/** The codes which mean that a tool could not do its job. Any other code is an outcome of that job. */
export type ToolFault = (typeof FAULTS)[number];

/** Why a tool failed, as a program reads it from the result's `_meta`. */
export interface ToolFailure {
  readonly code: string;
  /** True for a {@link ToolFault}; false for a business outcome, such as `out_of_stock`. */
  readonly fault: boolean;
  readonly data?: unknown;
}

/**
 * Thrown by a tool to fail with a message that the model may read.
 *
 * @example throw new ToolError('There is no order 17', { code: 'not_found' });
 */
export class ToolError extends Error {
  override readonly name = 'ToolError';
  readonly code: string;
  readonly data: unknown;

  constructor(message: string, options: { code?: ToolFault | (string & {}); data?: unknown; cause?: unknown } = {}) {
    const text = String(message ?? '');
    // It is a result and not a bug, and recording the stack would cost more than the rest of the call.
    const { stackTraceLimit } = Error as { stackTraceLimit?: number };
    Reflect.set(Error, 'stackTraceLimit', 0);
    super(text, options);
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
    this.code = options.code ?? 'failed';
    this.data = options.data;
    Object.defineProperty(this, AS_RESULT, { value: true });
  }
}

export function failedResult(text: string, code: string, data?: unknown): CallToolResult {
  const failure: ToolFailure = { code, fault: FAULTS.includes(code as ToolFault), data };
  return { content: [{ type: 'text', text }], isError: true, _meta: { [META_TOOL_ERROR]: failure } };
}

/** The result that an exception stands for, if it is a {@link ToolError} of any copy of the engine. */
export function resultOfToolError(exception: unknown): CallToolResult | undefined {
  const error = exception as (ToolError & { [AS_RESULT]?: true }) | null | undefined;
  return error?.[AS_RESULT] && failedResult(error.message, error.code, error.data);
}

/** Why a tool failed, or `undefined` if it did not. A failure that does not say has the code `failed`. */
export function toolFailure(result: JsonObject): ToolFailure | undefined {
  if (result.isError !== true) return undefined;
  const failure = metaOf(result)?.[META_TOOL_ERROR];
  if (!isObject(failure) || typeof failure.code !== 'string') return { code: 'failed', fault: false };
  return { code: failure.code, fault: failure.fault === true, data: failure.data };
}

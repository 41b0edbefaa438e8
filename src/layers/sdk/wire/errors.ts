import { ErrorCode as EngineCode, isMcpError, type JsonObject, RpcError } from '../../../core.ts';
import { errorForPeer } from '../../../extend.ts';

/** The error codes of v1. */
export const ErrorCode = {
  ConnectionClosed: -32000,
  RequestTimeout: -32001,
  ParseError: EngineCode.ParseError,
  InvalidRequest: EngineCode.InvalidRequest,
  MethodNotFound: EngineCode.MethodNotFound,
  InvalidParams: EngineCode.InvalidParams,
  InternalError: EngineCode.InternalError,
  UrlElicitationRequired: -32042,
} as const;
export type ErrorCode = (typeof ErrorCode)[keyof typeof ErrorCode];

/** A JSON-RPC error, as v2 has it. */
export class ProtocolError extends Error {
  override name = 'ProtocolError';
  readonly code: number;
  readonly data: unknown;

  constructor(code: number, message: string, data?: unknown) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

/** A JSON-RPC error, as v1 has it: the code is repeated in the message. */
export class McpError extends ProtocolError {
  /** The official client may run beside the adapter, and its errors are caught by the same name. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: a subclass inherits this method
    if (this !== McpError) return Function.prototype[Symbol.hasInstance].call(this, value);
    return (
      value instanceof Error && (value instanceof ProtocolError || (value.name === 'McpError' && !isMcpError(value)))
    );
  }

  static fromError(code: number, message: string, data?: unknown): McpError {
    const { elicitations } = (data ?? {}) as { elicitations?: JsonObject[] };
    const needsUrl = code === ErrorCode.UrlElicitationRequired && elicitations;
    return needsUrl ? new UrlElicitationRequiredError(elicitations, message) : new McpError(code, message, data);
  }

  override name = 'McpError';

  constructor(code: number, message: string, data?: unknown) {
    super(code, `MCP error ${code}: ${message}`, data);
  }
}

export type ErrorClass = new (code: number, message: string, data?: unknown) => Error;

/** The errors that a server expects when a request to its client fails. */
export interface Errors {
  /** For a JSON-RPC error. */
  readonly CodedError: ErrorClass;
  timedOut(): Error;
  connectionClosed(): Error;
  malformedAnswer(message: string): Error;
}

/** Thrown by a v1 handler whose user must first visit some URLs. */
export class UrlElicitationRequiredError extends McpError {
  constructor(elicitations: JsonObject[], message = `URL elicitation${elicitations.length > 1 ? 's' : ''} required`) {
    super(ErrorCode.UrlElicitationRequired, message, { elicitations });
  }

  get elicitations(): JsonObject[] {
    return (this.data as { elicitations: JsonObject[] }).elicitations;
  }
}

/** What the client is told of a handler's exception. The SDK masks nothing, and the class may be the real SDK's. */
export function unmasked(exception: unknown): unknown {
  if (errorForPeer(exception)) return exception;
  const { code, message, data } = (exception ?? {}) as Partial<ProtocolError>;
  return new RpcError(
    Number.isSafeInteger(code) ? (code as number) : ErrorCode.InternalError,
    typeof message === 'string' ? message : 'Internal error',
    data,
  );
}

/** The error that a server expects from a request to its client that has failed. */
export function inSdkTerms(error: unknown, errors: Errors): unknown {
  if (!isMcpError(error)) return error;
  const { kind, code, message, data } = error;
  if (kind === 'protocol') return new errors.CodedError(code ?? ErrorCode.InternalError, message, data);
  if (kind === 'timeout') return errors.timedOut();
  return kind === 'connection' ? errors.connectionClosed() : new Error(message);
}

export function notImplemented(what: string): Error {
  return new Error(`mcp-keel/sdk does not implement ${what}`);
}

import type { ErrorObject } from './messages.ts';

export const PARSE_ERROR = -32700;
export const INVALID_REQUEST = -32600;
export const METHOD_NOT_FOUND = -32601;
export const INVALID_PARAMS = -32602;
export const INTERNAL_ERROR = -32603;

/** Marks an exception that is meant for the peer. A registered symbol, so that vendored copies agree on it. */
const FOR_PEER: unique symbol = /* @__PURE__ */ Symbol.for('mcp-keel.for-peer');

/**
 * Thrown by a handler to answer with this JSON-RPC error. The text of any other exception stays local.
 *
 * @example throw new RpcError(ErrorCode.InvalidParams, 'The range ends before it starts');
 */
export class RpcError extends Error implements ErrorObject {
  override readonly name = 'RpcError';
  readonly code: number;
  readonly data: unknown;

  constructor(code: number, message: string, data?: unknown) {
    super(message);
    this.code = code;
    this.data = data;
    markForPeer(this, { code, message, data });
  }
}

/** Sets what the peer is told if a handler lets this exception escape. */
export function markForPeer<E extends Error>(exception: E, error: ErrorObject): E {
  return Object.defineProperty(exception, FOR_PEER, { value: error, configurable: true });
}

/** The JSON-RPC error that an exception stands for, or `undefined` if it is not meant for the peer. */
export function errorForPeer(exception: unknown): ErrorObject | undefined {
  return (exception as { [FOR_PEER]?: ErrorObject } | null | undefined)?.[FOR_PEER];
}

export function invalidParams(message: string, data?: unknown): RpcError {
  return new RpcError(INVALID_PARAMS, message, data);
}

/** Says which limit was passed, and how to change it. */
export function overLimit(what: string, option: string, limit: number): string {
  return `${what} is over the limit of ${limit} (limits.${option})`;
}

import { overLimit, RpcError } from '../jsonrpc/errors.ts';
import { type ErrorObject, isObject } from '../jsonrpc/messages.ts';
import { BUSY } from '../protocol/errors.ts';

/** A registered symbol, so that vendored copies agree on it. */
const NOTHING_RAN: unique symbol = /* @__PURE__ */ Symbol.for('mcp-keel.nothing-ran');

/**
 * The error for a request that is turned away before anything has run. Clients send such a request again, so throw it
 * only where that does no harm.
 */
export function busy(message: string, option?: string): RpcError {
  const error = new RpcError(BUSY, `Busy, try again later: ${message}`, { retryable: true, option });
  return Object.defineProperty(error, NOTHING_RAN, { value: true });
}

export function busyAtLimit(what: string, option: string, limit: number): RpcError {
  return busy(overLimit(what, option, limit), option);
}

/** Whether an error on the wire says that its request did not run. */
export function saysNothingRan({ code, data }: ErrorObject): boolean {
  return code === BUSY && isObject(data) && data.retryable === true;
}

/** A handler may pass on another server's "busy" after work of its own. Only {@link busy} vouches that nothing ran. */
export function withoutFalseClaim(error: ErrorObject, exception: unknown): ErrorObject {
  if (!saysNothingRan(error) || NOTHING_RAN in (exception as object)) return error;
  return { ...error, data: { ...(error.data as object), retryable: false } };
}

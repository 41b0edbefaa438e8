import type { JsonObject } from '../../jsonrpc/messages.ts';
import { METHODS } from '../../protocol/methods.ts';
import { type ParamHeader, paramHeaders } from '../../protocol/param-headers.ts';
import { encodeHeaderValue, METHOD_HEADER, mirroredArgument, NAME_HEADER } from '../headers.ts';

/** Adds the headers that repeat a request's subject and its marked arguments. */
export function addMirrored(
  headers: Record<string, string>,
  subject: unknown,
  args: unknown,
  marked: readonly ParamHeader[],
): Record<string, string> {
  if (typeof subject === 'string') headers[NAME_HEADER] = encodeHeaderValue(subject);
  for (const { name, path } of marked) {
    const value = mirroredArgument(args, path);
    if (value !== undefined) headers[name] = encodeHeaderValue(`${value}`);
  }
  return headers;
}

/**
 * The headers that repeat parts of a message where there is no handshake, for a program that POSTs messages itself.
 * `inputSchema` is that of the tool that is called. It throws if that has an `x-mcp-header` which is forbidden.
 */
export function mirroredHeaders(method: string, params?: JsonObject, inputSchema?: unknown): Record<string, string> {
  const field = METHODS.get(method)?.subject;
  const subject = field === undefined ? undefined : params?.[field];
  return addMirrored({ [METHOD_HEADER]: method }, subject, params?.arguments, paramHeaders(inputSchema));
}

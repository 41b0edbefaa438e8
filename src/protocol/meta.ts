import { isRounded } from '../jsonrpc/exact-integers.ts';
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';

export const META_REVISION = 'io.modelcontextprotocol/protocolVersion';
export const META_CLIENT_CAPABILITIES = 'io.modelcontextprotocol/clientCapabilities';
export const META_CLIENT_INFO = 'io.modelcontextprotocol/clientInfo';
export const META_LOG_LEVEL = 'io.modelcontextprotocol/logLevel';
export const META_SERVER_INFO = 'io.modelcontextprotocol/serverInfo';
export const META_SUBSCRIPTION_ID = 'io.modelcontextprotocol/subscriptionId';

/** The `_meta` of params or of a result, if it is usable. */
export function metaOf(holder: JsonObject | undefined): JsonObject | undefined {
  const meta = holder?._meta;
  return isObject(meta) ? meta : undefined;
}

/** Tells the codec where MCP has ids inside params, so that those too keep every digit. */
export function findRoundedId(method: string, params: JsonObject): string[] | undefined {
  if (method === 'notifications/cancelled') return isRounded(params.requestId) ? ['requestId'] : undefined;
  return isRounded(metaOf(params)?.progressToken) ? ['_meta', 'progressToken'] : undefined;
}

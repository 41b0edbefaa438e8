import { METHOD_NOT_FOUND } from '../jsonrpc/errors.ts';
import { type ErrorObject, isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { quote } from '../jsonrpc/text.ts';
import { McpError, MISSING_CAPABILITY } from './errors.ts';
import type { Method, Side } from './methods.ts';
import type { Revision } from './revisions.ts';
import type { ClientCapabilities, Implementation, ServerCapabilities } from './types/index.ts';

/** What two sides have settled on: by handshake, or in the `_meta` of one request. */
export interface Terms {
  readonly revision: Revision;
  readonly clientCapabilities: ClientCapabilities;
  readonly clientInfo: Implementation | undefined;
  readonly serverCapabilities: ServerCapabilities;
  readonly serverInfo: Implementation | undefined;
}

/** Why something is outside the terms. */
export interface Refusal {
  readonly reason: string;
  readonly missing?: { readonly side: Side; readonly path: readonly string[] };
}

export function declares(capabilities: JsonObject, path: readonly string[]): boolean {
  let value: unknown = capabilities;
  for (const key of path) {
    value = (value as JsonObject)[key];
    if (!value) return false;
  }
  return true;
}

export function undeclared(side: Side, path: readonly string[]): Refusal {
  return { reason: `the ${side} did not declare the capability ${path.join('.')}`, missing: { side, path } };
}

/** The one check of whether a side may send a method. It runs before writing, and again on reading. */
export function gate(row: Method<unknown, unknown>, sender: Side, terms: Terms): Refusal | undefined {
  const { id, handshake } = terms.revision;
  if (row.since !== undefined && id < row.since) return { reason: `it needs revision ${row.since} or later` };
  if (row.until !== undefined && id > row.until) return { reason: `it was removed after revision ${row.until}` };
  if (row.from !== sender && row.from !== 'either') return { reason: `only a ${row.from} may send it` };
  if (sender === 'server' && !handshake && !row.notification && !row.question) {
    return { reason: 'a server sends no requests in this revision' };
  }
  if (row.gatedSince !== undefined && id < row.gatedSince) return undefined;
  if (row.server && !declares(terms.serverCapabilities, row.server)) return undeclared('server', row.server);
  if (row.client && !declares(terms.clientCapabilities, row.client)) return undeclared('client', row.client);
  return undefined;
}

/** The local error for a refusal. */
export function notNegotiated(method: string, { reason, missing }: Refusal, terms?: Terms): McpError {
  const revision = terms?.revision.id;
  const message = `${quote(method)} is not negotiated${revision ? ` (revision ${revision})` : ''}: ${reason}`;
  return new McpError('not-negotiated', 'not-sent', message, { method, revision, capability: missing?.path.join('.') });
}

/** The wire error that a server sends for a refusal. */
export function refusalToWire(method: string, refusal: Refusal, terms: Terms): ErrorObject {
  const { message } = notNegotiated(method, refusal, terms);
  if (refusal.missing?.side !== 'client') return { code: METHOD_NOT_FOUND, message };
  const requiredCapabilities = refusal.missing.path.reduceRight<JsonObject>((inner, key) => ({ [key]: inner }), {});
  return { code: MISSING_CAPABILITY, message, data: { requiredCapabilities } };
}

/** Both sets of capabilities. Where they differ on a setting, the first stands. */
export function mergeCapabilities<T extends JsonObject>(first: T, added: T | undefined): T {
  const merged: JsonObject = { ...first };
  for (const [name, value] of Object.entries(added ?? {})) {
    if (value != null) merged[name] = isObject(value) ? { ...value, ...(merged[name] as JsonObject) } : value;
  }
  return merged as T;
}

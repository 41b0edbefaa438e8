// What both roles must agree on about MCP's HTTP headers.
import { fromBase64, toBase64 } from '../engine/base64.ts';
import { isObject } from '../jsonrpc/messages.ts';

export const SESSION_HEADER = 'mcp-session-id';
export const REVISION_HEADER = 'mcp-protocol-version';
export const METHOD_HEADER = 'mcp-method';
export const NAME_HEADER = 'mcp-name';
/** Ours: the most milliseconds for which a stream stays silent, so that a client can tell when it has died. */
export const KEEP_ALIVE_HEADER = 'mcp-keel-keep-alive';
export const JSON_TYPE = 'application/json';
export const STREAM_TYPE = 'text/event-stream';

const OPENING = '=?base64?';
const CLOSING = '?=';
/** Printable ASCII with no space at either end. */
const PLAIN = /^(?! )[ -~]*$/;

function isWrapped(value: string): boolean {
  return value.startsWith(OPENING) && value.endsWith(CLOSING) && value.length >= OPENING.length + CLOSING.length;
}

export function textToBase64(text: string): string {
  return toBase64(new TextEncoder().encode(text));
}

/** Throws unless it is standard Base64 of UTF-8. */
export function base64ToText(base64: string): string {
  return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(fromBase64(base64));
}

/** Any text as a header value: as it is where that is safe, and otherwise in the Base64 form. */
export function encodeHeaderValue(value: string): string {
  return PLAIN.test(value) && !value.endsWith(' ') && !isWrapped(value)
    ? value
    : OPENING + textToBase64(value) + CLOSING;
}

/** The text that a header value stands for, or `undefined` if it is malformed. */
export function decodeHeaderValue(value: string): string | undefined {
  if (!isWrapped(value)) return /^[\t -~]*$/.test(value) ? value : undefined;
  try {
    return base64ToText(value.slice(OPENING.length, -CLOSING.length));
  } catch {
    return undefined;
  }
}

/** The argument that a header mirrors, or `undefined` where there is none that a header could hold. */
export function mirroredArgument(args: unknown, path: readonly string[]): string | number | boolean | undefined {
  let value = args;
  for (const key of path) value = isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  // An exact number is mirrored as the double that it is checked as.
  if (isObject(value) && typeof value.valueOf === 'function') value = value.valueOf();
  return typeof value === 'object' ? undefined : (value as string | number | boolean | undefined);
}

/** A `Content-Type` without its parameters, in lower case. */
export function mediaType(contentType: string | undefined): string {
  return contentType === JSON_TYPE ? JSON_TYPE : (contentType?.split(';', 1)[0] ?? '').trim().toLowerCase();
}

/** The charset that a `Content-Type` names, if that is neither UTF-8 nor its subset ASCII. */
export function foreignCharset(contentType: string | undefined): string | undefined {
  const charset =
    contentType === JSON_TYPE ? undefined : /;\s*charset\s*=\s*"?([^\s";]+)/i.exec(contentType ?? '')?.[1];
  return charset === undefined || /^(?:utf-?8|(?:us-)?ascii)$/i.test(charset) ? undefined : charset;
}

/** A flat list of names and values as an object. */
export function headerRecord(flat: readonly string[]): Record<string, string> {
  const headers: Record<string, string> = {};
  for (let index = 0; index < flat.length; index += 2) headers[flat[index] as string] = flat[index + 1] as string;
  return headers;
}

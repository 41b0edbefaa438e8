import { stringifyExact } from '../jsonrpc/exact-number.ts';
import type { JsonObject } from '../jsonrpc/messages.ts';

/** Throws for a content block that a client would reject. Blocks of unknown types pass. */
export function checkBlock(value: unknown): void {
  const block = (value ?? {}) as JsonObject;
  const { type } = block;
  let sound = typeof type === 'string';
  if (type === 'text') sound = typeof block.text === 'string';
  else if (type === 'image' || type === 'audio') sound = hasStrings(block, 'data', 'mimeType');
  else if (type === 'resource_link') sound = hasStrings(block, 'uri', 'name');
  else if (type === 'resource') checkContents(block.resource);
  if (!sound) throw new TypeError(`A content block of the type ${type} lacks a field, or has one that is not a string`);
}

export function checkContents(value: unknown): void {
  const contents = (value ?? {}) as JsonObject;
  if (typeof contents.uri === 'string' && typeof (contents.text ?? contents.blob) === 'string') return;
  throw new TypeError("A resource's contents need a uri, and text or a Base64 blob");
}

function hasStrings(block: JsonObject, first: string, second: string): boolean {
  return typeof block[first] === 'string' && typeof block[second] === 'string';
}

/**
 * The serialised members of a result that is one text block and nothing else, or `undefined` for any other. Most are,
 * and such a one is quicker written by hand. `twin` is the text that was made of `structuredContent`, if any was.
 */
export function plainResultMembers(result: JsonObject, twin: string | undefined): string | undefined {
  const { content } = result;
  if (!Array.isArray(content) || content.length !== 1 || result.toJSON !== undefined) return undefined;
  const block = content[0];
  if (block?.type !== 'text' || typeof block.text !== 'string' || block.toJSON !== undefined) return undefined;
  for (const key in block) if (key !== 'type' && key !== 'text') return undefined;
  let structured = '';
  for (const key in result) {
    if (key === 'structuredContent' && block.text === twin) structured = `,"structuredContent":${twin}`;
    else if (key !== 'content') return undefined;
  }
  return `"content":[{"type":"text","text":${JSON.stringify(block.text)}}]${structured}`;
}

/** Middleware may have changed a structured result, as to redact it. The text that we made of it must follow. */
export function withFreshTwin(job: { twin: string | undefined }, result: JsonObject): JsonObject {
  const { twin } = job;
  if (twin === undefined || result?.structuredContent === undefined || !Array.isArray(result.content)) return result;
  const text = stringifyExact(result.structuredContent);
  if (text === twin) return result;
  job.twin = text;
  return { ...result, content: result.content.map((block) => (block?.text === twin ? { ...block, text } : block)) };
}

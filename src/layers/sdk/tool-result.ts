import type { JsonObject } from '../../core.ts';
import { isObject } from '../../extend.ts';
import type { Dialect } from './dialect.ts';
import { ErrorCode } from './wire/errors.ts';

function kind(required: string[], optional: string[] = []): { required: string[]; known: Set<string> } {
  return { required, known: new Set(['type', 'annotations', '_meta', ...required, ...optional]) };
}

const BLOCKS = new Map([
  ['text', kind(['text'])],
  ['image', kind(['data', 'mimeType'])],
  ['audio', kind(['data', 'mimeType'])],
  ['resource', kind(['resource'])],
  ['resource_link', kind(['uri', 'name'], ['title', 'description', 'mimeType', 'size', 'icons'])],
]);

/** Gives nothing for what is no content block. The SDK drops members that it does not know, and servers rely on that. */
function cleaned(block: JsonObject): JsonObject | undefined {
  const rules = BLOCKS.get(block?.type as string);
  if (!rules) return undefined;
  for (const name of rules.required)
    if (typeof block[name] !== (name === 'resource' ? 'object' : 'string')) return undefined;
  for (const name in block) {
    if (!rules.known.has(name))
      return Object.fromEntries(Object.entries(block).filter(([each]) => rules.known.has(each)));
  }
  return block;
}

function malformed(fault: string, { CodedError }: Dialect): Error {
  return new CodedError(ErrorCode.InvalidParams, `Invalid tools/call result: ${fault}`);
}

/** A result of `tools/call` as it is sent. Throws for one that no client could read. */
export function checkedToolResult(result: unknown, dialect: Dialect): unknown {
  if (!isObject(result)) throw malformed('it must be an object', dialect);
  const { content, structuredContent } = result;
  if (content === undefined) {
    if (result.resultType === 'input_required' || result.task !== undefined) return result;
    const hasTwin = dialect.addsTextTwin && structuredContent !== undefined;
    return { ...result, content: hasTwin ? [{ type: 'text', text: JSON.stringify(structuredContent) }] : [] };
  }
  if (!Array.isArray(content)) throw malformed('content must be an array', dialect);
  if (content.every((block) => block && cleaned(block) === block)) return result;
  const blocks = content.map(cleaned);
  if (blocks.includes(undefined)) throw malformed(`content.${blocks.indexOf(undefined)} is no content block`, dialect);
  return { ...result, content: blocks };
}

// Hides the values of named fields, in data and in the JSON that a text holds.
import { ExactNumber, isObject, stringifyExact } from '../../../extend.ts';
import type { JsonObject } from '../../../index.ts';

const HIDDEN = '[redacted]';

export class Redaction {
  readonly #fields: ReadonlySet<string>;

  constructor(fields: readonly string[]) {
    this.#fields = new Set(fields.map((field) => field.toLowerCase()));
  }

  /** Gives the value itself if it has nothing to hide. */
  inValue<Value>(value: Value): Value {
    if (typeof value === 'string') return this.#inText(value) as Value;
    if (typeof value !== 'object' || value === null || value instanceof ExactNumber) return value;
    const isList = Array.isArray(value);
    const before = Object.entries(value);
    const after = before.map(([key, item]) => [key, !isList && this.#hides(key) ? HIDDEN : this.inValue(item)]);
    if (after.every(([, item], index) => item === before[index]?.[1])) return value;
    return (isList ? after.map(([, item]) => item) : Object.fromEntries(after)) as Value;
  }

  /** The protocol's own fields stay, so that a name such as "text" or "name" can be hidden in the data. */
  inResult(result: JsonObject): JsonObject {
    const { content, structuredContent, contents, messages, _meta } = result;
    const structured = this.inValue(structuredContent);
    // Prose beside structured content tends to tell the same, in words in which no field can be found.
    const keepsProse = structured === structuredContent;
    const inPart = (part: unknown): unknown => {
      if (!isObject(part)) return part;
      const { text, resource, content: inner } = part;
      const shown = typeof text === 'string' ? this.#inText(text) : text;
      return withoutUndefined({
        ...part,
        text:
          keepsProse || typeof text !== 'string' || (/^\s*[{[]/.test(text) && isJson(text))
            ? shown
            : stringifyExact(structured),
        resource: inPart(resource),
        content: inPart(inner),
        _meta: this.inValue(part._meta),
      });
    };
    const inParts = (parts: unknown) => (Array.isArray(parts) ? parts.map(inPart) : parts);
    const hidden = { content: inParts(content), contents: inParts(contents), messages: inParts(messages) };
    return withoutUndefined({ ...result, ...hidden, structuredContent: structured, _meta: this.inValue(_meta) });
  }

  #hides(key: string): boolean {
    return this.#fields.has(key.toLowerCase());
  }

  /**
   * Goes from one quotation mark to the next, and so finds JSON wherever it stands: alone, line by line, amid prose, or
   * inside a string of other JSON. All else stays as it is written.
   */
  #inText(text: string): string {
    let [shown, copied] = ['', 0];
    for (let start = text.indexOf('"'); start !== -1; ) {
      const end = endOfString(text, start);
      const literal = text.slice(start, end);
      const inner = stringIn(literal);
      COLON.lastIndex = end;
      let next = end - 1;
      if (inner !== undefined && COLON.test(text) && this.#hides(inner)) {
        const valueStart = COLON.lastIndex;
        shown += `${text.slice(copied, valueStart)}"${HIDDEN}"`;
        copied = next = endOfValue(text, valueStart);
      } else if (inner?.includes('"')) {
        const hidden = this.#inText(inner);
        if (hidden !== inner) {
          shown += text.slice(copied, start) + JSON.stringify(hidden);
          copied = next = end;
        }
      }
      // The closing mark is tried as an opening one too, since a stray mark in prose would shift all pairs after it.
      start = end > text.length ? -1 : text.indexOf('"', next);
    }
    return copied === 0 ? text : shown + text.slice(copied);
  }
}

const COLON = /\s*:\s*/y;
const BARE_VALUE = /[^,}\]\n]*/y;

/** The place after the closing mark. It is past the end of the text if there is none. */
function endOfString(text: string, start: number): number {
  let at = start + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at + 1;
}

/** A value that is never closed is hidden to the end of the text. */
function endOfValue(text: string, start: number): number {
  if (text[start] === '"') return endOfString(text, start);
  if (text[start] !== '{' && text[start] !== '[') {
    BARE_VALUE.lastIndex = start;
    return start + (BARE_VALUE.exec(text)?.[0].trimEnd().length ?? 0);
  }
  let [at, depth] = [start, 0];
  do {
    const character = text[at];
    if (character === '{' || character === '[') depth++;
    if (character === '}' || character === ']') depth--;
    at = character === '"' ? endOfString(text, at) : at + 1;
  } while (depth > 0 && at < text.length);
  return at;
}

function stringIn(literal: string): string | undefined {
  if (!literal.includes('\\')) return literal.slice(1, -1);
  return isJson(literal) ? JSON.parse(literal) : undefined;
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function withoutUndefined(object: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));
}

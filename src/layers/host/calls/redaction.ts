// Hides the values of named fields, in data and in the JSON that a text holds.
import { ExactNumber, isObject, stringifyExact } from '../../../extend.ts';
import type { JsonObject } from '../../../index.ts';

const HIDDEN = '[redacted]';
/** How many times JSON may be quoted inside other JSON. What lies deeper is hidden whole, which bounds the work. */
const MAX_QUOTING = 8;
/** The fields of a result, and of its parts, that hold the protocol's own data and none of the server's. */
const OWN_DATA = new Set(['annotations', 'icons', 'completion', 'inputRequests', 'requestState', 'task', 'data']);
/** The fields whose names are the protocol's. They stay, so that "text" or "name" can be hidden in the data. */
const OWN_NAMES = new Set(
  'type role uri name title description mimeType size blob isError resultType ttlMs cacheScope _meta'.split(' '),
);
const PARTS = new Set(['content', 'contents', 'messages', 'resource']);
const TEXT_TYPE = /^text\/|json/i;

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

  inResult(result: JsonObject): JsonObject {
    const structured = this.inValue(result.structuredContent);
    // Prose beside structured content tends to tell the same, in words in which no field can be found.
    const keepsProse = structured === result.structuredContent;
    const inField = (key: string, value: unknown, part: JsonObject): unknown => {
      if (part === result && key === 'structuredContent') return structured;
      if (PARTS.has(key)) return Array.isArray(value) ? value.map(inPart) : inPart(value);
      if (key === 'text' && typeof value === 'string')
        return keepsProse || (/^\s*[{[]/.test(value) && isJson(value))
          ? this.#inText(value)
          : stringifyExact(structured);
      if (key === 'blob' && typeof value === 'string' && TEXT_TYPE.test(`${part.mimeType}`)) return this.#inBlob(value);
      // As a text, "data" is an image or a sound.
      if (OWN_DATA.has(key) && (key !== 'data' || typeof value === 'string')) return value;
      return !OWN_NAMES.has(key) && this.#hides(key) ? HIDDEN : this.inValue(value);
    };
    const inPart = (part: unknown): unknown =>
      isObject(part)
        ? Object.fromEntries(Object.entries(part).map(([key, value]) => [key, inField(key, value, part)]))
        : this.inValue(part);
    return inPart(result) as JsonObject;
  }

  #hides(key: string): boolean {
    return this.#fields.has(key.toLowerCase());
  }

  #inBlob(blob: string): string {
    const text = Buffer.from(blob, 'base64').toString();
    const shown = this.#inText(text);
    return shown === text ? blob : Buffer.from(shown).toString('base64');
  }

  #inText(text: string, quoting = 0): string {
    return quoting > MAX_QUOTING ? HIDDEN : this.#inJson(this.#inPython(text), quoting);
  }

  /** Python prints a dictionary with single quotation marks, and many servers answer with that. */
  #inPython(text: string): string {
    let [shown, copied] = ['', 0];
    for (const { 0: whole, 1: key, index } of text.matchAll(PYTHON_KEY)) {
      if (index < copied || !this.#hides(key as string)) continue;
      shown += `${text.slice(copied, index + whole.length)}'${HIDDEN}'`;
      copied = endOfValue(text, index + whole.length);
    }
    return shown + text.slice(copied);
  }

  /**
   * Goes from one quotation mark to the next, and so finds JSON wherever it stands: alone, line by line, amid prose, or
   * inside a string of other JSON, also one that was cut short. All else stays as it is written.
   */
  #inJson(text: string, quoting: number): string {
    let [shown, copied] = ['', 0];
    for (let start = text.indexOf('"'); start !== -1; ) {
      const end = endOfString(text, start);
      const inner = unescaped(text.slice(start + 1, end - 1));
      COLON.lastIndex = end;
      // The closing mark is tried as an opening one too, since a stray mark in prose would shift all pairs after it.
      let next = end - 1;
      if (COLON.test(text) && this.#hides(inner)) {
        const valueStart = COLON.lastIndex;
        shown += `${text.slice(copied, valueStart)}"${HIDDEN}"`;
        copied = next = endOfValue(text, valueStart);
      } else if (inner.includes('"')) {
        const hidden = this.#inText(inner, quoting + 1);
        if (hidden !== inner) {
          shown += text.slice(copied, start) + JSON.stringify(hidden).slice(0, -1);
          copied = next;
        }
      }
      start = text.indexOf('"', next);
    }
    return shown + text.slice(copied);
  }
}

const COLON = /\s*:\s*/y;
const PYTHON_KEY = /[{,]\s*'([^'\n]{1,256})'[ \t]{0,8}:\s*/g;
const ESCAPE = /\\(?:u([\da-fA-F]{4})|(["\\/bfnrt]))/g;
const ESCAPED: Readonly<Record<string, string>> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' };

/** The place after the closing mark. It is past the end of the text if there is none. */
function endOfString(text: string, start: number): number {
  const mark = text[start];
  let at = start + 1;
  while (at < text.length && text[at] !== mark) at += text[at] === '\\' ? 2 : 1;
  return at + 1;
}

/** A value that is never closed is hidden to the end of the text. Brackets may follow a word, as in `date(2001, 2, 3)`. */
function endOfValue(text: string, start: number): number {
  if (text[start] === '"' || text[start] === "'") return endOfString(text, start);
  let [at, depth] = [start, 0];
  while (at < text.length) {
    const character = text[at] as string;
    if (depth === 0 && ',}]\n'.includes(character)) break;
    if ('{[('.includes(character)) depth++;
    else if (depth > 0 && '}])'.includes(character) && --depth === 0 && '{['.includes(text[start] as string))
      return at + 1;
    at = depth > 0 && `"'`.includes(character) ? endOfString(text, at) : at + 1;
  }
  return start + text.slice(start, at).trimEnd().length;
}

/** Unlike `JSON.parse`, it leaves an escape that JSON lacks as it is, and does not throw, which is slow. */
function unescaped(text: string): string {
  if (!text.includes('\\')) return text;
  return text.replace(ESCAPE, (_, code: string | undefined, letter: string) =>
    code ? String.fromCharCode(Number.parseInt(code, 16)) : (ESCAPED[letter] ?? letter),
  );
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

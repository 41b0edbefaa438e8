import type { Side } from '../../core.ts';
import { messageOf, printable, quote } from '../../extend.ts';
import { parseJson } from './bigint-json.ts';
import { compilePattern, type Pattern } from './pattern.ts';

/** One line of a transcript. `group` is the line of the `any order` that it stands under. */
export type Step = { readonly line: number; readonly group: number | undefined } & (
  | { readonly type: 'message'; readonly from: Side; readonly pattern: Pattern }
  | { readonly type: 'raw'; readonly from: Side; readonly text: string }
  | { readonly type: 'do' | 'got'; readonly pattern: Pattern }
  | { readonly type: 'silence' }
);

/** A conversation between a client and a server, as `spec-fixtures/README.md` describes it. */
export interface Transcript {
  /** What errors and differences call it: usually its file. */
  readonly name: string;
  readonly title: string | undefined;
  /** The roles that it can be replayed against. */
  readonly against: readonly Side[];
  readonly steps: readonly Step[];
}

export const FORMAT_VERSION = '1';
const KEYWORDS = 'title, against, let NAME, client, server, client raw, server raw, do, got, silence, any order, end';

interface Entry {
  readonly line: number;
  readonly keyword: string;
  value: string;
}

/** Reads a transcript. A mistake throws a `SyntaxError` whose message starts with the name and the line. */
export function parseTranscript(text: string, name = 'transcript'): Transcript {
  const fault = (line: number, what: string) => new SyntaxError(printable(`${name}:${line}: ${what}`));
  const [first, ...entries] = splitEntries(text);
  if (first?.keyword !== 'transcript') {
    throw fault(first?.line ?? 1, `A transcript starts with "transcript: ${FORMAT_VERSION}", and is saved as UTF-8`);
  }
  if (first.value !== FORMAT_VERSION) {
    throw fault(first.line, `The format ${quote(first.value)} is unknown. This runner reads ${FORMAT_VERSION}`);
  }
  const reader = new Reader();
  for (const entry of entries) {
    try {
      reader.read(entry);
    } catch (error) {
      throw fault(entry.line, messageOf(error));
    }
  }
  const { title, against, steps, group } = reader;
  if (group !== undefined) throw fault(group, '"any order" has no "end"');
  if (!steps.some((step) => 'from' in step)) throw fault(first.line, 'The transcript has no message');
  return { name, title, against, steps };
}

/** A line that starts with a word opens an entry. Any other continues the JSON of the one before. */
function splitEntries(text: string): Entry[] {
  const entries: Entry[] = [];
  text.split(/\r\n?|\n/).forEach((untrimmed, index) => {
    // Trimming takes a byte order mark too.
    const line = untrimmed.trim();
    if (line === '' || line.startsWith('#')) return;
    const last = entries.at(-1);
    if (last && !/^(?!true\b|false\b|null\b)[a-z]/i.test(line)) {
      last.value = `${last.value}\n${line}`.trim();
      return;
    }
    const colon = line.includes(':') ? line.indexOf(':') : line.length;
    const keyword = line.slice(0, colon).trim().replace(/\s+/g, ' ');
    entries.push({ line: index + 1, keyword, value: line.slice(colon + 1).trim() });
  });
  return entries;
}

class Reader {
  title: string | undefined;
  against: Side[] = ['server', 'client'];
  group: number | undefined;
  readonly steps: Step[] = [];
  readonly #constants = new Map<string, Pattern>();

  read({ line, keyword, value }: Entry): void {
    const place = { line, group: this.group };
    switch (keyword) {
      case 'title':
        this.title = value;
        break;
      case 'against':
        this.against = value.split(/[\s,]+/).map(toSide);
        break;
      case 'client':
      case 'server': {
        const pattern = this.#pattern(value);
        // JSON-RPC leaves the order within a batch open.
        const whole = pattern.type === 'array' ? { ...pattern, anyOrder: true } : pattern;
        this.steps.push({ ...place, type: 'message', from: keyword, pattern: whole });
        break;
      }
      case 'client raw':
      case 'server raw':
        this.steps.push({ ...place, type: 'raw', from: toSide(keyword.slice(0, -4)), text: rawText(value) });
        break;
      case 'do':
      case 'got':
        this.steps.push({ ...place, type: keyword, pattern: this.#pattern(value) });
        break;
      case 'silence':
      case 'any order':
      case 'end':
        if (value) throw new Error(`"${keyword}" stands alone on its line`);
        this.#mark(keyword, line);
        break;
      default:
        this.#define(keyword, value);
    }
  }

  #mark(keyword: string, line: number): void {
    if (keyword === 'end' && this.group === undefined) throw new Error('"end" has no "any order" before it');
    if (keyword !== 'end' && this.group !== undefined) throw new Error(`"${keyword}" cannot stand inside "any order"`);
    if (keyword === 'silence') this.steps.push({ line, group: undefined, type: 'silence' });
    else this.group = keyword === 'end' ? undefined : line;
  }

  #define(keyword: string, value: string): void {
    const name = /^let ([A-Za-z][\w-]*)$/.exec(keyword)?.[1];
    if (!name) throw new Error(`${quote(keyword)} is unknown. A line starts with one of: ${KEYWORDS}`);
    if (this.#constants.has(name)) throw new Error(`${quote(name)} is defined already`);
    this.#constants.set(name, this.#pattern(value));
  }

  #pattern(text: string): Pattern {
    return compilePattern(readJson(text), this.#constants);
  }
}

function readJson(text: string): unknown {
  try {
    return parseJson(text);
  } catch (error) {
    throw new Error(`This is not JSON (${messageOf(error)}). Input that is meant to be broken goes on a "raw" line`);
  }
}

function toSide(word: string): Side {
  if (word !== 'server' && word !== 'client') throw new Error(`A role is server or client, not ${quote(word)}`);
  return word;
}

function rawText(value: string): string {
  if (value.includes('\n')) throw new Error('A raw text takes one line. Write it as a JSON string to put \\n in it');
  return value.startsWith('"') ? (readJson(value) as string) : value;
}

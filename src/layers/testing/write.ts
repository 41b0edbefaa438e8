// Turns a recorded exchange into a transcript that also matches a later run, whose ids and error texts differ.
import type { JsonObject, Side } from '../../core.ts';
import { isObject, printable } from '../../extend.ts';
import { stringifyJson, tryParseJson } from './bigint-json.ts';
import { literalKey, literalText, placeholder } from './pattern.ts';
import type { Recorded } from './recording.ts';
import { FORMAT_VERSION } from './transcript.ts';

/** A value that one side makes up and the other hands back: what to call it, and whether the sender made it up. */
type Handle = readonly [kind: string, isOwn: boolean];

const SUBSCRIPTION_ID = '_meta io.modelcontextprotocol/subscriptionId';
const HANDLES: ReadonlyMap<string, Handle> = new Map<string, Handle>([
  ['params requestId', ['id', true]],
  [`params ${SUBSCRIPTION_ID}`, ['id', false]],
  [`result ${SUBSCRIPTION_ID}`, ['id', false]],
  ['params _meta progressToken', ['token', true]],
  ['params progressToken', ['token', false]],
  ['result nextCursor', ['cursor', true]],
  ['params cursor', ['cursor', false]],
  ['result requestState', ['state', true]],
  ['params requestState', ['state', false]],
  ['params elicitationId', ['elicitation', true]],
]);
const FREE_TEXTS = [
  'error message',
  'error data reference',
  'params reason',
  'result _meta mcp-keel/error data reference',
];
/** The longest path in the two tables above. Deeper paths need not be tracked. */
const DEEPEST_PLACE = 5;

/**
 * Writes a transcript of an exchange. Ids, progress tokens, cursors and sealed state become captures, the texts of
 * errors become wildcards, and stretches whose order was a matter of timing go under `any order`.
 *
 * @example await writeFile('notes.transcript', writeTranscript(exchange, { title: 'Adding a note' }));
 */
export function writeTranscript(exchange: Iterable<Recorded>, { title }: { title?: string | undefined } = {}): string {
  const names = new Names();
  const head = [`transcript: ${FORMAT_VERSION}`, ...(title ? [`title: ${title.replace(/\s+/g, ' ')}`] : [])];
  const paragraphs = [...stretches(exchange)].map(({ messages, isRacy }) => {
    const lines = messages.map((message) => lineFor(message, names));
    return isRacy ? ['any order', ...lines.map((line) => `  ${line}`), 'end'] : lines;
  });
  return printable(`${[head, ...paragraphs].map((lines) => lines.join('\n')).join('\n\n')}\n`);
}

type Parsed = Recorded & { readonly value: unknown };

/** Cuts the exchange wherever the client speaks with none of its requests open. */
function* stretches(exchange: Iterable<Recorded>): Generator<{ messages: Parsed[]; isRacy: boolean }> {
  let stretch = { messages: [] as Parsed[], isRacy: false };
  const open = new Set<unknown>();
  for (const { from, text } of exchange) {
    if (from === 'client' && open.size === 0 && stretch.messages.length > 0) {
      yield stretch;
      stretch = { messages: [], isRacy: false };
    }
    const value = tryParseJson(text);
    stretch.messages.push({ from, text, value });
    for (const { id, method, params } of [value].flat().filter(isObject)) {
      if (method === 'notifications/cancelled') open.delete((params as JsonObject | undefined)?.requestId);
      else if (from === 'client' && method !== undefined && id !== undefined) open.add(id);
      else if (from === 'server' && method === undefined) open.delete(id);
      stretch.isRacy ||= open.size > 1 || (typeof method === 'string' && /list_changed$|updated$/.test(method));
    }
  }
  if (stretch.messages.length > 0) yield stretch;
}

function lineFor({ from, text, value }: Parsed, names: Names): string {
  const generalise = (message: unknown) =>
    names.generalise(message, [], from, isObject(message) && 'method' in message);
  try {
    if (isObject(value)) return `${from}: ${stringifyJson(generalise(value))}`;
    if (Array.isArray(value)) return `${from}: ${stringifyJson(value.map(generalise))}`;
  } catch {
    // It is nested too deeply to walk, and so is kept as it came.
  }
  return `${from} raw: ${/^[!#-~]([ -~]*[!-~])?$/.test(text) ? text : JSON.stringify(text)}`;
}

/** Gives each made-up value a name, the same wherever it comes back. */
class Names {
  readonly #names = new Map<string, string>();
  readonly #counts = new Map<string, number>();

  generalise(value: unknown, path: readonly string[], from: Side, isRequest: boolean): unknown {
    const inner = (item: unknown, key: string) =>
      this.generalise(item, path.length > DEEPEST_PLACE ? path : [...path, key], from, isRequest);
    if (Array.isArray(value)) return value.map((item) => inner(item, '[]'));
    if (isObject(value)) {
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [literalKey(key), inner(item, key)]));
    }
    const place = path.join(' ');
    const handle: Handle | undefined = place === 'id' ? ['id', isRequest] : HANDLES.get(place);
    const name = handle && value !== null && this.#name(handle, value, from);
    if (name) return name;
    if (typeof value !== 'string') return value;
    const isFree = FREE_TEXTS.includes(place) || /^Internal error \(reference \w+\)$/.test(value);
    return isFree ? placeholder('*', value) : literalText(value);
  }

  /** A value that comes back without having been given out, such as a forged cursor, stays as it is. */
  #name([kind, isOwn]: Handle, value: unknown, from: Side): string | undefined {
    const key = `${kind} ${isOwn === (from === 'client')} ${stringifyJson(value)}`;
    const known = this.#names.get(key);
    if (known || !isOwn) return known && `{{${known}}}`;
    const count = (this.#counts.get(kind) ?? 0) + 1;
    this.#counts.set(kind, count);
    this.#names.set(key, kind + count);
    return placeholder(kind + count, value);
  }
}

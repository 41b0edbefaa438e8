// A line of a transcript is sent to one role and expected of the other, so a pattern can both match and be filled in.
import { isObject, quote } from '../../extend.ts';
import { stringifyJson, tryParseJson } from './bigint-json.ts';
import type { Captures } from './captures.ts';

/** What a transcript says about one JSON value. */
export type Pattern =
  | { readonly type: 'value'; readonly value: unknown }
  | { readonly type: 'any'; readonly example: unknown }
  | { readonly type: 'contains'; readonly text: string }
  | { readonly type: 'capture'; readonly name: string; readonly example: unknown }
  | { readonly type: 'array'; readonly items: readonly Pattern[]; readonly anyOrder: boolean }
  | { readonly type: 'object'; readonly members: readonly PatternMember[]; readonly open: boolean };

/** What a pattern says about one member of an object. */
export interface PatternMember {
  readonly key: string;
  readonly pattern: Pattern;
  readonly optional: boolean;
}

const PLACEHOLDER = /^\{\{(.*)\}\}$/s;
const NAMED = /^(\*|[A-Za-z][\w-]*)(?:=(.*))?$/s;
const ANY_ORDER = '{{any order}}';
const REST = '...';
const ESCAPE = '\\';

/** Reads the placeholders in a JSON value. `constants` are those that `let` has defined. */
export function compilePattern(value: unknown, constants: ReadonlyMap<string, Pattern>): Pattern {
  if (typeof value === 'string') return compileString(value, constants);
  if (Array.isArray(value)) {
    const anyOrder = value[0] === ANY_ORDER;
    const items = value.slice(anyOrder ? 1 : 0).map((item) => compilePattern(item, constants));
    return { type: 'array', items, anyOrder };
  }
  if (!isObject(value)) return { type: 'value', value };

  const members = new Map<string, PatternMember>();
  let open = false;
  for (const [written, item] of Object.entries(value)) {
    const pattern = compilePattern(item, constants);
    if (written !== REST) {
      const escaped = written.startsWith(ESCAPE);
      const optional = !escaped && written.endsWith('?');
      const key = written.slice(escaped ? 1 : 0, optional ? -1 : undefined);
      members.set(key, { key, pattern, optional });
    } else if (pattern.type === 'object') {
      for (const member of pattern.members) if (!members.has(member.key)) members.set(member.key, member);
      open = pattern.open;
    } else if (pattern.type === 'any') open = true;
    else throw new SyntaxError(`"${REST}" takes "{{*}}" or the name of an object that "let" has defined`);
  }
  return { type: 'object', members: [...members.values()], open };
}

function compileString(text: string, constants: ReadonlyMap<string, Pattern>): Pattern {
  if (text.startsWith(ESCAPE)) return { type: 'value', value: text.slice(1) };
  const inner = PLACEHOLDER.exec(text)?.[1];
  if (inner === undefined) return { type: 'value', value: text };
  if (inner.startsWith('~')) return { type: 'contains', text: inner.slice(1) };
  const [, name, written] = NAMED.exec(inner) ?? [];
  if (name === undefined) {
    throw new SyntaxError(`${quote(text)} is no placeholder. If it is plain text, put a backslash in front of it`);
  }
  const parsed = written === undefined ? undefined : tryParseJson(written);
  const example = parsed === undefined ? written : parsed;
  if (name === '*') return { type: 'any', example };
  const constant = constants.get(name);
  if (constant && written !== undefined) throw new SyntaxError(`${quote(name)} is a constant, so it takes no example`);
  return constant ?? { type: 'capture', name, example: example === undefined ? name : example };
}

/** The value to send for a pattern. A capture that has no value yet takes its example from now on. */
export function fill(pattern: Pattern, captures: Captures): unknown {
  switch (pattern.type) {
    case 'value':
      return pattern.value;
    case 'any':
      return pattern.example ?? null;
    case 'contains':
      return pattern.text;
    case 'capture':
      if (captures.get(pattern.name) === undefined) captures.set(pattern.name, pattern.example);
      return captures.get(pattern.name);
    case 'array':
      return pattern.items.map((item) => fill(item, captures));
    case 'object':
      return Object.fromEntries(
        pattern.members
          .filter(({ optional }) => !optional)
          .map((member) => [member.key, fill(member.pattern, captures)]),
      );
  }
}

/** Writes a text so that it is not read as a placeholder. */
export function literalText(text: string): string {
  return text.startsWith(ESCAPE) || PLACEHOLDER.test(text) ? ESCAPE + text : text;
}

/** Writes a member's name so that it is not read as optional, or as the rest. */
export function literalKey(key: string): string {
  return key.startsWith(ESCAPE) || key.endsWith('?') || key === REST ? ESCAPE + key : key;
}

/** Writes a capture, or with the name `*` a wildcard. */
export function placeholder(name: string, example: unknown): string {
  const isPlainText = typeof example === 'string' && tryParseJson(example) === undefined;
  return `{{${name}=${isPlainText ? example : stringifyJson(example)}}}`;
}

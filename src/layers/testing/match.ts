import { isObject } from '../../extend.ts';
import { stringifyJson } from './bigint-json.ts';
import type { Captures } from './captures.ts';
import { fill, type Pattern } from './pattern.ts';

/** One place where a value departs from a pattern. `undefined` stands for a member or item that is not there. */
export interface Mismatch {
  readonly path: readonly (string | number)[];
  readonly expected: unknown;
  readonly actual: unknown;
}

/** How one of several values compares with a pattern, and what it would capture. */
export interface Candidate {
  readonly index: number;
  readonly mismatches: readonly Mismatch[];
  readonly captures: Captures;
}

/** The first value that matches, or else the one that comes closest. There must be at least one. */
export function closest(
  pattern: Pattern,
  values: readonly unknown[],
  captures: Captures,
  path: Mismatch['path'] = [],
): Candidate {
  let best: Candidate | undefined;
  for (let index = 0; index < values.length && best?.mismatches.length !== 0; index++) {
    const trial = captures.trial();
    const candidate = { index, mismatches: match(pattern, values[index], trial, path), captures: trial };
    if (!best || distance(candidate) < distance(best)) best = candidate;
  }
  return best as Candidate;
}

/** A message with another id or method is another message, however much else it has in common. */
function distance({ mismatches }: Candidate): number {
  const isIdentity = ({ path }: Mismatch) => path.length <= 2 && (path.at(-1) === 'id' || path.at(-1) === 'method');
  return mismatches.reduce((sum, mismatch) => sum + (isIdentity(mismatch) ? 1000 : 1), 0);
}

function match(pattern: Pattern, actual: unknown, captures: Captures, path: Mismatch['path']): Mismatch[] {
  const unless = (holds: boolean) => (holds ? [] : [{ path, expected: fill(pattern, captures.trial()), actual }]);
  if (actual === undefined) return unless(false);
  switch (pattern.type) {
    case 'value':
      return unless(actual === pattern.value);
    case 'any':
      return unless(pattern.example === undefined || typeOf(actual) === typeOf(pattern.example));
    case 'contains':
      return unless(typeof actual === 'string' && actual.includes(pattern.text));
    case 'capture':
      if (captures.get(pattern.name) !== undefined) return unless(isSame(captures.get(pattern.name), actual));
      captures.set(pattern.name, actual);
      return [];
    case 'array':
      return Array.isArray(actual) ? matchItems(pattern, actual, captures, path) : unless(false);
    case 'object': {
      if (!isObject(actual)) return unless(false);
      const others = new Map(Object.entries(actual));
      const found = pattern.members.flatMap(({ key, pattern: member, optional }) => {
        const value = others.get(key);
        others.delete(key);
        return optional && value === undefined ? [] : match(member, value, captures, [...path, key]);
      });
      if (pattern.open) return found;
      return found.concat([...others].map(([key, value]) => surplus([...path, key], value)));
    }
  }
}

function matchItems(
  { items, anyOrder }: Pattern & { type: 'array' },
  actual: readonly unknown[],
  captures: Captures,
  path: Mismatch['path'],
): Mismatch[] {
  const others = anyOrder ? [...actual] : actual.slice(items.length);
  const found = items.flatMap((item, index) => {
    if (!anyOrder) return match(item, actual[index], captures, [...path, index]);
    const best = closest(item, others.length > 0 ? others : [undefined], captures, [...path, index]);
    others.splice(best.index, 1);
    best.captures.keep();
    return best.mismatches;
  });
  return found.concat(others.map((value, index) => surplus([...path, items.length + index], value)));
}

function surplus(path: Mismatch['path'], actual: unknown): Mismatch {
  return { path, expected: undefined, actual };
}

function typeOf(value: unknown): string {
  if (value === null || Array.isArray(value)) return value ? 'array' : 'null';
  return typeof value === 'bigint' ? 'number' : typeof value;
}

function isSame(left: unknown, right: unknown): boolean {
  if (!isObject(left) || !isObject(right)) return stringifyJson(left) === stringifyJson(right);
  const keys = Object.keys(left);
  return (
    keys.length === Object.keys(right).length &&
    keys.every((key) => Object.hasOwn(right, key) && isSame(left[key], right[key]))
  );
}

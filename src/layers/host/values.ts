// Digests of JSON values, and the differences between two.
import { hash } from 'node:crypto';
import { isObject, quote } from '../../extend.ts';

/** One place where two values differ. What is absent on one side is `undefined` there. */
export interface Difference {
  readonly path: string;
  readonly before: unknown;
  readonly after: unknown;
}

export function sha256(text: string): string {
  return hash('sha256', text);
}

/** JSON with its keys in order, so that equal values give equal text. */
export function canonical(value: unknown): string {
  return JSON.stringify(value, (_, each) =>
    isObject(each) ? Object.fromEntries(Object.entries(each).sort(([a], [b]) => (a < b ? -1 : 1))) : each,
  );
}

export function differences(before: unknown, after: unknown, path = ''): Difference[] {
  const sameKind = (isObject(before) && isObject(after)) || (Array.isArray(before) && Array.isArray(after));
  if (!sameKind) return before === after ? [] : [{ path, before, after }];
  const [left, right] = [new Map(Object.entries(before as object)), new Map(Object.entries(after as object))];
  return [...new Set([...left.keys(), ...right.keys()])].flatMap((key) =>
    differences(left.get(key), right.get(key), path ? `${path}.${key}` : key),
  );
}

/** A difference as one line that is safe to print. */
export function describeDifference({ path, before, after }: Difference): string {
  // Where two long texts start alike, the part that differs is the one to show.
  let same = 0;
  if (typeof before === 'string' && typeof after === 'string') {
    while (same < before.length && before[same] === after[same]) same++;
  }
  const show = (value: unknown) => quote(same > 60 ? `…${(value as string).slice(same - 30)}` : value, 300);
  return `${quote(path).slice(1, -1)}: ${show(before)} -> ${show(after)}`;
}

// Digests of JSON values, and the differences between two.
import { hash } from 'node:crypto';
import { ExactNumber, isObject, quote } from '../../extend.ts';

/** One place where two values differ. What is absent on one side is `undefined` there. */
export interface Difference {
  readonly path: string;
  readonly before: unknown;
  readonly after: unknown;
}

export function sha256(text: string): string {
  return hash('sha256', text);
}

/** Writes what a person could not see in JSON text as escapes, which leaves its value the same. */
export function visibleJson(json: string): string {
  const escapeUnit = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const invisible = /[\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\x7f-\x9f]/gu;
  return json.replace(invisible, (found) => found.split('').map(escapeUnit).join(''));
}

export function differences(before: unknown, after: unknown, path = ''): Difference[] {
  if (before instanceof ExactNumber || after instanceof ExactNumber) {
    const isSame = before instanceof ExactNumber && after instanceof ExactNumber && before.text === after.text;
    return isSame ? [] : [{ path, before, after }];
  }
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

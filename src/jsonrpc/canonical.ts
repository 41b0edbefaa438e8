import { isObject } from './messages.ts';

/** JSON with the keys of each object in order, so that equal values give equal text. Stored digests rest on it. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_, member) =>
    isObject(member) ? Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1))) : member,
  );
}

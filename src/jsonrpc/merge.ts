/**
 * `{ ...base, ...changes }` for hot paths. On Node 20, adding a member to a literal that starts with a spread makes a
 * new hidden class each time, which is ten times slower and fills the old generation. Naming the prototype avoids it.
 */
export function merge<Base extends object | undefined, Changes extends object>(
  base: Base,
  changes: Changes,
): Omit<NonNullable<Base>, keyof Changes> & Changes {
  return { __proto__: Object.prototype, ...base, ...changes } as never;
}

import { quote } from '../jsonrpc/text.ts';

/** Fills in defaults. A misspelt name or a senseless number throws, since it would otherwise be ignored in silence. */
export function positiveNumbers<T extends Record<string, number>>(defaults: T, chosen: Partial<T>): T {
  const stray = Object.keys(chosen).find((name) => !Object.hasOwn(defaults, name));
  if (stray !== undefined) throw new TypeError(`${quote(stray)} is not an option`);
  const entries = Object.entries(defaults).map(([name, fallback]) => {
    const value = chosen[name] ?? fallback;
    if (typeof value !== 'number' || !(value > 0)) throw new TypeError(`${name} must be a number above 0`);
    return [name, value];
  });
  return Object.fromEntries(entries);
}

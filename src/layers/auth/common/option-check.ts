import { quote } from '../../../extend.ts';

type Kind = 'string' | 'number' | 'boolean' | 'function' | 'object' | 'array' | 'any';

/** Every key of some options, with the kind of its value. `any` leaves the check to the code that reads it. */
export type OptionKinds<Options> = { readonly [Name in keyof Options]-?: Kind };

/**
 * Throws for an option that would be ignored: one that `owner` does not have, such as `scope` for `scopes`, or one of
 * the wrong kind, such as `'true'` for `true`. Values are never quoted, because they may be secrets.
 */
export function checkOptions(owner: string, options: object, kinds: Readonly<Record<string, Kind>>): void {
  if (typeof options !== 'object' || options === null) throw new TypeError(`${owner} takes an object of options`);
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined) continue;
    if (!Object.hasOwn(kinds, name)) {
      throw new TypeError(`${owner} has no option ${quote(name)}. It has: ${Object.keys(kinds).join(', ')}`);
    }
    const [expected, found] = [kinds[name], Array.isArray(value) ? 'array' : value === null ? 'null' : typeof value];
    if (expected === 'any' || expected === found) continue;
    const article = expected === 'array' || expected === 'object' ? 'an' : 'a';
    throw new TypeError(`The option ${name} of ${owner} must be ${article} ${expected}, not ${found}`);
  }
}

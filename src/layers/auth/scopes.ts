import { quote } from '../../extend.ts';

/** The characters that RFC 6749 allows in a scope. None of them can end a quoted header parameter. */
const SCOPE = /^[\x21\x23-\x5b\x5d-\x7e]+$/;

/** Returns scopes that are fit for a header, and throws for any other. */
export function checkScopes(scopes: readonly string[]): readonly string[] {
  if (!Array.isArray(scopes)) throw new TypeError(`Scopes must be an array, not ${quote(scopes)}`);
  for (const scope of scopes) {
    if (typeof scope === 'string' && SCOPE.test(scope)) continue;
    throw new TypeError(`${quote(scope)} is not a scope: give each as its own string, without spaces or quotes`);
  }
  return scopes;
}

/** The scopes to name in a challenge or in metadata. A refresh token is the client's affair, not the resource's. */
export function advertised(scopes: readonly string[]): string[] {
  return [...new Set(checkScopes(scopes))].filter((scope) => scope !== 'offline_access');
}

/** The granted scopes together with all that they imply. */
export function withImplied(granted: readonly string[], implies: ReadonlyMap<string, readonly string[]>): string[] {
  const scopes = new Set(granted);
  // A set's iterator also visits what is added on the way.
  for (const scope of scopes) for (const narrower of implies.get(scope) ?? []) scopes.add(narrower);
  return [...scopes];
}

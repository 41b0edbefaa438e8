import { quote } from '../../extend.ts';
import { TOKEN_CLAIMS } from './common/index.ts';

/** How the scopes of a server relate to what its issuer writes in tokens. */
export interface ScopeOptions {
  /** The narrower scopes that each broader one includes, directly or through another. */
  implies?: Readonly<Record<string, readonly string[]>>;
  /** The claims whose values count as scopes, such as `['scp', 'roles']`. Default: `scope`, or else `scp`. */
  scopeClaims?: readonly string[];
  /**
   * What the issuer puts before the name of a scope, such as `api://APP_ID/`. Clients are told the full names, and both
   * tokens and the server's code may use either the full or the short one.
   */
  scopePrefix?: string;
}

type ClaimValues = Readonly<Record<string, unknown>>;

/** The characters that RFC 6749 allows in a scope. None of them can end a quoted header parameter. */
const SCOPE = /^[\x21\x23-\x5b\x5d-\x7e]+$/;

/** These belong to the issuer and not to an API, so they never take a prefix. */
export const OPENID_SCOPES = ['openid', 'profile', 'email', 'address', 'phone', 'offline_access'];

/** Translates between the scopes in tokens, in the server's code and in what clients are told. */
export class ScopeRules {
  readonly #claims: readonly string[] | undefined;
  readonly #prefix: string;
  readonly #implies: ReadonlyMap<string, readonly string[]>;

  constructor({ implies = {}, scopeClaims, scopePrefix = '' }: ScopeOptions) {
    if (scopePrefix) checkScopes([scopePrefix]);
    this.#claims = scopeClaims;
    this.#prefix = scopePrefix;
    this.#implies = new Map(Object.entries(implies).map(([scope, narrower]) => [scope, checkScopes(narrower)]));
  }

  /** A token's scopes, under their short and their full names, together with all that they imply. */
  granted(claims: ClaimValues): string[] {
    const usual = TOKEN_CLAIMS.scopes.filter((name) => claims[name] !== undefined && claims[name] !== null).slice(0, 1);
    const scopes = new Set(wordsIn(claims, this.#claims ?? usual));
    // A set's iterator also visits what is added on the way.
    for (const scope of scopes) {
      scopes.add(this.#fullName(scope));
      if (scope.startsWith(this.#prefix)) scopes.add(scope.slice(this.#prefix.length));
      for (const narrower of this.#implies.get(scope) ?? []) scopes.add(narrower);
    }
    return [...scopes];
  }

  /** The scopes to name in a challenge or in metadata. A refresh token is the client's affair, not the resource's. */
  advertised(scopes: readonly string[]): string[] {
    const names = new Set(checkScopes(scopes).map((scope) => this.#fullName(scope)));
    return [...names].filter((scope) => scope !== 'offline_access');
  }

  /** The option that would make a missing scope count, if the token has it in another claim or by another name. */
  optionFor(missing: string, claims: ClaimValues): 'scopeClaims' | 'scopePrefix' | undefined {
    if (wordsIn(claims, TOKEN_CLAIMS.rights).includes(missing)) return 'scopeClaims';
    const differsByPrefix = (scope: string) => missing.endsWith(`/${scope}`) || scope.endsWith(`/${missing}`);
    const held = wordsIn(claims, [...TOKEN_CLAIMS.scopes, ...TOKEN_CLAIMS.rights]);
    return !this.#prefix && held.some(differsByPrefix) ? 'scopePrefix' : undefined;
  }

  #fullName(scope: string): string {
    return scope.startsWith(this.#prefix) || OPENID_SCOPES.includes(scope) ? scope : this.#prefix + scope;
  }
}

/** Returns scopes that are fit for a header, and throws for any other. */
function checkScopes(scopes: readonly string[]): readonly string[] {
  if (!Array.isArray(scopes)) throw new TypeError(`Scopes must be an array, not ${quote(scopes)}`);
  for (const scope of scopes) {
    if (typeof scope === 'string' && SCOPE.test(scope)) continue;
    throw new TypeError(`${quote(scope)} is not a scope: give each as its own string, without spaces or quotes`);
  }
  return scopes;
}

/** Issuers write a list as one string with spaces, or as an array. A role such as "Notes admin" stays one name. */
function wordsIn(claims: ClaimValues, names: readonly string[]): string[] {
  return names.flatMap((name) => {
    const entries = [claims[name]].flat().filter((entry) => typeof entry === 'string');
    const keepsSpaces = Array.isArray(claims[name]) && !TOKEN_CLAIMS.scopes.some((usual) => usual === name);
    return entries.flatMap((entry) => (keepsSpaces ? entry : entry.split(' '))).filter(Boolean);
  });
}

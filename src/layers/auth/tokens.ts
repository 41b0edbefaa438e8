import type { MaybePromise } from '../../core.ts';
import { isObject } from '../../extend.ts';
import { type ClaimRules, type Claims, callerOf, type Flaw, type TokenCaller } from './claims.ts';
import { jwtVerifier } from './jwt.ts';
import { type ProtectOptions, secureUrl } from './options.ts';
import { checkScopes } from './scopes.ts';

/** Turns a token into its caller, or says what is wrong with it. Requests that bring one token share one check. */
export function tokenCheck(
  options: ProtectOptions,
  issuers: readonly string[],
): (token: string) => Promise<TokenCaller | Flaw> {
  const verify = verifierOf(options, issuers);
  const rules: ClaimRules = {
    issuers,
    audience: options.audience ?? options.resource,
    tenantClaim: options.tenantClaim,
    implies: new Map(Object.entries(options.implies ?? {}).map(([scope, narrower]) => [scope, checkScopes(narrower)])),
  };
  const running = new Map<string, Promise<TokenCaller | Flaw>>();

  async function check(token: string): Promise<TokenCaller | Flaw> {
    const claims = await verify(token);
    return typeof claims === 'string' ? claims : callerOf(claims, rules);
  }

  return (token) => {
    let result = running.get(token);
    if (result === undefined) {
      result = check(token).finally(() => running.delete(token));
      running.set(token, result);
    }
    return result;
  };
}

function verifierOf(
  { verify, jwksUri, fetch: send = fetch }: ProtectOptions,
  issuers: readonly string[],
): (token: string) => MaybePromise<Claims | Flaw> {
  if (!verify) return jwtVerifier(issuers, jwksUri === undefined ? undefined : secureUrl('jwksUri', jwksUri), send);
  if (jwksUri !== undefined) throw new TypeError('Give either verify or jwksUri: verify replaces the keys');
  return async (token) => {
    const claims = await verify(token);
    return isObject(claims) ? claims : 'invalid';
  };
}

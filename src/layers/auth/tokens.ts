import { isObject } from '../../extend.ts';
import { type ClaimRules, type Claims, callerOf, type TokenCaller } from './claims.ts';
import { Turns } from './common/index.ts';
import type { Flaw } from './flaws.ts';
import { jwtVerifier } from './jwt.ts';
import { type ProtectOptions, secureUrl } from './options.ts';

/** Turns a token into its caller, or says what is wrong with it. Requests that bring one token share one check. */
export function tokenCheck(options: ProtectOptions, rules: ClaimRules): (token: string) => Promise<TokenCaller | Flaw> {
  const verify = verifierOf(options, rules);
  const checks = new Turns();
  return (token) =>
    checks.shared(token, async () => {
      const claims = await verify(token);
      return typeof claims === 'string' ? claims : callerOf(claims, rules);
    });
}

function verifierOf(
  { verify, jwksUri, fetch: send = fetch }: ProtectOptions,
  rules: ClaimRules,
): (token: string) => Promise<Claims | Flaw> {
  if (!verify) return jwtVerifier(rules, jwksUri === undefined ? undefined : secureUrl('jwksUri', jwksUri), send);
  if (jwksUri !== undefined) throw new TypeError('Give either verify or jwksUri: verify replaces the keys');
  return async (token) => {
    const claims = await verify(token);
    return isObject(claims) ? claims : 'invalid';
  };
}

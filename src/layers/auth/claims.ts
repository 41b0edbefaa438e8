import type { Caller } from '../../core.ts';
import { withImplied } from './scopes.ts';

/** What a token says: a JWT's payload, or an introspection response. */
export type Claims = Readonly<Record<string, unknown>>;

/** Why a token is refused. Each is a fixed text, so nothing from the token reaches a header. */
export const FLAWS = {
  invalid: 'The access token is not valid. Sign in again.',
  expired: 'The access token has expired. Refresh it, or sign in again.',
  issuer: 'The access token is from an issuer that this server does not trust. Sign in with one from its metadata.',
  audience: 'The access token is not meant for this server. Ask for one with its URL as the resource.',
  kind: 'This is a refresh token or an ID token. Send an access token.',
  endless: 'The access token has no expiry. Ask for one that has.',
  anonymous: 'The access token names neither a subject nor a client. Ask for one that does.',
  bound: 'The access token is bound to a key. Send it with a DPoP proof.',
  unbound: 'The access token is not bound to a key. Ask for one with DPoP.',
} as const;

/** The name of one of the {@link FLAWS}. */
export type Flaw = keyof typeof FLAWS;

/** How far an issuer's clock may run ahead of ours. Expiry gets no such allowance. */
export const CLOCK_SKEW_SECONDS = 60;

/** Where issuers say what kind a token is. The other kinds may share an access token's keys, audience and expiry. */
const KIND_CLAIMS = ['token_use', 'token_type', 'typ'];
const OTHER_KINDS = /^(refresh|offline|id)(_?token)?$/i;

const TENANT_CLAIMS = ['tenant', 'tenant_id', 'tid', 'org_id'];

/** What the claims of every token are held to. */
export interface ClaimRules {
  readonly issuers: readonly string[];
  readonly audience: string;
  readonly tenantClaim: string | undefined;
  readonly implies: ReadonlyMap<string, readonly string[]>;
}

/** A caller made from a token, which always has scopes, an expiry and claims. */
export type TokenCaller = Caller & Required<Pick<Caller, 'scopes' | 'expiresAt' | 'claims'>>;

/** Checks authentic claims, whichever verifier they came from, and makes the caller that they describe. */
export function callerOf(claims: Claims, rules: ClaimRules): TokenCaller | Flaw {
  const { iss, aud, exp, nbf, active } = claims;
  const now = Date.now() / 1000;
  if (active !== undefined && active !== true) return 'invalid';
  if (!rules.issuers.includes(iss as string)) return 'issuer';
  if (![aud].flat().includes(rules.audience)) return 'audience';
  if (KIND_CLAIMS.some((name) => OTHER_KINDS.test(firstName(claims, [name]) ?? ''))) return 'kind';
  if (typeof exp !== 'number' || !Number.isFinite(exp)) return 'endless';
  if (exp <= now) return 'expired';
  if (typeof nbf === 'number' && nbf > now + CLOCK_SKEW_SECONDS) return 'invalid';

  const subject = firstName(claims, ['sub']);
  const client = subject === undefined ? firstName(claims, ['client_id', 'azp']) : undefined;
  if (subject === undefined && client === undefined) return 'anonymous';
  const tenant = firstName(claims, rules.tenantClaim === undefined ? TENANT_CLAIMS : [rules.tenantClaim]);

  // Frozen, because every request with this token shares the one object.
  return Object.freeze({
    // A subject is unique only within its issuer and tenant.
    id: JSON.stringify([iss, tenant, subject, client]),
    subject,
    tenant,
    scopes: Object.freeze(withImplied(grantedScopes(claims), rules.implies)),
    expiresAt: exp * 1000,
    claims: Object.freeze({ ...claims }),
  });
}

function firstName(claims: Claims, names: readonly string[]): string | undefined {
  const found = names
    .map((name) => claims[name])
    .find((value) => (typeof value === 'string' && value !== '') || Number.isSafeInteger(value));
  return found === undefined ? undefined : String(found);
}

/** Issuers write scopes as `scope` or `scp`, in one string or as an array. */
function grantedScopes(claims: Claims): string[] {
  return [claims.scope ?? claims.scp]
    .flat()
    .flatMap((entry) => (typeof entry === 'string' ? entry.split(' ') : []))
    .filter(Boolean);
}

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
  subject: "The access token's subject is not a single name. Ask for one that names one user or client.",
  tenant: "The access token's tenant is not a single name of its issuer's. Ask for one that names one tenant.",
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
  if (KIND_CLAIMS.some((name) => typeof claims[name] === 'string' && OTHER_KINDS.test(claims[name]))) return 'kind';
  if (typeof exp !== 'number' || !Number.isFinite(exp)) return 'endless';
  if (exp <= now) return 'expired';
  if (typeof nbf === 'number' && nbf > now + CLOCK_SKEW_SECONDS) return 'invalid';

  const subject = firstClaim(claims, ['sub']);
  const client = subject === undefined ? firstClaim(claims, ['client_id', 'azp']) : undefined;
  if (subject === undefined && client === undefined) return 'anonymous';
  if (!isName(subject ?? client)) return 'subject';
  const tenant = firstClaim(claims, rules.tenantClaim === undefined ? TENANT_CLAIMS : [rules.tenantClaim]);
  if (tenant !== undefined && !isName(tenant)) return 'tenant';
  const [issuer, ownName] = [iss as string, tenant?.toString()];
  const [mainIssuer, ...otherIssuers] = rules.issuers;
  // The main issuer's tenants keep their plain names, so it must not use a name that stands for another's.
  if (issuer === mainIssuer && otherIssuers.some((other) => ownName?.split('#')[0] === other)) return 'tenant';

  // Frozen, because every request with this token shares the one object.
  return Object.freeze({
    // A subject is unique only within its issuer and tenant.
    id: JSON.stringify([issuer, ownName, subject?.toString(), client?.toString()]),
    issuer,
    subject: subject?.toString(),
    tenant: issuer === mainIssuer ? ownName : ownName === undefined ? issuer : `${issuer}#${ownName}`,
    scopes: Object.freeze(withImplied(grantedScopes(claims), rules.implies)),
    expiresAt: exp * 1000,
    claims: Object.freeze({ ...claims }),
  });
}

/** The first of these claims that the token has. One with an odd value still counts, so that it can be refused. */
function firstClaim(claims: Claims, names: readonly string[]): NonNullable<unknown> | undefined {
  return names.map((name) => claims[name]).find((value) => value !== undefined && value !== null);
}

/** A number past 2^53 is no name: it has lost digits, and may now equal another. */
function isName(value: unknown): boolean {
  return (typeof value === 'string' && value !== '') || Number.isSafeInteger(value);
}

/** Issuers write scopes as `scope` or `scp`, in one string or as an array. */
function grantedScopes(claims: Claims): string[] {
  return [claims.scope ?? claims.scp]
    .flat()
    .flatMap((entry) => (typeof entry === 'string' ? entry.split(' ') : []))
    .filter(Boolean);
}

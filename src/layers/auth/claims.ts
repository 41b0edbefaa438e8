import type { Caller } from '../../core.ts';
import { fillTenant, isTemplate, sameIssuer, TOKEN_CLAIMS } from './common/index.ts';
import type { Flaw } from './flaws.ts';
import type { ScopeRules } from './scopes.ts';

/** What a token says: a JWT's payload, or an introspection response. */
export type Claims = Readonly<Record<string, unknown>>;

/** How far an issuer's clock may run ahead of ours. Expiry gets no such allowance. */
export const CLOCK_SKEW_SECONDS = 60;

const OTHER_KINDS = /^(refresh|offline|id)(_?token)?$/i;

/** An issuer whose tokens the server takes. */
export interface TrustedIssuer {
  /** As the operator named it. Clients and keys are found there. */
  readonly id: string;
  /** What its metadata and its tokens say. It may be a template, with a place for the tenant. */
  readonly published: string;
}

/** What the claims of every token are held to. */
export interface ClaimRules {
  readonly issuers: readonly TrustedIssuer[];
  readonly audience: string;
  readonly audienceFromClientId: readonly string[];
  readonly tenantClaim: string | undefined;
  readonly allowedTenants: readonly string[] | undefined;
  readonly scopes: ScopeRules;
}

/** A caller made from a token, which always has scopes, an expiry and claims. */
export type TokenCaller = Caller & Required<Pick<Caller, 'scopes' | 'expiresAt' | 'claims'>>;

/** The trusted issuer that some claims name, if any. A template counts only when filled with the token's own tenant. */
export function issuerOf(claims: Claims, rules: ClaimRules): TrustedIssuer | undefined {
  const names = (identifier: string | undefined) => identifier !== undefined && sameIssuer(identifier, claims.iss);
  return (
    // Of two spellings that the operator lists, each keeps its own callers.
    rules.issuers.find(({ published }) => published === claims.iss && !isTemplate(published)) ??
    rules.issuers.find((issuer) => names(fillTenant(issuer.published, tenantClaimOf(claims, issuer, rules))))
  );
}

/** Checks authentic claims, whichever verifier they came from, and makes the caller that they describe. */
export function callerOf(claims: Claims, rules: ClaimRules): TokenCaller | Flaw {
  if (claims.active !== undefined && claims.active !== true) return 'invalid';
  const trusted = issuerOf(claims, rules);
  if (!trusted) return 'issuer';
  const flaw = audienceFlaw(claims, rules) ?? validityFlaw(claims);
  if (flaw) return flaw;

  const subject = firstClaim(claims, ['sub']);
  const client = subject === undefined ? firstClaim(claims, TOKEN_CLAIMS.client) : undefined;
  if (subject === undefined && client === undefined) return 'anonymous';
  if (!isName(subject ?? client)) return 'subject';
  const claimed = tenantClaimOf(claims, trusted, rules);
  if (claimed !== undefined && !isName(claimed)) return 'tenant';
  const tenantAtIssuer = claimed?.toString();
  const [first, ...others] = rules.issuers;
  // The first issuer's tenants keep their plain names, so it must not use a name that stands for another issuer's.
  if (trusted === first && others.some(({ id }) => tenantAtIssuer?.split('#')[0] === id)) return 'tenant';
  const tenant = trusted === first ? tenantAtIssuer : [trusted.id, tenantAtIssuer].filter(Boolean).join('#');
  if (rules.allowedTenants?.some((allowed) => allowed === tenant) === false) return 'foreignTenant';
  const issuer = fillTenant(trusted.published, claimed);

  // Frozen, because every request with this token shares the one object.
  return Object.freeze({
    // A subject is unique only within its issuer and tenant.
    id: JSON.stringify([issuer, tenantAtIssuer, subject?.toString(), client?.toString()]),
    issuer,
    subject: subject?.toString(),
    tenant,
    scopes: Object.freeze(rules.scopes.granted(claims)),
    expiresAt: (claims.exp as number) * 1000,
    claims: Object.freeze({ ...claims }),
  });
}

/** A token that names an audience is judged by that alone, whichever client it was issued to. */
function audienceFlaw({ aud, client_id: client }: Claims, rules: ClaimRules): Flaw | undefined {
  if (aud === undefined) return rules.audienceFromClientId.includes(client as string) ? undefined : 'noAudience';
  return [aud].flat().includes(rules.audience) ? undefined : 'audience';
}

function validityFlaw(claims: Claims): Flaw | undefined {
  const { exp, nbf } = claims;
  const now = Date.now() / 1000;
  const kinds = TOKEN_CLAIMS.kind.map((name) => claims[name]);
  if (kinds.some((kind) => typeof kind === 'string' && OTHER_KINDS.test(kind))) return 'kind';
  if (typeof exp !== 'number' || !Number.isFinite(exp)) return 'endless';
  if (exp <= now) return 'expired';
  return typeof nbf === 'number' && nbf > now + CLOCK_SKEW_SECONDS ? 'invalid' : undefined;
}

function tenantClaimOf(claims: Claims, issuer: TrustedIssuer, rules: ClaimRules): NonNullable<unknown> | undefined {
  const usual = isTemplate(issuer.published) ? TOKEN_CLAIMS.directory : TOKEN_CLAIMS.tenant;
  return firstClaim(claims, rules.tenantClaim === undefined ? usual : [rules.tenantClaim]);
}

/** The first of these claims that the token has. One with an odd value still counts, so that it can be refused. */
function firstClaim(claims: Claims, names: readonly string[]): NonNullable<unknown> | undefined {
  return names.map((name) => claims[name]).find((value) => value !== undefined && value !== null);
}

/** A number past 2^53 is no name: it has lost digits, and may now equal another. */
function isName(value: unknown): boolean {
  return (typeof value === 'string' && value !== '') || Number.isSafeInteger(value);
}

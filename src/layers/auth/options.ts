import type { MaybePromise } from '../../core.ts';
import { quote } from '../../extend.ts';
import type { ClaimRules, Claims, TrustedIssuer } from './claims.ts';
import { checkOptions, ISSUER_WIDE_SCOPES, isLoopback, isTemplate, type OptionKinds } from './common/index.ts';
import { OPENID_SCOPES, type ScopeOptions, ScopeRules } from './scopes.ts';

/** Who may call a server, and how that is checked. */
export interface ProtectOptions extends ScopeOptions {
  /** The server's public URL, as clients reach it. Tokens must name it as their audience. */
  resource: string;
  /** The authorization server's issuer identifier, or several. Only the first one's tenants go by their plain names. */
  issuer: string | readonly string[];
  /**
   * The identifier in the issuer's metadata and tokens, where that is not `issuer`. `{tenantid}` in it must be the
   * token's own tenant, as in `https://login.microsoftonline.com/{tenantid}/v2.0`.
   */
  publishedIssuer?: string;
  /** The audience to require in place of `resource`, for an issuer that gives APIs names of its own. */
  audience?: string;
  /** The clients whose tokens may lack an audience. It needs `scopes`, which then show that a token is for this server. */
  audienceFromClientId?: readonly string[];
  /** Scopes that every request needs. */
  scopes?: readonly string[];
  /** Scopes for the metadata to list. Default: `scopes`. */
  scopesSupported?: readonly string[];
  /** Where the keys are. Default: what the issuer's metadata says. */
  jwksUri?: string;
  /**
   * Verifies a token in place of the JWKS, by introspection for instance. Returns its claims, or nothing for a bad
   * token; throws when it cannot tell. `iss`, `aud` and `exp` are still checked.
   */
  verify?: (token: string) => MaybePromise<Claims | undefined>;
  /** The claim that names the tenant. Default: the first of `tenant`, `tenant_id`, `tid` and `org_id`. */
  tenantClaim?: string;
  /** The only tenants that may call, as `caller.tenant` names them. Default: all. */
  allowedTenants?: readonly string[];
  /** Refuses tokens that are not bound to a key with DPoP. */
  requireDpop?: boolean;
  /** How long a verified token is trusted without a new check, in milliseconds; never past its expiry. Default: 60 s. */
  cacheTime?: number;
  /** How many verified tokens are remembered. Default: 10,000. */
  cacheSize?: number;
  /** Further members of the protected-resource metadata, such as `resource_name`. */
  metadata?: Readonly<Record<string, unknown>>;
  /** Fetches the issuer's metadata and keys. Default: the global `fetch`. */
  fetch?: typeof fetch;
}

const OPTION_KINDS: OptionKinds<ProtectOptions> = {
  resource: 'string',
  issuer: 'any',
  publishedIssuer: 'string',
  audience: 'string',
  audienceFromClientId: 'array',
  scopes: 'array',
  scopesSupported: 'array',
  implies: 'object',
  scopeClaims: 'array',
  scopePrefix: 'string',
  jwksUri: 'string',
  verify: 'function',
  tenantClaim: 'string',
  allowedTenants: 'array',
  requireDpop: 'boolean',
  cacheTime: 'number',
  cacheSize: 'number',
  metadata: 'object',
  fetch: 'function',
};

/** Checks the options, and gives what they ask of a token's claims. */
export function claimRulesOf(options: ProtectOptions): ClaimRules {
  checkOptions('protect', options, OPTION_KINDS);
  const { audience = options.resource, audienceFromClientId = [], tenantClaim, allowedTenants } = options;
  const names = [...audienceFromClientId, ...(allowedTenants ?? []), ...(options.scopeClaims ?? [])];
  if (names.some((name) => typeof name !== 'string' || name === '')) {
    throw new TypeError('audienceFromClientId, allowedTenants and scopeClaims may hold only non-empty strings');
  }
  if (audienceFromClientId.length > 0 && !options.scopes?.some(isOwnScope)) {
    throw new TypeError(
      "audienceFromClientId needs a scope of this server's own in scopes. Without one, it would let in the tokens " +
        'that those clients get for other services',
    );
  }
  const scopes = new ScopeRules(options);
  return { issuers: issuersOf(options), audience, audienceFromClientId, tenantClaim, allowedTenants, scopes };
}

/** Parses an HTTP or HTTPS URL without a fragment. `name` says in an error where it came from. */
export function httpUrl(name: string, value: unknown): URL {
  if (typeof value === 'string' && /^https?:\/\/[^\s#]+$/i.test(value) && URL.canParse(value)) return new URL(value);
  throw new TypeError(`${name} must be an absolute HTTP(S) URL without spaces or a fragment, not ${quote(value)}`);
}

/** Parses a URL that keys are trusted from: whoever could alter its answers could forge tokens. */
export function secureUrl(name: string, value: unknown): URL {
  const url = httpUrl(name, value);
  if (url.protocol === 'https:' || isLoopback(url)) return url;
  throw new TypeError(`${name} must use HTTPS, except on loopback: ${quote(value)}`);
}

function issuersOf({ issuer, publishedIssuer, jwksUri }: ProtectOptions): TrustedIssuer[] {
  const ids = [issuer].flat();
  if (ids.length === 0) throw new TypeError('issuer must name at least one authorization server');
  if (ids.length > 1 && (jwksUri ?? publishedIssuer) !== undefined) {
    throw new TypeError('jwksUri and publishedIssuer go with one issuer: with several, each speaks for itself');
  }
  if (publishedIssuer !== undefined) secureUrl('publishedIssuer', publishedIssuer);
  return ids.map((id) => {
    secureUrl('issuer', id);
    if (isTemplate(id)) throw new TypeError(`issuer must be a real address. Give ${quote(id)} as publishedIssuer`);
    return { id, published: publishedIssuer ?? id };
  });
}

function isOwnScope(scope: string): boolean {
  return !OPENID_SCOPES.includes(scope) && !ISSUER_WIDE_SCOPES.includes(scope);
}

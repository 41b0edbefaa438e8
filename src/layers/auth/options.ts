import type { MaybePromise } from '../../core.ts';
import { quote } from '../../extend.ts';
import type { Claims } from './claims.ts';

/** Who may call a server, and how that is checked. */
export interface ProtectOptions {
  /** The server's public URL, as clients reach it. Tokens must name it as their audience. */
  resource: string;
  /** The authorization server's issuer identifier, exactly as it publishes it, or several. */
  issuer: string | readonly string[];
  /** The audience to require in place of `resource`, for an issuer that gives APIs names of its own. */
  audience?: string;
  /** Scopes that every request needs. */
  scopes?: readonly string[];
  /** Scopes for the metadata to list. Default: `scopes`. */
  scopesSupported?: readonly string[];
  /** The narrower scopes that each broader one includes, directly or through another. */
  implies?: Readonly<Record<string, readonly string[]>>;
  /** Where the keys are. Default: what the issuer's metadata says. */
  jwksUri?: string;
  /**
   * Verifies a token in place of the JWKS, by introspection for instance. Returns its claims, or nothing for a bad
   * token; throws when it cannot tell. `iss`, `aud` and `exp` are still checked.
   */
  verify?: (token: string) => MaybePromise<Claims | undefined>;
  /** The claim that names the tenant. Default: the first of `tenant`, `tenant_id`, `tid` and `org_id`. */
  tenantClaim?: string;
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

const LOOPBACK_HOST = /^(localhost|.+\.localhost|127(\.\d+){3}|\[::1\])$/;

/** Parses an HTTP or HTTPS URL without a fragment. `name` says in an error where it came from. */
export function httpUrl(name: string, value: unknown): URL {
  if (typeof value === 'string' && /^https?:\/\/[^\s#]+$/i.test(value) && URL.canParse(value)) return new URL(value);
  throw new TypeError(`${name} must be an absolute HTTP(S) URL without spaces or a fragment, not ${quote(value)}`);
}

/** Parses a URL that keys are trusted from: whoever could alter its answers could forge tokens. */
export function secureUrl(name: string, value: unknown): URL {
  const url = httpUrl(name, value);
  if (url.protocol === 'https:' || LOOPBACK_HOST.test(url.hostname)) return url;
  throw new TypeError(`${name} must use HTTPS, except on loopback: ${quote(value)}`);
}

/** The issuers as a list, each one checked. */
export function issuersOf(options: ProtectOptions): readonly string[] {
  const issuers = [options.issuer].flat();
  if (issuers.length === 0) throw new TypeError('issuer must name at least one authorization server');
  if (issuers.length > 1 && options.jwksUri !== undefined) {
    throw new TypeError('jwksUri goes with one issuer: with several, each is asked for its own keys');
  }
  for (const issuer of issuers) secureUrl('issuer', issuer);
  return issuers;
}

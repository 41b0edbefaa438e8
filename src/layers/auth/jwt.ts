import {
  base64url,
  calculateJwkThumbprint,
  createRemoteJWKSet,
  customFetch,
  decodeJwt,
  EmbeddedJWK,
  type JWTVerifyGetKey,
  type JWTVerifyOptions,
  jwtVerify,
} from 'jose';
import { messageOf } from '../../extend.ts';
import { CLOCK_SKEW_SECONDS, type ClaimRules, type Claims, issuerOf, type TrustedIssuer } from './claims.ts';
import { fitsTemplate, isTemplate, Turns } from './common/index.ts';
import type { Flaw } from './flaws.ts';
import { findJwksUri, pausingAfterFailure } from './issuer.ts';

/** Asymmetric only: with a symmetric algorithm, a public key would be enough to sign. */
export const ALGORITHMS = 'ES256 ES384 ES512 RS256 RS384 RS512 PS256 PS384 PS512 EdDSA Ed25519'.split(' ');

/** How old a DPoP proof may be. */
export const PROOF_LIFETIME_SECONDS = 300;

/** An unknown key id has the keys fetched again, but no more often than this. */
const REFETCH_PAUSE_MS = 2000;

const TOKEN_CHECKS: JWTVerifyOptions = { algorithms: ALGORITHMS, clockTolerance: CLOCK_SKEW_SECONDS };
const SEVERAL_KEYS = 'ERR_JWKS_MULTIPLE_MATCHING_KEYS';
const NO_SINGLE_KEY: unknown[] = ['ERR_JWKS_NO_MATCHING_KEY', SEVERAL_KEYS];
const KEYS_UNAVAILABLE = 'KEYS_UNAVAILABLE';

type KeySet = ReturnType<typeof createRemoteJWKSet>;

const codeOf = (error: unknown): unknown => (error as { code?: unknown } | undefined)?.code;

/** Verifies signatures against the issuers' published keys. It throws only when those cannot be had. */
export function jwtVerifier(
  rules: ClaimRules,
  jwksUri: URL | undefined,
  send: typeof fetch,
): (token: string) => Promise<Claims | Flaw> {
  const keysByIssuer = new Map(rules.issuers.map((issuer) => [issuer, issuerKeys(issuer, jwksUri, send)]));
  return async (token) => {
    if (token.split('.').length !== 3) return 'opaque';
    try {
      // The unverified claims only choose among the configured issuers.
      const claims = decodeJwt(token);
      const issuer = issuerOf(claims, rules);
      const keysFor = issuer && keysByIssuer.get(issuer);
      return keysFor ? await verifiedClaims(token, keysFor(claims.iss as string)) : 'issuer';
    } catch (error) {
      if (codeOf(error) === KEYS_UNAVAILABLE) throw error;
      return codeOf(error) === 'ERR_JWT_EXPIRED' ? 'expired' : 'invalid';
    }
  };
}

async function verifiedClaims(token: string, keys: JWTVerifyGetKey): Promise<Claims> {
  try {
    return (await jwtVerify(token, keys, TOKEN_CHECKS)).payload;
  } catch (error) {
    if (codeOf(error) !== SEVERAL_KEYS) throw error;
    // During a rotation, a token without a key id may be signed with any of the keys.
    for await (const key of error as AsyncIterable<Awaited<ReturnType<JWTVerifyGetKey>>>) {
      try {
        return (await jwtVerify(token, key, TOKEN_CHECKS)).payload;
      } catch (failure) {
        if (codeOf(failure) !== 'ERR_JWS_SIGNATURE_VERIFICATION_FAILED') throw failure;
      }
    }
    throw error;
  }
}

/** An issuer's keys, for a token that gives `iss` as its issuer. */
function issuerKeys(
  issuer: TrustedIssuer,
  jwksUri: URL | undefined,
  send: typeof fetch,
): (iss: string) => JWTVerifyGetKey {
  const sendGently = pausingAfterFailure(send);
  const discovery = new Turns();
  let keySet: KeySet | undefined;

  async function locate(): Promise<KeySet> {
    const url = jwksUri ?? (await findJwksUri(issuer, sendGently));
    // On workerd, jose has each request fetch the keys for itself.
    keySet = createRemoteJWKSet(url, { cooldownDuration: REFETCH_PAUSE_MS, [customFetch]: sendGently });
    return keySet;
  }

  return (iss) => async (header, token) => {
    const keys = keySet ?? (await discovery.shared('keys', locate).catch(unavailable));
    const [found] = await Promise.allSettled([keys(header, token)]);
    if (found.status === 'rejected' && !NO_SINGLE_KEY.includes(codeOf(found.reason))) unavailable(found.reason);
    if (isTemplate(issuer.published) && !maySignFor(iss, keys, header.kid)) throw new Error("Another tenant's key");
    if (found.status === 'rejected') throw found.reason;
    return found.value;
  };

  function unavailable(cause: unknown): never {
    const message = `The keys of ${issuer.id} are unavailable, so no token can be verified: ${messageOf(cause)}`;
    throw Object.assign(new Error(message, { cause }), { code: KEYS_UNAVAILABLE });
  }
}

/** In a set that serves many tenants, a key may have an `issuer` of its own, which is the only one that it signs for. */
function maySignFor(iss: string, keys: KeySet, keyId: string | undefined): boolean {
  const candidates: { kid?: string; issuer?: unknown }[] = keys.jwks()?.keys ?? [];
  return candidates
    .filter(({ kid }) => keyId === undefined || kid === keyId)
    .every(({ issuer }) => typeof issuer !== 'string' || fitsTemplate(issuer, iss));
}

/** The claims of a fresh DPoP proof for this token, signed by the key with this thumbprint; otherwise nothing. */
export async function verifyProof(proof: string, token: string, thumbprint: string): Promise<Claims | undefined> {
  try {
    const { payload, protectedHeader } = await jwtVerify(proof, EmbeddedJWK, {
      ...TOKEN_CHECKS,
      typ: 'dpop+jwt',
      maxTokenAge: PROOF_LIFETIME_SECONDS - CLOCK_SKEW_SECONDS,
    });
    const signer = await calculateJwkThumbprint(protectedHeader.jwk ?? {});
    return signer === thumbprint && payload.ath === (await digest(token)) ? payload : undefined;
  } catch {
    return undefined;
  }
}

/** The SHA-256 of a text, in base64url. */
export async function digest(text: string): Promise<string> {
  return base64url.encode(new Uint8Array(await crypto.subtle.digest('SHA-256', new TextEncoder().encode(text))));
}

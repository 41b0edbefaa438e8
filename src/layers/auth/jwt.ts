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
import { CLOCK_SKEW_SECONDS, type Claims, type Flaw } from './claims.ts';
import { findJwksUri, pausingAfterFailure } from './issuer.ts';

/** Asymmetric only: with a symmetric algorithm, a public key would be enough to sign. */
export const ALGORITHMS = 'ES256 ES384 ES512 RS256 RS384 RS512 PS256 PS384 PS512 EdDSA Ed25519'.split(' ');

/** How old a DPoP proof may be. */
export const PROOF_LIFETIME_SECONDS = 300;

/** An unknown key id has the keys fetched again, but no more often than this. */
const REFETCH_PAUSE_MS = 2000;

const TOKEN_CHECKS: JWTVerifyOptions = { algorithms: ALGORITHMS, clockTolerance: CLOCK_SKEW_SECONDS };
const SEVERAL_KEYS = 'ERR_JWKS_MULTIPLE_MATCHING_KEYS';
const KEYS_UNAVAILABLE = 'KEYS_UNAVAILABLE';

const codeOf = (error: unknown): unknown => (error as { code?: unknown } | undefined)?.code;

/** Verifies signatures against the issuers' published keys. It throws only when those cannot be had. */
export function jwtVerifier(
  issuers: readonly string[],
  jwksUri: URL | undefined,
  send: typeof fetch,
): (token: string) => Promise<Claims | Flaw> {
  const keysByIssuer = new Map(issuers.map((issuer) => [issuer, issuerKeys(issuer, jwksUri, send)]));
  return async (token) => {
    try {
      // The unverified issuer only chooses among the configured ones.
      const keys = keysByIssuer.get(decodeJwt(token).iss ?? '');
      return keys ? await verifiedClaims(token, keys) : 'issuer';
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

function issuerKeys(issuer: string, jwksUri: URL | undefined, send: typeof fetch): JWTVerifyGetKey {
  const sendGently = pausingAfterFailure(send);
  const locate = async (): Promise<JWTVerifyGetKey> =>
    createRemoteJWKSet(jwksUri ?? (await findJwksUri(issuer, sendGently)), {
      cooldownDuration: REFETCH_PAUSE_MS,
      [customFetch]: sendGently,
    });
  let located: Promise<JWTVerifyGetKey> | undefined;

  return async (header, token) => {
    located ??= locate().catch((error) => {
      located = undefined;
      throw error;
    });
    try {
      return await (await located)(header, token);
    } catch (cause) {
      if (codeOf(cause) === 'ERR_JWKS_NO_MATCHING_KEY' || codeOf(cause) === SEVERAL_KEYS) throw cause;
      const message = `The keys of ${issuer} are unavailable, so no token can be verified: ${messageOf(cause)}`;
      throw Object.assign(new Error(message, { cause }), { code: KEYS_UNAVAILABLE });
    }
  };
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

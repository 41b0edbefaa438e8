import { isObject, quote } from '../../extend.ts';
import type { TrustedIssuer } from './claims.ts';
import { metadataPlaces, sameIssuer } from './common/index.ts';
import { secureUrl } from './options.ts';

const TIMEOUT_MS = 5000;
const PAUSE_MS = 1000;

/** Reads `jwks_uri` from an issuer's OAuth or OpenID Connect metadata. */
export async function findJwksUri({ id, published }: TrustedIssuer, send: typeof fetch): Promise<URL> {
  let problem = 'it publishes no metadata with a jwks_uri; set jwksUri or verify';
  for (const place of metadataPlaces(id)) {
    const response = await send(place, { redirect: 'manual', signal: AbortSignal.timeout(TIMEOUT_MS) });
    const metadata: unknown = await response.json().catch(() => undefined);
    if (!response.ok || !isObject(metadata) || metadata.jwks_uri === undefined) continue;
    if (sameIssuer(published, metadata.issuer) || sameIssuer(id, metadata.issuer))
      return secureUrl('jwks_uri', metadata.jwks_uri);
    problem = `its metadata gives the issuer as ${quote(metadata.issuer)}; set issuer or publishedIssuer to that`;
  }
  throw new Error(problem);
}

/** A fetch that repeats its last failure for a moment, so that our traffic is not passed on to an issuer in trouble. */
export function pausingAfterFailure(send: typeof fetch): typeof fetch {
  let failure: unknown;
  let pausedUntil = 0;
  return async (url, init) => {
    if (Date.now() < pausedUntil) throw failure;
    try {
      const response = await send(url, init);
      if (response.status < 500 && response.status !== 429) return response;
      await response.body?.cancel();
      throw new Error(`${url} answered HTTP ${response.status}`);
    } catch (error) {
      failure = error;
      pausedUntil = Date.now() + PAUSE_MS;
      throw error;
    }
  };
}

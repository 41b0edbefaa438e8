import { isObject, quote } from '../../extend.ts';
import { secureUrl } from './options.ts';

const TIMEOUT_MS = 5000;
const PAUSE_MS = 1000;

/** Reads `jwks_uri` from an issuer's OAuth or OpenID Connect metadata. */
export async function findJwksUri(issuer: string, send: typeof fetch): Promise<URL> {
  const { origin, pathname } = new URL(issuer);
  const tenant = pathname.replace(/\/$/, '');
  const places = new Set([
    `${origin}/.well-known/oauth-authorization-server${tenant}`,
    `${origin}/.well-known/openid-configuration${tenant}`,
    `${origin}${tenant}/.well-known/openid-configuration`,
  ]);
  let problem = 'it publishes no metadata with a jwks_uri; set jwksUri or verify';
  for (const place of places) {
    const response = await send(place, { redirect: 'manual', signal: AbortSignal.timeout(TIMEOUT_MS) });
    const metadata: unknown = await response.json().catch(() => undefined);
    if (!response.ok || !isObject(metadata) || metadata.jwks_uri === undefined) continue;
    if (metadata.issuer === issuer) return secureUrl('jwks_uri', metadata.jwks_uri);
    problem = `its metadata gives the issuer as ${quote(metadata.issuer)}; set issuer to exactly that`;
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

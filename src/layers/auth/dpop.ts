import type { HttpRequest } from '../../core.ts';
import { CLOCK_SKEW_SECONDS } from './claims.ts';
import { pathOf } from './common/index.ts';
import { ExpiringMap } from './expiring-map.ts';
import { digest, PROOF_LIFETIME_SECONDS, verifyProof } from './jwt.ts';

const REMEMBERED_PROOFS = 200_000;
const REMEMBER_FOR_MS = (PROOF_LIFETIME_SECONDS + CLOCK_SKEW_SECONDS) * 1000;

/** Says whether a request proves that its sender holds the key that its token is bound to (RFC 9449). */
export type ProofCheck = (request: HttpRequest, token: string, thumbprint: string) => Promise<boolean>;

/** Checks DPoP proofs for one resource, and takes each proof once. */
export function proofCheck(resource: URL): ProofCheck {
  const used = new ExpiringMap<true>(REMEMBERED_PROOFS);
  // Behind a proxy, the request's own host and path are not those that the client saw.
  const target = endpointOf(resource);

  return async (request, token, thumbprint) => {
    const { htm, htu, jti } = (await verifyProof(request.header('dpop') ?? '', token, thumbprint)) ?? {};
    if (htm !== request.method || typeof jti !== 'string' || typeof htu !== 'string' || !URL.canParse(htu))
      return false;
    const named = endpointOf(new URL(htu));
    if (named !== target && named !== endpointOf({ origin: resource.origin, pathname: request.path })) return false;
    const key = await digest(thumbprint + jti);
    if (used.get(key)) return false;
    used.set(key, true, Date.now() + REMEMBER_FOR_MS);
    return true;
  };
}

function endpointOf(url: Pick<URL, 'origin' | 'pathname'>): string {
  return url.origin + pathOf(url);
}

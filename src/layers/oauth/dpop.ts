import type { AuthorizedRequest } from '../../core.ts';
import type { Issuer } from './discovery.ts';
import {
  allowInsecureRequests,
  customFetch,
  DPoP,
  type DPoPHandle,
  generateKeyPair,
  type JWK,
  modifyAssertion,
  protectedResourceRequest,
} from './library.ts';
import { problem, shown } from './problem.ts';

const ALGORITHM = 'ES256';
const CURVE = { name: 'ECDSA', namedCurve: 'P-256' };

/** A new private key for proofs, in a form that can be stored beside the tokens bound to it. */
export async function newDpopKey(issuer: Issuer): Promise<JWK> {
  if (issuer.dpopAlgorithms?.includes(ALGORITHM) === false) {
    throw problem(`${shown(issuer.id)} does not take DPoP proofs signed with ${ALGORITHM}. Tell its operator.`);
  }
  const { privateKey } = await generateKeyPair(ALGORITHM, { extractable: true });
  const { kty, crv, x, y, d } = await crypto.subtle.exportKey('jwk', privateKey);
  return { kty, crv, x, y, d };
}

/** Signs proofs with a stored key. `nonce` gives the one that the receiver last sent. */
export async function dpopSigner(key: JWK, nonce: () => string | undefined): Promise<DPoPHandle> {
  const { d: _private, ...publicPart } = key;
  const keyPair = {
    privateKey: await crypto.subtle.importKey('jwk', key, CURVE, false, ['sign']),
    publicKey: await crypto.subtle.importKey('jwk', publicPart, CURVE, true, ['verify']),
  };
  return DPoP({}, keyPair, {
    [modifyAssertion](_header, payload) {
      payload.nonce = nonce();
    },
  });
}

/** The headers that present a bound token. The library signs only requests that it sends, so we catch one on its way. */
export async function dpopHeaders(
  signer: DPoPHandle,
  token: string,
  { method, url }: AuthorizedRequest,
): Promise<Record<string, string>> {
  let proof = '';
  await protectedResourceRequest(token, method, new URL(url), undefined, null, {
    DPoP: signer,
    [allowInsecureRequests]: true,
    async [customFetch](_url, { headers }) {
      proof = headers.dpop ?? '';
      return new Response();
    },
  });
  return { authorization: `DPoP ${token}`, dpop: proof };
}

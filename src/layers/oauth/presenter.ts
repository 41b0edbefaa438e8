import type { AuthorizedRequest, MaybePromise } from '../../core.ts';
import { dpopHeaders, dpopSigner } from './dpop.ts';
import type { DPoPHandle } from './library.ts';
import type { Tokens } from './tokens.ts';

/** The headers of one request. */
export type RequestHeaders = Readonly<Record<string, string>>;

/** Gives each request its credentials. */
export type Presenter = (request: AuthorizedRequest) => MaybePromise<RequestHeaders>;

/** Presents tokens as their type asks: a constant header for a bearer token, a new proof each time for a bound one. */
export function presenterOf(tokens: Tokens | undefined, nonce: () => string | undefined): Presenter {
  if (!tokens?.bound || !tokens.dpopKey) {
    const headers: RequestHeaders = tokens ? { authorization: `Bearer ${tokens.accessToken}` } : {};
    return () => headers;
  }
  const { dpopKey, accessToken } = tokens;
  let signer: DPoPHandle | undefined;
  return async (request) => {
    signer ??= await dpopSigner(dpopKey, nonce);
    return dpopHeaders(signer, accessToken, request);
  };
}

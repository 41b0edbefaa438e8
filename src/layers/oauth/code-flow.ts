import { messageOf } from '../../extend.ts';
import {
  calculatePKCECodeChallenge,
  generateRandomCodeVerifier,
  generateRandomState,
  validateAuthResponse,
} from './library.ts';
import type { Network } from './network.ts';
import { describeRefusal, oauthErrorOf, problem, shown } from './problem.ts';
import type { OAuthClient } from './token-endpoint.ts';
import { type Order, redeem, type Tokens, union } from './tokens.ts';

/** An authorization request that waits for its answer. It is JSON, so another process can take it up. */
export interface Flow {
  readonly order: Order;
  /** Where the user goes. */
  readonly url: string;
  readonly state: string;
  readonly verifier: string;
  readonly redirectUri: string;
}

/** The issuer's authorization endpoint, provided that a code from it would be safe. */
export function authorizationEndpointOf({ authority: { issuer } }: Order): string {
  if (issuer.authorizationEndpoint && issuer.supportsPkce) return issuer.authorizationEndpoint;
  const lack = issuer.authorizationEndpoint ? 'PKCE with S256' : 'an authorization endpoint';
  throw problem(`${shown(issuer.id)} does not announce ${lack}, so no user can sign in safely. Tell its operator.`);
}

/** Makes an authorization request with PKCE. */
export async function beginFlow(order: Order, clientId: string, redirectUri: string): Promise<Flow> {
  const { issuer, resource } = order.authority;
  const [state, verifier] = [generateRandomState(), generateRandomCodeVerifier()];
  // On its own, offline_access would replace the issuer's default scopes.
  const offline = issuer.supportsOfflineAccess && order.scopes.length > 0;
  const url = new URL(authorizationEndpointOf(order));
  const parameters = {
    response_type: 'code',
    client_id: clientId,
    redirect_uri: redirectUri,
    state,
    code_challenge: await calculatePKCECodeChallenge(verifier),
    code_challenge_method: 'S256',
    resource,
    scope: union(order.scopes, offline ? ['offline_access'] : []).join(' '),
    // OpenID Connect ignores offline_access without it.
    prompt: offline ? 'consent' : '',
  };
  for (const [name, value] of Object.entries(parameters)) if (value) url.searchParams.set(name, value);
  return { order, url: url.href, state, verifier, redirectUri };
}

/** The parameters of a callback, given as a whole URL or as the path and query that a server sees. */
export function callbackParameters(callback: string | URL): URLSearchParams {
  return new URLSearchParams(/\?([^#]*)/.exec(String(callback).trim())?.[1]);
}

/** Checks a callback's `state` and `iss`, and only then believes its error or redeems its code. */
export function finishFlow(
  network: Network,
  flow: Flow,
  client: OAuthClient,
  callback: URLSearchParams,
): Promise<Tokens> {
  const { issuer } = flow.order.authority;
  const server = { issuer: issuer.id, authorization_response_iss_parameter_supported: issuer.sendsIss };
  try {
    validateAuthResponse(server, { client_id: client.clientId }, callback, flow.state);
  } catch (error) {
    const { error: code, error_description: description } = error as { error?: string; error_description?: string };
    if (code === undefined) throw problem(`The sign-in's answer was discarded: ${messageOf(error)}. Sign in again.`);
    const oauthError = oauthErrorOf(code);
    throw problem(`The sign-in ended with ${describeRefusal(code, description, [])}. Sign in again.`, { oauthError });
  }
  const code = callback.get('code');
  if (!code) throw problem("The sign-in's answer has no code. Sign in again.");
  const grant = { code, code_verifier: flow.verifier, redirect_uri: flow.redirectUri };
  return redeem(network, flow.order, client, 'authorization_code', grant);
}

import { messageOf } from '../../extend.ts';
import { adviceOn, fitsTemplate } from '../auth/common/index.ts';
import {
  calculatePKCECodeChallenge,
  generateRandomCodeVerifier,
  generateRandomState,
  validateAuthResponse,
} from './library.ts';
import type { Network } from './network.ts';
import type { OAuthClient, ProviderOptions } from './options.ts';
import { describeRefusal, oauthErrorOf, problem, shown } from './problem.ts';
import { type Order, redeem, type Tokens, union } from './tokens.ts';

const OFFLINE = 'offline_access';

/** An authorization request that waits for its answer. It is JSON, so another process can take it up. */
export interface Flow {
  readonly order: Order;
  /** Where the user goes. */
  readonly url: string;
  readonly state: string;
  readonly verifier: string;
  readonly redirectUri: string;
}

/**
 * Throws unless a code from this issuer would be safe. One that the user has named need not announce PKCE: some have it
 * and do not say so. One that lists its methods without S256 is always refused.
 */
export function checkCodeFlow({ authority: { issuer } }: Order, isNamedByUser: boolean): void {
  if (issuer.authorizationEndpoint && (issuer.supportsPkce ?? isNamedByUser)) return;
  const lack = issuer.authorizationEndpoint ? 'PKCE with S256' : 'an authorization endpoint';
  const advice =
    issuer.authorizationEndpoint && issuer.supportsPkce === undefined
      ? 'If you know that it has PKCE, register there and pass the option client, which names it as the issuer.'
      : 'Tell its operator.';
  throw problem(`${shown(issuer.id)} does not announce ${lack}, so no user can sign in safely. ${advice}`);
}

/** Makes an authorization request with PKCE, for an order that has passed {@link checkCodeFlow}. */
export async function beginFlow(
  order: Order,
  clientId: string,
  redirectUri: string,
  { authorizationParameters, exactScopes, sendResource }: ProviderOptions,
): Promise<Flow> {
  const { issuer, resource } = order.authority;
  const [state, verifier] = [generateRandomState(), generateRandomCodeVerifier()];
  // On its own, offline_access would replace the issuer's default scopes.
  const addOffline = issuer.supportsOfflineAccess && order.scopes.length > 0 && !exactScopes;
  const scopes = union(order.scopes, addOffline ? [OFFLINE] : []);
  // OpenID Connect ignores offline_access without a consent screen. Other issuers would show one for nothing.
  const needsConsent = scopes.includes(OFFLINE) && (scopes.includes('openid') || order.needsConsent);
  const url = new URL(issuer.authorizationEndpoint as string);
  const parameters = {
    response_type: 'code',
    client_id: clientId,
    redirect_uri: redirectUri,
    state,
    code_challenge: await calculatePKCECodeChallenge(verifier),
    code_challenge_method: 'S256',
    resource: sendResource === false ? '' : resource,
    scope: scopes.join(' '),
    prompt: needsConsent && issuer.supportsConsentPrompt !== false ? 'consent' : '',
    ...authorizationParameters,
  };
  for (const [name, value] of Object.entries(parameters)) if (value) url.searchParams.set(name, value);
  return { order, url: url.href, state, verifier, redirectUri };
}

/** The parameters of a callback, given as a whole URL or as the path and query that a server sees. */
export function callbackParameters(callback: string | URL): URLSearchParams {
  return new URLSearchParams(/\?([^#]*)/.exec(String(callback).trim())?.[1]);
}

/** Checks a callback's `state` and `iss`, and only then believes its error or redeems its code. */
export async function finishFlow(
  network: Network,
  flow: Flow,
  client: OAuthClient,
  callback: URLSearchParams,
): Promise<Tokens> {
  const { issuer } = flow.order.authority;
  const iss = callback.get('iss') ?? '';
  const expected = issuer.published !== undefined && fitsTemplate(issuer.published, iss) ? iss : issuer.id;
  const server = { issuer: expected, authorization_response_iss_parameter_supported: issuer.sendsIss };
  try {
    validateAuthResponse(server, { client_id: client.clientId }, callback, flow.state);
  } catch (error) {
    const { error: code, error_description: description } = error as { error?: string; error_description?: string };
    if (code === undefined) throw problem(`The sign-in's answer was discarded: ${messageOf(error)}. Sign in again.`);
    const oauthError = oauthErrorOf(code);
    const advice = adviceOn(code, description) ?? 'Sign in again.';
    throw problem(`The sign-in ended with ${describeRefusal(code, description, [])}. ${advice}`, { oauthError });
  }
  const code = callback.get('code');
  if (!code) throw problem("The sign-in's answer has no code. Sign in again.");
  const grant = { code, code_verifier: flow.verifier, redirect_uri: flow.redirectUri };
  const tokens = await redeem(network, flow.order, client, 'authorization_code', grant);
  const asked = new URL(flow.url).searchParams.get('scope')?.split(' ') ?? [];
  return asked.includes(OFFLINE) && !tokens.refreshToken ? { ...tokens, needsConsent: true } : tokens;
}

import type { JsonObject } from '../../core.ts';
import { adviceOn, PASSING_ERRORS } from '../auth/common/index.ts';
import { authenticationOf } from './client-auth.ts';
import type { Issuer } from './discovery.ts';
import { dpopSigner } from './dpop.ts';
import { allowInsecureRequests, customFetch, genericTokenEndpointRequest, type JWK } from './library.ts';
import type { Network, Reply } from './network.ts';
import type { OAuthClient } from './options.ts';
import { describeRefusal, oauthErrorOf, problem, shown } from './problem.ts';

/** One request for a token. */
export interface TokenRequest {
  readonly issuer: Issuer;
  readonly client: OAuthClient | undefined;
  readonly grantType: string;
  /** Empty ones are left out. */
  readonly parameters: Readonly<Record<string, string>>;
  readonly dpopKey?: JWK | undefined;
}

/** What a token endpoint has issued. */
export interface TokenReply {
  readonly accessToken: string;
  /** In lower case. */
  readonly tokenType: string;
  readonly refreshToken: string | undefined;
  /** 0 where the issuer does not say. */
  readonly lifetimeSeconds: number;
  readonly scopes: readonly string[];
  /** What a token exchange has issued. */
  readonly issuedTokenType: unknown;
}

const SECRET_PARAMETERS = [
  'token',
  'code',
  'code_verifier',
  'refresh_token',
  'assertion',
  'subject_token',
  'client_assertion',
];
const OAUTH_ERROR = /^(invalid_|unauthorized_client$|unsupported_|access_denied$)|_required$/;

/** Asks a token endpoint. The only request that it repeats is one that lacked a DPoP nonce. */
export async function requestToken(network: Network, request: TokenRequest): Promise<TokenReply> {
  const { issuer, client, grantType, dpopKey } = request;
  const server = { issuer: issuer.id, token_endpoint: issuer.tokenEndpoint };
  // The library wants an id even where none is sent.
  const identity = { client_id: client?.clientId ?? '-' };
  const parameters = Object.entries(request.parameters).filter(([, value]) => value);
  const secrets = [client?.clientSecret];
  let reply: Reply | undefined;
  const signer = dpopKey && (await dpopSigner(dpopKey, () => reply?.headers.get('dpop-nonce') ?? undefined));

  const authentication = authenticationOf(client, issuer, issuer.tokenEndpoint);
  const ask = () =>
    genericTokenEndpointRequest(server, identity, authentication, grantType, parameters, {
      DPoP: signer,
      // Our own rules on URLs have been applied, and they allow loopback.
      [allowInsecureRequests]: true,
      async [customFetch](url, { method, headers, body }) {
        secrets.push(...secretsIn(headers, body));
        reply = await network.send(url, { method, headers, body: body.toString() });
        return new Response();
      },
    });
  await ask();
  if (signer && reply?.body?.error === 'use_dpop_nonce') await ask();

  if (isFromGateway(reply as Reply)) reply = { ...(reply as Reply), body: undefined };
  const advice = "Check the client's credentials and scopes, and try again.";
  return readTokenReply(acceptedBody(reply as Reply, issuer.tokenEndpoint, secrets, advice), issuer.tokenEndpoint);
}

/** What a request to an issuer holds that must never be repeated in a message. */
export function secretsIn(headers: Record<string, string>, body: URLSearchParams): (string | undefined)[] {
  return [headers.authorization?.split(' ')[1], ...SECRET_PARAMETERS.flatMap((name) => body.getAll(name))];
}

/**
 * Reads past harmless slips: no `token_type`, a lifetime as a string, scopes in an array or between commas. Refusing
 * such a reply would lose the refresh token in it, when the one before may already be spent.
 */
function readTokenReply(body: JsonObject, endpoint: string): TokenReply {
  const { access_token: accessToken, token_type: type, refresh_token: refreshToken, expires_in: lifetime } = body;
  if (typeof accessToken !== 'string' || !accessToken) {
    throw problem(`${shown(endpoint)} gave an answer without an access_token. Tell its operator.`);
  }
  const seconds = typeof lifetime === 'string' || typeof lifetime === 'number' ? Number(lifetime) : 0;
  return {
    accessToken,
    tokenType: String(type || 'bearer').toLowerCase(),
    refreshToken: (typeof refreshToken === 'string' && refreshToken) || undefined,
    lifetimeSeconds: Number.isFinite(seconds) ? seconds : 0,
    scopes: [body.scope].flat().flatMap((list) => (typeof list === 'string' && list.match(/[^ ,]+/g)) || []),
    issuedTokenType: body.issued_token_type,
  };
}

/** Gateways and frameworks write JSON with an `error` too. To take that for the issuer's word would end a good grant. */
function isFromGateway({ status, body }: Reply): boolean {
  if (typeof body?.error !== 'string' || OAUTH_ERROR.test(body.error)) return false;
  // Some issuers have codes of their own, but they keep to OAuth's statuses, or to 200.
  return ![200, 400, 401].includes(status) || /^(bad request|unauthorized)$/i.test(body.error);
}

/** The body of an endpoint's answer, unless that is a refusal: then `advice` is the next step. */
export function acceptedBody(
  reply: Reply,
  endpoint: string,
  secrets: readonly (string | undefined)[],
  advice: string,
): JsonObject {
  const { status, body } = reply;
  if (typeof body?.error !== 'string' || body.error === '') {
    if (body && status >= 200 && status < 300) return body;
    // A gateway or a captive portal, more likely than the authorization server.
    throw problem(`${shown(endpoint)} answered HTTP ${status} with no OAuth response`, { transient: true });
  }
  const refusal = `${shown(endpoint)} refused with ${describeRefusal(body.error, body.error_description, secrets)}`;
  if (PASSING_ERRORS.includes(body.error)) throw problem(refusal, { transient: true });
  const oauthError = oauthErrorOf(body.error);
  throw problem(`${refusal}. ${adviceOn(body.error, body.error_description) ?? advice}`, { oauthError });
}

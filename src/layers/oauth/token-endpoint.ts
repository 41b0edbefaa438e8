import type { JsonObject } from '../../core.ts';
import { messageOf } from '../../extend.ts';
import type { Issuer } from './discovery.ts';
import { dpopSigner } from './dpop.ts';
import {
  allowInsecureRequests,
  type ClientAuth,
  ClientSecretPost,
  type CryptoKey,
  customFetch,
  genericTokenEndpointRequest,
  type JWK,
  None,
  type PrivateKey,
  PrivateKeyJwt,
  processGenericTokenEndpointResponse,
  type TokenEndpointResponse,
} from './library.ts';
import type { Network, Reply } from './network.ts';
import { describeRefusal, oauthErrorOf, problem, shown } from './problem.ts';

/** A client as an authorization server knows it. With neither a secret nor a key, it is a public client. */
export interface OAuthClient {
  clientId: string;
  clientSecret?: string;
  /** Signs a JWT in place of a secret (`private_key_jwt`). Give `{ key, kid }` if the server needs a key id. */
  privateKey?: CryptoKey | PrivateKey;
  /** How the secret is sent. Default: the first of these that the server supports. */
  authMethod?: 'client_secret_basic' | 'client_secret_post';
}

/** A client that was registered beforehand. Its credentials go to its issuer and to no other, whatever a server says. */
export interface RegisteredClient extends OAuthClient {
  /** The authorization server's issuer identifier, exactly as it publishes it. */
  issuer: string;
}

/** One request for a token. */
export interface TokenRequest {
  readonly issuer: Issuer;
  readonly client: OAuthClient | undefined;
  readonly grantType: string;
  /** Empty ones are left out. */
  readonly parameters: Readonly<Record<string, string>>;
  readonly dpopKey?: JWK | undefined;
}

const SECRET_PARAMETERS = ['code', 'code_verifier', 'refresh_token', 'assertion', 'subject_token', 'client_assertion'];
const OAUTH_ERROR = /^(invalid_|unauthorized_client$|unsupported_|access_denied$)|_required$/;
const PASSING_ERRORS = ['server_error', 'temporarily_unavailable', 'slow_down'];

/** Asks a token endpoint. The only request that it repeats is one that lacked a DPoP nonce. */
export async function requestToken(network: Network, request: TokenRequest): Promise<TokenEndpointResponse> {
  const { issuer, client, grantType, dpopKey } = request;
  const server = { issuer: issuer.id, token_endpoint: issuer.tokenEndpoint };
  // The library wants an id even where none is sent.
  const identity = { client_id: client?.clientId ?? '-' };
  const parameters = Object.entries(request.parameters).filter(([, value]) => value);
  const secrets = [client?.clientSecret];
  let reply: Reply | undefined;
  const signer = dpopKey && (await dpopSigner(dpopKey, () => reply?.headers.get('dpop-nonce') ?? undefined));

  const ask = () =>
    genericTokenEndpointRequest(server, identity, authenticationOf(client, issuer), grantType, parameters, {
      DPoP: signer,
      // Our own rules on URLs have been applied, and they allow loopback.
      [allowInsecureRequests]: true,
      async [customFetch](url, { method, headers, body }) {
        secrets.push(headers.authorization?.split(' ')[1], ...SECRET_PARAMETERS.flatMap((name) => body.getAll(name)));
        reply = await network.send(url, { method, headers, body: body.toString() });
        return new Response();
      },
    });
  await ask();
  if (signer && reply?.body?.error === 'use_dpop_nonce') await ask();

  if (isFromGateway(reply as Reply)) reply = { ...(reply as Reply), body: undefined };
  const advice = "Check the client's credentials and scopes, and try again.";
  // An ID token is of no use here, so one that would fail the library's checks must not cost us the access token.
  const { id_token: _unused, ...body } = acceptedBody(reply as Reply, issuer.tokenEndpoint, secrets, advice);
  try {
    const response = Response.json({ ...body, refresh_token: body.refresh_token || undefined });
    return await processGenericTokenEndpointResponse(server, identity, response, {
      recognizedTokenTypes: { n_a() {} },
    });
  } catch (error) {
    // Only the message: the library's error holds the whole response.
    throw problem(`${shown(issuer.tokenEndpoint)} gave a malformed answer: ${messageOf(error)}. Tell its operator.`);
  }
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
  if (typeof body?.error !== 'string') {
    if (body && status >= 200 && status < 300) return body;
    // A gateway or a captive portal, more likely than the authorization server.
    throw problem(`${shown(endpoint)} answered HTTP ${status} with no OAuth response`, { transient: true });
  }
  const refusal = `${shown(endpoint)} refused with ${describeRefusal(body.error, body.error_description, secrets)}`;
  if (PASSING_ERRORS.includes(body.error)) throw problem(refusal, { transient: true });
  const oauthError = oauthErrorOf(body.error);
  throw problem(`${refusal}. ${advice}`, { oauthError });
}

function authenticationOf(client: OAuthClient | undefined, { authMethods }: Issuer): ClientAuth {
  if (!client) return () => {};
  const { clientId, clientSecret, privateKey, authMethod } = client;
  if (privateKey) return PrivateKeyJwt(privateKey);
  if (!clientSecret) return None();
  const onlyPost = authMethods?.includes('client_secret_post') && !authMethods.includes('client_secret_basic');
  if (authMethod ? authMethod === 'client_secret_post' : onlyPost) return ClientSecretPost(clientSecret);
  // The library also escapes "-", "_" and ".", which the many servers that do not decode then reject.
  const credentials = btoa(`${encodeURIComponent(clientId)}:${encodeURIComponent(clientSecret)}`);
  return (_server, _client, _body, headers) => headers.set('authorization', `Basic ${credentials}`);
}

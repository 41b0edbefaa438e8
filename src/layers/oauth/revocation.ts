import { messageOf } from '../../extend.ts';
import { authenticationOf } from './client-auth.ts';
import { findRevocationEndpoint } from './discovery.ts';
import { allowInsecureRequests, customFetch, revocationRequest } from './library.ts';
import type { Network, Reply } from './network.ts';
import type { OAuthClient } from './options.ts';
import { describeRefusal, problem, shown } from './problem.ts';
import { secretsIn } from './token-endpoint.ts';
import type { Tokens } from './tokens.ts';

/** Has the issuer revoke a grant's tokens (RFC 7009), and says whether it did. A failure is reported, not thrown. */
export async function revoke(network: Network, tokens: Tokens, client: OAuthClient | undefined): Promise<boolean> {
  const { issuer } = tokens.authority;

  async function revokeOne(endpoint: string, kind: string, token: string): Promise<boolean> {
    const server = { issuer: issuer.id, revocation_endpoint: endpoint };
    const authentication = authenticationOf(client, issuer, endpoint);
    const secrets = [client?.clientSecret];
    let reply: Reply | undefined;
    await revocationRequest(server, { client_id: client?.clientId ?? '-' }, authentication, token, {
      additionalParameters: { token_type_hint: kind },
      [allowInsecureRequests]: true,
      async [customFetch](url, { method, headers, body }) {
        secrets.push(...secretsIn(headers, body));
        reply = await network.send(url, { method, headers, body: body.toString() });
        return new Response();
      },
    });
    const { status, body } = reply as Reply;
    if (status < 300 && body?.error === undefined) return true;
    // Some issuers say this of a token that is gone already, as an access token is once its grant has ended.
    if (body?.error === 'invalid_token') return true;
    // Many issuers cannot revoke an access token, since servers check it without asking them.
    if (body?.error === 'unsupported_token_type') return false;
    const refusal = describeRefusal(body?.error, body?.error_description, secrets);
    throw problem(`${shown(endpoint)} answered HTTP ${status}, with ${refusal}`);
  }

  try {
    const endpoint = await findRevocationEndpoint(network, issuer);
    if (!endpoint) return false;
    const { refreshToken, accessToken } = tokens;
    const grantEnded = refreshToken ? await revokeOne(endpoint, 'refresh_token', refreshToken) : undefined;
    const accessEnded = await revokeOne(endpoint, 'access_token', accessToken);
    return grantEnded ?? accessEnded;
  } catch (error) {
    const message = `Signed out, but ${shown(issuer.id)} has not revoked the tokens: ${messageOf(error)}`;
    network.report(new Error(message, { cause: error }));
    return false;
  }
}

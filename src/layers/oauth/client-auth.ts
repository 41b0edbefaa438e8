import type { Issuer } from './discovery.ts';
import { type ClientAuth, ClientSecretPost, modifyAssertion, None, PrivateKeyJwt } from './library.ts';
import type { OAuthClient } from './options.ts';

/** How a client proves who it is to one `endpoint` of its issuer. */
export function authenticationOf(
  client: OAuthClient | undefined,
  { authMethods }: Issuer,
  endpoint: string,
): ClientAuth {
  if (!client) return () => {};
  const { clientId, clientSecret, privateKey, authMethod } = client;
  if (privateKey) {
    return PrivateKeyJwt(privateKey, {
      [modifyAssertion](header, payload) {
        Object.assign(header, client.assertionHeader, { alg: header.alg });
        if (client.assertionAudience === 'endpoint') payload.aud = endpoint;
      },
    });
  }
  if (!clientSecret) return None();
  const onlyPost = authMethods?.includes('client_secret_post') && !authMethods.includes('client_secret_basic');
  if (authMethod ? authMethod === 'client_secret_post' : onlyPost) return ClientSecretPost(clientSecret);
  // The library also escapes "-", "_" and ".", which the many servers that do not decode then reject.
  const credentials = btoa(`${encodeURIComponent(clientId)}:${encodeURIComponent(clientSecret)}`);
  return (_server, _client, _body, headers) => headers.set('authorization', `Basic ${credentials}`);
}

import { importPKCS8 } from 'jose';
import type { Authorizer } from 'mcp-keel';
import { clientCredentials, enterpriseManaged, signIn, workloadIdentity } from 'mcp-keel/oauth';

/** The suite's authorization endpoints approve at once, so the user's visit is a single redirect. */
async function visit(url: string): Promise<string> {
  const response = await fetch(url, { redirect: 'manual' });
  await response.body?.cancel();
  return response.headers.get('location') ?? '';
}

/** Whoever holds credentials knows their issuer. The suite does not always say, so we look it up as its operator would. */
async function issuerOf(context: Record<string, unknown>, serverUrl: string): Promise<string> {
  if (typeof context.issuer === 'string') return context.issuer;
  const { origin, pathname } = new URL(serverUrl);
  const metadata: any = await (await fetch(`${origin}/.well-known/oauth-protected-resource${pathname}`)).json();
  return metadata.authorization_servers[0];
}

/** The authorizer for an `auth/*` scenario. The credentials in its context decide the grant. */
export async function authorizerFor(
  scenario: string,
  context: Record<string, unknown>,
  serverUrl: string,
): Promise<Authorizer> {
  const given = context as Record<string, string>;
  const client = given.client_id
    ? {
        issuer: await issuerOf(context, serverUrl),
        clientId: given.client_id,
        clientSecret: given.client_secret,
        privateKey: given.private_key_pem
          ? await importPKCS8(given.private_key_pem, given.signing_algorithm ?? 'ES256')
          : undefined,
      }
    : undefined;

  if (client && given.valid_jwt)
    return workloadIdentity({ issuer: client.issuer, clientId: client.clientId, assertion: () => given.valid_jwt! });
  if (client && given.idp_id_token) {
    const identityProvider = { issuer: given.idp_issuer!, clientId: given.idp_client_id! };
    return enterpriseManaged({ ...client, identityProvider, idToken: () => given.idp_id_token! });
  }
  if (client && scenario.startsWith('auth/client-credentials')) return clientCredentials(client);
  return signIn({
    client,
    clientName: 'mcp-keel conformance client',
    clientMetadataUrl: 'https://conformance-test.local/client-metadata.json',
    redirectUri: 'http://localhost:3000/callback',
    visit,
  });
}

import { exportJWK, generateKeyPair } from 'jose';
import Provider from 'oidc-provider';
import { listen } from '../../support/auth/servers.ts';

/** oidc-provider on loopback, issuing JWT access tokens for whichever resource is asked for. */
export async function startProvider({ clients = [] as object[], requireNonce = false } = {}) {
  const { privateKey } = await generateKeyPair('RS256', { extractable: true });
  const key = await exportJWK(privateKey);
  const grantTypes: string[] = [];
  const revokedGrants: string[] = [];
  const url = await listen((origin) => {
    const provider = new Provider(origin, {
      clients,
      jwks: { keys: [key] },
      cookies: { keys: ['for tests only'] },
      scopes: ['openid', 'offline_access', 'notes:read', 'notes:write'],
      findAccount: (_context: unknown, accountId: string) => ({ accountId, claims: () => ({ sub: accountId }) }),
      ttl: {
        AccessToken: 600,
        ClientCredentials: 600,
        Grant: 7200,
        Interaction: 600,
        RefreshToken: 7200,
        Session: 7200,
      },
      features: {
        registration: { enabled: true },
        revocation: { enabled: true },
        clientCredentials: { enabled: true },
        dPoP: { enabled: true, nonceSecret: Buffer.alloc(32, 1), requireNonce: () => requireNonce },
        resourceIndicators: {
          enabled: true,
          getResourceServerInfo: (_context: unknown, audience: string) => ({
            audience,
            scope: 'notes:read notes:write',
            accessTokenFormat: 'jwt',
          }),
        },
      },
    });
    provider.on('grant.success', (context: any) => grantTypes.push(context.oidc.params.grant_type));
    provider.on('grant.revoked', (_context: unknown, grantId: string) => revokedGrants.push(grantId));
    return provider.callback();
  });
  return { url, grantTypes, revokedGrants };
}

/** A user with a cookie jar, who fills in the provider's own forms. Gives the URL that leads away from the provider. */
export function newUser(login: string) {
  const cookies = new Map<string, string>();
  return async function visit(start: string): Promise<string> {
    let url = new URL(start);
    let body: URLSearchParams | undefined;
    for (let step = 0; step < 20; step++) {
      const headers = { cookie: [...cookies.values()].join('; ') };
      const response = await fetch(url, { method: body ? 'POST' : 'GET', body, headers, redirect: 'manual' });
      for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split('=')[0]!, cookie.split(';')[0]!);
      const [page, location] = [await response.text(), response.headers.get('location')];
      const prompt = /name="prompt" value="(\w+)"/.exec(page)?.[1];
      if (!location && !prompt) throw new Error(`The provider answered ${response.status}: ${page}`);
      body = location ? undefined : new URLSearchParams({ prompt: prompt!, login, password: 'any' });
      url = new URL(location ?? url, url);
      if (url.origin !== new URL(start).origin) return url.href;
    }
    throw new Error('The provider never sent the user back');
  };
}

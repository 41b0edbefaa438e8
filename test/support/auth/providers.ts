// Mocks of identity providers, behind a fetch that sends nothing. Each refuses what its provider is known to refuse.
import { createHash, randomUUID } from 'node:crypto';
import { decodeProtectedHeader, jwtVerify, SignJWT } from 'jose';
import { newKey } from './issuer.ts';

type Params = Record<string, string>;
type Refusal = [status: number, error: string, description?: string];
/** What was asked for: the parameters of an authorization request, or of a service's token request. */
type Asked = { params: Params; scopes: string[]; isUser: boolean };

interface Provider {
  /** Metadata, by its URL. */
  metadata: Record<string, { token_endpoint: string } & Record<string, unknown>>;
  /** Sees both authorization and token requests. */
  refuse?(params: Params, assertion?: { header: any; aud: unknown; endpoint: string }): Refusal | undefined | false;
  /** The claims of a JWT. Without any, the token is opaque. */
  claims?(asked: Asked): object | undefined;
  givesRefreshToken(asked: Asked): boolean;
  reply?(asked: Asked): object;
  spentRefreshToken: Refusal;
  /** An API that tells about opaque tokens. */
  lookUp?(request: Request, find: (token: string | null) => Asked | undefined): Promise<Response | undefined>;
}

export const RESOURCE = 'https://notes.example/mcp';
export const [signer, clientKey] = [await newKey(), await newKey()];
export const CLIENT = {
  clientId: 'app',
  clientSecret: 'hush',
  privateKey: clientKey.privateKey,
  kid: 'k',
  x5t: 'thumb',
};

const [OPENID, OAUTH] = ['/.well-known/openid-configuration', '/.well-known/oauth-authorization-server'];
const PKCE = { code_challenge_methods_supported: ['S256'] };
const OFFLINE = { scopes_supported: ['openid', 'offline_access'] };
const asksOffline = ({ scopes }: Asked) => scopes.includes('offline_access');
const endpoints = (issuer: string, authorization_endpoint: string, token_endpoint: string, more = {}) => ({
  ...{ issuer, authorization_endpoint, token_endpoint, jwks_uri: new URL('/keys', token_endpoint).href },
  ...more,
});

export const ENTRA = 'https://login.microsoftonline.com';
const entraMetadata = (path: string, tenant: string) => {
  const base = `${ENTRA}/${path}/oauth2/v2.0`;
  const metadata = endpoints(`${ENTRA}/${tenant}/v2.0`, `${base}/authorize`, `${base}/token`, OFFLINE);
  return { [`${ENTRA}/${path}/v2.0${OPENID}`]: metadata };
};
const entra: Provider = {
  metadata: { ...entraMetadata('TENANT_ID', 'TENANT_ID'), ...entraMetadata('organizations', '{tenantid}') },
  refuse({ resource, scope = '', grant_type: grant, prompt }, assertion) {
    if (resource) return [400, 'invalid_target', "AADSTS9010010: The resource doesn't match the requested scopes."];
    if (prompt === 'consent') return [400, 'access_denied', 'AADSTS90094: An administrator must consent.'];
    if (assertion && assertion.aud !== assertion.endpoint) return [401, 'invalid_client', 'AADSTS700023: Bad audience'];
    if (assertion && assertion.header.x5t !== CLIENT.x5t) return [401, 'invalid_client', 'AADSTS700027: Unknown key'];
    if (grant === 'client_credentials') {
      return scope !== 'api://API_ID/.default' && [400, 'invalid_scope', 'AADSTS1002012: The scope is not valid.'];
    }
    const namesApi = scope.includes('api://API_ID/');
    return grant !== 'authorization_code' && !namesApi && [400, 'invalid_scope', 'AADSTS650053: No such scope.'];
  },
  claims: ({ scopes, isUser }) => ({
    ...{ iss: `${ENTRA}/TENANT_ID/v2.0`, tid: 'TENANT_ID', aud: 'API_ID' },
    ...(isUser ? { scp: scopes.flatMap((scope) => scope.split('/')[3] ?? []).join(' ') } : { roles: ['notes.read'] }),
  }),
  givesRefreshToken: asksOffline,
  spentRefreshToken: [400, 'invalid_grant'],
};

const OKTA = 'https://ORG.okta.com/oauth2/default';
const AUTH0 = 'https://ORG.auth0.com/';
const KEYCLOAK = 'https://keycloak.example/realms/REALM';
const COGNITO = 'https://cognito-idp.eu-west-1.amazonaws.com/POOL_ID';
const COGNITO_LOGIN = 'https://notes.auth.eu-west-1.amazoncognito.com/oauth2';
const GOOGLE = 'https://accounts.google.com';
const GITHUB = 'https://github.com/login/oauth';

/** By the headings of docs/providers.md. */
export const PROVIDERS: Record<string, Provider> = {
  'Entra ID': entra,
  'Entra ID for many tenants': entra,
  Okta: {
    metadata: { [OKTA + OPENID]: endpoints(OKTA, `${OKTA}/v1/authorize`, `${OKTA}/v1/token`, { ...PKCE, ...OFFLINE }) },
    refuse: (_, assertion) =>
      assertion &&
      assertion.aud !== assertion.endpoint && [401, 'invalid_client', 'The audience of client_assertion is wrong.'],
    claims: ({ scopes }) => ({ iss: OKTA, aud: 'api://default', cid: CLIENT.clientId, scp: scopes }),
    givesRefreshToken: asksOffline,
    spentRefreshToken: [400, 'invalid_grant'],
  },
  Auth0: {
    metadata: {
      [`https://ORG.auth0.com${OPENID}`]: endpoints(AUTH0, `${AUTH0}authorize`, `${AUTH0}oauth/token`, {
        ...PKCE,
        ...OFFLINE,
      }),
    },
    refuse: ({ grant_type, audience }) =>
      grant_type === 'client_credentials' && !audience && [403, 'access_denied', 'No audience parameter was provided'],
    claims: ({ params, scopes }) =>
      params.audience ? { iss: AUTH0, aud: [params.audience], scope: scopes.join(' ') } : undefined,
    givesRefreshToken: asksOffline,
    spentRefreshToken: [403, 'invalid_grant'],
  },
  Keycloak: {
    metadata: {
      [KEYCLOAK + OPENID]: endpoints(
        KEYCLOAK,
        `${KEYCLOAK}/protocol/openid-connect/auth`,
        `${KEYCLOAK}/protocol/openid-connect/token`,
        { ...PKCE, ...OFFLINE },
      ),
    },
    claims: ({ scopes }) => ({
      ...{ iss: KEYCLOAK, typ: 'Bearer', scope: scopes.join(' ') },
      aud: scopes.includes('notes.read') ? [RESOURCE, 'account'] : 'account',
    }),
    givesRefreshToken: ({ isUser }) => isUser,
    reply: () => ({ refresh_expires_in: 0, 'not-before-policy': 0 }),
    spentRefreshToken: [400, 'invalid_grant'],
  },
  Cognito: {
    metadata: { [COGNITO + OPENID]: endpoints(COGNITO, `${COGNITO_LOGIN}/authorize`, `${COGNITO_LOGIN}/token`) },
    refuse: ({ scope }) =>
      !!scope?.split(' ').some((name) => !name.startsWith(`${RESOURCE}/`)) && [400, 'invalid_scope'],
    claims: ({ params, scopes, isUser }) => ({
      ...{ iss: COGNITO, token_use: 'access', client_id: CLIENT.clientId, scope: scopes.join(' ') },
      aud: isUser ? params.resource : undefined,
    }),
    givesRefreshToken: ({ isUser }) => isUser,
    spentRefreshToken: [400, 'invalid_grant'],
  },
  Google: {
    metadata: {
      [GOOGLE + OAUTH]: endpoints(GOOGLE, `${GOOGLE}/o/oauth2/v2/auth`, 'https://oauth2.googleapis.com/token', PKCE),
    },
    refuse: ({ scope }) => !!scope?.includes('offline_access') && [400, 'invalid_scope'],
    givesRefreshToken: ({ params }) => params.access_type === 'offline' && params.prompt === 'consent',
    spentRefreshToken: [400, 'invalid_grant'],
    async lookUp({ url }, find) {
      if (!url.startsWith('https://oauth2.googleapis.com/tokeninfo?')) return undefined;
      const asked = find(new URL(url).searchParams.get('access_token'));
      if (!asked) return Response.json({ error: 'invalid_token' }, { status: 400 });
      const exp = String(Math.floor(Date.now() / 1000) + 3600);
      return Response.json({ aud: asked.params.client_id, sub: 'ada', scope: asked.scopes.join(' '), exp });
    },
  },
  GitHub: {
    metadata: {
      [`https://github.com${OAUTH}/login/oauth`]: endpoints(
        GITHUB,
        `${GITHUB}/authorize`,
        `${GITHUB}/access_token`,
        PKCE,
      ),
    },
    refuse: ({ grant_type, client_secret }) => !!grant_type && !client_secret && [200, 'incorrect_client_credentials'],
    givesRefreshToken: () => true,
    reply: () => ({ token_type: 'bearer', scope: '' }),
    spentRefreshToken: [200, 'bad_refresh_token'],
    async lookUp(request, find) {
      if (request.url !== `https://api.github.com/applications/${CLIENT.clientId}/token`) return undefined;
      if (!find(((await request.json()) as Params).access_token!)) return Response.json({}, { status: 404 });
      return Response.json({ app: { client_id: CLIENT.clientId }, user: { id: 'ada' }, scopes: [], expires_at: null });
    },
  },
  Slack: {
    metadata: {
      [`https://mcp.slack.com${OAUTH}`]: endpoints(
        'https://slack.com',
        'https://slack.com/oauth/v2_user/authorize',
        'https://slack.com/api/oauth.v2.user.access',
        { ...PKCE, token_endpoint_auth_methods_supported: ['client_secret_post'] },
      ),
    },
    givesRefreshToken: () => true,
    reply: ({ scopes }) => ({ ok: true, token_type: 'user', scope: scopes.join(',') }),
    spentRefreshToken: [200, 'invalid_refresh_token'],
  },
};

export const sign = (claims: object, key = signer) =>
  new SignJWT({ sub: 'ada', jti: randomUUID(), ...claims })
    .setProtectedHeader({ alg: 'ES256', kid: key.kid })
    .setExpirationTime('1h')
    .sign(key.privateKey);

/** One provider at work. It rotates refresh tokens, and takes each one once. */
export function mockOf(provider: Provider) {
  const [grants, issued] = [new Map<string, Asked>(), new Map<string, Asked>()];
  const grantTypes: string[] = [];
  const documents = new Map(Object.entries(provider.metadata).map(([url, body]) => [new URL(url).href, body]));
  const isEndpoint = (name: string, url: string) =>
    [...documents.values()].map((body) => body[name] as string).find((each) => new URL(each).href === url);
  const refusalOf = ([status, error, error_description]: Refusal) =>
    Response.json({ error, error_description }, { status });

  /** The user approves at once. Gives the URL that they are sent back to. */
  function approve(url: string): string {
    const params = Object.fromEntries(new URL(url).searchParams);
    if (!isEndpoint('authorization_endpoint', url.split('?')[0]!)) throw new Error(`No such page: ${url}`);
    const [, error, error_description = ''] = provider.refuse?.(params) || [];
    const code = randomUUID();
    grants.set(code, { params, scopes: params.scope?.split(' ') ?? [], isUser: true });
    const answer: Params = error ? { error, error_description } : { code };
    return `${params.redirect_uri}?${new URLSearchParams({ ...answer, state: params.state! })}`;
  }

  async function token(params: Params, endpoint: string): Promise<Response> {
    const jwt = params.client_assertion;
    const assertion = jwt && {
      header: decodeProtectedHeader(jwt),
      aud: (await jwtVerify(jwt, clientKey.jwk)).payload.aud,
      endpoint,
    };
    const refusal = provider.refuse?.(params, assertion || undefined);
    if (refusal) return refusalOf(refusal);
    grantTypes.push(params.grant_type!);
    const handle = params.code ?? params.refresh_token;
    const asked = handle ? grants.get(handle) : { params, scopes: params.scope?.split(' ') ?? [], isUser: false };
    grants.delete(handle!);
    if (!asked) return refusalOf(provider.spentRefreshToken);
    const challenge = params.code && createHash('sha256').update(params.code_verifier!).digest('base64url');
    if (challenge && challenge !== asked.params.code_challenge) return refusalOf([400, 'invalid_grant']);
    const claims = provider.claims?.(asked);
    const access_token = claims ? await sign({ sub: asked.isUser ? 'ada' : 'app', ...claims }) : randomUUID();
    const refresh_token = provider.givesRefreshToken(asked) ? randomUUID() : undefined;
    issued.set(access_token, asked);
    if (refresh_token) grants.set(refresh_token, asked);
    return Response.json({
      access_token,
      refresh_token,
      token_type: 'Bearer',
      expires_in: 3599,
      ...provider.reply?.(asked),
    });
  }

  async function answer(request: Request): Promise<Response> {
    const { url } = request;
    if (documents.has(url)) return Response.json(documents.get(url));
    if (isEndpoint('jwks_uri', url)) return Response.json({ keys: [{ ...signer.jwk, kid: signer.kid }] });
    const endpoint = isEndpoint('token_endpoint', url);
    if (endpoint) return token(Object.fromEntries(new URLSearchParams(await request.text())), endpoint);
    return (await provider.lookUp?.(request, (each) => issued.get(each!))) ?? new Response(null, { status: 404 });
  }

  return { answer, approve, grantTypes, issued, endGrants: () => grants.clear() };
}

// Runs the examples of docs/providers.md against mocks. Every fetch and the resolver are injected: nothing is sent.
import { readFileSync } from 'node:fs';
import { transformSync } from 'esbuild';
import { Server } from 'mcp-keel';
import { protect } from 'mcp-keel/auth';
import { clientCredentials, signIn } from 'mcp-keel/oauth';
import { connect, createFetchHandler } from 'mcp-keel/web';
import { describe, expect, onTestFinished, test } from 'vitest';
import { skipSeconds } from '../../../support/auth/clock.ts';
import { newKey } from '../../../support/auth/issuer.ts';
import { CLIENT, ENTRA, mockOf, PROVIDERS, RESOURCE, sign, signer } from '../../../support/auth/providers.ts';
import { failureOf, whoami } from '../../../support/auth/servers.ts';

const examples = new Map(
  readFileSync('docs/providers.md', 'utf8')
    .split(/^## /m)
    .map((section) => [section.split('\n')[0]!, /^```ts\n(.*?)^```/ms.exec(section)?.[1]] as const)
    .filter(([, code]) => code),
);

/** A provider's example at work. `changes` replace some of the options that it gives to each function. */
function run(name: string, changes: { server?: object; user?: object; service?: object } = {}) {
  const mock = mockOf(PROVIDERS[name]!);
  const url = name === 'Slack' ? 'https://mcp.slack.com/mcp' : RESOURCE;
  const fetch = (input: any, init?: RequestInit) => {
    const request = new Request(input, init);
    return request.url.includes('/mcp', 'https://m'.length) ? handle(request) : mock.answer(request);
  };
  const resolve = async () => [];
  const user = { redirectUri: 'https://app.example/callback', visit: mock.approve, resolve };
  const library = {
    protect: (options: any) => protect({ ...options, fetch, ...changes.server }),
    browserSignIn: (options: any) => signIn({ ...options, ...user, ...changes.user }),
    clientCredentials: (options: any) => clientCredentials({ ...options, resolve, ...changes.service }),
  };
  const given = { ...CLIENT, fetch, require: () => library, module: { exports: {} as any } };
  const { code } = transformSync(examples.get(name)!, { loader: 'ts', format: 'cjs' });
  new Function(...Object.keys(given), code)(...Object.values(given));
  const example = given.module.exports;

  // Slack's own server knows its tokens.
  const claims = () => ({ iss: url.slice(0, -4), aud: url, sub: 'ada', scope: 'a b', exp: Date.now() / 1000 + 60 });
  const verify = (token: string) => (mock.issued.has(token) ? claims() : undefined);
  const auth = example.server ?? protect({ resource: url, issuer: claims().iss, scopes: ['a', 'b'], verify });
  const server = new Server({ name: 'notes', version: '1' });
  server.tool({ name: 'whoami' }, (_args, call) => JSON.stringify(call.caller));
  const handle = createFetchHandler(server, { auth });

  async function connectAs(who: 'user' | 'service') {
    const client = await connect({ url, fetch, auth: example[who] }, { name: 'app', version: '1' });
    onTestFinished(() => client.close());
    return client;
  }
  const present = async (token: string | Promise<string>) => {
    const authorization = `Bearer ${await token}`;
    return auth.authenticate({ method: 'POST', path: '/mcp', native: undefined, header: () => authorization });
  };
  return { mock, connectAs, present };
}

test('every example has a mock', () => {
  expect([...examples.keys()]).toEqual(Object.keys(PROVIDERS));
});

describe.each([...examples])('%s', (name, code) => {
  test('a user signs in, is refreshed, and signs in again once the grant has ended', async () => {
    const { mock, connectAs, present } = run(name);
    const client = await connectAs('user');
    for (const step of [() => {}, mock.endGrants]) {
      step();
      skipSeconds(3700);
      if (step === mock.endGrants) mock.issued.clear();
      expect((await whoami(client)).subject).toBe('ada');
    }
    expect(mock.grantTypes).toEqual(['authorization_code', 'refresh_token', 'refresh_token', 'authorization_code']);
    expect(await present('made-up')).toMatchObject({ status: 401 });
  });

  if (!code!.includes('const service')) return;
  test('a service gets tokens, and renews them', async () => {
    const { mock, connectAs } = run(name);
    const client = await connectAs('service');
    skipSeconds(3700);
    expect(await whoami(client)).toMatchObject({ subject: 'app', scopes: expect.arrayContaining(['notes.read']) });
    expect(mock.grantTypes).toEqual(['client_credentials', 'client_credentials']);
  });
});

test.each([
  ['Entra ID', 'user', 'user', 'sendResource'],
  ['Entra ID', 'service', 'service', 'sendResource'],
  ['Entra ID', 'service', 'service', 'exactScopes'],
  ['Entra ID', 'service', 'server', 'scopeClaims'],
  ['Entra ID', 'user', 'server', 'audience'],
  ['Entra ID for many tenants', 'user', 'user', 'publishedIssuer'],
  ['Entra ID for many tenants', 'service', 'service', 'publishedIssuer'],
  ['Entra ID for many tenants', 'user', 'server', 'publishedIssuer'],
  ['Entra ID for many tenants', 'service', 'service', 'assertionHeader'],
  ['Okta', 'service', 'service', 'assertionAudience'],
  ['Auth0', 'user', 'user', 'authorizationParameters'],
  ['Auth0', 'service', 'service', 'authorizationParameters'],
  ['Cognito', 'service', 'server', 'audienceFromClientId'],
  ['Slack', 'user', 'user', 'publishedIssuer'],
] as const)('%s: a %s is refused if the %s lacks %s, and is told so', async (name, who, owner, option) => {
  const { connectAs } = run(name, { [owner]: { [option]: undefined } });
  expect((await failureOf(connectAs(who))).message).toMatch(
    new RegExp(`(option|option of protect is|option:|client's|as) ${option}`),
  );
});

test('a server whose scopes lack their prefix is told so', async () => {
  const { present } = run('Entra ID', { server: { scopePrefix: undefined, scopes: ['api://API_ID/notes.read'] } });
  const token = sign({ iss: `${ENTRA}/TENANT_ID/v2.0`, aud: 'API_ID', scp: 'notes.read' });
  expect(await present(token)).toMatchObject({ status: 403, body: expect.stringContaining('scopePrefix') });
});

describe('no option lets in a token that is meant for another service', () => {
  const ofTenant = (tid: unknown, more = {}) => ({
    iss: `${ENTRA}/${tid}/v2.0`,
    tid,
    aud: 'API_ID',
    scp: 'notes.read',
    ...more,
  });

  test("an issuer template is bound to the token's own tenant", async () => {
    const { present } = run('Entra ID for many tenants', { server: { allowedTenants: undefined } });
    const [north, south] = await Promise.all(
      ['north', 'south'].map((tid) => present(sign(ofTenant(tid, { tenant: 'x' })))),
    );
    expect([north.tenant, south.tenant, north.issuer]).toEqual(['north', 'south', `${ENTRA}/north/v2.0`]);
    expect(north.id).not.toBe(south.id);
    for (const claims of [
      ofTenant('north', { tid: 'south' }),
      ofTenant('north', { tid: undefined }),
      ofTenant('north', { aud: 'OTHER_API' }),
      ofTenant('{tenantid}'),
      ofTenant('north/../south'),
      ofTenant(['north']),
    ]) {
      expect(await present(sign(claims)), JSON.stringify(claims)).toMatchObject({ status: 401 });
    }
    expect((await run('Entra ID for many tenants').present(sign(ofTenant('north')))).body).toContain('allowedTenants');
  });

  test("one tenant's key does not sign for another", async () => {
    const own = await newKey();
    const keys = [
      { ...signer.jwk, kid: signer.kid, issuer: `${ENTRA}/{tenantid}/v2.0` },
      { ...own.jwk, kid: own.kid, issuer: `${ENTRA}/north/v2.0` },
    ];
    const server = { allowedTenants: undefined, jwksUri: `${ENTRA}/keys`, fetch: async () => Response.json({ keys }) };
    const { present } = run('Entra ID for many tenants', { server });
    expect(await present(sign(ofTenant('north'), own))).toMatchObject({ tenant: 'north' });
    expect(await present(sign(ofTenant('south')))).toMatchObject({ tenant: 'south' });
    expect(await present(sign(ofTenant('south'), own))).toMatchObject({ status: 401 });
  });

  test('a role counts whole, not word by word', async () => {
    const token = sign(ofTenant('TENANT_ID', { scp: undefined, roles: ['no notes.read'] }));
    expect(await run('Entra ID').present(token)).toMatchObject({ status: 403 });
  });

  test("a client id stands in only for a missing audience, and only with this server's scope", async () => {
    const { present } = run('Cognito');
    const iss = 'https://cognito-idp.eu-west-1.amazonaws.com/POOL_ID';
    const token = (more = {}) =>
      sign({ iss, client_id: 'app', token_use: 'access', scope: `${RESOURCE}/notes.read`, ...more });
    expect(await present(token())).toMatchObject({ subject: 'ada' });
    for (const more of [{ aud: 'https://other.example' }, { aud: [] }, { client_id: 'other' }, { token_use: 'id' }]) {
      expect(await present(token(more))).toMatchObject({ status: 401 });
    }
    expect(await present(token({ scope: 'https://other.example/notes.read' }))).toMatchObject({ status: 403 });
  });
});

test("the slash of an issuer's empty path makes no difference, to a client or to a server", async () => {
  const issuer = 'https://ORG.auth0.com';
  for (const changes of [{ server: { issuer } }, { service: { issuer } }]) {
    const { mock, connectAs } = run('Auth0', changes);
    await connectAs('service');
    expect((await whoami(await connectAs('service'))).subject).toBe('app');
    expect(mock.grantTypes).toHaveLength(1);
  }
});

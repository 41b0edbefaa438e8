// Where credentials may go, when a grant may be given up, and which tokens a server may take.
import { clientCredentials, memoryStore, signIn } from 'mcp-keel/oauth';
import { expect, test, vi } from 'vitest';
import { skipSeconds } from '../../support/auth/clock.ts';
import { approve, startIssuer } from '../../support/auth/issuer.ts';
import { connectTo, failureOf, listen, startNotes, whoami } from '../../support/auth/servers.ts';
import { redirectUri, setUp } from '../../support/auth/users.ts';

const GRANTS = {
  clientCredentials: (client: any, store: any) => clientCredentials({ ...client, store }),
  signIn: (client: any, store: any) => signIn({ redirectUri, visit: approve, client, store, account: 'ada' }),
};

test.each(Object.entries(GRANTS))('%s: after a move, the old issuer never sees the new secret', async (_, authFor) => {
  const { issuer: old, notes } = await setUp();
  const [current, store] = [await startIssuer(), memoryStore()];
  await connectTo(notes.url, authFor({ issuer: old.url, clientId: 'app', clientSecret: 'old' }, store));
  old.seen.length = 0;
  notes.reconfigure({ issuer: current.url });
  skipSeconds(3600);
  const client = await connectTo(
    notes.url,
    authFor({ issuer: current.url, clientId: 'app', clientSecret: 'new' }, store),
  );
  expect((await whoami(client)).claims.iss).toBe(current.url);
  expect(old.seen).toEqual([]);
});

test.each([
  [403, 'Forbidden'],
  [404, 'not_found'],
  [400, 'Bad Request'],
])("a gateway's %i with the JSON error %j does not cost the refresh token", async (status, error) => {
  const { issuer, notes, user, invalidateAccessTokens, askedScopes } = await setUp();
  const client = await connectTo(notes.url, user());
  await invalidateAccessTokens();
  issuer.intercept = ({ path }) => (path === '/token' ? { status, body: { error } } : undefined);
  expect(await failureOf(whoami(client))).toMatchObject({ kind: 'connection', retryable: true });
  issuer.intercept = () => undefined;
  await whoami(client);
  expect(askedScopes()).toHaveLength(1);
});

test.each([
  [403, 'invalid_grant'],
  [200, 'bad_refresh_token'],
])("an issuer's own %i with %j ends the grant", async (status, error) => {
  const { issuer, notes, user, invalidateAccessTokens, askedScopes } = await setUp();
  const client = await connectTo(notes.url, user());
  await invalidateAccessTokens();
  issuer.intercept = ({ params }) => (params.refresh_token ? { status, body: { error } } : undefined);
  await whoami(client);
  expect(askedScopes()).toHaveLength(2);
});

test('while the metadata that a challenge names is out of order, no other document stands in', async () => {
  const issuer = await startIssuer();
  const origin = await listen((own) => ({ url }, response) => {
    if (url === '/mcp')
      response.writeHead(401, { 'www-authenticate': `Bearer resource_metadata="${own}/about"` }).end();
    else if (url === '/about') response.writeHead(503).end();
    else response.end(JSON.stringify({ resource: own, authorization_servers: [issuer.url] }));
  });
  const error = await failureOf(connectTo(`${origin}/mcp`, signIn({ redirectUri })));
  expect(error).toMatchObject({ kind: 'connection', retryable: true });
  expect(issuer.seen).toEqual([]);
});

test.each(['notes://callback', 'http://app.example/callback', 'https://app.example/#callback'])(
  'the redirect URI %s is refused, however it is given',
  async (uri) => {
    expect(() => signIn({ redirectUri: uri })).toThrow(/redirectUri must/);
    const { issuer, notes } = await setUp();
    const callback = { redirectUri: uri, visit: approve, close: vi.fn() };
    const error = await failureOf(connectTo(notes.url, signIn({ openCallback: () => callback })));
    expect(error.message).toMatch(/redirectUri must/);
    expect(issuer.requestsTo('/register')).toEqual([]);
    expect(callback.close).toHaveBeenCalled();
  },
);

test.each([
  [{ token_use: 'refresh_token' }, 401],
  [{ token_type: 'refresh_token' }, 401],
  [{ token_use: 'id' }, 401],
  [{ token_type: 'Bearer', typ: 'Offline' }, 401],
  [{ token_type: 'Bearer', token_use: 'access_token' }, 405],
])('a token that calls itself %j gets %i', async (kind, status) => {
  const iss = 'https://login.example';
  const claims = { active: true, iss, sub: 'ada', scope: 'notes:read', exp: Date.now() / 1000 + 60, ...kind };
  const notes = await startNotes({ issuer: iss, verify: () => ({ ...claims, aud: notes.url }) });
  expect((await fetch(notes.url, { headers: { authorization: 'Bearer opaque' } })).status).toBe(status);
});

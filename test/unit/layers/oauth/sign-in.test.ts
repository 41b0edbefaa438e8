import { authorizationUrlOf, memoryStore, signIn } from 'mcp-keel/oauth';
import { describe, expect, test, vi } from 'vitest';
import { skipSeconds } from '../../../support/auth/clock.ts';
import { approve, startIssuer } from '../../../support/auth/issuer.ts';
import { callText, connectTo, failureOf, startNotes, whoami } from '../../../support/auth/servers.ts';
import { five, redirectUri, setUp } from '../../../support/auth/users.ts';

describe('signing in', () => {
  test('registers, asks with PKCE for the resource, and steps up once for many calls', async () => {
    const { issuer, notes, user, askedScopes } = await setUp();
    const auth = user({ clientName: 'Notes' });
    const client = await connectTo(notes.url, auth);
    expect(await whoami(client)).toMatchObject({ subject: 'ada', scopes: ['notes:read'] });
    const before = auth.identity!();

    expect(await five(() => callText(client, 'write'))).toEqual(Array(5).fill('written'));
    expect(askedScopes()).toEqual(['notes:read', 'notes:read notes:write']);
    expect(auth.identity!()).not.toBe(before);
    expect(issuer.requestsTo('/register').map(({ params }) => params)).toMatchObject([
      { client_name: 'Notes', application_type: 'web', redirect_uris: [redirectUri] },
    ]);
  });

  test('prefers a metadata document to registering, and asks for offline access where it is offered', async () => {
    const { issuer, notes, user } = await setUp();
    issuer.metadata = { client_id_metadata_document_supported: true, scopes_supported: ['offline_access'] };
    const clientMetadataUrl = 'https://app.example/client.json';
    await connectTo(notes.url, user({ clientMetadataUrl }));
    expect(issuer.requestsTo('/register')).toEqual([]);
    expect(issuer.requestsTo('/authorize')[0]!.params).toMatchObject({
      client_id: clientMetadataUrl,
      scope: 'notes:read offline_access',
    });
    expect(issuer.requestsTo('/authorize')[0]!.params.prompt).toBeUndefined();
  });

  test.each([
    ['state', 'other', /discarded.*state/],
    ['iss', 'https://other.example', /discarded.*iss/],
    ['iss', '', /discarded.*iss/],
    ['error', 'access_denied', /ended with "access_denied"/],
  ])('does not redeem a callback with %s=%s', async (name, value, message) => {
    const { issuer, notes, user } = await setUp();
    async function visit(url: string) {
      const callback = new URL(await approve(url));
      callback.searchParams.set(name, value);
      return callback;
    }
    const error = await failureOf(connectTo(notes.url, user({ visit })));
    expect(error).toMatchObject({ kind: 'auth', reason: 'not-signed-in', message: expect.stringMatching(message) });
    expect(issuer.grantTypes()).toEqual([]);
  });

  test('stops when a step-up brings no wider scope, and the old token goes on working', async () => {
    const { issuer, notes, user, askedScopes } = await setUp();
    issuer.intercept = ({ path, params }) =>
      void (path === '/authorize' && Object.assign(params, { scope: 'notes:read' }));
    const client = await connectTo(notes.url, user());
    for (let call = 0; call < 3; call++) {
      expect(await failureOf(callText(client, 'write'))).toMatchObject({
        kind: 'auth',
        reason: 'insufficient-scope',
        message: expect.stringContaining('Get access to "notes:read notes:write"'),
      });
    }
    expect(askedScopes()).toHaveLength(2);
    expect((await whoami(client)).subject).toBe('ada');
  });

  test('asks the user once when the server refuses every token', async () => {
    const { notes, user, askedScopes } = await setUp({ audience: 'api://other' });
    const auth = user();
    for (let call = 0; call < 2; call++) {
      expect((await failureOf(connectTo(notes.url, auth))).message).toMatch(/newly issued.*not meant for this server/);
    }
    expect(askedScopes()).toHaveLength(1);
  });

  test('takes nothing along when the server moves to another issuer', async () => {
    const { issuer, notes, user } = await setUp();
    const client = await connectTo(notes.url, user());
    const next = await startIssuer();
    notes.reconfigure({ issuer: next.url });
    expect((await whoami(client)).claims.iss).toBe(next.url);
    expect(next.requestsTo('/register')).toHaveLength(1);
    expect([issuer.grantTypes(), next.grantTypes()]).toEqual([['authorization_code'], ['authorization_code']]);
  });

  test('keeps the tokens of two servers apart, and signs out of one', async () => {
    const { issuer, notes, user, askedScopes } = await setUp();
    const other = await startNotes({ issuer: issuer.url });
    const auth = user();
    const clients = [await connectTo(notes.url, auth), await connectTo(other.url, auth)];
    await auth.signOut(notes.url);
    expect((await Promise.all(clients.map(whoami))).map(({ claims }) => claims.aud)).toEqual([notes.url, other.url]);
    expect(askedScopes()).toHaveLength(3);
    expect(other.statuses.filter((status) => status === 401)).toHaveLength(1);
  });

  test('binds tokens to one key when the server demands it, through nonces and refreshes', async () => {
    const { issuer, notes, user, invalidateAccessTokens } = await setUp({ requireDpop: true });
    issuer.dpopNonce = 'n-1';
    const client = await connectTo(notes.url, user());
    const { cnf } = (await whoami(client)).claims;
    await invalidateAccessTokens();
    expect(await callText(client, 'write')).toBe('written');
    expect((await whoami(client)).claims.cnf).toEqual({ jkt: cnf.jkt });
    expect(issuer.grantTypes()).toContain('refresh_token');
  });
});

describe('a web application', () => {
  test('finishes in another authorizer, for the same account, once', async () => {
    const { notes, askedScopes } = await setUp();
    const store = memoryStore();
    const replica = (account: string) => signIn({ redirectUri, store, account });
    const error = await failureOf(connectTo(notes.url, replica('ada')));
    expect(error).toMatchObject({ kind: 'auth', reason: 'not-signed-in' });
    expect(authorizationUrlOf(await failureOf(connectTo(notes.url, replica('ada'))))).toBe(authorizationUrlOf(error));

    const { pathname, search } = new URL(await approve(authorizationUrlOf(error)!));
    await expect(replica('bo').finish(pathname + search)).rejects.toThrow(/no sign-in that this account/);
    expect(await replica('ada').finish(pathname + search)).toEqual({ serverUrl: notes.url });
    await expect(replica('ada').finish(pathname + search)).rejects.toMatchObject({ kind: 'auth' });

    notes.statuses.length = 0;
    expect((await whoami(await connectTo(notes.url, replica('ada')))).subject).toBe('ada');
    expect(notes.statuses).not.toContain(401);
    expect(askedScopes()).toHaveLength(1);
    expect(await failureOf(connectTo(notes.url, replica('bo')))).toMatchObject({ reason: 'not-signed-in' });
  });

  test('refuses a callback that comes too late', async () => {
    const { notes } = await setUp();
    const auth = signIn({ redirectUri });
    const callback = await approve(authorizationUrlOf(await failureOf(connectTo(notes.url, auth)))!);
    skipSeconds(16 * 60);
    await expect(auth.finish(callback)).rejects.toThrow(/no sign-in/);
  });
});

describe('refreshing', () => {
  test('happens once for five refused calls on each of two authorizers', async () => {
    const { issuer, notes, user, invalidateAccessTokens } = await setUp();
    const store = memoryStore();
    const clients = [
      await connectTo(notes.url, user({ store, account: 'ada' })),
      await connectTo(notes.url, user({ store, account: 'ada' })),
    ];
    for (let round = 0; round < 2; round++) {
      await invalidateAccessTokens();
      await Promise.all(clients.map((client) => five(() => whoami(client))));
    }
    expect(issuer.grantTypes()).toEqual(['authorization_code', 'refresh_token', 'refresh_token']);
  });

  test('keeps a subscription alive past the end of its token', async () => {
    const { issuer, notes, user, askedScopes } = await setUp();
    // The server sees a short life, which the client has not been told of.
    skipSeconds(0);
    issuer.lifetime = 0.2;
    issuer.amend = (body) => ({ ...body, expires_in: undefined });
    const client = await connectTo(notes.url, user());
    issuer.lifetime = 3600;
    const onChange = vi.fn();
    await client.listen({ toolsListChanged: true }, onChange);
    skipSeconds(1);
    // Once it is restored, its listener is told that it may have missed something.
    const restored = () => onChange.mock.calls.length > 0 && issuer.grantTypes().length > 1;
    await expect.poll(restored, { timeout: 15_000 }).toBe(true);
    expect(issuer.grantTypes()).toEqual(['authorization_code', 'refresh_token']);
    expect(askedScopes()).toHaveLength(1);
  });

  test('comes before the expiry, so that no call is refused', async () => {
    const { issuer, notes, user } = await setUp();
    const client = await connectTo(notes.url, user());
    notes.statuses.length = 0;
    skipSeconds(3590);
    await five(() => whoami(client));
    expect(notes.statuses).not.toContain(401);
    expect(issuer.grantTypes()).toEqual(['authorization_code', 'refresh_token']);
  });

  test.each([
    ['/token', 'drop'],
    ['/token', { status: 503, body: { error: 'invalid_grant' } }],
    ['/token', { status: 403, body: '<html>Blocked' }],
    ['/token', { status: 400, body: { error: 'temporarily_unavailable' } }],
    ['/.well-known/oauth-authorization-server', 'drop'],
  ] as const)('survives an outage (%s, %j) without a sign-out', async (path, answer) => {
    const { issuer, notes, user, askedScopes, invalidateAccessTokens } = await setUp();
    const client = await connectTo(notes.url, user());
    await invalidateAccessTokens();
    notes.reconfigure({ jwksUri: `${issuer.url}/jwks` });
    issuer.intercept = (request) => (request.path === path ? answer : undefined);
    expect(await failureOf(whoami(client))).toMatchObject({ kind: 'connection', retryable: true });
    issuer.intercept = () => undefined;
    expect((await whoami(client)).subject).toBe('ada');
    expect(askedScopes()).toHaveLength(1);
  });

  test('that fails early leaves the old token in use', async () => {
    const { issuer, notes, user } = await setUp();
    const onError = vi.fn();
    const client = await connectTo(notes.url, user(), { onError });
    issuer.intercept = ({ path }) => (path === '/token' ? 'drop' : undefined);
    skipSeconds(3590);
    await whoami(client);
    expect(onError.mock.calls.map(([error]) => error.message)).toEqual([expect.stringContaining('/token failed')]);
    skipSeconds(2);
    expect([(await whoami(client)).subject, (await whoami(client)).subject]).toEqual(['ada', 'ada']);
    expect(issuer.grantTypes()).toEqual(['authorization_code', 'refresh_token']);
  });

  test('that is refused leads to a sign-in, whose failure says "expired"', async () => {
    const { issuer, notes, user, invalidateAccessTokens } = await setUp();
    let willing = true;
    const visit = (url: string) => (willing ? approve(url) : Promise.reject(new Error('The window was closed.')));
    const client = await connectTo(notes.url, user({ visit }));
    issuer.revokeAll();
    await invalidateAccessTokens();
    willing = false;
    expect(await failureOf(whoami(client))).toMatchObject({ kind: 'auth', reason: 'expired' });
    willing = true;
    expect((await whoami(client)).subject).toBe('ada');
    expect(issuer.grantTypes()).toEqual(['authorization_code', 'refresh_token', 'authorization_code']);
  });

  test('registers again when the issuer has dropped the client', async () => {
    const { issuer, notes, user, invalidateAccessTokens } = await setUp();
    const client = await connectTo(notes.url, user());
    issuer.intercept = ({ params }) => params.refresh_token && { status: 401, body: { error: 'invalid_client' } };
    await invalidateAccessTokens();
    await whoami(client);
    expect(issuer.requestsTo('/register')).toHaveLength(2);
  });

  test('keeps a rotated token that the store failed to take', async () => {
    const { issuer, notes, user, invalidateAccessTokens } = await setUp();
    const store = memoryStore();
    const client = await connectTo(notes.url, user({ store, account: 'ada' }));
    const { set } = store;
    store.set = () => Promise.reject(new Error('The disk is full.'));
    await invalidateAccessTokens();
    expect((await failureOf(whoami(client))).message).toContain('The disk is full.');
    store.set = set;
    await invalidateAccessTokens();
    await whoami(client);
    expect(issuer.grantTypes()).toEqual(['authorization_code', 'refresh_token', 'refresh_token']);
  });
});

import { copyFile, mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  clientCredentials,
  enterpriseManaged,
  memoryStore,
  SINGLE_USER,
  signIn,
  workloadIdentity,
} from 'mcp-keel/oauth';
import { browserSignIn, fileStore } from 'mcp-keel/oauth/node';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { skipSeconds } from '../../../support/auth/clock.ts';
import { approve } from '../../../support/auth/issuer.ts';
import { callText, connectTo, failureOf, whoami } from '../../../support/auth/servers.ts';
import { redirectUri, setUp } from '../../../support/auth/users.ts';

const client = { issuer: 'https://login.example', clientId: 'app', clientSecret: 'hush' };

describe('options', () => {
  test.each([undefined, null, '', 7])(
    'a store with the account %j is refused wherever a user signs in',
    (account: any) => {
      const shared = { store: memoryStore(), account };
      expect(() => signIn({ redirectUri, ...shared })).toThrow(/option account/);
      expect(() => browserSignIn(shared)).toThrow(/option account/);
      const identity = { identityProvider: client, idToken: () => '' };
      expect(() => enterpriseManaged({ ...client, ...identity, ...shared })).toThrow(/option account/);
    },
  );

  test.each<[(options: any) => unknown, object, RegExp]>([
    [signIn, { redirectUri, store: memoryStore() }, /account is required.*SINGLE_USER/],
    [signIn, { redirectUri, scope: 'read' }, /signIn has no option "scope"/],
    [signIn, { redirectUri, clientId: 'app' }, /no option "clientId"/],
    [signIn, { redirectUri, client: { ...client, secret: 'hush' } }, /client has no option "secret"/],
    [signIn, { redirectUri, dpop: 'true' }, /dpop of signIn must be a boolean/],
    [signIn, { redirectUri, scopes: 'read' }, /must be an array/],
    [signIn, { redirectUri, scopes: [], exactScopes: [] }, /either scopes or exactScopes/],
    [signIn, { redirectUri, publishedIssuer: client.issuer }, /needs client/],
    [signIn, { redirectUri, authorizationParameters: { code_challenge_method: 'plain' } }, /cannot set/],
    [signIn, { openCallback() {}, visit() {} }, /either visit or openCallback/],
    [browserSignIn, { visit() {} }, /browserSignIn has no option "visit"/],
    [clientCredentials, { ...client, audience: 'api' }, /no option "audience"/],
    [clientCredentials, { ...client, authMethod: 'post' }, /authMethod must be/],
    [workloadIdentity, { ...client, assertion: () => '' }, /no option "clientSecret"/],
  ])('that would be dropped or undo a check throw (%#)', (make, options, message) => {
    expect(() => make(options)).toThrow(message);
  });
});

describe('a failed refresh', () => {
  test.each([
    [401, 'unauthorized_client', 'auth'],
    [401, 'access_denied', 'auth'],
    [200, 'incorrect_client_credentials', 'auth'],
    [200, 'internal_error', 'connection'],
    [400, 'invalid_request', 'auth'],
    [400, 'never_seen_before', 'auth'],
  ])('with %i %s keeps the refresh token', async (status, error, kind) => {
    const { issuer, notes, user, invalidateAccessTokens } = await setUp();
    const visit = vi.fn(approve);
    const connection = await connectTo(notes.url, user({ client: { ...client, issuer: issuer.url }, visit }));
    await invalidateAccessTokens();
    visit.mockRejectedValue(new Error('Nobody is there.'));
    issuer.intercept = ({ path }) => (path === '/token' ? { status, body: { error } } : undefined);
    expect(await failureOf(whoami(connection))).toMatchObject({ kind });
    issuer.intercept = () => undefined;
    expect((await whoami(connection)).subject).toBe('ada');
  });

  test('with an unknown refusal still lets the user sign in again', async () => {
    const { issuer, notes, user, invalidateAccessTokens, askedScopes } = await setUp();
    const connection = await connectTo(notes.url, user());
    await invalidateAccessTokens();
    issuer.intercept = ({ params }) => params.refresh_token && { status: 400, body: { error: 'interaction_required' } };
    expect((await whoami(connection)).subject).toBe('ada');
    expect(askedScopes()).toHaveLength(2);
  });
});

describe('offline access', () => {
  const offered = { scopes_supported: ['offline_access'] };

  test.each([
    [{}, ['openid'], 'openid notes:read', undefined],
    [{ ...offered, grant_types_supported: ['authorization_code'] }, [], 'notes:read', undefined],
    [offered, ['openid'], 'openid notes:read offline_access', 'consent'],
    [{ ...offered, prompt_values_supported: ['login'] }, ['openid'], 'openid notes:read offline_access', undefined],
  ])('at an issuer with %j, beside %j, asks for "%s" with the prompt %s', async (metadata, scopes, scope, prompt) => {
    const { issuer, notes, user } = await setUp();
    issuer.metadata = metadata;
    await connectTo(notes.url, user({ scopes }));
    const { params } = issuer.requestsTo('/authorize')[0]!;
    expect([params.scope, params.prompt]).toEqual([scope, prompt]);
  });

  test('is asked for with a consent screen once the issuer has ignored it', async () => {
    const { issuer, notes, user } = await setUp();
    issuer.metadata = offered;
    issuer.amend = (body) => ({ ...body, refresh_token: undefined });
    await callText(await connectTo(notes.url, user()), 'write');
    expect(issuer.requestsTo('/authorize').map(({ params }) => params.prompt)).toEqual([undefined, 'consent']);
  });
});

test('exact scopes are never widened, and a step-up says so without troubling the user', async () => {
  const { issuer, notes, user, askedScopes } = await setUp();
  issuer.metadata = { scopes_supported: ['offline_access'] };
  const connection = await connectTo(notes.url, user({ exactScopes: ['notes:read', 'more'] }));
  skipSeconds(120);
  expect((await failureOf(callText(connection, 'write'))).message).toMatch(/notes:write.*exactScopes/);
  expect(askedScopes()).toEqual(['notes:read more']);
});

describe('signing out', () => {
  async function signedIn() {
    const { issuer, notes, user } = await setUp();
    const onError = vi.fn();
    issuer.metadata = { revocation_endpoint: `${issuer.url}/revoke` };
    const store = memoryStore();
    const auth = user({ store, account: 'ada', onError });
    await (await connectTo(notes.url, auth)).close();
    // Another object for the same entries, as a second `fileStore(path)` is.
    const other = await connectTo(notes.url, signIn({ redirectUri, store: { ...store }, account: 'ada' }));
    return { issuer, notes, store, auth, other, onError };
  }

  test('revokes both tokens, and reaches the other authorizers of the store', async () => {
    const { issuer, notes, auth, other, onError } = await signedIn();
    expect(await auth.signOut(`${notes.url}/`)).toEqual({ wasSignedIn: true, revoked: true });
    const hints = issuer.requestsTo('/revoke').map(({ params }) => params.token_type_hint);
    expect(hints).toEqual(['refresh_token', 'access_token']);
    expect(await failureOf(whoami(other))).toMatchObject({ reason: 'not-signed-in' });
    expect(await auth.signOut(notes.url)).toEqual({ wasSignedIn: false, revoked: false });
    expect(onError).not.toHaveBeenCalled();
  });

  test('holds though the issuer refuses to revoke, which is reported without the token', async () => {
    const { issuer, notes, auth, other, onError } = await signedIn();
    issuer.intercept = ({ params }) =>
      params.token && { status: 400, body: { error: 'invalid_request', error_description: params.token } };
    expect(await auth.signOut(notes.url)).toEqual({ wasSignedIn: true, revoked: false });
    expect(onError.mock.calls[0]![0].message).toMatch(/has not revoked.*invalid_request: \[secret\]/);
    expect(await failureOf(whoami(other))).toMatchObject({ reason: 'not-signed-in' });
  });

  test('in another process is noticed within a second', async () => {
    const { notes, user } = await setUp();
    const entries = new Map<string, unknown>();
    const store = {
      ...memoryStore(),
      get: (key: string) => entries.get(key),
      set: (key: string, value: unknown) => void entries.set(key, value),
    };
    await connectTo(notes.url, user({ store, account: 'ada' }));
    const other = await connectTo(notes.url, signIn({ redirectUri, store, account: 'ada' }));
    entries.clear();
    skipSeconds(1);
    expect(await failureOf(whoami(other))).toMatchObject({ reason: 'not-signed-in' });
  });
});

describe("what the user's callbacks throw", () => {
  const failure = new Error('The callback failed.');
  const fail = () => Promise.reject(failure);

  test("goes to the client's onError from an early renewal, and to the caller once it matters", async () => {
    const { issuer, notes } = await setUp();
    const [assertion, onError] = [vi.fn(async () => 'jwt'), vi.fn()];
    const connection = await connectTo(notes.url, workloadIdentity({ issuer: issuer.url, assertion }), { onError });
    assertion.mockImplementation(fail);
    skipSeconds(3590);
    await whoami(connection);
    expect(onError.mock.calls.map(([error]) => error)).toEqual([failure]);
    skipSeconds(20);
    expect(await failureOf(whoami(connection))).toMatchObject({ kind: 'auth', cause: failure });
  });

  test('is reported once for a store that stays down, and the token stays in use', async () => {
    const { notes, user } = await setUp();
    const [store, onError] = [memoryStore(), vi.fn()];
    const connection = await connectTo(notes.url, user({ store, account: 'ada', onError }));
    store.get = fail;
    for (let round = 0; round < 2; round++) {
      skipSeconds(2);
      expect((await whoami(connection)).subject).toBe('ada');
    }
    expect(onError.mock.calls).toEqual([[failure]]);
  });

  test('does not cost the tokens when a callback fails to close, even if onError fails too', async () => {
    const { notes } = await setUp();
    const printed = vi.spyOn(console, 'error').mockImplementation(() => {});
    onTestFinished(() => printed.mockRestore());
    const onError = vi.fn(() => Promise.reject(new Error('So did onError.')));
    const auth = signIn({ openCallback: () => ({ redirectUri, visit: approve, close: fail }), onError });
    expect((await whoami(await connectTo(notes.url, auth))).subject).toBe('ada');
    expect(onError.mock.calls).toEqual([[failure]]);
    expect(printed.mock.calls).toEqual([['mcp-keel/oauth: So did onError.']]);
  });
});

describe('a credential file of version 1', () => {
  const sample = new URL('../../../support/auth/credentials-v1.sample', import.meta.url);
  const serverUrl = 'https://notes.example/mcp';

  /** The sample, and an issuer behind a fake fetch that notes each token request. */
  async function open() {
    const folder = await mkdtemp(join(tmpdir(), 'mcp-keel-oauth-'));
    onTestFinished(() => rm(folder, { recursive: true }));
    const path = join(folder, 'credentials.json');
    await copyFile(sample, path);
    const entries: any[] = Object.values(JSON.parse(await readFile(path, 'utf8')).entries);
    vi.useFakeTimers({ toFake: ['Date'], now: entries.find((entry) => entry.grantedAt).grantedAt });
    onTestFinished(() => void vi.useRealTimers());
    const sent: object[] = [];
    const fetch: any = async (_url: string, { body }: any) => {
      sent.push(Object.fromEntries(new URLSearchParams(body)));
      return Response.json({ access_token: 'new', token_type: 'Bearer' });
    };
    const common = { store: fileStore(path), fetch, resolve: async () => [] };
    const headersOf = (auth: any) => auth.headers({ method: 'POST', url: serverUrl, serverUrl, fetch });
    return { path, entries, sent, common, headersOf };
  }

  test('gives each principal its own token, and stays as it is', async () => {
    const { path, common, headersOf } = await open();
    const user = (account: any) => headersOf(signIn({ redirectUri, account, ...common }));
    expect(await user(SINGLE_USER)).toEqual({ authorization: 'Bearer access-1' });
    expect(await headersOf(browserSignIn(common))).toEqual({ authorization: 'Bearer access-1' });
    expect(await user('ada 100%')).toEqual({ authorization: 'DPoP access-2', dpop: expect.stringMatching(/^ey/) });
    expect(await headersOf(clientCredentials({ ...client, ...common }))).toEqual({ authorization: 'Bearer access-3' });
    expect(await user('stranger')).toEqual({});
    expect(await readFile(path, 'utf8')).toBe(await readFile(sample, 'utf8'));
  });

  test('has its grant refreshed and its waiting sign-in finished, as the registered client', async () => {
    const { entries, sent, common, headersOf } = await open();
    const { state, verifier } = entries.find((entry) => entry.flows).flows[0].flow;
    const waiting = signIn({ redirectUri, account: 'bo', ...common });
    expect(await waiting.finish(`/callback?code=c&state=${state}`)).toEqual({ serverUrl });
    skipSeconds(3600);
    expect(await headersOf(browserSignIn(common))).toEqual({ authorization: 'Bearer new' });
    expect(sent).toMatchObject([
      { client_id: 'registered', code_verifier: verifier },
      { client_id: 'registered', refresh_token: 'refresh-1', resource: serverUrl },
    ]);
  });
});

import { inspect } from 'node:util';
import { decodeJwt, jwtVerify } from 'jose';
import { clientCredentials, enterpriseManaged, memoryStore, workloadIdentity } from 'mcp-keel/oauth';
import { describe, expect, test, vi } from 'vitest';
import { skipSeconds } from '../../../support/auth/clock.ts';
import { newKey, startIssuer } from '../../../support/auth/issuer.ts';
import { connectTo, failureOf, whoami } from '../../../support/auth/servers.ts';
import { five, setUp } from '../../../support/auth/users.ts';

describe('without a user', () => {
  test('a secret is sent as the issuer takes it, is never stored, and the token is renewed in time', async () => {
    const { issuer, notes } = await setUp();
    const store = memoryStore();
    const set = vi.spyOn(store, 'set');
    const credentials = { issuer: issuer.url, clientId: 'night-job', clientSecret: 'p:ß+word' };
    const client = await connectTo(notes.url, clientCredentials({ ...credentials, store }));
    notes.statuses.length = 0;
    skipSeconds(3590);
    await five(() => whoami(client));
    expect(notes.statuses).not.toContain(401);
    expect(set).toHaveBeenCalled();
    expect(JSON.stringify(set.mock.calls)).not.toContain('+word');

    issuer.metadata = { token_endpoint_auth_methods_supported: ['client_secret_post'] };
    await connectTo(notes.url, clientCredentials(credentials));
    const basic = { headers: { authorization: `Basic ${btoa('night-job:p%3A%C3%9F%2Bword')}` } };
    expect(issuer.requestsTo('/token')).toMatchObject([basic, basic, { params: { client_secret: 'p:ß+word' } }]);
  });

  test('a private key signs an assertion for the issuer', async () => {
    const { issuer, notes } = await setUp();
    const { privateKey, jwk } = await newKey();
    await connectTo(notes.url, clientCredentials({ issuer: issuer.url, clientId: 'job', privateKey }));
    const assertion = issuer.requestsTo('/token')[0]!.params.client_assertion;
    expect((await jwtVerify(assertion, jwk)).payload).toMatchObject({ iss: 'job', sub: 'job', aud: issuer.url });
  });

  test('credentials go to no other issuer than their own', async () => {
    const { issuer, notes } = await setUp();
    const own = await startIssuer();
    const error = await failureOf(
      connectTo(notes.url, clientCredentials({ issuer: own.url, clientId: 'job', clientSecret: 'secret' })),
    );
    expect(error.message).toContain(`belong to "${own.url}" and were not sent`);
    expect([...issuer.seen, ...own.seen]).toEqual([]);
    expect(() => clientCredentials({ clientId: 'job', clientSecret: 'secret' } as any)).toThrow(/issuer is required/);
    expect(() => clientCredentials({ issuer: own.url, clientId: 'job' })).toThrow(/clientSecret or privateKey/);
  });

  test("a workload's refusal is reported after one try, without the assertion", async () => {
    const { issuer, notes } = await setUp();
    const auth = () => workloadIdentity({ issuer: issuer.url, assertion: () => 'platform.jwt.secret\n' });
    await connectTo(notes.url, auth());
    issuer.intercept = ({ params }) =>
      params.assertion && {
        status: 400,
        body: { error: 'invalid_grant', error_description: `\x1b[2Jbad ${params.assertion}` },
      };
    const error = await failureOf(connectTo(notes.url, auth()));
    expect(error).toMatchObject({ kind: 'auth', reason: 'not-signed-in', data: { error: 'invalid_grant' } });
    expect(error.message).toContain('\\u001b[2Jbad [secret]');
    expect(issuer.requestsTo('/token').map(({ params }) => params.assertion)).toEqual(
      Array(2).fill('platform.jwt.secret'),
    );
  });

  test('an ID token goes to the identity provider only, and its grant to the issuer', async () => {
    const { issuer, notes } = await setUp();
    const provider = await startIssuer();
    provider.amend = (body) => ({
      ...body,
      token_type: 'N_A',
      issued_token_type: 'urn:ietf:params:oauth:token-type:id-jag',
    });
    const identityProvider = { issuer: provider.url, clientId: 'portal' };
    const options = { issuer: issuer.url, clientId: 'app', identityProvider, idToken: () => 'the-id-token' };
    await connectTo(notes.url, enterpriseManaged(options));
    expect(provider.requestsTo('/token')).toMatchObject([
      { params: { subject_token: 'the-id-token', audience: issuer.url, resource: notes.url } },
    ]);
    expect(decodeJwt(issuer.requestsTo('/token')[0]!.params.assertion).iss).toBe(provider.url);
    expect(JSON.stringify(issuer.seen)).not.toContain('the-id-token');
  });
});

describe('token responses', () => {
  test.each([
    { token_type: 'BEARER', expires_in: '60', scope: null, id_token: 'opaque' },
    { token_type: undefined, expires_in: 60.5, scope: ['notes:read'], refresh_expires_in: 0 },
    { token_type: 'user', expires_in: 60, scope: 'notes:read,other', ok: true },
    { token_type: 'BearerToken', expires_in: 60 },
    { error: '', expires_in: 60 },
  ])('are read in spite of slips such as %j', async (change) => {
    const { issuer, notes, user } = await setUp();
    issuer.amend = (body) => ({ ...body, ...change });
    const client = await connectTo(notes.url, user());
    skipSeconds(58);
    expect((await whoami(client)).subject).toBe('ada');
    expect(issuer.grantTypes()).toEqual(['authorization_code', 'refresh_token']);
  });

  test.each([[], -1, '', 'soon'])('with the lifetime %j are used until the server refuses them', async (expires_in) => {
    const { issuer, notes, user } = await setUp();
    issuer.amend = (body) => ({ ...body, expires_in });
    const client = await connectTo(notes.url, user());
    skipSeconds(600);
    expect((await whoami(client)).subject).toBe('ada');
    expect(issuer.grantTypes()).toEqual(['authorization_code']);
  });

  test.each([{ token_type: 'mac' }, { token_type: 'DPoP' }, { access_token: 7 }, { access_token: 'leak\r\nx: y' }])(
    'with %j are refused, and no token is in the error',
    async (change) => {
      const { issuer, notes, user } = await setUp();
      issuer.amend = (body) => ({ ...body, access_token: 'leak', refresh_token: 'leak', ...change });
      const error = await failureOf(connectTo(notes.url, user()));
      expect(error).toMatchObject({ kind: 'auth', reason: 'not-signed-in' });
      expect(inspect(error, { depth: 10, showHidden: true })).not.toContain('leak');
    },
  );
});

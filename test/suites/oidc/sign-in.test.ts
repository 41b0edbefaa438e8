import { Client, StreamableHTTPClientTransport, UnauthorizedError } from '@modelcontextprotocol/client';
import { clientCredentials, memoryStore } from 'mcp-keel/oauth';
import { browserSignIn } from 'mcp-keel/oauth/node';
import { expect, onTestFinished, test } from 'vitest';
import { skipSeconds } from '../../support/auth/clock.ts';
import { newKey } from '../../support/auth/issuer.ts';
import { callText, connectTo, failureOf, startNotes, whoami } from '../../support/auth/servers.ts';
import { newUser, startProvider } from './provider.ts';

const PAST_EXPIRY = 700;
const SIGN_IN_REFRESH_STEP_UP = ['authorization_code', 'refresh_token', 'refresh_token', 'authorization_code'];

test.each([
  ['bearer tokens', false],
  ['DPoP with nonces', true],
])('our client signs in, refreshes and steps up, with %s', async (_kind, dpop) => {
  const provider = await startProvider({ requireNonce: dpop });
  const notes = await startNotes({ issuer: provider.url, requireDpop: dpop });
  const visit = newUser('ada');
  const open = async (url: string) => void (await fetch(await visit(url)));
  const client = await connectTo(
    notes.url,
    browserSignIn({ store: memoryStore(), open, authorizationParameters: { prompt: 'consent' } }),
  );

  const caller = await whoami(client);
  expect(caller).toMatchObject({ subject: 'ada', scopes: ['notes:read'] });
  expect('cnf' in caller.claims).toBe(dpop);
  // Twice, because the provider rotates refresh tokens, and ends the grant if one is used again.
  for (let round = 0; round < 2; round++) {
    skipSeconds(PAST_EXPIRY);
    await Promise.all(Array.from({ length: 5 }, () => whoami(client)));
  }
  expect(await callText(client, 'write')).toBe('written');
  expect(await whoami(client)).toMatchObject({ id: caller.id, scopes: ['notes:read', 'notes:write'] });
  expect(provider.grantTypes).toEqual(SIGN_IN_REFRESH_STEP_UP);
});

test('without options, our client learns that a refresh token takes consent, and revokes it at sign-out', async () => {
  const provider = await startProvider();
  const notes = await startNotes({ issuer: provider.url });
  const visit = newUser('ada');
  const auth = browserSignIn({ store: memoryStore(), open: async (url) => void (await fetch(await visit(url))) });
  const client = await connectTo(notes.url, auth);
  for (let round = 0; round < 2; round++) {
    skipSeconds(PAST_EXPIRY);
    await whoami(client);
  }
  expect(provider.grantTypes).toEqual(['authorization_code', 'authorization_code', 'refresh_token']);
  expect(await auth.signOut(notes.url)).toEqual({ wasSignedIn: true, revoked: true });
  expect(provider.revokedGrants).toHaveLength(1);
});

test.each(['client_secret_basic', 'private_key_jwt'])('our client gets tokens of its own with %s', async (method) => {
  const { privateKey, jwk } = await newKey();
  const clientSecret = 'a secret: with+marks%';
  const registration = {
    client_id: 'night-job',
    client_secret: clientSecret,
    jwks: { keys: [jwk] },
    token_endpoint_auth_method: method,
    grant_types: ['client_credentials'],
    response_types: [],
  };
  const provider = await startProvider({ clients: [registration] });
  const notes = await startNotes({ issuer: provider.url });
  const identity = { issuer: provider.url, clientId: 'night-job' };
  const proof = method === 'private_key_jwt' ? { privateKey } : { clientSecret };
  const client = await connectTo(notes.url, clientCredentials({ ...identity, ...proof }));
  expect((await whoami(client)).subject).toBe('night-job');
  expect(await callText(client, 'write')).toBe('written');

  const refused = await failureOf(connectTo(notes.url, clientCredentials({ ...identity, clientSecret: 'wrong' })));
  expect(refused).toMatchObject({ kind: 'auth', reason: 'not-signed-in', data: { error: 'invalid_client' } });
});

test.each(['legacy', 'auto'])('the official client (%s negotiation) signs in, refreshes and steps up', async (mode) => {
  // Registered beforehand. On its own it registers only the first scope, to which the provider then holds it.
  const redirectUrl = 'http://127.0.0.1:1/callback';
  const clientMetadata = {
    redirect_uris: [redirectUrl],
    grant_types: ['authorization_code', 'refresh_token'],
    token_endpoint_auth_method: 'none',
  };
  const provider = await startProvider({ clients: [{ client_id: 'official', ...clientMetadata }] });
  const notes = await startNotes({ issuer: provider.url });
  const visit = newUser('ada');
  const kept: any = { client: { client_id: 'official' } };
  const authProvider = {
    redirectUrl,
    clientMetadata,
    clientInformation: () => kept.client,
    saveClientInformation: (client: unknown) => void Object.assign(kept, { client }),
    tokens: () => kept.tokens,
    saveTokens: (tokens: unknown) => void Object.assign(kept, { tokens }),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier: string) => void Object.assign(kept, { verifier }),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery: unknown) => void Object.assign(kept, { discovery }),
    redirectToAuthorization: async (url: URL) => void Object.assign(kept, { callback: await visit(url.href) }),
  };
  const newTransport = () => new StreamableHTTPClientTransport(new URL(notes.url), { authProvider });
  const newClient = () => new Client({ name: 'official', version: '1' }, { versionNegotiation: { mode } as any });
  async function signInAfter(attempt: Promise<unknown>, transport: StreamableHTTPClientTransport) {
    await expect(attempt).rejects.toBeInstanceOf(UnauthorizedError);
    await transport.finishAuth(new URL(kept.callback).searchParams);
  }

  const first = newTransport();
  await signInAfter(newClient().connect(first), first);
  const [client, transport] = [newClient(), newTransport()];
  await client.connect(transport);
  onTestFinished(() => client.close());
  expect(await whoami(client)).toMatchObject({ subject: 'ada', scopes: ['notes:read'] });
  for (let round = 0; round < 2; round++) {
    skipSeconds(PAST_EXPIRY);
    await whoami(client);
  }
  await signInAfter(callText(client, 'write'), transport);
  expect(await callText(client, 'write')).toBe('written');
  expect(provider.grantTypes).toEqual(SIGN_IN_REFRESH_STEP_UP);
});

// Every request here goes to a fake fetch, and every name to a fake resolver: nothing is sent.

import { decodeJwt } from 'jose';
import { type SignInOptions, signIn } from 'mcp-keel/oauth';
import { describe, expect, test } from 'vitest';
import { failureOf } from '../../../support/auth/servers.ts';

const SERVER = 'https://notes.example/team/mcp';
const RESOURCE_METADATA = 'https://notes.example/.well-known/oauth-protected-resource/team/mcp';
const ISSUER_METADATA = 'https://login.example/.well-known/oauth-authorization-server';
const ADDRESSES: Record<string, string[]> = {
  'inside.example': ['203.0.113.7', '10.1.2.3'],
  'mapped.example': ['::ffff:192.168.0.1'],
  'intranet.example': ['10.0.0.5'],
};

const resourceMetadata = (changes = {}) => ({
  resource: SERVER,
  authorization_servers: ['https://login.example'],
  ...changes,
});
const issuerMetadata = (changes = {}) => ({
  issuer: 'https://login.example',
  authorization_endpoint: 'https://login.example/authorize',
  token_endpoint: 'https://login.example/token',
  registration_endpoint: 'https://login.example/register',
  code_challenge_methods_supported: ['S256'],
  ...changes,
});

/** A user's authorizer in a world of these documents. `refuse` plays the server's refusal of a request. */
function world(documents: Record<string, unknown> = {}, options: SignInOptions = {}, serverUrl = SERVER) {
  const pages: any = { [RESOURCE_METADATA]: resourceMetadata(), [ISSUER_METADATA]: issuerMetadata(), ...documents };
  const fetched: string[] = [];
  const visited: URL[] = [];
  async function fetch(url: any, init: any) {
    fetched.push(url);
    if (url.endsWith('/register')) return Response.json({ client_id: 'app' }, { status: 201 });
    if (url.endsWith('/token'))
      return Response.json({
        access_token: `token-${fetched.length}`,
        token_type: init.headers.dpop ? 'DPoP' : 'Bearer',
      });
    const page = pages[url];
    return typeof page === 'function' ? page() : Response.json(page ?? {}, { status: page ? 200 : 404 });
  }
  const auth = signIn({
    redirectUri: 'https://app.example/callback',
    resolve: async (name) => ADDRESSES[name] ?? (name.endsWith('.example') ? ['203.0.113.1'] : []),
    visit(url) {
      visited.push(new URL(url));
      return `/callback?code=c&state=${new URL(url).searchParams.get('state')}`;
    },
    ...options,
  });
  const request = { method: 'POST', url: serverUrl, serverUrl, fetch };
  async function refuse(challenge?: string, more = {}) {
    const header = (name: string) => (name === 'www-authenticate' ? challenge : undefined);
    const [sent, { signal }] = [await auth.headers(request), new AbortController()];
    await auth.challenged({ ...request, status: 401, header, sent, attempt: 1, background: false, signal, ...more });
  }
  return { fetched, visited, refuse, auth, request };
}

describe('unsafe URLs', () => {
  const UNSAFE = [
    'javascript:alert(1)',
    'file:///etc/hosts',
    'http://other.example/x',
    'http://127.0.0.1:1/x',
    'https://user:secret@other.example/x',
    'https://localhost/x',
    'https://0x7f.1/x',
    'https://10.0.0.1/x',
    'https://172.20.0.1/x',
    'https://169.254.0.1/x',
    'https://[::1]/x',
    'https://[::ffff:10.0.0.1]/x',
    'https://[fd00::1]/x',
    'https://[fe80::1]/x',
    'https://printer.local/x',
    'https://inside.example/x',
    'https://mapped.example/x',
  ];
  const placements: Record<string, (url: string) => [object, string?]> = {
    resource_metadata: (url) => [{}, `Bearer resource_metadata="${url}"`],
    authorization_servers: (url) => [{ [RESOURCE_METADATA]: resourceMetadata({ authorization_servers: [url] }) }],
    authorization_endpoint: (url) => [{ [ISSUER_METADATA]: issuerMetadata({ authorization_endpoint: url }) }],
    token_endpoint: (url) => [{ [ISSUER_METADATA]: issuerMetadata({ token_endpoint: url }) }],
    registration_endpoint: (url) => [{ [ISSUER_METADATA]: issuerMetadata({ registration_endpoint: url }) }],
    redirect: (url) => [{ [ISSUER_METADATA]: () => new Response(null, { status: 302, headers: { location: url } }) }],
  };

  test.each(Object.keys(placements))('are refused before any fetch: %s', async (place) => {
    for (const url of UNSAFE) {
      const [documents, challenge] = placements[place]!(url);
      const { fetched, visited, refuse } = world(documents as any);
      expect(await failureOf(refuse(challenge)), url).toMatchObject({
        kind: 'auth',
        message: expect.stringMatching(/not a plain HTTPS URL|trustedOrigins/),
      });
      expect([...visited, ...fetched.filter((each) => each !== RESOURCE_METADATA && each !== ISSUER_METADATA)]).toEqual(
        [],
      );
    }
  });

  test('a private issuer is fine for a private server, or on the word of the user', async () => {
    const issuer = 'https://inside.example';
    const documents = (resource: string) => ({
      [`${new URL(resource).origin}/.well-known/oauth-protected-resource`]: {
        resource,
        authorization_servers: [issuer],
      },
      [RESOURCE_METADATA]: undefined,
      [`${issuer}/.well-known/oauth-authorization-server`]: issuerMetadata({ issuer }),
    });
    const intranet = 'https://intranet.example/mcp';
    for (const { refuse, visited } of [
      world(documents(intranet), {}, intranet),
      world(documents(SERVER), { trustedOrigins: [`${issuer}/`] }),
      world(documents(SERVER), { client: { issuer, clientId: 'app' } }),
    ]) {
      await refuse();
      expect(visited).toHaveLength(1);
    }
  });

  test('a plain-HTTP server gets no token', async () => {
    const { fetched, refuse } = world({}, {}, 'http://notes.example/team/mcp?key=hidden');
    const { message } = await failureOf(refuse(`Bearer resource_metadata="${RESOURCE_METADATA}"`));
    expect(message).toContain('is plain HTTP');
    expect(message).not.toContain('hidden');
    expect(fetched).toEqual([]);
  });
});

describe('identifiers', () => {
  test.each(['https://NOTES.example:443', 'https://notes.example/team/'])(
    '%s is sent as published',
    async (resource) => {
      const { visited, refuse } = world({ [RESOURCE_METADATA]: resourceMetadata({ resource }) });
      await refuse();
      expect(visited[0]!.searchParams.get('resource')).toBe(resource);
    },
  );

  test.each(['https://other.example/team/mcp', 'https://notes.example/te', `${SERVER}/x`, `${SERVER}#x`, 7])(
    'the resource %s is not this server',
    async (resource) => {
      await expect(world({ [RESOURCE_METADATA]: resourceMetadata({ resource }) }).refuse()).rejects.toThrow(
        /another resource/,
      );
    },
  );

  test.each(['https://login.example//', 'https://LOGIN.example'])('the issuer %s is another', async (issuer) => {
    await expect(world({ [ISSUER_METADATA]: issuerMetadata({ issuer }) }).refuse()).rejects.toThrow(/another issuer/);
  });
});

describe('discovery', () => {
  test('tries the well-known places in order, past pages that are not metadata', async () => {
    const issuer = 'https://login.example/north';
    const root = 'https://notes.example/.well-known/oauth-protected-resource';
    const { fetched, visited, refuse } = world({
      [RESOURCE_METADATA]: () => new Response('<html>'),
      [root]: resourceMetadata({ authorization_servers: [issuer], scopes_supported: ['a', 'b'] }),
      [`${issuer}/.well-known/openid-configuration`]: issuerMetadata({ issuer }),
    });
    await refuse('Basic realm="x", Bearer realm="a \\"b\\", c"');
    expect(fetched.slice(0, 5)).toEqual([
      RESOURCE_METADATA,
      root,
      `${ISSUER_METADATA}/north`,
      'https://login.example/.well-known/openid-configuration/north',
      `${issuer}/.well-known/openid-configuration`,
    ]);
    expect(visited[0]!.searchParams.get('scope')).toBe('a b');
  });

  test("falls back to the server's own origin where there is no metadata, but not in an outage", async () => {
    const old = world({ [RESOURCE_METADATA]: undefined });
    await old.refuse();
    expect(old.visited[0]!.href).toMatch(/^https:\/\/notes\.example\/authorize\?/);
    expect(old.fetched.slice(-2)).toEqual(['https://notes.example/register', 'https://notes.example/token']);

    const down = world({ [RESOURCE_METADATA]: () => new Response(null, { status: 502 }) });
    expect(await failureOf(down.refuse())).toMatchObject({ kind: 'connection' });
    expect(down.visited).toEqual([]);
  });

  test.each([
    [{ code_challenge_methods_supported: undefined }, /PKCE/],
    [{ code_challenge_methods_supported: ['plain'] }, /PKCE/],
    [{ registration_endpoint: undefined }, /pass the option client/],
  ])('refuses an issuer with %j', async (changes, message) => {
    await expect(world({ [ISSUER_METADATA]: issuerMetadata(changes) }).refuse()).rejects.toThrow(message);
  });

  test('stops reading an endless document', async () => {
    const endless = () =>
      new Response(new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(65_536)) }));
    await expect(world({ [RESOURCE_METADATA]: endless }).refuse()).rejects.toThrow(/over the limit of 1048576 bytes/);
  });
});

describe('refusals', () => {
  test('of background traffic start no sign-in', async () => {
    const { visited, refuse } = world();
    expect(await failureOf(refuse(undefined, { background: true }))).toMatchObject({ reason: 'not-signed-in' });
    expect(visited).toEqual([]);
  });

  test('that name a new scope each time get three sign-ins', async () => {
    const { visited, refuse } = world();
    await refuse('Bearer scope="s1"');
    const stepUp = (attempt: number) =>
      refuse(`Bearer error="insufficient_scope", scope="s${attempt}"`, { status: 403, attempt });
    await stepUp(2);
    await stepUp(3);
    expect(await failureOf(stepUp(4))).toMatchObject({ reason: 'insufficient-scope' });
    expect(visited.map((url) => url.searchParams.get('scope'))).toEqual(['s1', 's1 s2', 's1 s2 s3']);
  });

  test('of five calls that each need another scope get one sign-in', async () => {
    const { visited, refuse } = world();
    await refuse('Bearer scope="base"');
    await Promise.all(
      [...'abcde'].map((scope) => refuse(`Bearer error="insufficient_scope", scope=${scope}`, { status: 403 })),
    );
    expect(visited.map((url) => url.searchParams.get('scope'))).toEqual(['base', 'base a b c d e']);
  });

  test('of five calls share the answer of a user who says no', async () => {
    let asked = 0;
    async function visit(): Promise<string> {
      asked++;
      await new Promise((resolve) => setTimeout(resolve, 20));
      throw new Error('No.');
    }
    const { refuse } = world({}, { visit });
    const errors = await Promise.all(Array.from({ length: 5 }, () => failureOf(refuse())));
    expect([asked, errors.map(({ reason }) => reason)]).toEqual([1, Array(5).fill('not-signed-in')]);
  });

  test('for want of a DPoP nonce get a new proof, and no new token', async () => {
    const { auth, request, fetched, refuse } = world();
    await refuse('DPoP algs="ES256"');
    const before = fetched.length;
    const proof = async () => decodeJwt((await auth.headers(request)).dpop!);
    const header = (name: string) => (name === 'dpop-nonce' ? 'n-1' : 'DPoP error="use_dpop_nonce"');
    await refuse(undefined, { header, attempt: 2 });
    expect(await proof()).toMatchObject({ nonce: 'n-1', htm: 'POST', htu: SERVER });
    auth.observe!(() => 'n-2');
    expect((await proof()).nonce).toBe('n-2');
    expect(fetched).toHaveLength(before);
  });

  test('that repeat the token do not get it into the error', async () => {
    const { fetched, refuse } = world();
    await refuse();
    const echo = `Bearer error="access_denied", error_description="not token-${fetched.length}"`;
    expect((await failureOf(refuse(echo, { status: 403 }))).message).toContain('"access_denied: not [secret]"');
  });
});

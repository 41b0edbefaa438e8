import { build } from 'esbuild';
import fc from 'fast-check';
import { SignJWT, UnsecuredJWT } from 'jose';
import { protect } from 'mcp-keel/auth';
import { createFetchHandler } from 'mcp-keel/web';
import { describe, expect, test } from 'vitest';
import { skipSeconds } from '../../../support/auth/clock.ts';
import { newKey, startIssuer } from '../../../support/auth/issuer.ts';
import { now, post, setUp } from '../../../support/auth/raw-requests.ts';

describe('the three refusals', () => {
  test('not signed in: the challenge leads to the metadata', async () => {
    const { issuer, notes, send } = await setUp({ scopesSupported: ['notes:read', 'offline_access'] });
    const metadataUrl = notes.url.replace('/mcp', '/.well-known/oauth-protected-resource/mcp');
    for (const headers of [{}, { authorization: 'Basic YTpi' }]) {
      expect(await send(headers)).toMatchObject({
        status: 401,
        challenge: `Bearer scope="notes:read", resource_metadata="${metadataUrl}"`,
        body: expect.stringContaining('Not signed in'),
      });
    }
    expect(await (await fetch(metadataUrl)).json()).toMatchObject({
      resource: notes.url,
      authorization_servers: [issuer.url],
      scopes_supported: ['notes:read'],
    });
  });

  test('expired: even for a token that is in the cache', async () => {
    const { mint, send } = await setUp();
    const token = await mint({ exp: now() + 30 });
    expect((await send(token)).status).toBe(200);
    for (const seconds of [31, 600]) {
      skipSeconds(seconds);
      const { status, challenge } = await send(token);
      expect(status).toBe(401);
      expect(challenge).toMatch(/error="invalid_token".*has expired\. Refresh it/);
    }
  });

  test.each([
    ['tools/call', { name: 'write' }],
    ['prompts/get', { name: 'write' }],
    ['resources/read', { uri: 'notes://write' }],
    ['subscriptions/listen', { notifications: { resourceSubscriptions: ['notes://write'] } }],
  ])('too narrow for %s: the challenge names all that it needs', async (method, params) => {
    const { mint, send } = await setUp();
    const { status, challenge } = await send(await mint(), method, params);
    expect(status).toBe(403);
    expect(challenge).toMatch(/error="insufficient_scope".* scope="notes:read notes:write", resource_metadata="http/);
  });

  test('a hidden tool does not give itself away with a challenge', async () => {
    const { notes, mint, send } = await setUp();
    const settings = { scopes: ['admin'], visible: () => false };
    notes.server.tool({ name: 'hidden', inputSchema: { type: 'object' } }, () => '', settings);
    const [hidden, absent] = await Promise.all(
      ['hidden', 'absent'].map(async (name) => send(await mint(), 'tools/call', { name })),
    );
    expect({ ...hidden, body: hidden!.body.replace('hidden', 'absent') }).toEqual(absent);
  });

  test('too narrow for any request', async () => {
    const { mint, send } = await setUp();
    const token = await mint({ scope: 'other' });
    expect([(await send(token)).status, (await send(token)).status]).toEqual([403, 403]);
  });
});

describe('tokens', () => {
  test('every kind of bad token gets 401, and is not repeated back', async () => {
    const { issuer, notes, mint, send } = await setUp();
    const claims = { iss: issuer.url, aud: notes.url, sub: 'ada', scope: 'notes:read', exp: now() + 60 };
    const { jwk, kid } = issuer.keys[0]!;
    const good = await mint();
    expect((await send(good)).status).toBe(200);
    const [header, , signature] = good.split('.');
    const tokens = {
      malformed: 'not.a.token',
      unsigned: new UnsecuredJWT(claims).encode(),
      symmetric: await new SignJWT(claims).setProtectedHeader({ alg: 'HS256', kid }).sign(Buffer.from(jwk.x!)),
      'unknown key': await mint({}, await newKey()),
      'wrong key': await mint({}, await newKey(), { kid }),
      'altered, with a signature that is in the cache': [
        header,
        (await mint({ sub: 'root' })).split('.')[1],
        signature,
      ].join('.'),
      'wrong audience': await mint({ aud: `${notes.url}/` }),
      'no audience': await mint({ aud: undefined }),
      'wrong issuer': await mint({ iss: `${issuer.url}/other` }),
      'no expiry': await mint({ exp: undefined }),
      'not yet valid': await mint({ nbf: now() + 600 }),
      'no subject': await mint({ sub: undefined }),
      'bound to a key': await mint({ cnf: { jkt: kid } }),
    };
    for (const [kind, token] of Object.entries(tokens)) {
      const answer = await send(token);
      expect(answer, kind).toMatchObject({ status: 401, challenge: expect.stringContaining('invalid_token') });
      expect(JSON.stringify(answer), kind).not.toContain(token);
    }
    expect((await send('')).status).toBe(401);
    expect((await send('one, Bearer two')).status).toBe(400);
  });

  test('no header text gets in, or past a refusal', async () => {
    const guard = protect({ resource: 'https://notes.example/mcp', issuer: 'https://login.example', fetch: unused });
    const part = fc.jsonValue({ maxDepth: 2 }).map((value) => Buffer.from(JSON.stringify(value)).toString('base64url'));
    const token = fc.oneof(
      fc.string({ unit: 'binary' }),
      fc.array(part, { maxLength: 5 }).map((parts) => parts.join('.')),
    );
    const property = fc.asyncProperty(fc.constantFrom('Bearer ', 'dpop ', ''), token, async (scheme, text) => {
      const request = { method: 'POST', path: '/mcp', native: undefined, header: () => scheme + text };
      expect(await guard.authenticate(request)).toMatchObject({ status: 401 });
    });
    await fc.assert(property, { seed: 6, numRuns: 200 });
  });

  test('the caller reaches the handler, with the scopes that its own imply', async () => {
    const { mint, send, callerOf } = await setUp({
      implies: { admin: ['notes:write'], 'notes:write': ['notes:read', 'admin'] },
    });
    const exp = now() + 60;
    const token = await mint({ scope: undefined, scp: ['admin'], tid: 'north', exp, email: 'ada@example.com' });
    expect(await callerOf(token)).toMatchObject({
      subject: 'ada',
      tenant: 'north',
      scopes: ['admin', 'notes:write', 'notes:read'],
      expiresAt: exp * 1000,
      claims: { email: 'ada@example.com' },
    });
    expect((await send(token, 'tools/call', { name: 'write' })).body).toContain('written');
  });

  test('the id outlasts a token, and tells issuers, tenants, users and clients apart', async () => {
    const { issuer, notes, mint, callerOf } = await setUp();
    const other = await startIssuer();
    notes.reconfigure({ issuer: [issuer.url, other.url] });
    const idOf = async (token: Promise<string>) => (await callerOf(await token)).id;
    expect(await idOf(mint())).toBe(await idOf(mint({ scope: 'notes:read more' })));
    const strangers = [{}, { sub: 'bo' }, { org_id: 'south' }, { sub: undefined, client_id: 'ada' }];
    const ids = await Promise.all(
      [...strangers.map((claims) => mint(claims)), other.sign({ aud: notes.url })].map(idOf),
    );
    expect(new Set(ids).size).toBe(5);
    await expect(idOf(other.sign({ aud: notes.url, iss: issuer.url }))).rejects.toThrow();
  });

  test('each issuer has its own tenants, and the first keeps their plain names', async () => {
    const { issuer, notes, mint, send, callerOf } = await setUp();
    const partner = await startIssuer();
    notes.reconfigure({ issuer: [issuer.url, partner.url] });
    const ofPartner = (claims = {}) => partner.sign({ aud: notes.url, ...claims });
    const tokens = await Promise.all([mint({ org_id: 17 }), mint(), ofPartner({ org_id: 17 }), ofPartner()]);
    expect((await Promise.all(tokens.map(callerOf))).map((caller) => [caller.issuer, caller.tenant])).toEqual([
      [issuer.url, '17'],
      [issuer.url, undefined],
      [partner.url, `${partner.url}#17`],
      [partner.url, partner.url],
    ]);
    for (const tenant of [`${partner.url}#17`, partner.url])
      expect((await send(await mint({ tenant }))).status).toBe(401);
  });

  test('a tenant or subject that is no single name is refused, though another claim could stand in', async () => {
    const { mint, send } = await setUp();
    for (const value of [['north'], ['north', 'south'], [], { id: 'north' }, true, '', 1.5, 2 ** 53]) {
      expect((await send(await mint({ tenant: value, org_id: 'south' }))).challenge).toMatch(/tenant is not a single/);
      expect((await send(await mint({ sub: value, client_id: 'app' }))).status).toBe(401);
    }
  });

  test('a session serves only the caller who opened it', async () => {
    const { notes, mint } = await setUp();
    const send = async (token: string, message: object, headers = {}) => {
      const response = await fetch(notes.url, {
        method: 'POST',
        headers: { 'content-type': 'application/json', authorization: `Bearer ${token}`, ...headers },
        body: JSON.stringify({ jsonrpc: '2.0', id: 1, ...message }),
      });
      await response.text();
      return response;
    };
    const params = { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'raw', version: '1' } };
    const opened = await send(await mint(), { method: 'initialize', params });
    const session = { 'mcp-session-id': opened.headers.get('mcp-session-id')! };
    expect((await send(await mint(), { method: 'tools/list' }, session)).status).toBe(200);
    expect((await send(await mint({ sub: 'bo' }), { method: 'tools/list' }, session)).status).toBe(404);
  });

  test('a stream ends when its token expires', async () => {
    const { notes, mint, send } = await setUp();
    await send(await mint());
    const exp = Date.now() / 1000 + 60;
    const headers = { authorization: `Bearer ${await mint({ exp })}`, accept: 'text/event-stream' };
    skipSeconds(59.7);
    const stream = await post(notes.url, headers, 'subscriptions/listen', {
      notifications: { toolsListChanged: true },
    });
    skipSeconds(1);
    expect(await stream.text()).toContain('notifications/subscriptions/acknowledged');
  });
});

test.each([
  [{ resource: undefined }, /resource must be an absolute/],
  [{ resource: '/mcp' }, /resource must be an absolute/],
  [{ issuer: undefined }, /issuer must be an absolute/],
  [{ issuer: 'https://login.example\n' }, /without spaces/],
  [{ issuer: 'http://login.example' }, /must use HTTPS/],
  [{ issuer: [] }, /at least one/],
  [{ scopes: ['read write'] }, /is not a scope/],
  [{ scopes: 'read' }, /must be an array/],
  [{ cacheTime: Number.NaN }, /cacheTime/],
  [{ scope: ['read'] }, /protect has no option "scope"/],
  [{ requireDPoP: true }, /no option "requireDPoP"/],
  [{ requireDpop: 'true' }, /requireDpop of protect must be a boolean/],
  [{ verify: null }, /verify of protect must be a function/],
  [{ allowedTenants: 'north' }, /must be an array/],
  [{ audienceFromClientId: [undefined], scopes: ['read'] }, /only non-empty strings/],
  [{ audienceFromClientId: ['job'], scopes: ['openid'] }, /needs a scope of this server's own/],
  [{ issuer: 'https://login.example/{tenantid}/v2.0' }, /as publishedIssuer/],
  [{ issuer: ['https://a.example', 'https://b.example'], publishedIssuer: 'https://c.example' }, /go with one issuer/],
])('protect refuses %j at once', (options: any, message) => {
  const sound = { resource: 'https://notes.example/mcp', issuer: 'https://login.example', fetch: unused };
  expect(() => protect({ ...sound, ...options })).toThrow(message);
});

test('a fetch handler is protected alike, and visibility rules see the caller', async () => {
  const { issuer, notes, mint } = await setUp();
  const visible = (call: any) => call.caller.tenant === 'north';
  notes.server.tool({ name: 'northern', inputSchema: { type: 'object' } }, () => '', { visible });
  const handler = createFetchHandler(notes.server, { auth: protect({ resource: notes.url, issuer: issuer.url }) });
  const list = async (token: string) => {
    const send = (url: string, init: RequestInit) => handler(new Request(url, init));
    return (await post(notes.url, { authorization: `Bearer ${token}` }, 'tools/list', {}, send)).text();
  };
  expect(await list('bad')).toContain('invalid_token');
  expect(await list(await mint({ tenant: 'north' }))).toContain('northern');
  expect(await list(await mint({ tenant: 'south' }))).toMatch(/^(?!.*northern).*whoami/);
});

test('the other entry points take in nothing of either layer', async () => {
  const { metafile } = await build({
    entryPoints: ['src/core.ts', 'src/index.ts', 'src/node/index.ts', 'src/web/index.ts'],
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    outdir: 'unused',
    write: false,
    metafile: true,
  });
  const imported = Object.values(metafile.inputs).flatMap(({ imports }) => imports.map(({ path }) => path));
  expect(imported).toContain('src/server.ts');
  expect(imported.filter((path) => /^(src\/layers\/o?auth\/|jose|oauth4webapi)/.test(path))).toEqual([]);
});

function unused(): never {
  throw new Error('Nothing should be fetched');
}

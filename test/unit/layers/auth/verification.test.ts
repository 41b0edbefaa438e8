import { createHash, randomUUID } from 'node:crypto';
import { SignJWT } from 'jose';
import { describe, expect, test } from 'vitest';
import { skipSeconds } from '../../../support/auth/clock.ts';
import { newKey } from '../../../support/auth/issuer.ts';
import { now, setUp } from '../../../support/auth/raw-requests.ts';

describe('keys', () => {
  test('are fetched once, again after a rotation, and not for every unknown key id', async () => {
    const { issuer, mint, send } = await setUp();
    skipSeconds(0);
    const [old, stranger] = [await mint(), await newKey()];
    await Promise.all([old, await mint(), await mint({}, stranger)].map((token) => send(token)));
    expect((await send(await mint({}, stranger))).status).toBe(401);
    expect(issuer.requestsTo('/jwks')).toHaveLength(1);

    issuer.keys = [await newKey()];
    skipSeconds(61);
    expect((await send(await mint())).status).toBe(200);
    expect((await send(old)).status).toBe(401);
    expect(issuer.requestsTo('/jwks')).toHaveLength(2);
  });

  test('are each tried for a token without a key id', async () => {
    const { issuer, mint, send } = await setUp();
    issuer.keys.push(await newKey());
    expect((await send(await mint({}, issuer.keys[1], {}))).status).toBe(200);
    expect((await send(await mint({}, await newKey(), {}))).status).toBe(401);
  });

  test.each([
    ['/jwks', 'drop'],
    ['/jwks', { status: 503 }],
    ['/jwks', { body: '<html>' }],
    ['/.well-known/oauth-authorization-server', 'drop'],
  ] as const)('unavailable (%s, %j) are a server fault, until they are back', async (path, answer) => {
    const { issuer, notes, mint, send } = await setUp();
    const token = await mint();
    issuer.intercept = (request) => (request.path === path ? answer : undefined);
    expect(await send(token)).toMatchObject({ status: 500, challenge: '' });
    expect(String(notes.errors[0])).toContain(`The keys of ${issuer.url} are unavailable`);
    issuer.intercept = () => undefined;
    skipSeconds(2);
    expect((await send(token)).status).toBe(200);
  });

  test('are not taken from metadata for another issuer, or over plain HTTP', async () => {
    for (const metadata of [{ issuer: 'https://other.example' }, { jwks_uri: 'http://keys.example/jwks' }]) {
      const asked: string[] = [];
      const fake = async (url: any) => {
        asked.push(String(url));
        return Response.json({ issuer: 'https://login.example', jwks_uri: 'https://keys.example/jwks', ...metadata });
      };
      const { mint, send } = await setUp({ issuer: 'https://login.example', fetch: fake });
      expect((await send(await mint({ iss: 'https://login.example' }))).status).toBe(500);
      expect(new Set(asked.map((url) => new URL(url).host))).toEqual(new Set(['login.example']));
    }
  });
});

describe('verify', () => {
  async function setUpOpaque(options = {}) {
    const calls: string[] = [];
    const known: Record<string, any> = {};
    const verify = async (token: string) => {
      calls.push(token);
      if (token === 'outage') throw new Error('introspection is down');
      return known[token];
    };
    const { issuer, notes, send } = await setUp({ verify, ...options });
    const claims = { active: true, iss: issuer.url, aud: notes.url, sub: 'ada', scope: 'notes:read', exp: now() + 600 };
    return { calls, known, claims, status: async (token: string) => (await send(token)).status };
  }

  test('cannot skip issuer, audience or expiry, and its failure is a server fault', async () => {
    const { known, claims, status } = await setUpOpaque();
    for (const change of [{ iss: undefined }, { aud: 'other' }, { exp: undefined }, { exp: 1 }, { active: false }]) {
      known.flawed = { ...claims, ...change };
      expect(await status('flawed')).toBe(401);
    }
    known.good = claims;
    expect(await Promise.all(['good', 'unknown', 'outage'].map(status))).toEqual([200, 401, 500]);
  });

  test('is asked once for a token, and again after cacheTime', async () => {
    const { calls, known, claims, status } = await setUpOpaque();
    known.a = claims;
    expect([...(await Promise.all([status('a'), status('a')])), await status('a')]).toEqual([200, 200, 200]);
    expect(calls).toEqual(['a']);
    delete known.a;
    skipSeconds(61);
    expect(await status('a')).toBe(401);
  });

  test('is asked again for a token that cacheSize others have pushed out', async () => {
    const { calls, known, claims, status } = await setUpOpaque({ cacheSize: 2 });
    Object.assign(known, { a: claims, b: claims, c: claims });
    for (const token of 'abcca') await status(token);
    expect(calls.join('')).toBe('abca');
  });
});

test('a DPoP proof must be fresh, unused, and for this key, token and request', async () => {
  const { notes, mint, send } = await setUp({ requireDpop: true });
  const key = await newKey();
  const token = await mint({ cnf: { jkt: key.kid } });
  const ath = createHash('sha256').update(token).digest('base64url');
  const prove = async (claims = {}, signer = key, typ = 'dpop+jwt') => ({
    authorization: `DPoP ${token}`,
    dpop: await new SignJWT({ htm: 'POST', htu: notes.url, iat: now(), jti: randomUUID(), ath, ...claims })
      .setProtectedHeader({ alg: 'ES256', typ, jwk: signer.jwk })
      .sign(signer.privateKey),
  });
  const used = await prove();
  expect((await send(used)).status).toBe(200);
  const flaws = [{ htm: 'GET' }, { htu: `${notes.url}x` }, { iat: now() - 400 }, { iat: now() + 400 }, { ath: 'x' }];
  const refused = [
    used,
    { authorization: used.authorization },
    prove({}, await newKey()),
    prove({}, key, 'JWT'),
    prove({ jti: undefined }),
    ...flaws.map((flaw) => prove(flaw)),
  ];
  for (const headers of refused)
    expect((await send(await headers)).challenge).toMatch(/^DPoP error="invalid_dpop_proof"/);
  for (const bearer of [token, await mint()])
    expect((await send(bearer)).challenge).toMatch(/^DPoP error="invalid_token"/);
  expect((await send(await prove())).status).toBe(200);
});

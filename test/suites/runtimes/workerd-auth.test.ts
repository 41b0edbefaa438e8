// On workerd a promise dies with the request that made it, so no request may wait on another's.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { post } from '../../support/auth/raw-requests.ts';
import { listen } from '../../support/auth/servers.ts';
import { setUp } from '../../support/auth/users.ts';
import { makeProject } from './hosts/project.js';
import { startWorkerd, WORKERD } from './hosts/workerd.js';

let workerd;
beforeAll(async () => {
  const project = makeProject();
  workerd = await startWorkerd(await project.bundle('auth-worker.js', WORKERD).finally(project.remove));
});
afterAll(() => workerd?.stop());

describe.each([
  ['protect, finding the keys', '/mcp', '/.well-known/oauth-authorization-server'],
  ['protect, fetching the keys', '/mcp', '/jwks'],
  ['one authorizer', '/one-authorizer', '/token'],
  ['authorizers of one store', '/one-store', '/token'],
])('%s', (_, route, slowPath) => {
  async function start() {
    const { issuer, notes } = await setUp();
    const url = `${workerd.origin}${route}?${new URLSearchParams({ issuer: issuer.url, resource: notes.url })}`;
    const authorization = `Bearer ${await issuer.sign({ aud: notes.url })}`;
    const ask = async (headers = {}) => (await post(url, { authorization, ...headers }, 'server/discover', {})).status;
    return { issuer, ask };
  }

  test('requests that come together share one slow answer of the issuer', async () => {
    const { issuer, ask } = await start();
    issuer.intercept = ({ path }) =>
      path === slowPath ? new Promise((go) => setTimeout(go, 300, undefined)) : undefined;
    expect(await Promise.all([ask(), ask(), ask()])).toEqual([200, 200, 200]);
    expect(issuer.requestsTo(slowPath)).toHaveLength(1);
  });

  test('a request that ends early holds up no other', async () => {
    const { issuer, ask } = await start();
    const reached = new Promise<void>((resolve) => {
      issuer.intercept = ({ path }) => {
        if (path !== slowPath || issuer.requestsTo(slowPath).length > 1) return undefined;
        resolve();
        return new Promise(() => {});
      };
    });
    const leaveAt = await listen(() => (_request, response) => void reached.then(() => response.end()));
    expect(await ask({ 'x-leave-at': leaveAt })).toBe(504);
    expect(await Promise.all([ask(), ask()])).toEqual([200, 200]);
  });
});

test('has logged no error or warning', () => {
  expect(workerd.errors().slice(0, 2000)).toBe('');
});

import * as keel from 'mcp-keel';
import { connect, serveHttp } from 'mcp-keel/node';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { referenceServer } from '../../support/reference-server.js';
import { ALL_REPLAYED, CONVERSATION } from './expected.ts';
import { makeProject } from './hosts/project.js';
import { startWorkerd, WORKERD } from './hosts/workerd.js';
import { converse } from './programs/conversation.js';

let workerd;
beforeAll(async () => {
  const project = makeProject();
  workerd = await startWorkerd(await project.bundle('worker.js', WORKERD).finally(project.remove), 'McpObject');
});
afterAll(() => workerd?.stop());

async function ask(path, body?) {
  const response = await fetch(workerd.origin + path, { method: 'POST', body: JSON.stringify(body) });
  expect(response.status).toBe(200);
  return response.json();
}

test("has none of Node's globals", async () => {
  expect(await ask('/globals')).toEqual(['undefined', 'undefined']);
});

test('replays the transcripts', async () => {
  expect(await ask('/replay')).toEqual(ALL_REPLAYED);
});

test.each([
  ['a worker', '/mcp'],
  ['a Durable Object', '/object'],
])('serves HTTP from %s', async (_, path) => {
  const outcome = await converse((info, options) => connect({ url: workerd.origin + path }, info, options));
  expect(outcome).toEqual(CONVERSATION);
});

test('keeps the deadline of a call after the request that came before it has ended', async () => {
  const client = await connect({ url: `${workerd.origin}/impatient` }, { name: 'app', version: '1.0.0' });
  onTestFinished(() => client.close());
  const sleep = (ms) => client.callTool({ name: 'sleep', arguments: { ms } }).then(JSON.stringify, String);
  const first = sleep(200);
  await new Promise((resolve) => setTimeout(resolve, 50));
  expect(await sleep(5000)).toContain('handlerTimeout');
  expect(await first).toContain('Slept');
});

test("aborts a handler's signal from the request that cancels it", async () => {
  const url = `${workerd.origin}/impatient`;
  const client = await connect({ url }, { name: 'app', version: '1.0.0' }, { revisions: ['2025-11-25'] });
  onTestFinished(() => client.close());
  const controller = new AbortController();
  const hanging = client.callTool(
    { name: 'hang' },
    { signal: controller.signal, onProgress: () => controller.abort() },
  );
  await expect(hanging).rejects.toMatchObject({ kind: 'cancelled' });
  await expect.poll(async () => (await client.callTool({ name: 'aborts' })).content[0].text).toBe('1');
});

test('calls a server over HTTP', async () => {
  const { url, close } = await serveHttp(referenceServer(keel), { port: 0 });
  onTestFinished(close);
  expect(await ask('/connect', { url })).toEqual(CONVERSATION);
});

test('has logged no error or warning', () => {
  expect(workerd.errors().slice(0, 2000)).toBe('');
});

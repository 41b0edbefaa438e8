import { TASKS_EXTENSION } from 'mcp-keel/tasks';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { CLIENTS, keel, textOf, v2 } from './support/clients.ts';
import { type Cluster, closedAfterTest, command, newToken, startCluster, until } from './support/cluster.ts';

let cluster: Cluster;
beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster.close());

describe.each(CLIENTS)('behind nginx, %s', (_, open) => {
  const connect = () => closedAfterTest(open(cluster.url, 'ann'));

  test('is served by every replica', async () => {
    const peer = await connect();
    const names = new Set();
    for (let n = 0; n < 9; n++) names.add((await peer.call('work', { token: newToken() })).split(' ')[2]);
    expect(names.size).toBe(3);
  });

  test.each(['ask', 'ask-job'])('answers two rounds of questions from %s', async (tool) => {
    const peer = await connect();
    for (const token of [newToken(), newToken(), newToken()]) {
      expect(await peer.call(tool, { token })).toBe(`${token}-1 ${token}-2`);
    }
  });

  test.each(['work', 'job'])('cancels %s', async (tool) => {
    const peer = await connect();
    const [token, abort] = [newToken(), new AbortController()];
    const failure = peer.call(tool, { token, ms: 60_000 }, { signal: abort.signal }).catch((error) => error);
    await cluster.printed(`ran ${token}`);
    abort.abort();
    expect(await failure).toBeInstanceOf(Error);
    await cluster.printed(`aborted ${token}`);
  });

  test('hears once of a change on each replica', async () => {
    const peer = await connect();
    const token = newToken();
    let heard = 0;
    await peer.watch(`note://${token}`, () => heard++);
    for (const [index, { url }] of cluster.replicas.entries()) {
      await (await closedAfterTest(keel(url, 'bob'))).call('touch', { token });
      await until(() => expect(heard).toBe(index + 1));
    }
  });

  test('gets the answer to a call whose response the server closed', async () => {
    const token = newToken();
    expect(await (await connect()).call('detach', { token, ms: 200 })).toMatch(`${token} ann`);
  });
});

test('a task is started, answered and collected on three different replicas, by its caller alone', async () => {
  const [a, b, c] = await Promise.all(cluster.replicas.map(({ url }) => closedAfterTest(keel(url, 'ann'))));
  const other = await closedAfterTest(keel(cluster.url, 'bob'));
  const { taskId } = (await a!.tasks.start({ name: 'ask-job', arguments: { token: 't' } })).task!;
  const statuses: unknown[] = [];
  await c!.client.listen({ taskIds: [taskId] }, ({ params }) => statuses.push(params.status));
  await expect(other.tasks.cancel(taskId)).rejects.toThrow(/unknown/);
  await until(() => expect(statuses).toContain('input_required'));
  expect(textOf(await b!.tasks.result(taskId))).toBe('t-1 t-2');
  await until(() => expect(statuses.at(-1)).toBe('completed'));
});

test('the official v2 client reads and cancels a task with its requests for extensions', async () => {
  const ours = await closedAfterTest(keel(cluster.url, 'ann'));
  const { client } = await closedAfterTest(v2(cluster.url, 'ann', undefined, { [TASKS_EXTENSION]: {} }));
  const token = newToken();
  const { taskId } = (await ours.tasks.start({ name: 'job', arguments: { token, ms: 60_000 } })).task!;
  const send = (method: string) => client.request({ method, params: { taskId } }, z.looseObject({}));
  expect(await send('tasks/get')).toMatchObject({ taskId, status: 'working' });
  await send('tasks/cancel');
  await cluster.printed(`aborted ${token}`);
  expect(await send('tasks/get')).toMatchObject({ status: 'cancelled' });
});

test("a session's log level holds on every replica", async () => {
  const levels: string[] = [];
  const options = { logLevel: 'error', onLog: ({ level }: any) => levels.push(level) };
  const peer = await closedAfterTest(keel(cluster.url, 'ann', '2025-11-25', options));
  for (let n = 0; n < 3; n++) await peer.call('log');
  expect(levels).toEqual(['error', 'error', 'error']);
});

test('every key has the prefix, the format version and an expiry, and nothing went wrong', async () => {
  const keys: string[] = await command(cluster.redis.url, 'KEYS', '*');
  const kinds = new Set(keys.map((key) => /^mcp:cluster:v1:([\w-]+)/.exec(key)?.[1]));
  expect([...kinds].sort()).toEqual(['epoch', 'session', 'state-keys', 'stream', 'task']);
  for (const key of keys) expect(await command(cluster.redis.url, 'PTTL', key), key).not.toBe(-1);
  expect(cluster.lines().filter((line) => line.startsWith('error'))).toEqual([]);
});

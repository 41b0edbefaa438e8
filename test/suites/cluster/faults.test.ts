import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { CLIENTS, keel, textOf } from './support/clients.ts';
import { closedAfterTest, command, LEASE_MS, newToken, startCluster, until } from './support/cluster.ts';

async function setUp() {
  const cluster = await closedAfterTest(startCluster());
  const on = (index: number, revision?: string) => closedAfterTest(keel(cluster.replicas[index]!.url, 'ann', revision));
  return { cluster, on };
}

const startJob = async (peer: any, ms: number, token: string = newToken()): Promise<string> =>
  (await peer.tasks.start({ name: 'job', arguments: { token, ms } })).task.taskId;

test('a task fails when its replica dies, for pollers and subscribers, and no other task does', async () => {
  const { cluster, on } = await setUp();
  const [doomed, poller, subscriber] = [await on(0), await on(1), await on(2)];
  const [polled, pushed] = [await startJob(doomed, 60_000), await startJob(doomed, 60_000)];
  const survivor = await startJob(poller, 2 * LEASE_MS);
  const statuses: unknown[] = [];
  await subscriber.client.listen({ taskIds: [pushed] }, ({ params }) => statuses.push(params.status));
  await cluster.replicas[0]!.kill();
  await expect(poller.tasks.result(polled)).rejects.toThrow(/has stopped/);
  await until(() => expect(statuses.at(-1)).toBe('failed'));
  expect(textOf(await subscriber.tasks.result(survivor))).toMatch(/ann 1$/);
});

test('a handshake-era call fails when its replica dies, without waiting for its timeout', async () => {
  const { cluster } = await setUp();
  const peer = await closedAfterTest(keel(cluster.url, 'ann', '2025-11-25'));
  const token = newToken();
  const failure = peer.call('detach', { token, ms: 60_000 }).catch((error) => error);
  await cluster.printed(`ran ${token}`);
  await cluster.replicas.find(({ lines }) => lines.includes(`ran ${token}`))!.kill();
  expect(await failure).toMatchObject({ kind: 'connection', outcome: 'unknown' });
});

test('a handshake-era call fails with the cause if Redis goes away between its question and the answer', async () => {
  const { cluster } = await setUp();
  const elicitForm = () => cluster.redis.kill().then(() => ({ action: 'decline' }));
  const peer = await closedAfterTest(keel(cluster.url, 'ann', '2025-11-25', { elicitForm }));
  await expect(peer.call('ask', { token: 't' }, { timeout: 20_000 })).rejects.toThrow(/Redis is unavailable/);
});

test.each([
  ['is killed, and comes back empty', 'kill'],
  ['is killed, and comes back with older data', 'rollback'],
  ['stops answering for longer than a lease', 'freeze'],
])('when Redis %s, plain calls go on and all else recovers', async (_, fault) => {
  const { cluster, on } = await setUp();
  const [a, b, legacy] = [await on(0), await on(1), await on(2, '2025-11-25')];
  const [token, longToken] = [newToken(), newToken()];
  const heard = { modern: 0, legacy: 0 };
  await b.watch(`note://${token}`, () => heard.modern++);
  await legacy.watch(`note://${token}`, () => heard.legacy++);
  const [endsMeanwhile, runsOn] = [await startJob(a, 2000), await startJob(a, 100_000, longToken)];

  if (fault === 'rollback') await command(cluster.redis.url, 'SAVE');
  await sleep(LEASE_MS / 5);
  if (fault === 'freeze') cluster.redis.signal('SIGSTOP');
  else await cluster.redis.kill();
  const refusal = { message: expect.stringContaining('Redis is unavailable') };
  const unstarted = newToken();
  const attempts = [b.tasks.get(runsOn), startJob(a, 0, unstarted), legacy.call('work', { token: unstarted })];
  await Promise.all(attempts.map((attempt) => expect(attempt).rejects.toMatchObject(refusal)));
  expect(await a.call('ask', { token })).toBe(`${token}-1 ${token}-2`);
  await a.call('touch', { token });
  const result = b.tasks.result(endsMeanwhile);
  await sleep(LEASE_MS);
  expect(heard).toEqual({ modern: 0, legacy: 0 });

  if (fault === 'freeze') cluster.redis.signal('SIGCONT');
  else await cluster.redis.start();
  expect(textOf(await result)).toMatch(/ann 0$/);
  await until(() => expect(Math.min(heard.modern, heard.legacy)).toBeGreaterThan(0));
  await sleep(LEASE_MS * 1.5);
  expect((await b.tasks.get(runsOn)).status).toBe('working');
  await b.tasks.cancel(runsOn);
  await cluster.printed(`aborted ${longToken}`);
  expect(await legacy.call('ask', { token })).toBe(`${token}-1 ${token}-2`);
  const before = { ...heard };
  await a.call('touch', { token });
  await until(() => expect(Math.min(heard.modern - before.modern, heard.legacy - before.legacy)).toBeGreaterThan(0));
  expect(cluster.lines()).not.toContain(`ran ${unstarted}`);
});

test('under load, with a replica killed and Redis restarted, no answer is wrong and no call runs twice', async () => {
  const { cluster } = await setUp();
  const TIMEOUT = 20_000;
  const wrong: string[] = [];
  const hung: string[] = [];
  const succeeded = new Map<string, number>();
  let isLoading = true;

  async function load(client: string, open: (typeof CLIENTS)[number][1], user: string) {
    let peer;
    for (let n = 0; isLoading; n++) {
      const token = newToken();
      const tool = ['work', 'job', 'ask', 'ask-job'][n % 4]!;
      try {
        peer ??= await open(cluster.url, user);
        // The official clients leave a call whose stream broke to their own timeout, so theirs is short.
        const isOurs = client.startsWith('ours');
        const text = await peer.call(
          tool,
          { token, ms: 20 },
          isOurs ? { totalTimeout: TIMEOUT } : ({ timeout: 3000 } as any),
        );
        if (!text.startsWith(tool.startsWith('ask') ? `${token}-1 ${token}-2` : `${token} ${user} `)) wrong.push(text);
        succeeded.set(user, (succeeded.get(user) ?? 0) + 1);
      } catch (error: any) {
        if (error.kind === 'timeout') hung.push(`${client}, ${tool}: ${error.message}`);
        await sleep(50);
      }
    }
    await peer?.close();
  }

  const users = CLIENTS.flatMap(([client, open], index) =>
    [0, 1, 2].map((n) => ({ client, open, id: `u${index}${n}` })),
  );
  const loads = users.map(({ client, open, id }) => load(client, open, id));
  const allAreServed = () => {
    succeeded.clear();
    return until(() => expect(users.filter(({ id }) => (succeeded.get(id) ?? 0) < 12)).toEqual([]));
  };
  try {
    await allAreServed();
    await cluster.replicas[1]!.kill();
    await allAreServed();
    await cluster.redis.kill();
    await sleep(1000);
    await cluster.redis.start();
    await allAreServed();
  } finally {
    isLoading = false;
    await Promise.all(loads);
  }
  const runs = cluster.lines().filter((line) => line.startsWith('ran'));
  expect({ wrong, hung }).toEqual({ wrong: [], hung: [] });
  expect(runs.length).toBeGreaterThan(200);
  expect(new Set(runs).size).toBe(runs.length);
});

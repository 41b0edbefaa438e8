// Cluster and Sentinel clients, against real ones whose master goes away.
import { connect, serveHttp } from 'mcp-keel/node';
import { followTasks, serveTasks } from 'mcp-keel/tasks';
import { createCluster, createSentinel } from 'redis';
import { createSentinel as createSentinel5 } from 'redis5';
import { expect, onTestFinished, test } from 'vitest';
import { info, textOf } from './support/clients.ts';
import { closedAfterTest, command, LEASE_MS, until } from './support/cluster.ts';
import { replicaOn, said } from './support/stores.ts';
import { type Redis, standBy, startRedisCluster, startSentinel } from './support/topologies.ts';

/** Starts a task and a session with state on two replicas, and gives the check that both outlast a failover. */
async function startWork(client: unknown) {
  const [a, b] = [await replicaOn(client, { leaseMs: LEASE_MS }), await replicaOn(client, { leaseMs: LEASE_MS })];
  let finish!: (text: string) => void;
  let runs = 0;
  const finished = new Promise<string>((resolve) => {
    finish = resolve;
  });
  const [first, second] = await Promise.all(
    [a, b].map(async ({ server }) => {
      serveTasks(server, { pollIntervalMs: 100 });
      server.tool({ name: 'job' }, () => finished.finally(() => runs++), { task: true });
      const { url } = await closedAfterTest(serveHttp(server, { port: 0 }));
      return followTasks(await closedAfterTest(connect({ url }, info)));
    }),
  );
  const { taskId } = (await first!.start({ name: 'job' })).task!;
  const stamp = await a.sessions.stamp();
  await a.sessions.set('k', stamp, 'level', 'info');

  return async (successor: Redis) => {
    await until(() => expect([a.heard.includes('gap'), b.heard.includes('gap')]).toEqual([true, true]));
    finish('done');
    expect([textOf(await second!.result(taskId)), runs]).toEqual(['done', 1]);
    const [key] = await command(successor.url, 'KEYS', `*task:${taskId}`);
    expect(await command(successor.url, 'HGET', key, 'json')).toContain('completed');
    // If the last heartbeat did not reach the standby, the replicas cannot tell what else did not, and say so.
    expect([new Map([['level', 'info']]), 'ended']).toContainEqual(await b.sessions.load('k', stamp));
    await a.bus.publish(said('after'));
    await until(() => expect(b.heard).toContain(said('after')));
  };
}

const hasKeys = async ({ url }: Redis) => (await command(url, 'DBSIZE')) > 0;

test('with a Cluster client, all keys are on one master, and work goes on at its standby when it dies', async () => {
  const nodes = await startRedisCluster(3, 1);
  onTestFinished(async () => void (await Promise.all(nodes.map((node) => node.close()))));
  const expectToGoOn = await startWork(
    createCluster({ rootNodes: nodes.map(({ url }) => ({ url })), keyPrefix: 'own:' }),
  );
  const holds = await Promise.all(nodes.map(hasKeys));
  expect(holds.filter(Boolean)).toHaveLength(1);
  const [master, standby] = [nodes[holds.indexOf(true)]!, nodes[3]!];
  expect(await command(master.url, 'KEYS', '*epoch')).toEqual(['{own:mcp:test:v1:}epoch']);
  await standBy(standby, master, nodes);
  await master.kill();
  await expectToGoOn(standby);
});

const PASSWORD = 'secret';
const sentinelAt = ({ port }: Redis, password = PASSWORD) => ({
  name: 'main',
  sentinelRootNodes: [{ host: '127.0.0.1', port }],
  nodeClientOptions: { password },
});

test.each(['dies', 'is deposed'])('with a Sentinel client, work goes on when the master %s', async (fate) => {
  const { master, standby, sentinel } = await closedAfterTest(startSentinel(PASSWORD));
  const expectToGoOn = await startWork(createSentinel(sentinelAt(sentinel)));
  await until(async () => expect(await command(standby.url, 'KEYS', '*session*')).toHaveLength(1));
  if (fate === 'dies') await master.kill();
  else await command(sentinel.url, 'SENTINEL', 'FAILOVER', 'main');
  await expectToGoOn(standby);
});

test('a Sentinel client that cannot work is refused at the start, with the cause', async () => {
  const { sentinel } = await closedAfterTest(startSentinel(PASSWORD));
  await expect(replicaOn(createSentinel5(sentinelAt(sentinel)))).rejects.toThrow(/createSentinel of redis 6/);
  await expect(replicaOn(createSentinel(sentinelAt(sentinel, 'wrong')), { leaseMs: LEASE_MS })).rejects.toThrow(
    /WRONGPASS/,
  );
  await sentinel.kill();
  await expect(replicaOn(createSentinel(sentinelAt(sentinel)), { leaseMs: LEASE_MS })).rejects.toThrow(/ECONNREFUSED/);
});

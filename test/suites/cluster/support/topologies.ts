// Redis Cluster and Sentinel on loopback, set to notice a failure within a second.
import { expect } from 'vitest';
import { command, until } from './cluster.ts';
import { freePort, startRedis } from './processes.js';

export type Redis = Awaited<ReturnType<typeof startRedis>>;

const SLOTS = 16_384;
const QUICK_SYNC = 'repl-diskless-sync-delay 0';

async function startNode() {
  const busPort = await freePort();
  const config = `cluster-enabled yes\ncluster-port ${busPort}\ncluster-node-timeout 1000\n${QUICK_SYNC}`;
  return {
    ...(await startRedis(`${config}\ncluster-replica-validity-factor 0\ncluster-announce-ip 127.0.0.1`)),
    busPort,
  };
}

const says = (url: string, args: string[], text: string) =>
  until(async () => expect(`${await command(url, ...args)}`).toContain(text));

/** Masters that share the slots evenly, and then `spares` nodes that hold nothing yet. */
export async function startRedisCluster(masters: number, spares = 0): Promise<Redis[]> {
  const nodes = await Promise.all(Array.from({ length: masters + spares }, startNode));
  for (const [index, { url }] of nodes.entries()) {
    const [first, next] = [index, index + 1].map((at) => Math.floor((at * SLOTS) / masters));
    if (index < masters) await command(url, 'CLUSTER', 'ADDSLOTSRANGE', `${first}`, `${next! - 1}`);
    await command(url, 'CLUSTER', 'SET-CONFIG-EPOCH', `${index + 1}`);
  }
  for (const [index, { url }] of nodes.entries()) {
    for (const { port, busPort } of nodes.slice(0, index)) {
      await command(url, 'CLUSTER', 'MEET', '127.0.0.1', `${port}`, `${busPort}`);
    }
  }
  for (const { url } of nodes) await says(url, ['CLUSTER', 'INFO'], 'cluster_state:ok');
  return nodes;
}

/** Makes a spare node of a cluster the standby of a master, and waits until all nodes know. */
export async function standBy(spare: Redis, master: Redis, nodes: Redis[]): Promise<void> {
  const id = await command(master.url, 'CLUSTER', 'MYID');
  await command(spare.url, 'CLUSTER', 'REPLICATE', id);
  await says(spare.url, ['INFO', 'replication'], 'master_link_status:up');
  for (const { url } of nodes) await says(url, ['CLUSTER', 'NODES'], `slave ${id}`);
}

/** A master and its standby, which both ask for a password, and one sentinel that knows them as `main`. */
export async function startSentinel(password: string) {
  const config = `requirepass ${password}\nmasterauth ${password}\n${QUICK_SYNC}`;
  const signedIn = (redis: Redis): Redis => ({ ...redis, url: redis.url.replace('//', `//:${password}@`) });
  const master = signedIn(await startRedis(config));
  const standby = signedIn(await startRedis(`${config}\nreplicaof 127.0.0.1 ${master.port}`));
  await says(standby.url, ['INFO', 'replication'], 'master_link_status:up');
  const rules = [
    `monitor main 127.0.0.1 ${master.port} 1`,
    `auth-pass main ${password}`,
    'down-after-milliseconds main 1000',
  ];
  const sentinel = await startRedis(rules.map((rule) => `sentinel ${rule}`).join('\n'), '--sentinel');
  await until(async () => {
    const known = JSON.stringify(await command(sentinel.url, 'SENTINEL', 'REPLICAS', 'main'));
    expect(known).toMatch(/master-link-status"[:,]"ok/);
  });
  const close = () => Promise.all([sentinel, standby, master].map((each) => each.close()));
  return { master, standby, sentinel, close };
}

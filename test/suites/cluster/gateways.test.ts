// Two `mcp-keel gateway` processes, each with files of its own as on two machines, behind round-robin nginx.
import { copyFileSync, readFileSync } from 'node:fs';
import { toolFailure } from 'mcp-keel';
import { expect, onTestFinished, test } from 'vitest';
import { folder, HANDSHAKE, MODERN } from '../../unit/cli/command.ts';
import { clientAt, keysOf, site, tokenOf, worker } from '../../unit/cli/operating.ts';
import { CLIENTS, keel } from './support/clients.ts';
import { closedAfterTest, command, LEASE_MS, newToken, until } from './support/cluster.ts';
import { startNginx, startRedis } from './support/processes.js';
import { standBy, startRedisCluster, startSentinel } from './support/topologies.ts';

const LOCK = 'mcp-keel.lock.json';
const ALL = { allow: ['*'] };
const TENANTS = {
  a: ALL,
  b: ALL,
  slow: { ...ALL, rateLimits: [{ calls: 5, per: 'hour' }] },
  thrifty: { ...ALL, budgets: [{ cost: 1000, per: 'month' }] },
};
const linesOf = (file: string) => readFileSync(file, 'utf8').trim().split('\n');

async function startGateways(redis: object, servers: object = { w: worker({}, { tools: { pid: { cost: 300 } } }) }) {
  const keel = {
    keys: keysOf(...Object.keys(TENANTS)),
    tenants: TENANTS,
    redis: { ...redis, leaseMs: LEASE_MS },
    limits: { maxResultBytes: 1000 },
    audit: 'audit',
  };
  const sites = [site(servers, keel), site(servers, keel)] as const;
  await sites[0].command('lock');
  copyFileSync(sites[0].path(LOCK), sites[1].path(LOCK));
  const replicas = await Promise.all([sites[0].serve(), sites[1].serve()]);
  const { url } = await closedAfterTest(startNginx(replicas.map((replica) => replica.url)));
  /** What a tenant is told by each replica. */
  const heardBy = (tenant: string, name = 'w_word', at = replicas) =>
    Promise.all(at.map(async (replica) => (await clientAt(replica.url, tokenOf(tenant))).say(name)));
  const readiness = () => Promise.all(replicas.map(async ({ probe }) => (await probe('/readyz')).status));
  return { sites, replicas, url, heardBy, readiness };
}

test('questions and approvals reach five clients, between any two eras', async () => {
  const redis = await closedAfterTest(startRedis());
  const own = { isolation: 'caller', tools: { note: { approval: true } } };
  const { url, sites } = await startGateways(
    { url: redis.url },
    { old: worker({}, own, HANDSHAKE), new: worker({}, own, MODERN) },
  );
  for (const [, open] of CLIENTS) {
    const peer = await open(url, tokenOf('a'));
    for (const name of ['old_ask', 'new_ask', 'old_ask', 'new_ask']) {
      const token = newToken();
      expect(await peer.call(name, { token })).toBe(`${token}-1 ${token}-2`);
    }
    await peer.close();
  }

  const file = folder()('ran');
  const approved: string[] = [];
  for (const revision of [MODERN, HANDSHAKE]) {
    const elicitForm = ({ message }: any) => ({ action: 'accept', content: { approve: message.includes('"yes ') } });
    const peer = await closedAfterTest(keel(url, tokenOf('a'), revision, { elicitForm }));
    for (const name of ['old_note', 'new_note']) {
      const token = `yes ${newToken()}`;
      approved.push(token);
      expect(await peer.call(name, { file, token })).toBe(`${token} key:a`);
      expect(await peer.call(name, { file, token: 'no' })).toContain('was not approved');
    }
  }
  expect(linesOf(file)).toEqual(approved);
  for (const { path } of sites) expect(readFileSync(path('audit'), 'utf8')).toContain('"outcome":"ok"');
});

test('artifacts, rate limits and budgets are one, and limited calls are refused while Redis is away', async () => {
  const redis = await closedAfterTest(startRedis());
  const { url, replicas, heardBy, readiness } = await startGateways({ url: redis.url });
  const [first, second] = await Promise.all(replicas.map((replica) => clientAt(replica.url, tokenOf('a'))));
  const { content }: any = await first!.client.callTool({ name: 'w_large', arguments: { size: 100_000 } });
  const { contents }: any = await second!.client.readResource({ uri: content[1].uri });
  expect(JSON.parse(contents[0].text).content[0].text).toBe('x'.repeat(100_000));
  const stranger = await clientAt(url, tokenOf('b'));
  await expect(stranger.client.readResource({ uri: content[1].uri })).rejects.toThrow('not found');

  const burst = async (tenant: string, name: string, values = {}) => {
    const { client } = await clientAt(url, tokenOf(tenant));
    const results = await Promise.all(Array.from({ length: 20 }, () => client.callTool({ name, arguments: values })));
    return results.flatMap((result) => (toolFailure(result)?.data as any) ?? []);
  };
  const refusals = await burst('slow', 'w_word');
  expect(refusals.map(({ code }) => code)).toEqual(Array(15).fill('rate-limit'));
  expect(refusals.every(({ retryAfterMs }) => retryAfterMs > 3_000_000 && retryAfterMs <= 3_600_000)).toBe(true);
  expect((await burst('thrifty', 'w_pid')).map(({ code }) => code)).toEqual(Array(17).fill('budget'));
  const keys: string[] = await command(redis.url, 'KEYS', '*');
  expect(await Promise.all(keys.map((key) => command(redis.url, 'PTTL', key)))).not.toContain(-1);

  await redis.kill();
  await until(async () => expect(await readiness()).toEqual([503, 503]));
  expect(await heardBy('thrifty')).toEqual(Array(2).fill('The limits on "w_word" cannot be checked right now'));
  expect(await heardBy('a')).toEqual(['hello', 'hello']);
  await redis.start();
  await until(async () =>
    expect([await readiness(), await heardBy('thrifty')]).toEqual([
      [200, 200],
      ['hello', 'hello'],
    ]),
  );
});

test("a withdrawal in one machine's lock holds on all, outlasts Redis's data, and is undone from any", async () => {
  const redis = await closedAfterTest(startRedis());
  const { sites, replicas, heardBy } = await startGateways({ url: redis.url });
  const original = readFileSync(sites[0].path(LOCK), 'utf8');
  const hear = (text: string, at = replicas) =>
    until(async () => expect(await heardBy('a', 'w_word', at)).toEqual([text, text]));
  await sites[0].command('withdraw', 'w_word', '--tenant', 'a', '--reason', 'Leak');
  await hear('"w_word" is withdrawn: Leak');
  expect(await heardBy('b')).toEqual(['hello', 'hello']);

  const stored = () => command(redis.url, 'HGET', 'mcp:gateway:v1:withdrawals', '["w_word","a"]');
  await command(redis.url, 'FLUSHALL');
  await until(async () =>
    expect(JSON.parse(await stored())).toEqual({ time: expect.any(String), action: 'withdraw', reason: 'Leak' }),
  );

  // A replica that is deployed with the old lock serves not one call of the tool.
  replicas[1].child.kill('SIGTERM');
  await replicas[1].ended;
  sites[1].path(LOCK, original);
  const both = [replicas[0], await sites[1].serve()] as typeof replicas;
  expect(await heardBy('a', 'w_word', both)).toEqual(Array(2).fill('"w_word" is withdrawn: Leak'));
  expect((await sites[1].command('restore', 'w_word', '--tenant', 'a')).code).toBe(0);
  await hear('hello', both);

  sites[0].path(LOCK, JSON.stringify({ ...JSON.parse(original), withdrawn: { w_word: { a: 'By hand' } } }));
  await hear('"w_word" is withdrawn: By hand', both);
  await sites[1].command('restore', 'w_word', '--tenant', 'a');
  await hear('hello', both);
});

test('when one is killed under load, no call runs twice and no answer reaches another caller', async () => {
  const redis = await closedAfterTest(startRedis());
  const { url, replicas, sites } = await startGateways({ url: redis.url });
  const file = folder()('ran');
  const answered: string[] = [];
  let [isKilled, failures] = [false, 0];
  const callers = CLIENTS.flatMap(([, open]) =>
    ['a', 'b'].map(async (tenant) => ({ tenant, peer: await open(url, tokenOf(tenant)) })),
  );
  await Promise.all(
    (await Promise.all(callers)).map(async ({ tenant, peer }) => {
      onTestFinished(() => peer.close());
      for (let after = 0, calls = 0; after < 20 && calls < 1000; calls++) {
        const token = newToken();
        const answer = await peer.call('w_note', { file, token, ms: 20 }, { timeout: 20_000 }).catch(() => undefined);
        if (answer === undefined) failures++;
        else {
          expect(answer).toBe(`${token} key:${tenant}`);
          answered.push(token);
          if (isKilled) after++;
        }
        if (answered.length >= 100 && !isKilled) isKilled = replicas[0].child.kill('SIGKILL');
      }
    }),
  );
  const ran = linesOf(file);
  expect(new Set(ran).size).toBe(ran.length);
  expect(ran).toEqual(expect.arrayContaining(answered));
  expect(answered.length).toBeGreaterThanOrEqual(300);
  expect(ran.length).toBeLessThanOrEqual(answered.length + failures);
  const started = sites.flatMap(({ path }) =>
    linesOf(path('audit')).filter((line) => line.includes('"outcome":"started"')),
  );
  expect(started.length).toBeGreaterThanOrEqual(ran.length);
});

async function onCluster() {
  const nodes = await startRedisCluster(1, 1);
  for (const node of nodes) onTestFinished(() => node.close());
  await standBy(nodes[1]!, nodes[0]!, nodes);
  const takeOver = () => command(nodes[1]!.url, 'CLUSTER', 'FAILOVER', 'TAKEOVER');
  return { settings: { cluster: nodes.map(({ url }) => url) }, master: nodes[0]!, standby: nodes[1]!, takeOver };
}

async function onSentinel() {
  const { master, standby, sentinel } = await closedAfterTest(startSentinel('s3cret'));
  return { settings: { sentinels: [sentinel.url], name: 'main', password: 's3cret' }, master, standby, takeOver() {} };
}

test.each([
  ['Cluster', onCluster],
  ['Sentinel', onSentinel],
])('on Redis %s, counts and withdrawals go on after a failover', async (_, start) => {
  const { settings, master, standby, takeOver } = await start();
  const { sites, heardBy } = await startGateways(settings);
  for (const _ of [1, 2]) expect(await heardBy('slow')).toEqual(['hello', 'hello']);
  const [, written] = await command(master.url, 'ROLE');
  await until(async () => expect((await command(standby.url, 'ROLE'))[4]).toBeGreaterThanOrEqual(written));
  await master.kill();
  await takeOver();
  await sites[0].command('withdraw', 'w_pid', '--reason', 'Leak');
  await until(async () => expect(await heardBy('a', 'w_pid')).toEqual(Array(2).fill('"w_pid" is withdrawn: Leak')));
  expect((await heardBy('slow')).sort()).toEqual([expect.stringContaining('over the rate limit'), 'hello']);
});

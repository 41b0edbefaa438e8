// Events on Redis: what one replica emits, or is told of a webhook, holds on all.
import { readFileSync } from 'node:fs';
import { Client, connectInMemory, Server } from 'mcp-keel';
import { followEvents, serveEvents } from 'mcp-keel/events';
import { eventsOnRedis, shareOnRedis } from 'mcp-keel/redis';
import { createClient, createCluster } from 'redis';
import { expect, onTestFinished, test, vi } from 'vitest';
import { info } from './support/clients.ts';
import { closedAfterTest, command, until } from './support/cluster.ts';
import { startRedis } from './support/processes.js';
import { startRedisCluster } from './support/topologies.ts';

const PREFIX = 'events:';
const HOOK = { delivery: { mode: 'webhook', url: 'https://hooks.example/', secret: `whsec_${'A'.repeat(32)}` } };
const range = (length: number) => Array.from({ length }, (_, index) => index);
const numbersOf = ({ events }: any) => events.map(({ data }: any) => data.n);

/** A replica whose webhooks go into `posts`. */
async function replica(
  redis: any,
  { posts = [] as any[], status = (): number => 200, webhooks = {}, ...options } = {},
) {
  const server = new Server(info, { onError() {} });
  const client = redis.url ? createClient({ url: redis.url }) : redis;
  const sharing = await closedAfterTest(shareOnRedis(server, client, { prefix: PREFIX, leaseMs: 2000 }));
  async function send({ body }: any) {
    const { challenge, type, data } = JSON.parse(body);
    if (!challenge) posts.push(type ?? data.n);
    return { status: challenge ? 200 : status(), body };
  }
  const service = await closedAfterTest(
    serveEvents(server, { store: eventsOnRedis(sharing), webhooks: { send, concurrency: 1, ...webhooks }, ...options }),
  );
  const type = service.define({ name: 'a note', payloadSchema: { type: 'object' } });
  server.tool({ name: 'emit' }, () => type.emit({}));
  const peer = await closedAfterTest(
    connectInMemory(server, new Client(info, { onError() {} }), { caller: { id: 'ann' } }),
  );
  const events = followEvents(peer);
  return {
    sharing,
    service,
    peer,
    emit: (n: number, text?: string) => type.emit({ n, text }),
    request: (verb: string, params?: object): Promise<any> =>
      peer.request(`events/${verb}`, { name: 'a note', ...params }),
    /** All that a stream brings from now on. */
    async watch() {
      const seen: unknown[] = [];
      const subscription = await closedAfterTest(events.subscribe({ name: 'a note', onGap: () => seen.push('gap') }));
      (async () => {
        for await (const { data } of subscription) seen.push(data.n);
      })();
      return seen;
    },
  };
}

test.each(['a single Redis', 'a Redis Cluster'])(
  'on %s, all replicas have the same events in the same order',
  async (kind) => {
    const isCluster = kind.includes('Cluster');
    const redis = await closedAfterTest(isCluster ? startRedisCluster(1).then(([node]) => node) : startRedis());
    const target = isCluster ? createCluster({ rootNodes: [{ url: redis.url }] }) : redis;
    const [a, b, c] = [await replica(target), await replica(target), await replica(target)];
    const { cursor } = await a.request('poll');
    const [onA, onB] = [await a.watch(), await b.watch()];
    await Promise.all(range(2500).map((n) => (n % 2 ? a : b).emit(n, n % 100 ? 'é' : 'x'.repeat(100_000))));
    const polled: number[] = [];
    for (let page = { cursor, hasMore: true }; page.hasMore; polled.push(...numbersOf(page))) {
      page = await (polled.length % 2 ? a : c).request('poll', { cursor: page.cursor });
      expect(page).toMatchObject({ truncated: false });
    }
    expect(polled.filter((n) => n % 2)).toEqual(range(1250).map((n) => 2 * n + 1));
    expect(polled).toHaveLength(2500);
    await until(() => expect([onA, onB]).toEqual([polled, polled]));
  },
);

test.each([{ maxEvents: 2 }, { maxBytes: 300 }])('replay outlasts every replica, within %j', async (replay) => {
  const redis = await closedAfterTest(startRedis());
  const old = await replica(redis, { replay });
  const { cursor } = await old.request('poll');
  await old.emit(1);
  const afterFirst = (await old.request('poll')).cursor;
  for (const n of [2, 3]) await old.emit(n);
  await old.service.close();
  expect(await command(redis.url, 'HLEN', `${PREFIX}v1:log:a note`)).toBe(4 + 2);
  const fresh = await replica(redis, { replay });
  const pages = [await fresh.request('poll', { cursor }), await fresh.request('poll', { cursor: afterFirst })];
  expect(pages.map((page) => [page.truncated, ...numbersOf(page)])).toEqual([
    [true, 2, 3],
    [false, 2, 3],
  ]);
});

test('an outage refuses emits without claiming that a tool did not run, and lost data is a gap', async () => {
  const redis = await closedAfterTest(startRedis());
  const [a, b] = [await replica(redis), await replica(redis)];
  const seen = await b.watch();
  await a.emit(1);
  await command(redis.url, 'SAVE');
  await a.emit(2);
  await until(() => expect(seen).toEqual([1, 2]));
  const { cursor } = await a.request('poll');
  const count = () => command(redis.url, 'HGET', `${PREFIX}v1:epoch`, 'count').then(Number);
  const saved = await count();
  await until(async () => expect(await count()).toBeGreaterThan(saved + 6));
  await redis.kill();
  await expect(a.emit(0)).rejects.toThrow('may not have been stored');
  expect(await a.peer.callTool({ name: 'emit' })).toMatchObject({ isError: true });
  await expect(a.request('poll')).rejects.toMatchObject({ retryable: true });
  await redis.start();
  // This event gets the number that the lost one had.
  await until(() => a.emit(3));
  await until(() => expect(seen).toEqual([1, 2, 'gap', 3]));
  const page = await a.request('poll', { cursor });
  expect([page.truncated, ...numbersOf(page)]).toEqual([true, 1, 3]);
});

test('a webhook is posted to once, and is refreshed, bounded and ended through any replica', async () => {
  const redis = await closedAfterTest(startRedis());
  const posts: unknown[] = [];
  const options = { posts, webhooks: { maxSubscriptionsPerCaller: 1 } };
  const [a, b, c] = [await replica(redis, options), await replica(redis, options), await replica(redis, options)];
  const { id } = await a.request('subscribe', HOOK);
  for (const [n, each] of [a, b, c].entries()) await each.emit(n);
  await until(() => expect(posts).toEqual([0, 1, 2]));
  const { cursor } = await a.request('poll');
  await until(async () =>
    expect(await b.request('subscribe', HOOK)).toMatchObject({ id, cursor, deliveryStatus: { lastError: null } }),
  );
  const other = { delivery: { ...HOOK.delivery, url: 'https://hooks.example/other' } };
  await expect(c.request('subscribe', other)).rejects.toMatchObject({ code: -32025 });
  await c.request('unsubscribe', HOOK);
  await expect(a.request('unsubscribe', HOOK)).rejects.toMatchObject({ code: -32023 });
  expect(await command(redis.url, 'EXISTS', `${PREFIX}v1:webhooks:a note`)).toBe(0);
  await b.request('subscribe', { ...other, ttlMs: 1 });
  await until(async () => expect(await command(redis.url, 'EXISTS', `${PREFIX}v1:webhooks:a note`)).toBe(0));
  expect(posts).toEqual([0, 1, 2]);
});

test.each(['closes', 'loses Redis'])('when the leader %s, another posts what had not been accepted', async (how) => {
  const redis = await closedAfterTest(startRedis());
  const [byLeader, byHeir]: unknown[][] = [[], []];
  const status = () => (byLeader.length > 1 ? 500 : 200);
  const leader = await replica(redis, { posts: byLeader, status, webhooks: { retryDelaysMs: [60_000] } });
  await leader.request('subscribe', HOOK);
  for (const n of [1, 2]) await leader.emit(n);
  await until(async () => expect((await leader.request('subscribe', HOOK)).deliveryStatus.lastError).toBe('http_5xx'));
  const heir = await replica(redis, { posts: byHeir });
  await (how === 'closes' ? leader.service : leader.sharing).close();
  await heir.emit(3);
  await until(() =>
    expect([byLeader, byHeir]).toEqual([
      [1, 2],
      [2, 3],
    ]),
  );
});

test('a log and a webhook subscription in version 1 of the format open', async () => {
  const sample = JSON.parse(readFileSync(new URL('./samples/redis-events-1.json', import.meta.url), 'utf8'));
  const redis = await closedAfterTest(startRedis());
  for (const [key, fields] of Object.entries<object>(sample.keys))
    await command(redis.url, 'HSET', key, ...Object.entries(fields).flat());
  vi.useFakeTimers({ toFake: ['Date'], now: sample.writtenAt });
  onTestFinished(() => void vi.useRealTimers());
  const posts: unknown[] = [];
  const { request } = await replica(redis, { posts, replay: { maxAgeMs: Infinity } });
  const page = await request('poll', { cursor: sample.cursor });
  expect([page.truncated, ...numbersOf(page)]).toEqual([false, 1, 2]);
  await until(() => expect(posts).toEqual([2]));
  expect(await request('subscribe', HOOK)).toMatchObject({ id: sample.id, deliveryStatus: { active: true } });
});

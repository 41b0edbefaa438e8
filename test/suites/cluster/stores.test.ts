// One contract for the stores in memory and on Redis, and then what only a shared one has to do.
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, connectInMemory, Server } from 'mcp-keel';
import { connect, memorySessions, memoryStreams, serveHttp } from 'mcp-keel/node';
import { shareOnRedis } from 'mcp-keel/redis';
import { memoryTasks, serveTasks } from 'mcp-keel/tasks';
import { createClient, createClientPool, createCluster } from 'redis';
import { createClient as createClient5, createCluster as createCluster5 } from 'redis5';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { info, textOf } from './support/clients.ts';
import { closedAfterTest, command, newToken, until } from './support/cluster.ts';
import { startRedis } from './support/processes.js';
import { follower, task } from './support/stores.ts';
import { startRedisCluster } from './support/topologies.ts';

let redis: Awaited<ReturnType<typeof startRedis>>;
let slotted: typeof redis;
beforeAll(async () => {
  [redis, [slotted]] = await Promise.all([startRedis(), startRedisCluster(1) as Promise<[typeof redis]>]);
});
afterAll(() => Promise.all([redis.close(), slotted.close()]));

const REPLAY_BYTES = 10_000;
const quiet = (options?: object) => new Server(info, { onError() {}, ...options });
const share = (options: object, client: any = createClient({ url: redis.url }), server = quiet()) =>
  closedAfterTest(shareOnRedis(server, client, options));

/** The stores as two replicas see them. */
async function onRedis(client?: any, chosen?: object) {
  const options = { prefix: `${newToken()}:`, maxStreamBytes: REPLAY_BYTES, ...chosen };
  return [await share(options, client), await share(options, client)] as const;
}

function inMemory() {
  const stores = {
    sessions: memorySessions(),
    streams: memoryStreams({ maxReplayBytes: REPLAY_BYTES }),
    tasks: memoryTasks(),
  };
  return [stores, stores] as const;
}

describe.each([
  ['memory', inMemory],
  ['Redis, with redis 6', () => onRedis()],
  ['Redis, with redis 6 in RESP 2', () => onRedis(createClient({ url: redis.url, RESP: 2 }))],
  ['Redis, with redis 5', () => onRedis(createClient5({ url: redis.url }))],
  ['a Redis that checks slots', () => onRedis(createClient({ url: slotted.url }))],
  ['Redis Cluster, with redis 6', () => onRedis(createCluster({ rootNodes: [{ url: slotted.url }] }))],
  ['Redis Cluster, with redis 5', () => onRedis(createCluster5({ rootNodes: [{ url: slotted.url }] }))],
])('in %s', (_, open) => {
  /** Stream writes have no answer, so this waits for a later command on the same connection. */
  const flush = (stores: any) => stores.tasks.get('none');

  test('a session keeps any field, under its own key alone', async () => {
    const [a, b] = await open();
    const stamp = await a.sessions.stamp();
    expect(stamp).toMatch(/^[\w-]{1,64}$/);
    expect(await b.sessions.load('k', stamp)).toEqual(new Map());
    const fields = new Map([
      ['epoch', ''],
      ['__proto__', 'é\r\n\0🙂'],
      ['gone', 'x'],
    ]);
    for (const [name, value] of fields) await a.sessions.set('k', stamp, name, value);
    await b.sessions.set('k', stamp, 'gone', undefined);
    fields.delete('gone');
    expect(await b.sessions.load('k', stamp)).toEqual(fields);
    expect(await b.sessions.load('other', stamp)).toEqual(new Map());
  });

  test('an ended session stays ended, and a foreign one is unknown', async () => {
    const [a, b] = await open();
    const stamp = await a.sessions.stamp();
    await a.sessions.set('k', stamp, 'level', 'info');
    await a.sessions.end('k', stamp);
    await b.sessions.set('k', stamp, 'level', 'debug');
    expect(await b.sessions.load('k', stamp)).toBe('ended');
    const foreign = await (await open())[0].sessions.stamp();
    for (const each of [foreign, '', 'a-b-c']) expect(await b.sessions.load('new', each)).toBe('unknown');
  });

  test('a stream is followed from any event, in order and once each, to its end', async () => {
    const [a, b] = await open();
    const [live, stopped, late] = [follower(), follower(), follower()];
    a.streams.open('s');
    a.streams.append('s', 'e1');
    await flush(a);
    await b.streams.follow('s', 0, live);
    (await b.streams.follow('s', 1, stopped))!();
    for (let n = 2; n <= 20; n++) {
      a.streams.append('s', `e${n}`);
      if (n % 3 === 0) await flush(a);
    }
    a.streams.close('s');
    const all = [...Array.from({ length: 20 }, (_, at) => `${at + 1} e${at + 1}`), 'end'];
    await until(() => expect(live.seen).toEqual(all));
    await b.streams.follow('s', 18, late);
    expect([late.seen, stopped.seen]).toEqual([all.slice(18), []]);
  });

  test('a stream is not followed across events that are gone', async () => {
    const [a, b] = await open();
    const refused = follower();
    a.streams.open('s');
    for (const size of [10, 2 * REPLAY_BYTES, 10]) a.streams.append('s', 'x'.repeat(size));
    a.streams.close('s');
    await flush(a);
    for (const [key, after] of [
      ['s', 0],
      ['s', 1],
      ['s', 4],
      ['none', 0],
    ] as const) {
      expect(await b.streams.follow(key, after, refused)).toBeUndefined();
    }
    expect(refused.seen).toEqual([]);
    await b.streams.follow('s', 2, refused);
    expect(refused.seen).toEqual(['3 xxxxxxxxxx', 'end']);
  });

  test('of two writes of one version of a task, one wins, and watchers hear of it', async () => {
    const [a, b] = await open();
    const heard: unknown[] = [];
    b.tasks.watch((...news) => heard.push(news));
    expect(await a.tasks.put(task(1))).toBe(true);
    const rivals = [task(2, { answers: { by: 'a' } }), task(2, { answers: { by: 'b' } })] as const;
    const won = await Promise.all([a.tasks.put(rivals[0]), b.tasks.put(rivals[1])]);
    expect([...won].sort()).toEqual([false, true]);
    expect(await b.tasks.put(task(1))).toBe(false);
    expect(await b.tasks.get('t')).toEqual(rivals[won.indexOf(true)]);
    await until(() =>
      expect(heard).toEqual([
        ['t', 1],
        ['t', 2],
      ]),
    );
  });

  test('a task goes when it is deleted or expires', async () => {
    const [a, b] = await open();
    await a.tasks.put(task(1));
    await a.tasks.delete('t');
    expect(await b.tasks.get('t')).toBeUndefined();
    await a.tasks.put(task(1, { expiresAt: Date.now() + 50 }));
    await until(async () => expect(await b.tasks.get('t')).toBeUndefined());
  });
});

describe('on Redis', () => {
  test.each([
    ['redis 6', createClient],
    ['redis 5', createClient5],
  ])('with %s, the bus reaches the others in order, and says when it has been cut', async (_, create) => {
    const [a, b] = await onRedis(create({ url: redis.url }), { leaseMs: 3000 });
    const heard: Record<string, string[]> = { a: [], b: [] };
    for (const [name, { bus }] of Object.entries({ a, b })) {
      bus.subscribe(
        (text) => heard[name]!.push(text),
        () => heard[name]!.push('gap'),
      );
    }
    await Promise.all(['1', '', '3'].map((text) => a.bus.publish(text)));
    await until(() => expect(heard).toEqual({ a: [], b: ['1', '', '3'] }));
    await command(redis.url, 'CLIENT', 'KILL', 'TYPE', 'pubsub');
    await until(() => expect(heard).toEqual({ a: ['gap'], b: ['1', '', '3', 'gap'] }));
  });

  test('a replica that could not publish tells those that never lost Redis', async () => {
    const options = { prefix: `${newToken()}:`, leaseMs: 3000 };
    const cut = await share(options, createClient({ url: redis.url, name: 'cut' }));
    let gaps = 0;
    (await share(options)).bus.subscribe(
      () => {},
      () => gaps++,
    );
    const [, id] = /id=(\d+) .*name=cut /.exec(await command(redis.url, 'CLIENT', 'LIST'))!;
    await command(redis.url, 'CLIENT', 'KILL', 'ID', id!);
    await until(() => expect(cut.bus.publish('lost')).rejects.toThrow(/Redis is unavailable/));
    await until(() => expect(gaps).toBe(1));
  });

  test('a session lasts while it is used, is bounded, and is known to be lost once it expires', async () => {
    const [{ sessions }] = await onRedis(undefined, { sessionTtlMs: 2000, maxSessionBytes: 100 });
    const stamp = await sessions.stamp();
    await sessions.set('idle', stamp, 'level', 'info');
    await expect(sessions.set('idle', stamp, 'big', 'x'.repeat(100))).rejects.toThrow(/maxSessionBytes/);
    for (let n = 0; n < 25; n++) expect(await sleep(100).then(() => sessions.load('busy', stamp))).toEqual(new Map());
    expect(await sessions.load('idle', stamp)).toBe('ended');
  });

  test('a session from before a loss of data cannot be added to as if it were whole', async () => {
    const [{ sessions }] = await onRedis(undefined, { leaseMs: 3000 });
    const stamp = await sessions.stamp();
    await sessions.set('k', stamp, 'watch:a', '');
    await command(redis.url, 'FLUSHALL');
    expect(await sessions.load('k', stamp)).toBe('unknown');
    await expect(sessions.set('k', stamp, 'watch:b', '')).rejects.toThrow(/has lost this session/);
    await until(async () => expect(await sessions.load('new', await sessions.stamp())).toEqual(new Map()));
    expect(await sessions.load('k', stamp)).toBe('ended');
  });

  test('a plain call makes no round trip', async () => {
    const server = quiet();
    server.tool({ name: 'hi' }, async () => 'hi');
    serveTasks(server);
    await share({ leaseMs: 3_600_000 }, undefined, server);
    const { url } = await closedAfterTest(serveHttp(server, { port: 0 }));
    const client = await closedAfterTest(connect({ url }, info));
    await command(redis.url, 'CONFIG', 'RESETSTAT');
    expect(textOf(await client.callTool({ name: 'hi' }))).toBe('hi');
    expect(await command(redis.url, 'INFO', 'commandstats')).not.toMatch(/eval|publish/);
  });

  test("sealed state opens on any replica, under the user's keys where there are some", async () => {
    const options = { prefix: `${newToken()}:` };
    async function replica(serverOptions?: object, isShared = true) {
      const server = quiet(serverOptions);
      server.tool({ name: 'twice' }, (_, call) => (call.state ? 'opened' : call.needInput('secret')));
      if (isShared) await share(options, undefined, server);
      const client = await closedAfterTest(connectInMemory(server, new Client(info)));
      return (requestState?: unknown) => client.callTool({ name: 'twice', requestState }, { input: 'manual' });
    }
    const own = { stateKeys: ['k'.repeat(32)] };
    const [a, b, keyed, alone] = [await replica(), await replica(), await replica(own), await replica(own, false)];
    expect(textOf(await b((await a()).requestState))).toBe('opened');
    expect(textOf(await alone((await keyed()).requestState))).toBe('opened');
    await expect(keyed((await a()).requestState)).rejects.toThrow(/stateKeys/);
  });

  test("keys follow the client's own prefix", async () => {
    await share({ prefix: 'inner:' }, createClient({ url: redis.url, keyPrefix: 'outer:' }));
    expect(await command(redis.url, 'KEYS', '*inner:*epoch')).toEqual(['outer:inner:v1:epoch']);
  });

  test('what cannot work is refused at the start, with the cause', async () => {
    const gone = await startRedis();
    await gone.close();
    await expect(share({}, createClient({ url: gone.url }))).rejects.toThrow(/Redis: .*ECONNREFUSED/);
    await expect(share({}, createCluster({ rootNodes: [{ url: redis.url }] }))).rejects.toThrow(
      /cluster support disabled/,
    );
    await expect(share({}, createClientPool({ url: redis.url }))).rejects.toThrow(/needs a client from/);
    await expect(share({ leaseMs: 0 })).rejects.toThrow(/leaseMs must be/);
    await expect(share({ lease: 1 })).rejects.toThrow('"lease" is not an option');
  });
});

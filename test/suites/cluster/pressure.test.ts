// A Redis that is full or slow, and callers that send it much. Nobody else may be the worse for it.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { connect, serveHttp } from 'mcp-keel/node';
import type { RedisOptions } from 'mcp-keel/redis';
import { createClient } from 'redis';
import { describe, expect, test } from 'vitest';
import { info, textOf } from './support/clients.ts';
import { closedAfterTest, command, until } from './support/cluster.ts';
import { startRedis } from './support/processes.js';
import { follower, replicaOn, said, task } from './support/stores.ts';

const MEBIBYTE = 1_048_576;
/** So long that a busy machine does not look like an outage. */
const PATIENT = { leaseMs: 100_000 };

async function setUp(options: RedisOptions, config?: string) {
  const redis = await closedAfterTest(startRedis(config));
  const client = createClient({ url: redis.url });
  const ask = (...args: string[]) => command(redis.url, ...args);
  const scriptsRun = async () => Number(/cmdstat_eval:calls=(\d+)/.exec(await ask('INFO', 'commandstats'))![1]);
  return { redis, client, ask, scriptsRun, a: await replicaOn(client, options), b: await replicaOn(client, options) };
}

const withResult = (version: number, size: number, taskId = 't') =>
  task(version, { task: { ...task(1).task, taskId, status: 'completed', result: { text: 'x'.repeat(size) } } });

describe('when Redis is full', () => {
  const leaseMs = 3000;
  const FULL = { message: 'Busy, try again later: Redis is full', data: { retryable: true } };

  test('new state is refused, and what exists can be read, kept alive, ended and deleted', async () => {
    const { a, b, ask, client } = await setUp({ leaseMs });
    const stamp = await a.sessions.stamp();
    await a.tasks.put(task(1));
    await a.sessions.set('k', stamp, 'level', 'info');
    await a.sessions.set('k', stamp, 'watch', '');
    await ask('CONFIG', 'SET', 'maxmemory', '1');

    await expect(a.tasks.put(withResult(1, 0, 'new'))).rejects.toMatchObject(FULL);
    await expect(a.tasks.put(withResult(2, 100_000))).rejects.toMatchObject(FULL);
    await expect(a.sessions.set('k', stamp, 'new', '')).rejects.toMatchObject(FULL);
    await expect(a.sessions.set('new', stamp, 'level', 'info')).rejects.toMatchObject(FULL);

    const number = async (key: string, field: string) => Number(await ask('HGET', `mcp:test:v1:${key}`, field));
    const [lease, beats] = [await number('task:t', 'lease'), await number('epoch', 'count')];
    await until(async () => expect(await number('epoch', 'count')).toBeGreaterThan(beats + 3));
    await a.tasks.leases!.renew(['t']);
    expect(await number('task:t', 'lease')).toBeGreaterThan(lease);
    const finished = withResult(2, 100);
    expect([await a.tasks.put(finished), await b.tasks.get('t')]).toEqual([true, finished]);
    await b.tasks.delete('t');
    expect(await a.tasks.get('t')).toBeUndefined();

    await a.sessions.set('k', stamp, 'level', 'warning');
    await a.sessions.set('k', stamp, 'watch', undefined);
    expect(await b.sessions.load('k', stamp)).toEqual(new Map([['level', 'warning']]));
    await a.sessions.end('k', stamp);
    expect(await b.sessions.load('k', stamp)).toBe('ended');

    const texts = [said('small'), said('large'.repeat(100_000))];
    for (const text of texts) await a.bus.publish(text);
    await until(() => expect(b.heard).toEqual(texts));
    expect(b.errors).toEqual([]);
    expect(a.errors.filter((error) => !error.startsWith('Redis is full: OOM'))).toEqual([]);

    const { server } = await replicaOn(client, { leaseMs });
    server.tool({ name: 'hi' }, async (_, call) => nextTurn(call.progress(1)).then(() => 'hi'));
    const { url } = await closedAfterTest(serveHttp(server, { port: 0 }));
    const peer = await closedAfterTest(connect({ url }, info, { revisions: ['2025-11-25'] }));
    expect(textOf(await peer.callTool({ name: 'hi' }, { onProgress() {} }))).toBe('hi');
  });

  test('a stream that exists gets a small answer at once, and a large one when there is room', async () => {
    const { a, b, ask } = await setUp({ leaseMs });
    const answers = { small: 'done', large: 'x'.repeat(100_000) };
    const followers = { small: follower(), large: follower() };
    for (const key of Object.keys(answers)) a.streams.open(key);
    await until(async () => expect(await ask('KEYS', '*stream*')).toHaveLength(2));
    await ask('CONFIG', 'SET', 'maxmemory', '1');
    for (const key of ['large', 'small'] as const) {
      await b.streams.follow(key, 0, followers[key]);
      a.streams.append(key, answers[key]);
      a.streams.close(key);
    }
    await until(() => expect([followers.small.seen, a.errors.length > 0]).toEqual([['1 done', 'end'], true]));
    expect(followers.large.seen).toEqual([]);
    await ask('CONFIG', 'SET', 'maxmemory', '0');
    await until(() => expect(followers.large.seen).toEqual([`1 ${answers.large}`, 'end']));
  });
});

describe('a chatty stream', () => {
  test('takes few writes, and its follower gets every event once', async () => {
    const { a, b, scriptsRun } = await setUp(PATIENT);
    const live = follower();
    const EVENTS = 50_000;
    a.streams.open('s');
    await until(async () => expect(await b.streams.follow('s', 0, live)).toBeDefined());
    for (let n = 1; n <= EVENTS; n++) {
      a.streams.append('s', `e${n}`);
      if (n % 1000 === 0) await nextTurn();
    }
    a.streams.close('s');
    await until(() => expect(live.seen.at(-1)).toBe('end'));
    expect(live.seen).toHaveLength(EVENTS + 1);
    expect(live.seen.slice(0, -1).filter((seen, at) => seen !== `${at + 1} e${at + 1}`)).toEqual([]);
    expect(await scriptsRun()).toBeLessThan(EVENTS / 100);
    expect([a.errors, b.errors]).toEqual([[], []]);
  });

  test('keeps its latest events within the limit', async () => {
    const { a, b, ask } = await setUp({ ...PATIENT, maxStreamBytes: 1000 });
    a.streams.open('s');
    for (let n = 1; n <= 30; n++) {
      a.streams.append('s', 'x'.repeat(100));
      await until(async () => expect(await ask('HGET', 'mcp:test:v1:stream:s', 'count')).toBe(`${n}`));
    }
    const late = follower();
    expect(await b.streams.follow('s', 19, late)).toBeUndefined();
    await b.streams.follow('s', 20, late);
    expect(late.seen).toHaveLength(10);
  });
});

describe('large values', () => {
  const SMALL_BUFFER = 'client-output-buffer-limit pubsub 256kb 0 0';

  test('and bursts on the bus arrive in order, and never fill the buffer of a subscriber', async () => {
    const { a, b, ask } = await setUp(PATIENT, SMALL_BUFFER);
    const large = ['1', '2', '3'].flatMap((digit) => [said(digit.repeat(8 * MEBIBYTE)), said(digit)]);
    const texts = [...large, ...Array.from({ length: 20_000 }, (_, n) => said(`${n}`.repeat(20)))];
    await Promise.all(texts.map((text) => a.bus.publish(text)));
    await until(() => expect(b.heard).toHaveLength(texts.length));
    expect(b.heard.every((text, at) => text === texts[at])).toBe(true);
    expect([a.heard, a.errors, b.errors]).toEqual([[], [], []]);
    await until(async () => expect(await ask('KEYS', '*parcel*')).toEqual([]));
  });

  test('are written and read beside small ones, not in front of them', async () => {
    const { a, b } = await setUp(PATIENT);
    const stamp = await a.sessions.stamp();
    const large = Array.from({ length: 8 }, (_, n) => withResult(1, 4 * MEBIBYTE, `t${n}`));
    const first = (replica: typeof a, work: Promise<unknown>[]) =>
      Promise.race([Promise.all(work).then(() => 'large'), replica.sessions.load('k', stamp)]);
    const writes = large.map(async (each) => a.tasks.put(each));
    expect(await first(a, writes)).toEqual(new Map());
    await Promise.all(writes);
    const reads = large.map(async ({ task }) => b.tasks.get(task.taskId));
    await b.tasks.get('none');
    expect(await first(b, reads)).toEqual(new Map());
    expect(await Promise.all(reads)).toEqual(large);
  });
});

test('what waits for a Redis that has stalled is bounded, and large entries leave room for small ones', async () => {
  const { a, b, redis } = await setUp({ leaseMs: 30_000, maxQueuedBytes: MEBIBYTE });
  const refusals = async (work: unknown[]) =>
    (await Promise.allSettled(work)).flatMap((each) => (each.status === 'rejected' ? [each.reason.message] : []));
  const times = <T>(count: number, make: (n: number) => T) => Array.from({ length: count }, (_, n) => make(n));
  const text = 'x'.repeat(100_000);
  redis.signal('SIGSTOP');
  const work = Promise.all([
    refusals(times(20, (n) => a.tasks.put(withResult(1, text.length, `t${n}`)))),
    refusals(times(20, () => a.bus.publish(said(text)))),
    refusals([a.bus.publish(said('small')), a.tasks.put(task(1))]),
  ]);
  for (const key of ['chatty', 'quiet']) a.streams.open(key);
  times(20, () => a.streams.append('chatty', text));
  a.streams.append('quiet', 'done');
  for (const key of ['chatty', 'quiet']) a.streams.close(key);
  redis.signal('SIGCONT');

  const refused = times(11, () => 'Busy, try again later: Redis cannot keep up');
  expect(await work).toEqual([refused, refused, []]);
  expect(a.errors).toEqual(['Redis cannot keep up: A queue is over the limit of 1048576 (maxQueuedBytes)']);
  const quiet = follower();
  expect(await b.streams.follow('chatty', 0, follower())).toBeUndefined();
  await b.streams.follow('quiet', 0, quiet);
  expect(quiet.seen).toEqual(['1 done', 'end']);
  await until(() => expect(b.heard).toContain('gap'));
});

test('closing sends what is still queued', async () => {
  const { a, b } = await setUp(PATIENT);
  const late = follower();
  a.streams.open('s');
  for (let n = 0; n < 10_000; n++) a.streams.append('s', 'event');
  a.streams.close('s');
  void a.bus.publish(said('last'));
  await a.close();
  await b.streams.follow('s', 9999, late);
  expect(late.seen).toEqual(['10000 event', 'end']);
  await until(() => expect(b.heard).toEqual([said('last')]));
});

test('what a listener throws or rejects with goes to onError, and the others still hear', async () => {
  const { a, b } = await setUp(PATIENT);
  const fail = (message: string) => () => {
    throw new Error(message);
  };
  const heard: unknown[] = [];
  b.bus.subscribe(fail('bus'), () => {});
  b.bus.subscribe(
    (text) => heard.push(text),
    () => {},
  );
  b.tasks.watch(() => Promise.reject(new Error('watch')));
  await a.bus.publish(said('hi'));
  await a.tasks.put(task(1));
  a.streams.open('s');
  a.streams.append('s', 'e1');
  a.streams.close('s');
  await until(async () =>
    expect(await b.streams.follow('s', 0, { event: fail('event'), end: fail('end') })).toBeDefined(),
  );
  await until(() => expect([...b.errors].sort()).toEqual(['bus', 'end', 'event', 'watch']));
  expect(heard).toEqual([said('hi')]);
});

// samples/redis-1.json has every kind of key and message in version 1 of the format, as the first release wrote them.
import { readFileSync } from 'node:fs';
import { Client, connectInMemory } from 'mcp-keel';
import { createClient } from 'redis';
import { expect, onTestFinished, test, vi } from 'vitest';
import { info, textOf } from './support/clients.ts';
import { closedAfterTest, until } from './support/cluster.ts';
import { startRedis } from './support/processes.js';
import { follower, replicaOn, said } from './support/stores.ts';

const sample = JSON.parse(readFileSync(new URL('./samples/redis-1.json', import.meta.url), 'utf8'));
const { stamp, requestState } = sample;
const PREFIX = 'mcp:test:v1:';
const CHANNEL = `${PREFIX}events:0`;
const storedTask = JSON.parse(sample.keys[`${PREFIX}task:t`].json);

async function setUp() {
  const { url } = await closedAfterTest(startRedis());
  const admin = await closedAfterTest(createClient({ url }).connect());
  vi.setSystemTime(sample.writtenAt);
  onTestFinished(() => void vi.useRealTimers());
  return admin;
}

test('what version 1 stored opens, and what it published is understood', async () => {
  const admin = await setUp();
  for (const [key, value] of Object.entries<any>(sample.keys)) {
    await (Array.isArray(value) ? admin.rPush(key, value) : admin.hSet(key, value));
  }
  const { sessions, streams, tasks, server, heard, errors } = await replicaOn(admin);
  expect(await Promise.all(['kept', 'ended', 'stateless'].map((key) => sessions.load(key, stamp)))).toEqual([
    new Map([
      ['level', 'info'],
      ['watch:note://é', ''],
    ]),
    'ended',
    new Map(),
  ]);
  const resumed = follower();
  await streams.follow('s', 0, resumed);
  expect(resumed.seen).toEqual(['1 e1', '2 e2', 'end']);
  expect(await tasks.get('t')).toMatchObject({ owner: 'ann', task: { result: { content: [{ text: 'done' }] } } });
  server.tool({ name: 'twice' }, (_, call) => `opened ${call.state}`);
  const client = await closedAfterTest(connectInMemory(server, new Client(info)));
  expect(textOf(await client.callTool({ name: 'twice', requestState }, { input: 'manual' }))).toBe('opened secret');

  const changes: unknown[] = [];
  tasks.watch((...change) => changes.push(change));
  for (const message of sample.messages) await admin.publish(CHANNEL, message);
  await until(() =>
    expect({ heard, changes, errors }).toEqual({ heard: [said('hello')], changes: [['t', 2]], errors: [] }),
  );
});

test('the same state is still written with the fields and messages of version 1, for a rolling upgrade', async () => {
  const admin = await setUp();
  await admin.hSet(`${PREFIX}epoch`, sample.keys[`${PREFIX}epoch`]);
  const messages: string[] = [];
  await (await closedAfterTest(admin.duplicate().connect())).subscribe(CHANNEL, (message) => messages.push(message));
  const { sessions, streams, tasks, bus } = await replicaOn(admin);
  await sessions.set('kept', stamp, 'level', 'info');
  await sessions.set('kept', stamp, 'watch:note://é', '');
  await sessions.end('ended', stamp);
  streams.open('s');
  streams.append('s', 'e1');
  await until(async () => expect(await streams.follow('s', 0, follower())).toBeDefined());
  streams.append('s', 'e2');
  streams.close('s');
  await tasks.put(storedTask);
  await bus.publish(said('hello'));

  const withoutIds = (all: string[]) => all.map((message) => message.replace(/[\da-f]{32} /, 'id ')).sort();
  await until(() => expect(new Set(withoutIds(messages))).toEqual(new Set(withoutIds(sample.messages))));
  for (const name of ['session:kept', 'session:ended', 'stream:s', 'task:t']) {
    const { lease, ...fields } = sample.keys[PREFIX + name];
    const hash = await admin.hGetAll(PREFIX + name);
    expect(hash).toMatchObject(fields);
    expect(hash.lease?.length).toBe(lease?.length);
  }
});

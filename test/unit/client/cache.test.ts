// The client's cache of results that carry hints.
import { inMemory } from 'mcp-keel';
import { expect, it } from 'vitest';
import { deferred, LEGACY, MODERN, namesOf, newClient, newServer, pair, range } from '../../support/harness.ts';
import { rawServer } from '../../support/raw-peer.ts';
import { settle, virtualClock } from '../../support/virtual-clock.ts';

const FRESH = { ttlMs: 1000 };

/** Each read of `count://…` that reaches the server gives the next number. */
function counting(cache: object = FRESH) {
  const server = newServer({ cache });
  let reads = 0;
  server.resourceTemplate({ uriTemplate: 'count://{id}', name: 'count' }, () => `${++reads}`.padEnd(1000), { cache });
  return server;
}

const read = async (client: any, id: unknown = 'a', options?: object) =>
  Number((await client.readResource({ uri: `count://${id}` }, options)).contents[0].text);

async function cached(server = counting(), options?: object) {
  const clock = virtualClock();
  return { server, clock, client: await pair(server, MODERN, { runtime: clock.runtime, ...options }) };
}

it('keeps a result for its time, under its own key', async () => {
  const { client, clock } = await cached();
  expect([await read(client), await read(client, 'b'), await read(client)]).toEqual([1, 2, 1]);
  await clock.advance(999);
  expect(await read(client)).toBe(1);
  await clock.advance(1);
  expect([await read(client), await read(client, 'a', { cache: false }), await read(client)]).toEqual([3, 4, 4]);
});

it.each([undefined, 0, -1, '1000'])('keeps nothing with a ttlMs of %j', async (ttlMs) => {
  const { client, received } = await rawServer(MODERN, {
    'prompts/list': () => ({ prompts: [], ttlMs, cacheScope: 'public' }),
  });
  for (const _ of range(2)) await client.listPrompts();
  expect(received).toHaveLength(2);
});

it('keeps nothing where there is a handshake', async () => {
  const client = await pair(counting(), LEGACY);
  expect([await read(client), await read(client)]).toEqual([1, 2]);
});

it('gives each caller a copy', async () => {
  const { client } = await cached();
  for (const _ of range(2)) (await client.readResource({ uri: 'count://a' })).contents.length = 0;
  expect(await read(client)).toBe(1);
});

it('drops what a notification names', async () => {
  const server = counting();
  server.tool({ name: 'a' }, () => {});
  const { client } = await cached(server);
  const toolNames = async () => namesOf((await client.listTools()).tools);
  await toolNames();
  server.tool({ name: 'b' }, () => {});
  expect(await toolNames()).toEqual(['a']);

  await client.listen({ toolsListChanged: true, resourceSubscriptions: ['count://a'] }, () => {});
  expect([await read(client), await read(client, 'b')]).toEqual([1, 2]);
  server.tool({ name: 'c' }, () => {});
  server.resourceUpdated('count://a');
  await settle();
  expect([await toolNames(), await read(client), await read(client, 'b')]).toEqual([['a', 'b', 'c'], 3, 2]);
});

it('does not keep a result that a change overtook', async () => {
  const server = newServer();
  const values: unknown[] = [deferred(), { promise: '2' }];
  const [slow]: any = values;
  server.resource({ uri: 'count://a', name: 'a' }, () => (values.shift() as any).promise, { cache: FRESH });
  const { client } = await cached(server);
  await client.listen({ resourceSubscriptions: ['count://a'] }, () => {});
  const overtaken = read(client);
  await settle();
  server.resourceUpdated('count://a');
  slow.resolve('1');
  expect([await overtaken, await read(client)]).toEqual([1, 2]);
});

it.each([{ headers: { authorization: 'Bearer other' } }, { capabilities: {} }])(
  'is neither read nor written by a call with its own %j',
  async (own) => {
    const { client } = await cached();
    expect([await read(client), await read(client, 'a', own), await read(client)]).toEqual([1, 2, 1]);
  },
);

it('does not keep a result that needed input', async () => {
  const server = newServer();
  let asked = 0;
  const handler = (_: unknown, call: any) => call.listRoots()?.roots[0].name ?? call.needInput();
  server.resource({ uri: 'count://a', name: 'a' }, handler, { cache: FRESH });
  const { client } = await cached(server, { listRoots: () => [{ uri: 'file:///', name: `${++asked}` }] });
  expect([await read(client), await read(client)]).toEqual([1, 2]);
});

it('stays within its size, dropping what was used longest ago', async () => {
  const { client } = await cached(counting(), { limits: { maxCacheBytes: 10_000 } });
  for (const id of range(20)) expect([await read(client), await read(client, id)]).toEqual([1, id + 2]);
  expect([await read(client, 19), await read(client, 0)]).toEqual([21, 22]);
});

it('keeps the rest when one result is larger than all of it', async () => {
  const server = counting();
  let largeReads = 0;
  server.resource({ uri: 'count://large', name: 'large' }, () => `${++largeReads}`.padEnd(10_001), { cache: FRESH });
  const { client } = await cached(server, { limits: { maxCacheBytes: 10_000 } });
  expect([await read(client, 'a'), await read(client, 'b')]).toEqual([1, 2]);
  expect([await read(client, 'large'), await read(client, 'large')]).toEqual([1, 2]);
  expect([await read(client, 'a'), await read(client, 'b')]).toEqual([1, 2]);
});

it.each([
  ['private', [1, 2, 3, 4]],
  ['public', [1, 1, 1, 1]],
])('shares a %s result between credentials only if it may', async (cacheScope, expected) => {
  let identity: string | undefined;
  const transport = { ...inMemory(counting({ ...FRESH, cacheScope })), identity: () => identity };
  const client = await newClient({ runtime: virtualClock().runtime }).connect(transport);
  const values = [];
  for (identity of ['alice', 'bob', undefined, undefined]) values.push(await read(client));
  expect(values).toEqual(expected);
});

it('is told that a list is private once it depends on the caller', async () => {
  const server = newServer({ cache: { ...FRESH, cacheScope: 'public' } });
  server.tool({ name: 'a' }, () => {});
  const { client } = await cached(server);
  expect((await client.listTools()).cacheScope).toBe('public');
  server.tool({ name: 'b' }, () => {}, { visible: () => true });
  expect((await client.listTools({}, { cache: false })).cacheScope).toBe('private');
});

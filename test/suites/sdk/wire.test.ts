// One server, unchanged, on the official SDK and on the adapter: every answer must be the same.
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { here, rawClient, start, transcript } from './both-engines.ts';
import { requests } from './catalog-requests.js';

test.each([
  ['v1 with zod 4', 'servers/v1.js', 'zod'],
  ['v1 with zod 3', 'servers/v1.js', 'zod/v3'],
  ['v2', 'servers/v2.js', ''],
  ['v1 as CommonJS', 'servers/v1.cjs', ''],
])('%s answers the same on both engines', async (_, file, zod) => {
  const [official, adapter] = await Promise.all(
    ['official', 'adapter'].map(async (engine) => {
      const client = rawClient(start(engine, [here(file), zod]));
      const exchanges = [await client.open(), ...(await transcript(client, requests))];
      return { exchanges, heard: [...client.heard], isOurs: await client.isOnOurEngine() };
    }),
  );
  expect([official.isOurs, adapter.isOurs]).toEqual([false, true]);
  expect(adapter.exchanges).toEqual(official.exchanges);
  expect(adapter.heard).toEqual(official.heard);
  expect(official.exchanges.filter(({ result }) => result && !result.isError).length).toBeGreaterThan(20);
});

test('the official client and Express helper stay real under register, and work with the adapter', async () => {
  const [official, adapter] = await Promise.all(
    ['official', 'adapter'].map(async (engine) => {
      const child = start(engine, [here('servers/with-client.js')]);
      const [output, errors] = await Promise.all([text(child.stdout), text(child.stderr)]);
      expect(errors).toBe('');
      return JSON.parse(output);
    }),
  );
  const outcome = { asked: 'Ada', progress: [1], refusal: -32602 };
  expect(official).toEqual({ isAdapter: false, inMemory: outcome, http: outcome, sse: outcome });
  expect(adapter).toEqual({ ...official, isAdapter: true });
});

test.each([
  [{ error: { code: -1, message: 'No' } }, 60_000, 'refused with -1'],
  [{ roots: 5 }, 60_000, 'InvalidResult'],
  [null, 5, 'RequestTimeout'],
])('a v2 server knows the answer %j by its official error class', async (answer, timeout, kind) => {
  for (const engine of ['official', 'adapter']) {
    const client = rawClient(start(engine, [here('servers/v2-errors.js'), `${timeout}`]), { 'roots/list': answer });
    await client.open({ roots: {} });
    expect((await client.ask('tools/call', { name: 'ask' })).result.content[0].text).toBe(kind);
  }
});

// Windows refuses to replace, and at times to read, a file that another program has open. Here that is simulated.
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileStore } from 'mcp-keel/oauth/node';
import { expect, onTestFinished, test, vi } from 'vitest';

/** The error codes with which the next operations on the credential file fail. */
const refusals = vi.hoisted(() => ({ rename: [] as string[], readFile: [] as string[] }));

vi.mock('node:timers/promises', () => ({ setTimeout: async () => {} }));
vi.mock('node:fs/promises', async (original) => {
  const fs: any = await original();
  const refusing =
    (name: keyof typeof refusals) =>
    async (...paths: string[]) => {
      const code = paths.at(-1)!.endsWith('credentials.json') && refusals[name].shift();
      if (code) throw Object.assign(new Error(code), { code });
      return fs[name](...paths);
    };
  return { ...fs, rename: refusing('rename'), readFile: refusing('readFile') };
});

async function newStore() {
  const folder = await mkdtemp(join(tmpdir(), 'mcp-keel-oauth-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const store = fileStore(join(folder, 'credentials.json'));
  await store.set('key', 'old');
  return { folder, store };
}

test('a file that is busy for a while is still replaced and read', async () => {
  const { store } = await newStore();
  refusals.rename = ['EPERM', 'EBUSY', 'EACCES'];
  await store.set('key', 'new');
  refusals.readFile = ['EBUSY', 'EPERM'];
  expect(await store.get('key')).toBe('new');
  expect(refusals).toEqual({ rename: [], readFile: [] });
});

test('a file that stays busy keeps its content, and no draft or lock is left', async () => {
  const { folder, store } = await newStore();
  refusals.rename = Array(1000).fill('EPERM');
  await expect(store.set('key', 'new')).rejects.toThrow('EPERM');
  expect([await store.get('key'), await readdir(folder)]).toEqual(['old', ['credentials.json']]);
});

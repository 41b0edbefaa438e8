import { fork } from 'node:child_process';
import { once } from 'node:events';
import { lstat, mkdir, mkdtemp, readdir, readFile, rm, stat, symlink, utimes, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { type BrowserSignInOptions, browserSignIn, fileStore } from 'mcp-keel/oauth/node';
import { describe, expect, onTestFinished, test } from 'vitest';
import { approve, newKey, startIssuer } from '../../../support/auth/issuer.ts';
import { callText, connectTo, failureOf, listen, startNotes, whoami } from '../../../support/auth/servers.ts';

async function newPath() {
  const folder = await mkdtemp(join(tmpdir(), 'mcp-keel-oauth-'));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  return join(folder, 'credentials.json');
}

async function setUp() {
  const [issuer, path] = [await startIssuer(), await newPath()];
  const notes = await startNotes({ issuer: issuer.url });
  const open = async (url: string) => void (await (await fetch(url)).text());
  const user = (options: BrowserSignInOptions = {}) =>
    browserSignIn({ store: fileStore(path), open, onError() {}, ...options });
  return { issuer, notes, path, user };
}

describe('the file store', () => {
  test('is private and versioned, loses no concurrent write, and leaves nothing else behind', async () => {
    const path = join(dirname(await newPath()), 'new', 'store.json');
    const keys = ['__proto__', 'constructor', 'a', 'b', 'c', 'gone'];
    await Promise.all(keys.map((key) => fileStore(path).set(key, { key })));
    await fileStore(path).set('gone', undefined);
    expect(await Promise.all(keys.map((key) => fileStore(path).get(key)))).toEqual(
      keys.map((key) => (key === 'gone' ? undefined : { key })),
    );
    expect(JSON.parse(await readFile(path, 'utf8')).version).toBe(1);
    expect([(await stat(path)).mode & 0o777, (await stat(dirname(path))).mode & 0o777]).toEqual([0o600, 0o700]);
    expect(await readdir(dirname(path))).toEqual(['store.json']);
  });

  test.each(['', '\ufeff{\r\n"version": 1, "entries": {}}\r\n'])('takes %j, behind a link too', async (content) => {
    const path = await newPath();
    await writeFile(`${path}.real`, content);
    await symlink(`${path}.real`, path);
    await fileStore(path).set('key', 1);
    expect(await fileStore(`${path}.real`).get('key')).toBe(1);
    expect((await lstat(path)).isSymbolicLink()).toBe(true);
  });

  test.each([
    ['{"version":1,"entries":{"a": hush', /is not JSON/],
    ['{"hush":true}', /does not have the form/],
    ['{"version":2,"hush":[]}', /newer format 2/],
  ])('reports and keeps %s, before the user is troubled', async (content, message) => {
    const { issuer, notes, path, user } = await setUp();
    await writeFile(path, content);
    await expect(fileStore(path).set('key', 1)).rejects.toThrow(message);
    const error = await failureOf(connectTo(notes.url, user()));
    expect(error).toMatchObject({ kind: 'auth', message: expect.stringContaining(path) });
    expect(error.message).not.toContain('hush');
    expect(await readFile(path, 'utf8')).toBe(content);
    expect(issuer.requestsTo('/authorize')).toEqual([]);
  });

  test("takes over a dead process's lock, one waiter at a time", async () => {
    const path = await newPath();
    await mkdir(`${path}.lock`);
    await writeFile(`${path}.lock/dead`, '');
    await utimes(`${path}.lock/dead`, 1, 1);
    await Promise.all([...'abcd'].map((key) => fileStore(path).set(key, 1)));
    expect(JSON.parse(await readFile(path, 'utf8')).entries).toEqual({ a: 1, b: 1, c: 1, d: 1 });
  });

  test('gives two processes one sign-in and one refresh, through the program that BROWSER names', async () => {
    const { issuer, notes, path } = await setUp();
    const browser = `${path}.browser.cjs`;
    await writeFile(browser, `#!${process.execPath}\nfetch(process.argv[2]);\n`, { mode: 0o700 });
    const env = { ...process.env, BROWSER: browser };
    const script = new URL('../../../support/auth/caller-process.js', import.meta.url);
    const children = [0, 1].map(() => fork(script, [notes.url, path], { env, silent: true, execArgv: [] }));
    onTestFinished(() => children.forEach((child) => void child.kill()));
    const answers = () => Promise.all(children.map(async (child) => (await once(child, 'message'))[0]));
    expect(await answers()).toEqual(['connected', 'connected']);

    issuer.keys = [await newKey()];
    notes.reconfigure();
    // Slow enough for both processes to want a refresh at the same time.
    issuer.intercept = ({ path }) =>
      path === '/token' ? new Promise((go) => setTimeout(go, 100, undefined)) : undefined;
    for (const child of children) child.send('call');
    expect((await answers()).flat()).toEqual(Array(10).fill('ada'));
    expect(issuer.grantTypes()).toEqual(['authorization_code', 'refresh_token']);
  });
});

describe('the loopback callback', () => {
  test('ignores stray requests, and stops listening afterwards', async () => {
    const { issuer, notes, user } = await setUp();
    const strays: number[] = [];
    let callback = '';
    async function open(url: string) {
      callback = await approve(url);
      for (const stray of ['/favicon.ico', '/callback?error=access_denied&state=other', '/callback']) {
        strays.push((await fetch(new URL(stray, callback))).status);
      }
      await fetch(callback);
    }
    expect((await whoami(await connectTo(notes.url, user({ open })))).subject).toBe('ada');
    expect(strays).toEqual([404, 404, 404]);
    expect(issuer.requestsTo('/register')[0]!.params.application_type).toBe('native');
    await expect(fetch(callback)).rejects.toThrow();
  });

  test('keeps its port, so that a later step-up needs no new registration', async () => {
    const { issuer, notes, user } = await setUp();
    await connectTo(notes.url, user());
    expect(await callText(await connectTo(notes.url, user()), 'write')).toBe('written');
    expect([issuer.requestsTo('/register').length, issuer.requestsTo('/authorize').length]).toEqual([1, 2]);
  });

  test('gives up on a user who does not come, or on a port that is taken', async () => {
    const { notes, user } = await setUp();
    await expect(connectTo(notes.url, user({ open() {}, signInTimeout: 20 }))).rejects.toThrow(/signInTimeout/);
    const redirectUri = `${await listen(() => () => {})}/callback`;
    await expect(connectTo(notes.url, user({ redirectUri }))).rejects.toThrow(/EADDRINUSE/);
  });

  test('stops waiting when the client closes', async () => {
    const { notes, path, user } = await setUp();
    await connectTo(notes.url, user());
    const client: any = await connectTo(notes.url, user({ open: () => client.close() }), {
      limits: { shutdownGrace: 10 },
    });
    await failureOf(callText(client, 'write'));
    await expect.poll(() => readdir(dirname(path)), { timeout: 10_000 }).toEqual(['credentials.json']);
  });
});

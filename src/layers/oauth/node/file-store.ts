import { createHash, randomUUID } from 'node:crypto';
import { mkdir, readFile, realpath, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import type { JsonObject } from '../../../core.ts';
import { isObject, quote } from '../../../extend.ts';
import type { CredentialStore } from '../index.ts';
import { whenNotBusy } from './file-busy.ts';
import { withFileLock } from './file-lock.ts';

const VERSION = 1;

/** Where credentials are kept by default: `mcp-keel/credentials.json` in the user's folder for application state. */
export function defaultStorePath(): string {
  const { XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  return join(XDG_STATE_HOME || LOCALAPPDATA || join(homedir(), '.local', 'state'), 'mcp-keel', 'credentials.json');
}

/** A store in one JSON file that only its owner can read. Any number of processes may share it. */
export function fileStore(path: string = defaultStorePath()): CredentialStore {
  const given = resolve(path);

  async function locked<Result>(suffix: string, work: (file: string) => Promise<Result>): Promise<Result> {
    await mkdir(dirname(given), { recursive: true, mode: 0o700 });
    // Behind a symbolic link, the real file is the one to lock and to replace.
    const file = await realpath(given).catch(() => given);
    return withFileLock(`${file}.${suffix}`, () => work(file));
  }

  return {
    get: async (key) => (await load(given)).entries.get(key),
    set: (key, value) =>
      locked('lock', async (file) => {
        const { document, entries } = await load(file);
        entries.set(key, value);
        await replace(file, `${JSON.stringify({ ...document, entries: Object.fromEntries(entries) }, null, 2)}\n`);
      }),
    lock: (name, work) => locked(`${createHash('sha256').update(name).digest('hex').slice(0, 16)}.lock`, () => work()),
  };
}

async function load(file: string): Promise<{ document: JsonObject; entries: Map<string, unknown> }> {
  const bytes = await whenNotBusy(() => readFile(file)).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT')
      throw new Error(`The credential file ${quote(file, 500)} cannot be read: ${error.code}.`);
  });
  const refuse = (fault: string, advice: string) =>
    new Error(`The credential file ${quote(file, 500)} ${fault}, and has been left as it is. ${advice}`);
  const repair = 'Repair it, or move it away and sign in again.';
  let document: unknown;
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes ?? new Uint8Array());
    document = text.trim() === '' ? { version: VERSION, entries: {} } : JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which is secret.
    throw refuse('is not JSON in UTF-8', repair);
  }
  if (isObject(document) && typeof document.version === 'number' && document.version > VERSION) {
    throw refuse(`has the newer format ${document.version}`, 'Upgrade mcp-keel, or use another file.');
  }
  if (!isObject(document) || document.version !== VERSION || !isObject(document.entries)) {
    throw refuse('does not have the form of one', repair);
  }
  return { document, entries: new Map(Object.entries(document.entries)) };
}

/** Readers see the old content or the new, and so does the next start after a crash. */
async function replace(file: string, text: string): Promise<void> {
  const draft = `${file}.${randomUUID()}.tmp`;
  try {
    await writeFile(draft, text, { mode: 0o600, flag: 'wx', flush: true });
    await whenNotBusy(() => rename(draft, file));
  } finally {
    await whenNotBusy(() => rm(draft, { force: true }));
  }
}

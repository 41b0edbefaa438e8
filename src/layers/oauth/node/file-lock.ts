import { randomUUID } from 'node:crypto';
import { mkdir, readdir, rename, rm, rmdir, stat, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { noop } from '../../../extend.ts';
import { mayBeBusy, whenNotBusy } from './file-busy.ts';

const HEARTBEAT_MS = 1000;
/** A holder that has been silent for this long has died. */
const STALE_MS = 10_000;
const MAX_POLL_MS = 200;

/**
 * Runs `work` while holding a lock between processes. The lock is a folder with one file in it, named for its holder.
 * A folder can be renamed into place only while no full one is there, and a dead holder's file can be removed by
 * name, so two waiters who both find it dead cannot break each other's lock.
 */
export async function withFileLock<Result>(path: string, work: () => Promise<Result>): Promise<Result> {
  const holder = randomUUID();
  for (let pause = 5; !(await tryLock(path, holder)); pause = Math.min(pause * 2, MAX_POLL_MS)) {
    await clearIfStale(path);
    await sleep(pause * (0.5 + Math.random()));
  }
  const beat = () => utimes(join(path, holder), new Date(), new Date()).catch(noop);
  const heartbeat = setInterval(beat, HEARTBEAT_MS).unref();
  try {
    return await work();
  } finally {
    clearInterval(heartbeat);
    await release(path, holder);
  }
}

async function tryLock(path: string, holder: string): Promise<boolean> {
  const draft = `${path}.${holder}`;
  await mkdir(draft, { mode: 0o700 });
  try {
    await writeFile(join(draft, holder), '');
    await rename(draft, path);
    return true;
  } catch (error) {
    await whenNotBusy(() => rm(draft, { recursive: true, force: true }));
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOTEMPTY' || code === 'EEXIST' || (mayBeBusy(error) && process.platform === 'win32')) return false;
    throw error;
  }
}

async function clearIfStale(path: string): Promise<void> {
  for (const holder of await readdir(path).catch(() => [])) {
    const status = await stat(join(path, holder)).catch(noop);
    // A time far in the future counts too, in case the clock has been set back.
    if (status && Math.abs(Date.now() - status.mtimeMs) > STALE_MS) await release(path, holder);
  }
  // Windows does not rename over an empty folder.
  await rmdir(path).catch(noop);
}

async function release(path: string, holder: string): Promise<void> {
  await whenNotBusy(() => rm(join(path, holder), { force: true }));
  // This fails, as it should, if the next holder has moved in.
  await rmdir(path).catch(noop);
}

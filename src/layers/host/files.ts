// Files that a running host and the command both change.
import { randomUUID } from 'node:crypto';
import {
  chmodSync,
  chownSync,
  closeSync,
  lstatSync,
  openSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, resolve } from 'node:path';

/** A change takes milliseconds, so a claim of this age was left by a process that died. */
const STALE_MS = 3000;
const PAUSE_MS = 2;

/** Writes a file whole or not at all. A link stays a link, and whoever could read the file still can. */
export function replaceFile(file: string, text: string): void {
  const before = statSync(file, { throwIfNoEntry: false });
  const target = behindLinks(file);
  const draft = `${target}.${randomUUID()}.tmp`;
  try {
    writeFileSync(draft, text, { flush: true, mode: before?.mode });
    if (before) copyAccess(before, draft);
    renameSync(draft, target);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** Unlike `realpath`, it also follows a link to a file that is yet to be made. */
function behindLinks(file: string): string {
  if (statSync(file, { throwIfNoEntry: false })) return realpathSync(file);
  const isLink = lstatSync(file, { throwIfNoEntry: false }) !== undefined;
  return isLink ? behindLinks(resolve(realpathSync(dirname(file)), readlinkSync(file))) : file;
}

function copyAccess({ uid, gid, mode }: Stats, file: string): void {
  try {
    // Only root may give a file away. Others may still choose one of their own groups.
    chownSync(file, process.getuid?.() === 0 ? uid : -1, gid);
  } catch {
    // The writer is not in the file's group, or the drive knows no owners.
  }
  if (statSync(file).mode !== mode) chmodSync(file, mode);
}

/** Reads and replaces a file while no other process does, so that neither undoes the other's change. */
export function exclusively(file: string, change: () => void): void {
  const claim = `${behindLinks(file)}.busy`;
  while (!take(claim)) {
    const since = statSync(claim, { throwIfNoEntry: false })?.mtimeMs;
    if (since !== undefined && Math.abs(Date.now() - since) > STALE_MS) rmSync(claim, { force: true });
    else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, PAUSE_MS);
  }
  try {
    change();
  } finally {
    rmSync(claim, { force: true });
  }
}

function take(claim: string): boolean {
  try {
    closeSync(openSync(claim, 'wx'));
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
    throw error;
  }
}

// Files that a running host and the command both change.
import { randomUUID } from 'node:crypto';
import { closeSync, openSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';

/** A change takes milliseconds, so a claim of this age was left by a process that died. */
const STALE_MS = 3000;
const PAUSE_MS = 2;

/** Writes a file whole or not at all. */
export function replaceFile(file: string, text: string): void {
  const draft = `${file}.${randomUUID()}.tmp`;
  try {
    writeFileSync(draft, text, { flush: true });
    renameSync(draft, file);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** Reads and replaces a file while no other process does, so that neither undoes the other's change. */
export function exclusively(file: string, change: () => void): void {
  const claim = `${file}.busy`;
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

import { setTimeout as sleep } from 'node:timers/promises';

/** How Windows refuses a file that another program has open, such as a second reader or a virus scanner. */
const BUSY_CODES = ['EPERM', 'EBUSY', 'EACCES'];
const PATIENCE_MS = 5000;
const MAX_PAUSE_MS = 200;

/** Whether Windows may have failed in this way only because another program has the file open. */
export function mayBeBusy(error: unknown): boolean {
  return BUSY_CODES.includes((error as NodeJS.ErrnoException).code ?? '');
}

/** Repeats a file operation for as long as Windows may find its file busy, up to five seconds. libuv does not. */
export async function whenNotBusy<Result>(operation: () => Promise<Result>): Promise<Result> {
  for (let waited = 0, pause = 5; ; waited += pause, pause = Math.min(pause * 2, MAX_PAUSE_MS)) {
    try {
      return await operation();
    } catch (error) {
      if (!mayBeBusy(error) || waited >= PATIENCE_MS) throw error;
    }
    await sleep(pause);
  }
}

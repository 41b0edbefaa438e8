import type { MaybePromise } from './maybe.ts';

/** The longest delay that a timer can hold, about 24 days. With a longer one it would fire at once. */
export const LONGEST_DELAY = 0x7fff_ffff;

/** A number of milliseconds that is safe to give to a timer. `Infinity` becomes the longest delay. */
export function timerDelay(ms: number): number {
  return Math.min(Math.max(ms, 0), LONGEST_DELAY);
}

/** Waits for some work, but no longer than `ms`. It rejects if the work does so in time. */
export function within(ms: number, work: MaybePromise<unknown>): Promise<void> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, timerDelay(ms));
    Promise.resolve(work)
      .finally(() => clearTimeout(timer))
      .then(() => resolve(), reject);
  });
}

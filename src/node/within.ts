import { LONGEST_DELAY } from '../engine/deadlines.ts';

/** Resolves when a promise does, or after a while. */
export function within(ms: number, promise: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, Math.min(ms, LONGEST_DELAY));
    promise.then(() => resolve(clearTimeout(timer)));
  });
}

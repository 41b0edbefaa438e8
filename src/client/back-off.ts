const FIRST_DELAY = 100;
const LONGEST_DELAY = 30_000;
/** A connection or stream that lasts this long resets the count of failures. */
const STABLE_AFTER = 10_000;

/** How long to wait after some failures in a row. After the first failure there is no wait. */
export function backOff(failures: number): number {
  if (failures <= 1) return 0;
  // Jitter keeps many clients from coming back at the same moment.
  return Math.min(FIRST_DELAY * 2 ** (failures - 2), LONGEST_DELAY) * (0.75 + Math.random() / 4);
}

/** Counts one more failure. If the connection had lasted long enough, the count starts again at one. */
export function countFailure(failures: number, lastedMs: number): number {
  return lastedMs > STABLE_AFTER ? 1 : failures + 1;
}

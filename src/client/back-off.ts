const FIRST_DELAY = 100;
const LONGEST_DELAY = 30_000;
/** Whatever lasts this long clears the record of failures before it. */
const STABLE_AFTER = 10_000;

/** How long to wait after some failures in a row. The first costs nothing. */
export function backOff(failures: number): number {
  if (failures <= 1) return 0;
  // Jitter keeps many clients from coming back at the same moment.
  return Math.min(FIRST_DELAY * 2 ** (failures - 2), LONGEST_DELAY) * (0.75 + Math.random() / 4);
}

/** The number of failures in a row, after one more that ended something which had lasted so long. */
export function countFailure(failures: number, lastedMs: number): number {
  return lastedMs > STABLE_AFTER ? 1 : failures + 1;
}

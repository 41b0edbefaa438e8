import { onTestFinished, vi } from 'vitest';

/** Moves the clock forward for the rest of the test. Timers stay real. */
export function skipSeconds(seconds: number): void {
  const target = Date.now() + seconds * 1000;
  vi.useFakeTimers({ toFake: ['Date'], now: target });
  vi.setSystemTime(target);
  onTestFinished(() => void vi.useRealTimers());
}

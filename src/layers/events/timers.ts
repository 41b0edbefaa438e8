import { timerDelay } from '../../extend.ts';

export type Timer = ReturnType<typeof setTimeout>;

/** A timer that does not keep the process alive. */
export function backgroundTimer(ms: number, callback: () => void): Timer {
  const timer = setTimeout(callback, timerDelay(ms));
  timer.unref?.();
  return timer;
}

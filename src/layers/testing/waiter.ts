import type { Runtime } from '../../core.ts';
import { timerDelay } from '../../extend.ts';

/** The timers of a runtime. */
export type Timers = Partial<Pick<Runtime, 'setTimeout' | 'clearTimeout'>>;

/** On an engine without timers, a subject can only make progress through promises. A wait then lasts this many jobs. */
const TURNS_WITHOUT_TIMERS = 1000;

/** Waits for a condition that only changes when `wake` is called. */
export class Waiter {
  wake: () => void = () => {};
  readonly #timers: Timers;

  constructor(timers: Timers = {}) {
    const { setTimeout, clearTimeout } = globalThis as Timers;
    this.#timers = { setTimeout, clearTimeout, ...timers };
  }

  /** Resolves once the condition holds or the time is up. */
  async until(holds: () => boolean, ms: number): Promise<void> {
    const { setTimeout, clearTimeout } = this.#timers;
    if (!setTimeout) {
      for (let turn = 0; turn < TURNS_WITHOUT_TIMERS && !holds(); turn++) await undefined;
      return;
    }
    if (holds()) return;
    let timer: unknown;
    await new Promise<void>((resolve) => {
      timer = setTimeout(resolve, timerDelay(ms));
      this.wake = () => holds() && resolve();
    });
    this.wake = () => {};
    clearTimeout?.(timer as never);
  }
}

import type { MaybePromise } from '../../../index.ts';

/** Counts for rate limits and budgets. */
export interface Counters {
  /**
   * Adds to a count in one step, unless that would take it over `limit`. Gives 0 if it did, and otherwise the
   * milliseconds until the count ends. A new count ends after `lifetime`. A negative amount gives back, down to 0.
   */
  add(key: string, amount: number, limit: number, lifetime: number): MaybePromise<number>;
}

/** One count, and when it ends, in milliseconds since 1970. */
export interface Count {
  used: number;
  ends: number;
}

const FIRST_SWEEP = 1024;

export class MemoryCounters implements Counters {
  protected readonly counts = new Map<string, Count>();
  #sweepAt = FIRST_SWEEP;

  add(key: string, amount: number, limit: number, lifetime: number): number {
    const now = Date.now();
    const found = this.counts.get(key);
    const count = found && found.ends > now ? found : { used: 0, ends: now + lifetime };
    if (amount > 0 && count.used + amount > limit) return count.ends - now;
    count.used = Math.max(count.used + amount, 0);
    if (count !== found && amount > 0 && this.counts.set(key, count).size >= this.#sweepAt) this.sweep();
    return 0;
  }

  /** Forgets the counts that have ended. */
  protected sweep(): void {
    const now = Date.now();
    for (const [key, { ends }] of this.counts) if (ends <= now) this.counts.delete(key);
    this.#sweepAt = Math.max(FIRST_SWEEP, this.counts.size * 2);
  }
}

import { lacking, type Runtime } from './runtime.ts';
import { timerDelay } from './timers.ts';

/** Something that expires. `due` may be moved later at any time; to move it earlier, add it again. */
export interface Timed {
  due: number;
  /** Its place among the deadlines, or -1. Only they write it. */
  slot: number;
  expire(): void;
}

const ENTRIES_PER_MS = 1000;

type Timer = { ref?(): void; unref?(): void };

/** All deadlines on one timer. Where the runtime has no timers, they are enforced whenever another is added. */
export class Deadlines {
  readonly #runtime: Runtime;
  /** In no order. Each knows its index, so adding and deleting take neither a hash nor an allocation. */
  readonly #entries: Timed[] = [];
  #timer: Timer | undefined;
  /** When the timer fires. */
  #wake = Infinity;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  add(entry: Timed): void {
    if (entry.due === Infinity) return;
    if (!this.#runtime.setTimeout) this.poll();
    if (this.#entries.length === 0) this.#timer?.ref?.();
    if (entry.slot === -1) entry.slot = this.#entries.push(entry) - 1;
    if (entry.due < this.#wake) this.#arm(entry.due);
  }

  delete(entry: Timed): void {
    if (entry.slot === -1) return;
    const last = this.#entries.pop() as Timed;
    if (last !== entry) {
      this.#entries[entry.slot] = last;
      last.slot = entry.slot;
    }
    entry.slot = -1;
    if (this.#entries.length > 0) return;
    // One call after another would set and clear a timer each. Where it need not hold the process, it stays.
    if (this.#timer?.unref) this.#timer.unref();
    else this.#arm(Infinity);
  }

  /** Runs a callback later, and returns a function that calls it off. */
  after(ms: number, expire: () => void): () => void {
    const entry: Timed = { due: this.#runtime.now() + ms, slot: -1, expire };
    this.add(entry);
    return () => this.delete(entry);
  }

  /** Enforces what is overdue, for runtimes whose timer is missing or may have been dropped. */
  poll(): void {
    if (this.#wake <= this.#runtime.now()) this.#sweep();
  }

  /** Throws unless deadlines fire by themselves. */
  requireTimer(feature: string): void {
    if (!this.#runtime.setTimeout) throw lacking('setTimeout', feature);
  }

  /** Clears the timer if nothing waits for it. */
  release(): void {
    if (this.#entries.length === 0) this.#arm(Infinity);
  }

  #arm(wake: number): void {
    const { setTimeout, clearTimeout, now } = this.#runtime;
    if (this.#timer !== undefined) clearTimeout?.(this.#timer as never);
    this.#wake = wake;
    this.#timer = undefined;
    if (wake === Infinity) return;
    this.#timer = setTimeout?.(() => this.#sweep(), timerDelay(Math.ceil(wake - now()))) as Timer | undefined;
  }

  #sweep(): void {
    const now = this.#runtime.now();
    const due: Timed[] = [];
    let next = Infinity;
    for (const entry of this.#entries) {
      if (entry.due <= now) due.push(entry);
      else next = Math.min(next, entry.due);
    }
    // A sweep reads every entry, so the more there are, the longer the next one waits: 100 ms for 100,000.
    this.#arm(Math.max(next, now + Math.floor(this.#entries.length / ENTRIES_PER_MS)));
    for (const entry of due.sort((a, b) => a.due - b.due)) {
      // An earlier expiry may have deleted or postponed this one.
      if (entry.slot === -1) continue;
      this.delete(entry);
      if (entry.due <= now) entry.expire();
      else this.add(entry);
    }
  }
}

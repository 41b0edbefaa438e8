// What has been spent of the budgets, in a file, so that a restart does not fill them up again.
import { existsSync, readFileSync } from 'node:fs';
import { messageOf } from '../../../extend.ts';
import { configError, describeMistake, fields, mapOf, mistakesIn } from '../config/mistakes.ts';
import { exclusively, replaceFile } from '../files.ts';
import type { Events } from '../records/events.ts';
import { type Count, MemoryCounters } from './counters.ts';

const SAVE_MS = 1000;
const NUMBER = { type: 'number' };
const FORMAT = fields(
  { spendingVersion: { const: 1 }, counts: mapOf(fields({ used: NUMBER, ends: NUMBER }, 'used', 'ends')) },
  'spendingVersion',
  'counts',
);

export class Spending extends MemoryCounters {
  readonly file: string;
  readonly #events: Events;
  /** What this process has added to each count since it last saved. Other processes may add to the file too. */
  readonly #unsaved = new Map<string, Count>();
  #timer: NodeJS.Timeout | undefined;
  #isFailing = false;

  /** Throws a `ConfigError` if the file is there and cannot be read. */
  constructor(file: string, events: Events) {
    super();
    this.file = file;
    this.#events = events;
    this.#load();
  }

  override add(key: string, amount: number, limit: number, lifetime: number): number {
    const wait = super.add(key, amount, limit, lifetime);
    if (wait > 0) return wait;
    this.#unsaved.set(key, { used: (this.#unsaved.get(key)?.used ?? 0) + amount, ends: Date.now() + lifetime });
    this.#timer ??= setTimeout(() => this.save(), SAVE_MS).unref();
    return 0;
  }

  /** What cannot be saved still counts in this process, and is tried again after the next call. */
  save(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#unsaved.size === 0) return;
    try {
      exclusively(this.file, () => {
        this.#load();
        const counts = Object.fromEntries(this.counts);
        replaceFile(this.file, `${JSON.stringify({ spendingVersion: 1, counts }, null, 2)}\n`);
      });
      this.#unsaved.clear();
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing)
        this.#events.report(error, `What is spent of the budgets will be lost at a restart: ${messageOf(error)}`);
      this.#isFailing = true;
    }
  }

  #load(): void {
    const saved = this.#read();
    if (!saved) return;
    this.counts.clear();
    for (const [key, count] of Object.entries(saved)) this.counts.set(key, count);
    for (const [key, { used, ends }] of this.#unsaved)
      this.counts.set(key, { used: Math.max((this.counts.get(key)?.used ?? 0) + used, 0), ends });
    this.sweep();
  }

  #read(): Record<string, Count> | undefined {
    if (!existsSync(this.file)) return undefined;
    try {
      const value = JSON.parse(new TextDecoder().decode(readFileSync(this.file)));
      const [mistake] = mistakesIn(value, FORMAT);
      if (mistake) throw new TypeError(describeMistake(mistake));
      return value.counts;
    } catch (cause) {
      throw configError([`${this.file}: ${messageOf(cause)}. Repair it, or remove it to fill all budgets anew`], cause);
    }
  }
}

import type { Runtime } from '../../engine/runtime.ts';

const LONGEST_NAME = 512;

/** A set that forgets. A name stays for one to two times `lifetime`, unless `capacity` newer ones push it out first. */
export class RecentNames {
  readonly #runtime: Runtime;
  readonly #lifetime: number;
  readonly #capacity: number;
  #young = new Set<string>();
  #old = new Set<string>();
  #agedAt = 0;

  constructor(runtime: Runtime, lifetime: number, capacity: number) {
    this.#runtime = runtime;
    this.#lifetime = lifetime;
    this.#capacity = capacity;
  }

  get isEmpty(): boolean {
    return this.#young.size + this.#old.size === 0;
  }

  add(name: string): void {
    this.#age();
    if (name.length <= LONGEST_NAME) this.#young.add(name);
  }

  has(name: string): boolean {
    this.#age();
    return this.#young.has(name) || this.#old.has(name);
  }

  /** Forgets a name, and returns whether it was there. */
  take(name: string): boolean {
    this.#age();
    const wasYoung = this.#young.delete(name);
    return this.#old.delete(name) || wasYoung;
  }

  #age(): void {
    const now = this.#runtime.now();
    const elapsed = now - this.#agedAt;
    if (elapsed < this.#lifetime && this.#young.size < this.#capacity) return;
    this.#old = elapsed < 2 * this.#lifetime ? this.#young : new Set();
    this.#young = new Set();
    this.#agedAt = now;
  }
}

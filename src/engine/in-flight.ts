/** Below this many deletions, a map is not worth replacing. */
const MIN_CHURN = 128;

/**
 * A map for entries that come and go quickly.
 *
 * In V8, the tables that a long-lived `Map` outgrows are collected only by a full collection, and until then they keep
 * every entry that they once held alive, with its arguments. A map that is replaced now and then stays young.
 */
export class InFlight<Key, Value> {
  #entries = new Map<Key, Value>();
  #churn = 0;

  get size(): number {
    return this.#entries.size;
  }

  get(key: Key): Value | undefined {
    return this.#entries.get(key);
  }

  set(key: Key, value: Value): void {
    this.#entries.set(key, value);
  }

  delete(key: Key): boolean {
    if (!this.#entries.delete(key)) return false;
    if (++this.#churn > MIN_CHURN + 4 * this.#entries.size) {
      this.#entries = new Map(this.#entries);
      this.#churn = 0;
    }
    return true;
  }

  /** A copy, oldest first. */
  values(): Value[] {
    return [...this.#entries.values()];
  }
}

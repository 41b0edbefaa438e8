/**
 * A bounded map whose entries expire. It keeps two generations and drops the older one whole, because taking entries
 * from the front of a `Map` one by one gets slower the more have been taken.
 */
export class ExpiringMap<Value> {
  readonly #generationSize: number;
  #young = new Map<string, { value: Value; until: number }>();
  #old = new Map<string, { value: Value; until: number }>();

  constructor(maxSize: number) {
    this.#generationSize = Math.floor(maxSize / 2);
  }

  get(key: string): Value | undefined {
    const entry = this.#young.get(key) ?? this.#old.get(key);
    return entry !== undefined && Date.now() < entry.until ? entry.value : undefined;
  }

  /** Keeps a value until a time, in milliseconds since 1970, or until newer entries push it out. */
  set(key: string, value: Value, until: number): void {
    if (this.#generationSize === 0) return;
    if (this.#young.size >= this.#generationSize) {
      this.#old = this.#young;
      this.#young = new Map();
    }
    this.#young.set(key, { value, until });
  }
}

/** The values that a replay has captured, by name. A trial is for one attempt at a match: it sees these values, and what it captures counts only after `keep`. */
export class Captures {
  readonly #own = new Map<string, unknown>();
  readonly #parent: Captures | undefined;

  constructor(parent?: Captures) {
    this.#parent = parent;
  }

  /** `undefined` for a name that has no value yet. */
  get(name: string): unknown {
    return this.#own.has(name) ? this.#own.get(name) : this.#parent?.get(name);
  }

  set(name: string, value: unknown): void {
    this.#own.set(name, value);
  }

  trial(): Captures {
    return new Captures(this);
  }

  keep(): void {
    for (const [name, value] of this.#own) this.#parent?.set(name, value);
  }
}

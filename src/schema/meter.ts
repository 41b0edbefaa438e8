/** A step is about one subschema applied to one value, or one state of a pattern applied to one character. */
const FIRST_STEPS = 10_000_000;
const STEPS_PER_CHARACTER = 64;
/** A peer's schema gets no more than this, a few seconds, however large the value is. */
const MOST_UNTRUSTED = 500_000_000;

/** Counts the work of one check, and throws a `RangeError` to stop it when there has been too much. */
export class Meter {
  steps = 0;
  limit = 0;
  /** The value under check, until it has been measured. */
  #value: unknown;
  readonly #most: number;

  constructor(untrusted: boolean) {
    this.#most = untrusted ? MOST_UNTRUSTED : Infinity;
  }

  /** With a value, the limit grows with its size. */
  start(value: unknown, limit: number = FIRST_STEPS): void {
    this.steps = 0;
    this.limit = limit;
    this.#value = value;
  }

  /** Lets go of the value. */
  stop(): void {
    this.#value = undefined;
  }

  spend(steps: number): void {
    this.steps += steps;
    if (this.steps > this.limit) this.#extend();
  }

  // Few checks get this far, so the value is not measured beforehand.
  #extend(): void {
    const text = JSON.stringify(this.#value);
    if (text) this.limit = Math.min(this.#most, this.limit + STEPS_PER_CHARACTER * text.length);
    this.stop();
    if (this.steps > this.limit) throw new RangeError('Too many steps');
  }
}

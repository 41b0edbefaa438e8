import { isObject } from '../jsonrpc/messages.ts';

/** How many steps a check may take: `base`, plus `perCharacter` of the value's JSON, and `most` in any case. */
type Budget = readonly [base: number, perCharacter: number, most: number];

const TRUSTED: Budget = [4e6, 64, Infinity];
const UNTRUSTED: Budget = [1e6, 16, 5e7];
/** The steps for gathering more issues than the first. It also bounds how many errors a library piles up. */
const EXPLAINING = 20_000;

/** Counts the work of a library on one value at a time, and throws to stop it when there has been too much. */
export class Meter {
  steps = 0;
  limit = 0;
  /** The value under check, until it has been measured. */
  value: unknown;
  readonly #budget: Budget;

  constructor(untrusted: boolean) {
    this.#budget = untrusted ? UNTRUSTED : TRUSTED;
  }

  start(value: unknown): void {
    this.steps = 0;
    this.limit = this.#budget[0];
    this.value = value;
  }

  /** Starts on the small, fixed budget for explaining a failure. */
  startExplaining(): void {
    this.start(undefined);
    this.limit = EXPLAINING;
  }

  spend(steps: number): void {
    this.steps += steps;
    if (this.steps > this.limit) this.#extend();
  }

  // Few checks get this far, so the value is not measured beforehand.
  #extend(): void {
    const [base, perCharacter, most] = this.#budget;
    const text = JSON.stringify(this.value);
    if (text) this.limit = Math.min(most, base + perCharacter * text.length);
    this.value = undefined;
    if (this.steps > this.limit) throw new RangeError('Too many steps');
  }
}

/** The steps that it takes to go once over the characters, items or keys of a value. */
export function breadth(value: unknown): number {
  if (!isObject(value)) return (value as string | unknown[] | undefined)?.length ?? 0;
  const keys = Object.keys(value);
  // Engines keep large objects as hash tables, and sort their keys each time.
  let steps = keys.length * (keys.length > 100 ? 20 : 1);
  for (const key of keys) steps += key.length >> 2;
  return steps;
}

import type { SchemaIssue } from '../protocol/schema.ts';
import { has, type JsonObject } from './json.ts';

/** The keys or indexes of a value that keywords have looked at, for `unevaluatedProperties` and `unevaluatedItems`. */
export type Seen = Set<string | number>;

/** A compiled schema or keyword. It adds to `seen`, if there is one. */
export type Test<Value = unknown> = (value: Value, run: Run, seen?: Seen) => boolean;

/** How many steps a check may take: `base`, plus `perCharacter` of the value's JSON, and `most` in any case. */
export interface Budget {
  readonly base: number;
  readonly perCharacter: number;
  readonly most: number;
}

/** The budget for each kind of schema. */
export const BUDGETS = {
  untrusted: { base: 1e6, perCharacter: 16, most: 5e7 },
  trusted: { base: 2e7, perCharacter: 32, most: Infinity },
  /** Without references or patterns, a schema does a fixed amount of work for each part of a value. */
  unlimited: { base: Infinity, perCharacter: 0, most: Infinity },
} satisfies Record<string, Budget>;

/** An issue whose path holds plain keys. */
export interface Issue extends SchemaIssue {
  readonly path: readonly (string | number)[];
}

/** The most issues that one check reports. */
export const MAX_ISSUES = 10;

/** The state of one check. It first seeks only a verdict; for a value that fails, it runs again with `issues` set. */
export class Run {
  issues: Issue[] | undefined;
  /** Where in the value the run is. Kept only while it gathers issues. */
  path: (string | number)[] = [];
  /** The schema resources that the run is inside, outermost first. Kept only for dynamic references. */
  scope: string[] | undefined;
  /** What referenced schemas have said of objects and arrays: `false`, or what they saw. */
  verdicts: Map<object, Map<unknown, Seen | boolean>> | undefined;
  /** How many more unions may explain each of their alternatives. */
  explanations = 20;
  steps = 0;
  limit: number;
  readonly value: unknown;
  readonly budget: Budget;

  constructor(value: unknown, budget: Budget) {
    this.value = value;
    this.budget = budget;
    this.limit = budget.base;
  }

  /** Counts work, and throws when there has been too much. */
  spend(steps: number): void {
    this.steps += steps;
    if (this.steps > this.limit) this.extend();
  }

  // Few checks get this far, so the value is not measured beforehand.
  extend(): void {
    const { base, perCharacter, most } = this.budget;
    if (this.limit === base) this.limit = Math.min(most, base + perCharacter * JSON.stringify(this.value).length);
    if (this.steps > this.limit) throw new RangeError('Too many steps');
  }

  /** Whether nothing is gained by looking further after a failure. */
  get done(): boolean {
    return !this.issues || this.issues.length >= MAX_ISSUES;
  }

  fail(message: string): false {
    if (!this.done) this.issues?.push({ path: [...this.path], message });
    return false;
  }

  /** Tests a property or an item. */
  descend(test: Test, value: unknown, key: string | number): boolean {
    if (!this.issues) return test(value, this);
    this.path.push(key);
    const valid = test(value, this);
    this.path.pop();
    return valid;
  }

  /** Tests a value against a schema that it is free to fail. Issues, if wanted, go to a list of their own. */
  attempt(test: Test, value: unknown, seen?: Seen, issues?: Issue[]): boolean {
    const outer = this.issues;
    const own: Seen | undefined = seen && new Set();
    this.issues = issues;
    const valid = test(value, this, own);
    this.issues = outer;
    if (valid) this.merge(own, seen);
    return valid;
  }

  merge(from: Seen | undefined, into: Seen | undefined): void {
    if (!from || !into) return;
    this.spend(4 * from.size);
    for (const key of from) into.add(key);
  }

  /** The keys that an object would have once serialised. */
  keys(object: JsonObject): string[] {
    const keys = Object.keys(object);
    // Engines keep large objects as hash tables, and sort their keys each time.
    this.spend(keys.length * (keys.length > 100 ? 20 : 2));
    return keys.filter((key) => has(object, key));
  }

  /** Whether `holds` is true of every item. Stops at a failure, unless more issues are wanted. */
  all<Item>(items: readonly Item[], holds: (item: Item, index: number) => boolean): boolean {
    let valid = true;
    for (let index = 0; index < items.length; index++) {
      if (holds(items[index] as Item, index)) continue;
      if (this.done) return false;
      valid = false;
    }
    return valid;
  }
}

/** The test that passes when all of `tests` do. */
export function every<Value>(tests: readonly Test<Value>[]): Test<Value> {
  if (tests.length === 1) return tests[0] as Test<Value>;
  return (value, run, seen) => {
    let valid = true;
    for (const test of tests) {
      if (test(value, run, seen)) continue;
      if (run.done) return false;
      valid = false;
    }
    return valid;
  };
}

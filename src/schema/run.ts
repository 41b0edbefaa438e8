import type { Fault } from './issues.ts';
import { Meter } from './meter.ts';

/** The properties or items of a value that some keyword has looked at. Only `unevaluated…` keywords ask for it. */
export type Evaluated = Set<string | number | typeof ALL>;

/** In an {@link Evaluated}, stands for every property or item. */
export const ALL = true;

/** Whether a value conforms. If it does not, the reasons have been added to the run's faults. */
export type Check = (value: unknown, evaluated?: Evaluated) => boolean;

/** The state of one schema's checks while they go over a value. */
export class Run extends Meter {
  faults: Fault[] = [];
  /** Checking stops once there are this many faults. */
  enough = 1;

  /** Notes why the value at hand fails. `detail` is the keyword's own value, or the name of the property at fault. */
  fail(keyword: string, detail?: unknown): false {
    this.faults.push({ keyword, detail, outwardPath: [] });
    return false;
  }

  get hasEnough(): boolean {
    return this.faults.length >= this.enough;
  }

  /** Checks a property or an item. The path to a value is built only if it fails, as the checks return. */
  within(key: string | number, check: Check, value: unknown): boolean {
    const { faults } = this;
    const before = faults.length;
    if (check(value)) return true;
    for (let index = before; index < faults.length; index++) faults[index]?.outwardPath.push(key);
    return false;
  }

  /**
   * Tries a subschema whose failure need not be the value's, such as one alternative of a union. Gives its first fault
   * rather than noting it. What it has evaluated counts only if it holds.
   */
  attempt(check: Check, value: unknown, evaluated?: Evaluated): Fault | undefined {
    const { faults, enough } = this;
    const own: Evaluated | undefined = evaluated && new Set();
    const before = faults.length;
    this.spend(1);
    this.enough = before + 1;
    const holds = check(value, own);
    this.enough = enough;
    while (faults.length > before + 1) faults.pop();
    if (!holds) return faults.pop();
    if (evaluated && own) this.merge(own, evaluated);
    return undefined;
  }

  merge(from: Evaluated, into: Evaluated): void {
    this.spend(from.size);
    for (const key of from) into.add(key);
  }

  /** One check that makes all of these. */
  all(checks: Check[]): Check {
    if (checks.length === 1) return checks[0] as Check;
    return (value, evaluated) => {
      let holds = true;
      this.spend(checks.length);
      for (const check of checks) {
        if (check(value, evaluated)) continue;
        if (this.hasEnough) return false;
        holds = false;
      }
      return holds;
    };
  }
}

/** What the makers of checks are given. */
export interface Compiler {
  readonly run: Run;
  /** Whether a property must be shown to be a value's own before it is read. */
  mayInherit(name: string): boolean;
  compile(schema: unknown): Check;
  pattern(source: string): (text: string) => boolean;
  format(name: string | undefined): ((text: string) => boolean) | undefined;
}

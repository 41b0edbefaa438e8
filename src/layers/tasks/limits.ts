import { busy } from '../../extend.ts';

export const MEBIBYTE = 1_048_576;

/** A number of tasks, and their size. */
export interface Amount {
  readonly tasks: number;
  readonly bytes: number;
}

/** The name of the option that limits each part of an amount. */
type OptionNames<Option> = Readonly<Record<keyof Amount, Option>>;

/** A limit that would be passed. */
export interface Excess {
  readonly message: string;
  readonly option: string;
}

const NONE: Amount = { tasks: 0, bytes: 0 };

/** Counts tasks and their bytes, in all and for each caller that is signed in, and compares both with their limits. */
export class Ledger<Option extends string> {
  readonly #kind: string;
  readonly #limits: Readonly<Record<Option | `${Option}PerCaller`, number>>;
  readonly #options: OptionNames<Option>;
  readonly #byCaller = new Map<string, Amount>();
  #total = NONE;

  /** `kind` says which tasks are counted, as in "running". Each option has a twin whose name ends in `PerCaller`. */
  constructor(
    kind: string,
    options: OptionNames<Option>,
    limits: Record<NoInfer<Option | `${Option}PerCaller`>, number>,
  ) {
    this.#kind = kind;
    this.#options = options;
    this.#limits = limits;
  }

  /** Negative numbers take away. */
  add(owner: string | undefined, amount: Amount): void {
    this.#total = sum(this.#total, amount);
    if (owner === undefined) return;
    const own = sum(this.#byCaller.get(owner) ?? NONE, amount);
    if (own.tasks > 0 || own.bytes > 0) this.#byCaller.set(owner, own);
    else this.#byCaller.delete(owner);
  }

  /** The limit that this much more would pass, if any. `share` is the part of the bytes that may be used. */
  excess(owner: string | undefined, more: Amount, share = 1): Excess | undefined {
    const accounts = [{ whose: '', held: this.#total, suffix: '' }];
    if (owner !== undefined) {
      accounts.push({ whose: "this caller's ", held: this.#byCaller.get(owner) ?? NONE, suffix: 'PerCaller' });
    }
    for (const { whose, held, suffix } of accounts) {
      for (const part of ['tasks', 'bytes'] as const) {
        const option = (this.#options[part] + suffix) as Option;
        const limit = this.#limits[option];
        if (more[part] <= 0 || held[part] + more[part] <= limit * (part === 'bytes' ? share : 1)) continue;
        const what = `The ${part === 'bytes' ? 'size' : 'number'} of ${whose}${this.#kind} tasks`;
        return { message: `${what} would be over the limit of ${limit} (${option})`, option };
      }
    }
    return undefined;
  }

  /** Turns a request away, before it has run, if there is no room for this much more. */
  require(owner: string | undefined, more: Amount, share?: number): void {
    const excess = this.excess(owner, more, share);
    if (excess) throw busy(excess.message, excess.option);
  }
}

function sum(left: Amount, right: Amount): Amount {
  return { tasks: left.tasks + right.tasks, bytes: left.bytes + right.bytes };
}

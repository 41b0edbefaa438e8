// Chance, time and the record of one run. Everything in a run follows from its seed.
import { virtualClock } from '../../support/virtual-clock.ts';

export type Direction = 'up' | 'down';

/** What a handler puts into all that it writes after its call was aborted. It must never reach a wire. */
export const TOO_LATE = 'AFTER-ABORT';

/** Mulberry32. */
function seeded(seed: number) {
  let state = Math.imul(seed, 0x9e3779b1);
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), 1 | state);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** Web Crypto answers from another thread, at a moment that no seed decides. This keeps its contract and hides nothing. */
const cipher = {
  seal: (key: string, text: string, binding: string) => JSON.stringify([key, binding, text]),
  open(key: string, sealed: string, binding: string) {
    const [itsKey, itsBinding, text] = JSON.parse(sealed);
    if (itsKey !== key || itsBinding !== binding) throw new Error('The seal is broken');
    return text;
  },
};

export class World {
  readonly random: () => number;
  readonly clock = virtualClock();
  readonly violations: string[] = [];
  /** What has been done to the run so far, and so may be given as a cause. */
  readonly faults = new Set<'cut' | 'restart' | 'stall' | 'close' | 'lie'>();
  /** Objects that must be garbage after the run, though its client and servers are kept. */
  readonly witnesses: { what: string; ref: WeakRef<object> }[] = [];
  /** Only in a replay. */
  readonly log: string[] | undefined;
  readonly maxLatency: number;
  readonly stalledUntil = { up: 0, down: 0 };
  /** The engine's timers that would keep a process alive, with their owners. */
  readonly heldTimers = new Map<object, string>();
  portListeners = 0;
  hasLiar = false;
  /** Checked whenever either side writes. */
  readonly invariants: (() => void)[] = [];
  /** Whether the binding may hold output back until the end of a real turn of the event loop. */
  batchesWrites = false;
  readonly #pieces: number;
  readonly #timersUnref: boolean;

  constructor(seed: number, log?: string[]) {
    this.random = seeded(seed);
    this.log = log;
    this.maxLatency = this.pick([0, 2, 10, 40]);
    this.#pieces = this.pick([1, 1, 2, 5]);
    this.#timersUnref = this.chance(0.5);
  }

  get now() {
    return this.clock.runtime.now();
  }

  /** An integer from 0 to `max`. */
  upTo(max: number) {
    return Math.floor(this.random() * (max + 1));
  }

  chance(probability: number) {
    return this.random() < probability;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.upTo(choices.length - 1)]!;
  }

  after(ms: number, action: () => void) {
    this.clock.runtime.setTimeout(action, ms);
  }

  sleep(ms: number) {
    return new Promise<void>((resolve) => this.after(ms, resolve));
  }

  /** Lets time pass until something holds. Gives false if it still does not after `patience`. */
  async until(holds: () => boolean, patience: number) {
    for (let waited = 0, step = 50; !holds(); waited += step, step *= 3) {
      if (waited > patience) return false;
      await this.clock.advance(step);
    }
    return true;
  }

  note(what: string, detail: unknown = '') {
    this.log?.push(`${this.now} ${what} ${typeof detail === 'string' ? detail : JSON.stringify(detail)}`);
  }

  expect(holds: unknown, violation: string) {
    if (holds) return;
    this.violations.push(violation);
    this.note('VIOLATION', violation);
  }

  witness(what: string, object: object) {
    this.witnesses.push({ what, ref: new WeakRef(object) });
  }

  /** Sees what either side writes. */
  overhear(side: string, text: string) {
    this.note(`${side} writes`, text);
    for (const check of this.invariants) check();
    // Time must not leap before the output has left.
    if (this.batchesWrites) this.after(0, () => {});
    this.expect(!text.includes(TOO_LATE), 'something was written for a call after its abort');
  }

  /** Cuts text or bytes at random places, in the middle of characters too. */
  chunks<T extends string | Uint8Array>(whole: T): T[] {
    const chunks: T[] = [];
    let start = 0;
    for (let cuts = this.upTo(this.#pieces - 1); cuts > 0 && start < whole.length - 1; cuts--) {
      const end = start + 1 + this.upTo(whole.length - start - 2);
      chunks.push(whole.slice(start, end) as T);
      start = end;
    }
    return [...chunks, whole.slice(start) as T];
  }

  /** The `runtime` option. In half the runs its timers have `unref`, as on Node. */
  runtimeFor(owner: string) {
    const { runtime } = this.clock;
    return {
      ...runtime,
      cipher,
      randomBytes: (length: number) => new Uint8Array(length).map(() => this.upTo(255)),
      setTimeout: (callback: () => void, ms: number) => {
        const timer: any = runtime.setTimeout(() => {
          this.heldTimers.delete(timer);
          callback();
        }, ms);
        this.heldTimers.set(timer, owner);
        if (this.#timersUnref) {
          timer.ref = () => this.heldTimers.set(timer, owner);
          timer.unref = () => this.heldTimers.delete(timer);
        }
        return timer;
      },
      clearTimeout: (timer: object) => {
        this.heldTimers.delete(timer);
        runtime.clearTimeout(timer);
      },
    };
  }
}

/** One direction of a connection: ordered, late, and stopped while its reader stalls. */
export class Lane {
  isCut = false;
  readonly #world: World;
  readonly #direction: Direction;
  #lastArrival = 0;

  constructor(world: World, direction: Direction) {
    this.#world = world;
    this.#direction = direction;
  }

  carry(arrive: () => void) {
    const world = this.#world;
    const earliest = Math.max(this.#lastArrival, world.stalledUntil[this.#direction]);
    this.#lastArrival = Math.max(earliest, world.now + world.upTo(world.maxLatency));
    world.after(this.#lastArrival - world.now, () => this.isCut || arrive());
  }
}

/** Up to this many characters, a command or message is small: it holds up nothing that is sent after it. */
export const SMALL = 16_384;

/** Roughly what an entry in a queue takes beyond its text. */
const OVERHEAD = 128;
/** The part of an allowance that large entries may take. The rest is kept for small ones. */
const LARGE_SHARE = 7 / 8;

/** Bounds the bytes in one queue, so that neither a slow Redis nor a few large entries can use up the memory. */
export class Allowance {
  readonly #limit: number;
  #used = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** Says whether there was room. An empty queue takes an entry of any size. */
  take(size: number, isSmall: boolean = size <= SMALL): boolean {
    const room = isSmall ? this.#limit : this.#limit * LARGE_SHARE;
    if (this.#used > 0 && this.#used + size + OVERHEAD > room) return false;
    this.#used += size + OVERHEAD;
    return true;
  }

  giveBack(size: number): void {
    this.#used -= size + OVERHEAD;
  }
}

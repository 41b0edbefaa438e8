/** Tells whether anyone else has done something lately. The last two who did are enough for that. */
export class Recent {
  #last: unknown;
  #lastAt = -Infinity;
  #otherAt = -Infinity;

  add(who: unknown): void {
    if (who !== this.#last) this.#otherAt = this.#lastAt;
    this.#last = who;
    this.#lastAt = performance.now();
  }

  hasOther(than: unknown, withinMs: number): boolean {
    return performance.now() - (than === this.#last ? this.#otherAt : this.#lastAt) < withinMs;
  }

  clear(): void {
    this.#lastAt = this.#otherAt = -Infinity;
  }
}

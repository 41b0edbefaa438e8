const PAGE_SIZE = 4096;
/** With two bytes for each session, this is 16 MiB for the latest eight million. */
const MAX_PAGES = 2048;
const MAX_FOREIGN = 100_000;

/**
 * Remembers which sessions have ended, in so little memory that no amount of churn has to end the live ones too.
 * A session of this process has a serial number, under which a hash of its key is filed. A client can forge a serial
 * number but not another's key, so it cannot end a session that is not its own.
 */
export class EndedSessions {
  /** Sessions with a serial number below this may have ended, and been forgotten. */
  horizon = 0;
  readonly #pages = new Map<number, Uint16Array>();
  /** The keys of those that began in another process, in two generations. */
  #foreign = new Set<string>();
  #olderForeign = new Set<string>();
  readonly #seed = (Math.random() * 2 ** 31) | 1;

  /** `serial` is NaN for a session of another process. */
  add(key: string, serial: number): void {
    if (Number.isNaN(serial)) {
      if (this.#foreign.size >= MAX_FOREIGN / 2) [this.#olderForeign, this.#foreign] = [this.#foreign, new Set()];
      this.#foreign.add(key);
      return;
    }
    const number = Math.floor(serial / PAGE_SIZE);
    const page = this.#pages.get(number) ?? new Uint16Array(PAGE_SIZE);
    page[serial % PAGE_SIZE] = this.#hash(key);
    if (this.#pages.set(number, page).size <= MAX_PAGES) return;
    const oldest = Math.min(...this.#pages.keys());
    this.#pages.delete(oldest);
    this.horizon = Math.max(this.horizon, (oldest + 1) * PAGE_SIZE);
  }

  has(key: string, serial: number): boolean {
    if (Number.isNaN(serial)) return this.#foreign.has(key) || this.#olderForeign.has(key);
    const filed = this.#pages.get(Math.floor(serial / PAGE_SIZE))?.[serial % PAGE_SIZE];
    return !!filed && filed === this.#hash(key);
  }

  /** Never 0, which marks a session that has not ended. */
  #hash(key: string): number {
    let hash = 0;
    for (let index = 0; index < key.length; index++)
      hash = Math.imul(hash ^ (hash >>> 15) ^ key.charCodeAt(index), this.#seed);
    return hash >>> 16 || 1;
  }
}

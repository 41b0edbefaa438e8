/** The value below which `share` of the sorted values lie. */
const quantile = (sorted, share) => sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * share))];

export const median = (values) => quantile(Float64Array.from(values).sort(), 0.5);

/** Counts the calls of one round and keeps the time that each took. */
export class Tally {
  #times = new Float64Array(1 << 14);
  #timed = 0;
  #calls = 0;
  #cpu = process.cpuUsage();
  #started = performance.now();
  #deadline;

  constructor(seconds) {
    this.#deadline = this.#started + seconds * 1000;
  }

  /** Records a call, and says whether there is time for another. Only `timed` calls count for the latencies. */
  add(started, now, timed = true) {
    if (this.#timed === this.#times.length) {
      const times = new Float64Array(this.#timed * 2);
      times.set(this.#times);
      this.#times = times;
    }
    this.#calls++;
    if (timed) this.#times[this.#timed++] = now - started;
    return now < this.#deadline;
  }

  /** `ownCpu` is the CPU time of this process during the round, in microseconds. */
  finish() {
    const seconds = (performance.now() - this.#started) / 1000;
    const { user, system } = process.cpuUsage(this.#cpu);
    const sorted = this.#times.subarray(0, this.#timed).sort();
    const calls = this.#calls;
    return {
      calls,
      rate: calls / seconds,
      p50Ms: quantile(sorted, 0.5),
      p99Ms: quantile(sorted, 0.99),
      ownCpu: user + system,
    };
  }
}

import { InFlight } from '../../engine/in-flight.ts';
import { noop } from '../../engine/maybe.ts';
import type { HeldJob } from '../../engine/reply.ts';

/** What an endpoint has under way: jobs, by the session or caller that they count for, and responses still leaving. */
export class Workload {
  /** Called whenever nothing is under way any more. */
  onIdle: () => void = noop;
  /** A peer that has no job takes no memory. */
  readonly #jobs = new InFlight<string, InFlight<HeldJob, HeldJob>>();
  #leaving = 0;

  get isIdle(): boolean {
    return this.#jobs.size === 0 && this.#leaving === 0;
  }

  all(): HeldJob[] {
    return this.#jobs.values().flatMap((jobs) => jobs.values());
  }

  jobsOf(key: string): HeldJob[] {
    return this.#jobs.get(key)?.values() ?? [];
  }

  load(key: string): number {
    return this.#jobs.size === 0 ? 0 : (this.#jobs.get(key)?.size ?? 0);
  }

  add(key: string, job: HeldJob): void {
    let jobs = this.#jobs.get(key);
    if (!jobs) {
      jobs = new InFlight();
      this.#jobs.set(key, jobs);
    }
    jobs.set(job, job);
  }

  delete(key: string, job: HeldJob): void {
    const jobs = this.#jobs.get(key);
    if (jobs?.delete(job) && jobs.size === 0) this.#jobs.delete(key);
    if (this.isIdle) this.onIdle();
  }

  /** Counts a response that is finished but not yet read, or with -1 stops counting it. */
  countLeaving(change: 1 | -1): void {
    this.#leaving += change;
    if (this.isIdle) this.onIdle();
  }
}

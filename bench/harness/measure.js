import { drivers } from '../drivers/index.js';
import { startChild } from './child.js';
import { median } from './tally.js';

/** How long a step may overrun before its subject counts as failed. */
const PATIENCE_SECONDS = 60;

/** One subject's processes and figures. After a failure it does nothing more, and the others go on. */
export class Entrant {
  #children = [];
  #cleanups = [];
  #startChild;
  rounds = [];

  constructor(subject, starter = startChild) {
    this.subject = subject;
    this.#startChild = starter;
  }

  start(...what) {
    const child = this.#startChild(...what);
    this.#children.unshift(child);
    return child;
  }

  defer(cleanup) {
    this.#cleanups.push(cleanup);
  }

  async attempt(seconds, step) {
    if (this.subject.cannot || this.failed) return;
    let timer;
    const stalled = new Promise((_, reject) => {
      timer = setTimeout(() => reject(new Error('No answer in time')), (seconds + PATIENCE_SECONDS) * 1000);
    });
    try {
      await Promise.race([step(), stalled]);
    } catch (error) {
      await this.stop();
      this.failed = [error.message, ...this.#children.map((child) => child.stderr())].join('\n').trim();
    } finally {
      clearTimeout(timer);
    }
  }

  async stop() {
    for (const cleanup of this.#cleanups.splice(0)) cleanup();
    for (const child of this.#children) await child.stop();
  }

  result() {
    const { name, role, cannot } = this.subject;
    const { rounds, failed } = this;
    if (cannot || failed) return { name, role, cannot, failed };
    const fields = Object.keys(rounds[0]).filter((field) => rounds[0][field] !== undefined);
    const medians = Object.fromEntries(fields.map((field) => [field, median(rounds.map((round) => round[field]))]));
    return { name, role, ...medians, peakMb: rounds.at(-1).peakMb, rounds };
  }
}

/** Starts and warms up each subject, gives them their rounds in turn, and resolves to the median of each figure. */
export async function measure(row, subjects, { warmup, seconds, rounds }) {
  const entrants = subjects.map((subject) => new Entrant(subject));
  for (const entrant of entrants) {
    await entrant.attempt(warmup, async () => {
      entrant.round = await drivers[row.driver](entrant.subject.row, entrant.subject, entrant);
      if (row.once) {
        entrant.rounds.push(await entrant.round());
        await entrant.stop();
      } else await entrant.round(warmup);
    });
  }
  for (let round = 0; round < rounds && !row.once; round++) {
    for (const entrant of entrants) {
      await entrant.attempt(seconds, async () => entrant.rounds.push(await entrant.round(seconds)));
    }
  }
  await Promise.all(entrants.map((entrant) => entrant.stop()));
  return entrants.map((entrant) => entrant.result());
}

// Times a layer beside the official packages. The engines take turns, and each figure is the median of its rounds.
import { median, Tally } from '../harness/tally.js';

const GOAL = 3;
export const IN_FLIGHT = 16;
const WARM_UP_SECONDS = 0.8;
const ROUND_SECONDS = 0.25;
const ROUNDS = 5;
export const ENGINES = ['keel', 'official'];

const table = {};

/** Each of `rounds` runs one engine for some seconds, and gives the figures of a `Tally`. */
export async function compare(title, rounds) {
  const rates = rounds.map(() => []);
  for (const round of rounds) await round(WARM_UP_SECONDS);
  for (let turn = 0; turn < ROUNDS; turn++) {
    for (const [index, round] of rounds.entries()) rates[index].push((await round(ROUND_SECONDS)).rate);
  }
  const [ours, theirs] = rates.map(median);
  table[title] = {
    'keel /s': Math.round(ours),
    'official /s': Math.round(theirs),
    times: Number((ours / theirs).toFixed(1)),
    goal: ours >= GOAL * theirs ? 'met' : 'MISSED',
  };
}

/** A round that keeps `inFlight` calls of a function going. */
export const repeating = (inFlight, act) => async (seconds) => {
  const tally = new Tally(seconds);
  let count = 0;
  async function lane() {
    for (let more = true; more; ) {
      const started = performance.now();
      await act(count++);
      more = tally.add(started, performance.now());
    }
  }
  await Promise.all(Array.from({ length: inFlight }, lane));
  return tally.finish();
};

/** Runs the parts that the command line names, or else all, and prints the table. */
export async function runParts(parts) {
  const asked = process.argv.slice(2);
  for (const name of asked.length > 0 ? asked : Object.keys(parts)) {
    if (!parts[name]) throw new Error(`${name} is none of ${Object.keys(parts).join(', ')}`);
    await parts[name]();
  }
  console.table(table);
}

// Many runs, one after another.
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { settle } from '../../support/virtual-clock.ts';
import { simulate } from './simulate.ts';

/** Leaks are looked for with one collection for this many runs. */
const BATCH = 250;

setFlagsFromString('--expose-gc');
const collectGarbage: () => void = runInNewContext('gc');

/** The runs, each with what it has leaked among its violations. */
async function simulateAll(seeds: number[]) {
  const runs = [];
  for (const seed of seeds) runs.push(await simulate(seed));
  await settle();
  collectGarbage();
  for (const { world } of runs) {
    for (const { what, ref } of world.witnesses) world.expect(!ref.deref(), `${what} is still held after close`);
  }
  return runs;
}

/** V8 holds on to a closure while it optimises it. A real fault, like all else in a run, comes again with its seed. */
async function lastingViolation(seed: number, violation: string | undefined, tries = 3): Promise<string | undefined> {
  if (!violation?.endsWith('held after close') || tries === 0) return violation;
  const [again] = await simulateAll([seed]);
  return lastingViolation(seed, again!.world.violations[0], tries - 1);
}

/** Runs the seeds from `first` on. Gives one line for each kind of failure, and how often each case was reached. */
export async function sweep(first: number, count: number) {
  const seedsByViolation = new Map<string, number[]>();
  const reached: Record<string, number> = {};
  const { stackTraceLimit } = Error;
  // A stack trace keeps the objects of its frames alive, which would look like a leak.
  Error.stackTraceLimit = 0;
  for (let start = first; start < first + count; start += BATCH) {
    const runs = await simulateAll(
      Array.from({ length: Math.min(BATCH, first + count - start) }, (_, at) => start + at),
    );
    for (const [index, { world, bindingName, revision, calls }] of runs.entries()) {
      for (const key of [`${bindingName} ${revision}`, ...calls.endings]) reached[key] = (reached[key] ?? 0) + 1;
      const violation = await lastingViolation(start + index, world.violations[0]);
      if (!violation) continue;
      const key = `${bindingName}: ${violation.replace(/\d+/g, 'N')}`;
      if (!seedsByViolation.has(key)) seedsByViolation.set(key, []);
      seedsByViolation.get(key)!.push(start + index);
    }
  }
  Error.stackTraceLimit = stackTraceLimit;
  const failures = [...seedsByViolation].map(
    ([violation, seeds]) => `${violation} (${seeds.length} runs; replay with SEED=${seeds[0]})`,
  );
  return { failures: failures.sort(), reached };
}

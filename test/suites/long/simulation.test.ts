// SIMULATION_RUNS=1000000 npm run test:long is the whole million. SIMULATION_FIRST sets the first seed.
import { expect, test } from 'vitest';
import { PASSED, runScript } from './child.ts';

const RUNS = Number(process.env.SIMULATION_RUNS ?? 25_000);
const FIRST = Number(process.env.SIMULATION_FIRST ?? 1);
const PIECE = 25_000;
const timeout = 300_000;

const pieces = Array.from({ length: Math.ceil(RUNS / PIECE) }, (_, index) => ({
  first: FIRST + index * PIECE,
  count: Math.min(PIECE, RUNS - index * PIECE),
}));

test.for(pieces)('$count simulated runs from the seed $first', { timeout }, ({ first, count }) => {
  // A run makes much short-lived garbage.
  expect(runScript('sweep-main.ts', [first, count], '--max-semi-space-size=64', timeout)).toEqual(PASSED);
});

// To replay one run with all that happens in it: SEED=17 npx vitest run test/unit/simulation
import { REVISIONS } from 'mcp-keel/core';
import { expect, test } from 'vitest';
import { BINDINGS, simulate } from './simulate.ts';
import { sweep } from './sweep.ts';

const RUNS = 2000;

async function logOf(seed: number) {
  const log: string[] = [];
  await simulate(seed, log);
  return log;
}

if (process.env.SEED) {
  test(`the run with the seed ${process.env.SEED}`, async () => {
    const seed = Number(process.env.SEED);
    console.log((await logOf(seed)).join('\n'));
    expect((await sweep(seed, 1)).failures).toEqual([]);
  });
} else {
  test('calls settle once, truthfully, and leave nothing behind, whatever befalls them', {
    timeout: 120_000,
  }, async () => {
    const { failures, reached } = await sweep(1, RUNS);
    expect(failures).toEqual([]);
    const pairs = BINDINGS.flatMap((binding) => REVISIONS.map((revision) => `${binding} ${revision}`));
    const failings = ['cancelled', 'timeout', 'connection'].flatMap((kind) => [
      `${kind}, not-sent`,
      `${kind}, unknown`,
    ]);
    expect(Object.keys(reached)).toEqual(
      expect.arrayContaining([...pairs, ...failings, 'result', 'protocol, answered']),
    );
  });

  test.for([606_928, 643_929])(
    'closing while `initialized` is on its way ends the waiting calls (seed %i)',
    async (seed) => {
      expect((await sweep(seed, 1)).failures).toEqual([]);
    },
  );

  test('a subscription is restored when a postponed GET finds the session gone', async () => {
    expect((await sweep(936_961, 1)).failures).toEqual([]);
  });

  test('a seed decides everything in its run', async () => {
    for (let seed = 1; seed <= 40; seed++) expect(await logOf(seed)).toEqual(await logOf(seed));
  });
}

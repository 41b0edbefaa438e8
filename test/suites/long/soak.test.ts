// SOAK_SECONDS=600 npm run test:long is the whole soak. SOAK_ROUND_MS paces it.
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { test } from 'vitest';

const SECONDS = Number(process.env.SOAK_SECONDS ?? 60);
const ROUND_MS = process.env.SOAK_ROUND_MS ?? '100';
const CLIENT = fileURLToPath(new URL('soak/client.js', import.meta.url));
/** V8 would go on compiling for minutes, and what it makes is in the heap too. */
const FLAGS = ['--expose-gc', '--no-opt', '--no-sparkplug', '--no-lazy-feedback-allocation', '--no-flush-bytecode'];
const ALLOWED_GROWTH = 262_144;

const kibibytes = (bytes: number) => `${Math.round(bytes / 1024)} KiB`;

test.concurrent.for([
  ['stdio', 'both'],
  ['socket', 'both'],
  ['http', 'handshake'],
  ['http', 'stateless'],
  ['fetch', 'both'],
])('both heaps stay flat: %s, %s', { timeout: (SECONDS + 90) * 1000 }, async ([binding, era], { expect }) => {
  const args = [...FLAGS, CLIENT, binding!, era!, `${SECONDS}`, ROUND_MS];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { timeout: (SECONDS + 60) * 1000 });
  expect(stderr).toBe('');
  const samples: { steps: number; visits: number; server: number; client: number }[] = JSON.parse(stdout);
  const { steps, visits } = samples.at(-1)!;
  expect(steps).toBeGreaterThan(5 * SECONDS);
  for (const end of ['server', 'client'] as const) {
    // The first half is warm-up. The least of a few samples leaves out what merely was in flight.
    const floor = (from: number) => Math.min(...samples.slice(from, from + 3).map((sample) => sample[end]));
    const [middle, last] = [floor(samples.length / 2 - 1), floor(samples.length - 3)];
    console.log(
      `${binding}, ${era}, ${steps} steps, ${visits} visitors: ${end} ${kibibytes(middle)} -> ${kibibytes(last)}`,
    );
    expect
      .soft(last - middle, `${end}: ${samples.map((sample) => kibibytes(sample[end]))}`)
      .toBeLessThan(ALLOWED_GROWTH);
  }
});

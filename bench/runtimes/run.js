// node bench/runtimes/run.js [RUNTIME…] [--only ENGINE,…] [--seconds 0.3]: dispatch rate and start-up time on each runtime.
// It needs the build, and the packages of bench/ and test/suites/runtimes/.
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import { priceOrder } from '../servers/catalog.js';
import { workloads } from '../workloads.js';
import { HOSTS } from './hosts.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    only: { type: 'string', default: 'keel,floor,v2,tmcp,mcp-lite' },
    seconds: { type: 'string', default: '0.3' },
  },
});
const ROUND_MS = Number(values.seconds) * 1000;
const [ROUNDS, STARTS] = [3, 5];

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const median = (numbers) => numbers.sort((a, b) => a - b)[numbers.length >> 1];

function variantsOf(workload, expected) {
  const all = Array.from({ length: workload.variants }, (_, variant) => workload.params(variant));
  return all.map((params) => [JSON.stringify(params), expected(params.arguments)]);
}

const echo = variantsOf(workloads.echo(), ({ text }) => `"text":"${text}"`);
const order = variantsOf(workloads.order(), (each) => `"structuredContent":${JSON.stringify(priceOrder(each))}`);
const ROWS = {
  'echo/s': { channel: 'text', variants: echo },
  'nested/s': { channel: 'text', variants: order },
  'fetch echo/s': { channel: 'fetch', variants: echo },
};

async function bundle(host, engine) {
  // This folder's package.json hides the package's own name from it.
  const ownName = {
    name: 'own-name',
    setup: ({ onResolve, resolve }) =>
      onResolve({ filter: /^mcp-keel/ }, ({ path, kind, importer }) =>
        importer ? resolve(path, { kind, resolveDir: here('../..') }) : undefined,
      ),
  };
  const { outputFiles } = await build({
    stdin: { contents: host.entry, resolveDir: here('.') },
    alias: { engine: here(`engines/${engine}.js`) },
    plugins: [ownName],
    bundle: true,
    minify: true,
    format: 'esm',
    write: false,
    logLevel: 'silent',
    ...host.options,
    ...(engine !== 'keel' && host.peerOptions),
  });
  return outputFiles[0].text;
}

/** Starts the runtime, and runs `measure` once the first call has been answered, with the time that this took. */
async function withGuest(host, code, row, measure) {
  const startedAt = performance.now();
  const guest = await host.start(code);
  try {
    await guest.call('open', row);
    await guest.call('run', 1);
    return await measure(guest, performance.now() - (guest.readyAt ?? startedAt));
  } finally {
    await guest.stop();
  }
}

async function rateOf(guest) {
  async function time(count) {
    const startedAt = performance.now();
    await guest.call('run', count);
    return performance.now() - startedAt;
  }
  // Finding how many calls fill a round is also the warm-up.
  let count = 8;
  while ((await time(count)) < ROUND_MS / 1.5) count *= 2;
  const rates = [];
  for (let round = 0; round < ROUNDS; round++) rates.push((count / (await time(count))) * 1000);
  return Number(median(rates).toPrecision(3));
}

async function measure(host, engine, note) {
  const figures = {};
  const code = await bundle(host, engine).catch(note);
  let firstRow;
  for (const [name, row] of code ? Object.entries(ROWS) : []) {
    const rate = await withGuest(host, code, row, rateOf).catch(note);
    if (rate) [figures[name], firstRow] = [rate, firstRow ?? row];
  }
  if (!firstRow) return figures;
  const times = [];
  while (times.length < STARTS) times.push(await withGuest(host, code, firstRow, (_, ms) => ms));
  return { ...figures, 'start ms': Math.round(median(times)) };
}

for (const runtime of positionals.length > 0 ? positionals : Object.keys(HOSTS)) {
  const host = HOSTS[runtime];
  if (!host) throw new Error(`${runtime} is none of ${Object.keys(HOSTS).join(', ')}`);
  const [table, notes] = [{}, new Set()];
  for (const engine of values.only.split(',')) {
    table[engine] = await measure(host, engine, (error) => {
      if (error.message.includes('Wrong answer')) process.exitCode = 1;
      notes.add(`${engine}: ${(error.errors?.[0].text ?? error.message).slice(0, 120)}`);
    });
  }
  await host.close?.();
  console.log(runtime);
  console.table(table);
  for (const note of notes) console.log(`  ${note}`);
}

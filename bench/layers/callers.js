// node --expose-gc bench/layers/callers.js [COUNT]
// What it costs to keep callers apart: COUNT verified callers (100) each connect to a gateway, list and make a call.
// The memory of child processes is their proportional set size, so this runs on Linux only.
import { readFileSync } from 'node:fs';
import { createGateway, Host } from '../../dist/host.js';
import { Client, connectInMemory } from '../../dist/index.js';
import { serverArguments, startChild } from '../harness/child.js';
import { median } from '../harness/tally.js';
import { INFO } from '../servers/catalog.js';
import { expect } from '../workloads.js';

const COUNT = Number(process.argv[2] ?? 100);
const argumentsFor = (transport) => serverArguments('keel', { tools: ['echo'], transport });
const proc = (path) => readFileSync(`/proc/${path}`, 'utf8');

function heapBytes() {
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

function childMegabytes() {
  const pids = proc(`self/task/${process.pid}/children`).split(' ').filter(Boolean);
  return pids.reduce((sum, pid) => sum + Number(/^Pss:\s+(\d+)/m.exec(proc(`${pid}/smaps_rollup`))[1]), 0) / 1024;
}

/** Gives the client, and the milliseconds until its first call was answered. */
async function arrive(gateway, id) {
  const started = performance.now();
  const client = await connectInMemory(gateway, new Client(INFO), { caller: { id, tenant: 'acme' } });
  expect((await client.listTools()).tools.length, 1, 'the number of tools');
  const { content } = await client.callTool({ name: 's_echo', arguments: { text: id } });
  expect(content[0].text, id, 'the text');
  return { client, ms: performance.now() - started };
}

async function measure(settings) {
  const host = await new Host({ servers: { s: settings } }).start();
  const gateway = createGateway(host);
  const arrivals = [];
  try {
    const heapBefore = heapBytes();
    for (let count = 0; count < 5; count++) arrivals.push(await arrive(gateway, `early-${count}`));
    const alone = median(arrivals.map(({ ms }) => ms));
    const started = performance.now();
    arrivals.push(...(await Promise.all(Array.from({ length: COUNT - 5 }, (_, n) => arrive(gateway, `caller-${n}`)))));
    return {
      connections: host.status()[0].connections,
      'one newcomer, ms': Math.round(alone),
      'the rest at once, ms': Math.round(performance.now() - started),
      'heap added, MB': Number(((heapBytes() - heapBefore) / 2 ** 20).toFixed(1)),
      'servers, MB': Math.round(childMegabytes()),
    };
  } finally {
    await Promise.all(arrivals.map(({ client }) => client.close()));
    await host.close();
  }
}

const child = { command: process.execPath, args: argumentsFor('stdio') };
const rows = {
  'stdio, for each caller': await measure({ target: child }),
  'stdio, for the tenant': await measure({ target: child, isolation: 'tenant' }),
};
const remote = startChild(argumentsFor('http'));
try {
  rows['HTTP, 2026-07-28'] = await measure({ target: { url: await remote.next() } });
} finally {
  await remote.stop();
}
console.table(rows);

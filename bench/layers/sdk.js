// Unchanged v1 servers on the official SDK and on the adapter: node bench/layers/sdk.js [ROW…]. It needs a build.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { httpChannel, pipeChannel } from '../drivers/channels.js';
import { RawClient } from '../drivers/raw-client.js';
import { pathOf, serverArguments, startChild } from '../harness/child.js';
import { workloads } from '../workloads.js';

const REVISION = '2025-11-25';
const USUAL = pathOf('servers/v1-usual.js');
const REGISTER = ['--import', new URL('../../dist/sdk-register.js', import.meta.url).href];
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const isWanted = (row) => process.argv.length === 2 || process.argv.slice(2).some((part) => row.includes(part));

const fromSuite = (transport, workload) => ({
  workload,
  args: serverArguments('v1', { ...workload.setup, transport }),
});
const ROWS = {
  'stdio, echo': { workload: workloads.echo(), args: [USUAL, 'stdio'] },
  'stdio, nested arguments': fromSuite('stdio', workloads.order()),
  'HTTP, a session': { workload: workloads.echo(), args: [USUAL, 'session'] },
  'HTTP, a session with enableJsonResponse': fromSuite('http', workloads.echo()),
  'HTTP, a new server for each request': { workload: workloads.echo(), args: [USUAL, 'per-request'] },
};

async function open(isHttp, args, nodeOptions, workload) {
  const child = startChild(args, nodeOptions);
  const channel = isHttp ? httpChannel(await child.next()) : pipeChannel(child.stdout, child.stdin);
  const client = await new RawClient(channel, workload, REVISION).open();
  const stop = () => {
    channel.close();
    return child.stop();
  };
  return { client, stop, rates: [] };
}

for (const [row, { workload, args }] of Object.entries(ROWS).filter(([name]) => isWanted(name))) {
  const isHttp = row.startsWith('HTTP');
  const inFlight = isHttp ? 32 : 128;
  const subjects = [await open(isHttp, args, [], workload), await open(isHttp, args, REGISTER, workload)];
  for (const { client } of subjects) await client.run(inFlight, 2);
  for (let round = 0; round < 3; round++) {
    for (const { client, rates } of subjects) rates.push((await client.run(inFlight, 0.7)).rate);
  }
  await Promise.all(subjects.map(({ stop }) => stop()));
  const [official, adapter] = subjects.map(({ rates }) => Math.round(median(rates)));
  console.log(`${row}: ${official} calls/s, and ${adapter} on the adapter: ${(adapter / official).toFixed(1)} times`);
}

if (isWanted('start')) {
  // Inside the package, so that its name resolves to the build.
  const moved = pathOf('../.scratch/v1-usual.js');
  mkdirSync(pathOf('../.scratch'), { recursive: true });
  writeFileSync(moved, readFileSync(USUAL, 'utf8').replaceAll('@modelcontextprotocol/sdk/', 'mcp-keel/sdk/'));
  const ways = { 'the official SDK': [USUAL, []], register: [USUAL, REGISTER], 'replaced imports': [moved, []] };
  const times = Object.fromEntries(Object.keys(ways).map((way) => [way, []]));
  for (let round = 0; round < 15; round++) {
    for (const [way, [file, nodeOptions]] of Object.entries(ways)) {
      const started = performance.now();
      const { client, stop } = await open(false, [file, 'stdio'], nodeOptions, workloads.list(10));
      await client.run(1, 0);
      times[way].push(performance.now() - started);
      await stop();
    }
  }
  rmSync(moved);
  for (const way in ways)
    console.log(`From the start to the list of tools, with ${way}: ${Math.round(median(times[way]))} ms`);
}

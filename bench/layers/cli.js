// node bench/layers/cli.js: how fast the command starts, and how many calls its `bench` can drive.
import { execFileSync } from 'node:child_process';
import { pathOf, serverArguments, startChild } from '../harness/child.js';
import { median } from '../harness/tally.js';
import { HANDSHAKE, MODERN, workloads } from '../workloads.js';

const GOALS = { start: 1.5, rate: 100_000, shareOfFloor: 0.8 };
const LAUNCHES = 31;
const ROUNDS = 3;
const IN_FLIGHT = 64;
const SECONDS = 0.5;
const CLI = pathOf('../dist/cli.js');

const node = (args) => execFileSync(process.execPath, args, { encoding: 'utf8' });
const verdict = (isMet) => (isMet ? 'met' : 'missed');

function launchMs(args) {
  const started = performance.now();
  node(args);
  return performance.now() - started;
}

const launches = Array.from({ length: LAUNCHES }, () => [launchMs(['-e', '0']), launchMs([CLI, '--help'])]);
const [bare, help] = [0, 1].map((index) => median(launches.map((pair) => pair[index])));
console.log(`--help ${help.toFixed(1)} ms, node -e 0 ${bare.toFixed(1)} ms: ${(help / bare).toFixed(2)} times`);
console.log(`  goal of ${GOALS.start}: ${verdict(help / bare <= GOALS.start)}`);

const echo = workloads.echo();
const target = { command: process.execPath, args: serverArguments('floor', { ...echo.setup, transport: 'stdio' }) };

/** Like the command, it is a new process each time, and warms up for as long as it is measured. */
async function floorRate() {
  const row = { workload: 'echo', transport: 'stdio', inFlight: IN_FLIGHT, target };
  const client = startChild([pathOf('clients/main.js'), 'floor', JSON.stringify(row)]);
  try {
    await client.next();
    await client.ask('round', SECONDS);
    return (await client.ask('round', SECONDS)).rate;
  } finally {
    await client.stop();
  }
}

function commandRate(revision) {
  const { name, arguments: args } = echo.params(0);
  const options = ['--json', '--revision', revision, '-c', `${IN_FLIGHT}`, '-d', `${SECONDS}`];
  const output = node([CLI, 'bench', name, JSON.stringify(args), ...options, '--', target.command, ...target.args]);
  return JSON.parse(output).rows[0].rate;
}

const rounds = [];
for (let round = 0; round < ROUNDS; round++) rounds.push([await floorRate(), ...[HANDSHAKE, MODERN].map(commandRate)]);
const [floor, ...rates] = [0, 1, 2].map((index) => median(rounds.map((round) => round[index])));
console.log(`bench on stdio, echo, ${IN_FLIGHT} in flight, against the floor server`);
console.log(`  floor client  ${floor.toFixed(0)} calls/s`);
[HANDSHAKE, MODERN].forEach((revision, index) => {
  const [rate, share] = [rates[index], rates[index] / floor];
  const isMet = rate >= GOALS.rate || share >= GOALS.shareOfFloor;
  console.log(`  ${revision}    ${rate.toFixed(0)} calls/s  ${share.toFixed(2)} of the floor  ${verdict(isMet)}`);
});

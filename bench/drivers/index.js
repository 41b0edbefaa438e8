// A driver takes a row, a subject and a scope that owns what it starts, and resolves to `round(seconds)`.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { pathOf, serverArguments } from '../harness/child.js';
import { Tally } from '../harness/tally.js';
import { workloadOf } from '../workloads.js';
import { httpChannel, pipeChannel } from './channels.js';
import { RawClient } from './raw-client.js';

/** Starts the subject's server, and returns it with a function that connects one more raw client. */
async function serve(row, subject, scope, nodeOptions = []) {
  const workload = workloadOf(row);
  const server = scope.start(serverArguments(subject.engine, workload.setup), [...subject.nodeOptions, ...nodeOptions]);
  const url = row.transport === 'stdio' ? undefined : await server.next();
  function connect() {
    const channel = url ? httpChannel(url) : pipeChannel(server.stdout, server.stdin);
    scope.defer(channel.close);
    return new RawClient(channel, workload, row.revision).open();
  }
  return { server, workload, connect };
}

/** The server is measured, under a raw client in this process. */
async function server(row, subject, scope) {
  const { server, workload, connect } = await serve(row, subject, scope);
  const client = await connect();
  if (workload.subscribers) await client.subscribe(workload.subscribers);
  return async (seconds) => {
    const before = await server.ask('usage');
    const { ownCpu, ...figures } = await client.run(row.inFlight, seconds);
    const { cpu, peakMb } = await server.ask('usage');
    return { ...figures, cpuUs: (cpu - before.cpu) / figures.calls, peakMb, otherCpuUs: ownCpu / figures.calls };
  };
}

async function selfDriven(script, row, subject, scope, { target, farEnd } = {}) {
  const child = scope.start([pathOf(script), subject.engine, JSON.stringify({ ...row, target })], subject.nodeOptions);
  await child.next();
  return async (seconds) => {
    const before = await farEnd?.ask('usage');
    const { ownCpu, ...figures } = await child.ask('round', seconds);
    const otherCpuUs = before && ((await farEnd.ask('usage')).cpu - before.cpu) / figures.calls;
    return { ...figures, cpuUs: ownCpu / figures.calls, peakMb: (await child.ask('usage')).peakMb, otherCpuUs };
  };
}

/** One process holds both the server and the raw client. */
const dispatch = (row, subject, scope) => selfDriven('drivers/dispatch-main.js', row, subject, scope);

/** The client is measured, against the row's `farEnd` engine. */
async function client(row, subject, scope) {
  const { setup } = workloadOf({ ...row, setup: undefined });
  const args = serverArguments(row.farEnd, setup);
  const run = (ends) => selfDriven('clients/main.js', row, subject, scope, ends);
  if (row.transport === 'memory') return run({ target: { setup } });
  if (row.transport === 'stdio') return run({ target: { command: process.execPath, args } });
  const farEnd = scope.start(args);
  return run({ farEnd, target: { [row.transport === 'socket' ? 'path' : 'url']: await farEnd.next() } });
}

/** From the spawn to the workload's first answer, handshake included. The process has no probe, which would slow it. */
function launch(row, subject, scope) {
  const workload = workloadOf(row);
  const args = [...subject.nodeOptions, ...serverArguments(subject.engine, workload.setup)];
  return async (seconds) => {
    const tally = new Tally(seconds);
    for (let more = true; more; ) {
      const started = performance.now();
      const child = spawn(process.execPath, args, { stdio: ['pipe', 'pipe', 'inherit'] });
      scope.defer(() => child.kill());
      const client = await new RawClient(pipeChannel(child.stdout, child.stdin), workload, row.revision).open();
      await client.run(1, 0);
      more = tally.add(started, performance.now());
      child.stdin.end();
      await once(child, 'exit');
    }
    const { calls, p50Ms, p99Ms } = tally.finish();
    return { calls, rate: 1000 / p50Ms, p50Ms, p99Ms };
  };
}

/** What each idle subscription adds to the resident size. A change at the end shows that all were alive. */
async function subscriptions(row, subject, scope) {
  const { server, workload, connect } = await serve(row, subject, scope, ['--expose-gc']);
  return async () => {
    const client = await connect();
    const before = await server.ask('settledMemory');
    await client.subscribe(workload.subscribers);
    const after = await server.ask('settledMemory');
    await client.run(1, 0);
    const each = (field) => (after[field] - before[field]) / 1000 / workload.subscribers;
    return { eachKb: each('rss'), heapEachKb: each('heapUsed'), peakMb: (await server.ask('usage')).peakMb };
  };
}

/** The peak size of a server whose clients open a session and never end it. The last ones must still work. */
async function sessions(row, subject, scope) {
  const { server, connect } = await serve(row, subject, scope);
  return async () => {
    let opened = 0;
    async function abandon() {
      opened++;
      const client = await connect();
      while (opened < row.sessions) {
        opened++;
        await client.handshake();
      }
      await client.run(1, 0);
    }
    await Promise.all(Array.from({ length: row.inFlight }, abandon));
    return { peakMb: (await server.ask('usage')).peakMb };
  };
}

export const drivers = { server, dispatch, client, launch, subscriptions, sessions };

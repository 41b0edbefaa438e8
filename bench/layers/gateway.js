// node bench/layers/gateway.js [forward] [reload] [scale] [--cpu-prof]
// forward: calls from HTTP to a stdio server. "gateway" is our command with a key, a rate limit, a lock and the audit on,
// for a tool that may write, so each call has two records. "mcp-proxy" is that command with a key, "bridge" is ours with
// no rules, and "v2" a minimal gateway on the official SDK. "direct" is the same server on HTTP, with nothing between.
// reload: the time from a saved grant to the first call that goes by it. scale: 50 child processes with 5,000 tools.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { httpChannel } from '../drivers/channels.js';
import { RawClient } from '../drivers/raw-client.js';
import { pathOf, serverArguments, startChild } from '../harness/child.js';
import { median } from '../harness/tally.js';
import { INFO } from '../servers/catalog.js';
import { expect, HANDSHAKE, MODERN, workloads } from '../workloads.js';

const ROUNDS = 11;
const backend = (setup) => ({
  command: process.execPath,
  args: serverArguments('keel', { tools: ['echo'], transport: 'stdio', ...setup }),
});

const HOST = '127.0.0.1';
const CLI = pathOf('../dist/cli.js');

/** It only renames and forwards: no policy, no check of the arguments, no audit. Resolves to its URL. */
async function serveOnOfficialSdk() {
  const { Client } = await import('@modelcontextprotocol/client');
  const { StdioClientTransport } = await import('@modelcontextprotocol/client/stdio');
  const { toNodeHandler } = await import('@modelcontextprotocol/node');
  const { createMcpHandler, Server } = await import('@modelcontextprotocol/server');
  const { listenNode } = await import('../servers/listen.js');
  const client = new Client(INFO);
  await client.connect(new StdioClientTransport(backend()));
  const handler = createMcpHandler(() => {
    const server = new Server(INFO, { capabilities: { tools: {} } });
    server.setRequestHandler('tools/call', ({ params }) =>
      client.callTool({ name: params.name.slice('s_'.length), arguments: params.arguments }),
    );
    return server;
  });
  return listenNode(toNodeHandler(handler));
}

async function freePort() {
  const probe = createServer().listen(0, HOST);
  await once(probe, 'listening');
  const { port } = probe.address();
  await new Promise((resolve) => probe.close(resolve));
  return port;
}

/** Gives the URL of a command that was told its port, once it listens. */
async function urlAt(port, child) {
  for (let attempt = 0; attempt < 400; attempt++) {
    const socket = connect(port, HOST);
    const isUp = await once(socket, 'connect').catch(() => false);
    socket.destroy();
    if (isUp) return `http://${HOST}:${port}/mcp`;
    await sleep(50);
  }
  throw new Error(`Nothing listens at port ${port}: ${child.stderr()}`);
}

/** Writes and locks the gateway's configuration. The rate limit counts every call, and refuses none. */
function configure(file, token, audit) {
  const tenant = { allow: ['s_*'], rateLimits: [{ calls: 1e9, per: 'minute', each: ['caller', 'tool'] }] };
  const keel = { keys: { bench: { token, tenant: 'bench' } }, tenants: { bench: tenant }, audit };
  writeFileSync(file, JSON.stringify({ mcpServers: { s: backend() }, keel }));
  execFileSync(process.execPath, [CLI, 'lock', file], { stdio: 'ignore' });
}

const rounded = (value, digits = 0) => Number(value.toFixed(digits));

async function forward(folder, revision, nodeOptions) {
  const echo = workloads.echo();
  const renamed = { ...echo, params: (variant) => ({ ...echo.params(variant), name: 's_echo' }) };
  const audit = join(folder, `${revision}.jsonl`);
  const [config, token] = [join(folder, 'mcp.json'), randomUUID()];
  configure(config, token, audit);
  const server = ['--', backend().command, ...backend().args];
  const proxy = [pathOf('node_modules/mcp-proxy/dist/bin/mcp-proxy.mjs'), '--host', HOST, '--apiKey', token];
  const subjects = [];
  try {
    // Arguments that are a function take the port. The other processes send their URL.
    for (const [name, args, workload, headers] of [
      ['direct', serverArguments('keel', { ...echo.setup, transport: 'http' }), echo],
      ['gateway', (port) => [CLI, 'gateway', config, '--http', port], renamed, { authorization: `Bearer ${token}` }],
      ['mcp-proxy', (port) => [...proxy, '--port', port, ...server], echo, { 'x-api-key': token }],
      ['bridge', (port) => [CLI, 'gateway', '--http', port, ...server], echo],
      ['v2', [pathOf('layers/gateway.js'), '--serve'], renamed],
    ]) {
      const port = typeof args === 'function' ? await freePort() : undefined;
      const child = startChild(port ? args(`${port}`) : args, name === 'gateway' ? nodeOptions : []);
      const subject = { name, child, rounds: [], calls: 0 };
      subjects.push(subject);
      subject.channel = httpChannel(await (port ? urlAt(port, child) : child.next()), headers);
      const client = await new RawClient(subject.channel, workload, revision).open();
      subject.run = async (inFlight, seconds) => {
        const figures = await client.run(inFlight, seconds);
        subject.calls += figures.calls;
        return figures;
      };
      await subject.run(32, 3);
    }
    for (let round = 0; round < ROUNDS; round++) {
      for (const { child, run, rounds } of subjects) {
        const before = await child.ask('usage');
        const { rate, calls } = await run(32, 0.25);
        const cpuUs = ((await child.ask('usage')).cpu - before.cpu) / calls;
        rounds.push({ rate, cpuUs, p50Ms: (await run(1, 0.08)).p50Ms });
      }
    }
  } finally {
    for (const { channel } of subjects) channel?.close();
    await Promise.all(subjects.map(({ child }) => child.stop()));
  }
  // Each call has a record of its start, and one of its outcome.
  expect(readFileSync(audit, 'latin1').split('\n').length - 1, 2 * subjects[1].calls, 'the number of audit records');

  const figure = (index, field) => median(subjects[index].rounds.map((round) => round[field]));
  const rows = subjects.map(({ name }, index) => ({
    subject: name,
    'calls/s, 32 in flight': rounded(figure(index, 'rate')),
    'CPU µs': rounded(figure(index, 'cpuUs')),
    'p50 ms, 1 in flight': rounded(figure(index, 'p50Ms'), 3),
    'added ms': rounded(figure(index, 'p50Ms') - figure(0, 'p50Ms'), 3),
  }));
  const times = (index) => `${rounded(figure(1, 'rate') / figure(index, 'rate'), 1)} times ${subjects[index].name}`;
  console.log(`\n${revision}: the gateway's rate is ${times(2)}, and ${times(4)}`);
  console.table(rows);
}

async function reload(folder) {
  const { serveGateway } = await import('../../dist/host-service.js');
  const file = join(folder, 'reload.json');
  const save = (allow) =>
    writeFileSync(file, JSON.stringify({ mcpServers: { s: backend() }, keel: { tenants: { default: { allow } } } }));
  save([]);
  const { host, close } = await serveGateway(file, { port: 0, amend: (options) => ({ ...options, onEvent() {} }) });
  const isServed = async () => !(await host.callTool({ name: 's_echo', arguments: { text: 'a' } })).failure;
  const times = [];
  try {
    for (let round = 0; round < 2 * ROUNDS; round++) {
      // Each save comes at another point between two of the gateway's looks at the file.
      await sleep(round * 10);
      const [isGranted, savedAt] = [round % 2 === 0, performance.now()];
      save(isGranted ? ['s_echo'] : []);
      while ((await isServed()) !== isGranted) await sleep(2);
      times.push(performance.now() - savedAt);
    }
  } finally {
    await close();
  }
  console.table([
    { step: 'a save is in force', 'median ms': rounded(median(times)), 'max ms': rounded(Math.max(...times)) },
  ]);
}

async function scale(folder) {
  const { createGateway, Host } = await import('../../dist/host.js');
  const { Client, connectInMemory } = await import('../../dist/index.js');
  const rows = [];
  async function timed(step, times, work) {
    const samples = [];
    for (let count = 0; count < times; count++) {
      const started = performance.now();
      await work(count);
      samples.push(performance.now() - started);
    }
    rows.push({ step, 'median ms': rounded(median(samples), 3) });
  }
  const servers = Array.from({ length: 50 }, (_, n) => [`s${n}`, { target: backend({ fillers: 99 }) }]);
  const host = new Host({
    servers: Object.fromEntries(servers),
    audit: join(folder, 'scale.jsonl'),
    limits: { startWait: 30_000 },
  });
  try {
    const cpu = process.cpuUsage();
    await timed('start 50 processes and list them', 1, () => host.start());
    const { user, system } = process.cpuUsage(cpu);
    rows.push({ step: "the host's own CPU time in that", 'median ms': rounded((user + system) / 1000) });
    const client = await connectInMemory(createGateway(host), new Client(INFO));
    await timed('tools/list through the gateway', 11, async () => {
      expect((await client.listTools()).tools.length, 5000, 'the number of tools');
    });
    await timed('a call through the gateway', 10_000, async (count) => {
      const { content } = await client.callTool({ name: `s${count % 50}_echo`, arguments: { text: `${count}` } });
      expect(content[0].text, `${count}`, 'the text');
    });
    await timed('withdraw a tool, and list', 11, (count) => {
      host.withdraw(`s${count}_echo`, 'default', 'a benchmark');
      expect(host.listTools().length, 4999 - count, 'the number of tools');
    });
    await timed('make the lock', 3, () => expect(Object.keys(host.lock().tools).length, 5000, 'the number of pins'));
    await client.close();
  } finally {
    await host.close();
  }
  console.table(rows);
}

const args = process.argv.slice(2);
if (args[0] === '--serve') process.send({ value: await serveOnOfficialSdk() });
else {
  const folder = mkdtempSync(join(tmpdir(), 'mcp-keel-bench-'));
  const wanted = (part) => args.includes(part) || args.every((arg) => arg.startsWith('--'));
  const nodeOptions = args.includes('--cpu-prof') ? ['--cpu-prof', `--cpu-prof-dir=${pathOf('results')}`] : [];
  try {
    if (wanted('forward')) for (const revision of [HANDSHAKE, MODERN]) await forward(folder, revision, nodeOptions);
    if (wanted('reload')) await reload(folder);
    if (wanted('scale')) await scale(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

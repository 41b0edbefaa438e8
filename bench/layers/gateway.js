// node bench/layers/gateway.js [forward] [scale] [--cpu-prof]
// forward: calls from HTTP to a stdio server, through our gateway with its audit on, and through a minimal one on the
// official v2 SDK. "direct" is the same server on HTTP, with no gateway. scale: 50 child processes with 5,000 tools.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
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

/** Each runs in a process of its own, and resolves to its URL. */
const gateways = {
  async keel(audit) {
    const { createGateway, Host } = await import('../../dist/host.js');
    const { serveHttp } = await import('../../dist/node.js');
    const tenants = { default: { allow: ['s_*'] } };
    const host = await new Host({ servers: { s: { target: backend() } }, tenants, audit }).start();
    return (await serveHttp(createGateway(host), { port: 0 })).url;
  },

  /** It only renames and forwards: no policy, no check of the arguments, no audit. */
  async v2() {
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
  },
};

const rounded = (value, digits = 0) => Number(value.toFixed(digits));

async function forward(folder, revision, nodeOptions) {
  const echo = workloads.echo();
  const renamed = { ...echo, params: (variant) => ({ ...echo.params(variant), name: 's_echo' }) };
  const audit = join(folder, `${revision}.jsonl`);
  const self = [pathOf('layers/gateway.js'), '--serve'];
  const subjects = [];
  try {
    for (const [name, args, workload] of [
      ['direct', serverArguments('keel', { ...echo.setup, transport: 'http' }), echo],
      ['keel', [...self, 'keel', audit], renamed],
      ['v2', [...self, 'v2'], renamed],
    ]) {
      const subject = { name, child: startChild(args, name === 'keel' ? nodeOptions : []), rounds: [], calls: 0 };
      subjects.push(subject);
      subject.channel = httpChannel(await subject.child.next());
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
  console.log(`\n${revision}: ${rounded(figure(1, 'rate') / figure(2, 'rate'), 1)} times the rate of v2`);
  console.table(rows);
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
if (args[0] === '--serve') process.send({ value: await gateways[args[1]](args[2]) });
else {
  const folder = mkdtempSync(join(tmpdir(), 'mcp-keel-bench-'));
  const wanted = (part) => args.includes(part) || args.every((arg) => arg.startsWith('--'));
  const nodeOptions = args.includes('--cpu-prof') ? ['--cpu-prof', `--cpu-prof-dir=${pathOf('results')}`] : [];
  try {
    if (wanted('forward')) for (const revision of [HANDSHAKE, MODERN]) await forward(folder, revision, nodeOptions);
    if (wanted('scale')) await scale(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

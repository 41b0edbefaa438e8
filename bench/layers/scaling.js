// node bench/layers/scaling.js [NAME…]: how the cost of a job grows when it is made ten times as large. Linear is 10.
import { spawnSync } from 'node:child_process';
import { setImmediate as turn } from 'node:timers/promises';
import { Client, connectInMemory, LineReader, Server } from '../../dist/index.js';
import { HANDSHAKE, MODERN } from '../workloads.js';

// With V8's usual young generation only the larger job outlives it, and that step would double its growth.
const HEAP_FLAGS = ['--min-semi-space-size=256', '--max-semi-space-size=256'];
if (!process.execArgv.includes(HEAP_FLAGS[0])) {
  process.exit(
    spawnSync(process.execPath, [...HEAP_FLAGS, ...process.argv.slice(1)], { stdio: 'inherit' }).status ?? 1,
  );
}

/** Larger jobs fall out of the processor's caches, so linear ones do not quite stay at 10. */
const WORST_GROWTH = 20;
const ROUNDS = 5;
const INFO = { name: 'scaling', version: '1' };

const range = (length) => Array.from({ length }, (_, index) => index);
const message = (id, method, params) => JSON.stringify({ jsonrpc: '2.0', id, method, params });
const clientOf = (server, options) => connectInMemory(server, new Client(INFO, { revisions: [MODERN], ...options }));
const repeat = (times, action) => () => range(times).forEach(action);

function newServer(options) {
  const server = new Server(INFO, options);
  server.tool({ name: 'echo' }, ({ text = '' }) => text);
  server.tool({ name: 'later' }, () => turn('done'));
  server.tool({ name: 'hang' }, () => new Promise(() => {}));
  server.resourceTemplate({ uriTemplate: 'notes://{id}', name: 'notes' }, () => 'note');
  return server;
}

function pipeTo(server, protocolVersion = HANDSHAKE) {
  const link = server.attach((text) => {
    if (text.lastIndexOf('"error":', 100) !== -1) throw new Error(text);
  });
  link.receive(message(0, 'initialize', { protocolVersion, capabilities: {}, clientInfo: INFO }));
  link.receive(message(undefined, 'notifications/initialized'));
  let isOpen = true;
  link.closed.then(() => {
    isOpen = false;
  });
  checks.push(() => isOpen);
  return link;
}

/** A pipe ends at its first error, so one that is still open has had none. */
const checks = [];

const echoOf = (args) => message(1, 'tools/call', { name: 'echo', arguments: args });

function withTools(count, options) {
  const server = newServer(options);
  for (const index of range(count)) server.tool({ name: `tool${index}`, inputSchema: { type: 'object' } }, () => {});
  return server;
}

const callMany = (client, name, count, options) =>
  Promise.all(range(count).map(() => client.callTool({ name }, options)));

/** For each job, its usual size and a function that sets it up and gives the part to time. */
const JOBS = {
  'message size': [
    300_000,
    (size) => {
      const [link, text] = [pipeTo(newServer()), echoOf({ text: 'aé漢'.repeat(size / 3) })];
      return repeat(3, () => link.receive(text));
    },
  ],
  nesting: [
    50,
    (size) => {
      const link = pipeTo(newServer());
      const text = echoOf({ deep: range(size).reduce((inner) => ({ inner }), 0) });
      return repeat(300, () => link.receive(text));
    },
  ],
  'chunk count': [
    20_000,
    (size) => {
      const reader = new LineReader(pipeTo(newServer()));
      const chunks = `${echoOf({ text: 'x'.repeat(size * 16) })}\n`.match(/.{1,16}/gs);
      return () => chunks.forEach((chunk) => void reader.push(chunk));
    },
  ],
  batch: [
    100,
    (size) => {
      const link = pipeTo(newServer(), '2025-03-26');
      const text = `[${range(size).map((id) => message(id, 'tools/call', { name: 'echo' }))}]`;
      return repeat(20, () => link.receive(text));
    },
  ],
  tools: [1000, (size) => async () => (await clientOf(withTools(size))).listTools()],
  pages: [
    90,
    async (size) => {
      const client = await clientOf(withTools(size * 20, { pageSize: 20 }));
      return () => client.listTools();
    },
  ],
  templates: [
    500,
    (size) => () => {
      const server = newServer();
      for (const id of range(size))
        server.resourceTemplate({ uriTemplate: `app://{org}/kind${id}/{id}`, name: 'a' }, () => '');
      const link = pipeTo(server);
      for (const id of range(size)) link.receive(message(id, 'resources/read', { uri: `app://acme/kind${id}/1` }));
    },
  ],
  subscribers: [
    1000,
    (size) => {
      const server = newServer();
      for (const _ of range(size)) pipeTo(server).receive(message(1, 'resources/subscribe', { uri: 'notes://1' }));
      return repeat(20, () => server.resourceUpdated('notes://1'));
    },
  ],
  'subscriptions of one client': [
    100,
    async (size) => {
      const server = newServer();
      const client = await clientOf(server);
      await Promise.all(range(size).map((id) => client.listen({ resourceSubscriptions: [`notes://${id}`] }, () => {})));
      return async () => {
        for (const id of range(size * 10)) {
          server.resourceUpdated(`notes://${id % size}`);
          if (id % 100 === 99) await turn();
        }
      };
    },
  ],
  'calls in flight': [
    1000,
    async (size) => {
      const limits = { maxRequestsPerPeer: Infinity };
      const client = await clientOf(newServer({ limits }), { limits });
      return () => callMany(client, 'later', size);
    },
  ],
  'queued calls': [
    4000,
    async (size) => {
      const client = await clientOf(newServer(), { limits: { maxRequestsPerPeer: 16 } });
      return () => callMany(client, 'echo', size);
    },
  ],
  'cancelled calls': [
    1000,
    async (size) => {
      const client = await clientOf(newServer());
      const controller = new AbortController();
      const calls = callMany(client, 'hang', size, { signal: controller.signal }).catch(() => {});
      await turn();
      return () => Promise.all([controller.abort(), calls, turn()]);
    },
  ],
  // As the keep-alives of many streams are: spread evenly over a span of time, which here is virtual.
  deadlines: [
    1000,
    (size) => {
      let now = 0;
      let timer;
      const runtime = {
        now: () => now,
        setTimeout: (fire, ms) => (timer = { fire, due: now + ms }),
        clearTimeout: () => (timer = undefined),
      };
      const link = pipeTo(newServer({ runtime, limits: { maxRequestsPerPeer: Infinity } }));
      for (const id of range(size)) {
        now = (id * 15_000) / size;
        link.receive(message(id, 'tools/call', { name: 'hang' }));
      }
      return () => {
        while (timer) {
          now = timer.due;
          timer.fire();
        }
      };
    },
  ],
};

async function timeOf(setUp, size) {
  const job = await setUp(size);
  const startedAt = performance.now();
  await job();
  const elapsed = performance.now() - startedAt;
  await turn();
  if (!checks.splice(0).every((isSound) => isSound())) throw new Error('The server answered with an error');
  return elapsed;
}

const chosen = process.argv.slice(2);
const rows = {};
for (const [name, [size, setUp]] of Object.entries(JOBS)) {
  if (chosen.length > 0 && !chosen.includes(name)) continue;
  let [usual, tenfold] = [Infinity, Infinity];
  for (const _ of range(ROUNDS)) {
    tenfold = Math.min(tenfold, await timeOf(setUp, size * 10));
    usual = Math.min(usual, await timeOf(setUp, size));
  }
  const growth = tenfold / usual;
  const rounded = (value) => Number(value.toPrecision(3));
  rows[name] = {
    size,
    ms: rounded(usual),
    'ms at tenfold': rounded(tenfold),
    growth: rounded(growth),
    linear: growth <= WORST_GROWTH,
  };
}
console.table(rows);
process.exit(Object.values(rows).every(({ linear }) => linear) ? 0 : 1);

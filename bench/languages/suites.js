// A suite is a set of rows, and subjects that each serve all of those rows from one process.
// `subject.start(scope)` resolves to that process and `prepare(row)`, which gives `round(inFlight, seconds)`.
import { COMMANDS } from '../../test/suites/runtimes/hosts/processes.js';
import { httpChannel, pipeChannel } from '../drivers/channels.js';
import { RawClient } from '../drivers/raw-client.js';
import { serverArguments } from '../harness/child.js';
import { workloads } from '../workloads.js';
import { commandOf, inLanguages, PEERS } from './peers.js';
import { DRIVER_CORE, onCore, SUBJECT_CORE } from './pinned.js';

const ROWS = {
  echo: { title: 'echo', workload: 'echo' },
  nested: { title: 'nested', workload: 'order' },
  page: { title: '40 kB page', workload: 'page' },
  table: { title: '200-row table', workload: 'table' },
};
const TOOLS = Object.values(ROWS).map(({ workload }) => workload);
const RELEASE = { release: true };
const KEEL = { name: 'keel', title: 'mcp-keel', role: 'ours', warmup: 'js-warmup' };

const ourServer = (engine, transport, runtime = 'node') => [
  ...COMMANDS[runtime],
  ...serverArguments(engine, { tools: TOOLS, transport }),
];

/** A server under the raw client. It first has to refuse a bad order, which shows that its validation is on. */
const server = (command, isStdio, revision, validates = true) => ({
  async start(scope) {
    const child = scope.start(SUBJECT_CORE, command);
    const channel = isStdio ? pipeChannel(child.stdout, child.stdin) : httpChannel(await child.readLine());
    scope.defer(channel.close);
    const opened = await new RawClient(channel, workloads.badOrder(), revision).open();
    if (validates) await opened.run(1, 0);
    function prepare({ workload }) {
      const client = new RawClient(channel, workloads[workload](), revision);
      return (inFlight, seconds) => client.run(inFlight, seconds);
    }
    return { child, prepare };
  },
});

/** A client that calls a server with prepared answers, which runs on the driver's core. */
const client = (commandFor, isStdio) => ({
  async start(scope) {
    const farEnd = ourServer('replay', isStdio ? 'stdio' : 'rawHttp');
    const target = isStdio ? onCore(DRIVER_CORE, farEnd) : [await scope.start(DRIVER_CORE, farEnd).readLine()];
    const child = scope.start(SUBJECT_CORE, commandFor(target));
    const prepare = (row) => async (inFlight, seconds) => {
      const started = performance.now();
      child.stdin.write(`${row.workload} ${inFlight} ${Math.round(seconds * 1000)}\n`);
      const calls = Number(await child.readLine());
      return { calls, rate: calls / ((performance.now() - started) / 1000) };
    };
    return { child, prepare };
  },
});

const peers = (names, revision, subjectOf) =>
  names.map((name) => {
    const { title, warmup = 'warmup', revisions } = PEERS[name];
    const cannot = revisions.includes(revision) ? undefined : `does not speak ${revision}`;
    return { name, title, warmup, cannot, role: 'peer', ...subjectOf(name) };
  });
const SDKS = Object.keys(PEERS).filter((name) => !PEERS[name].benchmarkOnly);

function servers(transport, revision) {
  const isStdio = transport === 'stdio';
  return [
    { ...KEEL, ...server(ourServer('keel', transport), isStdio, revision) },
    ...peers(isStdio ? SDKS : Object.keys(PEERS), revision, (name) =>
      server(commandOf(name, 'serve', revision, [isStdio ? 'stdio' : 'json'], RELEASE), isStdio, revision),
    ),
  ];
}

function clients(transport, revision) {
  const on = (commandFor) => client(commandFor, transport === 'stdio');
  return [
    { ...KEEL, ...on((target) => [process.execPath, inLanguages('our-client.js'), revision, ...target]) },
    ...peers(SDKS, revision, (name) => on((target) => commandOf(name, 'load', revision, target, RELEASE))),
  ];
}

/** Our endpoint and the floor on each runtime's own HTTP server. */
const runtimes = (_, revision) =>
  [
    ['node', 'http'],
    ['node 24', 'http'],
    ['bun', 'fetch'],
    ['deno', 'fetch'],
  ].flatMap(([runtime, transport]) =>
    ['keel', 'floor'].map((engine) => ({
      name: `${engine} on ${runtime}`,
      warmup: 'js-warmup',
      ...server(ourServer(engine, transport, runtime), false, revision, engine !== 'floor'),
    })),
  );

const clientRows = { echo: ROWS.echo, page: ROWS.page };
const stdio = { transport: 'stdio', inFlight: 64 };
const http = { transport: 'http', inFlight: 32 };
const goal = { peer: 2 };

/** `subjects(transport, revision)` lists who runs a suite. */
export const SUITES = {
  stdio: { title: 'Server, stdio', ...stdio, subjects: servers, rows: ROWS, goal },
  http: { title: 'Server, HTTP', ...http, subjects: servers, rows: ROWS, goal },
  'client-stdio': { title: 'Client, stdio', ...stdio, subjects: clients, rows: clientRows, goal },
  'client-http': { title: 'Client, HTTP', ...http, subjects: clients, rows: clientRows, goal },
  runtimes: { title: 'By runtime, HTTP', ...http, subjects: runtimes, rows: ROWS },
};

export const DEFAULT_SUITES = ['stdio', 'http', 'client-stdio', 'client-http'];

// A row is plain data:
//   name, title     what filters match, and what the table says
//   driver          an entry of drivers/index.js
//   transport       an export of the servers' files
//   workload, size  an entry of workloads.js, and its argument
//   setup           additions to the workload's setup: zod, middlewares, trace
//   nodeOptions     flags for every subject's process
//   revision, inFlight
//   goal            see harness/verdict.js
import { HANDSHAKE, MODERN } from '../workloads.js';
import { CASES, sweep } from './sweep.js';
import { transports } from './transports.js';

const rows = (shared, list) => list.map((row) => ({ revision: HANDSHAKE, workload: 'echo', ...shared, ...row }));
const goal = (peer, floor, peakMb) => ({ peer, floor, peakMb });

const caseNamed = (name) => ({ name, ...CASES[name] });
const [page, table] = ['page', 'table'].map(caseNamed);
const mixed = {
  name: 'mixed',
  title: 'one echo in a hundred is 2 MB; latencies of the small ones',
  workload: 'mixed',
  size: 2_000_000,
  inFlight: 32,
  goal: goal(2, 0.95),
};
const zodAndErrors = ['zod', 'tool-error', 'bad-arguments'].map(caseNamed);

const stdio = rows({ driver: 'server', transport: 'stdio', inFlight: 256 }, [
  { name: 'echo-2025', title: 'echo', goal: goal(5, 0.85, 95) },
  { name: 'echo-2026', title: 'echo', revision: MODERN, goal: goal(7, 0.85, 95) },
  { name: 'nested', title: 'nested arguments, async handler, output schema', workload: 'order', goal: goal(3.3, 0.85) },
  {
    name: 'nested-no-codegen',
    title: 'nested arguments, where code generation is forbidden',
    workload: 'order',
    nodeOptions: ['--disallow-code-generation-from-strings'],
    goal: goal(2.5, 0.8),
  },
  { ...page, goal: goal(2, 1.15) },
  { ...table, goal: goal(2, 1) },
  ...zodAndErrors,
  mixed,
  { name: 'serial', title: 'echo, one at a time', inFlight: 1, goal: goal(2, 0.9) },
  { name: 'large', title: '2 MB each way', size: 2_000_000, inFlight: 2, goal: goal(2, 0.9) },
  { name: 'list', title: 'list of 200 tools', workload: 'list', size: 200, inFlight: 8, goal: goal(12, 0.9) },
]);

const http = rows({ driver: 'server', transport: 'http', inFlight: 32 }, [
  { name: 'echo-2025', title: 'echo', goal: goal(2.7, 0.9, 95) },
  { name: 'echo-2026', title: 'echo', revision: MODERN, goal: goal(4.3, 0.9, 95) },
  { name: 'nested', title: 'nested arguments', workload: 'order', revision: MODERN, goal: goal(3.7, 0.9) },
  { ...page, revision: MODERN, goal: goal(2.3, 1.1) },
  { ...table, revision: MODERN, goal: goal(2.3, 1) },
  ...zodAndErrors,
  mixed,
  { name: 'list', title: 'list of 200 tools', workload: 'list', size: 200, revision: MODERN, goal: goal(15, 0.85) },
]);

const client = rows({ driver: 'client', farEnd: 'floor' }, [
  { name: 'stdio', title: 'client over stdio', transport: 'stdio', inFlight: 64, goal: goal(2, 1) },
  { name: 'http', title: 'client over HTTP', transport: 'rawHttp', inFlight: 32, goal: goal(10, 0.8) },
]);

const launch = rows({ driver: 'launch', transport: 'stdio' }, [
  { name: 'list', title: 'launch to the first tools/list answer', workload: 'list', size: 1, goal: goal(2, 0.8) },
  { name: 'call', title: 'launch to the first validated call', goal: goal(2, 0.8) },
]);

const dispatch = rows({ driver: 'dispatch', transport: 'attach', inFlight: 64 }, [
  { name: 'echo-2025', title: 'in process, text in and text out' },
  { name: 'echo-2026', title: 'in process, text in and text out', revision: MODERN },
]);

const changeFloor = { engine: 'floor-change' };
const change = { workload: 'change', size: 1000, revision: MODERN, inFlight: 1 };
const features = rows({ driver: 'server', transport: 'stdio', inFlight: 64, floor: false, goal: goal(3) }, [
  { name: 'read', title: 'resources/read among 1,000 templates', workload: 'read', size: 1000 },
  { name: 'prompt', title: 'prompts/get', workload: 'prompt', inFlight: 256 },
  { name: 'progress', title: 'a call with 100 progress reports', workload: 'progress', size: 100, inFlight: 8 },
  { name: 'input-2025', title: 'a call with an input round', workload: 'input' },
  { name: 'input-2026', title: 'a call with an input round', workload: 'input', revision: MODERN },
  { name: 'change-stdio', title: 'one change to 1,000 subscriptions on one pipe', ...change },
  {
    name: 'change-http',
    title: 'one change to 1,000 HTTP subscribers',
    ...change,
    transport: 'http',
    floor: changeFloor,
  },
  {
    name: 'many-tools',
    title: 'a call among 10,000 tools, against 10',
    workload: 'crowded',
    size: 10_000,
    inFlight: 256,
    peers: false,
    floor: { name: 'keel, 10 tools', engine: 'keel', size: 10 },
    goal: { floor: 0.9 },
  },
]);

const memory = rows({ transport: 'http', once: true }, [
  {
    name: 'subscriptions',
    title: '10,000 idle HTTP subscriptions',
    driver: 'subscriptions',
    workload: 'change',
    size: 10_000,
    revision: MODERN,
    floor: changeFloor,
    goal: { eachKb: 20 },
  },
  {
    name: 'sessions',
    title: '100,000 abandoned sessions',
    driver: 'sessions',
    sessions: 100_000,
    inFlight: 32,
    peers: false,
    goal: { peakMb: 110 },
  },
]);

const usual = { stdio, http, client, launch, dispatch, features };

/** The suites that run when none is named. */
export const DEFAULT_SUITES = Object.keys(usual);

/** Every row, with its `suite` and an `id` of the form suite/name. */
export const ROWS = Object.entries({ ...usual, memory, transports, sweep }).flatMap(([suite, list]) =>
  list.map((row) => ({ id: `${suite}/${row.name}`, suite, ...row })),
);

import { HANDSHAKE, MODERN } from '../workloads.js';

const client = { driver: 'client', farEnd: 'floor' };

const INTERFACES = {
  stdio: { driver: 'server', transport: 'stdio', inFlight: 256 },
  http: { driver: 'server', transport: 'http', inFlight: 32 },
  fetch: { driver: 'server', transport: 'fetch', inFlight: 32 },
  'client-stdio': { ...client, transport: 'stdio', inFlight: 64 },
  'client-http': { ...client, transport: 'rawHttp', inFlight: 32 },
  'client-fetch': { ...client, transport: 'rawHttp', inFlight: 32, web: true },
};

const HIGH_GOAL = { peer: 3, floor: 0.9 };

export const CASES = {
  modern: { title: 'echo', revision: MODERN, floor: false },
  unicode: { title: '2,000 characters of non-ASCII text', workload: 'unicode', size: 2000 },
  page: { title: 'a 40 kB page of source as the result', workload: 'page', inFlight: 32 },
  table: { title: 'a table of 200 rows, with an output schema', workload: 'table', inFlight: 32 },
  base64: { title: '10 MB of Base64 each way', workload: 'image', size: 10_000_000, inFlight: 1 },
  zod: {
    title: 'nested arguments, Zod schemas',
    workload: 'order',
    setup: { zod: true },
    serverOnly: true,
    goal: HIGH_GOAL,
  },
  'bad-arguments': {
    title: 'arguments that fail the schema',
    workload: 'badArguments',
    // The floor checks no arguments, so the nearest that it can do is to answer with an error.
    floor: { workload: 'toolError' },
    serverOnly: true,
    goal: HIGH_GOAL,
  },
  'unknown-tool': { title: 'an unknown tool', workload: 'unknownTool' },
  'tool-error': { title: 'a tool that fails', workload: 'toolError', goal: HIGH_GOAL },
  middleware: { title: 'three middlewares (peers without any run plain)', setup: { middlewares: 3 } },
  trace: { title: 'tracing on (peers run plain)', setup: { trace: true } },
};

/** Each case through each interface. */
export const sweep = Object.entries(INTERFACES).flatMap(([way, base]) =>
  Object.entries(CASES)
    .filter(([, { serverOnly }]) => !serverOnly || base.driver === 'server')
    .map(([name, row]) => ({
      name: `${way}/${name}`,
      revision: HANDSHAKE,
      workload: 'echo',
      goal: { peer: 2, floor: 0.95 },
      ...base,
      ...row,
    })),
);

import { MODERN } from '../workloads.js';

const WAYS = [
  { key: 'memory', series: 'In memory', transport: 'memory' },
  { key: 'stdio', series: 'stdio', transport: 'stdio' },
  { key: 'socket', series: 'Unix socket', transport: 'socket' },
  { key: 'json', series: 'HTTP, JSON', transport: 'http' },
  { key: 'sse', series: 'HTTP, SSE', transport: 'http', workload: 'streamed' },
];
const SIZES = { '100B': 100, '10kB': 10_000, '100kB': 100_000, '1MB': 1_000_000 };

/** Our client against our server, over each transport, payload size and number of calls in flight. */
export const transports = [1, 8, 64].flatMap((inFlight) =>
  Object.entries(SIZES).flatMap(([label, size]) =>
    WAYS.map(({ key, ...way }) => ({
      name: `${key}/${label}/x${inFlight}`,
      title: `${way.series}, ${label} each way`,
      driver: 'client',
      farEnd: 'keel',
      workload: 'echo',
      revision: MODERN,
      floor: false,
      peers: false,
      size,
      inFlight,
      ...way,
    })),
  ),
);

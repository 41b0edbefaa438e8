import { HANDSHAKE, MODERN } from './workloads.js';

const isClient = (row) => row.driver === 'client';
const lacksModern = (row) => row.revision === MODERN && `does not speak ${MODERN}`;
const lacksClient = (row) => isClient(row) && 'has no client';
/** For peers whose newest handshake revision is 2025-06-18. The benchmark's messages are the same in both. */
const olderHandshake = (row) => row.revision === HANDSHAKE && { revision: '2025-06-18' };

/** `cannot(row)` gives the reason why an engine sits a row out, and `adjust(row)` what it needs changed. */
const ENGINES = [
  { engine: 'keel', role: 'ours' },
  { engine: 'floor', role: 'floor' },
  { engine: 'v2', role: 'peer' },
  { engine: 'v1', role: 'peer', cannot: lacksModern },
  { engine: 'tmcp', role: 'peer', cannot: lacksClient, adjust: olderHandshake },
  {
    engine: 'mcp-lite',
    role: 'peer',
    cannot: (row) =>
      lacksClient(row) || (!['http', 'fetch'].includes(row.transport) && 'serves HTTP only') || lacksModern(row),
    adjust: olderHandshake,
  },
];

export const ENGINE_NAMES = ENGINES.map(({ engine }) => engine);

/**
 * Who runs a row, each with its own form of it. A row leaves out the floor with `floor: false` and the peers with
 * `peers: false`. With `floor: { name, engine, ...changes }`, that takes the floor's place.
 */
export function subjectsOf(row) {
  return ENGINES.filter(
    ({ role }) => !(role === 'floor' && row.floor === false) && !(role === 'peer' && row.peers === false),
  ).map(({ engine: key, role, cannot, adjust }) => {
    const { name = key, engine = key, ...changes } = (role === 'floor' && row.floor) || {};
    return {
      key,
      name,
      engine,
      role,
      cannot: cannot?.(row) || undefined,
      row: { ...row, ...changes, ...adjust?.(row) },
    };
  });
}

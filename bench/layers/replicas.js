// What the benchmarks of tasks and Redis share. Run as a script, it is one replica; with a URL, one on that Redis.
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Server } from '../../dist/index.js';
import { serveHttp } from '../../dist/node.js';
import { serveTasks } from '../../dist/tasks.js';
import { startRedis, startScript } from '../../test/suites/cluster/support/processes.js';
import { httpChannel } from '../drivers/channels.js';
import { RawClient } from '../drivers/raw-client.js';
import { median } from '../harness/tally.js';
import { INFO, WATCHED_URI } from '../servers/catalog.js';

const WARM_UP_SECONDS = 1;
const ROUND_SECONDS = 0.4;
const ROUNDS = 5;

/** Gives `measure` the URLs of a replica without Redis and of two on one Redis, and stops them all afterwards. */
export async function withReplicas(measure) {
  const redis = await startRedis();
  const replicas = [];
  try {
    for (const args of [[], [redis.url], [redis.url]])
      replicas.push(await startScript(new URL(import.meta.url), ...args));
    const [alone, first, second] = replicas.map(({ url }) => url);
    await measure({ alone, first, second });
  } finally {
    await Promise.all(replicas.map((replica) => replica.kill()));
    await redis.close();
  }
}

/** Subjects take turns, and each figure is the median of its rounds. Each is `{ workload, revision, url, listenAt? }`. */
export async function compare(title, inFlight, subjects) {
  const entries = [];
  for (const [name, { url, listenAt, workload, revision }] of Object.entries(subjects)) {
    const [channel, ear] = [httpChannel(url), httpChannel(listenAt ?? url)];
    ear.onMessage = (bytes) => channel.onMessage(bytes);
    ear.onError = (error) => channel.onError(error);
    channel.subscribe = ear.subscribe;
    const client = await new RawClient(channel, workload, revision).open();
    if (workload.subscribers) await client.subscribe(workload.subscribers);
    await client.run(inFlight, WARM_UP_SECONDS);
    entries.push({ name, client, channels: [channel, ear], rounds: [] });
  }
  for (let round = 0; round < ROUNDS; round++) {
    for (const { client, rounds } of entries) rounds.push(await client.run(inFlight, ROUND_SECONDS));
  }
  const figure = ({ rounds }, field) => median(rounds.map((round) => round[field]));
  const row = (entry) => ({
    'per second': Math.round(figure(entry, 'rate')),
    share: Number((figure(entry, 'rate') / figure(entries[0], 'rate')).toFixed(2)),
    'p50 ms': Number(figure(entry, 'p50Ms').toFixed(2)),
    'p99 ms': Number(figure(entry, 'p99Ms').toFixed(2)),
  });
  console.log(`${title}, ${inFlight} in flight`);
  console.table(Object.fromEntries(entries.map((entry) => [entry.name, row(entry)])));
  for (const channel of entries.flatMap(({ channels }) => channels)) channel.close();
}

async function serve(redisUrl) {
  const server = new Server(INFO);
  const inputSchema = { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] };
  serveTasks(server);
  server.tool({ name: 'echo', inputSchema }, ({ text }) => text);
  server.tool({ name: 'long-job', inputSchema }, ({ text }) => sleep(600_000, text), { task: true });
  server.resource({ name: 'watched', uri: WATCHED_URI }, () => '');
  server.tool({ name: 'touch', inputSchema }, ({ text }) => {
    server.resourceUpdated(WATCHED_URI);
    return text;
  });
  if (redisUrl) {
    const [{ shareOnRedis }, { createClient }] = [await import('../../dist/redis.js'), await import('redis')];
    await shareOnRedis(server, createClient({ url: redisUrl }));
  }
  console.log((await serveHttp(server, { port: 0 })).url);
  process.stdin.on('end', () => process.exit()).resume();
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await serve(process.argv[2]);

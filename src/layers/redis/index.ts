// mcp-keel/redis: all that replicas share, on Redis or Valkey.

import type { Server, SharedState } from '../../core.ts';
import { quote } from '../../extend.ts';
import type { EventStore } from '../events/index.ts';
import { setDefaultTaskStore, type TaskStore } from '../tasks/index.ts';
import { redisBus } from './bus.ts';
import { Connection } from './connection.ts';
import { redisEventLogs } from './event-logs.ts';
import type { RedisClient } from './master.ts';
import { redisSessions } from './sessions.ts';
import { shareStateKeys } from './state-keys.ts';
import { redisStreams } from './streams.ts';
import { redisTasks } from './tasks.ts';
import { redisWebhooks } from './webhooks.ts';

export type { RedisClient };

/** How a server's state is kept on Redis. Times are in milliseconds. */
export interface RedisOptions {
  /** What every key starts with. Servers with the same prefix are replicas. The default is `mcp:<server name>:`. */
  prefix?: string;
  /** How long a replica may be silent before its tasks and streams count as dead. The default is 10 seconds. */
  leaseMs?: number;
  /** How long an unused handshake-era session is remembered. The default is a day. */
  sessionTtlMs?: number;
  /** The size of what one session has remembered for it. The default is 1 MiB. */
  maxSessionBytes?: number;
  /** How long a broken response stream can be resumed after its end. The default is 5 minutes. */
  streamTtlMs?: number;
  /** The size of the events that are kept of one stream. The default is 8 MiB. */
  maxStreamBytes?: number;
  /** What may wait in this process for a slow Redis, in each of its five queues. The default is 128 MiB. */
  maxQueuedBytes?: number;
}

/** Lua scripts on one key each, for other state that replicas share. The key is the server's prefix and `name`. */
export interface RedisScripts {
  /** Rejects at once, with an error that is fit for a peer, while Redis is away. */
  run<Reply>(script: string, name: string, args?: readonly (string | number)[]): Promise<Reply>;
  /** For a list that may be large. `ARGV[1]` is the most bytes to give: a script that has more gives their number, and runs again. */
  read<Reply extends unknown[]>(script: string, name: string, args?: readonly (string | number)[]): Promise<Reply>;
}

/** A server's stores on Redis. They are in use already, and are given for layers that wrap them. */
export interface RedisSharing extends Required<SharedState> {
  readonly tasks: TaskStore;
  readonly scripts: RedisScripts;
  /** Ends the layer's own connections. Close the server's transports and tasks first. */
  close(): Promise<void>;
}

/** The version of all that is stored. Replicas with different ones share nothing. */
const FORMAT = 'v1:';

const connections = /* @__PURE__ */ new WeakMap<RedisSharing, { redis: Connection; events?: EventStore }>();

/**
 * Puts a server's shared state on Redis, so that its replicas need no sticky routing. Call it before serving.
 * It makes three connections with the settings of `client`, which need not be connected itself, and rejects if it cannot.
 *
 * @example await shareOnRedis(server, createClient({ url: process.env.REDIS_URL }));
 */
export async function shareOnRedis<Context>(
  server: Server<Context>,
  client: RedisClient,
  options: RedisOptions = {},
): Promise<RedisSharing> {
  const {
    prefix = `mcp:${server.info.name}:`,
    leaseMs = 10_000,
    sessionTtlMs = 86_400_000,
    maxSessionBytes = 1_048_576,
    streamTtlMs = 300_000,
    maxStreamBytes = 8_388_608,
    maxQueuedBytes = 134_217_728,
    ...others
  } = options;
  const [stray] = Object.keys(others);
  if (stray !== undefined) throw new TypeError(`${quote(stray)} is not an option of shareOnRedis`);
  const limits = { leaseMs, sessionTtlMs, maxSessionBytes, streamTtlMs, maxStreamBytes, maxQueuedBytes };
  for (const [name, value] of Object.entries(limits)) {
    if (!Number.isSafeInteger(value) || value <= 0) throw new TypeError(`${name} must be a whole number above 0`);
  }
  const report = (error: unknown): void => server.report(error);
  const redis = new Connection(client, { prefix: prefix + FORMAT, leaseMs, maxQueuedBytes, report });
  await redis.open();
  try {
    await shareStateKeys(redis, (keys) => server.setDefaultStateKeys(keys));
  } catch (error) {
    await redis.close();
    throw error;
  }
  const state = { bus: redisBus(redis), sessions: redisSessions(redis, limits), streams: redisStreams(redis, limits) };
  const tasks = redisTasks(redis);
  server.share(state);
  setDefaultTaskStore(server, tasks);
  const scripts: RedisScripts = {
    run: (script, name, args) => redis.run(script, redis.key(name), args),
    read: (script, name, args) => redis.read(script, redis.key(name), args),
  };
  const sharing = { ...state, tasks, scripts, close: () => redis.close() };
  connections.set(sharing, { redis });
  return sharing;
}

/**
 * The store with which replicas serve events as one. It uses the connections that `shareOnRedis` has made.
 *
 * @example serveEvents(server, { store: eventsOnRedis(await shareOnRedis(server, client)) });
 */
export function eventsOnRedis(sharing: RedisSharing): EventStore {
  const known = connections.get(sharing);
  if (!known) throw new TypeError('eventsOnRedis takes what shareOnRedis resolves to');
  known.events ??= { ...redisEventLogs(known.redis), webhooks: redisWebhooks(known.redis) };
  return known.events;
}

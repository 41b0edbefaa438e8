import type { EventStore, ReplayLimits } from '../events/index.ts';
import { Allowance } from './allowance.ts';
import { type Connection, randomId, SHARED_LIFETIME } from './connection.ts';
import { EVEN_IF_FULL, NOW } from './lua.ts';

/** A batch or a page takes no further event once it has this many, or this many characters. */
const MOST_EVENTS = 1000;
const MOST_CHARACTERS = 1_048_576;

// A log is one hash. Each event is a field named by its number, and holds the time, a space and the JSON.
// ARGV[2] is the id for a new log, and ARGV[3] to ARGV[5] are the limits.
const OPEN = `${NOW}
local id, floor, head, bytes = unpack(redis.call('HMGET', KEYS[1], 'id', 'floor', 'head', 'bytes'))
id, floor, head, bytes = id or ARGV[2], tonumber(floor or 0), tonumber(head or 0), tonumber(bytes or 0)
local function field(number) return string.format('%d', number) end`;

const TRIM = `while floor < head do
  local oldest = redis.call('HGET', KEYS[1], field(floor + 1))
  local at = string.match(oldest, '^%d+')
  if head - floor <= tonumber(ARGV[3]) and bytes <= tonumber(ARGV[4]) and now - at <= tonumber(ARGV[5]) then break end
  floor, bytes = floor + 1, bytes - (#oldest - #at - 1)
  redis.call('HDEL', KEYS[1], field(floor))
end
redis.call('HSET', KEYS[1], 'id', id, 'floor', field(floor), 'head', field(head), 'bytes', field(bytes))
redis.call('PEXPIRE', KEYS[1], ARGV[6])`;

const APPEND = `${OPEN}
for at = 8, #ARGV do
  head, bytes = head + 1, bytes + #ARGV[at]
  redis.call('HSET', KEYS[1], field(head), field(now) .. ' ' .. ARGV[at])
end
${TRIM}
redis.call('PUBLISH', ARGV[1], ARGV[7])`;

const READ = `${EVEN_IF_FULL} ${OPEN} ${TRIM}
local after = tonumber(ARGV[8])
if id ~= ARGV[7] or after < floor or after > head then after = floor end
local page, size = {id, after, head}, 0
for number = after + 1, math.min(head, after + ${MOST_EVENTS}) do
  page[#page + 1] = redis.call('HGET', KEYS[1], field(number))
  size = size + #page[#page]
  if size >= ${MOST_CHARACTERS} then break end
end
if size > tonumber(ARGV[1]) then return size end
return page`;

/** Events of one type that leave in one command. */
interface Batch {
  readonly texts: string[];
  size: number;
  readonly sent: Promise<void>;
}

/** Keeps the log of each event type in a hash. */
export function redisEventLogs(redis: Connection): Omit<EventStore, 'webhooks'> {
  const allowance = new Allowance(redis.maxQueuedBytes);
  const watchers = new Map<string, Set<() => void>>();
  /** For each event type, the batch that was started last, until it has been sent. */
  const latest = new Map<string, { batch: Batch; isOpen: boolean }>();
  const keyOf = (name: string): string => redis.key(`log:${name}`);
  const settings = ({ maxEvents, maxBytes, maxAgeMs }: ReplayLimits) => [
    randomId().slice(-10),
    ...[maxEvents, maxBytes, maxAgeMs].map((limit) => Math.min(limit, Number.MAX_SAFE_INTEGER)),
    Math.ceil(Math.min(Math.max(SHARED_LIFETIME, maxAgeMs), Number.MAX_SAFE_INTEGER)),
  ];
  // After a loss of data, Redis gives out numbers that it has given before. The connection's epoch tells the two apart.
  const suffix = (): string => `-${redis.epoch.slice(-6)}`;
  const wake = (name: string): void => {
    for (const watcher of watchers.get(name) ?? []) redis.guard(watcher);
  };
  redis.listen('log', wake);
  redis.onGap.add(() => [...watchers.keys()].forEach(wake));

  /** Sends one batch of an event type at a time, so that its events keep their order. */
  function startBatch(name: string, limits: ReplayLimits): Batch {
    const send = async (): Promise<void> => {
      slot.isOpen = false;
      try {
        await redis.run(APPEND, keyOf(name), [
          redis.channel,
          ...settings(limits),
          redis.message('log', name),
          ...texts,
        ]);
      } finally {
        for (const { length } of texts) allowance.giveBack(length);
        if (latest.get(name) === slot) latest.delete(name);
      }
    };
    const texts: string[] = [];
    const sent = Promise.resolve(latest.get(name)?.batch.sent).then(send, send);
    const slot = { batch: { texts, size: 0, sent }, isOpen: true };
    latest.set(name, slot);
    return slot.batch;
  }

  return {
    append(name, json, limits) {
      if (!allowance.take(json.length)) return Promise.reject(redis.overloaded());
      const slot = latest.get(name);
      const hasRoom = slot?.isOpen && slot.batch.texts.length < MOST_EVENTS && slot.batch.size < MOST_CHARACTERS;
      const batch = hasRoom ? slot.batch : startBatch(name, limits);
      batch.texts.push(json);
      batch.size += json.length;
      return batch.sent;
    },
    async read(name, position, limits) {
      const ending = suffix();
      const knownId = position.epoch.endsWith(ending) ? position.epoch.slice(0, -ending.length) : '';
      const args = [...settings(limits), knownId, position.index];
      const [id, after, head, ...texts] = await redis.read<[string, number, number, ...string[]]>(
        READ,
        keyOf(name),
        args,
      );
      const entries = texts.map((text) => ({ at: Number.parseInt(text, 10), json: text.slice(text.indexOf(' ') + 1) }));
      return { epoch: id + ending, after, head, entries };
    },
    watch(name, listener) {
      const listeners = watchers.get(name) ?? new Set();
      watchers.set(name, listeners.add(listener));
      return () => {
        if (listeners.delete(listener) && listeners.size === 0) watchers.delete(name);
      };
    },
  };
}

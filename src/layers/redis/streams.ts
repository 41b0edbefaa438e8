import type { StreamFollower, StreamStore } from '../../core.ts';
import { type Link, NOW } from './link.ts';

/** The bounds of the stream store. */
export interface StreamSettings {
  /** How long a stream is kept after its end. */
  readonly streamTtlMs: number;
  /** The oldest events of a stream are dropped beyond this many characters. */
  readonly maxStreamBytes: number;
}

/** What a writer knows of its stream. It numbers events itself, so one that never reached Redis leaves a hole. */
interface Written {
  count: number;
  /** The sizes of the events that are kept, oldest first, and their sum. */
  readonly sizes: number[];
  bytes: number;
}

interface Following {
  readonly key: string;
  readonly follower: StreamFollower;
  after: number;
}

// A stream is a hash: its events under their numbers, and a few named fields.
const WRITE = `${NOW}
for index = tonumber(ARGV[7]), tonumber(ARGV[8]) do redis.call('HDEL', KEYS[1], index) end
redis.call('HSET', KEYS[1], 'count', ARGV[1], 'lease', now + ARGV[2], 'closed', ARGV[4])
if ARGV[9] then redis.call('HSET', KEYS[1], ARGV[1], ARGV[9]) end
redis.call('PEXPIRE', KEYS[1], ARGV[3])
if redis.call('HEXISTS', KEYS[1], 'followed') == 1 then redis.call('PUBLISH', ARGV[5], ARGV[6]) end`;

const READ = `${NOW}
local count, lease, closed = unpack(redis.call('HMGET', KEYS[1], 'count', 'lease', 'closed'))
if not count then return {'gone'} end
local reply = {closed == '1' and 'closed' or tonumber(lease) < now and 'abandoned' or 'open'}
if tonumber(ARGV[1]) > tonumber(count) then return {'gone'} end
for index = ARGV[1] + 1, tonumber(count) do
  local data = redis.call('HGET', KEYS[1], index)
  if not data then return {'gone'} end
  reply[#reply + 1] = data
end
redis.call('HSET', KEYS[1], 'followed', 1)
return reply`;

type Page = [state: 'open' | 'closed' | 'abandoned' | 'gone', ...events: string[]];

/** A stream that was written to its end is asked for at once or never. */
const DELIVERED_TTL = 30_000;
const WRITE_LAG = 100;

/** Keeps response streams where any replica can resume them, even while another still writes them. */
export function redisStreams(link: Link, { streamTtlMs, maxStreamBytes }: StreamSettings): StreamStore {
  const writing = new Map<string, Written>();
  const followings = new Map<string, Set<Following>>();
  const keyOf = (key: string): string => link.key(`stream:${key}`);
  const openTtlMs = streamTtlMs + link.leaseMs;
  const all = (): Following[] => [...followings.values()].flatMap((each) => [...each]);
  let renewedAt = 0;

  /** `closedTtlMs` closes the stream. */
  function write(key: string, stream: Written, data?: string, closedTtlMs?: number): void {
    const { count, sizes } = stream;
    const oldest = count - sizes.length + 1;
    while (stream.bytes > maxStreamBytes) stream.bytes -= sizes.shift() as number;
    const dropped = [oldest, Math.min(count - sizes.length, count - 1)];
    const event = data !== undefined && sizes.length > 0 ? [data] : [];
    const fields = [count, link.leaseMs, closedTtlMs ?? openTtlMs, closedTtlMs === undefined ? 0 : 1];
    link
      .run(WRITE, [keyOf(key)], ...fields, link.channel, link.message('wake', key), ...dropped, ...event)
      .catch(() => undefined);
  }

  function isOn(following: Following): boolean {
    return followings.get(following.key)?.has(following) === true;
  }

  function stop(following: Following): void {
    const others = followings.get(following.key);
    if (others?.delete(following) && others.size === 0) followings.delete(following.key);
  }

  function end(following: Following): void {
    if (!isOn(following)) return;
    stop(following);
    following.follower.end();
  }

  async function read({ key, after }: Following): Promise<Page> {
    const page = await link.run<Page>(READ, [keyOf(key)], after);
    // With its writer dead and nothing left to give, a client that came back again and again would wait for ever.
    if (page[0] === 'abandoned') page[0] = link.recovering ? 'open' : page.length > 1 ? 'closed' : 'gone';
    return page;
  }

  /** Reads may overlap, so a page may begin with events that have been given. */
  function deliver(following: Following, from: number, [state, ...events]: Page): void {
    for (const data of events.slice(following.after - from)) {
      if (isOn(following)) following.follower.event(++following.after, data);
    }
    if (state !== 'open') end(following);
  }

  function catchUp(following: Following): void {
    const from = following.after;
    read(following)
      .then((page) => deliver(following, from, page))
      .catch(() => end(following));
  }

  link.listen('wake', (key) => followings.get(key)?.forEach(catchUp));
  link.onDown.add(() => all().forEach(end));
  link.onBeat.add(() => {
    // A writer that dies wakes nobody.
    all().forEach(catchUp);
    if (performance.now() - renewedAt < link.leaseMs / 4) return;
    renewedAt = performance.now();
    link.renew([...writing.keys()].map(keyOf), openTtlMs).catch(() => undefined);
  });
  link.onGap.add(() => {
    for (const [key, stream] of writing) write(key, stream);
  });

  return {
    open(key) {
      const stream: Written = { count: 0, sizes: [], bytes: 0 };
      writing.set(key, stream);
      write(key, stream);
    },
    append(key, data) {
      const stream = writing.get(key);
      if (!stream) return;
      stream.count++;
      stream.sizes.push(data.length);
      stream.bytes += data.length;
      write(key, stream, data);
    },
    close(key, wasDelivered) {
      const stream = writing.get(key);
      if (!stream) return;
      writing.delete(key);
      write(key, stream, undefined, wasDelivered ? Math.min(streamTtlMs, DELIVERED_TTL) : streamTtlMs);
    },
    async follow(key, after, follower) {
      if (!Number.isSafeInteger(after) || after < 0) return undefined;
      const following: Following = { key, follower, after };
      let page = await read(following);
      // An event goes to its client and to Redis at the same time, so the client may be back before it is stored.
      if (page[0] === 'gone') {
        await new Promise((resolve) => setTimeout(resolve, WRITE_LAG));
        page = await read(following);
      }
      if (page[0] === 'gone') return undefined;
      followings.set(key, (followings.get(key) ?? new Set()).add(following));
      deliver(following, after, page);
      // A wake-up travels on the other connection, and may have overtaken the page.
      if (isOn(following)) catchUp(following);
      return () => stop(following);
    },
  };
}

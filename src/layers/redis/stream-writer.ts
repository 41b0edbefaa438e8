import type { StreamStore } from '../../core.ts';
import { noop } from '../../extend.ts';
import { Allowance, SMALL } from './allowance.ts';
import type { Connection } from './connection.ts';
import { EVEN_IF_FULL, GROWTH_WHEN_FULL, NOW } from './lua.ts';

/** The bounds of the stream store. */
export interface StreamSettings {
  /** How long a stream is kept after its end. */
  readonly streamTtlMs: number;
  /** The oldest events of a stream are dropped beyond this many bytes. */
  readonly maxStreamBytes: number;
}

/** What a writer knows of its stream. It numbers events itself, so one that never reaches Redis leaves a hole. */
interface Stream {
  readonly key: string;
  /** The number of the latest event. */
  count: number;
  /** The latest events by their numbers, from the first that Redis does not have yet. */
  readonly unsent: Map<number, string>;
  unsentBytes: number;
  /** `stale` is for a stream that needs a write after the one under way. `failed` waits for the next heartbeat. */
  state: 'new' | 'written' | 'writing' | 'stale' | 'failed';
  end: { readonly wasDelivered: boolean; readonly at: number } | undefined;
}

// ARGV[8] and those after it are events, the last of which has the number `count`. Nobody can follow a stream across a
// hole, so a hole drops all before it. A write whose reply was lost is sent again, so some events may be there already.
const WRITE = `${NOW}
local count, leaseMs, ttl, closed, limit, channel, wake = unpack(ARGV, 1, 7)
local first, size = count - (#ARGV - 8), 0
for at = 8, #ARGV do size = size + #ARGV[at] end
local had, oldest, bytes, followed = unpack(redis.call('HMGET', KEYS[1], 'count', 'oldest', 'bytes', 'followed'))
if had and tonumber(had) > tonumber(count) then return end
if had and (size == 0 or closed == '1' and size <= ${GROWTH_WHEN_FULL}) then ${EVEN_IF_FULL} end
redis.call('HSET', KEYS[1], 'count', count)
had, oldest, bytes = tonumber(had or 0), tonumber(oldest or 1), tonumber(bytes or 0)
if first > had + 1 then
  redis.call('UNLINK', KEYS[1])
  if followed then redis.call('HSET', KEYS[1], 'followed', 1) end
  oldest, bytes = first, 0
end
for index = math.max(first, had + 1), tonumber(count) do
  local data = ARGV[8 + index - first]
  redis.call('HSET', KEYS[1], index, data)
  bytes = bytes + #data
end
while bytes > tonumber(limit) and oldest < tonumber(count) do
  bytes = bytes - redis.call('HSTRLEN', KEYS[1], oldest)
  redis.call('HDEL', KEYS[1], oldest)
  oldest = oldest + 1
end
redis.call('HSET', KEYS[1], 'count', count, 'lease', now + leaseMs, 'closed', closed, 'oldest', oldest, 'bytes', bytes)
redis.call('PEXPIRE', KEYS[1], ttl)
if followed then redis.call('PUBLISH', channel, wake) end`;

/** A stream that was written to its end is asked for at once or never. */
const DELIVERED_TTL = 30_000;
/** Redis serves nobody else during a write, so a write takes no further event once it has this many, or this size. */
const EVENTS_PER_WRITE = 2048;
const BYTES_PER_WRITE = 524_288;

/** Writes streams to Redis. Each has one write under way at most, and the events that come meanwhile share the next. */
export function streamWriter(
  redis: Connection,
  keyOf: (key: string) => string,
  { streamTtlMs, maxStreamBytes }: StreamSettings,
): Omit<StreamStore, 'follow'> {
  const streams = new Map<string, Stream>();
  const allowance = new Allowance(redis.maxQueuedBytes);
  const openTtlMs = streamTtlMs + redis.leaseMs;
  let renewedAt = 0;

  const firstUnsent = ({ count, unsent }: Stream): number => count - unsent.size + 1;

  function forgetThrough(stream: Stream, last: number): void {
    for (let index = firstUnsent(stream); index <= last; index++) {
      const { length } = stream.unsent.get(index) as string;
      stream.unsent.delete(index);
      stream.unsentBytes -= length;
      allowance.giveBack(length);
    }
  }

  function remove(stream: Stream): void {
    forgetThrough(stream, stream.count);
    if (streams.delete(stream.key)) allowance.giveBack(stream.key.length);
  }

  /** Makes one write, and says whether it was the stream's last. */
  async function write(stream: Stream, isFirst: boolean): Promise<boolean> {
    const events: string[] = [];
    let last = firstUnsent(stream) - 1;
    // Large writes may have to wait. A stream's first is kept small, so that a client that resumes finds the stream.
    const room = isFirst && stream.unsentBytes > SMALL / 2 ? 0 : BYTES_PER_WRITE;
    for (let size = 0; last < stream.count && size < room && events.length < EVENTS_PER_WRITE; ) {
      const data = stream.unsent.get(++last) as string;
      events.push(data);
      size += data.length;
    }
    const end = last === stream.count ? stream.end : undefined;
    const ttlMs = !end ? openTtlMs : end.wasDelivered ? Math.min(streamTtlMs, DELIVERED_TTL) : streamTtlMs;
    const wake = redis.message('wake', stream.key);
    const args = [last, redis.leaseMs, ttlMs, end ? 1 : 0, maxStreamBytes, redis.channel, wake, ...events];
    await redis.run(WRITE, keyOf(stream.key), args);
    forgetThrough(stream, last);
    return end !== undefined;
  }

  async function flush(stream: Stream): Promise<void> {
    let isFirst = stream.state === 'new';
    stream.state = 'stale';
    // What is appended in this turn goes in the same write.
    await undefined;
    try {
      for (; stream.state === 'stale' || stream.unsent.size > 0; isFirst = false) {
        stream.state = 'writing' as Stream['state'];
        if (await write(stream, isFirst)) return remove(stream);
      }
      stream.state = 'written';
    } catch {
      stream.state = 'failed';
      if (stream.end?.wasDelivered) remove(stream);
    }
  }

  function changed(stream: Stream): void {
    if (stream.state === 'writing') stream.state = 'stale';
    else if (stream.state === 'new' || stream.state === 'written') void flush(stream);
  }

  redis.onBeat.add(() => {
    const now = performance.now();
    for (const stream of streams.values()) {
      if (stream.state !== 'failed') continue;
      if (now - (stream.end?.at ?? now) > streamTtlMs) remove(stream);
      else void flush(stream);
    }
    if (now - renewedAt < redis.leaseMs / 4) return;
    renewedAt = now;
    redis.renew([...streams.keys()].map(keyOf), openTtlMs).catch(noop);
  });
  redis.onGap.add(() => streams.forEach(changed));

  return {
    open(key) {
      if (!allowance.take(key.length)) return void redis.overloaded();
      const stream: Stream = { key, count: 0, unsent: new Map(), unsentBytes: 0, state: 'new', end: undefined };
      streams.set(key, stream);
      changed(stream);
    },
    append(key, data) {
      const stream = streams.get(key);
      if (!stream) return;
      while (stream.unsent.size > 0 && stream.unsentBytes + data.length > maxStreamBytes) {
        forgetThrough(stream, firstUnsent(stream));
      }
      // When the queue is nearly full, streams that are far behind lose their events, and the others do not.
      if (data.length <= maxStreamBytes && allowance.take(data.length, stream.unsentBytes + data.length <= SMALL)) {
        stream.unsent.set(stream.count + 1, data);
        stream.unsentBytes += data.length;
      } else {
        if (data.length <= maxStreamBytes) redis.overloaded();
        forgetThrough(stream, stream.count);
      }
      stream.count++;
      changed(stream);
    },
    close(key, wasDelivered = false) {
      const stream = streams.get(key);
      if (!stream) return;
      stream.end = { wasDelivered, at: performance.now() };
      if (wasDelivered && stream.state === 'failed') remove(stream);
      else changed(stream);
    },
  };
}

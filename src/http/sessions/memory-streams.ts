import { noop } from '../../engine/maybe.ts';
import { type Runtime, resolveRuntime } from '../../engine/runtime.ts';
import type { StreamFollower, StreamStore } from '../../server/shared.ts';
import { DEFAULT_HTTP_LIMITS, type HttpLimits } from '../server/options.ts';

interface Stream {
  events: string[];
  /** How many events came before those that are kept. */
  dropped: number;
  bytes: number;
  expires: number;
  followers: Set<StreamFollower> | undefined;
}

/** Roughly what a stream, or an event, takes beyond its text. */
const OVERHEAD = 100;
/** Streams that were written to their end are seldom asked for, so they get only this share of the memory. */
const DELIVERED_SHARE = 0.03;

/** The default stream store: bounded, and in the memory of one process. */
export function memoryStreams(limits?: Partial<HttpLimits>, runtime: Runtime = resolveRuntime()): StreamStore {
  const { maxReplayBytes, replayLifetime } = { ...DEFAULT_HTTP_LIMITS, ...limits };
  const live = new Map<string, Stream>();
  const shelf = () => ({ streams: new Map<string, Stream>(), bytes: 0 });
  const delivered = shelf();
  const undelivered = shelf();
  let liveBytes = 0;

  /** Drops a shelf's oldest streams until it fits, and a little more, so that this is not done for each new one. */
  const trim = (from: typeof delivered, room: number): void => {
    const target = from.bytes > room ? room * 0.9 : room;
    const now = runtime.now();
    for (const [key, stream] of from.streams) {
      if (from.bytes <= target && stream.expires > now) break;
      from.streams.delete(key);
      from.bytes -= stream.bytes;
    }
  };

  const makeRoom = (stream: Stream): void => {
    trim(delivered, maxReplayBytes - liveBytes - undelivered.bytes);
    trim(undelivered, maxReplayBytes - liveBytes);
    if (liveBytes <= maxReplayBytes) return;
    liveBytes -= stream.bytes;
    stream.dropped += stream.events.length;
    stream.events = [];
    stream.bytes = 0;
  };

  return {
    open(key) {
      live.set(key, { events: [], dropped: 0, bytes: 0, expires: Infinity, followers: undefined });
    },
    append(key, data) {
      const stream = live.get(key);
      if (!stream) return;
      const index = stream.dropped + stream.events.push(data);
      stream.bytes += data.length + OVERHEAD;
      liveBytes += data.length + OVERHEAD;
      for (const follower of stream.followers ?? []) follower.event(index, data);
      if (liveBytes + delivered.bytes + undelivered.bytes > maxReplayBytes) makeRoom(stream);
    },
    close(key, wasDelivered) {
      const stream = live.get(key);
      if (!stream) return;
      live.delete(key);
      liveBytes -= stream.bytes;
      stream.bytes += key.length + 2 * OVERHEAD;
      stream.expires = runtime.now() + replayLifetime;
      for (const follower of stream.followers ?? []) follower.end();
      stream.followers = undefined;
      const [to, room] = wasDelivered ? [delivered, maxReplayBytes * DELIVERED_SHARE] : [undelivered, maxReplayBytes];
      to.streams.set(key, stream);
      to.bytes += stream.bytes;
      if (to.bytes > room || !wasDelivered) trim(to, room);
    },
    follow(key, after, follower) {
      const stream = live.get(key) ?? undelivered.streams.get(key) ?? delivered.streams.get(key);
      if (!stream || stream.expires <= runtime.now()) return undefined;
      const { events, dropped } = stream;
      if (after < dropped || after > dropped + events.length) return undefined;
      for (let index = after; index < dropped + events.length; index++) {
        follower.event(index + 1, events[index - dropped] as string);
      }
      if (!live.has(key)) {
        follower.end();
        return noop;
      }
      stream.followers = (stream.followers ?? new Set()).add(follower);
      return () => stream.followers?.delete(follower);
    },
  };
}

// A stream is a hash: its events under their numbers, and a few named fields. `count` is the number of the latest event,
// `lease` the time until which its writer counts as alive, and `followed` is set once a reader wants to be woken.
import type { StreamStore } from '../../core.ts';
import type { Connection } from './connection.ts';
import { streamReader } from './stream-reader.ts';
import { type StreamSettings, streamWriter } from './stream-writer.ts';

/** Keeps response streams where any replica can resume them, even while another still writes them. */
export function redisStreams(redis: Connection, settings: StreamSettings): StreamStore {
  const keyOf = (key: string): string => redis.key(`stream:${key}`);
  return { ...streamWriter(redis, keyOf, settings), follow: streamReader(redis, keyOf) };
}

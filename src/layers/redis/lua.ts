// Pieces that the Lua scripts share. Each script touches one key, so it also runs where Redis checks keys for slots.
// Scripts give strings, integers and lists of them, which read the same in RESP 2 and 3.

/** Sets `now` to Redis's clock in milliseconds. Leases go by that, so replicas' clocks need not agree. */
export const NOW = `local time = redis.call('TIME') local now = time[1] * 1000 + math.floor(time[2] / 1000)`;

/**
 * Lets the rest of a script write to its hash even when Redis is full. Redis checks its memory only at a script's
 * first write, and never refuses a deletion. This one deletes a field that no hash has.
 */
export const EVEN_IF_FULL = `redis.call('HDEL', KEYS[1], '')`;

/** By this many bytes a write may still grow what exists, such as a running task, when Redis is full. */
export const GROWTH_WHEN_FULL = 4096;

export type Argument = string | number;

export function evaluation(script: string, key: string, args: readonly Argument[]): string[] {
  return ['EVAL', script, '1', key, ...args.map(String)];
}

import { ErrorCode, RpcError, type SessionStore } from '../../core.ts';
import { noop } from '../../extend.ts';
import type { Connection } from './connection.ts';
import { EVEN_IF_FULL, GROWTH_WHEN_FULL } from './lua.ts';

/** The bounds of the session store. */
export interface SessionSettings {
  /** How long an unused session is remembered. */
  readonly sessionTtlMs: number;
  /** The size of one session's fields. */
  readonly maxSessionBytes: number;
}

/** How far another replica's clock may be ahead of ours. */
const CLOCK_SKEW = 300_000;

// A session with state is a hash. Its own fields start with a colon. The field `epoch` names the data in Redis that the
// session belongs to, or is `ended`. Most sessions have no state, and no hash.
const LOAD = `
if redis.call('EXISTS', KEYS[1]) == 0 then return {} end
local size = tonumber(redis.call('HGET', KEYS[1], 'bytes') or 0)
if size > tonumber(ARGV[1]) then return size end
if redis.call('HGET', KEYS[1], 'epoch') == ARGV[2] then redis.call('PEXPIRE', KEYS[1], ARGV[3]) end
return redis.call('HGETALL', KEYS[1])`;

const KEEP = `if redis.call('HSETNX', KEYS[1], 'epoch', ARGV[1]) == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end`;

const SET = `
local epoch, ttl, limit, ifNone, field, value = unpack(ARGV)
local own = redis.call('HGET', KEYS[1], 'epoch')
if not own and ifNone ~= 'known' then return ifNone end
if own and own ~= epoch then return 'ended' end
local before = redis.call('HGET', KEYS[1], field)
if not before and not value then return 'known' end
local growth = (value and #field + #value or 0) - (before and #field + #before or 0)
if growth > 0 and growth + (redis.call('HGET', KEYS[1], 'bytes') or 0) > tonumber(limit) then return 'full' end
if before and growth <= ${GROWTH_WHEN_FULL} then ${EVEN_IF_FULL} end
if value then redis.call('HSET', KEYS[1], field, value) else redis.call('HDEL', KEYS[1], field) end
redis.call('HINCRBY', KEYS[1], 'bytes', growth)
redis.call('HSET', KEYS[1], 'epoch', epoch)
redis.call('PEXPIRE', KEYS[1], ttl)
return 'known'`;

// It begins with a deletion, so a session can be ended when Redis is full.
const END = `
redis.call('DEL', KEYS[1])
redis.call('HSET', KEYS[1], 'epoch', 'ended')
redis.call('PEXPIRE', KEYS[1], ARGV[1])`;

type Verdict = 'known' | 'unknown' | 'ended';

/** Remembers handshake-era sessions. One that has asked for nothing to be remembered takes no memory. */
export function redisSessions(redis: Connection, { sessionTtlMs, maxSessionBytes }: SessionSettings): SessionStore {
  const keyOf = (key: string): string => redis.key(`session:${key}`);
  let epochRead: Promise<string | null> | undefined;

  /**
   * The epoch of the last heartbeat will not do, since Redis may have lost its data since. The client sends commands at
   * the end of a turn of the event loop, so the requests of one turn can share one read.
   */
  function readEpoch(): Promise<string | null> {
    if (!epochRead) {
      epochRead = redis.send(['HGET', redis.key('epoch'), 'epoch']);
      setImmediate(() => {
        epochRead = undefined;
      });
    }
    return epochRead;
  }

  /**
   * Judges a session that has no hash by its stamp, which gives the epoch and the time of its start. If it began in
   * this epoch, and too recently for a hash to have expired, then it never had state.
   */
  function judge(stamp: string, epoch: string | null): { verdict: Verdict; age: number } {
    const [bornIn, time = ''] = stamp.split('-');
    const claimed = Date.now() - Number.parseInt(time, 36);
    const age = claimed > -CLOCK_SKEW ? claimed : sessionTtlMs;
    return { verdict: bornIn !== epoch ? 'unknown' : age < sessionTtlMs ? 'known' : 'ended', age };
  }

  async function end(key: string): Promise<void> {
    await redis.run(END, keyOf(key), [sessionTtlMs + CLOCK_SKEW]);
  }

  return {
    end,
    stamp: () => `${redis.epoch}-${Date.now().toString(36)}`,
    async load(key, stamp) {
      const hash = redis.read<string[]>(LOAD, keyOf(key), [redis.epoch, sessionTtlMs]);
      const [flat, epoch] = await Promise.all([hash, readEpoch()]);
      const fields = new Map<string, string>();
      for (let at = 0; at < flat.length; at += 2) {
        const [name, value] = [flat[at] as string, flat[at + 1] as string];
        if (name === 'epoch' && value !== epoch) return 'ended';
        if (name.startsWith(':')) fields.set(name.slice(1), value);
      }
      if (flat.length > 0) return fields;
      const { verdict, age } = judge(stamp, epoch);
      if (verdict !== 'known') return verdict;
      // A session that is still in use gets a hash before its stamp is too old. If Redis is full, a later request will.
      if (age > sessionTtlMs / 2) await redis.run(KEEP, keyOf(key), [epoch ?? '', sessionTtlMs]).catch(noop);
      return fields;
    },
    async set(key, stamp, field, value) {
      const epoch = await readEpoch();
      const args = [epoch ?? '', sessionTtlMs, maxSessionBytes, judge(stamp, epoch).verdict, `:${field}`];
      const outcome = await redis.run<Verdict | 'full'>(SET, keyOf(key), value === undefined ? args : [...args, value]);
      // To add to state that may have been lost would hide the loss.
      if (outcome === 'unknown') {
        await end(key);
        throw new RpcError(ErrorCode.InvalidRequest, 'Redis has lost this session. Send initialize to start a new one');
      }
      if (outcome !== 'full') return;
      const message = `The session's state would be over the limit of ${maxSessionBytes} (maxSessionBytes)`;
      throw new RpcError(ErrorCode.InvalidParams, message, { option: 'maxSessionBytes' });
    },
  };
}

import { ErrorCode, RpcError, type SessionStore } from '../../core.ts';
import type { Link } from './link.ts';

/** The bounds of the session store. */
export interface SessionSettings {
  /** How long an unused session is remembered. */
  readonly sessionTtlMs: number;
  /** The size of one session's fields. */
  readonly maxSessionBytes: number;
}

/** How far another replica's clock may be ahead of ours. */
const CLOCK_SKEW = 300_000;

// Most sessions have no key at all. A stamp gives the epoch and the time of its session's start, so one that is
// younger than the expiry of keys, and from this epoch, can have had none. An older one is given a key while in use.
// In a hash, the session's own fields start with a colon.
const JUDGE = `
local ttl, age = tonumber(ARGV[2]), tonumber(ARGV[3])
local epoch = redis.call('HGET', KEYS[2], 'epoch') or ''
local own = redis.call('HGET', KEYS[1], 'epoch')
local state = 'known'
if own then
  if own ~= epoch then return {'ended'} end
  redis.call('PEXPIRE', KEYS[1], ttl)
elseif ARGV[1] ~= epoch then state = 'unknown'
elseif age >= ttl then return {'ended'} end
local function keep()
  redis.call('HSET', KEYS[1], 'epoch', epoch)
  redis.call('PEXPIRE', KEYS[1], ttl)
end`;

const LOAD = `${JUDGE}
if not own and state == 'known' and age > ttl / 2 then keep() end
return {state, own and redis.call('HGETALL', KEYS[1]) or {}}`;

// To add to what may have been lost would hide the loss.
const SET = `${JUDGE}
if state == 'unknown' then return {state} end
local before = redis.call('HGET', KEYS[1], ARGV[5])
if not before and not ARGV[6] then return {state} end
local growth = (ARGV[6] and #ARGV[5] + #ARGV[6] or 0) - (before and #ARGV[5] + #before or 0)
if growth > 0 and growth + (redis.call('HGET', KEYS[1], 'bytes') or 0) > tonumber(ARGV[4]) then return {'full'} end
if ARGV[6] then redis.call('HSET', KEYS[1], ARGV[5], ARGV[6]) else redis.call('HDEL', KEYS[1], ARGV[5]) end
redis.call('HINCRBY', KEYS[1], 'bytes', growth)
keep()
return {state}`;

const END = `
redis.call('DEL', KEYS[1])
redis.call('HSET', KEYS[1], 'epoch', 'ended')
redis.call('PEXPIRE', KEYS[1], ARGV[1])`;

type Verdict = [state: 'known' | 'unknown' | 'ended' | 'full', fields?: string[]];

/** Remembers handshake-era sessions. One that has asked for nothing to be remembered takes no memory. */
export function redisSessions(link: Link, { sessionTtlMs, maxSessionBytes }: SessionSettings): SessionStore {
  const keyOf = (key: string): string => link.key(`session:${key}`);

  function run(script: string, key: string, stamp: string, ...args: (string | number)[]): Promise<Verdict> {
    const [epoch, time = ''] = stamp.split('-');
    const age = Date.now() - Number.parseInt(time, 36);
    const keys = [keyOf(key), link.key('epoch')];
    return link.run(script, keys, epoch || '-', sessionTtlMs, age > -CLOCK_SKEW ? age : sessionTtlMs, ...args);
  }

  async function end(key: string): Promise<void> {
    await link.run(END, [keyOf(key)], sessionTtlMs + CLOCK_SKEW);
  }

  return {
    end,
    stamp: () => `${link.epoch}-${Date.now().toString(36)}`,
    async load(key, stamp) {
      const [state, flat = []] = await run(LOAD, key, stamp);
      if (state === 'ended' || state === 'unknown') return state;
      const fields = new Map<string, string>();
      for (const [at, name] of flat.entries()) {
        if (at % 2 === 0 && name.startsWith(':')) fields.set(name.slice(1), flat[at + 1] as string);
      }
      return fields;
    },
    async set(key, stamp, field, value) {
      const [state] = await run(SET, key, stamp, maxSessionBytes, `:${field}`, ...(value === undefined ? [] : [value]));
      if (state === 'unknown') {
        await end(key);
        throw new RpcError(ErrorCode.InvalidRequest, 'Redis has lost this session. Send initialize to start a new one');
      }
      if (state !== 'full') return;
      const message = `The session's state would be over the limit of ${maxSessionBytes} (maxSessionBytes)`;
      throw new RpcError(ErrorCode.InvalidParams, message, { option: 'maxSessionBytes' });
    },
  };
}

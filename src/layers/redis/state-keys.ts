import { noop } from '../../extend.ts';
import { type Connection, randomId, SHARED_LIFETIME } from './connection.ts';

// After Redis has lost the list, each replica puts back what it knows, so that state sealed before still opens.
// The first line removes nothing. As the script's first write, it lets the others through when Redis is full.
const MERGE = `
redis.call('LREM', KEYS[1], 0, '')
local known = {}
for _, key in ipairs(redis.call('LRANGE', KEYS[1], 0, -1)) do known[key] = true end
if next(known) == nil and not ARGV[3] then redis.call('RPUSH', KEYS[1], ARGV[2]) end
for i = 3, #ARGV do
  if not known[ARGV[i]] then redis.call('RPUSH', KEYS[1], ARGV[i]) end
end
redis.call('LTRIM', KEYS[1], 0, 3)
redis.call('PEXPIRE', KEYS[1], ARGV[1])
return redis.call('LRANGE', KEYS[1], 0, -1)`;

/** Has all replicas agree on secrets for sealed state. They are kept in memory, so sealing never waits for Redis. */
export async function shareStateKeys(redis: Connection, use: (keys: readonly string[]) => void): Promise<void> {
  let keys: readonly string[] = [];
  async function merge(): Promise<void> {
    const fresh = randomId() + randomId();
    keys = await redis.run<string[]>(MERGE, redis.key('state-keys'), [SHARED_LIFETIME, fresh, ...keys]);
    use(keys);
  }
  await merge();
  redis.onBeat.add(() => merge().catch(noop));
}

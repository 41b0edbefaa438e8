// The counts and the artifacts of a gateway's replicas.
import type { RedisScripts } from '../../redis/index.ts';
import type { ArtifactStore } from '../records/artifacts.ts';
import type { Counters } from '../rules/counters.ts';
import { sha256 } from '../values.ts';

const ARTIFACT_LIFETIME = 3_600_000;
/** What one tenant may store in that time, so that none can fill Redis. */
const ARTIFACT_BYTES = 128 * 1_048_576;

const ADD = `
local used, amount = tonumber(redis.call('GET', KEYS[1]) or 0), tonumber(ARGV[1])
local left = redis.call('PTTL', KEYS[1])
if amount > 0 and used + amount > tonumber(ARGV[2]) then return left < 0 and tonumber(ARGV[3]) or math.max(left, 1) end
if left >= 0 then redis.call('INCRBY', KEYS[1], used + amount < 0 and string.format('%d', 0 - used) or ARGV[1])
elseif amount > 0 then redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[3]) end
return 0`;

const PUT = `redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])`;

const GET = `
local size = redis.call('STRLEN', KEYS[1])
if size > tonumber(ARGV[1]) then return size end
return {redis.call('GET', KEYS[1]) or nil}`;

/** They are made before Redis is connected, since the host that takes them comes before the server that Redis is for. */
export function redisStores(scripts: () => RedisScripts): { counters: Counters; artifacts: ArtifactStore } {
  const counters: Counters = {
    add: (key, amount, limit, lifetime) => scripts().run(ADD, `count:${key}`, [amount, limit, lifetime]),
  };
  const nameOf = (tenant: string, id: string) => `artifact:${sha256(JSON.stringify([tenant, id]))}`;
  const artifacts: ArtifactStore = {
    async put(tenant, id, json) {
      if (await counters.add(`artifacts ${tenant}`, Buffer.byteLength(json), ARTIFACT_BYTES, ARTIFACT_LIFETIME))
        throw new RangeError(`A tenant may store ${ARTIFACT_BYTES} bytes of artifacts in an hour`);
      await scripts().run(PUT, nameOf(tenant, id), [json, ARTIFACT_LIFETIME]);
    },
    get: async (tenant, id) => (await scripts().read<string[]>(GET, nameOf(tenant, id)))[0],
  };
  return { counters, artifacts };
}

import { stringifyExact } from '../../extend.ts';
import { hasEnded, parseStoredTask, type TaskListener, type TaskStore } from '../tasks/index.ts';
import type { Connection } from './connection.ts';
import { EVEN_IF_FULL, GROWTH_WHEN_FULL, NOW } from './lua.ts';

const RENEWALS_PER_LEASE = 4;

// When Redis is full, a task that it has can still be answered, cancelled, or given a small result.
const PUT = `
local version = redis.call('HGET', KEYS[1], 'version')
if version and tonumber(version) >= tonumber(ARGV[1]) then return 0 end
if version and #ARGV[2] <= redis.call('HSTRLEN', KEYS[1], 'json') + ${GROWTH_WHEN_FULL} then ${EVEN_IF_FULL} end
redis.call('HSET', KEYS[1], 'version', ARGV[1], 'json', ARGV[2])
if not version then
  ${NOW}
  redis.call('HSET', KEYS[1], 'lease', now + ARGV[3])
  redis.call('PEXPIRE', KEYS[1], ARGV[4])
end
redis.call('PUBLISH', ARGV[5], ARGV[6])
return 1`;

const GET = `
local size = redis.call('HSTRLEN', KEYS[1], 'json')
if size > tonumber(ARGV[1]) then return size end
local json, lease = unpack(redis.call('HMGET', KEYS[1], 'json', 'lease'))
if not json then return {} end
${NOW}
return {json, lease - now}`;

/** Keeps each task in a hash, which expires with it. */
export function redisTasks(redis: Connection): TaskStore {
  const listeners = new Set<TaskListener>();
  const keyOf = (taskId: string): string => redis.key(`task:${taskId}`);
  redis.listen('task', (text) => {
    const [version, taskId] = text.split(' ');
    for (const listener of listeners) redis.guard(() => listener(taskId, Number(version)));
  });
  redis.onGap.add(() => {
    for (const listener of listeners) redis.guard(listener);
  });

  return {
    async put(stored) {
      const { version, expiresAt, task } = stored;
      const json = stringifyExact({ ...stored, abandoned: undefined });
      const lifetime = Math.ceil(expiresAt - Date.now());
      const news = redis.message('task', `${version} ${task.taskId}`);
      const args = [version, json, redis.leaseMs, lifetime, redis.channel, news];
      return (await redis.run(PUT, keyOf(task.taskId), args)) === 1;
    },
    async get(taskId) {
      const [json, leaseLeft] = await redis.read<[string?, number?]>(GET, keyOf(taskId));
      if (json === undefined) return undefined;
      const stored = parseStoredTask(json);
      const isAbandoned = (leaseLeft as number) < 0 && !hasEnded(stored.task) && !redis.recovering;
      return isAbandoned ? { ...stored, abandoned: true } : stored;
    },
    async delete(taskId) {
      await redis.send(['DEL', keyOf(taskId)]);
    },
    watch(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    leases: {
      interval: redis.leaseMs / RENEWALS_PER_LEASE,
      renew: (taskIds) => redis.renew(taskIds.map(keyOf)),
      get recovering() {
        return redis.recovering;
      },
    },
  };
}

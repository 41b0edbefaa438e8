import { hasEnded, type StoredTask, type TaskListener, type TaskStore } from '../tasks/index.ts';
import { type Link, NOW } from './link.ts';

const RENEWALS_PER_LEASE = 4;

const PUT = `
local version = redis.call('HGET', KEYS[1], 'version')
if version and tonumber(version) >= tonumber(ARGV[1]) then return 0 end
redis.call('HSET', KEYS[1], 'version', ARGV[1], 'json', ARGV[2])
if not version then
  ${NOW}
  redis.call('HSET', KEYS[1], 'lease', now + ARGV[3])
  redis.call('PEXPIRE', KEYS[1], ARGV[4])
end
redis.call('PUBLISH', ARGV[5], ARGV[6])
return 1`;

const GET = `
local json, lease = unpack(redis.call('HMGET', KEYS[1], 'json', 'lease'))
if not json then return {} end
${NOW}
return {json, lease - now}`;

/** Keeps each task in a hash, which expires with it. */
export function redisTasks(link: Link): TaskStore {
  const listeners = new Set<TaskListener>();
  const keyOf = (taskId: string): string => link.key(`task:${taskId}`);
  link.listen('task', (text) => {
    const [version, taskId] = text.split(' ');
    for (const listener of listeners) listener(taskId, Number(version));
  });
  link.onGap.add(() => {
    for (const listener of listeners) listener();
  });

  return {
    async put(stored) {
      const { version, expiresAt, task } = stored;
      const json = JSON.stringify({ ...stored, abandoned: undefined });
      const lifetime = Math.ceil(expiresAt - Date.now());
      const news = link.message('task', `${version} ${task.taskId}`);
      const keys = [keyOf(task.taskId)];
      return (await link.run(PUT, keys, version, json, link.leaseMs, lifetime, link.channel, news)) === 1;
    },
    async get(taskId) {
      const [json, leaseLeft] = await link.run<[string?, number?]>(GET, [keyOf(taskId)]);
      if (json === undefined) return undefined;
      const stored: StoredTask = JSON.parse(json);
      const isAbandoned = (leaseLeft as number) < 0 && !hasEnded(stored.task) && !link.recovering;
      return isAbandoned ? { ...stored, abandoned: true } : stored;
    },
    async delete(taskId) {
      await link.send(['DEL', keyOf(taskId)]);
    },
    watch(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    leases: {
      interval: link.leaseMs / RENEWALS_PER_LEASE,
      renew: (taskIds) => link.renew(taskIds.map(keyOf)),
      get recovering() {
        return link.recovering;
      },
    },
  };
}

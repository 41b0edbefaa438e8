// The webhook subscriptions of one event type are one hash. For each it has `record:<id>`, `progress:<id>`,
// `expiry:<id>` and `caller:<id>`. `count` and `count:<caller>` serve the quota, and `leader` and `lease` say who delivers.
import { noop, parseExact, stringifyExact } from '../../extend.ts';
import type {
  EventStore,
  StoredWebhook,
  WebhookLeader,
  WebhookProgress,
  WebhookQuota,
  WebhookRecord,
  WebhookStore,
} from '../events/index.ts';
import { type Connection, randomId, SHARED_LIFETIME } from './connection.ts';
import { EVEN_IF_FULL, NOW } from './lua.ts';

const AT_ONCE = 200;

const GET = `
local size = redis.call('HSTRLEN', KEYS[1], 'record:' .. ARGV[2])
if size > tonumber(ARGV[1]) then return size end
if size == 0 then return {} end
return redis.call('HMGET', KEYS[1], 'record:' .. ARGV[2], 'progress:' .. ARGV[2])`;

const PUT = `
local id, caller = ARGV[3], ARGV[4]
if redis.call('HEXISTS', KEYS[1], 'record:' .. id) == 1 then ${EVEN_IF_FULL} else
  local all, own = unpack(redis.call('HMGET', KEYS[1], 'count', 'count:' .. caller))
  if tonumber(own or 0) >= tonumber(ARGV[9]) then return 'maxSubscriptionsPerCaller' end
  if tonumber(all or 0) >= tonumber(ARGV[8]) then return 'maxSubscriptions' end
  redis.call('HSET', KEYS[1], 'progress:' .. id, ARGV[7], 'caller:' .. id, caller)
  redis.call('HINCRBY', KEYS[1], 'count', 1)
  redis.call('HINCRBY', KEYS[1], 'count:' .. caller, 1)
end
redis.call('HSET', KEYS[1], 'record:' .. id, ARGV[5], 'expiry:' .. id, ARGV[6])
redis.call('PEXPIRE', KEYS[1], ARGV[10])
redis.call('PUBLISH', ARGV[1], ARGV[2])
return ''`;

const DELETE = `
local id = ARGV[3]
local expiry, caller = unpack(redis.call('HMGET', KEYS[1], 'expiry:' .. id, 'caller:' .. id))
if not expiry or (ARGV[4] ~= '' and ARGV[4] ~= expiry) then return 0 end
redis.call('HDEL', KEYS[1], 'record:' .. id, 'progress:' .. id, 'expiry:' .. id, 'caller:' .. id)
if redis.call('HINCRBY', KEYS[1], 'count:' .. caller, -1) == 0 then redis.call('HDEL', KEYS[1], 'count:' .. caller) end
if redis.call('HINCRBY', KEYS[1], 'count', -1) == 0 then redis.call('DEL', KEYS[1]) end
redis.call('PUBLISH', ARGV[1], ARGV[2])
return 1`;

const LEAD = `
local count, leader, lease = unpack(redis.call('HMGET', KEYS[1], 'count', 'leader', 'lease'))
if not count then return 'none' end
${NOW}
if leader and leader ~= ARGV[1] and tonumber(lease) > now then return 'other' end
${EVEN_IF_FULL}
redis.call('HSET', KEYS[1], 'leader', ARGV[1], 'lease', now + ARGV[2])
redis.call('PEXPIRE', KEYS[1], ARGV[3])
return leader == ARGV[1] and 'kept' or 'won'`;

const SAVE = `
if redis.call('HGET', KEYS[1], 'leader') ~= ARGV[1] then return end
${EVEN_IF_FULL}
for at = 2, #ARGV, 2 do
  if redis.call('HEXISTS', KEYS[1], 'record:' .. ARGV[at]) == 1 then
    redis.call('HSET', KEYS[1], 'progress:' .. ARGV[at], ARGV[at + 1])
  end
end`;

const RESIGN = `if redis.call('HGET', KEYS[1], 'leader') == ARGV[1] then redis.call('HDEL', KEYS[1], 'leader') end`;

const SCAN = `return redis.call('HSCAN', KEYS[1], ARGV[1], 'MATCH', 'expiry:*', 'COUNT', ${AT_ONCE * 4})`;

export function redisWebhooks(redis: Connection): EventStore['webhooks'] {
  const open = new Map<string, Set<SharedWebhooks>>();
  redis.listen('hook', (text) => {
    const space = text.indexOf(' ');
    for (const store of open.get(text.slice(space + 1)) ?? []) store.changed(text.slice(0, space));
  });
  return (name, leader) => {
    const stores = open.get(name) ?? new Set();
    const store: SharedWebhooks = new SharedWebhooks(redis, name, leader, () => {
      if (stores.delete(store) && stores.size === 0) open.delete(name);
    });
    open.set(name, stores.add(store));
    return store;
  };
}

/** Any replica changes the subscriptions. The one that holds the lease hears of that, and delivers. */
class SharedWebhooks implements WebhookStore {
  readonly #redis: Connection;
  readonly #name: string;
  readonly #key: string;
  readonly #leader: WebhookLeader;
  readonly #onClose: () => void;
  readonly #ownId = randomId();
  readonly #changed = new Set<string>();
  readonly #unsaved = new Map<string, WebhookProgress>();
  /** Stands for one time of leading, so that what was read before a resignation is not taken after it. */
  #term: object | undefined;
  #lastRound: Promise<void> = Promise.resolve();
  #isRoundQueued = false;
  #isClosed = false;

  constructor(redis: Connection, name: string, leader: WebhookLeader, onClose: () => void) {
    this.#redis = redis;
    this.#name = name;
    this.#key = redis.key(`webhooks:${name}`);
    this.#leader = leader;
    this.#onClose = onClose;
    redis.onBeat.add(this.#queueRound);
    redis.onDown.add(this.#resign);
    redis.onGap.add(this.#resign);
    this.#queueRound();
  }

  async get(id: string): Promise<StoredWebhook | undefined> {
    const [record, progress] = await this.#redis.read<[string?, string?]>(GET, this.#key, [id]);
    return record
      ? { record: parseExact(record) as WebhookRecord, progress: JSON.parse(progress as string) }
      : undefined;
  }

  async put({ record, progress }: StoredWebhook, quota: WebhookQuota): Promise<keyof WebhookQuota | undefined> {
    const { id, caller, expiresAt } = record;
    const limits = [quota.maxSubscriptions, quota.maxSubscriptionsPerCaller].map((limit) =>
      Math.min(limit, Number.MAX_SAFE_INTEGER),
    );
    const texts = [stringifyExact(record), expiresAt, JSON.stringify(progress)];
    const args = [...this.#notice(id), id, caller.id, ...texts, ...limits, SHARED_LIFETIME];
    return (await this.#redis.run<keyof WebhookQuota | ''>(PUT, this.#key, args)) || undefined;
  }

  async delete(id: string, expiresAt?: number): Promise<boolean> {
    return (await this.#redis.run(DELETE, this.#key, [...this.#notice(id), id, expiresAt ?? ''])) === 1;
  }

  save(id: string, progress: WebhookProgress): void {
    this.#unsaved.set(id, progress);
  }

  changed(id: string): void {
    this.#changed.add(id);
    this.#queueRound();
  }

  /** If Redis is away, the lease runs out instead. */
  async close(): Promise<void> {
    const redis = this.#redis;
    this.#isClosed = true;
    this.#onClose();
    redis.onBeat.delete(this.#queueRound);
    redis.onDown.delete(this.#resign);
    redis.onGap.delete(this.#resign);
    await this.#lastRound;
    await this.#saveAll()
      .then(() => redis.run(RESIGN, this.#key, [this.#ownId]))
      .catch(noop);
    this.#resign();
  }

  #notice(id: string): string[] {
    return [this.#redis.channel, this.#redis.message('hook', `${id} ${this.#name}`)];
  }

  readonly #resign = (): void => {
    this.#term = undefined;
    this.#unsaved.clear();
    this.#leader.resign();
  };

  /** Rounds run one at a time. After one that fails, news may have been missed, so the next starts afresh. */
  readonly #queueRound = (): void => {
    if (this.#isRoundQueued) return;
    this.#isRoundQueued = true;
    this.#lastRound = this.#lastRound.then(() => this.#round()).catch(this.#resign);
  };

  async #round(): Promise<void> {
    this.#isRoundQueued = false;
    if (this.#isClosed) return;
    const changed = [...this.#changed];
    this.#changed.clear();
    const role = await this.#redis.run(LEAD, this.#key, [this.#ownId, this.#redis.leaseMs, SHARED_LIFETIME]);
    if (role !== 'kept') this.#resign();
    if (role !== 'kept' && role !== 'won') return;
    if (this.#term) await this.#load(changed);
    else await this.#loadAll();
    await this.#saveAll();
  }

  async #loadAll(): Promise<void> {
    this.#term = {};
    let cursor = '0';
    do {
      const [next, found] = await this.#redis.run<[string, string[]]>(SCAN, this.#key, [cursor]);
      await this.#load(found.filter((_, at) => at % 2 === 0).map((field) => field.slice('expiry:'.length)));
      cursor = next;
    } while (cursor !== '0');
  }

  async #load(ids: readonly string[]): Promise<void> {
    const term = this.#term;
    for (let at = 0; at < ids.length; at += AT_ONCE) {
      const some = ids.slice(at, at + AT_ONCE);
      const found = await Promise.all(some.map((id) => this.get(id)));
      if (!term || term !== this.#term) return;
      for (const [index, id] of some.entries()) this.#redis.guard(() => this.#leader.take(id, found[index]));
    }
  }

  async #saveAll(): Promise<void> {
    const pairs = [...this.#unsaved].map(([id, progress]) => [id, JSON.stringify(progress)]);
    this.#unsaved.clear();
    for (let at = 0; at < pairs.length; at += AT_ONCE) {
      await this.#redis.run(SAVE, this.#key, [this.#ownId, ...pairs.slice(at, at + AT_ONCE).flat()]);
    }
  }
}

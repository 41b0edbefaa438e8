// Withdrawals reach every replica, whichever machine's lock they were made in. Of two changes, the later holds.
import type { RedisScripts } from '../../redis/index.ts';
import type { Parts } from '../parts.ts';
import type { Change } from '../rules/lock.ts';
import { WITHDRAWAL } from '../rules/releases.ts';

/** Redis keeps them for this long after the last replica has gone. Each has them in its own lock too. */
const LIFETIME = 7 * 24 * 3_600_000;

// Times in ISO 8601 are in order as text.
const EXCHANGE = `
for i = 2, #ARGV, 2 do
  local held = redis.call('HGET', KEYS[1], ARGV[i])
  if not held or cjson.decode(held).time < cjson.decode(ARGV[i + 1]).time then
    redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1])
  end
end
redis.call('PEXPIRE', KEYS[1], ARGV[1])
return redis.call('HGETALL', KEYS[1])`;

const fieldOf = (name: string, tenant: string): string => JSON.stringify([name, tenant]);

export class SharedWithdrawals {
  /** Whether the last exchange succeeded. */
  isCurrent = false;
  readonly #parts: Parts;
  readonly #scripts: RedisScripts;
  /** As Redis last gave them, by tool and tenant. */
  #shared = new Map<string, Change>();

  constructor(parts: Parts, scripts: RedisScripts) {
    this.#parts = parts;
    this.#scripts = scripts;
  }

  /** Sends Redis the changes that it lacks, and fetches all that it has. */
  async exchange(): Promise<void> {
    const news = [...this.#own()].filter(([field, { time }]) => time > (this.#shared.get(field)?.time ?? ''));
    const args = news.flatMap(([field, change]) => [field, JSON.stringify(change)]);
    try {
      const all = await this.#scripts.run<string[]>(EXCHANGE, 'withdrawals', [LIFETIME, ...args]);
      this.#shared = new Map(all.flatMap((field, at) => (at % 2 ? [] : [[field, JSON.parse(all[at + 1] as string)]])));
      this.isCurrent = true;
    } catch (error) {
      this.isCurrent = false;
      throw error;
    }
  }

  /** Makes the changes that were fetched hold here. Call it again whenever the lock has been read anew. */
  adopt(): void {
    const { withdrawals, changes } = this.#parts.registry.tools;
    const missed = [...this.#shared].flatMap(([field, change]) => {
      const [name, tenant] = JSON.parse(field) as [string, string];
      const own = changes.get(name)?.[WITHDRAWAL + tenant];
      const isWithdrawn = withdrawals.get(name)?.has(tenant) === true;
      // One that was written into the lock by hand has no time yet, and no restoration undoes it until it has.
      if (isWithdrawn && own?.action !== 'withdraw' && change.action === 'restore') return [];
      const isAsShared = own?.time === change.time && isWithdrawn === (change.action === 'withdraw');
      return isAsShared || (own?.time ?? '') > change.time ? [] : { name, tenant, change };
    });
    if (missed.length > 0) this.#parts.ledger.adopt(missed);
  }

  #own(): Map<string, Change> {
    const { withdrawals, changes } = this.#parts.registry.tools;
    const own = new Map<string, Change>();
    for (const [name, last] of changes) {
      for (const [subject, change] of Object.entries(last))
        if (subject.startsWith(WITHDRAWAL)) own.set(fieldOf(name, subject.slice(WITHDRAWAL.length)), change);
    }
    for (const [name, reasons] of withdrawals) {
      for (const [tenant, reason] of reasons) {
        const field = fieldOf(name, tenant);
        if (own.get(field)?.action === 'withdraw') continue;
        const times = [own.get(field), this.#shared.get(field)].map((change) => Date.parse(change?.time ?? '') || 0);
        const time = new Date(Math.max(Date.now(), ...times) + 1).toISOString();
        own.set(field, { time, action: 'withdraw', reason });
      }
    }
    return own;
  }
}

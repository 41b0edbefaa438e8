// Rate limits and budgets.
import { andThen, isThenable, quote } from '../../../extend.ts';
import type { Caller, MaybePromise } from '../../../index.ts';
import type { Budget, HostOptions, QuotaScope, QuotaSettings } from '../config/options.ts';
import { failing, refusal } from '../failure.ts';
import { CALL_TOOL } from '../methods.ts';
import type { Events } from '../records/events.ts';
import type { Entry } from '../servers/catalog.ts';
import { sha256 } from '../values.ts';
import { type Counters, MemoryCounters } from './counters.ts';
import { Patterns, type Split, splitterOf } from './patterns.ts';
import { Spending } from './spending.ts';

const DAY = 86_400_000;
const PERIODS = { second: 1000, minute: 60_000, hour: 3_600_000 };
const ID_LENGTH = 16;
const QUIET_MS = 10_000;

interface Quota {
  /** It leaves out the limit, so that a count goes on when its limit is changed. */
  readonly id: string;
  readonly kind: 'rate-limit' | 'budget';
  readonly limit: number;
  readonly per: keyof typeof PERIODS | Budget['per'];
  readonly each: NonNullable<QuotaScope['each']>;
  readonly patterns: Patterns;
}

/** What one call takes from one count. */
export interface Charge {
  readonly quota: Quota;
  readonly counters: Counters;
  readonly key: string;
  readonly amount: number;
  readonly lifetime: number;
}

/** A call, as far as quotas go by it. */
interface Chargeable {
  readonly method: string;
  readonly tenant: string;
  readonly party: { readonly caller?: Caller | undefined };
}

export class Quotas {
  readonly #events: Events;
  readonly #memory = new MemoryCounters();
  #shared: Counters | undefined;
  #spending: Spending | undefined;
  #failedAt = -Infinity;
  #ofAll: readonly Quota[] = [];
  /** Each with those of all tenants. */
  #byTenant = new Map<string, readonly Quota[]>();

  constructor(events: Events) {
    this.#events = events;
  }

  /** Throws a `ConfigError`, and changes nothing, if what was spent cannot be read. */
  configure(options: HostOptions): void {
    const { counters, spending: file, tenants = {} } = options;
    if (!counters && file !== undefined && file !== this.#spending?.file) {
      const spending = new Spending(file, this.#events);
      this.#spending?.save();
      this.#spending = spending;
    }
    const split = splitterOf(options);
    this.#shared = counters;
    this.#ofAll = quotasOf(undefined, options, split);
    this.#byTenant = new Map(
      Object.entries(tenants).map(([name, tenant]) => [name, [...quotasOf(name, tenant, split), ...this.#ofAll]]),
    );
  }

  /** Counts a call under every quota that it falls under, or under none and throws. Gives what it took. */
  charge(call: Chargeable, entry: Entry): MaybePromise<readonly Charge[]> | undefined {
    const quotas = this.#byTenant.get(call.tenant) ?? this.#ofAll;
    if (quotas.length === 0) return undefined;
    const charges = quotas
      .filter(({ kind, patterns }) => patterns.has(entry) && (kind === 'rate-limit' || call.method === CALL_TOOL))
      .map((quota) => this.#chargeOf(quota, call, entry));
    const waits = charges.map((charge) => this.#add(charge, charge.amount));
    return andThen(waits.some(isThenable) ? Promise.all(waits) : (waits as (number | undefined)[]), (known) => {
      if (known.every((wait) => wait === 0)) return charges;
      for (const [index, charge] of charges.entries()) if (known[index] === 0) this.#add(charge, -charge.amount);
      if (known.includes(undefined))
        throw refusal('quota', `The limits on ${quote(entry.listedName)} cannot be checked right now`, 'retry');
      const longest = Math.max(...(known as number[]));
      throw overQuota(charges[known.indexOf(longest)] as Charge, entry, longest);
    });
  }

  /** A call that never reached its server costs nothing. It still counts for the rate. */
  refund(charges: readonly Charge[]): void {
    for (const charge of charges) if (charge.quota.kind === 'budget') this.#add(charge, -charge.amount);
  }

  close(): void {
    this.#spending?.save();
  }

  #chargeOf(quota: Quota, { tenant, party: { caller } }: Chargeable, entry: Entry): Charge {
    const { id, kind, per, each } = quota;
    const whose = each.map((what) =>
      what === 'tool' ? entry.name : what === 'tenant' ? tenant : [tenant, caller?.id],
    );
    const key = `${id} ${JSON.stringify(whose)}`;
    if (kind === 'rate-limit') {
      const lifetime = PERIODS[per as keyof typeof PERIODS];
      return { quota, counters: this.#shared ?? this.#memory, key, amount: 1, lifetime };
    }
    const now = new Date();
    const end = endOfPeriod(per as Budget['per'], now);
    return {
      quota,
      counters: this.#shared ?? this.#spending ?? this.#memory,
      // With the period in the key, a refund that comes late adds nothing to the next one.
      key: `${key} until ${new Date(end).toISOString().slice(0, 10)}`,
      amount: entry.marks.cost ?? 1,
      lifetime: end - now.getTime(),
    };
  }

  /** Gives nothing if the store fails. */
  #add({ counters, key, quota, lifetime }: Charge, amount: number): MaybePromise<number | undefined> {
    const fail = (error: unknown): undefined => {
      // While the store is away, every call fails.
      if (performance.now() - this.#failedAt < QUIET_MS) return void this.#events.passOn(error);
      this.#failedAt = performance.now();
      this.#events.failed('The store of rate limits and budgets', error);
    };
    try {
      const wait = counters.add(key, amount, quota.limit, lifetime);
      return isThenable(wait) ? Promise.resolve(wait).catch(fail) : wait;
    } catch (error) {
      return fail(error);
    }
  }
}

/** Of two that count the same calls over the same period, the lower decides. */
function quotasOf(tenant: string | undefined, { rateLimits = [], budgets = [] }: QuotaSettings, split: Split): Quota[] {
  const quotas = [...rateLimits, ...budgets].map((rule): Quota => {
    const { per, names = ['*'] } = rule;
    const each = [...new Set(rule.each)].sort();
    return {
      id: sha256(JSON.stringify([tenant, per, each, [...names].sort()])).slice(0, ID_LENGTH),
      ...('calls' in rule ? { kind: 'rate-limit', limit: rule.calls } : { kind: 'budget', limit: rule.cost }),
      per,
      each,
      patterns: new Patterns(names, split),
    };
  });
  return [...new Map(quotas.sort((a, b) => b.limit - a.limit).map((quota) => [quota.id, quota])).values()];
}

function endOfPeriod(per: Budget['per'], now: Date): number {
  const [year, month] = [now.getUTCFullYear(), now.getUTCMonth()];
  if (per === 'month') return Date.UTC(year, month + 1);
  const daysSinceMonday = (now.getUTCDay() + 6) % 7;
  return Date.UTC(year, month, now.getUTCDate()) + (per === 'week' ? 7 - daysSinceMonday : 1) * DAY;
}

function overQuota({ quota: { kind, limit, per }, amount }: Charge, { listedName }: Entry, wait: number): Error {
  const name = quote(listedName);
  if (amount > limit) return refusal(kind, `${name} costs ${amount}, and the whole budget is ${limit} per ${per}`);
  const message =
    kind === 'budget'
      ? `The budget of ${limit} per ${per} has too little left for ${name}. Try again at ${new Date(Math.round((Date.now() + wait) / 60_000) * 60_000).toISOString()}`
      : `${name} is over the rate limit of ${limit} per ${per}. Try again in ${Math.ceil(wait / 1000)} s`;
  return failing({ class: 'policy', action: 'retry', code: kind, message, outcome: 'not-sent', retryAfterMs: wait });
}

// The operator's releases and withdrawals: each is stored and audited when it is made.
import { randomUUID } from 'node:crypto';
import { messageOf, quote } from '../../../extend.ts';
import { configError, refuse } from '../config/mistakes.ts';
import { ALL_TENANTS } from '../party.ts';
import type { AuditLog, AuditRecord } from '../records/audit.ts';
import type { Events } from '../records/events.ts';
import { type Drift, findDrift } from './drift.ts';
import { type Change, type Lock, lockMistakes, lockReader } from './lock.ts';
import { storeChange, withServerNames } from './lock-store.ts';
import { pinOfEntry, placeOf } from './pins.ts';
import type { Registry } from './registry.ts';
import { RELEASE, Releases, WITHDRAWAL } from './releases.ts';

/** What a ledger needs of the host. */
interface Keeper {
  readonly registry: Registry;
  readonly events: Events;
  readonly audit: AuditLog | undefined;
  /** What is served has changed for everyone. */
  released(): void;
}

type Entry = Pick<AuditRecord, 'name' | 'version' | 'server' | 'tenant' | 'code'>;

export class Ledger {
  readonly #keeper: Keeper;
  /** Writes a change into the lock file, if there is one. */
  #store: ((before: Lock, after: Lock) => void) | undefined;
  /** The lock as this host last read or stored it. A change that could not be stored goes with the next. */
  #stored: Lock | undefined;

  constructor(keeper: Keeper) {
    this.#keeper = keeper;
  }

  /** Throws a `ConfigError` if the lock cannot be used. */
  async open(lock: Lock | string): Promise<void> {
    const { registry } = this.#keeper;
    const named = (read: Lock) => withServerNames(read, [...registry.backends.keys()]);
    if (typeof lock === 'object') {
      refuse(lockMistakes(JSON.parse(JSON.stringify(lock))));
      registry.useLock(named(lock));
      return;
    }
    const read = await lockReader();
    registry.useLock(named(read(lock)));
    this.#stored = registry.toLock();
    this.#store = (before, after) => storeChange(lock, () => named(read(lock)), before, after);
  }

  /** Accepts all drift but second implementations, which renews a version 1 lock too, or only that of one name. */
  accept(name: string | undefined, reason: string | undefined): Drift[] {
    const { registry } = this.#keeper;
    const findings = findDrift(registry).filter(({ drift }) => drift.kind !== 'alternative');
    const wanted =
      name === undefined || findings.some(({ drift }) => drift.name === name) ? name : registry.fullName(name);
    const accepted = findings.filter(({ drift }) => (wanted ?? drift.name) === drift.name);
    const entries = accepted.flatMap(({ drift: { kind, id, server, tenants } }) =>
      entriesOf(id, server, tenants, kind),
    );
    this.#change('accept', entries, reason, () => {
      for (const { accept } of accepted) accept();
      if (name !== undefined || !registry.isLocked) return;
      registry.pins ??= new Map(registry.pinnable().map((entry) => [placeOf(entry), pinOfEntry(entry)]));
    });
    return accepted.map(({ drift }) => drift);
  }

  release(id: string, tenants: readonly string[] | undefined, reason: string | undefined): void {
    const { registry } = this.#keeper;
    const tool = registry.find(id);
    this.#change('release', entriesOf(id, tool.server, tenants), reason, () =>
      registry.tools.release(registry.versionOf(tool), tenants),
    );
  }

  rollback(asked: string, reason: string | undefined): void {
    const { registry } = this.#keeper;
    const name = registry.fullName(asked);
    this.#change('rollback', [{ name }], reason, () => registry.tools.rollback(name));
  }

  withdraw(asked: string, tenant: string, reason: string): void {
    const { registry, events } = this.#keeper;
    const name = registry.fullName(asked);
    this.#change('withdraw', [{ name, tenant }], reason, () => registry.withdraw(name, tenant, reason));
    if (!this.#store)
      events.tell(
        'fault',
        `The withdrawal of ${quote(name)} ends with this process, since "lock" names no file to store it in`,
      );
  }

  restore(asked: string, tenant: string, reason: string | undefined): void {
    const { registry } = this.#keeper;
    const name = registry.fullName(asked);
    if (tenant !== ALL_TENANTS && registry.tools.withdrawals.get(name)?.has(ALL_TENANTS))
      throw new TypeError(`${quote(name)} is withdrawn from all tenants. Restore it for all first`);
    this.#change('restore', [{ name, tenant }], reason, () => registry.tools.setWithdrawal(name, tenant, undefined));
  }

  /** Takes over withdrawals and restorations that another replica has made and audited. They hold even if not stored. */
  adopt(changes: readonly { name: string; tenant: string; change: Change }[]): void {
    const { registry, events } = this.#keeper;
    for (const { name, tenant, change } of changes) {
      if (change.action === 'withdraw') registry.withdraw(name, tenant, change.reason as string);
      else registry.tools.setWithdrawal(name, tenant, undefined);
      registry.tools.note(name, WITHDRAWAL + tenant, change);
    }
    try {
      this.#storeAll();
    } catch (error) {
      events.report(error, `Another replica's withdrawal holds here, but is not in the lock: ${messageOf(error)}`);
    }
    this.#keeper.released();
  }

  /** If the change cannot be stored, it throws. A withdrawal then holds for this process, and anything else is undone. */
  #change(action: Change['action'], entries: readonly Entry[], reason: string | undefined, apply: () => void): void {
    const { registry, audit } = this.#keeper;
    const before = { tools: new Releases(registry.tools), pins: registry.pins && new Map(registry.pins) };
    apply();
    const isWithdrawal = action === 'withdraw' || action === 'restore';
    for (const { name, tenant } of entries) {
      // Prompts and resources have no release of their own.
      if (name === undefined || !(isWithdrawal || registry.tools.releases.has(name))) continue;
      const subject = isWithdrawal ? WITHDRAWAL + tenant : RELEASE;
      // Replicas take the later of two changes, so this one must be later, whatever their clocks say.
      const last = Date.parse(before.tools.changes.get(name)?.[subject]?.time ?? '') || 0;
      registry.tools.note(name, subject, {
        time: new Date(Math.max(Date.now(), last + 1)).toISOString(),
        action,
        reason,
      });
    }
    let failure: Error | undefined;
    try {
      this.#storeAll();
    } catch (cause) {
      const consequence = action === 'withdraw' ? 'the withdrawal ends with this process' : 'nothing has changed';
      failure = configError([`The lock cannot be written, so ${consequence}: ${messageOf(cause)}`], cause);
      if (action !== 'withdraw') {
        Object.assign(registry, before);
        throw failure;
      }
    }
    const common = { v: 2, time: new Date().toISOString(), method: `host/${action}` } as const;
    for (const entry of entries)
      audit?.add({ ...common, callId: randomUUID(), ...entry, latencyMs: 0, attempts: 0, outcome: 'ok', reason });
    audit?.write();
    this.#keeper.released();
    if (failure) throw failure;
  }

  #storeAll(): void {
    if (!this.#store) return;
    const lock = this.#keeper.registry.toLock();
    this.#store(this.#stored as Lock, lock);
    this.#stored = lock;
  }
}

function entriesOf(id: string, server: string, tenants: readonly string[] | undefined, code?: string): Entry[] {
  const at = id.lastIndexOf('@');
  return (tenants ?? [undefined]).map((tenant) => ({
    name: id.slice(0, at),
    version: id.slice(at + 1),
    server,
    tenant,
    code,
  }));
}

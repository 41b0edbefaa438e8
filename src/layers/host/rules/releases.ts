// Which version of a tool is released to whom, and whom it is withdrawn from.
import { quote } from '../../../extend.ts';
import { type Change, type Lock, nameOf, type Pin } from './lock.ts';

export interface Version {
  /** `name@version`. */
  readonly id: string;
  readonly pin: Pin;
}

/** Who gets which version of one tool. It is replaced, never changed, so a rollback has the one before. */
export interface Release {
  readonly general: Version | undefined;
  readonly byTenant: ReadonlyMap<string, Version>;
  /** The tenants that had it to themselves before its last version went. */
  readonly reserved?: readonly string[] | undefined;
  readonly previous?: Release | undefined;
}

const UNRELEASED: Release = { general: undefined, byTenant: new Map() };
/** How many rollbacks of one tool a lock keeps the definitions for. */
const STORED_ROLLBACKS = 3;

/** What a change is filed under: a tool's release, or its withdrawal from one tenant. */
export const RELEASE = 'release';
export const WITHDRAWAL = 'withdrawal ';

/** The versions in force, each once, the general one first. */
export function versionsOf({ general, byTenant }: Release): Version[] {
  const all = general ? [general, ...byTenant.values()] : [...byTenant.values()];
  return all.filter((version, index) => all.findIndex(({ id }) => id === version.id) === index);
}

/** The only tenants that may have a tool, if it was never released to everyone. */
export function audienceOf({ general, byTenant, reserved }: Release): readonly string[] | undefined {
  if (general) return undefined;
  return byTenant.size > 0 ? [...new Set([...byTenant.keys(), ...(reserved ?? [])])] : reserved;
}

/** All by a tool's full name. */
export class Releases {
  readonly releases: Map<string, Release>;
  /** The reason for each tenant. The inner maps are replaced, never changed. */
  readonly withdrawals: Map<string, ReadonlyMap<string, string>>;
  /** The last of each kind. The inner records are replaced, never changed. */
  readonly changes: Map<string, Readonly<Record<string, Change>>>;

  constructor(original?: Releases) {
    this.changes = new Map(original?.changes);
    this.releases = new Map(original?.releases);
    this.withdrawals = new Map(original?.withdrawals);
  }

  static of({ tools, withdrawn = {}, reserved = {}, earlier = {}, changes = {} }: Omit<Lock, 'lockVersion'>): Releases {
    const state = new Releases();
    for (const [name, tenants] of Object.entries(reserved))
      state.releases.set(name, { ...UNRELEASED, reserved: tenants });
    for (const [id, { tenants, ...pin }] of Object.entries(tools)) {
      const { general, byTenant, reserved } = state.get(nameOf(id));
      const trials = (tenants ?? []).map((tenant) => [tenant, { id, pin }] as const);
      state.releases.set(nameOf(id), {
        general: tenants ? general : { id, pin },
        byTenant: new Map([...byTenant, ...trials]),
        reserved,
      });
    }
    for (const [name, reasons] of Object.entries(withdrawn))
      state.withdrawals.set(name, new Map(Object.entries(reasons)));
    for (const [name, locks] of Object.entries(earlier)) {
      const previous = locks.reduceRight<Release | undefined>(
        (older, lock) => ({ ...Releases.of(lock).get(name), previous: older }),
        undefined,
      );
      state.releases.set(name, { ...state.get(name), previous });
    }
    for (const [name, last] of Object.entries(changes)) state.changes.set(name, last);
    return state;
  }

  get(name: string): Release {
    return this.releases.get(name) ?? UNRELEASED;
  }

  /** The version that a tenant gets. Without a tenant, the one that all others get. */
  versionFor(name: string, tenant?: string): Version | undefined {
    const { general, byTenant } = this.get(name);
    return (tenant !== undefined && byTenant.get(tenant)) || general;
  }

  release(version: Version, tenants: readonly string[] | undefined): void {
    const previous = this.get(nameOf(version.id));
    const trials = (tenants ?? []).map((tenant) => [tenant, version] as const);
    const others = [...previous.byTenant].filter(([, other]) => other.id !== version.id || tenants);
    const general = tenants ? previous.general : version;
    this.releases.set(nameOf(version.id), { general, byTenant: new Map([...others, ...trials]), previous });
  }

  /** Takes a version's pin away. The tool's audience stays with its name. */
  unpin(id: string): void {
    const previous = this.get(nameOf(id));
    const general = previous.general?.id === id ? undefined : previous.general;
    const byTenant = new Map([...previous.byTenant].filter(([, version]) => version.id !== id));
    const reserved = byTenant.size === 0 ? audienceOf(previous) : undefined;
    this.releases.set(nameOf(id), { general, byTenant, reserved, previous });
  }

  /** Undoes the last release. A trial that came from the lock file counts as one. */
  rollback(name: string): void {
    const { previous, general, byTenant } = this.get(name);
    if (!previous && byTenant.size === 0) throw new TypeError(`${quote(name)} has no release to roll back`);
    this.releases.set(name, previous ?? { general, byTenant: new Map() });
  }

  /** Without a reason, it undoes the withdrawal. */
  setWithdrawal(name: string, tenant: string, reason: string | undefined): void {
    const reasons = new Map(this.withdrawals.get(name));
    if (reason === undefined) reasons.delete(tenant);
    else reasons.set(tenant, reason);
    if (reasons.size > 0) this.withdrawals.set(name, reasons);
    else this.withdrawals.delete(name);
  }

  note(name: string, subject: string, change: Change): void {
    this.changes.set(name, { ...this.changes.get(name), [subject]: change });
  }

  /** In order of name. */
  toLock(): Omit<Lock, 'lockVersion' | 'servers'> {
    const releases = sorted(this.releases);
    const withdrawn = sorted(this.withdrawals).map(([name, reasons]) => [name, Object.fromEntries(reasons)] as const);
    const earlier = releases.flatMap(([name, release]) => {
      const locks = predecessorsOf(release).map((each) => pinsOf([[name, each]]));
      return locks.length > 0 ? [[name, locks] as const] : [];
    });
    const { tools, reserved } = pinsOf(releases);
    return {
      tools,
      withdrawn: recordOf(withdrawn),
      reserved,
      earlier: recordOf(earlier),
      changes: recordOf(sorted(this.changes)),
    };
  }
}

function pinsOf(releases: readonly (readonly [string, Release])[]): Pick<Lock, 'tools' | 'reserved'> {
  const tools = releases.flatMap(([, release]) =>
    versionsOf(release).map(({ id, pin: { definition, ...rest } }) => {
      const trials = [...release.byTenant].filter(([, version]) => version.id === id).map(([tenant]) => tenant);
      return [id, { ...rest, tenants: id === release.general?.id ? undefined : trials.sort(), definition }] as const;
    }),
  );
  const reserved = releases.flatMap(([name, release]): [string, string[]][] =>
    release.reserved ? [[name, [...release.reserved]]] : [],
  );
  return { tools: Object.fromEntries(tools), reserved: recordOf(reserved) };
}

/** The time before a tool's first release is left out, since it would double the entries of every new lock. */
function predecessorsOf({ previous }: Release, most = STORED_ROLLBACKS): Release[] {
  return previous && previous !== UNRELEASED && most > 0 ? [previous, ...predecessorsOf(previous, most - 1)] : [];
}

function recordOf<Value>(entries: readonly (readonly [string, Value])[]): Record<string, Value> | undefined {
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function sorted<Value>(byName: ReadonlyMap<string, Value>): [string, Value][] {
  return [...byName].sort(([a], [b]) => (a < b ? -1 : 1));
}

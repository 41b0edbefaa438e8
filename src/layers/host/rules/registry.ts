// What the servers offer, held against the lock: what is served, and what is held back.
import { quote } from '../../../extend.ts';
import { listedName } from '../names.ts';
import { ALL_TENANTS } from '../party.ts';
import type { Backend } from '../servers/backend.ts';
import type { Catalog, Entry, ToolVersion } from '../servers/catalog.ts';
import { type Lock, nameOf } from './lock.ts';
import { isPinnedAs, type Pinned, pinnableIn, pinOfEntry, pinsForLock, pinsOfLock, placeOf } from './pins.ts';
import { Releases, type Version, versionsOf } from './releases.ts';

/** A withdrawal, with the tools that its server had at that time. */
interface Precedent {
  readonly tool: ToolVersion;
  readonly tenant: string;
  readonly siblings: ReadonlySet<string>;
}

export class Registry {
  readonly backends: ReadonlyMap<string, Backend>;
  tools = new Releases();
  /** The other pins, by their place. Absent without a lock, and with one of version 1. */
  pins: Map<string, Pinned> | undefined;
  isLocked = false;
  /** The server of the host's own tools, which need no pin. */
  local: Backend | undefined;
  #precedents: Precedent[] = [];

  constructor(backends: ReadonlyMap<string, Backend>) {
    this.backends = backends;
  }

  /** From now on only what is pinned is served. */
  useLock(lock: Lock): void {
    this.isLocked = true;
    this.tools = Releases.of(lock);
    this.pins = lock.lockVersion === 1 ? undefined : pinsOfLock(lock);
  }

  /** Whether this is the version of its tool that a tenant gets. Without a tenant, the one that all others get. */
  isReleased(tool: ToolVersion, tenant?: string): boolean {
    const version = this.tools.versionFor(tool.name, tenant);
    if (version) return version.id === tool.id;
    return tool.server === tool.family && (!this.isLocked || tool.server === this.local?.name);
  }

  /** Whether a prompt, a resource or a server's instructions are as pinned, or need no pin. */
  isServed(entry: Entry): boolean {
    return !this.pins || !this.needsPin(entry) || isPinnedAs(this.pins.get(placeOf(entry)), entry);
  }

  needsPin({ kind, server }: Pick<Entry, 'kind' | 'server'>): boolean {
    return !this.backends.get(server)?.settings.unpinned?.some((each) => each === kind);
  }

  /** The reason for which a tool is withdrawn from a tenant. One that came as a withdrawn one went may be the same. */
  withdrawalOf(tool: Entry, tenant: string, catalog: Catalog): string | undefined {
    const reasonFor = ({ name }: Entry) => {
      const reasons = this.tools.withdrawals.get(name);
      return reasons?.get(tenant) ?? reasons?.get(ALL_TENANTS);
    };
    const renamed = this.#precedents.find(
      ({ tool: gone, tenant: from, siblings }) =>
        (from === tenant || from === ALL_TENANTS) &&
        gone.server === tool.server &&
        !siblings.has(tool.name) &&
        !catalog.toolsByName.has(gone.listedName) &&
        reasonFor(gone),
    );
    return reasonFor(tool) ?? (renamed && reasonFor(renamed.tool));
  }

  withdraw(name: string, tenant: string, reason: string): void {
    const offered = this.offered();
    const siblings = new Set(offered.map((tool) => tool.name));
    const others = this.#precedents.filter((each) => each.tool.name !== name || each.tenant !== tenant);
    this.#precedents = [
      ...others,
      ...offered.filter((tool) => tool.name === name).map((tool) => ({ tool, tenant, siblings })),
    ];
    this.tools.setWithdrawal(name, tenant, reason);
  }

  /** Each version of a tool that any connection has listed. */
  offered(): ToolVersion[] {
    const connections = [...this.backends.values()].flatMap(({ pool }) => pool.all());
    return [...new Map(connections.flatMap(({ catalog }) => catalog.tools.map((tool) => [tool.id, tool]))).values()];
  }

  /** Throws unless a server offers this `name@version`. */
  find(id: string): ToolVersion {
    const tool = this.offered().find((each) => each.id === id);
    if (!tool) throw new TypeError(`No server offers ${quote(id, 200)}. Give a name@version from drift() or lock()`);
    return tool;
  }

  /** The full name of the tool that goes by a name. Throws unless it is offered, pinned or withdrawn. */
  fullName(name: string): string {
    const catalogs = [...this.backends.values()].flatMap(({ pool }) => pool.all().map(({ catalog }) => catalog));
    const tool = catalogs.find(({ toolsByName }) => toolsByName.has(name))?.toolsByName.get(name);
    if (tool) return tool.name;
    if (this.tools.releases.has(name) || this.tools.withdrawals.has(name)) return name;
    // Its server may be down, or not started at all.
    const pinned = this.pinnedVersions().find(({ pin: { server, definition } }) => {
      const family = this.backends.get(server)?.family;
      const chosen = family?.settings.tools?.[definition.name]?.name;
      return family && name === (chosen ?? listedName(family.prefix, definition.name));
    });
    if (pinned) return pinned.name;
    throw new TypeError(`There is no tool ${quote(name)}`);
  }

  versionOf({ id, server, marks: { owner, risk, domain }, definition }: ToolVersion): Version {
    const serverVersion = this.backends.get(server)?.first.version ?? '';
    return { id, pin: { server, serverVersion, owner, risk, domain, definition } };
  }

  /** What the servers' first connections list that needs a pin. A caller's own connection may list that caller's data. */
  pinnable(): Entry[] {
    return [...this.backends.values()]
      .flatMap(({ first }) => pinnableIn(first.catalog))
      .filter((entry) => this.needsPin(entry));
  }

  /** Without a lock in use, it pins all that is served now. */
  toLock(): Lock {
    const tools = new Releases(this.tools);
    const unpinned = this.isLocked ? [] : this.offered().filter(({ server }) => server !== this.local?.name);
    for (const tool of unpinned) {
      if (!tools.get(tool.name).general && this.isReleased(tool)) tools.release(this.versionOf(tool), undefined);
    }
    const pins = this.isLocked ? this.pins?.values() : this.pinnable().map(pinOfEntry);
    const { tools: pinned, ...restrictions } = tools.toLock();
    return JSON.parse(
      JSON.stringify({ lockVersion: pins ? 2 : 1, tools: pinned, servers: pins && pinsForLock(pins), ...restrictions }),
    );
  }

  /** Every version of a tool that is pinned, with the tool's name. */
  pinnedVersions(): (Version & { name: string })[] {
    return [...this.tools.releases.values()]
      .flatMap(versionsOf)
      .map((version) => ({ ...version, name: nameOf(version.id) }));
  }
}

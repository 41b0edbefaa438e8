// The tools of all servers under their full names: what each server offers, and which version is released to whom.

import { quote } from '../../extend.ts';
import type { Tool } from '../../index.ts';
import type { Backend, BackendOwner } from './backend.ts';
import { pinOf, type ToolVersion, toolFault, toolVersion } from './entries.ts';
import { type Lock, nameOf, type Pin } from './lock.ts';
import { type Difference, describeDifference, differences } from './values.ts';

/** A way in which the servers and the lock disagree. */
export interface Drift {
  /** `marks` is a changed owner, risk or domain. `alternative` is a second server's implementation, and no fault. */
  readonly kind: 'new' | 'changed' | 'removed' | 'marks' | 'alternative';
  readonly name: string;
  /** The `name@version` of the candidate, or else of the pin. */
  readonly id: string;
  readonly server: string;
  readonly differences: readonly Difference[];
}

interface Pinned {
  readonly id: string;
  readonly pin: Pin;
}

/** Who gets which version. It is replaced, never changed, so a rollback has the one before. */
interface Release {
  readonly general: Pinned | undefined;
  readonly byTenant: ReadonlyMap<string, Pinned>;
  readonly previous?: Release;
}

/** All that is known under one name. */
export interface Slot {
  readonly offered: Map<Backend, ToolVersion>;
  readonly withdrawn: Map<string, string>;
  release: Release;
}

const REPORTED_DIFFERENCES = 5;

/** A drift as lines that are safe to print. */
export function describeDrift({ kind, id, server, differences }: Drift, maxDifferences = Infinity): string {
  const lines = differences.slice(0, maxDifferences).map(describeDifference);
  if (differences.length > maxDifferences) lines.push(`and ${differences.length - maxDifferences} more`);
  return [`${kind}: ${quote(id, 200)} on ${server}`, ...lines].join('\n  ');
}

export class Registry {
  readonly slots = new Map<string, Slot>();
  /** Names that two servers claim, each as a sentence. */
  readonly collisions = new Set<string>();
  readonly #backends: ReadonlyMap<string, Backend>;
  readonly #tell: BackendOwner['tell'];
  readonly #namesOf = new Map<Backend, string[]>();
  /** Whether a server is the host's own, whose tools need no pin. */
  readonly #isLocal: (backend: Backend) => boolean;
  #isLocked = false;

  constructor(
    backends: ReadonlyMap<string, Backend>,
    tell: BackendOwner['tell'],
    isLocal: (backend: Backend) => boolean,
  ) {
    this.#isLocal = isLocal;
    this.#backends = backends;
    this.#tell = tell;
  }

  /** From now on only pinned tools are offered. */
  useLock({ tools, withdrawn = {} }: Lock): void {
    this.#isLocked = true;
    for (const [id, { tenants, ...pin }] of Object.entries(tools)) {
      const slot = this.#slot(nameOf(id));
      const { general, byTenant } = slot.release;
      const trials = (tenants ?? []).map((tenant) => [tenant, { id, pin }] as const);
      slot.release = { general: tenants ? general : { id, pin }, byTenant: new Map([...byTenant, ...trials]) };
    }
    for (const [name, reasons] of Object.entries(withdrawn)) {
      for (const [tenant, reason] of Object.entries(reasons)) this.#slot(name).withdrawn.set(tenant, reason);
    }
  }

  /** Takes in what a server lists now. Calls in flight keep the version that they have. */
  update(backend: Backend): void {
    const primary = this.#backends.get(backend.settings.implements ?? backend.name) as Backend;
    const before = new Map(this.#namesOf.get(backend)?.map((name) => [name, this.#slot(name)]));
    const names = new Set<string>();
    const listed = new Map<unknown, number>();
    for (const { name } of backend.offer.tools) listed.set(name, (listed.get(name) ?? 0) + 1);
    for (const definition of backend.offer.tools as Tool[]) {
      const name = `${primary.name}_${definition.name}`;
      // Which of the two the server would run is not known, so one could hide behind the other's pin.
      const fault = listed.get(definition.name) === 1 ? toolFault(definition) : 'its server lists that name twice';
      if (fault) {
        this.#tell('fault', `${quote(name)} is left out: ${fault}`, backend.name);
        continue;
      }
      const known = this.slots.get(name);
      const tool = toolVersion(backend, primary, definition, known && pinsOf(known)[0]?.pin);
      const isUnwanted = [primary, backend].some(({ settings }) => settings.only?.includes(definition.name) === false);
      if (tool.marks.disabled || isUnwanted) continue;
      const slot = this.#slot(name);
      const rival = [...slot.offered.values()].find(({ family }) => family !== tool.family)?.family;
      if (rival) {
        const message = `${quote(name)} is the name of a tool of ${rival} and of one of ${tool.family}. Rename a server`;
        if (!this.collisions.has(message)) this.#tell('collision', message, backend.name);
        this.collisions.add(message);
        continue;
      }
      names.add(name);
      if (slot.offered.get(backend)?.id === tool.id) continue;
      slot.offered.set(backend, tool);
      const drift = this.#driftOf(slot, tool);
      if (drift && drift.kind !== 'marks')
        this.#tell('candidate', `Held back, ${describeDrift(drift, REPORTED_DIFFERENCES)}`, backend.name);
    }
    for (const [name, slot] of before) {
      if (!names.has(name)) slot.offered.delete(backend);
      if (slot.offered.size + slot.withdrawn.size + pinsOf(slot).length === 0) this.slots.delete(name);
    }
    // A misspelt name would leave the tool that was meant without its domain or its approval.
    const unmatched = Object.keys(backend.settings.tools ?? {}).filter((name) => !listed.has(name));
    if (unmatched.length > 0 && !this.#isLocal(backend)) {
      this.#tell(
        'fault',
        `${backend.name} has marks for tools that it does not list: ${quote(unmatched)}`,
        backend.name,
      );
    }
    this.#namesOf.set(backend, [...names]);
  }

  /** The version that a tenant gets, if a server still offers it. Without a tenant, the one that all others get. */
  released({ release, offered }: Slot, tenant?: string): ToolVersion | undefined {
    const pinned = (tenant !== undefined && release.byTenant.get(tenant)) || release.general;
    for (const tool of offered.values()) {
      const { backend } = tool;
      if (pinned ? tool.id === pinned.id : backend.name === tool.family && (!this.#isLocked || this.#isLocal(backend)))
        return tool;
    }
    return undefined;
  }

  /** Throws unless a server offers this `name@version`. */
  find(id: string): ToolVersion {
    const tool = [...(this.slots.get(nameOf(id))?.offered.values() ?? [])].find((each) => each.id === id);
    if (!tool) throw new TypeError(`No server offers ${quote(id, 200)}. Give a name@version from drift() or lock()`);
    return tool;
  }

  require(name: string): Slot {
    const slot = this.slots.get(name);
    if (!slot) throw new TypeError(`There is no tool ${quote(name)}`);
    return slot;
  }

  release(id: string, tenants: readonly string[] | undefined): void {
    const pinned = { id, pin: pinOf(this.find(id)) };
    const slot = this.require(nameOf(id));
    const previous = slot.release;
    const trials = tenants ? tenants.map((tenant) => [tenant, pinned] as const) : [];
    const others = [...previous.byTenant].filter(([, other]) => other.id !== id || tenants);
    slot.release = {
      general: tenants ? previous.general : pinned,
      byTenant: new Map([...others, ...trials]),
      previous,
    };
  }

  /** Undoes the last release. A trial that came from the lock file counts as one. */
  rollback(name: string): void {
    const slot = this.require(name);
    const { previous, general, byTenant } = slot.release;
    if (!previous && byTenant.size === 0) throw new TypeError(`${quote(name)} has no release to roll back`);
    slot.release = previous ?? { general, byTenant: new Map() };
  }

  /** Makes the lock agree with the servers on one point. */
  accept({ kind, name, id }: Drift): void {
    const slot = this.require(name);
    const previous = slot.release;
    const trials = [...previous.byTenant];
    const tenants = trials.filter(([, pinned]) => pinned.id === id).map(([tenant]) => tenant);
    if (kind !== 'removed') this.release(id, tenants.length > 0 ? tenants : undefined);
    else {
      const general = previous.general?.id === id ? undefined : previous.general;
      slot.release = { general, byTenant: new Map(trials.filter(([, pinned]) => pinned.id !== id)), previous };
    }
  }

  drift(): Drift[] {
    return [...this.slots].flatMap(([name, slot]) => {
      const found = [...slot.offered.values()].flatMap((tool) => this.#driftOf(slot, tool) ?? []);
      for (const { id, pin } of pinsOf(slot)) {
        const backend = this.#backends.get(pin.server);
        const now = backend && slot.offered.get(backend);
        // Nothing is known of a server that has not been up. A changed general release is reported as that.
        const isGone = !backend || (backend.version !== undefined && now?.id !== id);
        const isReplaced =
          id === slot.release.general?.id &&
          found.some(({ kind, server }) => kind === 'changed' && server === pin.server);
        if (isGone && !isReplaced) found.push({ kind: 'removed', name, id, server: pin.server, differences: [] });
      }
      return found;
    });
  }

  /** The releases as they stand, in order of name. */
  toLock(): Pick<Lock, 'tools' | 'withdrawn'> {
    const tools: [string, Pin][] = [];
    const withdrawn: [string, Record<string, string>][] = [];
    for (const [name, slot] of [...this.slots].sort(([a], [b]) => (a < b ? -1 : 1))) {
      const { general, byTenant } = slot.release;
      const unpinned = general ? undefined : this.released(slot);
      if (unpinned && !this.#isLocal(unpinned.backend)) tools.push([unpinned.id, pinOf(unpinned)]);
      for (const {
        id,
        pin: { definition, ...rest },
      } of pinsOf(slot)) {
        if (id === unpinned?.id) continue;
        const tenants =
          id === general?.id
            ? undefined
            : [...byTenant.keys()].filter((tenant) => byTenant.get(tenant)?.id === id).sort();
        tools.push([id, { ...rest, tenants, definition }]);
      }
      if (slot.withdrawn.size > 0) withdrawn.push([name, Object.fromEntries(slot.withdrawn)]);
    }
    return {
      tools: Object.fromEntries(tools),
      withdrawn: withdrawn.length > 0 ? Object.fromEntries(withdrawn) : undefined,
    };
  }

  #slot(name: string): Slot {
    let slot = this.slots.get(name);
    if (!slot) {
      slot = { offered: new Map(), withdrawn: new Map(), release: { general: undefined, byTenant: new Map() } };
      this.slots.set(name, slot);
    }
    return slot;
  }

  #driftOf(slot: Slot, tool: ToolVersion): Drift | undefined {
    const { id, name, definition, backend } = tool;
    const subject = { name, id, server: backend.name };
    const own = pinsOf(slot).find((pinned) => pinned.id === id)?.pin;
    if (own) {
      const marks = ({ owner, risk, domain }: Pin) => ({ owner, risk, domain });
      const changes = differences(marks(own), marks(pinOf(tool)));
      return changes.length > 0 ? { kind: 'marks', ...subject, differences: changes } : undefined;
    }
    const released = this.released(slot);
    if (released === tool) return undefined;
    const { general } = slot.release;
    const reference = general?.pin.definition ?? released?.definition;
    const isInLine = backend.name === (general?.pin.server ?? tool.family);
    const kind = isInLine ? (general ? 'changed' : 'new') : 'alternative';
    return { kind, ...subject, differences: reference ? differences(reference, definition) : [] };
  }
}

/** The pins in force, each once, the general one first. */
export function pinsOf({ release: { general, byTenant } }: Slot): Pinned[] {
  const all = general ? [general, ...byTenant.values()] : [...byTenant.values()];
  return all.filter((pinned, index) => all.findIndex(({ id }) => id === pinned.id) === index);
}

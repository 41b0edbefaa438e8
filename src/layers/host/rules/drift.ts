// The ways in which the servers and the lock disagree, and how the lock is made to agree.
import { approximate, quote } from '../../../extend.ts';
import type { Entry, ToolVersion } from '../servers/catalog.ts';
import { type Difference, describeDifference, differences } from '../values.ts';
import { type Pin, versionOf } from './lock.ts';
import { isPinnedAs, type Pinned, type PinnedKind, pinOfEntry, placeOf } from './pins.ts';
import type { Registry } from './registry.ts';
import { audienceOf, versionsOf } from './releases.ts';

/** A way in which the servers and the lock disagree. */
export interface Drift {
  /** `marks` is a changed owner, risk or domain. `alternative` is a second server's implementation, and no fault. */
  readonly kind: 'new' | 'changed' | 'removed' | 'marks' | 'alternative';
  /** Absent for a tool. */
  readonly of?: PinnedKind;
  readonly name: string;
  /** The `name@version` of the candidate, or else of the pin. */
  readonly id: string;
  readonly server: string;
  readonly differences: readonly Difference[];
  /** The only tenants that accepting it releases it to. */
  readonly tenants?: readonly string[];
  /** Restricted tools that went as this one came. It may be one of them renamed, and so takes over their restrictions. */
  readonly inherits?: readonly string[];
}

/** A drift, with the change that accepts it. */
export interface Finding {
  readonly drift: Drift;
  accept(): void;
}

/** A drift as lines that are safe to print. */
export function describeDrift(
  { kind, of, id, server, differences, tenants, inherits }: Drift,
  maxDifferences = Infinity,
): string {
  const lines = differences.slice(0, maxDifferences).map(describeDifference);
  if (differences.length > maxDifferences) lines.push(`and ${differences.length - maxDifferences} more`);
  if (inherits) lines.push(`restricted like ${quote(inherits, 1000)}, which it may replace`);
  if (tenants) lines.push(`only for ${quote(tenants, 1000)}`);
  return [`${kind}${of ? ` in ${of}` : ''}: ${quote(id, 200)} on ${server}`, ...lines].join('\n  ');
}

/** In the order in which they are to be accepted: a pin goes last, since what replaces it takes over its audience. */
export function findDrift(registry: Registry): Finding[] {
  const offered = registry.offered();
  const ids = new Set(offered.map(({ id }) => id));
  const names = new Set(offered.map(({ name }) => name));
  const gone = registry.pinnedVersions().filter(({ id, pin }) => {
    const backend = registry.backends.get(pin.server);
    const mayBeAbsent =
      backend?.settings.tools?.[pin.definition.name]?.optional &&
      !names.has(`${backend.family.name}_${pin.definition.name}`);
    return !backend || (backend.isSurveyed && !ids.has(id) && !mayBeAbsent);
  });
  const { tools } = registry;
  const restricted = gone.filter(
    ({ name }) => !names.has(name) && (tools.withdrawals.has(name) || audienceOf(tools.get(name))),
  );
  const candidates = offered.flatMap((tool) => {
    const predecessors = new Set(restricted.filter(({ pin }) => pin.server === tool.server).map(({ name }) => name));
    return driftOfTool(registry, tool, [...predecessors]) ?? [];
  });
  const isReplaced = ({ id, name, pin }: (typeof gone)[number]) =>
    (tools.get(name).general?.id ?? id) === id &&
    candidates.some(({ drift }) => drift.kind === 'changed' && drift.name === name && drift.server === pin.server);
  const removals = gone
    .filter((version) => !isReplaced(version))
    .map(
      ({ id, name, pin }): Finding => ({
        drift: { kind: 'removed', name, id, server: pin.server, differences: [] },
        accept: () => registry.tools.unpin(id),
      }),
    );
  return [...candidates, ...removals, ...driftOfPins(registry)];
}

export function driftOfTool(
  registry: Registry,
  tool: ToolVersion,
  predecessors: readonly string[] = [],
): Finding | undefined {
  const { id, name, server } = tool;
  const release = registry.tools.get(name);
  const versions = versionsOf(release);
  const own = versions.find((version) => version.id === id);
  const finding = (
    kind: Drift['kind'],
    found: Difference[],
    tenants?: readonly string[],
    inherits?: readonly string[],
  ): Finding => ({
    drift: {
      kind,
      name,
      id,
      server,
      differences: found,
      ...(tenants && { tenants }),
      ...(inherits?.length && { inherits }),
    },
    accept() {
      const { tools } = registry;
      // No tenant at all may be left, where the tools that it may replace had different ones.
      if (tenants?.length === 0) tools.releases.set(name, { ...release, reserved: [], previous: release });
      else tools.release(registry.versionOf(tool), tenants);
      for (const [tenant, reason] of (inherits ?? []).flatMap((each) => [...(tools.withdrawals.get(each) ?? [])])) {
        tools.setWithdrawal(name, tenant, reason);
      }
    },
  });
  const tenantsOn = (isTheirs: (pin: Pin, pinned: string) => boolean) =>
    [...release.byTenant].filter(([, version]) => isTheirs(version.pin, version.id)).map(([tenant]) => tenant);

  if (own) {
    const marks = ({ owner, risk, domain }: Pin) => ({ owner, risk, domain });
    const changes = differences(marks(own.pin), marks(registry.versionOf(tool).pin));
    const tenants = own === release.general ? undefined : tenantsOn((_, pinned) => pinned === id);
    return changes.length > 0 ? finding('marks', changes, tenants) : undefined;
  }
  if (registry.isReleased(tool)) return undefined;
  const against = (reference: object | undefined) =>
    reference ? differences(approximate(reference), approximate(tool.definition)) : [];
  const earlier = release.general ?? versions.find(({ pin }) => pin.server === server);
  if (server !== (earlier?.pin.server ?? tool.family)) {
    const primary = registry.backends.get(tool.family)?.first.catalog.toolsByName.get(tool.listedName);
    return finding('alternative', against(earlier?.pin.definition ?? primary?.definition));
  }
  if (earlier)
    return finding(
      'changed',
      against(earlier.pin.definition),
      release.general ? undefined : tenantsOn((pin) => pin.server === server),
    );
  const audiences = [name, ...predecessors]
    .map((each) => audienceOf(registry.tools.get(each)))
    .filter((each) => each !== undefined);
  const tenants = audiences[0]?.filter((tenant) => audiences.every((audience) => audience.includes(tenant)));
  return finding('new', [], tenants, predecessors);
}

function driftOfPins(registry: Registry): Finding[] {
  const { pins, backends } = registry;
  if (!pins) return [];
  const entries = registry.pinnable();
  const places = new Set(entries.map(placeOf));
  const isGone = (pin: Pinned) => !places.has(placeOf(pin)) && (backends.get(pin.server)?.isSurveyed ?? true);
  const removals = [...pins.values()].filter(isGone).map((pin) => ({
    drift: driftOfPin('removed', pin, []),
    accept: () => void registry.pins?.delete(placeOf(pin)),
  }));
  return [...entries.flatMap((entry) => driftOfEntry(registry, entry) ?? []), ...removals];
}

export function driftOfEntry(registry: Registry, entry: Entry): Finding | undefined {
  const pinned = registry.pins?.get(placeOf(entry));
  if (!registry.pins || !registry.needsPin(entry) || isPinnedAs(pinned, entry)) return undefined;
  const pin = approximate(pinOfEntry(entry));
  return {
    drift: pinned
      ? driftOfPin('changed', pin, differences(pinned.definition, pin.definition))
      : driftOfPin('new', pin, []),
    accept: () => void registry.pins?.set(placeOf(pin), pin),
  };
}

function driftOfPin(kind: Drift['kind'], { kind: of, server, key, definition }: Pinned, found: Difference[]): Drift {
  const name = `${server}_${of === 'instructions' ? of : typeof definition.name === 'string' ? definition.name : key}`;
  return { kind, of, name, id: `${name}@${versionOf(server, definition)}`, server, differences: found };
}

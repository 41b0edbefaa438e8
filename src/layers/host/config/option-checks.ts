// What a host's options must be, whether they come from code or from a file.

import { isObject, quote } from '../../../extend.ts';
import type { JsonObject } from '../../../index.ts';
import type { Marks } from '../marks.ts';
import { LISTED_NAME, type ServerNames, serverNames, splitName } from '../names.ts';
import { placeholderMistake } from '../servers/placeholders.ts';
import { FLAG, fields, listOf, type Mistake, mapOf, mistakesIn, type Path, POSITIVE, RISK, TEXT } from './mistakes.ts';
import { DEFAULT_LIMITS, type HostOptions, LOCAL } from './options.ts';

const MARKS = {
  owner: TEXT,
  risk: RISK,
  domain: TEXT,
  readOnly: FLAG,
  idempotent: FLAG,
  approval: FLAG,
  disabled: FLAG,
  checkArguments: FLAG,
  degradation: { enum: ['failover', 'suggest', 'stop'] },
  replacement: TEXT,
};

/** The settings of a server that are plain data. */
export function serverFields(): JsonObject {
  const tools = mapOf(fields({ ...MARKS, name: { type: 'string', pattern: LISTED_NAME.source }, optional: FLAG }));
  return {
    ...MARKS,
    tools,
    isolation: { enum: ['caller', 'tenant', 'shared'] },
    prefix: { type: 'string', pattern: '^[\\w-]{0,40}$' },
    unpinned: listOf({ enum: ['prompts', 'resources', 'instructions'] }),
    only: listOf(TEXT),
    implements: TEXT,
    concurrency: POSITIVE,
    timeout: POSITIVE,
    roots: FLAG,
  };
}

/** The options of a host that are plain data, but for its servers. */
export function hostFields(): JsonObject {
  const limits = Object.keys(DEFAULT_LIMITS).map((name) => [name, { type: 'number', minimum: 0 }]);
  return {
    tenants: mapOf(fields({ allow: listOf(TEXT), domains: listOf(TEXT), concurrency: POSITIVE }, 'allow')),
    auditValues: FLAG,
    limits: fields(Object.fromEntries(limits)),
  };
}

/** What is wrong with the marks of one tool. */
function marksMistake({ degradation, readOnly, replacement }: Marks): string | undefined {
  if (degradation !== 'failover') return undefined;
  if (!readOnly) return 'only a tool that is marked readOnly may fail over';
  return replacement === undefined ? 'needs a replacement to fail over to' : undefined;
}

/** The names of the servers that tools are named after, with that of the host's own tools. */
export function familiesOf({ servers = {} }: HostOptions): ServerNames[] {
  const names = [...new Set([...Object.keys(servers), LOCAL])];
  return names
    .filter((name) => servers[name]?.implements === undefined)
    .map((name) => serverNames(name, servers[name]?.prefix, names));
}

/** The tools that the operator has given a name, by that name: the server of each, and its own name there. */
export function chosenNamesOf({ servers = {} }: HostOptions): Map<string, { server: string; rest: string }> {
  const chosen = Object.entries(servers).flatMap(([server, { tools = {}, implements: primary }]) =>
    Object.entries(tools).flatMap(([rest, { name }]) =>
      name ? [[name, { server: primary ?? server, rest }] as const] : [],
    ),
  );
  return new Map(chosen);
}

/** Everything that is wrong with a host's options. */
export function optionMistakes(options: HostOptions): Mistake[] {
  const servers = mapOf(fields({ ...serverFields(), target: {}, client: {} }, 'target'));
  const code = { lock: {}, audit: {}, artifacts: {}, policy: {}, approve: {}, onEvent: {}, onError: {}, info: {} };
  const mistakes = mistakesIn(asData(options), fields({ ...hostFields(), ...code, servers }));
  if (mistakes.length > 0) return mistakes;

  const add = (message: string | false | undefined, ...path: Path) => message && mistakes.push({ path, message });
  const settingsOf = new Map(Object.entries(options.servers ?? {}));
  const isPrimary = (name: string) => settingsOf.has(name) && settingsOf.get(name)?.implements === undefined;
  const families = familiesOf(options);
  const chosenNames = chosenNamesOf(options);
  const unowned = (name: string | undefined) =>
    name !== undefined &&
    !splitName(name, families) &&
    !chosenNames.has(name) &&
    `${quote(name)} does not start with one of ${families.map((each) => `${each.name}_`).join(', ')}`;
  for (const [name, settings] of settingsOf) {
    const at = ['servers', name];
    const { implements: primary, tools = {} } = settings;
    add(!/^[^\p{C}*]+$/u.test(name) && 'a name must not be empty, or have a "*" or a control character', ...at);
    add(placeholderMistake(settings.target, settings.isolation), ...at);
    add(primary !== undefined && !isPrimary(primary) && 'must name a server that implements none', ...at, 'implements');
    add(marksMistake(settings) || unowned(settings.replacement), ...at);
    for (const [tool, marks] of Object.entries(tools)) {
      const rival = marks.name === undefined ? undefined : chosenNames.get(marks.name);
      const isRepeat = rival && (rival.server !== name || rival.rest !== tool);
      add(isRepeat && `${rival.server} has a tool of that name`, ...at, 'tools', tool, 'name');
      add(marksMistake({ ...settings, ...marks }) || unowned(marks.replacement), ...at, 'tools', tool);
    }
  }
  for (const [tenant, { allow }] of Object.entries(options.tenants ?? {})) {
    for (const [index, pattern] of allow.entries()) {
      const misplacedStar = pattern.slice(0, -1).includes('*') && 'may have a "*" only at its end';
      add(misplacedStar || (pattern !== '*' && unowned(pattern)), 'tenants', tenant, 'allow', index);
    }
  }
  return mistakes;
}

/** A copy that a schema can check: no `undefined`, no `Infinity`, and nothing of a target or a store. */
function asData(options: HostOptions): unknown {
  const opaque = new Set<unknown>([options.lock, options.artifacts]);
  for (const settings of Object.values(options.servers ?? {})) opaque.add(settings?.target);
  const simplify = (_: string, value: unknown) => {
    if (typeof value === 'function' || (isObject(value) && opaque.has(value))) return {};
    return value === Infinity ? Number.MAX_VALUE : value;
  };
  return JSON.parse(JSON.stringify(options, simplify));
}

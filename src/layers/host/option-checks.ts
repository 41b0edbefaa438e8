// What a host's options must be, whether they come from code or from a file.

import { isObject, quote } from '../../extend.ts';
import { type JsonObject, validator } from '../../index.ts';
import { DEFAULT_LIMITS, type HostOptions, LOCAL, type Marks } from './options.ts';
import { serverOfName } from './policy.ts';

export type Path = readonly (string | number)[];

/** A mistake, and where in a value it is. */
export interface Mistake {
  readonly path: Path;
  readonly message: string;
}

export const TEXT = { type: 'string', minLength: 1 };
export const FLAG = { type: 'boolean' };
export const RISK = { enum: ['low', 'medium', 'high'] };
const POSITIVE = { type: 'number', minimum: 1 };

export const listOf = (items: object): JsonObject => ({ type: 'array', items });
export const mapOf = (values: object): JsonObject => ({ type: 'object', additionalProperties: values });

/** An object with these fields and no others, since a misspelt rule would otherwise be ignored in silence. */
export function fields(properties: object, ...required: string[]): JsonObject {
  return { type: 'object', properties, required, additionalProperties: false };
}

const MARKS = {
  owner: TEXT,
  risk: RISK,
  domain: TEXT,
  readOnly: FLAG,
  idempotent: FLAG,
  approval: FLAG,
  disabled: FLAG,
  degradation: { enum: ['failover', 'suggest', 'stop'] },
  replacement: TEXT,
};

/** The settings of a server that are plain data. */
export function serverFields(): JsonObject {
  const tools = mapOf(fields(MARKS));
  return {
    ...MARKS,
    tools,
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

/** The ways in which a value breaks a schema. */
export function mistakesIn(value: unknown, schema: JsonObject): Mistake[] {
  const issues = validator.compile(schema)(value) ?? [];
  return issues.map(({ path = [], message }) => ({ path: path as Path, message }));
}

/** What is wrong with the marks of one tool. */
function marksMistake({ degradation, readOnly, replacement }: Marks): string | undefined {
  if (degradation !== 'failover') return undefined;
  if (!readOnly) return 'only a tool that is marked readOnly may fail over';
  return replacement === undefined ? 'needs a replacement to fail over to' : undefined;
}

/** Everything that is wrong with a host's options. */
export function optionMistakes(options: HostOptions): Mistake[] {
  const servers = mapOf(fields({ ...serverFields(), target: {}, client: {} }, 'target'));
  const code = { lock: {}, audit: {}, artifacts: {}, policy: {}, approve: {}, onEvent: {}, info: {} };
  const mistakes = mistakesIn(asData(options), fields({ ...hostFields(), ...code, servers }));
  if (mistakes.length > 0) return mistakes;

  const add = (message: string | false | undefined, ...path: Path) => message && mistakes.push({ path, message });
  const settingsOf = new Map(Object.entries(options.servers ?? {}));
  const isPrimary = (name: string) => settingsOf.has(name) && settingsOf.get(name)?.implements === undefined;
  const names = [...new Set([...[...settingsOf.keys()].filter(isPrimary), LOCAL])];
  const unowned = (name: string | undefined) =>
    name !== undefined &&
    !serverOfName(name, names) &&
    `${quote(name)} does not start with one of ${names.map((each) => `${each}_`).join(', ')}`;
  for (const [name, settings] of settingsOf) {
    const at = ['servers', name];
    const { implements: primary, tools = {} } = settings;
    add(!/^[\w.-]+$/.test(name) && 'a name has only letters, digits, "_", "-" and "."', ...at);
    add(primary !== undefined && !isPrimary(primary) && 'must name a server that implements none', ...at, 'implements');
    add(marksMistake(settings) || unowned(settings.replacement), ...at);
    for (const [tool, marks] of Object.entries(tools)) {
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

// What a host's options must be, whether they come from code or from a file.

import { isObject, quote } from '../../../extend.ts';
import type { JsonObject } from '../../../index.ts';
import type { Marks } from '../marks.ts';
import { LISTED_NAME, type ServerNames, serverNames, splitName } from '../names.ts';
import { ALL_TENANTS } from '../party.ts';
import { placeholderMistake } from '../servers/placeholders.ts';
import { FLAG, fields, listOf, type Mistake, mapOf, mistakesIn, type Path, POSITIVE, RISK, TEXT } from './mistakes.ts';
import {
  DEFAULT_LIMITS,
  type Grant,
  type HostOptions,
  LOCAL,
  type QuotaSettings,
  type ServerSettings,
} from './options.ts';

const AMOUNT = { type: 'integer', minimum: 0, maximum: Number.MAX_SAFE_INTEGER };
const MARKS = {
  owner: TEXT,
  risk: RISK,
  domain: TEXT,
  readOnly: FLAG,
  idempotent: FLAG,
  approval: FLAG,
  disabled: FLAG,
  checkArguments: FLAG,
  cost: AMOUNT,
  redact: listOf(TEXT),
  degradation: { enum: ['failover', 'suggest', 'stop'] },
  replacement: TEXT,
};

const CREDENTIALS = fields({
  ...Object.fromEntries(['issuer', 'clientId', 'clientSecret', 'publishedIssuer', 'store'].map((key) => [key, TEXT])),
  ...Object.fromEntries(['scopes', 'exactScopes', 'trustedOrigins'].map((key) => [key, listOf(TEXT)])),
  authMethod: { enum: ['client_secret_basic', 'client_secret_post'] },
  sendResource: FLAG,
  authorizationParameters: mapOf({ type: 'string' }),
  signIn: { const: true },
});

function quotaFields(): JsonObject {
  const scope = { names: { ...listOf(TEXT), minItems: 1 }, each: listOf({ enum: ['tenant', 'caller', 'tool'] }) };
  return {
    rateLimits: listOf(
      fields(
        { ...scope, calls: { ...AMOUNT, minimum: 1 }, per: { enum: ['second', 'minute', 'hour'] } },
        'calls',
        'per',
      ),
    ),
    budgets: listOf(fields({ ...scope, cost: AMOUNT, per: { enum: ['day', 'week', 'month'] } }, 'cost', 'per')),
  };
}

/** The settings of a server that are plain data. */
export function serverFields(): JsonObject {
  const tools = mapOf(fields({ ...MARKS, name: { type: 'string', pattern: LISTED_NAME.source }, optional: FLAG }));
  return {
    ...MARKS,
    tools,
    auth: CREDENTIALS,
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
  const grant = { ...fields({ name: TEXT, reviewBy: TEXT }, 'name', 'reviewBy'), ...TEXT, type: ['string', 'object'] };
  const tenant = {
    ...quotaFields(),
    allow: listOf(grant),
    deny: listOf(TEXT),
    domains: listOf(TEXT),
    concurrency: POSITIVE,
    reviewBy: TEXT,
    redact: listOf(TEXT),
  };
  return {
    ...quotaFields(),
    tenants: mapOf(fields(tenant, 'allow')),
    auditValues: FLAG,
    auditRedact: listOf(TEXT),
    spending: TEXT,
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

export function patternOf(grant: string | Grant): string {
  return typeof grant === 'string' ? grant : grant.name;
}

/** The patterns of deny lists, rate limits and budgets, where a slip would let more through. */
export function restrictivePatterns(options: HostOptions): { pattern: string; path: Path }[] {
  const placed = (patterns: readonly string[] = [], ...path: Path) =>
    patterns.map((pattern, index) => ({ pattern, path: [...path, index] }));
  const ofQuotas = (settings: QuotaSettings, ...path: Path) =>
    (['rateLimits', 'budgets'] as const).flatMap((kind) =>
      (settings[kind] ?? []).flatMap(({ names }, index) => placed(names, ...path, kind, index, 'names')),
    );
  const ofTenants = Object.entries(options.tenants ?? {}).flatMap(([name, tenant]) => [
    ...placed(tenant.deny, 'tenants', name, 'deny'),
    ...ofQuotas(tenant, 'tenants', name),
  ]);
  return [...ofQuotas(options), ...ofTenants];
}

function dateMistake(date: string | undefined): string | undefined {
  const isDay = date === undefined || new Date(`${date}T00:00:00Z`).toJSON()?.slice(0, 10) === date;
  return isDay ? undefined : 'must be a day of the calendar, written as YYYY-MM-DD';
}

export function credentialsMistake({ auth, target }: ServerSettings): string | undefined {
  if (!auth) return undefined;
  if (!isObject(target) || !('url' in target)) return 'is only for a server with a "url"';
  if (Object.keys(target.headers ?? {}).some((name) => name.toLowerCase() === 'authorization'))
    return 'cannot stand beside an Authorization header';
  if ('signIn' in auth) {
    const stray = Object.keys(auth).find((key) => key !== 'signIn' && key !== 'store');
    return stray && `${quote(stray)} does not go with "signIn"`;
  }
  if ('store' in auth) return '"store" goes only with "signIn": true';
  if (!auth.issuer || !auth.clientId || !auth.clientSecret)
    return 'needs "issuer", "clientId" and "clientSecret", or else "signIn": true';
  return URL.canParse(auth.issuer) ? undefined : 'its "issuer" must be a URL';
}

/** Everything that is wrong with a host's options. */
export function optionMistakes(options: HostOptions): Mistake[] {
  const servers = mapOf(fields({ ...serverFields(), target: {}, client: {} }, 'target'));
  const code = {
    lock: {},
    audit: {},
    artifacts: {},
    counters: {},
    policy: {},
    approve: {},
    onEvent: {},
    onError: {},
    info: {},
  };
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
    add(credentialsMistake(settings), ...at, 'auth');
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
  const checkPattern = (pattern: string, ...path: Path) => {
    const misplacedStar = pattern.slice(0, -1).includes('*') && 'may have a "*" only at its end';
    add(misplacedStar || (pattern !== '*' && unowned(pattern)), ...path);
  };
  for (const { pattern, path } of restrictivePatterns(options)) checkPattern(pattern, ...path);
  for (const [tenant, { allow, reviewBy }] of Object.entries(options.tenants ?? {})) {
    const at = ['tenants', tenant];
    add(tenant === ALL_TENANTS && 'is no name for a tenant, since it stands for all of them in the lock', ...at);
    add(dateMistake(reviewBy), ...at, 'reviewBy');
    for (const [index, grant] of allow.entries()) {
      checkPattern(patternOf(grant), ...at, 'allow', index);
      add(typeof grant === 'object' && dateMistake(grant.reviewBy), ...at, 'allow', index, 'reviewBy');
    }
  }
  return mistakes;
}

/** A copy that a schema can check: no `undefined`, no `Infinity`, and nothing of a target or a store. */
function asData(options: HostOptions): unknown {
  const opaque = new Set<unknown>([options.lock, options.artifacts, options.counters]);
  for (const settings of Object.values(options.servers ?? {})) opaque.add(settings?.target);
  const simplify = (_: string, value: unknown) => {
    if (typeof value === 'function' || (isObject(value) && opaque.has(value))) return {};
    return value === Infinity ? Number.MAX_VALUE : value;
  };
  return JSON.parse(JSON.stringify(options, simplify));
}

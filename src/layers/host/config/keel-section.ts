// The top-level `keel` of a configuration file, and the host's options that the file as a whole comes to.
import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { isObject } from '../../../extend.ts';
import type { JsonObject } from '../../../index.ts';
import type { Document } from './jsonc.ts';
import { fields, type Mistake, mistakesIn, type Path, TEXT } from './mistakes.ts';
import { hostFields, optionMistakes } from './option-checks.ts';
import type { HostOptions, ServerSettings } from './options.ts';
import { SERVICE_FIELDS, type ServiceSettings } from './service-settings.ts';

const LOCK_FILE = 'mcp-keel.lock.json';
const SPENDING_FILE = 'mcp-keel.spending.json';
const PATH_KEYS = ['lock', 'audit', 'spending', 'store', 'tokenFile'];

/** A configuration file that has been read. */
export interface Configuration {
  readonly options: HostOptions;
  /** One part of how it is served. Its variables are filled in only now, so that `lock` needs no caller's token. */
  service<Key extends keyof ServiceSettings>(key: Key): ServiceSettings[Key];
  /** Throws if there are mistakes in the options or the service's settings, with the line of each. */
  refuse(mistakes: readonly Mistake[]): void;
}

/** What the reader of the servers has found in a file. */
export interface FoundServers {
  readonly document: Document;
  readonly servers: readonly (readonly [string, ServerSettings])[];
  /** Where a server stands in the file. */
  pathOf(server: string): Path;
  /** Fills in the references of a text, and adds to `mistakes` those that it cannot. */
  expand(text: string, path: Path): string;
  readonly mistakes: readonly Mistake[];
}

/** The keys of `keel` that would be a slip at the top of the file. Other hosts keep an `auth` or a `telemetry` there. */
export function keelOnlyKeys(): string[] {
  return [...Object.keys(hostFields()), 'lock', 'audit', 'keys'];
}

export function keelMistakes(root: JsonObject): Mistake[] {
  const keel = fields({ ...hostFields(), ...SERVICE_FIELDS, lock: TEXT, audit: TEXT });
  return mistakesIn(root, { properties: { keel } });
}

/** Where the lock of a configuration is, or would be. */
export function lockFileOf(file: string, options: HostOptions): string {
  return typeof options.lock === 'string' ? options.lock : resolve(dirname(file), LOCK_FILE);
}

/** For a file in which {@link keelMistakes} found none. Throws if its options do not fit together. */
export function configurationOf(file: string, found: FoundServers): Configuration {
  const { document, mistakes, pathOf, expand } = found;
  const keel = ((document.value as JsonObject).keel ?? {}) as JsonObject;
  const own = Object.fromEntries(Object.entries(keel).filter(([key]) => !(key in SERVICE_FIELDS))) as HostOptions;

  const filled = fillerOf(file, expand);
  const withCredentials = found.servers.map(([name, settings]) => [
    name,
    settings.auth ? { ...settings, auth: filled(settings.auth, [...pathOf(name), 'keel', 'auth']) } : settings,
  ]);
  const beside = lockFileOf(file, {});
  const hasBudgets = [own, ...Object.values(own.tenants ?? {})].some(({ budgets }) => budgets !== undefined);
  const options: HostOptions = {
    ...own,
    servers: Object.fromEntries(withCredentials),
    lock: filled(own.lock, ['keel', 'lock']) ?? (existsSync(beside) ? beside : undefined),
    audit: filled(own.audit, ['keel', 'audit']),
    ...(hasBudgets && { spending: filled(own.spending ?? SPENDING_FILE, ['keel', 'spending']) }),
  };

  const inFile = ({ path, message }: Mistake): Mistake => {
    const [first, name, ...deeper] = path;
    return { path: first === 'servers' ? [...pathOf(`${name}`), 'keel', ...deeper] : ['keel', ...path], message };
  };
  document.refuse([...mistakes, ...optionMistakes(options).map(inFile)]);
  return {
    options,
    service(key) {
      const settings = filled((keel as ServiceSettings)[key], ['keel', key]);
      document.refuse(mistakes);
      return settings;
    },
    refuse: (others) => document.refuse(others.map(inFile)),
  };
}

/** Gives a function that fills in every text of a value. Those under `PATH_KEYS` start from the file's folder. */
export function fillerOf(file: string, expand: FoundServers['expand']): <Value>(value: Value, path: Path) => Value {
  const filled = <Value>(value: Value, path: Path): Value => {
    if (Array.isArray(value)) return value.map((item, index) => filled(item, [...path, index])) as Value;
    if (isObject(value))
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [key, filled(item, [...path, key])]),
      ) as Value;
    if (typeof value !== 'string') return value;
    const text = expand(value, path);
    return (PATH_KEYS.includes(`${path.at(-1)}`) ? resolve(dirname(file), text) : text) as Value;
  };
  return filled;
}

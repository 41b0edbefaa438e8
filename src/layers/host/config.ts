// The `mcpServers` file that other hosts read, and VS Code's `servers` form. What is ours in it stands under `keel`.
import { existsSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { isObject, quote } from '../../extend.ts';
import type { JsonObject } from '../../index.ts';
import { type Reading, serverOf, strangers } from './config-server.ts';
import { readDocument } from './jsonc.ts';
import { fields, hostFields, type Mistake, mistakesIn, optionMistakes, type Path, TEXT } from './option-checks.ts';
import type { HostOptions, ServerSettings } from './options.ts';
import { expander } from './variables.ts';

/** Where the references in a configuration file get their values. */
export interface ConfigOptions {
  /** Where `${NAME}` is looked up. The default is `process.env`. */
  env?: Readonly<Record<string, string | undefined>>;
  /** The values of VS Code's `${input:id}`. */
  inputs?: Readonly<Record<string, string>>;
}

const SERVER_LISTS: readonly Path[] = [['mcpServers'], ['servers'], ['mcp', 'servers']];
const LOCK_FILE = 'mcp-keel.lock.json';

/** Where the lock of a configuration is, or would be. */
export function lockFileOf(file: string, options: HostOptions): string {
  return typeof options.lock === 'string' ? options.lock : resolve(dirname(file), LOCK_FILE);
}

/** Reads a configuration file as a host's options. Its mistakes are one `ConfigError`, each with its line and column. */
export async function readConfig(file: string, options: ConfigOptions = {}): Promise<HostOptions> {
  const document = await readDocument(file);
  const root = isObject(document.value) ? document.value : {};
  const valueAt = (path: Path) =>
    path.reduce<unknown>((value, key) => (isObject(value) ? value[key] : undefined), root);
  const [listPath = [], second] = SERVER_LISTS.filter((path) => valueAt(path) != null);
  const list = valueAt(listPath);
  if (second)
    document.refuse([{ path: second, message: `the servers are under ${quote(listPath.join('.'))} already` }]);
  if (listPath.length === 0 || !isObject(list)) {
    document.refuse([
      { path: listPath, message: 'there must be an object "mcpServers" or "servers", with a server under each name' },
    ]);
  }

  const folder = dirname(resolve(file));
  const workspace = /^\.(?:vscode|cursor)$/.test(basename(folder)) ? dirname(folder) : folder;
  const mistakes: Mistake[] = [];
  const reading: Reading = { mistakes, workspace, expand: expander({ ...options, workspace }, mistakes) };
  const ours = { ...hostFields(), lock: TEXT, audit: TEXT };
  mistakes.push(...strangers(root, [], ['keel'], Object.keys(ours)));
  mistakes.push(...mistakesIn(root, { properties: { keel: fields(ours) } }));

  /** For each server, its key in the file. */
  const keys = new Map<string, string>();
  const servers: [string, ServerSettings][] = [];
  for (const [key, entry] of Object.entries(list as JsonObject)) {
    // People name servers "Brave Search" and "github.com/acme/x", and a tool's name can hold neither.
    const name = key.trim().replace(/[^\w.-]+/g, '-');
    const path = [...listPath, key];
    if (keys.has(name))
      mistakes.push({ path, message: `its tools would have the names of those of ${quote(keys.get(name))}` });
    keys.set(name, key);
    // One that is switched off may lack its variables, and may still stand in allow-lists.
    const isOff = isObject(entry) && (entry.disabled === true || entry.enabled === false);
    const settings = isOff ? { target: { command: name }, disabled: true } : await serverOf(entry, path, reading);
    if (settings) servers.push([name, settings]);
  }
  document.refuse(mistakes);

  const { lock, audit, ...rest } = (root.keel ?? {}) as Omit<HostOptions, 'lock' | 'audit'> & {
    lock?: string;
    audit?: string;
  };
  const pathOf = (key: string, text: string | undefined) =>
    text && resolve(folder, reading.expand(text, ['keel', key]));
  const beside = lockFileOf(file, {});
  const config: HostOptions = {
    ...rest,
    servers: Object.fromEntries(servers),
    lock: pathOf('lock', lock) ?? (existsSync(beside) ? beside : undefined),
    audit: pathOf('audit', audit),
  };
  const inFile = ({ path: [first, name, ...deeper], message }: Mistake): Mistake => ({
    path:
      first === 'servers'
        ? [...listPath, keys.get(name as string) as string, 'keel', ...deeper]
        : ['keel', first, name, ...deeper].flatMap((step) => step ?? []),
    message,
  });
  document.refuse([...mistakes, ...optionMistakes(config).map(inFile)]);
  return config;
}

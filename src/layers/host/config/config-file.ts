// The `mcpServers` file that other hosts read, and VS Code's `servers` form. What is ours in it stands under `keel`.
import { existsSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { isObject, quote } from '../../../extend.ts';
import type { JsonObject } from '../../../index.ts';
import { hasOwnPlainName, plainName } from '../names.ts';
import { type Reading, serverOf, strangers } from './config-server.ts';
import { documentReader } from './jsonc.ts';
import { fields, type Mistake, mistakesIn, type Path, TEXT } from './mistakes.ts';
import { hostFields, optionMistakes } from './option-checks.ts';
import type { HostOptions, ServerSettings } from './options.ts';
import { type ConfigOptions, expander } from './variables.ts';

const SERVER_LISTS: readonly Path[] = [['mcpServers'], ['servers'], ['mcp', 'servers']];
const LOCK_FILE = 'mcp-keel.lock.json';

/** Where the lock of a configuration is, or would be. */
export function lockFileOf(file: string, options: HostOptions): string {
  return typeof options.lock === 'string' ? options.lock : resolve(dirname(file), LOCK_FILE);
}

/** Reads a configuration file as a host's options. Its mistakes are one `ConfigError`, each with its line and column. */
export async function readConfig(file: string, options: ConfigOptions = {}): Promise<HostOptions> {
  const document = (await documentReader())(file);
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
    // The plain name would leave nothing of a key in another script, which therefore stays as it is.
    const isPlain = /^[ -~]+$/.test(key) && hasOwnPlainName(key, Object.keys(list as JsonObject));
    const name = isPlain ? plainName(key) : key;
    const path = [...listPath, key];
    keys.set(name, key);
    // One that is switched off may lack its variables, and may still stand in allow-lists.
    const isOff = isObject(entry) && (entry.disabled === true || entry.enabled === false);
    const settings = isOff ? { target: { command: name }, disabled: true } : serverOf(entry, path, reading);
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

// The `mcpServers` file that other hosts read, and VS Code's `servers` form. What is ours in it stands under `keel`.
import { basename, dirname, resolve } from 'node:path';
import { isObject, quote } from '../../../extend.ts';
import type { JsonObject } from '../../../index.ts';
import { hasOwnPlainName, plainName } from '../names.ts';
import { type Reading, serverOf, strangers } from './config-server.ts';
import { documentReader } from './jsonc.ts';
import { type Configuration, configurationOf, keelMistakes, keelOnlyKeys } from './keel-section.ts';
import type { Mistake, Path } from './mistakes.ts';
import type { HostOptions, ServerSettings } from './options.ts';
import { type ConfigOptions, expander } from './variables.ts';

const SERVER_LISTS: readonly Path[] = [['mcpServers'], ['servers'], ['mcp', 'servers']];

/** Reads a configuration file as a host's options. Its mistakes are one `ConfigError`, each with its line and column. */
export async function readConfig(file: string, options: ConfigOptions = {}): Promise<HostOptions> {
  return (await readConfiguration(file, options)).options;
}

/** Like {@link readConfig}, with what a gateway needs beside the host's options. */
export async function readConfiguration(file: string, options: ConfigOptions = {}): Promise<Configuration> {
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
  mistakes.push(...strangers(root, [], ['keel'], keelOnlyKeys()));
  mistakes.push(...keelMistakes(root));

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
  const pathOf = (name: string) => [...listPath, keys.get(name) as string];
  return configurationOf(file, { document, servers, pathOf, expand: reading.expand, mistakes });
}

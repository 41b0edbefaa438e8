// The configuration file of another host, such as an `mcpServers` file. What is ours in it stands under `keel`.
import { strangers } from './config-server.ts';
import { valueAt } from './formats.ts';
import { documentReader } from './jsonc.ts';
import { type Configuration, configurationOf, keelMistakes, keelOnlyKeys } from './keel-section.ts';
import type { HostOptions, ServerSettings } from './options.ts';
import { listServers } from './server-list.ts';
import type { ConfigOptions } from './variables.ts';

/** Reads a configuration file as a host's options. Its mistakes are one `ConfigError`, each with its line and column. */
export async function readConfig(file: string, options: ConfigOptions = {}): Promise<HostOptions> {
  return (await readConfiguration(file, options)).options;
}

/** Like {@link readConfig}, with what a gateway needs beside the host's options. */
export async function readConfiguration(file: string, options: ConfigOptions = {}): Promise<Configuration> {
  const { document, root, reading, servers: listed, note } = listServers(file, options, await documentReader());
  const { mistakes } = reading;
  mistakes.push(...strangers(root, [], ['keel'], keelOnlyKeys()));
  mistakes.push(...keelMistakes(root));

  const servers: [string, ServerSettings][] = [];
  for (const [name, { read, path }] of listed) {
    const { settings } = options.rulesOnly ? rulesOf(valueAt(root, [...path, 'keel'])) : read();
    if (settings) servers.push([name, settings]);
  }
  document.refuse(mistakes);
  if (note) (options.onNote ?? process.emitWarning)(note);
  const pathOf = (name: string) => listed.get(name)?.path ?? [];
  return configurationOf(file, { document, servers, pathOf, expand: reading.expand, mistakes });
}

/** A server's marks, with a target that starts nothing. */
function rulesOf(keel: unknown): { settings: ServerSettings } {
  return { settings: { ...(keel as object), auth: undefined, target: { command: '' } } };
}

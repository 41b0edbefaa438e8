// Reads CONFIG, and the options that go with it.
import type { Authorizer } from '../../core.ts';
import { type ConfigOptions, type HostOptions, readConfig, type ServerSettings } from '../../layers/host/index.ts';
import { note } from '../terminal/terminal.ts';
import type { Invocation } from './invocation.ts';
import { refuseHeaders, signIn } from './target.ts';

export const CONFIG_OPTIONS: ConfigOptions = { onNote: (message) => note(`mcp-keel: ${message}`, 'yellow') };

/** Gives CONFIG. `words` must follow it, and so many `optional` ones may. */
export function takeConfigFile(invocation: Invocation, words: readonly string[] = [], optional = 0): string {
  if (invocation.commandLine) throw invocation.mistake('The servers come from CONFIG, so nothing follows --');
  invocation.expect(['CONFIG', ...words], 1 + words.length + optional);
  refuseHeaders(invocation);
  return invocation.words[0] as string;
}

/** Gives a function that applies the command's options to each server of a configuration. */
export function amender(invocation: Invocation): (config: HostOptions) => Promise<HostOptions> {
  const { revision } = invocation;
  const timeout = invocation.time('timeout');
  // A gateway would restart a server that had another authorizer after each reload.
  const authorizers = new Map<string, Authorizer>();
  return async (config) => {
    const servers: [string, ServerSettings][] = [];
    for (const [name, settings] of Object.entries(config.servers ?? {})) {
      let { target } = settings;
      if ('url' in target && !settings.auth && !new Headers(target.headers).has('authorization')) {
        if (!authorizers.has(name)) authorizers.set(name, await signIn());
        target = { ...target, auth: authorizers.get(name) };
      }
      const limits = { ...settings.client?.limits, ...(timeout && { requestTimeout: timeout }) };
      const client = { ...settings.client, limits, ...(revision && { revisions: [revision] }) };
      servers.push([name, { ...settings, target, client, ...(timeout && { timeout }) }]);
    }
    return { ...config, servers: Object.fromEntries(servers) };
  };
}

export async function takeConfig(invocation: Invocation): Promise<{ file: string; config: HostOptions }> {
  const file = takeConfigFile(invocation);
  return { file, config: await amender(invocation)(await readConfig(file, CONFIG_OPTIONS)) };
}

import { type HostOptions, readConfig, type ServerSettings } from '../../layers/host/index.ts';
import { note } from '../terminal/terminal.ts';
import type { Invocation } from './invocation.ts';
import { refuseHeaders, signIn } from './target.ts';

/** Reads CONFIG, and applies the command's options to each of its servers. */
export async function takeConfig(invocation: Invocation): Promise<{ file: string; config: HostOptions }> {
  if (invocation.commandLine) throw invocation.mistake('The servers come from CONFIG, so nothing follows --');
  invocation.expect(['CONFIG']);
  refuseHeaders(invocation);
  const {
    revision,
    words: [file = ''],
  } = invocation;
  const timeout = invocation.time('timeout');
  const config = await readConfig(file, { onNote: (message) => note(`mcp-keel: ${message}`, 'yellow') });
  const servers: [string, ServerSettings][] = [];
  for (const [name, settings] of Object.entries(config.servers ?? {})) {
    let { target } = settings;
    if ('url' in target && !new Headers(target.headers).has('authorization')) {
      target = { ...target, auth: await signIn() };
    }
    const limits = { ...settings.client?.limits, ...(timeout && { requestTimeout: timeout }) };
    const client = { ...settings.client, limits, ...(revision && { revisions: [revision] }) };
    servers.push([name, { ...settings, target, client, ...(timeout && { timeout }) }]);
  }
  return { file, config: { ...config, servers: Object.fromEntries(servers) } };
}

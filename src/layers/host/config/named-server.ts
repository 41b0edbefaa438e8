import { quote } from '../../../extend.ts';
import type { Target } from '../../../node/index.ts';
import { authorizerOf } from '../servers/credentials.ts';
import { filledIn } from '../servers/placeholders.ts';
import { documentReader } from './jsonc.ts';
import { fillerOf } from './keel-section.ts';
import { configError } from './mistakes.ts';
import { credentialsMistake } from './option-checks.ts';
import { listServers } from './server-list.ts';
import type { ConfigOptions } from './variables.ts';

const NAMES_SHOWN = 20;

/**
 * Reads the target of one server in a configuration file, for the local user. Mistakes in other servers do not matter.
 * The name may be left out if the file has a single server.
 *
 * @example const client = await connect(await readTarget('.mcp.json', 'notes'), info);
 */
export async function readTarget(file: string, name?: string, options: ConfigOptions = {}): Promise<Target> {
  const { document, reading, servers, note } = listServers(file, options, await documentReader());
  const all = [...servers.values()];
  const only = all.length === 1 ? all[0] : undefined;
  const listed = name === undefined ? only : (all.find(({ key }) => key === name) ?? servers.get(name));
  if (!listed) {
    const names = all.slice(0, NAMES_SHOWN).map(({ key }) => quote(key));
    const choice = `It has ${names.join(', ') || 'none'}${all.length > NAMES_SHOWN ? ' and more' : ''}`;
    const problem = name === undefined ? 'a server must be named' : `there is no server ${quote(name)}`;
    throw configError([`${file}: ${problem}. ${choice}`, ...(note ? [note] : [])]);
  }
  const { settings, offBy } = listed.read();
  if (offBy) reading.mistakes.push({ path: listed.path, message: `is switched off by ${quote(offBy)}` });
  const credentials = fillerOf(file, reading.expand)(settings?.auth, [...listed.path, 'keel', 'auth']);
  const mistake = settings && credentialsMistake({ ...settings, auth: credentials });
  if (mistake) reading.mistakes.push({ path: [...listed.path, 'keel', 'auth'], message: mistake });
  document.refuse(reading.mistakes);
  const target = filledIn(settings?.target as Target, 'default', undefined);
  return { ...target, ...(credentials && { auth: await authorizerOf(credentials, { mayOpenBrowser: true }) }) };
}

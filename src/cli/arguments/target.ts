// Reads TARGET, and the options that go with it.
import { resolve } from 'node:path';
import type { Authorizer } from '../../core.ts';
import { quote, shownUrl } from '../../extend.ts';
import type { HttpTarget, StdioTarget } from '../../node/index.ts';
import { usageError } from '../failure.ts';
import type { Invocation } from './invocation.ts';

/** A server that a command line can name. */
export type Target = StdioTarget | (HttpTarget & { url: string });

const COMMAND_SEPARATOR = ':::';

/** Whether a word is meant as a server's URL. */
export function isUrl(word: string | undefined): word is string {
  return /^https?:\/\//i.test(word?.trim() ?? '');
}

/** What to call a target. A URL may hold a key. */
export function labelOf(target: Target): string {
  if ('command' in target) return [target.command, ...(target.args ?? [])].join(' ');
  return shownUrl(new URL(target.url));
}

/** Takes the one target off the end of the command line, or from the file of `--config`. */
export async function takeTarget(invocation: Invocation): Promise<Target> {
  const { words, commandLine } = invocation;
  if (invocation.has('config') || invocation.has('server')) return namedTarget(invocation);
  if (commandLine) {
    refuseHeaders(invocation);
    return commandTarget(commandLine, invocation);
  }
  if (!isUrl(words.at(-1))) throw missingTarget(invocation);
  return urlTarget(words.pop() as string, invocation);
}

/** Takes any number of URLs off the end of the words, and then the commands. */
export async function takeTargets(invocation: Invocation): Promise<Target[]> {
  const { words, commandLine } = invocation;
  const targets: Target[] = [];
  while (isUrl(words.at(-1))) targets.unshift(await urlTarget(words.pop() as string, invocation));
  if (targets.length === 0 && !commandLine) throw missingTarget(invocation);
  if (targets.length === 0) refuseHeaders(invocation);
  if (!commandLine) return targets;
  const commands: string[][] = [[]];
  for (const word of commandLine) {
    if (word === COMMAND_SEPARATOR) commands.push([]);
    else commands.at(-1)?.push(word);
  }
  return [...targets, ...commands.map((each) => commandTarget(each, invocation))];
}

/** Throws if there are headers, for a command line that has no URL to send them to. */
export function refuseHeaders(invocation: Invocation): void {
  if (invocation.has('header')) throw usageError('--header is only for a TARGET that is a URL. Leave it out');
}

function missingTarget(invocation: Invocation): Error {
  const last = invocation.words.at(-1) ?? '';
  if (invocation.words.some(isUrl)) return invocation.mistake('The URL comes last');
  if (/^(?:localhost|[\w.-]+:\d+|[\w-]+(?:\.[\w-]+)+\/mcp)(?:\/|$)/.test(last)) {
    return usageError(`A URL starts with http:// or https://, which ${quote(last)} lacks`);
  }
  if (/\.(?:jsonc?|toml)$/i.test(last) && !last.startsWith('@')) {
    return invocation.mistake('To take a server from a file, write --config FILE --server NAME');
  }
  return invocation.mistake('TARGET is missing: end with a URL, or with -- and the command that starts the server');
}

/** The server gets the whole environment, as it would if its command had been typed alone. */
function commandTarget([command, ...args]: readonly string[], invocation: Invocation): StdioTarget {
  if (!command) throw invocation.mistake('The command after -- is missing');
  if (isUrl(command)) throw usageError('A URL needs no -- before it. Leave that out');
  return { command, args, env: process.env };
}

/** Set for a server that was started by its name, so that an entry which starts itself is stopped at once. */
const STARTED_AS = 'MCP_KEEL_STARTED_AS';

async function namedTarget(invocation: Invocation): Promise<Target> {
  const [file, name] = [invocation.text('config'), invocation.text('server')];
  if (file === undefined) throw usageError('--server needs the file that has it: --config FILE');
  if (invocation.commandLine || isUrl(invocation.words.at(-1))) {
    throw usageError('With --config, the server comes from that file. Leave out the URL or the command');
  }
  const { readTarget } = await import('../../layers/host/index.ts');
  const target = (await readTarget(file, name)) as Target;
  if ('url' in target) {
    const { auth, ...rest } = (await urlTarget(target.url, invocation, target.headers)) as HttpTarget & { url: string };
    // A header that was typed takes the place of the entry's credentials too.
    return { ...rest, auth: auth && (target.auth ?? auth) };
  }
  refuseHeaders(invocation);
  const [earlier = '', entry] = [process.env[STARTED_AS], `${JSON.stringify([resolve(file), name])}\n`];
  if (earlier.includes(entry)) {
    throw usageError(`${file}: the server's entry runs mcp-keel on itself. Keep its own command under another name`);
  }
  return { ...target, env: { ...target.env, [STARTED_AS]: earlier + entry } };
}

/** `fromFile` are the headers of a server's entry. `--header` replaces those of the same name. */
async function urlTarget(word: string, invocation: Invocation, fromFile: HttpTarget['headers'] = {}): Promise<Target> {
  const url = word.trim();
  if (!URL.canParse(url)) throw usageError(`${quote(url.split('?')[0])} is not a valid URL`);
  if (new URL(url).username || new URL(url).password) {
    throw usageError('A URL must not hold credentials. Pass them as --header "Authorization: …"');
  }
  const headers = new Headers();
  for (const header of invocation.all('header')) {
    const colon = header.indexOf(':');
    try {
      headers.append(header.slice(0, Math.max(colon, 0)).trim(), header.slice(colon + 1));
    } catch {
      // The text is not shown, as it may be a secret.
      throw usageError('--header takes "Name: value", with a colon, and only Latin characters on one line');
    }
  }
  for (const [name, value] of Object.entries(fromFile)) if (!headers.has(name)) headers.set(name, value);
  const auth = headers.has('authorization') ? undefined : await signIn();
  return { url, headers: Object.fromEntries(headers), auth };
}

/** Signs in through the browser, if a server ever asks. */
export async function signIn(): Promise<Authorizer> {
  const { browserSignIn } = await import('../../layers/oauth/node/index.ts');
  const refuse = (): never => {
    throw new Error('The server asks for a sign-in, which nobody can do here (CI is set)');
  };
  return browserSignIn({
    clientName: 'mcp-keel',
    ...(process.env.CI && !process.stderr.isTTY && { open: refuse }),
  });
}

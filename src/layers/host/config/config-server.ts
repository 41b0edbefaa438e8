// One server of a configuration file.

import { resolve } from 'node:path';
import { parseEnv } from 'node:util';
import { isObject, messageOf, quote } from '../../../extend.ts';
import type { JsonObject } from '../../../index.ts';
import type { Target } from '../../../node/index.ts';
import type { ToolMarks } from '../marks.ts';
import { firstForShell, holdsCredentials, isZedExtension, namesCredential, restrictionFor } from './foreign-entry.ts';
import { readText } from './jsonc.ts';
import { FLAG, fields, listOf, type Mistake, mapOf, mistakesIn, type Path, TEXT } from './mistakes.ts';
import { serverFields } from './option-checks.ts';
import type { ServerSettings } from './options.ts';
import type { Expand } from './variables.ts';

/** What the reading of one file shares. */
export interface Reading {
  readonly mistakes: Mistake[];
  /** The folder that relative paths start from. */
  readonly workspace: string;
  readonly expand: Expand;
}

type Scalar = string | number | boolean;

interface Written {
  type?: string;
  command?: string;
  args?: Scalar[];
  env?: Record<string, Scalar | null>;
  envFile?: string;
  cwd?: string;
  headers?: Record<string, Scalar>;
  disabledTools?: string[];
  excludeTools?: string[];
  includeTools?: string[];
  tools?: string[];
  keel?: Omit<ServerSettings, 'target'>;
}

/** The keys under which hosts keep a server's URL. */
const URL_KEYS = ['url', 'serverUrl', 'httpUrl'];

function serverProperties(): JsonObject {
  const scalar = { type: ['string', 'number', 'boolean'] };
  const names = listOf(TEXT);
  return {
    ...Object.fromEntries(['type', 'command', 'envFile', 'cwd', ...URL_KEYS].map((key) => [key, TEXT])),
    args: listOf(scalar),
    env: mapOf({ type: [...scalar.type, 'null'] }),
    headers: mapOf(scalar),
    disabled: FLAG,
    enabled: FLAG,
    ...{ disabledTools: names, excludeTools: names, includeTools: names, tools: names },
    keel: fields(serverFields()),
  };
}

/** The unknown keys of an object that are mistakes. Other hosts have keys of their own, so most are not. */
export function strangers(
  object: JsonObject,
  path: Path,
  known: readonly string[],
  ours: readonly string[],
): Mistake[] {
  const loosely = (key: string) => key.toLowerCase().replace(/[\s_-]|s$/g, '');
  const aliases: Record<string, string> = { argument: 'args', environment: 'env', mcpkeel: 'keel' };
  return Object.keys(object).flatMap((key) => {
    if (known.includes(key)) return [];
    const meant = known.find((each) => loosely(each) === loosely(key) || aliases[loosely(key)] === each);
    if (meant) return { path: [...path, key], message: `should be spelt ${quote(meant)}` };
    return ours.includes(key) ? { path: [...path, key], message: 'has no effect here. Put it under "keel"' } : [];
  });
}

/** Reads one server's entry. It returns `undefined` after adding a mistake to `reading`. */
export function serverOf(entry: unknown, path: Path, reading: Reading): ServerSettings | undefined {
  const properties = serverProperties();
  const given = isObject(entry)
    ? Object.fromEntries(Object.entries(entry).filter(([, value]) => value != null))
    : entry;
  const mistakes: Mistake[] = mistakesIn(given, { type: 'object', properties }).map((each) => ({
    ...each,
    path: [...path, ...each.path],
  }));
  // Other hosts have a `timeout` there, some in seconds and some in milliseconds, and an `auth` of their own.
  const ours = Object.keys(serverFields()).filter((key) => key !== 'timeout' && key !== 'auth');
  if (isObject(given)) mistakes.push(...strangers(given, path, Object.keys(properties), ours));
  reading.mistakes.push(...mistakes);
  if (mistakes.length > 0) return undefined;

  const written = given as Written & JsonObject;
  const target = targetOf(written, path, reading);
  if (target) reading.mistakes.push(...lostCredentials(written, path, Object.keys(properties)));
  reading.mistakes.push(...lostRestrictions(written, path, Object.keys(properties)));
  const { keel = {}, disabledTools = [], excludeTools = [], includeTools = written.tools } = written;
  const tools = new Map<string, ToolMarks>(Object.entries(keel.tools ?? {}));
  for (const name of [...disabledTools, ...excludeTools]) tools.set(name, { ...tools.get(name), disabled: true });
  const included = includeTools?.includes('*') ? undefined : includeTools;
  const only = included?.filter((name) => keel.only?.includes(name) ?? true);
  return (
    target && { ...keel, target, ...(tools.size > 0 && { tools: Object.fromEntries(tools) }), ...(only && { only }) }
  );
}

/** The keys with which another host would switch the server or some of its tools off. They may stay beside ours. */
function lostRestrictions(written: JsonObject, path: Path, known: readonly string[]): Mistake[] {
  return Object.entries(written).flatMap(([key, value]) => {
    const ours = known.includes(key) ? undefined : restrictionFor(key, value);
    if (ours === undefined || ours in written) return [];
    return { path: [...path, key], message: `is a restriction that would not be applied. Give ${quote(ours)} too` };
  });
}

/** The keys that hold credentials which would never reach the server. */
function lostCredentials(written: Written & JsonObject, path: Path, known: readonly string[]): Mistake[] {
  const { command, env = {}, envFile, headers = {}, keel = {} } = written;
  const isUrl = command === undefined;
  const hasOthers = 'auth' in keel || Object.keys(headers).some((name) => /^authorization$/i.test(name));
  if (isUrl && hasOthers) return [];
  const lost = Object.keys(written).filter((key) => !known.includes(key) && holdsCredentials(key, written[key]));
  if (isUrl && Object.keys(env).some(namesCredential) && Object.keys(headers).length === 0) lost.push('env');
  if (isUrl && envFile !== undefined) lost.push('envFile');
  if (!isUrl && Object.keys(headers).length > 0) lost.push('headers');
  const remedy = isUrl ? 'Give them in "headers", or under "keel": { "auth": … }' : 'A command gets them in "env"';
  return lost.map((key) => ({ path: [...path, key], message: `holds credentials that would not be used. ${remedy}` }));
}

function targetOf(written: Written & JsonObject, path: Path, reading: Reading): Target | undefined {
  const { workspace } = reading;
  const wrong = (message: string, ...at: Path) => void reading.mistakes.push({ path: [...path, ...at], message });
  const text = (value: unknown, ...at: Path) => reading.expand(`${value}`, [...path, ...at]);
  const texts = (key: 'env' | 'headers') =>
    Object.fromEntries(
      Object.entries(written[key] ?? {}).map(([name, value]) => [
        name,
        value === null ? undefined : text(value, key, name),
      ]),
    );
  const [key, other] = ['command', ...URL_KEYS].filter((each) => written[each] !== undefined);
  if (!key && isZedExtension(written)) {
    return wrong('is a Zed extension, whose command only Zed knows. Give it a "command", or "enabled": false');
  }
  if (!key) return wrong('needs a "command" or a "url"');
  if (other) return wrong(`cannot stand beside ${quote(key)}`, other);
  const type = written.type?.toLowerCase().replace(/[-_\s]/g, '');
  // The client finds out by itself whether a URL speaks the old HTTP+SSE transport.
  const types = key === 'command' ? ['stdio', 'local'] : ['http', 'streamablehttp', 'sse', 'remote'];
  if (type && !types.includes(type))
    return wrong(`must be ${quote(types[0])} for a server with a ${quote(key)}`, 'type');

  if (key !== 'command') {
    const before = reading.mistakes.length;
    const url = text(written[key], key).trim();
    if (reading.mistakes.length > before) return undefined;
    if (!URL.canParse(url) || !/^https?:\/\//i.test(url))
      return wrong('must be a URL that starts with http:// or https://', key);
    if (new URL(url).username || new URL(url).password)
      return wrong('must not hold credentials. Put them in "headers"', key);
    const headers = texts('headers') as Record<string, string>;
    const broken = Object.keys(headers).find(
      (name) => !/^[\w!#$%&'*+.^`|~-]+$/.test(name) || /[^\t\x20-\x7e]/.test(`${headers[name]}`),
    );
    return broken === undefined
      ? { url, headers }
      : wrong('has a character that a header cannot hold', 'headers', broken);
  }
  let env = texts('env');
  if (written.envFile !== undefined) {
    try {
      env = { ...parseEnv(readText(resolve(workspace, text(written.envFile, 'envFile')))), ...env };
    } catch (error) {
      wrong(`cannot be read: ${messageOf(error)}`, 'envFile');
    }
  }
  // Some commands fill in their own variables, which keeps a secret off the command line.
  const own = Object.keys(env);
  const command = text(written.command, key).trim();
  const cwd = text(written.cwd ?? '.', 'cwd');
  for (const [at, value] of Object.entries({ command, cwd })) {
    if (/^~[\w.-]+\//.test(value)) wrong("starts with another user's home folder. Write that out in full", at);
  }
  const script = firstForShell(command, written.args ?? []);
  const args = (written.args ?? []).map((value, index) =>
    reading.expand(`${value}`, [...path, 'args', index], { own, isShell: index >= script }),
  );
  return { command, args, env, cwd: resolve(workspace, cwd) };
}

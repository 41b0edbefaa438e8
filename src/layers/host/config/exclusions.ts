// The lists with which other hosts switch servers and their tools off, apart from the servers' own entries.
import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { isObject } from '../../../extend.ts';
import type { JsonObject } from '../../../index.ts';
import { type Layout, valueAt } from './formats.ts';
import type { Document } from './jsonc.ts';
import { listOf, type Mistake, mistakesIn, type Path, TEXT } from './mistakes.ts';

/** What is switched off of one server. */
export interface Exclusion {
  /** The key that switches the whole server off, if one does. */
  readonly by: string | undefined;
  readonly tools: readonly string[];
}

/** Gemini CLI's, in its present and its older form, then Claude Code's, and one that other hosts have. */
const EXCLUDED: readonly Path[] = [
  ['mcp', 'excluded'],
  ['excludeMCPServers'],
  ['disabledMcpServers'],
  ['disabledMcpjsonServers'],
  ['disabledServers'],
];
const ALLOWED: readonly Path[] = [['mcp', 'allowed'], ['allowMCPServers']];
const NOT_APPLIED: readonly Path[] = [['allowedMcpServers'], ['deniedMcpServers'], ['mcp', 'serverCommand']];
/** Beside a project's `.mcp.json`, Claude Code records in these which of its servers the user has rejected. */
const CLAUDE_SETTINGS = ['.claude/settings.json', '.claude/settings.local.json'];

/** Reads the lists of a file, and returns a function that tells what they leave of a server. It adds to `mistakes`. */
export function exclusionsOf(
  root: JsonObject,
  file: string,
  { project, dialect }: Layout,
  read: (file: string) => Document,
  mistakes: Mistake[],
): (server: string) => Exclusion {
  const excluded = namesAt(root, [...EXCLUDED, ...(project ? [[...project, 'disabledMcpServers']] : [])], mistakes);
  const allowed = namesAt(root, ALLOWED, mistakes);
  mistakes.push(...notApplied(root));
  for (const name of basename(file) === '.mcp.json' ? CLAUDE_SETTINGS : []) {
    if (!existsSync(join(dirname(file), name))) continue;
    const settings = read(join(dirname(file), name));
    const itsMistakes = notApplied(settings.value);
    for (const list of namesAt(settings.value, EXCLUDED, itsMistakes))
      excluded.push({ ...list, key: `${list.key} of ${name}` });
    settings.refuse(itsMistakes);
  }
  return (server) => {
    // A name in another letter case is taken for the same server, so that a slip never starts one.
    const isNamed = (name: string) => name.toLowerCase() === server.toLowerCase();
    const list =
      excluded.find(({ names }) => [...names].some(isNamed)) ?? allowed.find(({ names }) => !names.has(server));
    if (list || dialect !== 'opencode') return { by: list?.key, tools: [] };
    return opencodeExclusion(root, server, mistakes);
  };
}

function notApplied(root: unknown): Mistake[] {
  const message = 'cannot be applied here. Give each server an entry, and switch some off with "disabled": true';
  const deniesNothing = (path: Path, value: unknown) => path[0] === 'deniedMcpServers' && `${value}` === '';
  return NOT_APPLIED.flatMap((path) => {
    const value = valueAt(root, path);
    return value == null || deniesNothing(path, value) ? [] : { path, message };
  });
}

function namesAt(root: unknown, paths: readonly Path[], mistakes: Mistake[]): { key: string; names: Set<string> }[] {
  return paths.flatMap((path) => {
    const names = valueAt(root, path);
    if (names == null) return [];
    const wrong = mistakesIn(names, listOf(TEXT));
    mistakes.push(...wrong.map((each) => ({ ...each, path: [...path, ...each.path] })));
    return wrong.length > 0 ? [] : { key: path.join('.'), names: new Set(names as string[]) };
  });
}

/**
 * opencode names a tool `<server>_<tool>`, or in some versions `mcp__<server>__<tool>`, with `_` for a server's odd
 * characters. It has patterns of those under `tools` and `permission`, and the last one counts.
 */
function opencodeExclusion(root: JsonObject, server: string, mistakes: Mistake[]): Exclusion {
  const plain = server.replace(/[^\w-]/g, '_');
  const tools = new Set<string>();
  let by: string | undefined;
  for (const key of ['tools', 'permission']) {
    // A single word stands for every tool, and a rule may itself be patterns of a tool's input.
    const rules = isObject(root[key]) ? root[key] : root[key] === 'deny' ? { '*': 'deny' } : {};
    for (const [pattern, rule] of Object.entries(rules)) {
      const isOff = rule === false || (isObject(rule) ? rule['*'] : rule) === 'deny';
      const [start = ''] = pattern.split(/[*?]/);
      const fits = (each: string) => start.startsWith(each) || each.startsWith(start);
      const prefix = [`${plain}_`, `mcp__${plain}__`].find(fits) ?? `${server}_`;
      const isExact = start === pattern;
      if (pattern === server || (pattern === `${start}*` && prefix.startsWith(start))) {
        by = isOff ? `${key}.${pattern}` : undefined;
        tools.clear();
      } else if (isExact && pattern.startsWith(prefix)) {
        tools[isOff ? 'add' : 'delete'](pattern.slice(prefix.length));
      } else if (!isExact && isOff && fits(prefix)) {
        const message = `may match some tools of ${server}, which cannot be applied here. Name each tool in full`;
        mistakes.push({ path: [key, pattern], message });
      }
    }
  }
  return { by, tools: [...tools] };
}

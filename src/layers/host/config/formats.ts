// Where each host keeps the servers in its file, and which folder their paths start from.
import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { isObject, quote } from '../../../extend.ts';
import type { JsonObject } from '../../../index.ts';
import type { Mistake, Path } from './mistakes.ts';
import type { Dialect } from './variables.ts';

/** How one file is laid out. */
export interface Layout {
  /** The objects that hold servers by name. Of two servers with one name, the later list's counts. */
  readonly lists: readonly Path[];
  readonly dialect: Dialect;
  readonly workspace: string;
  /** In Claude Code's file, the entry of the project that it is read for. */
  readonly project: Path | undefined;
  /** In Claude Code's file, the folders of other projects that have servers. */
  readonly otherProjects: readonly string[];
  readonly mistakes: readonly Mistake[];
}

/** The common form, VS Code's two, and Zed's. opencode's is `mcp` itself, where others keep settings. */
const LISTS: readonly Path[] = [['mcpServers'], ['servers'], ['mcp', 'servers'], ['context_servers']];
const SETTINGS_FOLDER = /^\.(?:vscode|cursor|gemini|zed|opencode)$/;

export function valueAt(root: unknown, path: Path): unknown {
  return path.reduce((value, key) => (isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined), root);
}

/** `current` is the folder of the project that the user is working in. */
export function layoutOf(root: JsonObject, file: string, current: string): Layout {
  const folder = dirname(resolve(file));
  const mcp = isObject(root.mcp) ? root.mcp : {};
  const isServer = (entry: unknown) => isObject(entry) && ['command', 'url', 'enabled'].some((key) => key in entry);
  const hasOpencodeList = !('servers' in mcp) && Object.values(mcp).some(isServer);
  const isOpencode = hasOpencodeList || /^opencode\.jsonc?$/.test(basename(file));
  const isGemini = basename(folder) === '.gemini' || Array.isArray(mcp.allowed) || Array.isArray(mcp.excluded);
  const [list, second] = [
    ...LISTS.filter((path) => valueAt(root, path) != null),
    ...(hasOpencodeList ? [['mcp']] : []),
  ];

  const projects = isObject(root.projects) ? root.projects : {};
  const key = projectKey(Object.keys(projects), current);
  const project = key === undefined ? undefined : ['projects', key];
  const hasServers = (each: string) => Object.keys(valueAt(projects, [each, 'mcpServers']) ?? {}).length > 0;
  const otherProjects = Object.keys(projects).filter((each) => each !== key && hasServers(each));
  const lists = [
    ...(list ? [list] : []),
    ...(key !== undefined && hasServers(key) ? [['projects', key, 'mcpServers']] : []),
  ];

  const mistakes: Mistake[] = [];
  if (list && second)
    mistakes.push({ path: second, message: `the servers are under ${quote(list.join('.'))} already` });
  const broken = lists.find((path) => !isObject(valueAt(root, path)));
  if (broken || (lists.length === 0 && otherProjects.length === 0)) {
    const message = 'there must be an object "mcpServers" or "servers", with a server under each name';
    mistakes.push({ path: broken ?? [], message: `${message} (in Zed "context_servers", in opencode "mcp")` });
  }
  const isUserWide =
    Object.keys(projects).length > 0 || basename(file) === '.claude.json' || userFolders().includes(folder);
  const beside = SETTINGS_FOLDER.test(basename(folder)) ? dirname(folder) : folder;
  return {
    lists,
    dialect: isOpencode ? 'opencode' : isGemini ? 'gemini' : 'common',
    workspace: isUserWide ? resolve(key ?? current) : beside,
    project,
    otherProjects,
    mistakes,
  };
}

/** Where Gemini CLI, Zed and opencode keep the settings that hold for every project. */
function userFolders(): string[] {
  const { XDG_CONFIG_HOME, APPDATA } = process.env;
  const settings = XDG_CONFIG_HOME || join(homedir(), '.config');
  const onWindows = APPDATA ? [join(APPDATA, 'Zed')] : [];
  return [join(homedir(), '.gemini'), join(settings, 'zed'), join(settings, 'opencode'), ...onWindows];
}

/** The key of Claude Code's `projects` for a folder: its own, or else that of the Git repository around it. */
function projectKey(keys: readonly string[], current: string): string | undefined {
  if (keys.length === 0) return undefined;
  const real = existsSync(current) ? realpathSync(current) : current;
  let repository = real;
  while (!existsSync(join(repository, '.git')) && dirname(repository) !== repository) repository = dirname(repository);
  const folders = [current, real, ...(existsSync(join(repository, '.git')) ? [repository] : [])];
  // Compared as paths, since on Windows a key may differ in its case and its slashes.
  return folders.flatMap((folder) => keys.filter((key) => relative(key, folder) === ''))[0];
}

// What other hosts write differently in the entry of one server.
import { isObject } from '../../../extend.ts';
import type { JsonObject } from '../../../index.ts';
import type { Path } from './mistakes.ts';

/** An entry in the common form, and how to find a place of that form in the file. */
export interface CommonEntry {
  readonly entry: unknown;
  inFile(inner: Path): Path;
}

/** Rewrites opencode's `command: [program, …]` and Zed's older `command: { path, args, env }`. */
export function commonEntry(entry: unknown): CommonEntry {
  if (isObject(entry) && Array.isArray(entry.command) && entry.args === undefined) {
    const { environment, command, ...rest } = entry;
    const hasEnvironment = environment !== undefined && rest.env === undefined;
    return {
      entry: {
        ...rest,
        command: command[0],
        args: command.slice(1),
        [hasEnvironment ? 'env' : 'environment']: environment,
      },
      inFile([key, next, ...deeper]) {
        if (key === 'args') return ['command', Number(next) + 1];
        return [key === 'env' && hasEnvironment ? 'environment' : key, next, ...deeper].flatMap((step) => step ?? []);
      },
    };
  }
  if (isObject(entry) && isObject(entry.command) && entry.args === undefined && entry.env === undefined) {
    const { path, args, env } = entry.command;
    return {
      entry: { ...entry, command: path, args, env },
      inFile: (inner) => (inner[0] === 'args' || inner[0] === 'env' ? ['command', ...inner] : inner),
    };
  }
  return { entry, inFile: (inner) => inner };
}

const CREDENTIAL = /auth(?!or$)|token|secret|password|credential|api.?key|headers|audience|serviceAccount/i;

/** Whether a name, of a key or a variable, suggests that its value is for signing in. */
export function namesCredential(name: string): boolean {
  return CREDENTIAL.test(name);
}

/** Whether a key that we do not read tells its host how to sign in, as `oauth` and `headersHelper` do. */
export function holdsCredentials(key: string, value: unknown): boolean {
  // `"oauth": {}` and its like only turn on the sign-in that is found from the server itself.
  const saysSomething = isObject(value)
    ? Object.keys(value).some((each) => each !== 'enabled') && value.enabled !== false
    : Array.isArray(value) || (typeof value === 'string' && !/^(?:|none|oauth|dynamic_discovery)$/i.test(value));
  return saysSomething && (namesCredential(key) || (isObject(value) && isObject(value.headers)));
}

const SWITCH = /^(?:is_?)?(?:active|enabled?)$/i;
const TOOL_LIST = /^(?:(allow|enable|include)|block|deny|denie|disallow|exclude|disable)(?:e?d)?_?tools$/i;

/** For a key that we do not read and that restricts a server in its host, gives what to write instead. */
export function restrictionFor(key: string, value: unknown): string | undefined {
  if (SWITCH.test(key)) return value === false ? 'disabled' : undefined;
  const list = Array.isArray(value) && value.length > 0 && TOOL_LIST.exec(key);
  return list ? (list[1] ? 'includeTools' : 'excludeTools') : undefined;
}

/** Whether an entry only gives settings to a Zed extension, which knows the command. */
export function isZedExtension(entry: JsonObject): boolean {
  return entry.source === 'extension' || entry.settings !== undefined;
}

const SHELL = /(?:^|[/\\])(?:(?:ba|da|z|k|fi)?sh|pwsh|powershell)(?:\.exe)?$/i;
const REMOTE_SHELL = /(?:^|[/\\])(?:ssh|wsl)(?:\.exe)?$/i;

/** The index of the first argument that a shell will read, as in `sh -c SCRIPT` and `ssh HOST COMMAND`. */
export function firstForShell(command: string, args: readonly unknown[]): number {
  if (REMOTE_SHELL.test(command)) return 0;
  const words = [command, ...args.map(String)];
  // The shell may itself be an argument, as in `docker exec db sh -c SCRIPT`.
  const shell = words.findIndex((word) => SHELL.test(word));
  const flag = words.findIndex((word, index) => index > shell && /^-(?:[a-z]*c|command)$/i.test(word));
  return shell === -1 || flag === -1 ? Infinity : flag;
}

// References to variables in a configuration file.
import { homedir } from 'node:os';
import { basename, resolve, sep } from 'node:path';
import { messageOf } from '../../../extend.ts';
import { PLACEHOLDERS } from '../servers/placeholders.ts';
import { readText } from './jsonc.ts';
import type { Mistake, Path } from './mistakes.ts';

/** How a configuration file is read. */
export interface ConfigOptions {
  /** Where `${NAME}` is looked up. The default is `process.env`. */
  env?: Readonly<Record<string, string | undefined>>;
  /** The values of VS Code's `${input:id}`, in place of their defaults. */
  inputs?: Readonly<Record<string, string>>;
  /** The project that a user-wide file, such as `~/.claude.json`, is read for. The default is the current folder. */
  project?: string;
  /** Told of what the file holds and does not apply, such as another project's servers. Default: a process warning. */
  onNote?(message: string): void;
  /** Reads only what stands under `keel`, for work that starts no server and so needs none of their variables. */
  rulesOnly?: boolean;
}

/** The host whose own ways of writing a reference count, besides `${…}`. */
export type Dialect = 'common' | 'gemini' | 'opencode';

/** What the references of one file stand for. */
export interface Scope extends Pick<ConfigOptions, 'env' | 'inputs'> {
  readonly dialect: Dialect;
  /** The folder of the file. */
  readonly folder: string;
  readonly workspace: string;
}

/** What is known of the program that gets a text. */
export interface Reader {
  /** The variables that it is given. A reference to one that is not set here is left for it to fill in. */
  readonly own?: readonly string[];
  /** It is a shell, so `$NAME` and `~` are for it to fill in. */
  readonly isShell?: boolean;
}

/** Fills in the references of a text, and notes as mistakes those that it cannot. A value is not expanded again. */
export type Expand = (text: string, path: Path, reader?: Reader) => string;

type Lookup = string | { problem: string };

const BRACED = /\$\{[^}]*(?:\}|$)/;
/** `~/notes`, `--dir=~/notes`, `type=bind,src=~/a` and `/bin:~/bin`, but not another machine's `host:~/a` or `?dir=~/a`. */
const HOME = /~(?=$|[/\\])(?<=(?:^|^[\w.,=/~-]{1,256}[=,]|^[/~$]\S{0,1024}:)~)/;
/** `$TOKEN` where it can hardly be meant as it stands, unlike in `pa$WORD` or `$filter`. */
const PLAINLY_BARE = /(?<=^|[\s=:/,;@"'])\$[A-Z_][A-Z\d_]+(?!\w)/;
const OWN_FORMS: Readonly<Record<Dialect, readonly RegExp[]>> = {
  common: [PLAINLY_BARE],
  gemini: [/\$[A-Za-z_]\w*/],
  opencode: [/\{(?:env|file):[^{}]+\}/, PLAINLY_BARE],
};
const PERCENTS = /%[A-Za-z_]\w{2,}%/;

/** Makes the `Expand` of one file. It leaves placeholders such as `${tenant}`, which each connection fills in. */
export function expander(scope: Scope, mistakes: Mistake[]): Expand {
  const { dialect } = scope;
  const forms = [BRACED, HOME, ...OWN_FORMS[dialect]];
  if (dialect === 'gemini' && process.platform === 'win32') forms.push(PERCENTS);
  const references = new RegExp(forms.map(({ source }) => source).join('|'), 'g');
  return (text, path, { own = [], isShell = false } = {}) =>
    text.replace(references, (whole) => {
      const isForShell = isShell && /^(?:~|\$\w)/.test(whole);
      if (isForShell || PLACEHOLDERS.includes(whole)) return whole;
      const value = resolveReference(whole, scope);
      if (typeof value === 'string') return value;
      if (!own.some((name) => whole === `\${${name}}` || whole === `$${name}`)) {
        mistakes.push({ path, message: value.problem });
      }
      return whole;
    });
}

function resolveReference(whole: string, scope: Scope): Lookup {
  if (whole === '~') return homedir();
  if (whole.startsWith('${') && !whole.endsWith('}')) return { problem: 'a reference lacks its closing brace' };
  const isBare = /^\$\w/.test(whole);
  const inner = whole.replace(/^(?:\$?\{|[$%])|[}%]$/g, '').trim();
  const value = whole.startsWith('{file:') ? contentOf(inner.slice('file:'.length), scope) : lookUp(inner, scope);
  if (typeof value === 'string') return value;
  const problem = `${whole} ${value.problem}`;
  return { problem: isBare ? `${problem}. For a dollar sign, write \${$}` : problem };
}

function lookUp(reference: string, { env = process.env, inputs = {}, workspace }: Scope): Lookup {
  const predefined = {
    workspaceFolder: workspace,
    workspaceFolderBasename: basename(workspace),
    userHome: homedir(),
    pathSeparator: sep,
    '/': sep,
    $: '$',
  };
  const from = (values: Readonly<Record<string, string | undefined>>, name: string) =>
    Object.hasOwn(values, name) ? values[name] : undefined;
  const known = from(predefined, reference);
  if (known !== undefined) return known;
  if (reference.startsWith('input:')) {
    const problem =
      'is a value that VS Code prompts for, with no default. Put it in the environment, and refer to that';
    return from(inputs, reference.slice('input:'.length)) ?? { problem };
  }
  const [, name, fallback] = /^(?:env:)?([A-Za-z_]\w*)(?::-([^{]*))?$/.exec(reference) ?? [];
  if (name === undefined) return { problem: 'is not a reference that is known here' };
  const value = from(env, name);
  return (fallback === undefined ? value : value || fallback) ?? { problem: 'is not set in the environment' };
}

/** The text of opencode's `{file:path}`, without the line break that an editor adds to a secret. */
function contentOf(path: string, { folder }: Scope): Lookup {
  try {
    return readText(
      resolve(
        folder,
        path.replace(HOME, () => homedir()),
      ),
    ).trim();
  } catch (error) {
    return { problem: `cannot be read: ${messageOf(error)}` };
  }
}

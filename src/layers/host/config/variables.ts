// References to variables in a configuration file.
import { homedir } from 'node:os';
import { basename, sep } from 'node:path';
import { PLACEHOLDERS } from '../servers/placeholders.ts';
import type { Mistake, Path } from './mistakes.ts';

/** Where the references in a configuration file get their values. */
export interface ConfigOptions {
  /** Where `${NAME}` is looked up. The default is `process.env`. */
  env?: Readonly<Record<string, string | undefined>>;
  /** The values of VS Code's `${input:id}`. */
  inputs?: Readonly<Record<string, string>>;
}

/**
 * Gives a function that fills in the references of a text, and notes those that it cannot. A value is not expanded
 * again. An unset name among `keep` is left as it is written, and so is a placeholder, which each connection fills in.
 */
export function expander(
  { env = process.env, inputs = {}, workspace }: ConfigOptions & { workspace: string },
  mistakes: Mistake[],
): (text: string, path: Path, keep?: readonly string[]) => string {
  const predefined = {
    workspaceFolder: workspace,
    workspaceFolderBasename: basename(workspace),
    userHome: homedir(),
    pathSeparator: sep,
    '/': sep,
  };
  const own = (values: Readonly<Record<string, string | undefined>>, name: string) =>
    Object.hasOwn(values, name) ? values[name] : undefined;
  const lookUp = (reference: string): string | { problem: string } => {
    const known = own(predefined, reference);
    if (known !== undefined) return known;
    if (reference.startsWith('input:')) {
      const problem = 'is a value that VS Code prompts for. Put it in the environment, and refer to that';
      return own(inputs, reference.slice('input:'.length)) ?? { problem };
    }
    const [, name, fallback] = /^(?:env:)?([A-Za-z_]\w*)(?::-([^{]*))?$/.exec(reference) ?? [];
    if (name === undefined) return { problem: 'is not a reference that is known here' };
    const value = own(env, name);
    return (fallback === undefined ? value : value || fallback) ?? { problem: 'is not set in the environment' };
  };
  return (text, path, keep) =>
    text.replace(/\$\{([^}]*)(\}|$)/g, (whole, reference: string, end: string) => {
      if (PLACEHOLDERS.includes(whole)) return whole;
      const value = end ? lookUp(reference.trim()) : undefined;
      if (typeof value === 'string') return value;
      if (end && keep?.includes(reference)) return whole;
      mistakes.push({ path, message: value ? `${whole} ${value.problem}` : 'a reference lacks its closing brace' });
      return whole;
    });
}

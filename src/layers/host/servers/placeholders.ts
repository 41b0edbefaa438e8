// The placeholders for the tenant and the caller in a target, which give each copy of a server its own data.

import type { Caller, Server } from '../../../index.ts';
import type { Target } from '../../../node/index.ts';
import { isLocalUser } from '../party.ts';
import { sha256 } from '../values.ts';

const [TENANT, CALLER] = ['tenant', 'caller'].map((name) => `\${${name}}`) as [string, string];
export const PLACEHOLDERS: readonly string[] = [TENANT, CALLER];

/** A placeholder. If another follows, it also captures what joins the two, and that other. */
const PLACEHOLDER_AND_NEXT = /(\$\{(?:tenant|caller)\})(?=([^$]*)(\$\{(?:tenant|caller)\})|)/g;
/** What can be no path step, option or separator. Nothing that is escaped can equal it, since that starts with "_". */
const PLAIN = /^[A-Za-z\d](?:[\w.-]{0,98}[A-Za-z\d])?$/;
const PLAIN_IN_HEADER = /^[A-Za-z\d][\w.@+|-]{0,199}$/;
const LOCAL_USER = '_local';

function uses(target: Target | Server, placeholder: string): boolean {
  if ('url' in target) return Object.values(target.headers ?? {}).some((text) => `${text}`.includes(placeholder));
  if (!('command' in target)) return false;
  const texts = [target.cwd, ...(target.args ?? []), ...Object.values(target.env ?? {})];
  return texts.some((text) => `${text}`.includes(placeholder));
}

export function hasPlaceholders(target: Target | Server): boolean {
  return PLACEHOLDERS.some((placeholder) => uses(target, placeholder));
}

export function placeholderMistake(target: Target | Server, isolation = 'caller'): string | undefined {
  if (typeof target !== 'object' || target === null) return 'its target must be an object';
  const address = 'url' in target ? `${target.url}` : 'command' in target ? `${target.command}` : '';
  const misplaced = PLACEHOLDERS.find((placeholder) => address.includes(placeholder));
  if (misplaced) return `${misplaced} may stand only in args, env, cwd and headers`;
  const unknowable = { caller: [], tenant: [CALLER], shared: PLACEHOLDERS }[isolation];
  const placeholder = unknowable?.find((each) => uses(target, each));
  return placeholder && `${placeholder} has no single value with "isolation": "${isolation}"`;
}

/** A target for one tenant and caller. Without a caller it is for the local user. */
export function filledIn(target: Target, tenant: string, caller: Caller | undefined): Target {
  const id = isLocalUser(caller) ? undefined : caller?.id;
  const fill = (text: string, isPlain: (value: string) => boolean) =>
    text.replace(PLACEHOLDER_AND_NEXT, (_, placeholder, joint = '', next = placeholder) => {
      const value = placeholder === TENANT ? tenant : id;
      if (value === undefined) return LOCAL_USER;
      // Joined by "-", the tenant `a-b` with the caller `c` would be the tenant `a` with the caller `b-c`.
      const isAmbiguous = next !== placeholder && isPlain(`a${joint}a`) && value.includes(joint.slice(0, 1));
      return isPlain(value) && !isAmbiguous ? value : escaped(value);
    });
  const inCommand = <Text extends string | undefined>(text: Text) => text && fill(text, isPlainInPath);
  const inHeader = (text: string) => fill(text, (value) => PLAIN_IN_HEADER.test(value));
  if (!hasPlaceholders(target)) return target;
  if ('url' in target) return { ...target, headers: mapValues(target.headers, inHeader) };
  if (!('command' in target)) return target;
  return {
    ...target,
    args: target.args?.map(inCommand),
    env: mapValues(target.env, inCommand),
    cwd: inCommand(target.cwd),
  };
}

/** On macOS and Windows, the folders `Acme` and `acme` are one. */
function isPlainInPath(value: string): boolean {
  return PLAIN.test(value) && (process.platform === 'linux' || value === value.toLowerCase());
}

/** A digest keeps values apart. Percent-encoding would too, but a server that decodes it would get "../" back. */
function escaped(value: string): string {
  const readable = value
    .replace(/[^A-Za-z\d]+/g, '-')
    .slice(-40)
    .replace(/^-|-$/g, '');
  return `_${readable}_${sha256(JSON.stringify(value)).slice(0, 32)}`;
}

function mapValues<Value>(values: Readonly<Record<string, Value>> | undefined, map: (value: Value) => Value) {
  return values && Object.fromEntries(Object.entries(values).map(([name, value]) => [name, map(value)]));
}

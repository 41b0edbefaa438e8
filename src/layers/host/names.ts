// What servers and their tools are called. The lock, the audit and hooks use a tool's full name, `<server>_<tool>`.
// Clients get its listed name, which is the same wherever that fits the APIs of models.
import { sha256 } from './values.ts';

export const LISTED_NAME = /^[\w-]{1,64}$/;
const LONGEST_NAME = 64;
/** Where a name has to be cut, this much of it is the server's. */
const LONGEST_PREFIX = 24;
const DIGEST_LENGTH = 8;

/** The names of one server. */
export interface ServerNames {
  readonly name: string;
  /** What its listed names start with. */
  readonly prefix: string;
  /** All that may stand for it at the start of a tool's name, or of a pattern. */
  readonly aliases: readonly string[];
}

/** A server's key in a file with all but letters, digits, `_`, `-` and `.` replaced: "Brave Search" is `Brave-Search`. */
export function plainName(key: string): string {
  return key.trim().replace(/[^\w.-]+/g, '-');
}

/** Whether a server is the only one with its plain name. Those of two servers with Chinese names are both `-`. */
export function hasOwnPlainName(key: string, all: readonly string[]): boolean {
  return all.every((other) => other === key || plainName(other) !== plainName(key));
}

export function serverNames(name: string, prefix: string | undefined = name, all: readonly string[]): ServerNames {
  const aliases = [
    name,
    prefix,
    prefix && fitted(prefix, LONGEST_PREFIX),
    hasOwnPlainName(name, all) && plainName(name),
  ];
  return { name, prefix, aliases: [...new Set(aliases)].filter((alias): alias is string => Boolean(alias)) };
}

/** It depends on these two alone, so no other server or tool can change it. */
export function listedName(prefix: string, ownName: string): string {
  if (prefix === '') return fitted(ownName, LONGEST_NAME);
  const whole = `${prefix}_${ownName}`;
  if (LISTED_NAME.test(whole)) return whole;
  const start = `${fitted(prefix, LONGEST_PREFIX)}_`;
  return start + fitted(ownName, LONGEST_NAME - start.length);
}

/** The text itself if it fits. Otherwise what is readable of it, and a digest that keeps it distinct. */
function fitted(text: string, maxLength: number): string {
  if (text.length <= maxLength && LISTED_NAME.test(text)) return text;
  const readable = text.replace(/\W+/g, '-').slice(0, maxLength - DIGEST_LENGTH - 1);
  return `${readable.replace(/^-|-$/g, '') || 'mcp'}-${sha256(text).slice(0, DIGEST_LENGTH)}`;
}

/** Splits a name or pattern after its server. With `sales` and `sales_eu`, `sales_eu_*` is the latter's. */
export function splitName(name: string, servers: readonly ServerNames[]): { server: string; rest: string } | undefined {
  const readings = servers.flatMap(({ name: server, aliases }) =>
    aliases
      .filter((alias) => name.startsWith(`${alias}_`))
      .map((alias) => ({ server, rest: name.slice(alias.length + 1) })),
  );
  return readings.sort((a, b) => a.rest.length - b.rest.length)[0];
}

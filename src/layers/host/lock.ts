// The lock file: which definition of each tool is released, and to whom.
import { randomUUID } from 'node:crypto';
import { rename, writeFile } from 'node:fs/promises';
import { isObject } from '../../extend.ts';
import type { Tool } from '../../index.ts';
import { readDocument } from './jsonc.ts';
import { fields, listOf, type Mistake, mapOf, mistakesIn, RISK, TEXT } from './option-checks.ts';
import type { Risk } from './options.ts';
import { canonical, sha256 } from './values.ts';

/** One version of a tool, as it was accepted. */
export interface Pin {
  /** The server that implements it. */
  server: string;
  serverVersion: string;
  owner?: string | undefined;
  risk: Risk;
  domain?: string | undefined;
  /** If it is released to these tenants alone. */
  tenants?: string[] | undefined;
  /** As the server lists it. */
  definition: Tool;
}

/** The tool versions that are released, and the withdrawals, as a lock file holds them. */
export interface Lock {
  lockVersion: 1;
  /** By `name@version`. */
  tools: Record<string, Pin>;
  /** For each tool's name, the tenants that it is withdrawn from, and why. */
  withdrawn?: Record<string, Record<string, string>> | undefined;
}

const LOCK_VERSION = 1;
const VERSION_LENGTH = 20;

/** A version is a digest, so that any two hosts agree on it. */
export function versionOf(server: string, definition: Tool): string {
  return sha256(canonical([server, definition])).slice(0, VERSION_LENGTH);
}

/** The name in `name@version`. */
export function nameOf(id: string): string {
  return id.slice(0, id.lastIndexOf('@'));
}

/** A lock that pins nothing. */
export function emptyLock(): Lock {
  return { lockVersion: LOCK_VERSION, tools: {} };
}

export function lockMistakes(value: unknown): Mistake[] {
  if (isObject(value) && value.lockVersion !== LOCK_VERSION) {
    return [{ path: ['lockVersion'], message: `must be ${LOCK_VERSION}, the only format that this release reads` }];
  }
  const definition = { type: 'object', properties: { name: TEXT }, required: ['name', 'inputSchema'] };
  const pin = { server: TEXT, serverVersion: { type: 'string' }, owner: TEXT, risk: RISK, domain: TEXT, definition };
  const tools = mapOf(fields({ ...pin, tenants: listOf(TEXT) }, 'server', 'serverVersion', 'risk', 'definition'));
  const mistakes = mistakesIn(value, fields({ lockVersion: {}, tools, withdrawn: mapOf(mapOf(TEXT)) }, 'tools'));
  if (mistakes.length > 0) return mistakes;

  const released = new Set<string>();
  for (const [id, { server, definition, tenants = [null] }] of Object.entries((value as Lock).tools)) {
    const path = ['tools', id];
    if (id !== `${nameOf(id)}@${versionOf(server, definition)}`) {
      mistakes.push({ path, message: 'its server or definition was edited. Take it out, and pin the tool again' });
    }
    for (const tenant of tenants) {
      const audience = JSON.stringify([nameOf(id), tenant]);
      if (released.has(audience)) mistakes.push({ path, message: 'another version is released to the same callers' });
      released.add(audience);
    }
  }
  return mistakes;
}

/** Reads a lock file. A mistake in it is a `ConfigError` that gives its place. */
export async function readLock(file: string): Promise<Lock> {
  const document = await readDocument(file);
  document.refuse(lockMistakes(document.value));
  return document.value as Lock;
}

/** Writes a lock file whole or not at all. What a reviewer could not see is written as an escape. */
export async function writeLock(file: string, lock: Lock): Promise<void> {
  const escapeUnit = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const invisible = /[\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\x7f-\x9f]/gu;
  const text = JSON.stringify(lock, null, 2).replace(invisible, (found) => found.split('').map(escapeUnit).join(''));
  const draft = `${file}.${randomUUID()}.tmp`;
  await writeFile(draft, `${text}\n`);
  await rename(draft, file);
}

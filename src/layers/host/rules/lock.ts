// The lock file: which definitions are released, and to whom.
import { canonicalJson, isObject } from '../../../extend.ts';
import type { JsonObject, Tool } from '../../../index.ts';
import { documentReader } from '../config/jsonc.ts';
import { fields, listOf, type Mistake, mapOf, mistakesIn, RISK, TEXT } from '../config/mistakes.ts';
import { replaceFile } from '../files.ts';
import type { Risk } from '../marks.ts';
import { sha256, visibleJson } from '../values.ts';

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

/** What is pinned of a server beside its tools. Each definition stands under its name, URI or template. */
export interface ServerPins {
  instructions?: string;
  prompts?: Record<string, JsonObject>;
  resources?: Record<string, JsonObject>;
  resourceTemplates?: Record<string, JsonObject>;
}

/** What is released, and the withdrawals, as a lock file holds them. */
export interface Lock {
  /** Version 1 has no `servers`, and so pins tools alone. */
  lockVersion: 1 | 2;
  /** By `name@version`. */
  tools: Record<string, Pin>;
  servers?: Record<string, ServerPins> | undefined;
  /** For each tool's name, the tenants that it is withdrawn from, and why. `*` stands for all. */
  withdrawn?: Record<string, Record<string, string>> | undefined;
  /** For a tool that was released to some tenants alone and has gone, those tenants. It is theirs if it comes back. */
  reserved?: Record<string, string[]> | undefined;
  /** For each tool's name, what its rollbacks return to, the latest first. */
  earlier?: Record<string, Pick<Lock, 'tools' | 'reserved'>[]> | undefined;
  /** For each tool's name, its last change under `release`, and that of each withdrawal under `withdrawal <tenant>`. */
  changes?: Record<string, Record<string, Change>> | undefined;
}

/** Something that an operator did to a tool. */
export interface Change {
  /** In ISO 8601. */
  time: string;
  action: 'accept' | 'release' | 'rollback' | 'withdraw' | 'restore';
  reason?: string | undefined;
}

const VERSION_LENGTH = 20;

/** A version is a digest, so that any two hosts agree on it. */
export function versionOf(server: string, definition: JsonObject): string {
  return sha256(canonicalJson([server, definition])).slice(0, VERSION_LENGTH);
}

/** The name in `name@version`. */
export function nameOf(id: string): string {
  return id.slice(0, id.lastIndexOf('@'));
}

/** The latest of what was done to a tool, by its full name. */
export function lastChangeOf({ changes = {} }: Lock, name: string): Change | undefined {
  const last = Object.hasOwn(changes, name) ? Object.values(changes[name] ?? {}) : [];
  return last.sort((a, b) => b.time.localeCompare(a.time))[0];
}

/** A lock that pins nothing. */
export function emptyLock(): Lock {
  return { lockVersion: 2, tools: {} };
}

export function lockMistakes(value: unknown): Mistake[] {
  if (isObject(value) && value.lockVersion !== 1 && value.lockVersion !== 2) {
    return [{ path: ['lockVersion'], message: 'must be 1 or 2, the formats that this release reads' }];
  }
  const definition = { type: 'object', properties: { name: TEXT }, required: ['name', 'inputSchema'] };
  const pin = { server: TEXT, serverVersion: { type: 'string' }, owner: TEXT, risk: RISK, domain: TEXT, definition };
  const tools = mapOf(fields({ ...pin, tenants: listOf(TEXT) }, 'server', 'serverVersion', 'risk', 'definition'));
  const byKey = mapOf({ type: 'object' });
  const servers = mapOf(fields({ instructions: TEXT, prompts: byKey, resources: byKey, resourceTemplates: byKey }));
  const restrictions = { withdrawn: mapOf(mapOf(TEXT)), reserved: mapOf(listOf(TEXT)) };
  const action = { enum: ['accept', 'release', 'rollback', 'withdraw', 'restore'] };
  const history = {
    earlier: mapOf(listOf(fields({ tools, reserved: restrictions.reserved }, 'tools'))),
    changes: mapOf(mapOf(fields({ time: TEXT, action, reason: { type: 'string' } }, 'time', 'action'))),
  };
  const mistakes = mistakesIn(value, fields({ lockVersion: {}, tools, servers, ...restrictions, ...history }, 'tools'));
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

/** Gives a function that reads a lock file without waiting. */
export async function lockReader(): Promise<(file: string) => Lock> {
  const readDocument = await documentReader();
  return (file) => {
    const document = readDocument(file);
    document.refuse(lockMistakes(document.value));
    return document.value as Lock;
  };
}

/** Reads a lock file. A mistake in it is a `ConfigError` that gives its place. */
export async function readLock(file: string): Promise<Lock> {
  return (await lockReader())(file);
}

/** Writes a lock file whole or not at all. What a reviewer could not see is written as an escape. */
export async function writeLock(file: string, lock: Lock): Promise<void> {
  writeLockNow(file, lock);
}

export function writeLockNow(file: string, lock: Lock): void {
  replaceFile(file, `${visibleJson(JSON.stringify(lock, null, 2))}\n`);
}

// The lock file of a running host, into which each release and withdrawal is written when it is made.
import { canonicalJson } from '../../../extend.ts';
import type { JsonObject } from '../../../index.ts';
import { refuse } from '../config/mistakes.ts';
import { exclusively } from '../files.ts';
import { hasOwnPlainName, plainName } from '../names.ts';
import { type Lock, lockMistakes, nameOf, versionOf, writeLockNow } from './lock.ts';

/** How many levels of each part of a lock are maps, whose members change one by one. */
const DEPTHS = { tools: 1, servers: 1, withdrawn: 2, reserved: 1, earlier: 1, changes: 2 } as const;

/**
 * Writes what differs between `before` and `after` into the file as it is now. That keeps what another host, or the
 * command, has written there since this host read it.
 */
export function storeChange(file: string, read: () => Lock, before: Lock, after: Lock): void {
  exclusively(file, () => {
    const current = read();
    const lock: JsonObject = { lockVersion: Math.max(current.lockVersion, after.lockVersion) };
    for (const [part, depth] of Object.entries(DEPTHS) as [keyof typeof DEPTHS, number][]) {
      lock[part] = patched(current[part], before[part], after[part], depth);
    }
    const merged = JSON.parse(JSON.stringify({ ...lock, tools: lock.tools ?? {} }));
    refuse(lockMistakes(merged));
    writeLockNow(file, merged);
  });
}

function patched(current: unknown, before: unknown, after: unknown, depth: number): unknown {
  if (depth === 0) return canonicalJson(before) === canonicalJson(after) ? current : after;
  const [now, old, next] = [current, before, after].map((each) => new Map(Object.entries(each ?? {}))) as [
    Members,
    Members,
    Members,
  ];
  const keys = [...new Set([...now.keys(), ...next.keys()])].sort();
  const members = keys.map((key) => [key, patched(now.get(key), old.get(key), next.get(key), depth - 1)]);
  const kept = members.filter(([, value]) => value !== undefined);
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

type Members = Map<string, unknown>;

/** A version 1 lock knows a server by its plain name: `-` for one whose key in the file is Chinese. */
export function withServerNames(lock: Lock, servers: readonly string[]): Lock {
  const renamed = servers.filter((name) => plainName(name) !== name && hasOwnPlainName(name, servers));
  if (renamed.length === 0) return lock;
  const names = new Map([
    ...servers.map((name) => [name, name] as const),
    ...renamed.map((name) => [plainName(name), name] as const),
  ]);
  const longestFirst = [...names].sort(([a], [b]) => b.length - a.length);
  const toolName = (old: string): string => {
    const [prefix = '', name = ''] = longestFirst.find(([each]) => old.startsWith(`${each}_`)) ?? [];
    return name + old.slice(prefix.length);
  };
  const tools = Object.entries(lock.tools).map(([id, pin]) => {
    const server = names.get(pin.server) ?? pin.server;
    return [`${toolName(nameOf(id))}@${versionOf(server, pin.definition)}`, { ...pin, server }];
  });
  const withdrawn = Object.entries(lock.withdrawn ?? {}).map(([name, reasons]) => [toolName(name), reasons]);
  return { ...lock, tools: Object.fromEntries(tools), withdrawn: Object.fromEntries(withdrawn) };
}

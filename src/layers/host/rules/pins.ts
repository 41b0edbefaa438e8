// The pins of prompts, resources and instructions, which are either served to everyone or held back.
import { canonicalJson, isObject } from '../../../extend.ts';
import type { JsonObject } from '../../../index.ts';
import type { Catalog, Entry } from '../servers/catalog.ts';
import type { Lock, ServerPins } from './lock.ts';

export const PINNED_KINDS = ['instructions', 'prompts', 'resources', 'resourceTemplates'] as const;
export type PinnedKind = (typeof PINNED_KINDS)[number];

/** One pinned definition. */
export interface Pinned {
  readonly kind: PinnedKind;
  readonly server: string;
  readonly key: string;
  readonly definition: JsonObject;
}

export function placeOf({ kind, server, key }: Pick<Entry, 'kind' | 'server' | 'key'>): string {
  return JSON.stringify([server, kind, key]);
}

/** A file's size and time change with its content, which is not pinned. */
export function pinOfEntry({ kind, server, key, definition: { size: _, ...definition } }: Entry): Pinned {
  if (isObject(definition.annotations)) definition.annotations = { ...definition.annotations, lastModified: undefined };
  return { kind: kind as PinnedKind, server, key, definition };
}

export function pinnableIn(catalog: Catalog): Entry[] {
  return PINNED_KINDS.flatMap((kind) => catalog[kind]);
}

export function isPinnedAs(pin: Pinned | undefined, entry: Entry): boolean {
  return pin !== undefined && canonicalJson(pin.definition) === canonicalJson(pinOfEntry(entry).definition);
}

/** By their place. */
export function pinsOfLock({ servers = {} }: Lock): Map<string, Pinned> {
  const pins = Object.entries(servers).flatMap(([server, { instructions, ...lists }]) => {
    const all = { ...lists, instructions: instructions === undefined ? {} : { '': { text: instructions } } };
    return PINNED_KINDS.flatMap((kind) =>
      Object.entries(all[kind] ?? {}).map(([key, definition]) => ({ kind, server, key, definition })),
    );
  });
  return new Map(pins.map((pin) => [placeOf(pin), pin]));
}

export function pinsForLock(pins: Iterable<Pinned>): Lock['servers'] {
  const servers: Record<string, ServerPins> = Object.create(null);
  for (const { kind, server, key, definition } of [...pins].sort((a, b) => (placeOf(a) < placeOf(b) ? -1 : 1))) {
    servers[server] ??= {};
    const pinned = servers[server];
    if (kind === 'instructions') pinned.instructions = definition.text as string;
    else pinned[kind] = Object.assign(pinned[kind] ?? Object.create(null), { [key]: definition });
  }
  return Object.keys(servers).length > 0 ? servers : undefined;
}

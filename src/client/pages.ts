import type { Limits } from '../engine/limits.ts';
import { INVALID_PARAMS } from '../jsonrpc/errors.ts';
import type { JsonObject } from '../jsonrpc/messages.ts';
import { limitError, type McpError } from '../protocol/errors.ts';
import { METHODS, type Method } from '../protocol/methods.ts';

/**
 * Walks a list to its end, and gives it as one result with each item once.
 * `restart` is called before the walk begins again, as it does once if the server rejects one of its own cursors.
 */
export async function allPages(
  method: string,
  fetchPage: (params?: JsonObject) => Promise<JsonObject>,
  { maxPages }: Limits,
  restart?: () => void,
): Promise<JsonObject> {
  const { items, itemKey } = METHODS.get(method) as Required<Method>;
  const first = await fetchPage();
  if (first.nextCursor === undefined) return first;
  const found = new Map<unknown, JsonObject>();
  const cursors = new Set<unknown>();
  const { nextCursor: _, ...whole } = first;
  for (let page = first, count = 1; ; count++) {
    const before = found.size;
    for (const item of page[items] as JsonObject[]) found.set(item?.[itemKey] ?? item, item);
    if (typeof whole.ttlMs === 'number') whole.ttlMs = Math.min(whole.ttlMs, Number(page.ttlMs) || 0);
    const cursor = page.nextCursor;
    // A server may keep the position itself under one cursor, so a repeat leads round only if nothing new came with it.
    const isCircling = cursors.has(cursor) && found.size === before;
    if (cursor === undefined || isCircling) return { ...whole, [items]: [...found.values()] };
    if (count >= maxPages) throw limitError('The number of pages', 'maxPages', maxPages, 'answered', method);
    cursors.add(cursor);
    try {
      page = await fetchPage({ cursor });
    } catch (error) {
      if (!restart || (error as McpError).code !== INVALID_PARAMS) throw error;
      restart();
      return allPages(method, fetchPage, { maxPages } as Limits);
    }
  }
}

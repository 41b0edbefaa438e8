import type { Limits } from '../engine/limits.ts';
import { INVALID_PARAMS } from '../jsonrpc/errors.ts';
import type { JsonObject } from '../jsonrpc/messages.ts';
import { weigh } from '../jsonrpc/weight.ts';
import { limitError, type McpError } from '../protocol/errors.ts';
import type { Method } from '../protocol/methods.ts';

/**
 * Walks a list to its end, and gives it as one result with each item once. It is whole, or an error: a cursor that
 * repeats proves nothing, since a server may keep the position itself.
 * `restart` is called before the walk begins again, as it does once if the server rejects one of its own cursors.
 */
export async function allPages(
  row: Method<unknown, unknown>,
  fetchPage: (params?: JsonObject) => Promise<JsonObject>,
  limits: Limits,
  restart?: () => void,
): Promise<JsonObject> {
  const { method, items, itemKey } = row as Required<Method>;
  const { maxPages, maxHeldBytesPerPeer } = limits;
  const first = await fetchPage();
  if (first.nextCursor === undefined) return first;
  const found = new Map<unknown, JsonObject>();
  let bytes = 0;
  const { nextCursor: _, ...whole } = first;
  for (let page = first, count = 1; ; count++) {
    for (const item of page[items] as JsonObject[]) found.set(item?.[itemKey] ?? item, item);
    if (typeof whole.ttlMs === 'number') whole.ttlMs = Math.min(whole.ttlMs, Number(page.ttlMs) || 0);
    const cursor = page.nextCursor;
    if (cursor === undefined) return { ...whole, [items]: [...found.values()] };
    if (count >= maxPages) throw limitError('The number of pages', 'maxPages', maxPages, 'answered', method);
    bytes += weigh(JSON.stringify(page));
    if (bytes > maxHeldBytesPerPeer) {
      throw limitError(
        'The memory that the list needs',
        'maxHeldBytesPerPeer',
        maxHeldBytesPerPeer,
        'answered',
        method,
      );
    }
    try {
      page = await fetchPage({ cursor });
    } catch (error) {
      if (!restart || (error as McpError).code !== INVALID_PARAMS) throw error;
      restart();
      return allPages(row, fetchPage, limits);
    }
  }
}

// What the lists of the engine and of extensions are paged with.
import { type BaseServer, dispatcherOf } from '../base-server.ts';

/** Where the items that pass a test begin, in an array that has all the others before them. */
export function firstIndex<Item>(items: readonly Item[], passes: (item: Item) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(items[middle] as Item)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Listed items are shared by all callers, so middleware must copy one to change it. */
export function deepFreeze<T>(value: T): T {
  if (!Object.isFrozen(value)) Object.values(Object.freeze(value) as object).forEach(deepFreeze);
  return value;
}

/**
 * What a list's handler returns for a page that never changes, so that it is serialised once for each revision.
 * Middleware may change the page that it is given, so a server that has any gets a copy.
 */
export function constantPage<Page extends object, Context>(server: BaseServer<Context>, page: Page): Page {
  const dispatcher = dispatcherOf(server);
  if (dispatcher.hasMiddleware) {
    const members = Object.entries(page).map(([key, value]) => [key, Array.isArray(value) ? [...value] : value]);
    return Object.fromEntries(members);
  }
  dispatcher.results.keepConstant(page as never);
  return page;
}

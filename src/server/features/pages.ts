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
 * What the handler of a cacheable method returns for a result that never changes, so that it is serialised once for each
 * revision. Middleware may change the result that it is given, so a server that has any gets a copy, of the items too.
 */
export function constantResult<Result extends object, Context>(server: BaseServer<Context>, result: Result): Result {
  const dispatcher = dispatcherOf(server);
  if (dispatcher.hasMiddleware) {
    const copyOf = (value: unknown) => (Array.isArray(value) ? value.map((item) => ({ ...item })) : value);
    return Object.fromEntries(Object.entries(result).map(([key, value]) => [key, copyOf(value)])) as Result;
  }
  dispatcher.results.keepConstant(result as never);
  return result;
}

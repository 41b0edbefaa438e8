import type { JsonObject } from '../jsonrpc/messages.ts';
import type { MaybePromise } from './maybe.ts';

/** Serves one method. For a notification, what it returns is ignored. */
export type Handler<C, Params = JsonObject, Result = unknown> = (params: Params, call: C) => MaybePromise<Result>;

/** Wraps everything that follows it. `next` gives a promise only where a handler does, so `await` it or return it. */
export type Middleware<C, Result = MaybePromise<JsonObject>> = (
  call: C,
  next: (call?: C) => Result,
) => MaybePromise<JsonObject>;

/** Builds one function from middleware, outermost first, and what it wraps. */
export function compose<C, Result>(middleware: readonly Middleware<C, Result>[], last: (call: C) => Result) {
  return middleware.reduceRight(
    (next, layer) => (call: C) => layer(call, (other = call) => next(other)) as Result,
    last,
  );
}

/** A value now or later. The engine makes a promise only where a handler does. */
export type MaybePromise<T> = T | PromiseLike<T>;

/** Whether a value has to be waited for. */
export function isThenable<T>(value: MaybePromise<T>): value is PromiseLike<T> {
  return typeof (value as PromiseLike<T> | null | undefined)?.then === 'function';
}

/** Like `then`, but synchronous for a value that is already there. */
export function andThen<T, U>(value: MaybePromise<T>, next: (value: T) => MaybePromise<U>): MaybePromise<U> {
  return isThenable(value) ? value.then(next) : next(value);
}

export function noop(): void {}

import type { MaybePromise } from '../../core.ts';

/** Keeps tokens, registered clients and sign-ins under way. The values are JSON, and they are secrets. */
export interface CredentialStore {
  /** The value last set, or `undefined`. */
  get(key: string): MaybePromise<unknown>;
  /** `undefined` removes the entry. */
  set(key: string, value: unknown): MaybePromise<void>;
  /** Runs `work` while nobody else who shares the store holds the lock of that name. Other locks may be taken inside. */
  lock<Result>(name: string, work: () => Promise<Result>): Promise<Result>;
}

/** A store that lasts as long as the process. */
export function memoryStore(): CredentialStore {
  const entries = new Map<string, unknown>();
  const queues = new Map<string, Promise<unknown>>();
  return {
    get: (key) => entries.get(key),
    set(key, value) {
      if (value === undefined) entries.delete(key);
      else entries.set(key, value);
    },
    lock(name, work) {
      const result = (queues.get(name) ?? Promise.resolve()).then(work);
      const leave = () => queues.get(name) === last && queues.delete(name);
      const last: Promise<unknown> = result.then(leave, leave);
      queues.set(name, last);
      return result;
    },
  };
}

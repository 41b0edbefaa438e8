import type { MaybePromise } from '../../core.ts';
import { Turns } from '../auth/common/index.ts';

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
  const turns = new Turns();
  return {
    get: (key) => entries.get(key),
    set(key, value) {
      if (value === undefined) entries.delete(key);
      else entries.set(key, value);
    },
    lock: (name, work) => turns.alone(name, work),
  };
}

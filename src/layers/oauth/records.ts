import type { JsonObject } from '../../core.ts';
import { isObject, quote } from '../../extend.ts';
import type { Authority } from './discovery.ts';
import { problem } from './problem.ts';
import type { CredentialStore } from './store.ts';
import type { Tokens } from './tokens.ts';

/** Part of every key, so that entries in another format are neither misread nor overwritten. */
const FORMAT = 'v1';

/** One entry of a store, with its type. */
export class Slot<Value> {
  readonly key: string;
  readonly #store: CredentialStore;
  readonly #isSound: (value: JsonObject) => boolean;

  constructor(store: CredentialStore, path: readonly string[], isSound: (value: JsonObject) => boolean) {
    this.key = [FORMAT, ...path].map((part) => part.replace(/[% ]/g, encodeURIComponent)).join(' ');
    this.#store = store;
    this.#isSound = isSound;
  }

  async read(): Promise<Value | undefined> {
    const value = await this.#store.get(this.key);
    if (value === undefined || value === null) return undefined;
    if (isObject(value) && this.#isSound(value)) return value as Value;
    throw problem(
      `The stored entry ${quote(this.key, 300)} is damaged, and has been left as it is. Repair or remove it.`,
    );
  }

  async write(value: Value | undefined): Promise<void> {
    await this.#store.set(this.key, value);
  }

  /** Runs `work` alone among all who share the store. Each `purpose` has a lock of its own. */
  lock<Result>(work: () => Promise<Result>, purpose = 'update'): Promise<Result> {
    return this.#store.lock(`${this.key} ${purpose}`, work);
  }
}

/** Which tokens a server takes. With it, a new process sends its token at once and needs no discovery. */
export interface Link {
  readonly issuer: string;
  readonly resource: string;
}

/** The link to the tokens of an authority. */
export function linkTo({ issuer, resource }: Authority): Link {
  return { issuer: issuer.id, resource };
}

/** The entries of one principal. */
export class Records {
  readonly store: CredentialStore;
  readonly #principal: readonly string[];

  constructor(store: CredentialStore, principal: readonly string[]) {
    this.store = store;
    this.#principal = principal;
  }

  slot<Value>(path: readonly string[], isSound: (value: JsonObject) => boolean): Slot<Value> {
    return new Slot(this.store, [...path, ...this.#principal], isSound);
  }

  tokens({ issuer, resource }: Link): Slot<Tokens> {
    return this.slot(
      ['tokens', issuer, resource],
      ({ accessToken, scopes, authority }) =>
        typeof accessToken === 'string' && Array.isArray(scopes) && isObject(authority) && isObject(authority.issuer),
    );
  }

  link(serverUrl: string): Slot<Link> {
    return this.slot(
      ['server', new URL(serverUrl).href],
      ({ issuer, resource }) => typeof issuer === 'string' && typeof resource === 'string',
    );
  }
}

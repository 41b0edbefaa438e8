import type { JsonObject } from '../../core.ts';
import { isObject, quote } from '../../extend.ts';
import type { Authority } from './discovery.ts';
import { type OAuthOptions, SINGLE_USER } from './options.ts';
import { problem } from './problem.ts';
import { type CredentialStore, memoryStore } from './store.ts';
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
      { damaged: true },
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

/** Where a server's tokens are stored. With it, a new process sends its token at once and needs no discovery. */
export interface TokenAddress {
  readonly issuer: string;
  readonly resource: string;
}

export function addressOf({ issuer, resource }: Authority): TokenAddress {
  return { issuer: issuer.id, resource };
}

/** The entries of one principal: one kind of grant, one client and one account. */
export class Records {
  readonly store: CredentialStore;
  readonly #principal: readonly string[];

  constructor({ store = memoryStore(), account = SINGLE_USER }: OAuthOptions, kind: string, clientId = '') {
    if (account !== SINGLE_USER && typeof account !== 'string') {
      throw new TypeError(`The option account must be a string or SINGLE_USER, not ${quote(account)}`);
    }
    this.store = store;
    this.#principal = [kind, clientId, account === SINGLE_USER ? '' : account];
  }

  slot<Value>(path: readonly string[], isSound: (value: JsonObject) => boolean): Slot<Value> {
    return new Slot(this.store, [...path, ...this.#principal], isSound);
  }

  tokens({ issuer, resource }: TokenAddress): Slot<Tokens> {
    return this.slot(
      ['tokens', issuer, resource],
      ({ accessToken, scopes, authority }) =>
        typeof accessToken === 'string' && Array.isArray(scopes) && isObject(authority) && isObject(authority.issuer),
    );
  }

  address(serverUrl: string): Slot<TokenAddress> {
    return this.slot(
      ['server', new URL(serverUrl).href],
      ({ issuer, resource }) => typeof issuer === 'string' && typeof resource === 'string',
    );
  }
}

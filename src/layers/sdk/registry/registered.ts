import type { JsonObject } from '../../../core.ts';
import { notImplemented } from '../wire/errors.ts';

/** Things of one kind that a server offers, by name or URI. It has no prototype, since clients choose the keys. */
export type Table<Entry> = Record<string, Entry>;

/** Where an entry is registered. */
export interface Home {
  readonly table: Table<Registered<never>>;
  /** The member of an update that gives the entry another key, or with `null` removes it. */
  readonly keyName: 'name' | 'uri';
  /** Gives the entry's own members for those of an update. */
  translate(updates: JsonObject): JsonObject;
  changed(): void;
}

/** A restriction that would be ignored must stop the server instead. */
export function refuseScopeChallenge(settings: object): void {
  if ((settings as JsonObject).scopeChallenge) throw notImplemented('the setting scopeChallenge');
}

/** What a registration gives back. Changing it tells the client that the list has changed. */
export class Registered<Updates extends object = JsonObject> {
  enabled = true;
  readonly #home: Home;
  #key: string;

  /** @internal `noun` names it in the error for a key that is taken. */
  constructor(home: Home, noun: string, key: string) {
    if (key in home.table) throw new Error(`${noun} ${key} is already registered`);
    this.#home = home;
    this.#key = key;
    home.table[key] = this;
  }

  /** @internal */
  set scopeChallenge(scopeChallenge: unknown) {
    refuseScopeChallenge({ scopeChallenge });
  }

  enable(): void {
    this.update({ enabled: true } as Updates);
  }

  disable(): void {
    this.update({ enabled: false } as Updates);
  }

  remove(): void {
    this.update({ [this.#home.keyName]: null } as Updates);
  }

  update(updates: Updates & { enabled?: boolean }): void {
    refuseScopeChallenge(updates);
    const { table, keyName, translate, changed } = this.#home;
    const { [keyName]: key, ...rest } = updates as JsonObject;
    for (const [name, value] of Object.entries(translate(rest)))
      if (value !== undefined) Object.assign(this, { [name]: value });
    if (key !== undefined && key !== this.#key) {
      if (table[this.#key] === this) delete table[this.#key];
      if (typeof key === 'string') {
        table[key] = this;
        this.#key = key;
      }
    }
    changed();
  }
}

export function enabledIn<Entry extends { enabled: boolean }>(table: Table<Entry>): [string, Entry][] {
  return Object.entries(table).filter(([, entry]) => entry.enabled);
}

import { invalidParams } from '../../jsonrpc/errors.ts';
import type { JsonObject } from '../../jsonrpc/messages.ts';
import { quote } from '../../jsonrpc/text.ts';
import { COMPLETE, METHODS, type Method } from '../../protocol/methods.ts';
import type { ServerCall } from '../call.ts';
import type { ServerDispatcher } from '../dispatcher.ts';
import { isVisible, requireScopes } from './access.ts';
import { deepFreeze, firstIndex } from './pages.ts';
import type { CompletableSettings, Registration } from './settings.ts';
import { checkDefinition, checkSettings } from './stray-keys.ts';

/** Something registered. `definition` is its wire form. */
export interface Entry {
  readonly definition: JsonObject;
  readonly settings: CompletableSettings;
  readonly handler: (input: never, call: ServerCall<never>) => unknown;
}

/** What tells one kind of entry from the others. */
export interface Kind {
  /** As in "Unknown tool". */
  readonly noun: string;
  /** The methods that it serves, its list method first. */
  readonly methods: readonly [string, ...string[]];
  /** The keys of its definition that hold schemas, and the settings that only some kinds have. */
  readonly schemaKeys: readonly string[];
  readonly settings: readonly string[];
}

/** One list of a server: its entries by key, who may see them, and its pages. */
export class Catalog<E extends Entry> {
  readonly #dispatcher: ServerDispatcher;
  readonly #row: Required<Method>;
  readonly #kind: Kind;
  /** Oldest first. A cursor is the `order` of the last entry before it, so it stays valid while the list changes. */
  readonly #entries = new Map<string, { entry: E; order: number }>();
  /** The pages by cursor, while they are the same for everyone. */
  readonly #pages = new Map<number, JsonObject>();
  /** The entries as an array, in which a cursor's place can be found. Made for the first page after a change. */
  #ordered: { entry: E; order: number }[] | undefined;
  #lastOrder = 0;
  #withVisibility = 0;
  #announcing = false;

  constructor(dispatcher: ServerDispatcher, kind: Kind) {
    const [listMethod] = kind.methods;
    this.#dispatcher = dispatcher;
    this.#row = METHODS.get(listMethod) as Required<Method>;
    this.#kind = kind;
    dispatcher.offer(listMethod, (params, call) => this.list(params.cursor, call));
  }

  /** Takes a copy of the definition, so that what is listed is what was checked. */
  add(draft: E, onRemove?: () => void): Registration {
    const { itemKey, items, server } = this.#row;
    const label = `The ${this.#kind.noun} ${quote(draft.definition[itemKey])}`;
    checkDefinition(draft.definition, this.#kind.schemaKeys, label);
    checkSettings(draft.settings, this.#kind.settings, label);
    const definition: JsonObject = JSON.parse(JSON.stringify(draft.definition));
    for (const field of [itemKey, 'name']) {
      if (typeof definition[field] !== 'string' || !definition[field])
        throw new TypeError(`Each of ${items} needs a ${field}`);
    }
    const key = definition[itemKey] as string;
    if (typeof draft.handler !== 'function') throw new TypeError(`The handler of ${quote(key)} must be a function`);
    if (this.#entries.has(key)) throw new TypeError(`${quote(key)} is among the ${items} already`);
    if (draft.settings.complete && !this.#dispatcher.offers(COMPLETE))
      throw new TypeError(`${label} has the setting complete, so install the feature \`completion\` first`);
    const slot = { entry: { ...draft, definition }, order: ++this.#lastOrder };
    const restricted = draft.settings.visible ? 1 : 0;
    if (this.#lastOrder === 1) {
      this.#dispatcher.declare({ [server[0] as string]: {} });
      this.#dispatcher.promote(...this.#kind.methods);
    }
    if (draft.settings.complete) {
      this.#dispatcher.declare({ completions: {} });
      this.#dispatcher.promote(COMPLETE);
    }
    this.#entries.set(key, slot);
    this.#changed(restricted);
    return {
      remove: () => {
        if (this.#entries.get(key) !== slot) return;
        this.#entries.delete(key);
        onRemove?.();
        this.#changed(-restricted);
      },
    };
  }

  /** The entry, whoever asks. */
  get(key: unknown): E | undefined {
    return this.#entries.get(key as string)?.entry;
  }

  /** The entry, if this caller may see it. */
  find(key: unknown, call: ServerCall): E | undefined {
    const entry = this.get(key);
    return entry !== undefined && isVisible(entry.settings, call) ? entry : undefined;
  }

  /** The entry that a caller is about to use. Throws if there is none. */
  require(key: unknown, call: ServerCall): E {
    const entry = this.find(key, call);
    if (entry === undefined) {
      const kind = this.#kind.noun;
      throw invalidParams(typeof key === 'string' ? `Unknown ${kind} ${quote(key)}` : `The ${kind} must be named`);
    }
    if (entry.settings.scopes !== undefined) requireScopes(entry.settings, call);
    return entry;
  }

  /** Changes in one tick are announced as one. */
  #changed(restricted: number): void {
    const { changes } = this.#dispatcher.hooks;
    const list = this.#row.server[0] as string;
    this.#withVisibility += restricted;
    this.#ordered = undefined;
    this.#pages.clear();
    if (this.#announcing || !changes?.isHeard(list)) return;
    this.#announcing = true;
    Promise.resolve().then(() => {
      this.#announcing = false;
      changes.listChanged(list);
    });
  }

  list(cursor: unknown, call: ServerCall): JsonObject {
    const after = cursor == null ? 0 : Number(typeof cursor === 'string' && /^[1-9]\d*$/.test(cursor) ? cursor : NaN);
    if (!(after <= this.#lastOrder)) throw invalidParams(`The cursor ${quote(cursor)} is not one of this list's`);
    // Middleware may change the page that it is given, so each call then gets one of its own.
    if (this.#withVisibility > 0 || this.#dispatcher.hasMiddleware) return this.#page(after, call);
    let page = this.#pages.get(after);
    if (!page) {
      // A peer may make up cursors, each of which would keep a page.
      if (this.#pages.size > this.#entries.size / this.pageSize + 1) this.#pages.clear();
      page = this.#page(after, call);
      this.#pages.set(after, page);
      this.#dispatcher.results.keepConstant(page);
    }
    return page;
  }

  get pageSize(): number {
    return this.#dispatcher.options.pageSize ?? 1000;
  }

  #page(after: number, call: ServerCall): JsonObject {
    const items: JsonObject[] = [];
    const page: JsonObject = { [this.#row.items]: items, ...this.#dispatcher.options.cache };
    if (this.#withVisibility > 0) page.cacheScope = 'private';
    let last = after;
    this.#ordered ??= [...this.#entries.values()];
    const ordered = this.#ordered;
    for (let index = firstIndex(ordered, ({ order }) => order > after); index < ordered.length; index++) {
      const { entry, order } = ordered[index] as (typeof ordered)[number];
      if (!isVisible(entry.settings, call)) continue;
      if (items.length >= this.pageSize) return { ...page, nextCursor: String(last) };
      items.push(this.#dispatcher.hasMiddleware ? deepFreeze(entry.definition) : entry.definition);
      last = order;
    }
    return page;
  }
}

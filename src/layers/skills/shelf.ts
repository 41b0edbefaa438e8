// All the skills of one server, and the three methods that tell of them.
import type {
  BaseServer,
  CacheHints,
  JsonObject,
  Registration,
  Resource,
  ResourceSettings,
  ServerCall,
} from '../../core.ts';
import { constantResult, firstIndex, invalidParams, isVisible, quote } from '../../extend.ts';
import { resources } from '../../features.ts';
import { folderOf, methods, nameOf, SKILLS_EXTENSION, type Skill } from './common/protocol.ts';
import type { Snapshot } from './snapshot.ts';

/** An entry lists up to 512 files, so a page of a thousand could be too large for one message. */
const PAGE_SIZE = 100;

/** A skill, or a child of a folder, with the settings that it is served under. */
interface Shelved<Item> {
  readonly item: Item;
  readonly settings: ResourceSettings;
}

export function skillShelf<Context>(server: BaseServer<Context>): Shelf {
  return new Shelf(server as BaseServer);
}

export class Shelf {
  readonly #server: BaseServer;
  readonly #pageSize: number;
  readonly #stock = new Map<object, { snapshot: Snapshot; settings: ResourceSettings; files: Registration[] }>();
  #skills = new Map<unknown, Shelved<Skill>>();
  /** This and each folder are in the order of their URIs, so that a cursor means the same on every replica. */
  #listed: Shelved<Skill>[] = [];
  #folders = new Map<unknown, Shelved<Resource>[]>();
  /** The pages by their first item, while they are the same for everyone. */
  #pages = new WeakMap<object, JsonObject>();
  #isRestricted = false;

  constructor(server: BaseServer) {
    this.#server = server;
    this.#pageSize = Math.min(server.options.pageSize ?? PAGE_SIZE, PAGE_SIZE);
    server.declare({ resources: {}, extensions: { [SKILLS_EXTENSION]: { directoryRead: true } } });
    server.handle(methods.list, ({ cursor }, call) => this.#page('skills', this.#listed, cursor, call));
    server.handle(methods.get, ({ uri }, call) => {
      const skill = this.#skills.get(uri);
      if (!skill || !isVisible(skill.settings, call)) throw invalidParams(`No skill is served at ${quote(uri)}`);
      return { skill: skill.item, ...this.#hints() };
    });
    server.handle(methods.readFolder, ({ uri, cursor }, call) => {
      const children = this.#folders.get(uri) ?? [];
      if (!children.some(({ settings }) => isVisible(settings, call))) {
        throw invalidParams(`No folder is served at ${quote(uri)}`);
      }
      return this.#page('resources', children, cursor, call);
    });
  }

  /** Serves a snapshot in place of the one that `owner` had. If that throws, the old one stays. */
  put(owner: object, snapshot: Snapshot, settings: ResourceSettings): void {
    const before = this.#stock.get(owner);
    this.#withdraw(owner);
    try {
      this.#register(owner, snapshot, settings);
    } catch (error) {
      this.#withdraw(owner);
      if (before) this.#register(owner, before.snapshot, before.settings);
      throw error;
    }
    this.#index();
  }

  remove(owner: object): void {
    this.#withdraw(owner);
    this.#index();
  }

  #register(owner: object, snapshot: Snapshot, settings: ResourceSettings): void {
    const files: Registration[] = [];
    this.#stock.set(owner, { snapshot, settings, files });
    for (const { resource, content } of snapshot.files.values()) {
      files.push(this.#server.install(resources).resource(resource as never, () => content, settings));
    }
  }

  #withdraw(owner: object): void {
    for (const file of this.#stock.get(owner)?.files ?? []) file.remove();
    this.#stock.delete(owner);
  }

  #index(): void {
    const skills: Shelved<Skill>[] = [];
    const children: Shelved<Resource>[] = [];
    for (const { snapshot, settings } of this.#stock.values()) {
      for (const item of snapshot.skills) skills.push({ item, settings });
      for (const item of withFolders(snapshot)) children.push({ item: Object.freeze(item), settings });
    }
    this.#listed = skills.sort(byUri);
    this.#pages = new WeakMap();
    this.#skills = new Map(skills.map((skill) => [skill.item.uri, skill]));
    this.#folders = new Map();
    for (const child of children.sort(byUri)) {
      const folder = folderOf(child.item.uri);
      const siblings = this.#folders.get(folder) ?? [];
      this.#folders.set(folder, siblings);
      siblings.push(child);
    }
    this.#isRestricted = skills.some(({ settings }) => settings.visible);
  }

  /** A cursor is the URI of the last item before it. */
  #page<Key extends string, Item extends { uri: string }>(
    key: Key,
    all: readonly Shelved<Item>[],
    cursor: unknown,
    call: ServerCall,
  ): Record<Key, Item[]> {
    if (cursor != null && !(typeof cursor === 'string' && cursor.startsWith('skill://'))) {
      throw invalidParams(`The cursor ${quote(cursor)} is not one of this list's`);
    }
    const after = cursor ?? '';
    const start = firstIndex(all, ({ item }) => item.uri > after);
    const first = all[start];
    // A peer may make up cursors, so only the pages of a walk from the start are kept.
    if (this.#isRestricted || !first || start % this.#pageSize > 0) {
      return this.#makePage(key, all, start, call) as Record<Key, Item[]>;
    }
    if (!this.#pages.has(first)) this.#pages.set(first, this.#makePage(key, all, start, call));
    return constantResult(this.#server, this.#pages.get(first) as Record<Key, Item[]>);
  }

  #makePage(key: string, all: readonly Shelved<{ uri: string }>[], start: number, call: ServerCall): JsonObject {
    const items: { uri: string }[] = [];
    for (let index = start; index < all.length; index++) {
      const { item, settings } = all[index] as (typeof all)[number];
      const last = items.at(-1)?.uri;
      // Two sets of skills with the same prefix each mention its folders.
      if (item.uri === last || !isVisible(settings, call)) continue;
      if (items.length >= this.#pageSize) return { [key]: items, nextCursor: last, ...this.#hints() };
      items.push(item);
    }
    return { [key]: items, ...this.#hints() };
  }

  #hints(): CacheHints | undefined {
    const { cache } = this.#server.options;
    return this.#isRestricted ? { ...cache, cacheScope: 'private' } : cache;
  }
}

function byUri(first: Shelved<{ uri: string }>, second: Shelved<{ uri: string }>): number {
  return first.item.uri < second.item.uri ? -1 : 1;
}

/** The resources of a snapshot's files, and of every folder that has a parent. */
function withFolders({ files }: Snapshot): Iterable<Resource> {
  const all = new Map<string, Resource>();
  for (const [fileUri, { resource }] of files) {
    all.set(fileUri, resource);
    for (let uri = folderOf(fileUri); folderOf(uri) !== 'skill:/'; uri = folderOf(uri)) {
      all.set(uri, { uri, name: decodeURIComponent(nameOf(uri)), mimeType: 'inode/directory' });
    }
  }
  return all.values();
}

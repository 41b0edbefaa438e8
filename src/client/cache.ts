import type { Environment } from '../engine/environment.ts';
import { stringifyExact } from '../jsonrpc/exact-number.ts';
import type { JsonObject } from '../jsonrpc/messages.ts';
import { READ_RESOURCE } from '../protocol/methods.ts';

interface Cached {
  /** Text, so that no caller can change what another gets. */
  readonly json: string;
  readonly expires: number;
  readonly topic: string;
  /** The credentials that fetched a private result. Absent for a public one. */
  readonly identity: string | undefined;
}

/** Roughly what an entry takes beyond its text. */
const OVERHEAD = 200;

/** The results that a server has marked as fresh for a while. The least recently used go first. */
export class ResultCache {
  /** Rises with each invalidation, so that a result which was overtaken on its way is not kept. */
  generation = 0;
  readonly #env: Environment;
  readonly #entries = new Map<string, Cached>();
  #size = 0;

  constructor(env: Environment) {
    this.#env = env;
  }

  get(key: string, identity: string | undefined): JsonObject | undefined {
    const entry = this.#entries.get(key);
    if (!entry) return undefined;
    this.#delete(key, entry);
    const isForeign = entry.identity !== undefined && entry.identity !== identity;
    if (isForeign || entry.expires <= this.#env.runtime.now()) return undefined;
    this.#add(key, entry);
    return this.#env.parse(entry.json);
  }

  /** With an `identity` of `undefined`, only a public result is kept. */
  set(key: string, method: string, params: JsonObject | undefined, result: JsonObject, identity?: string): void {
    const stale = this.#entries.get(key);
    if (stale) this.#delete(key, stale);
    const { ttlMs, cacheScope } = result;
    const isPublic = cacheScope === 'public';
    if (typeof ttlMs !== 'number' || ttlMs <= 0 || (!isPublic && identity === undefined)) return;
    const topic = method === READ_RESOURCE ? `resources:${params?.uri}` : (method.split('/')[0] as string);
    const expires = this.#env.runtime.now() + ttlMs;
    const json = stringifyExact(result);
    // A result that is larger than the whole cache is not stored, or it would evict every other first.
    if (key.length + json.length + OVERHEAD > this.#env.limits.maxCacheBytes) return;
    this.#add(key, { json, expires, topic, identity: isPublic ? undefined : identity });
    for (const [oldestKey, oldest] of this.#entries) {
      if (this.#size <= this.#env.limits.maxCacheBytes) break;
      this.#delete(oldestKey, oldest);
    }
  }

  /** Drops the pages of a list. With `resources` go the resources themselves, as some may be gone. */
  dropList(list: string): void {
    this.#drop((topic) => topic.startsWith(list));
  }

  dropResource(uri: string): void {
    // An update may name a part of the resource that was read.
    this.#drop((topic) => topic.startsWith('resources:') && `resources:${uri}`.startsWith(topic));
  }

  clear(): void {
    this.#drop(() => true);
  }

  #drop(matches: (topic: string) => boolean): void {
    this.generation++;
    for (const [key, entry] of this.#entries) if (matches(entry.topic)) this.#delete(key, entry);
  }

  #add(key: string, entry: Cached): void {
    this.#entries.set(key, entry);
    this.#size += key.length + entry.json.length + OVERHEAD;
  }

  #delete(key: string, entry: Cached): void {
    this.#entries.delete(key);
    this.#size -= key.length + entry.json.length + OVERHEAD;
  }
}

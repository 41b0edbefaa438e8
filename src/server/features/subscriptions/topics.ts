import type { Environment } from '../../../engine/environment.ts';
import { membersOf } from '../../../jsonrpc/codec.ts';
import type { JsonObject } from '../../../jsonrpc/messages.ts';
import type { Caller } from '../../../protocol/caller.ts';
import { metaOf } from '../../../protocol/meta.ts';
import { LISTS, listChangedMethod, RESOURCE_UPDATED } from '../../../protocol/methods.ts';
import { without } from '../../../protocol/shape.ts';
import type { Replicas } from '../replicas.ts';

/** Says which callers are to hear of a change. */
export type Audience = (caller: Caller | undefined) => boolean;

/** Who watches a resource. `caller` and `peer` are those of the request that opened the subscription or stream. */
export interface Watcher {
  readonly caller: Caller | undefined;
  readonly peer: object;
}

/** A notification for many subscribers, serialised once. */
export interface Announcement {
  readonly topic: string;
  readonly method: string;
  readonly params: JsonObject;
  /** The serialised members of `params` without `_meta`, and those of `_meta`. */
  readonly members: string;
  readonly meta: string;
}

/** A subscriber, as the topics see it. */
export interface Hearer {
  readonly watcher: Watcher;
  tell(change: Announcement): void;
}

/** `isOnly` says that the watcher is the resource's first, or was its last. */
type WatchListener = (uri: string, watched: boolean, watcher: Watcher, isOnly: boolean) => unknown;

const RESOURCE_TOPIC = 'resource:';

/** The topic of a resource. That of a list is the list's name. */
export function resourceTopic(uri: string): string {
  return RESOURCE_TOPIC + uri;
}

function announcement(topic: string, method: string, params: JsonObject = {}): Announcement {
  return { topic, method, params, members: membersOf(without(params, '_meta')), meta: membersOf(metaOf(params) ?? {}) };
}

/** The notification which says that the list or resource behind a topic has changed. */
export function changeOf(topic: string): Announcement | undefined {
  if (topic.startsWith(RESOURCE_TOPIC)) {
    return announcement(topic, RESOURCE_UPDATED, { uri: topic.slice(RESOURCE_TOPIC.length) });
  }
  return LISTS.some((list) => list === topic) ? announcement(topic, listChangedMethod(topic)) : undefined;
}

/** Who wants to hear of what on this replica. */
export class Topics {
  readonly #env: Environment;
  readonly #replicas: Replicas;
  readonly #hearers = new Map<string, Set<Hearer>>();
  readonly #watchListeners: WatchListener[] = [];

  constructor(env: Environment, replicas: Replicas) {
    this.#env = env;
    this.#replicas = replicas;
    replicas.hear('publish', ([topic, method, params]: [string, string, JsonObject]) =>
      this.#deliver(announcement(topic, method, params ?? undefined)),
    );
    replicas.onGap(() => {
      for (const topic of this.#hearers.keys()) this.#deliver(changeOf(topic));
    });
  }

  add(topic: string, hearer: Hearer): void {
    const hearers = this.#hearers.get(topic) ?? new Set();
    this.#hearers.set(topic, hearers.add(hearer));
    this.#noteWatch(topic, true, hearer, hearers.size === 1);
  }

  delete(topic: string, hearer: Hearer): void {
    const hearers = this.#hearers.get(topic);
    if (!hearers?.delete(hearer)) return;
    if (hearers.size === 0) this.#hearers.delete(topic);
    this.#noteWatch(topic, false, hearer, hearers.size === 0);
  }

  onWatch(listener: WatchListener): void {
    this.#watchListeners.push(listener);
  }

  isHeard(topic: string): boolean {
    return this.#replicas.shared.bus !== undefined || this.#hearers.has(topic);
  }

  publish(topic: string, method: string, params?: JsonObject, local = false): void {
    this.#deliver(announcement(topic, method, params));
    if (!local) this.#replicas.announce('publish', [topic, method, params]);
  }

  /** Announces that a list or resource has changed. An audience is a function, so it cannot reach other replicas. */
  changed(topic: string, to?: Audience): void {
    const change = this.isHeard(topic) ? changeOf(topic) : undefined;
    if (change && to) this.#deliver(change, to);
    else if (change) this.publish(topic, change.method, change.params);
  }

  #noteWatch(topic: string, watched: boolean, hearer: Hearer, isOnly: boolean): void {
    if (!topic.startsWith(RESOURCE_TOPIC)) return;
    for (const listener of this.#watchListeners) {
      this.#env.guard((uri) => listener(uri, watched, hearer.watcher, isOnly), topic.slice(RESOURCE_TOPIC.length));
    }
  }

  #deliver(change: Announcement | undefined, to?: Audience): void {
    if (!change) return;
    for (const hearer of this.#hearers.get(change.topic) ?? []) {
      // Anything but `true` leaves a caller out, as with `visible`.
      if (!to || this.#env.guard(to, hearer.watcher.caller) === true) hearer.tell(change);
    }
  }
}

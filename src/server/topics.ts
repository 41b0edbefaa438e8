import type { Environment } from '../engine/environment.ts';
import { noop } from '../engine/maybe.ts';
import { membersOf } from '../jsonrpc/codec.ts';
import type { JsonObject } from '../jsonrpc/messages.ts';
import { metaOf } from '../protocol/meta.ts';
import { LISTS, listChangedMethod, RESOURCE_UPDATED } from '../protocol/methods.ts';
import { without } from '../protocol/shape.ts';
import type { Bus } from './shared.ts';
import type { Announcement, Audience, Subscriber, Watcher } from './subscriber.ts';

const RESOURCE_TOPIC = 'resource:';
/** The version of what replicas say to each other. A replica ignores other versions. */
const BUS_FORMAT = 1;

/** The topic of a resource. That of a list is the list's name. */
export function resourceTopic(uri: string): string {
  return RESOURCE_TOPIC + uri;
}

function announcement(topic: string, method: string, params: JsonObject = {}): Announcement {
  return { topic, method, params, members: membersOf(without(params, '_meta')), meta: membersOf(metaOf(params) ?? {}) };
}

/** The notification which says that the list or resource behind a topic has changed. */
function changeOf(topic: string): Announcement | undefined {
  if (topic.startsWith(RESOURCE_TOPIC)) {
    return announcement(topic, RESOURCE_UPDATED, { uri: topic.slice(RESOURCE_TOPIC.length) });
  }
  return LISTS.some((list) => list === topic) ? announcement(topic, listChangedMethod(topic)) : undefined;
}

/** Who wants to hear of what, on this replica, and the way to the others. */
export class Topics {
  /** Subscriptions and GET streams that are open. */
  open = 0;
  readonly watchListeners: ((uri: string, watched: boolean) => void)[] = [];
  readonly watcherListeners: ((uri: string, watched: boolean, watcher: Watcher) => void)[] = [];
  readonly #env: Environment;
  readonly #subscribers = new Map<string, Set<Subscriber>>();
  readonly #relayed = new Map<string, Set<(payload: never) => void>>();
  #bus: Bus | undefined;
  #leaveBus = noop;

  constructor(env: Environment) {
    this.#env = env;
    this.onRelay('publish', ([topic, method, params]: [string, string, JsonObject]) =>
      this.#deliver(announcement(topic, method, params ?? undefined)),
    );
  }

  add(topic: string, subscriber: Subscriber): void {
    const subscribers = this.#subscribers.get(topic);
    if (subscribers?.has(subscriber)) return;
    this.#subscribers.set(topic, (subscribers ?? new Set()).add(subscriber));
    this.#noteWatch(topic, true, subscriber, !subscribers);
  }

  delete(topic: string, subscriber: Subscriber): void {
    const subscribers = this.#subscribers.get(topic);
    if (!subscribers?.delete(subscriber)) return;
    if (subscribers.size === 0) this.#subscribers.delete(topic);
    this.#noteWatch(topic, false, subscriber, subscribers.size === 0);
  }

  hasAudience(topic: string): boolean {
    return this.#bus !== undefined || this.#subscribers.has(topic);
  }

  publish(topic: string, method: string, params?: JsonObject, local = false): void {
    this.#deliver(announcement(topic, method, params));
    if (!local) this.relay('publish', [topic, method, params]);
  }

  /** Announces that a list or resource has changed. With an audience it stays on this replica: that cannot travel. */
  changed(topic: string, to?: Audience): void {
    const change = this.hasAudience(topic) ? changeOf(topic) : undefined;
    if (change && to) this.#deliver({ ...change, to });
    else if (change) this.publish(topic, change.method, change.params);
  }

  /** Tells a subscriber that may have missed something that all it watches has changed. */
  catchUp(subscriber: Subscriber, topics: Iterable<string> = subscriber.topics): void {
    for (const topic of topics) {
      const change = changeOf(topic);
      if (change) subscriber.tell(change);
    }
  }

  useBus(bus: Bus | undefined): void {
    this.#leaveBus();
    this.#bus = bus;
    const hear = (text: string): void => {
      const [format, kind, payload] = JSON.parse(text);
      if (format === BUS_FORMAT) for (const listener of this.#relayed.get(kind) ?? []) listener(payload as never);
    };
    const catchUpAll = (): void => {
      for (const topic of this.#subscribers.keys()) this.#deliver(changeOf(topic));
    };
    this.#leaveBus = bus?.subscribe((text) => this.#env.guard(hear, text), catchUpAll) ?? noop;
  }

  /** Says something to the other replicas, if there are any. The promise rejects if the bus does. */
  relayChecked(kind: string, payload: unknown): void | PromiseLike<void> {
    return this.#bus?.publish(JSON.stringify([BUS_FORMAT, kind, payload]));
  }

  relay(kind: string, payload: unknown): void {
    if (this.#bus) this.#env.guard(() => this.relayChecked(kind, payload), undefined);
  }

  onRelay<Payload>(kind: string, listener: (payload: Payload) => void): () => void {
    const listeners = this.#relayed.get(kind) ?? new Set();
    this.#relayed.set(kind, listeners.add(listener));
    return () => listeners.delete(listener);
  }

  #noteWatch(topic: string, watched: boolean, { watcher }: Subscriber, isOnly: boolean): void {
    if (!topic.startsWith(RESOURCE_TOPIC)) return;
    for (const listener of this.watcherListeners)
      this.#env.guard((uri) => listener(uri, watched, watcher), topic.slice(RESOURCE_TOPIC.length));
    for (const listener of isOnly ? this.watchListeners : [])
      this.#env.guard((uri) => listener(uri, watched), topic.slice(RESOURCE_TOPIC.length));
  }

  #deliver(change: Announcement | undefined): void {
    if (change) for (const subscriber of this.#subscribers.get(change.topic) ?? []) subscriber.tell(change);
  }
}

import type { Environment } from '../engine/environment.ts';
import { noop } from '../engine/maybe.ts';
import { encodeId, encodeRequest } from '../jsonrpc/codec.ts';
import { invalidParams } from '../jsonrpc/errors.ts';
import type { JsonObject, RequestId } from '../jsonrpc/messages.ts';
import type { Caller } from '../protocol/caller.ts';
import { overLimit } from '../protocol/errors.ts';
import { META_SUBSCRIPTION_ID } from '../protocol/meta.ts';
import { LISTS } from '../protocol/methods.ts';
import type { ServerTerms } from './terms.ts';
import type { Topics } from './topics.ts';

/** Says which callers are to hear of a change. */
export type Audience = (caller: Caller | undefined) => boolean;

/** A notification for many subscribers, serialised once. */
export interface Announcement {
  readonly topic: string;
  readonly method: string;
  readonly params: JsonObject;
  /** The serialised members of `params` without `_meta`, and those of `_meta`. */
  readonly members: string;
  readonly meta: string;
  readonly to?: Audience;
}

/** Who watches a resource. `caller` and `peer` are those of the request that opened the subscription or stream. */
export interface Watcher {
  readonly caller: Caller | undefined;
  readonly peer: object;
}

interface Outlet {
  send(text: string): void;
  backlog(): number;
}

/** With this much unread, a subscriber is sent nothing, and only the latest word on each topic is kept for it. */
const PATIENCE_BYTES = 65_536;
const RETRY_MS = 100;

/** Written by hand, since JSON cannot write an id that is a bigint. */
export function subscriptionIdMember(id: RequestId | undefined): string {
  return id === undefined ? '' : `"${META_SUBSCRIPTION_ID}":${encodeId(id)}`;
}

export function tooManyWatched(limit: number): Error {
  return invalidParams(overLimit('The number of watched resources', 'maxWatchedResources', limit), {
    option: 'maxWatchedResources',
  });
}

/** One peer's ear for changes: a `subscriptions/listen` request, or a handshake-era pipe or GET stream. */
export class Subscriber {
  readonly topics = new Set<string>();
  /** The member of `_meta` that names the subscription, where it has a name. */
  readonly idMember: string;
  readonly #env: Environment;
  readonly #hub: Topics;
  readonly #outlet: Outlet;
  readonly #terms: ServerTerms;
  #held: Map<string, Announcement> | undefined;
  #cancelRetry = noop;

  constructor(env: Environment, hub: Topics, outlet: Outlet, terms: ServerTerms, id?: RequestId) {
    this.#env = env;
    this.#hub = hub;
    this.#outlet = outlet;
    this.#terms = terms;
    this.idMember = subscriptionIdMember(id);
  }

  get watcher(): Watcher {
    const { origin } = this.#terms;
    return { caller: origin.caller, peer: origin };
  }

  watch(topic: string, watched = true): void {
    if (watched) {
      this.topics.add(topic);
      this.#hub.add(topic, this);
    } else {
      this.topics.delete(topic);
      this.#hub.delete(topic, this);
      this.#held?.delete(topic);
    }
  }

  /** A peer with a handshake hears of every list whose changes were declared to it. */
  watchLists(): this {
    for (const list of LISTS) if (this.#terms.serverCapabilities[list]?.listChanged) this.watch(list);
    return this;
  }

  tell(change: Announcement): void {
    if (change.to && !change.to(this.#terms.origin.caller)) return;
    if (this.#held === undefined && this.#outlet.backlog() <= PATIENCE_BYTES) {
      const { method, members, meta } = change;
      const allMeta = meta && this.idMember ? `${meta},${this.idMember}` : meta || this.idMember;
      const all = allMeta ? `${members}${members && ','}"_meta":{${allMeta}}` : members;
      this.#outlet.send(encodeRequest(undefined, method, all ? `{${all}}` : undefined));
      if (this.#env.tracing) this.#env.trace('out', change, this.#terms.revision);
      return;
    }
    if (!this.#held) this.#cancelRetry = this.#env.deadlines.after(RETRY_MS, () => this.#retry());
    this.#held = (this.#held ?? new Map()).set(change.topic, change);
  }

  close(): void {
    for (const topic of this.topics) this.watch(topic, false);
    this.#cancelRetry();
  }

  #retry(): void {
    const held = this.#held?.values() ?? [];
    this.#held = undefined;
    for (const change of held) this.tell(change);
  }
}

import type { Environment } from '../../../engine/environment.ts';
import { noop } from '../../../engine/maybe.ts';
import { encodeRequest } from '../../../jsonrpc/codec.ts';
import type { RequestId } from '../../../jsonrpc/messages.ts';
import type { Outlet, SessionWatch } from '../../hooks.ts';
import { subscriptionIdMember } from '../../result-writer.ts';
import type { ServerTerms } from '../../terms.ts';
import { type Announcement, changeOf, type Hearer, resourceTopic, type Topics, type Watcher } from './topics.ts';

/** With this much unread, a subscriber is sent nothing, and only the latest word on each topic is kept for it. */
const PATIENCE_BYTES = 65_536;
const RETRY_MS = 100;

/** One receiver of changes: a `subscriptions/listen` request, or a handshake-era pipe or GET stream. */
export class Subscriber implements Hearer, SessionWatch {
  /** The member of `_meta` that names the subscription, where it has a name. */
  readonly #idMember: string;
  readonly #env: Environment;
  readonly #topics: Topics;
  readonly #outlet: Outlet;
  readonly #terms: ServerTerms;
  readonly #watched = new Set<string>();
  #resourceCount = 0;
  #postponed: Map<string, Announcement> | undefined;
  #cancelRetry = noop;

  constructor(env: Environment, topics: Topics, outlet: Outlet, terms: ServerTerms, id?: RequestId) {
    this.#env = env;
    this.#topics = topics;
    this.#outlet = outlet;
    this.#terms = terms;
    this.#idMember = subscriptionIdMember(id);
  }

  get watcher(): Watcher {
    const { peer } = this.#terms;
    return { caller: peer.caller, peer };
  }

  get resourceCount(): number {
    return this.#resourceCount;
  }

  /** Returns whether that changed anything. */
  watch(topic: string, watched = true): boolean {
    if (this.#watched.has(topic) === watched) return false;
    if (watched) {
      this.#watched.add(topic);
      this.#topics.add(topic, this);
    } else {
      this.#watched.delete(topic);
      this.#topics.delete(topic, this);
      this.#postponed?.delete(topic);
    }
    return true;
  }

  watchResource(uri: string, watched: boolean): boolean {
    const isChanged = this.watch(resourceTopic(uri), watched);
    if (isChanged) this.#resourceCount += watched ? 1 : -1;
    return isChanged;
  }

  catchUp(uri?: string): void {
    for (const topic of uri === undefined ? this.#watched : [resourceTopic(uri)]) {
      const change = changeOf(topic);
      if (change) this.tell(change);
    }
  }

  tell(change: Announcement): void {
    const env = this.#env;
    const outlet = this.#outlet;
    const { method, members, meta } = change;
    const isReady = this.#postponed === undefined && outlet.backlog() <= PATIENCE_BYTES;
    if (isReady && env.memory.hasRoom(outlet.account, 'output', members.length)) {
      const allMeta = meta && this.#idMember ? `${meta},${this.#idMember}` : meta || this.#idMember;
      const all = allMeta ? `${members}${members && ','}"_meta":{${allMeta}}` : members;
      outlet.send(encodeRequest(undefined, method, all ? `{${all}}` : undefined));
      if (env.tracing) env.trace('out', change, this.#terms.revision);
      return;
    }
    if (!this.#postponed) this.#cancelRetry = env.deadlines.after(RETRY_MS, () => this.#retry());
    this.#postponed = (this.#postponed ?? new Map()).set(change.topic, change);
  }

  close(): void {
    for (const topic of this.#watched) this.watch(topic, false);
    this.#cancelRetry();
  }

  #retry(): void {
    const postponed = this.#postponed?.values() ?? [];
    this.#postponed = undefined;
    for (const change of postponed) this.tell(change);
  }
}

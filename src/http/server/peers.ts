import { type Call, cancelledByPeer } from '../../engine/call.ts';
import { InFlight } from '../../engine/in-flight.ts';
import { connectionError } from '../../engine/link.ts';
import { type MaybePromise, noop } from '../../engine/maybe.ts';
import { Requests } from '../../engine/requests.ts';
import { encodeId, isRequestId } from '../../jsonrpc/codec.ts';
import type { ErrorMessage, InvalidMessage, RequestId, ResultMessage } from '../../jsonrpc/messages.ts';
import type { ServerDispatcher } from '../../server/dispatcher.ts';
import type { Subscriber } from '../../server/subscriber.ts';
import { resourceTopic } from '../../server/topics.ts';

/** What one session, or one caller without a session, has under way on this replica. */
export interface Peer {
  readonly calls: InFlight<Call, Call>;
  requests: Requests | undefined;
  /** Its GET stream. */
  stream: { readonly subscriber: Subscriber; end(): void } | undefined;
}

/** News of a session, for whichever replica holds what it concerns. Plain JSON, as it may cross the bus. */
export type News =
  | [kind: 'cancel', encodedId: string]
  | [kind: 'answer', message: ResultMessage | ErrorMessage | InvalidMessage]
  | [kind: 'watch', uri: string, watched: boolean]
  | [kind: 'replace-stream']
  | [kind: 'end'];

const RELAY_KIND = 'session';

/** The peers that have something under way. One that has nothing takes no memory. */
export class Peers {
  /** Called whenever the last peer has gone. */
  onEmpty: () => void = noop;
  readonly #host: ServerDispatcher;
  readonly #nextId: () => RequestId;
  readonly #peers = new InFlight<string, Peer>();
  #stopListening: (() => void) | undefined;

  constructor(host: ServerDispatcher, nextId: () => RequestId) {
    this.#host = host;
    this.#nextId = nextId;
  }

  get isEmpty(): boolean {
    return this.#peers.size === 0;
  }

  calls(): Call[] {
    return this.#peers.values().flatMap((peer) => peer.calls.values());
  }

  load(key: string): number {
    return this.isEmpty ? 0 : (this.#peers.get(key)?.calls.size ?? 0);
  }

  /** Whoever puts something into a peer calls {@link tidy} after taking it out. */
  obtain(key: string): Peer {
    let peer = this.#peers.get(key);
    if (!peer) {
      peer = { calls: new InFlight(), requests: undefined, stream: undefined };
      this.#peers.set(key, peer);
      this.#stopListening ??= this.#host.topics.onRelay(RELAY_KIND, ([to, news]: [string, News]) =>
        this.#hear(to, news),
      );
    }
    return peer;
  }

  requestsOf(key: string): Requests {
    const peer = this.obtain(key);
    peer.requests ??= new Requests(this.#host.env, {
      nextId: this.#nextId,
      backlog: () => 0,
      checkIdle: () => this.tidy(key),
    });
    return peer.requests;
  }

  tidy(key: string): void {
    const peer = this.#peers.get(key);
    if (!peer || peer.calls.size > 0 || peer.stream || peer.requests?.size) return;
    this.#peers.delete(key);
    if (this.isEmpty) this.onEmpty();
  }

  /** Acts on news here, and passes it on unless that has settled it. */
  tell(key: string, news: News): MaybePromise<void> {
    if (!this.#apply(key, news)) return this.#host.topics.relayChecked(RELAY_KIND, [key, news]);
  }

  cancel(key: string, id: unknown): MaybePromise<void> {
    if (isRequestId(id)) return this.tell(key, ['cancel', encodeId(id)]);
  }

  endStreams(): void {
    for (const peer of this.#peers.values()) peer.stream?.end();
  }

  close(): void {
    this.#stopListening?.();
    for (const peer of this.#peers.values()) peer.requests?.end(connectionError('The server has closed'));
  }

  #hear(key: string, news: News): void {
    const subscriber = this.#peers.get(key)?.stream?.subscriber;
    const added = news[0] === 'watch' && news[2] ? resourceTopic(news[1]) : undefined;
    const isNew = added !== undefined && subscriber?.topics.has(added) === false;
    this.#apply(key, news);
    // The client was told that it is subscribed before the news got here, and the resource may have changed since.
    if (isNew) this.#host.topics.catchUp(subscriber, [added]);
  }

  /** Returns true if no other replica needs to know. */
  #apply(key: string, news: News): boolean {
    const peer = this.#peers.get(key);
    if (!peer) return false;
    switch (news[0]) {
      case 'cancel': {
        const [call, ...namesakes] = peer.calls.values().filter(({ id }) => encodeId(id as RequestId) === news[1]);
        // Some clients use one id for everything. To guess which call is meant could end the wrong one.
        if (call && namesakes.length === 0) this.#host.abort(call, cancelledByPeer(), false);
        return call !== undefined;
      }
      case 'answer':
        return peer.requests?.answer(news[1]) ?? false;
      case 'watch':
        peer.stream?.subscriber.watch(resourceTopic(news[1]), news[2]);
        return false;
      case 'end':
        for (const call of peer.calls.values()) this.#host.abort(call, connectionError('The session has ended'), true);
        break;
    }
    peer.stream?.end();
    return false;
  }
}

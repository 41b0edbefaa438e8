import { InFlight } from '../../engine/in-flight.ts';
import { cancelledByPeer } from '../../engine/job.ts';
import { type MaybePromise, noop } from '../../engine/maybe.ts';
import { NO_REPLY, type Reply } from '../../engine/reply.ts';
import { Requests } from '../../engine/requests.ts';
import { randomHex } from '../../engine/runtime.ts';
import { encodeId, isRequestId } from '../../jsonrpc/codec.ts';
import type { RequestId } from '../../jsonrpc/messages.ts';
import { connectionError } from '../../protocol/errors.ts';
import type { Replicas } from '../../server/features/replicas.ts';
import type { Outlet, SessionWatch } from '../../server/hooks.ts';
import type { EndpointState } from '../server/endpoint-state.ts';
import type { Answer } from '../server/session-support.ts';
import { RecentNames } from './recent-names.ts';

/** A session's GET stream of changes. */
export interface ChangeOutlet extends Outlet {
  readonly watch: SessionWatch;
  end(): void;
}

/** News of a session, for whichever replica holds what it concerns. Plain JSON, as it may cross the bus. */
type News =
  | [kind: 'cancel', encodedId: string]
  | [kind: 'answer', message: Answer]
  | [kind: 'watch', uri: string, watched: boolean]
  | [kind: 'replace-stream']
  | [kind: 'end'];

const NEWS = 'session';
/** Said by the replica that waited for an answer, to the one that the client posted it to. */
const RECEIPT = 'receipt';
const RECEIPT_WAIT = 2000;
const EARLY_CANCELLATIONS = 20_000;
/** A late cancellation arrives just after its call has finished, so only the latest finished calls are remembered. */
const FINISHED_CALLS = 256;

/** What sessions have under way on this replica, and how news of them gets here. One that has nothing takes no memory. */
export class LiveSessions {
  readonly #state: EndpointState;
  readonly #replicas: Replicas;
  readonly #requests = new InFlight<string, Requests>();
  readonly #streams = new InFlight<string, ChangeOutlet>();
  /** A call and its cancellation travel on different sockets, so the cancellation may arrive first. */
  readonly #cancelledEarly: RecentNames;
  readonly #finished: RecentNames;
  readonly #awaitedReceipts = new Map<string, Set<() => void>>();
  readonly #stopHearing: (() => void)[];
  /** Made on first use: some runtimes give no randomness while a module loads. */
  #replicaName: string | undefined;
  #lastId = 0;
  #isClosed = false;

  constructor(state: EndpointState, replicas: Replicas) {
    const { env, limits } = state;
    this.#state = state;
    this.#replicas = replicas;
    this.#cancelledEarly = new RecentNames(env.runtime, limits.bodyTimeout, EARLY_CANCELLATIONS);
    this.#finished = new RecentNames(env.runtime, limits.bodyTimeout, FINISHED_CALLS);
    this.#stopHearing = [
      replicas.hear(NEWS, ([key, news]: [string, News]) => this.#hear(key, news)),
      replicas.hear(RECEIPT, (name: string) => {
        for (const received of this.#awaitedReceipts.get(name) ?? []) received();
      }),
    ];
  }

  /** An id that no other replica or run makes. */
  uniqueId(): string {
    this.#replicaName ??= randomHex(this.#state.env.runtime, 6, 'Serving HTTP');
    return `${this.#replicaName}-${(++this.#lastId).toString(36)}`;
  }

  isInUse(key: string): boolean {
    return this.#state.workload.load(key) > 0 || this.#streams.get(key) !== undefined;
  }

  requestsOf(key: string): Requests {
    let requests = this.#requests.get(key);
    if (!requests) {
      requests = new Requests(this.#state.env, {
        nextId: () => this.uniqueId(),
        backlog: () => 0,
        checkIdle: () => this.#tidy(key),
      });
      this.#requests.set(key, requests);
    }
    return requests;
  }

  /** Writes to whichever GET stream the session has on this replica at the time. */
  backchannelOf(key: string): Reply {
    const stream = () => this.#streams.get(key);
    const requests = () => stream() && this.requestsOf(key);
    return {
      ...NO_REPLY,
      get requests() {
        return requests();
      },
      backlog: () => stream()?.backlog() ?? 0,
      send: (text) => stream()?.send(text),
    };
  }

  /** Each message must go to one stream only, so a new one takes over from the last, on whichever replica. */
  setStream(key: string, stream: ChangeOutlet): void {
    this.#state.env.guard(() => this.tell(key, ['replace-stream']), undefined);
    this.#streams.set(key, stream);
  }

  removeStream(key: string, stream: ChangeOutlet): void {
    if (this.#streams.get(key) === stream) this.#streams.delete(key);
    this.#tidy(key);
  }

  /** Handles an event of a session on this replica, and tells the other replicas unless it was dealt with here. */
  tell(key: string, news: News): MaybePromise<void> {
    if (!this.#apply(key, news)) return this.#replicas.tell(NEWS, [key, news]);
  }

  cancel(key: string, id: unknown): MaybePromise<void> {
    if (isRequestId(id)) return this.tell(key, ['cancel', encodeId(id)]);
  }

  wasCancelled(key: string, id: RequestId): boolean {
    return !this.#cancelledEarly.isEmpty && this.#cancelledEarly.take(callName(key, encodeId(id)));
  }

  finished(key: string, id: RequestId): void {
    this.#finished.add(callName(key, encodeId(id)));
    if (this.#requests.size > 0) this.#tidy(key);
  }

  /** Gives false if no replica waits for the answer. */
  answer(key: string, message: Answer): MaybePromise<boolean> {
    const { id } = message;
    // Our own ids on HTTP are strings.
    if (typeof id !== 'string') return false;
    if (this.#apply(key, ['answer', message])) return true;
    if (!this.#replicas.shared.bus || id.startsWith(`${this.#replicaName}-`)) return false;
    const name = callName(key, id);
    const waiting = this.#awaitedReceipts.get(name) ?? new Set();
    let received = noop;
    let cancelWait = noop;
    return new Promise<boolean>((resolve, reject) => {
      received = () => resolve(true);
      this.#awaitedReceipts.set(name, waiting.add(received));
      Promise.resolve(this.#replicas.tell(NEWS, [key, ['answer', message]])).then(() => {
        if (this.#isClosed) received();
        else if (waiting.has(received))
          cancelWait = this.#state.env.deadlines.after(RECEIPT_WAIT, () => resolve(false));
      }, reject);
    }).finally(() => {
      cancelWait();
      if (waiting.delete(received) && waiting.size === 0) this.#awaitedReceipts.delete(name);
    });
  }

  endStreams(): void {
    for (const stream of this.#streams.values()) stream.end();
  }

  close(): void {
    this.#isClosed = true;
    for (const stop of this.#stopHearing) stop();
    // These answers have been passed on, and no receipt can arrive any more.
    for (const waiting of this.#awaitedReceipts.values()) for (const received of waiting) received();
    for (const requests of this.#requests.values()) requests.end(connectionError('The server has closed'));
  }

  #tidy(key: string): void {
    if (this.#requests.get(key)?.size === 0) this.#requests.delete(key);
  }

  #hear(key: string, news: News): void {
    if (news[0] === 'watch') {
      const [, uri, watched] = news;
      const watch = this.#streams.get(key)?.watch;
      // The client was told that it is subscribed before the news got here, and the resource may have changed since.
      watch?.watchResource(uri, watched);
      if (watched) watch?.catchUp(uri);
    } else if (this.#apply(key, news) && news[0] === 'answer') {
      this.#replicas.announce(RECEIPT, callName(key, news[1].id as string));
    }
  }

  /** Returns true if no other replica needs to know. */
  #apply(key: string, news: News): boolean {
    const { workload } = this.#state;
    switch (news[0]) {
      case 'cancel': {
        const [job, ...namesakes] = workload.jobsOf(key).filter(({ id }) => encodeId(id as RequestId) === news[1]);
        const name = callName(key, news[1]);
        // Some clients use one id for everything. To guess which call is meant could end the wrong one.
        if (job && namesakes.length === 0) job.abort(cancelledByPeer(), false);
        else if (!job && !this.#finished.has(name)) this.#cancelledEarly.add(name);
        return job !== undefined;
      }
      case 'answer':
        return this.#requests.get(key)?.answer(news[1]) ?? false;
      case 'watch':
        this.#streams.get(key)?.watch.watchResource(news[1], news[2]);
        return false;
      case 'end':
        for (const job of workload.jobsOf(key)) job.abort(connectionError('The session has ended'), true);
        break;
    }
    this.#streams.get(key)?.end();
    return false;
  }
}

function callName(key: string, id: string): string {
  return `${id} ${key}`;
}

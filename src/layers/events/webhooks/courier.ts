import { ErrorCode, type ErrorObject } from '../../../core.ts';
import { errorForPeer } from '../../../extend.ts';
import { type DeliveryFailure, type DeliveryStatus, EventsErrorCode } from '../protocol.ts';
import type { EventType } from '../server/event-type.ts';
import { cursorOf } from '../server/log.ts';
import { Reader } from '../server/reader.ts';
import type { StoredWebhook, WebhookRecord, WebhookStore } from '../store.ts';
import { backgroundTimer, type Timer } from '../timers.ts';
import { controlMessage, type Destination, failureOf, type Message, newMessage, type Poster } from './poster.ts';
import { Signer } from './signature.ts';

/** What all the couriers of one event type work with. */
export interface Route {
  readonly type: EventType;
  readonly store: WebhookStore;
  readonly poster: Poster;
  readonly retryDelaysMs: readonly number[];
  readonly concurrency: number;
}

const GONE = 410;
const TOO_LARGE = 413;
/** The wait after a failure of the store or of the author's rule. */
const TROUBLE_MS = 1000;

/** Delivers one webhook subscription's events. What is not on its way yet waits in the log. */
export class Courier {
  readonly #route: Route;
  readonly #url: URL;
  #record: WebhookRecord;
  #signers: Signer[] = [];
  #reader: Reader | undefined;
  /** Where to begin, until there is a reader. */
  readonly #firstCursor: string;
  /** For each event that is on its way, oldest first: the position just before it. */
  readonly #unsettled = new Set<{ readonly cursor: string }>();
  #status: DeliveryStatus;
  /** Gaps that have come about, and how many of them the receiver has been told of. */
  #gaps: number;
  #gapsTold = 0;
  #isTellingGap = false;
  #admission: Promise<boolean> | undefined;
  #isStopped = false;
  #expiry: Timer | undefined;
  readonly #unfollow: () => void;

  constructor(route: Route, { record, progress }: StoredWebhook) {
    this.#route = route;
    this.#url = new URL(record.url);
    this.#record = record;
    this.#firstCursor = progress.cursor;
    this.#status = progress.status;
    this.#gaps = progress.owesGap ? 1 : 0;
    this.#unfollow = route.type.log.follow(() => this.#pump());
    this.renew(record);
  }

  serves(record: WebhookRecord): boolean {
    return !this.#isStopped && record.createdAt === this.#record.createdAt;
  }

  renew(record: WebhookRecord): void {
    const secrets = record.previous ? [record.secret, record.previous.secret] : [record.secret];
    this.#record = record;
    this.#signers = secrets.map((secret) => this.#signers.find((old) => old.secret === secret) ?? new Signer(secret));
    if (this.#reader) this.#reader.subscriber = { ...this.#reader.subscriber, caller: record.caller };
    this.#watchExpiry(record.expiresAt - Date.now());
    this.#pump();
  }

  stop(): void {
    this.#isStopped = true;
    this.#unfollow();
    clearTimeout(this.#expiry);
  }

  /** Ends the subscription, and makes one attempt to tell the receiver why. */
  async terminate(error: ErrorObject): Promise<void> {
    if (this.#isStopped) return;
    const { store, type } = this.#route;
    this.stop();
    try {
      await store.delete(this.#record.id);
    } catch (failure) {
      type.report(failure);
    }
    await this.#post(controlMessage('terminated', { error }));
  }

  get #isLive(): boolean {
    return !this.#isStopped && Date.now() < this.#record.expiresAt;
  }

  /** Every event up to here has been accepted or given up. */
  get #watermark(): string {
    return this.#unsettled.values().next().value?.cursor ?? this.#reader?.cursor ?? this.#firstCursor;
  }

  #watchExpiry(delay: number): void {
    clearTimeout(this.#expiry);
    if (this.#isStopped) return;
    this.#expiry = backgroundTimer(delay, async () => {
      const { id, expiresAt } = this.#record;
      this.#watchExpiry(Math.max(expiresAt - Date.now(), TROUBLE_MS));
      try {
        if (Date.now() >= expiresAt) await this.#route.store.delete(id, expiresAt);
      } catch (error) {
        if (!errorForPeer(error)) this.#route.type.report(error);
      }
    });
  }

  #pump(): void {
    if (!this.#isLive || this.#admission) return;
    if (this.#reader && !this.#reader.needsRecheck) this.#dispatch(this.#reader);
    else void this.#admit().then((isAdmitted) => isAdmitted && this.#dispatch(this.#reader as Reader));
  }

  /** Asks the author's rules, one time for all who wait. A refusal ends the subscription, and a failure is tried again. */
  #admit(): Promise<boolean> {
    this.#admission ??= (async () => {
      for (let delay = TROUBLE_MS; this.#isLive; delay = Math.min(delay * 2, 60 * TROUBLE_MS)) {
        try {
          await (this.#reader ? this.#reader.recheck() : this.#openReader());
          return this.#isLive;
        } catch (exception) {
          const error = errorForPeer(exception);
          const isRefusal = error?.code === EventsErrorCode.Forbidden || error?.code === ErrorCode.InvalidParams;
          if (isRefusal) void this.terminate(error);
          else if (!error) this.#route.type.report(exception);
          await wait(delay);
        }
      }
      return false;
    })().finally(() => {
      this.#admission = undefined;
    });
    return this.#admission;
  }

  async #openReader(): Promise<void> {
    const { type } = this.#route;
    const subscriber = await type.admit(this.#record.arguments, this.#record.caller);
    await type.log.catchUp();
    const start = type.log.startOf(this.#firstCursor);
    if (start.truncated) this.#gaps++;
    this.#reader = new Reader(type, subscriber, start);
  }

  #dispatch(reader: Reader): void {
    if (!this.#isLive) return;
    if (reader.skipLost()) this.#gaps++;
    if (this.#gaps > this.#gapsTold && !this.#isTellingGap) void this.#tellGap();
    while (this.#unsettled.size < this.#route.concurrency) {
      const entry = reader.peek();
      if (!entry) break;
      const before = { cursor: reader.cursor };
      reader.index++;
      const cursor = this.#unsettled.size === 0 ? cursorOf(reader.epoch, reader.index) : this.#watermark;
      this.#unsettled.add(before);
      void this.#deliver(newMessage(`${entry.json.slice(0, -1)},"cursor":"${cursor}"}`)).then((isTaken) => {
        if (!isTaken) this.#gaps++;
        this.#unsettled.delete(before);
        this.#pump();
      });
    }
    this.#save();
  }

  /** A gap that cannot be told stays owed, and is tried again with the next event or refresh. */
  async #tellGap(): Promise<void> {
    const gaps = this.#gaps;
    this.#isTellingGap = true;
    const isTold = await this.#deliver(controlMessage('gap', { cursor: this.#watermark }));
    this.#isTellingGap = false;
    if (!isTold) return;
    this.#gapsTold = gaps;
    this.#pump();
  }

  /** Gives whether the receiver has taken the message, or has said that it does not want it. */
  async #deliver(message: Message): Promise<boolean> {
    for (let attempt = 0; ; attempt++) {
      const answer = await this.#post(message);
      const failure = failureOf(answer);
      const status = answer.failure ? undefined : answer.status;
      this.#note(failure);
      if (!failure || status === GONE) return true;
      const delay = this.#route.retryDelaysMs[attempt];
      if (delay === undefined || status === TOO_LARGE) return false;
      this.#save();
      await wait(delay * (0.75 + Math.random() / 4));
      if (!this.#isLive || (this.#reader?.needsRecheck && !(await this.#admit()))) return false;
    }
  }

  #post(message: Message): ReturnType<Poster['post']> {
    const { id, previous } = this.#record;
    const signers = previous && previous.until < Date.now() ? this.#signers.slice(0, 1) : this.#signers;
    const to: Destination = { subscriptionId: id, url: this.#url, signers };
    return this.#route.poster.post(to, message, (error) => this.#route.type.report(error));
  }

  #note(failure: DeliveryFailure | undefined): void {
    const now = new Date().toISOString();
    this.#status = failure
      ? { failedSince: now, ...this.#status, lastError: failure }
      : { active: true, lastDeliveryAt: now, lastError: null };
  }

  #save(): void {
    if (this.#isStopped) return;
    const progress = { cursor: this.#watermark, status: this.#status, owesGap: this.#gaps > this.#gapsTold };
    this.#route.store.save(this.#record.id, progress);
  }
}

function wait(ms: number): Promise<void> {
  return new Promise((resolve) => backgroundTimer(ms, resolve));
}

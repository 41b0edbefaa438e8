import type { EventSourceMessage } from 'eventsource-parser';
import { backOff, countFailure } from '../../client/back-off.ts';
import { noop } from '../../engine/maybe.ts';
import { McpError } from '../../protocol/errors.ts';
import { isUsableId } from './call-trip.ts';
import type { ChannelServices } from './channel-services.ts';
import type { HeaderReader } from './sender.ts';
import { isMessage, type TripListener } from './trip.ts';

/** Some servers send no head before their first event, so nothing waits longer than this for one. */
const HEAD_WAIT = 500;

/** The optional GET stream of a handshake-era session. It reconnects with back-off, and no call depends on it. */
export class ChangeStream implements TripListener {
  readonly isSubscription = true;
  readonly #channel: ChannelServices;
  readonly #ready: Promise<void>;
  /** Why the server has no such stream, once that is known. */
  #absence: McpError | undefined;
  #resolve = noop;
  #reject: (error: McpError) => void = noop;
  #lastEventId = '';
  #retryMs = 0;
  #failures = 0;
  #openedAt: number | undefined;
  #wasOpen = false;
  /** Whether `ready` resolved before there was a stream. */
  #isLate = false;

  constructor(channel: ChannelServices) {
    this.#channel = channel;
    const cancelWait = channel.wait(HEAD_WAIT, () => {
      this.#isLate = true;
      this.#resolve();
    });
    this.#ready = new Promise<void>((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    }).finally(cancelWait);
    channel.receiver.closed.then(() => this.#resolve());
  }

  /** Resolves once it is open or may yet open; rejects if the server has none. */
  get ready(): Promise<void> {
    return this.#absence ? Promise.reject(this.#absence) : this.#ready;
  }

  open(): void {
    this.#channel.get(this.#lastEventId, this);
  }

  opened(_: HeaderReader, isStream: boolean): void {
    if (!isStream) return;
    // A stream that is resumed with an event id has no gap, since the server sends what was missed.
    if ((this.#failures > 0 || this.#isLate) && this.#lastEventId === '') this.#channel.receiver.missed();
    this.#openedAt = this.#channel.receiver.env.runtime.now();
    this.#wasOpen = true;
    this.#channel.streamFound();
    this.#resolve();
  }

  event(event: EventSourceMessage): void {
    if (isUsableId(event.id)) this.#lastEventId = event.id;
    if (isMessage(event)) this.#channel.receiver.receive(event.data);
  }

  retry(ms: number): void {
    this.#retryMs = ms;
  }

  responded(status: number, header: HeaderReader, body: string): void {
    const refusal = this.#channel.failure(status, header, body);
    if (status >= 500 || status === 409 || status === 429) this.#tryAgain(status);
    else
      this.#mayLackSession(refusal).then((isSuspect) =>
        this.#refused(refusal, isSuspect && this.#channel.renewForStream(status)),
      );
  }

  /** Many servers answer 404 or 400 to any GET, so a ping tells whether it is the session that they lack. */
  async #mayLackSession(refusal: McpError): Promise<boolean> {
    if (!this.#channel.mayRefuseTerms(refusal)) return false;
    // A server can also know the session, but have lost what it subscribed to. It then says so as JSON-RPC.
    return refusal.kind === 'protocol' || (await this.#channel.probe())?.status === refusal.status;
  }

  #refused(cause: McpError, isSessionGone: boolean): void {
    const { status } = cause;
    if (isSessionGone) this.#reject(new McpError('connection', 'not-sent', cause.message, { status, retryable: true }));
    else if (this.#wasOpen) this.#tryAgain(status as number);
    else {
      const message = `Notifications are not negotiated: the server offers no GET stream (HTTP ${status})`;
      const error =
        cause.kind === 'auth' ? cause : new McpError('not-negotiated', 'not-sent', message, { status, cause });
      this.#reject(error);
      // Subscriptions that did not wait for this answer must hear of it too.
      this.#absence = error;
      this.#channel.receiver.deaf(error);
    }
  }

  #tryAgain(status: number): void {
    if (status < 500) this.#lastEventId = '';
    this.streamEnded();
  }

  streamEnded(): void {
    const lasted = this.#channel.receiver.env.runtime.now() - (this.#openedAt ?? Infinity);
    this.#openedAt = undefined;
    this.#failures = countFailure(this.#failures, lasted);
    this.#resolve();
    this.#channel.wait(Math.max(this.#retryMs, backOff(this.#failures + 1)), () => this.open());
  }

  failed(): void {
    // The event that could not be read would only be sent again.
    if (this.#openedAt !== undefined) this.#lastEventId = '';
    this.streamEnded();
  }
}

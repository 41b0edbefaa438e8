import type { EventSourceMessage } from 'eventsource-parser';
import { backOff, countFailure } from '../../client/back-off.ts';
import { noop } from '../../engine/maybe.ts';
import { McpError } from '../../protocol/errors.ts';
import { isUsableId } from './call-trip.ts';
import type { HttpChannel } from './channel.ts';
import { statusFailure } from './failures.ts';
import type { HeaderReader } from './sender.ts';
import { isMessage, type TripListener } from './trip.ts';

/** Some servers send no head before their first event, so nothing waits longer than this for one. */
const HEAD_WAIT = 500;

/** The optional GET stream of a handshake-era session. It reconnects with back-off, and no call depends on it. */
export class ChangeStream implements TripListener {
  /** Resolves once it is open or may yet open; rejects if the server has none. */
  readonly ready: Promise<void>;
  readonly #channel: HttpChannel;
  #resolve = noop;
  #reject: (error: McpError) => void = noop;
  #lastEventId = '';
  #retryMs = 0;
  #failures = 0;
  #openedAt: number | undefined;
  #wasOpen = false;
  /** Whether `ready` resolved before there was a stream. */
  #isLate = false;

  constructor(channel: HttpChannel) {
    this.#channel = channel;
    const cancelWait = channel.wait(HEAD_WAIT, () => {
      this.#isLate = true;
      this.#resolve();
    });
    this.ready = new Promise<void>((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    }).finally(cancelWait);
    channel.receiver.closed.then(() => this.#resolve());
  }

  open(): void {
    this.#channel.get(this.#lastEventId, this);
  }

  opened(_: HeaderReader, isStream: boolean): void {
    if (!isStream) return;
    // With an event id, it is for the server to make up for the gap.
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
    // Many servers answer 404 to any GET, so it surely means a lost session only where a stream has been open.
    // After a failed attempt it must be taken for one too: `ready` has resolved, so nobody could be told otherwise.
    if (status === 404 && (this.#wasOpen || this.#failures > 0) && this.#channel.sessionLost()) return;
    if (this.#wasOpen || status >= 500 || status === 409 || status === 429) {
      if (status < 500) this.#lastEventId = '';
      this.streamEnded();
      return;
    }
    const cause = statusFailure(this.#channel.url, status, header, body);
    // The same holds after a slow attempt, if the 404 comes from an MCP server rather than from a router.
    if (status === 404 && this.#isLate && cause.kind === 'protocol' && this.#channel.sessionLost()) return;
    // A 400 is what a server of another revision says, if it has taken this one's place.
    if ((status === 404 || status === 400) && cause.kind === 'protocol' && this.#channel.streamNotFound()) {
      this.#reject(new McpError('connection', 'not-sent', cause.message, { status, retryable: true }));
      return;
    }
    const message = `Notifications are not negotiated: the server offers no GET stream (HTTP ${status})`;
    this.#reject(
      cause.kind === 'auth' ? cause : new McpError('not-negotiated', 'not-sent', message, { status, cause }),
    );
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

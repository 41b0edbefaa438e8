import type { EventSourceMessage } from 'eventsource-parser';
import { backOff } from '../../client/back-off.ts';
import { noop } from '../../engine/maybe.ts';
import type { Outgoing } from '../../engine/outgoing.ts';
import { areAlike, connectionError, McpError, withOutcome } from '../../protocol/errors.ts';
import { INITIALIZE } from '../../protocol/methods.ts';
import type { ChannelServices } from './channel-services.ts';
import type { HeaderReader } from './sender.ts';
import { isMessage, type Trip, type TripListener } from './trip.ts';

/** How often in a row resuming may fail before the call is given up. */
const MAX_RESUMPTIONS = 5;
const LONGEST_POLL_MS = 2000;
/** How long a stream may stay open after its answer. Waiting for its end lets the socket be used again. */
const LINGER_MS = 1000;

/** Whether an event's id can be sent back in a header. */
export function isUsableId(id: string | undefined): id is string {
  return id !== undefined && /^[ -~]*$/.test(id);
}

/** Sees one request through to its answer: the POST, and any GETs that resume its stream. */
export class CallTrip implements TripListener {
  readonly #channel: ChannelServices;
  readonly #request: Outgoing;
  /** Kept only for `initialize`, which may have to be sent again the old way. */
  #text: string | undefined;
  #trip: Trip | undefined;
  #lastEventId = '';
  #retryMs: number | undefined;
  /** Streams in a row that could not be opened, and that brought no message. */
  #failures = 0;
  #fruitless = 0;
  #isResuming = false;
  #cancelWait = noop;

  constructor(channel: ChannelServices, request: Outgoing) {
    this.#channel = channel;
    this.#request = request;
    request.abandon = () => {
      this.#cancelWait();
      this.#trip?.abort();
    };
  }

  get isSubscription(): boolean {
    return this.#request.isSubscription;
  }

  post(text: string): void {
    if (this.#request.settled) return;
    if (this.#request.method === INITIALIZE) this.#text = text;
    this.#trip = this.#channel.post(text, this, this.#request);
  }

  opened(header: HeaderReader, isStream: boolean): void {
    if (isStream) this.#failures = 0;
    if (this.#text !== undefined) this.#channel.takeSession(header);
  }

  event(event: EventSourceMessage): void {
    const request = this.#request;
    if (isUsableId(event.id)) this.#lastEventId = event.id;
    if (!isMessage(event)) return;
    this.#fruitless = 0;
    this.#channel.receiver.receive(event.data, request);
    if (request.settled && this.#cancelWait === noop) this.#wait(LINGER_MS, () => this.#trip?.abort());
  }

  retry(ms: number): void {
    this.#retryMs = ms;
  }

  responded(status: number, header: HeaderReader, body: string): void {
    const channel = this.#channel;
    const request = this.#request;
    if (status < 300 && body !== '') channel.receiver.receive(body, request);
    if (request.settled) return;
    const error = channel.failure(status, header, body, request);
    if (this.#isResuming) {
      if (status === 404) channel.dropSession();
      if (status >= 500) this.streamEnded(error);
      else this.failed(error);
    } else if (this.#text !== undefined) channel.initializeRefused(error, this.#text, request);
    else if (channel.mayRefuseTerms(error)) channel.probe(request).then((refusal) => this.#judge(error, refusal));
    else request.fail(error);
  }

  /**
   * A server that has lost the session says 404, or 400 if it is an old one. But so can a handler that has run. Only if a
   * ping is refused in the same way was it the terms that were refused, and the request may be sent again.
   */
  #judge(error: McpError, ofPing: McpError | undefined): void {
    const isProven = ofPing !== undefined && areAlike(ofPing, error);
    // After a 404 the specification has the client start a new session in any case.
    if (error.status === 404) this.#channel.dropSession();
    else if (isProven) this.#channel.receiver.expire();
    // If the ping itself was lost, the connection is what failed, and a subscription may try again.
    const kind = ofPing && ofPing.status === undefined ? 'connection' : error.kind;
    this.#request.fail(
      new McpError(kind, isProven ? 'not-sent' : 'unknown', error.message, {
        ...error,
        retryable: isProven || undefined,
      }),
    );
  }

  streamEnded(error: McpError = connectionError('The server ended the stream with no answer')): void {
    const request = this.#request;
    this.#cancelWait();
    if (request.settled) return;
    if (!request.revision.handshake || this.#lastEventId === '' || ++this.#failures > MAX_RESUMPTIONS) {
      request.fail(withOutcome(error, 'unknown'));
      return;
    }
    this.#wait(Math.max(this.#retryMs ?? 0, Math.min(backOff(++this.#fruitless), LONGEST_POLL_MS)), () => {
      this.#isResuming = true;
      if (!request.settled) this.#trip = this.#channel.get(this.#lastEventId, this, request);
    });
  }

  failed(error: McpError): void {
    if (!this.#isResuming) this.#request.fail(error);
    else if (error.kind === 'connection' && error.status === undefined) this.streamEnded(error);
    else {
      const message = `The stream broke, and could not be resumed: ${error.message}`;
      const kind = error.kind === 'protocol' ? 'connection' : error.kind;
      this.#request.fail(new McpError(kind, 'unknown', message, { ...error, retryable: undefined }));
    }
  }

  #wait(ms: number, then: () => void): void {
    this.#cancelWait = this.#channel.wait(ms, () => {
      this.#cancelWait = noop;
      then();
    });
  }
}

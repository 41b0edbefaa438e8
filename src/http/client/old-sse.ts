import type { EventSourceMessage } from 'eventsource-parser';
import { noop } from '../../engine/maybe.ts';
import type { Outgoing } from '../../engine/outgoing.ts';
import type { McpError } from '../../protocol/errors.ts';
import { connectionError } from '../../protocol/errors.ts';
import type { ChannelServices } from './channel-services.ts';
import { isMessage, type Trip, type TripListener } from './trip.ts';

/** The HTTP+SSE transport that came before Streamable HTTP: one GET stream brings everything, and names where to POST. */
export class OldSse implements TripListener {
  readonly #channel: ChannelServices;
  readonly #refusal: McpError;
  readonly #onEndpoint: (endpoint: URL) => void;
  #stopWaiting = noop;
  #isOpen = false;
  #initialize: Outgoing | undefined;
  #trip: Trip | undefined;

  /** `refusal` is how the server answered the POST. If it is no old server either, that is the error to give. */
  constructor(channel: ChannelServices, refusal: McpError, onEndpoint: (endpoint: URL) => void) {
    this.#channel = channel;
    this.#refusal = refusal;
    this.#onEndpoint = onEndpoint;
  }

  open(initialize: Outgoing): void {
    this.#initialize = initialize;
    this.#trip = this.#channel.get('', this, initialize);
  }

  opened(): void {
    this.#stopWaiting = this.#channel.wait(this.#channel.receiver.env.limits.probeTimeout, () => this.streamEnded());
  }

  event(event: EventSourceMessage): void {
    const { url, receiver } = this.#channel;
    if (this.#isOpen) {
      if (isMessage(event)) receiver.receive(event.data);
      return;
    }
    this.#stopWaiting();
    const endpoint = event.event === 'endpoint' && URL.canParse(event.data, url.href) && new URL(event.data, url);
    if (!endpoint) this.streamEnded();
    else if (endpoint.origin !== url.origin)
      receiver.abort(connectionError('The server named an endpoint on another origin'));
    else {
      this.#isOpen = true;
      this.#onEndpoint(endpoint);
    }
  }

  responded(): void {
    this.streamEnded();
  }

  streamEnded(error: McpError = connectionError('The server ended its event stream')): void {
    this.#stopWaiting();
    this.#trip?.abort();
    if (this.#isOpen) this.#channel.receiver.abort(error);
    else this.#initialize?.fail(error.kind === 'auth' ? error : this.#refusal);
  }

  failed(error: McpError): void {
    this.streamEnded(error);
  }
}

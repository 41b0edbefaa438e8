import type { Receiver } from '../../client/transport.ts';
import type { Outgoing } from '../../engine/outgoing.ts';
import type { McpError } from '../../protocol/errors.ts';
import type { HeaderReader } from './sender.ts';
import type { Trip, TripListener } from './trip.ts';

/** What the trips of a connection can ask of its channel. */
export interface ChannelServices {
  readonly receiver: Receiver;
  readonly url: URL;
  post(text: string, listener: TripListener, request: Outgoing): Trip;
  get(lastEventId: string, listener: TripListener, request?: Outgoing): Trip;
  /** Runs a callback later, unless the connection closes first. Returns a function that calls it off. */
  wait(ms: number, then: () => void): () => void;
  /** The error for a response that is no answer. */
  failure(status: number, header: HeaderReader, body: string, request?: Outgoing): McpError;
  takeSession(header: HeaderReader): void;
  /** Gives the session up, so that the next request opens a new one. Returns false if there is none. */
  dropSession(): boolean;
  /** Gives a session up for the sake of its GET stream, unless that was tried in vain with the last one. */
  renewForStream(status: number): boolean;
  streamFound(): void;
  /** Whether a refusal could be one of the terms, rather than of the request. */
  mayRefuseTerms(refusal: McpError): boolean;
  /** Pings under the same terms, and gives the refusal of that, if any. */
  probe(request?: Outgoing): Promise<McpError | undefined>;
  initializeRefused(error: McpError, text: string, request: Outgoing): void;
}

// What an endpoint asks of the feature `httpSessions`, which it never imports.

import type { MaybePromise } from '../../engine/maybe.ts';
import type { Requests } from '../../engine/requests.ts';
import type { ErrorMessage, InvalidMessage, RequestId, ResultMessage } from '../../jsonrpc/messages.ts';
import type { Peer, ServerTerms, Session } from '../../server/terms.ts';
import type { Exchange } from './exchange.ts';
import type { HttpIo } from './io.ts';

/** A client's response to a request of the server's. */
export type Answer = ResultMessage | ErrorMessage | InvalidMessage;

/** The events of one response, kept so that the client can resume it. */
export interface KeptStream {
  /** The id of the event that opens it. */
  readonly firstId: string;
  /** Returns the event's id. */
  append(text: string): string;
  close(wasDelivered: boolean): void;
}

/** The session that a request has named. */
export interface JoinedSession {
  /** Names the caller and the session together. */
  readonly key: string;
  readonly terms: ServerTerms;
  /** Takes requests to the client. */
  requests(): Requests;
  keepStream(): KeptStream;
  /** Brings an answer to the replica that waits for it. Gives false if none does. */
  answer(message: Answer): MaybePromise<boolean>;
  cancel(id: unknown): MaybePromise<void>;
  /** Whether the cancellation of a request has arrived before the request itself. */
  wasCancelled(id: RequestId): boolean;
  /** Takes the news that a call is over, so that a late cancellation is not taken for an early one. */
  finished(id: RequestId): void;
}

/** The handshake-era sessions of one endpoint. */
export interface Sessions {
  /** For `initialize`. Opening it puts the session's id on the response. */
  begin(exchange: Exchange): Session;
  /** Gives `undefined` once it has refused the request. */
  join(exchange: Exchange, peer: Peer, id: RequestId | undefined): MaybePromise<JoinedSession | undefined>;
  /** Serves a GET or a DELETE. */
  serve(exchange: Exchange, peer: Peer): void;
  /** Ends the streams that only wait for changes. */
  windDown(): void;
  close(): void;
}

/** The HTTP+SSE transport of 2024-11-05, from the feature `oldSse`. */
export interface OldSse {
  /** Serves the GET that opens a connection. */
  open(exchange: Exchange, peer: Peer): void;
  /** Whether a POST is for such a connection. */
  claims(io: HttpIo): boolean;
  post(state: unknown, exchange: Exchange, peer: Peer, text: string): void;
  windDown(): void;
}

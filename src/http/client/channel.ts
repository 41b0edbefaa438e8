import type { CallOptions } from '../../client/options.ts';
import type { Channel, Receiver } from '../../client/transport.ts';
import { onAbort } from '../../engine/abort.ts';
import { InFlight } from '../../engine/in-flight.ts';
import { noop } from '../../engine/maybe.ts';
import type { Outgoing } from '../../engine/outgoing.ts';
import { decode } from '../../jsonrpc/codec.ts';
import { INVALID_REQUEST, METHOD_NOT_FOUND } from '../../jsonrpc/errors.ts';
import { merge } from '../../jsonrpc/merge.ts';
import type { RequestId } from '../../jsonrpc/messages.ts';
import { HEADER_MISMATCH, McpError, MISSING_CAPABILITY, UNSUPPORTED_REVISION } from '../../protocol/errors.ts';
import { CANCELLED, DISCOVER, INITIALIZED } from '../../protocol/methods.ts';
import type { Revision } from '../../protocol/revisions.ts';
import { JSON_TYPE, METHOD_HEADER, REVISION_HEADER, SESSION_HEADER, STREAM_TYPE } from '../headers.ts';
import { CallTrip } from './call-trip.ts';
import { ChangeStream } from './change-stream.ts';
import type { ChannelServices } from './channel-services.ts';
import { placeOf, statusFailure } from './failures.ts';
import { OldSse } from './old-sse.ts';
import type { HeaderReader } from './sender.ts';
import { checkedHeaders } from './target.ts';
import { type Route, Trip, type TripListener } from './trip.ts';
import { naming, userAgent } from './user-agent.ts';

/** How long closing waits for last notifications, and again for the DELETE. */
const FAREWELL_MS = 1000;
const MAX_VAIN_RENEWALS = 4;
/** Only a server without a handshake answers with these. */
const NEWER_CODES: readonly unknown[] = [HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_REVISION];

/** Without a handshake, a 400 with one of these may come from a server of another revision that has taken this one's place. */
const REFUSALS_OF_TERMS: readonly unknown[] = [
  undefined,
  INVALID_REQUEST,
  METHOD_NOT_FOUND,
  UNSUPPORTED_REVISION,
  -32000,
];

/** What outlives a channel: the transport that opened it. */
export interface ChannelOwner extends Pick<Route, 'sender' | 'auth' | 'serverUrl' | 'cookies'> {
  readonly url: URL;
  readonly headers: Record<string, string>;
  revision: Revision | undefined;
  vainRenewals: number;
  withMirrored(
    headers: Record<string, string>,
    request: Outgoing,
    methods: Receiver['methods'],
  ): Record<string, string>;
}

/** One connection over HTTP. With a handshake that is a session; without, it only stands for what discovery found. */
export class HttpChannel implements Channel, ChannelServices {
  readonly receiver: Receiver;
  url: URL;
  readonly #transport: ChannelOwner;
  readonly #route: Route;
  readonly #closing = new AbortController();
  readonly #waits = new Set<() => void>();
  /** Notifications and answers on their way. */
  readonly #deliveries = new Set<Promise<void>>();
  /** What every request has: the user's headers, and then the session's. */
  #headers: Record<string, string>;
  #postHeaders: Record<string, string> = {};
  #revision: Revision | undefined;
  /** POSTs can overtake each other, so nothing follows `initialized` before that has arrived. */
  #barrier: Promise<void> | undefined;
  #changes: ChangeStream | undefined;
  #isOldSse = false;
  #hasTriedOldSse = false;
  #isLost = false;

  constructor(transport: ChannelOwner, receiver: Receiver) {
    const { sender, auth, serverUrl, url, headers, cookies } = transport;
    const agent = userAgent(receiver.clientInfo);
    const fetch = naming(agent, sender.fetch);
    this.receiver = receiver;
    this.url = url;
    this.#transport = transport;
    this.#route = {
      env: receiver.env,
      sender,
      auth,
      serverUrl,
      fetch,
      cookies,
      signal: this.#closing.signal,
      trips: new InFlight(),
    };
    this.#headers = { ...agent, ...sender.headers, ...headers };
    this.#addHeaders({});
  }

  send(text: string, request?: Outgoing): void {
    const call = request && !this.#isOldSse ? new CallTrip(this, request) : undefined;
    if (!call) this.#deliver(text, request);
    else if (this.#barrier) this.#barrier.then(() => this.#guard(() => call.post(text), request));
    else this.#guard(() => call.post(text), request);
  }

  negotiated(revision: Revision): void {
    this.#revision = revision;
    this.#transport.revision = revision;
    this.#addHeaders({ [REVISION_HEADER]: revision.id });
  }

  async listen(): Promise<void> {
    await this.#barrier;
    if (this.#isOldSse || this.#closing.signal.aborted) return;
    if (!this.#changes) {
      this.#changes = new ChangeStream(this);
      this.#changes.open();
    }
    return this.#changes.ready;
  }

  async close(): Promise<void> {
    await this.#briefly(Promise.all(this.#deliveries));
    const abortAll = (): void => {
      for (const trip of this.#route.trips.values()) trip.abort();
      for (const cancel of this.#waits) cancel();
    };
    abortAll();
    if (SESSION_HEADER in this.#headers && !this.#isLost) {
      await this.#briefly(this.#oneWay((listener) => this.#trip('DELETE', this.#headers, undefined, listener)));
    }
    this.#closing.abort();
    abortAll();
    this.receiver.env.deadlines.release();
  }

  post(text: string, listener: TripListener, request: Outgoing): Trip {
    const { headers: own } = request.options as CallOptions;
    let headers = own ? merge(this.#postHeaders, checkedHeaders(own)) : this.#postHeaders;
    if (!request.revision.handshake) headers = this.#transport.withMirrored(headers, request, this.receiver.methods);
    return this.#trip('POST', headers, text, listener, request);
  }

  get(lastEventId: string, listener: TripListener, request?: Outgoing): Trip {
    const own = checkedHeaders((request?.options as CallOptions | undefined)?.headers);
    const headers = {
      ...this.#headers,
      ...own,
      accept: STREAM_TYPE,
      ...(lastEventId && { 'last-event-id': lastEventId }),
    };
    return this.#trip('GET', headers, undefined, listener, request);
  }

  wait(ms: number, then: () => void): () => void {
    const stop = this.receiver.env.deadlines.after(ms, () => this.#waits.delete(cancel) && then());
    const cancel = (): void => {
      this.#waits.delete(cancel);
      stop();
    };
    this.#waits.add(cancel);
    return cancel;
  }

  takeSession(header: HeaderReader): void {
    const id = header(SESSION_HEADER);
    if (id) this.#addHeaders({ [SESSION_HEADER]: id });
  }

  failure(status: number, header: HeaderReader, body: string, request?: Outgoing): McpError {
    return statusFailure(placeOf(this.url, this.#route.sender), status, header, body, request?.id);
  }

  dropSession(): boolean {
    if (!(SESSION_HEADER in this.#headers)) return false;
    this.#isLost = true;
    this.receiver.expire();
    return true;
  }

  renewForStream(status: number): boolean {
    if (this.#isLost) return true;
    // A server that is being deployed can lose several sessions in a row. But some answer every GET like this.
    if (++this.#transport.vainRenewals > (status === 404 ? MAX_VAIN_RENEWALS : 1)) return false;
    return this.dropSession();
  }

  streamFound(): void {
    this.#transport.vainRenewals = 0;
  }

  mayRefuseTerms({ status, code }: McpError): boolean {
    if (status === 404) return SESSION_HEADER in this.#headers;
    return (
      status === 400 && this.#revision !== undefined && (this.#revision.handshake || REFUSALS_OF_TERMS.includes(code))
    );
  }

  probe(request?: Outgoing): Promise<McpError | undefined> {
    const own = checkedHeaders((request?.options as CallOptions | undefined)?.headers);
    const headers = { ...this.#postHeaders, ...own, ...(!this.#revision?.handshake && { [METHOD_HEADER]: DISCOVER }) };
    return this.#oneWay((listener) => this.#trip('POST', headers, this.receiver.pingText(), listener));
  }

  initializeRefused(error: McpError, text: string, request: Outgoing): void {
    if (this.#hasTriedOldSse || ![400, 404, 405].includes(error.status as number) || NEWER_CODES.includes(error.code)) {
      request.fail(error);
      return;
    }
    this.#hasTriedOldSse = true;
    new OldSse(this, error, (endpoint) => {
      this.#isOldSse = true;
      this.url = endpoint;
      this.#deliver(text, request);
    }).open(request);
  }

  #addHeaders(added: Record<string, string>): void {
    this.#headers = { ...this.#headers, ...added };
    this.#postHeaders = { ...this.#headers, accept: `${JSON_TYPE}, ${STREAM_TYPE}`, 'content-type': JSON_TYPE };
  }

  #trip(
    method: string,
    headers: Record<string, string>,
    body: string | undefined,
    listener: TripListener,
    request?: Outgoing,
  ): Trip {
    return new Trip(this.#route, this.url, method, headers, body, listener, request).start();
  }

  /** A bad header of one request must not end the connection. */
  #guard(send: () => void, request: Outgoing | undefined): void {
    try {
      send();
    } catch (cause) {
      request?.fail(new McpError('connection', 'not-sent', (cause as Error).message, { cause }));
    }
  }

  /** POSTs a message whose response holds nothing: a notification, an answer, or any message the old way. */
  #deliver(text: string, request: Outgoing | undefined): void {
    const { method, id } = request ?? (decode(text) as { method?: string; id?: RequestId });
    // The call that waits on this answer is looked up now, since the question is forgotten once it is answered.
    const waiting = method === undefined ? this.receiver.carrierOf(id) : undefined;
    const mirrors = method !== undefined && this.#revision?.handshake === false;
    const headers = mirrors ? { ...this.#postHeaders, [METHOD_HEADER]: method } : this.#postHeaders;
    const post = (listener: TripListener) =>
      request ? this.post(text, listener, request) : this.#trip('POST', headers, text, listener);
    const delivery = Promise.resolve(this.#barrier)
      .then(() => this.#oneWay(post))
      .catch((cause: Error) => new McpError('connection', 'not-sent', cause.message, { cause }))
      .then((error) => {
        this.#deliveries.delete(delivery);
        if (this.#barrier === delivery) this.#barrier = undefined;
        if (!error) return;
        if (request) request.fail(error);
        // A failed `initialized` shows in the next call, and a failed cancellation has no caller left to tell.
        else if (method !== CANCELLED && method !== INITIALIZED) {
          if (error.status === 404) this.dropSession();
          if (!waiting) this.receiver.env.report(error, { method });
          const message = `The answer to a question could not be delivered: ${error.message}`;
          waiting?.cancel(new McpError('connection', 'unknown', message, { status: error.status, cause: error }));
        }
      });
    this.#deliveries.add(delivery);
    if (method === INITIALIZED) this.#barrier = delivery;
  }

  /** Makes a trip of which only the status matters. Resolves with the error, if any. */
  #oneWay(start: (listener: TripListener) => Trip): Promise<McpError | undefined> {
    const { signal } = this.#closing;
    if (signal.aborted) return Promise.resolve(undefined);
    let cancelTimeout = noop;
    let stopWatching = noop;
    return new Promise<McpError | undefined>((resolve) => {
      // Closing aborts the trip without a word, and the opening of the connection may be waiting for this one.
      stopWatching = onAbort(signal, () => resolve(undefined));
      const stop = (error?: McpError): void => {
        trip.abort();
        resolve(error);
      };
      const trip = start({
        opened: (_, isStream) => isStream && stop(),
        event: noop,
        responded: (status, header, body) => resolve(status < 300 ? undefined : this.failure(status, header, body)),
        streamEnded: resolve,
        failed: resolve,
      });
      const { requestTimeout: limit } = this.receiver.env.limits;
      const message = 'The server did not take a message in time (limits.requestTimeout)';
      cancelTimeout = this.wait(limit, () =>
        stop(new McpError('timeout', 'unknown', message, { option: 'requestTimeout', limit })),
      );
    }).finally(() => {
      cancelTimeout();
      stopWatching();
    });
  }

  #briefly(work: Promise<unknown>): Promise<void> {
    const { deadlines, limits } = this.receiver.env;
    return new Promise((resolve) => {
      const cancel = deadlines.after(Math.min(FAREWELL_MS, limits.shutdownGrace), resolve);
      work.then(() => resolve(cancel()));
    });
  }
}

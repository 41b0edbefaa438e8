// What the Streamable HTTP transports for Node and for `Request` share. The engine's endpoint does the protocol.
import { type HttpIo, RpcError } from '../../../core.ts';
import { noop } from '../../../extend.ts';
import { BIND, type Connect } from '../bridge/binding.ts';
import type { Connection } from '../bridge/connection.ts';
import type { Detour } from '../bridge/detour.ts';
import type { Arrival } from '../bridge/engine.ts';
import { ErrorCode, notImplemented, unmasked } from '../wire/errors.ts';
import type { JSONRPCMessage, MessageExtraInfo, RequestId, Transport, TransportSendOptions } from '../wire/messages.ts';
import { maxBodyOf, type RebindingOptions, refuse, refuseRebinding } from './http-checks.ts';
import { RelayedIo, type RelayOptions, SESSION_HEADER, type SessionIds } from './relayed-io.ts';

export interface EventStore {
  storeEvent(streamId: string, message: JSONRPCMessage): Promise<string>;
  replayEventsAfter(
    lastEventId: string,
    to: { send(eventId: string, message: JSONRPCMessage): Promise<void> },
  ): Promise<string>;
}

export interface StreamableHTTPServerTransportOptions extends RebindingOptions, RelayOptions {
  /** With it, the transport is one session. Without it, it keeps nothing, and serves clients without a handshake too. */
  sessionIdGenerator?: (() => string) | undefined;
  onsessioninitialized?(sessionId: string): unknown;
  onsessionclosed?(sessionId: string): unknown;
  /** Accepted and not called. The engine keeps a session's events for resumption, within its limits. */
  eventStore?: EventStore;
  /** Accepted. The engine's own intervals apply. */
  retryInterval?: number;
  keepAliveMs?: number;
  /** The revisions to serve, unless the server has a list of its own. */
  supportedProtocolVersions?: string[];
}

const ALREADY_INITIALIZED = 'Invalid Request: Server already initialized';

export abstract class HttpTransport implements Transport {
  onclose?: (() => void) | undefined;
  onerror?: ((error: Error) => void) | undefined;
  onmessage?: ((message: JSONRPCMessage, extra?: MessageExtraInfo) => void) | undefined;
  readonly #options: StreamableHTTPServerTransportOptions;
  readonly #session: SessionIds | undefined;
  /** The requests whose responses are not complete. */
  readonly #inFlight = new Set<RelayedIo>();
  #connection: Connection | undefined;
  #detour: Detour | undefined;
  #isClosed = false;

  constructor(options: StreamableHTTPServerTransportOptions = {}) {
    this.#options = { ...options, maxRequestBodySize: maxBodyOf(options) };
    this.#session = options.sessionIdGenerator && { shown: undefined, engine: undefined };
  }

  get sessionId(): string | undefined {
    return this.#session?.shown;
  }

  /** @internal */
  [BIND](connect: Connect, outer: Transport): Connection {
    const versions = this.#options.supportedProtocolVersions;
    this.#connection = this.#session ? connect('handshake', true, versions) : connect('both', false, versions);
    this.#detour = this.#connection.detourThrough(this, OWN_SEND, outer);
    return this.#connection;
  }

  async start(): Promise<void> {}

  /** Takes notifications and responses. A request to the client is the engine's to write. */
  async send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    if (!this.#detour) throw new Error('Not connected');
    this.#detour.sent(message, options?.relatedRequestId);
  }

  async close(): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    const connection = this.#connection;
    if (connection && this.#session?.engine !== undefined) {
      const arrival: Arrival = { serving: connection, infoOf: () => undefined };
      connection.engine.endpoint.handle(new RelayedIo(SILENT_DELETE, arrival, {}, this.#session, noop));
    }
    for (const relayed of this.#inFlight) relayed.cutOff();
    this.onclose?.();
  }

  /** Closes the response of a call that goes on, so that the client polls. */
  closeSSEStream(requestId: RequestId): void {
    this.#connection?.callOf(requestId)?.call.disconnect(this.#options.retryInterval);
  }

  closeStandaloneSSEStream(): void {
    throw notImplemented('closeStandaloneSSEStream');
  }

  /** @internal Resolves once the response is complete. */
  protected serve(io: HttpIo, info: MessageExtraInfo): Promise<void> {
    return new Promise((resolve) => {
      const connection = this.#bound();
      const session = this.#session;
      if (refuseRebinding(io, this.#options) || this.#refuseStranger(io, session)) resolve();
      else if (session && io.method === 'DELETE') resolve(this.#end(io, session));
      else {
        const opening = session && (() => this.#open(session));
        const arrival: Arrival = { serving: connection, infoOf: () => info, opening };
        const relayed = new RelayedIo(io, arrival, this.#options, session, () => {
          this.#inFlight.delete(relayed);
          resolve();
        });
        // The end of a session ends its responses.
        if (!session) this.#inFlight.add(relayed);
        connection.engine.endpoint.handle(relayed);
      }
    });
  }

  #bound(): Connection {
    if (this.#connection) return this.#connection;
    throw notImplemented('an HTTP transport that is wrapped, or is not connected to one of its own servers');
  }

  /** Refuses a request that comes after the close or is not of this session, and says whether it did. */
  #refuseStranger(io: HttpIo, session: SessionIds | undefined): boolean {
    const stated = session && io.header(SESSION_HEADER);
    if (this.#isClosed) refuse(io, 404, session ? 'Session not found' : 'The transport is closed', -32001);
    else if (!session) return false;
    else if (session.shown === undefined) {
      if (io.method === 'POST') return false;
      refuse(io, 400, 'Bad Request: Server not initialized');
    } else if (stated === undefined) refuse(io, 400, 'Bad Request: Mcp-Session-Id header is required');
    else if (stated !== session.shown) refuse(io, 404, 'Session not found', -32001);
    else return false;
    return true;
  }

  async #open(session: SessionIds): Promise<void> {
    if (session.shown !== undefined) throw new RpcError(ErrorCode.InvalidRequest, ALREADY_INITIALIZED);
    try {
      session.shown = this.#options.sessionIdGenerator?.() as string;
      await this.#options.onsessioninitialized?.(session.shown);
    } catch (error) {
      session.shown = undefined;
      this.onerror?.(error as Error);
      throw unmasked(error);
    }
  }

  async #end(io: HttpIo, session: SessionIds): Promise<void> {
    try {
      await this.#options.onsessionclosed?.(session.shown as string);
    } catch (error) {
      this.onerror?.(error as Error);
    }
    await this.close();
    io.respond(200, [], '');
  }
}

/** Kept apart, since a server may also replace `send` on the prototype. */
const OWN_SEND = HttpTransport.prototype.send;

/** Ends the engine's side of a session, with its streams and calls. */
const SILENT_DELETE: HttpIo = {
  method: 'DELETE',
  path: '/',
  native: undefined,
  onLoopback: false,
  header: () => undefined,
  backlog: () => 0,
  read: noop,
  respond: noop,
  open: noop,
  write: noop,
  end: noop,
  onClose: noop,
  onSent: noop,
};

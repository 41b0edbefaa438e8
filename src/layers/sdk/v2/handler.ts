import type { HttpIo } from '../../../core.ts';
import { hasHandshake } from '../../../extend.ts';
import { BIND, ENTRY, type OwnTransport } from '../bridge/binding.ts';
import type { Connection } from '../bridge/connection.ts';
import type { Detour } from '../bridge/detour.ts';
import type { Engine } from '../bridge/engine.ts';
import { Entry } from '../bridge/entry.ts';
import { maxBodyOf, refuse } from '../transports/http-checks.ts';
import { RelayedIo } from '../transports/relayed-io.ts';
import { type HandleRequestOptions, serveWebRequest } from '../transports/web-request.ts';
import { ErrorCode } from '../wire/errors.ts';
import type { MessageExtraInfo } from '../wire/messages.ts';
import { InMemoryServerEventBus, notificationOf, type ServerEventBus } from './event-bus.ts';
import type { McpServerFactory } from './mcp-server.ts';

export interface CreateMcpHandlerOptions {
  /** `reject` serves only clients without a handshake. */
  legacy?: 'stateless' | 'reject';
  onerror?(error: Error): void;
  /** `json` never streams, and so drops progress and logs. Otherwise a response is a stream only when it has to be. */
  responseMode?: 'auto' | 'sse' | 'json';
  bus?: ServerEventBus;
  maxRequestBodySize?: number;
  /** Open `subscriptions/listen` streams. Without it, the engine's own limit applies. */
  maxSubscriptions?: number;
  /** These two are accepted, and have no effect. */
  keepAliveMs?: number;
  logger?: unknown;
}

export interface McpHttpHandler {
  fetch(request: Request, options?: HandleRequestOptions): Promise<Response>;
  /** Ends the requests in flight, and refuses further ones. */
  close(): Promise<void>;
  notify: {
    toolsChanged(): void;
    promptsChanged(): void;
    resourcesChanged(): void;
    resourceUpdated(uri: string): void;
  };
  bus: ServerEventBus;
}

type Serve = (io: HttpIo, info: MessageExtraInfo, maxBodySize?: number) => Promise<void>;

/** Lets `toNodeHandler` reach a handler without making a `Request` and a `Response`. */
const servers = new WeakMap<McpHttpHandler['fetch'], Serve>();
let lastHandler = 0;

/** Serves HTTP with a new server for each request. */
export function createMcpHandler(factory: McpServerFactory, options: CreateMcpHandlerOptions = {}): McpHttpHandler {
  const report = (error: unknown): void => (options.onerror ?? console.error)(error as Error);
  const { bus = new InMemoryServerEventBus(report), responseMode } = options;
  const entry = new Entry(options);
  const maxBody = maxBodyOf(options);
  const topicName = `handler${++lastHandler}`;
  /** The requests in flight, each with how to end it. */
  const inFlight = new Map<Connection, () => void>();
  const stopHearing = bus.subscribe((event) => {
    // All these connections have the same listeners, so one for each engine is told.
    const byEngine = new Map<Engine, Connection>([...inFlight.keys()].map((each) => [each.engine, each]));
    for (const connection of byEngine.values()) connection.publish(notificationOf(event));
  });
  let isClosed = false;

  const serve: Serve = async (io, info, maxBodySize) => {
    if (isClosed) return refuse(io, 503, 'The handler is closed');
    if (io.method !== 'POST') return refuse(io, 405, 'Method not allowed.');
    const revision = io.header('mcp-protocol-version');
    let connection!: Connection;
    let detour!: Detour;
    const send: OwnTransport['send'] = async (message, sendOptions) =>
      detour.sent(message, sendOptions?.relatedRequestId);
    const transport: OwnTransport = {
      [ENTRY]: entry,
      [BIND]: (connect, outer) => {
        connection = connect(entry.eras, false);
        detour = connection.detourThrough(transport, send, outer);
        return connection;
      },
      start: async () => {},
      send,
      close: async () => transport.onclose?.(),
    };
    try {
      const server = await factory({
        era: revision === undefined || hasHandshake(revision) ? 'legacy' : 'modern',
        authInfo: info.authInfo,
        get requestInfo() {
          return info.request;
        },
      });
      ('server' in server ? server.server : server).innerTransport = transport;
      await server.connect(transport);
      if (!connection) throw new Error("The server's connect() did not connect it");
    } catch (error) {
      report(error);
      return refuse(io, 500, 'Internal server error', ErrorCode.InternalError);
    }
    connection.shareListeners(topicName);
    const maxRequestBodySize = Math.min(maxBodySize ?? Infinity, maxBody);
    const relayOptions = { enableJsonResponse: responseMode === 'json', maxRequestBodySize };
    await new Promise<void>((resolve) => {
      const relayed = new RelayedIo(io, { serving: connection, infoOf: () => info }, relayOptions, undefined, resolve);
      inFlight.set(connection, () => relayed.cutOff());
      connection.engine.endpoint.handle(relayed);
    });
    inFlight.delete(connection);
    transport.onclose?.();
  };

  const fetch: McpHttpHandler['fetch'] = (request, requestOptions = {}) =>
    serveWebRequest(request, requestOptions, serve);
  servers.set(fetch, serve);
  return {
    fetch,
    bus,
    notify: {
      toolsChanged: () => bus.publish({ kind: 'tools_list_changed' }),
      promptsChanged: () => bus.publish({ kind: 'prompts_list_changed' }),
      resourcesChanged: () => bus.publish({ kind: 'resources_list_changed' }),
      resourceUpdated: (uri) => bus.publish({ kind: 'resource_updated', uri }),
    },
    async close() {
      isClosed = true;
      stopHearing();
      for (const cutOff of inFlight.values()) cutOff();
    },
  };
}

/** How a handler of `createMcpHandler` serves a request in any form, if `fetch` is that of one. */
export function directServer(fetch: McpHttpHandler['fetch']): Serve | undefined {
  return servers.get(fetch);
}

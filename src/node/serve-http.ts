import type { Server as HttpServer, IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { within } from '../engine/timers.ts';
import type { HttpOptions } from '../http/server/options.ts';
import type { BaseServer } from '../server/base-server.ts';
import { createNodeHandler } from './node-handler.ts';

/** The options of {@link serveHttp}. */
export interface ServeHttpOptions<Context = unknown> extends HttpOptions<Context, IncomingMessage> {
  /** The default is 3000. With 0, the system picks a free one. */
  port?: number;
  /** The address to listen on. The default, `127.0.0.1`, cannot be reached from other machines. */
  host?: string;
}

/** A server that is listening for HTTP. */
export interface HttpServing {
  /** Where it serves MCP. */
  readonly url: string;
  readonly port: number;
  readonly httpServer: HttpServer;
  /** Refuses new work, lets calls in flight finish within `limits.shutdownGrace`, then aborts the rest. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** Longer than the idle time of the usual load balancers, so that we never close a socket that one is about to use. */
const IDLE_SOCKET_TIMEOUT = 65_000;
const HEAD_TIMEOUT = 30_000;
/** `Mcp-Name` repeats a resource's URI, which may be far longer than the 16 KiB that Node allows by default. */
const MAX_HEAD_BYTES = 1_048_576;
const POLL_MS = 10;

/**
 * Listens for HTTP and serves every revision at one path, `/mcp` by default.
 *
 * @example const { url } = await serveHttp(server, { port: 3000 });
 */
export async function serveHttp<Context>(
  server: BaseServer<Context>,
  options: ServeHttpOptions<Context> = {},
): Promise<HttpServing> {
  const { port = 3000, host = '127.0.0.1', path = '/mcp', ...rest } = options;
  const { createServer } = await import('node:http');
  const handler = createNodeHandler(server, { ...rest, path });
  const httpServer = createServer(
    {
      keepAliveTimeout: IDLE_SOCKET_TIMEOUT,
      headersTimeout: HEAD_TIMEOUT,
      connectionsCheckingInterval: 5000,
      maxHeaderSize: MAX_HEAD_BYTES,
    },
    handler,
  );
  await new Promise<void>((resolve, reject) => {
    httpServer.once('error', reject).listen({ port, host, backlog: 4096 }, resolve);
  });
  httpServer.on('error', (error) => server.report(error));
  const bound = httpServer.address() as AddressInfo;
  const reachableAt =
    { '0.0.0.0': '127.0.0.1', '::': '[::1]' }[bound.address] ??
    (bound.family === 'IPv6' ? `[${bound.address}]` : bound.address);

  // It goes on listening while calls drain, since answers to their questions come as new requests.
  const shutDown = async (): Promise<void> => {
    await handler.close();
    const poll = setInterval(() => httpServer.closeIdleConnections(), POLL_MS);
    await within(Math.min(server.limits.shutdownGrace, 1000), new Promise((resolve) => httpServer.close(resolve)));
    clearInterval(poll);
    httpServer.closeAllConnections();
  };
  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => {
    closed ??= shutDown();
    return closed;
  };
  const url = new URL(path, `http://${reachableAt}:${bound.port}`).href;
  return { url, port: bound.port, httpServer, close, [Symbol.asyncDispose]: close };
}

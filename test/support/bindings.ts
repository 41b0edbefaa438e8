// The ways to join a client to a server. Each cleans up when its test ends.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createConnection, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, type ClientOptions, connectInMemory, type Server } from 'mcp-keel';
import { connect, serveHttp, serveStream } from 'mcp-keel/node';
import { connect as connectByFetch, createFetchHandler, portTransport, servePort } from 'mcp-keel/web';
import { onTestFinished } from 'vitest';
import { ALL_REVISIONS, CLIENT_INFO, ERAS, type Revision } from './harness.ts';

export interface Binding {
  name: string;
  revisions: readonly Revision[];
  connect(server: Server<any>, options: ClientOptions): Promise<Client>;
}

/** Listens on a Unix socket, or on Windows a named pipe, and gives its path. */
export async function listenLocally(onSocket: (socket: Socket) => void) {
  const path = join(process.platform === 'win32' ? '\\\\.\\pipe' : tmpdir(), `keel-${randomUUID().slice(0, 8)}.sock`);
  const listener = createServer(onSocket).listen(path);
  await once(listener, 'listening');
  onTestFinished(() => void listener.close());
  return path;
}

/** Streamable HTTP came with the second revision. */
const HTTP_REVISIONS = ALL_REVISIONS.slice(1);

export const BINDINGS: Binding[] = [
  {
    name: 'memory',
    revisions: ALL_REVISIONS,
    connect: (server, options) => connectInMemory(server, new Client(CLIENT_INFO, options)),
  },
  {
    name: 'a Unix socket',
    revisions: ALL_REVISIONS,
    async connect(server, options) {
      const path = await listenLocally((socket) => serveStream(server, socket));
      return connect({ stream: createConnection(path) }, CLIENT_INFO, options);
    },
  },
  {
    name: 'a message port',
    revisions: ERAS,
    connect(server, options) {
      const { port1, port2 } = new MessageChannel();
      onTestFinished(() => port1.close());
      servePort(server, port1);
      return new Client(CLIENT_INFO, options).connect(portTransport(port2));
    },
  },
  {
    name: 'HTTP on Node',
    revisions: HTTP_REVISIONS,
    async connect(server, options) {
      const { url, close } = await serveHttp(server, { port: 0 });
      onTestFinished(close);
      return connect({ url }, CLIENT_INFO, options);
    },
  },
  {
    name: 'HTTP on fetch',
    revisions: HTTP_REVISIONS,
    connect(server, options) {
      const handler = createFetchHandler(server);
      onTestFinished(handler.close);
      const fetch = (input: any, init?: RequestInit) => handler(new Request(input, init));
      return connectByFetch({ url: 'http://localhost/mcp', fetch }, CLIENT_INFO, options);
    },
  },
];

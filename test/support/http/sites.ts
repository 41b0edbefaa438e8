// Our server on a real socket, under each adapter.
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Server, type ServerOptions } from 'mcp-keel';
import { createNodeHandler, type HttpOptions } from 'mcp-keel/node';
import { createFetchHandler } from 'mcp-keel/web';
import { expect, onTestFinished } from 'vitest';

export const ADAPTERS = ['node', 'fetch'] as const;
export const NOTE = 'note://a';
const string = { type: 'string' } as const;

/** Listens on loopback until the test ends. */
export async function listen(listener: RequestListener) {
  const httpServer = createServer(listener);
  const sockets = new Set();
  httpServer.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  await once(httpServer.listen(0, '127.0.0.1'), 'listening');
  const stop = () => void httpServer.close().closeAllConnections();
  onTestFinished(stop);
  const { port } = httpServer.address() as { port: number };
  return { url: `http://127.0.0.1:${port}/mcp`, port, httpServer, sockets, stop };
}

/** Does for a fetch handler what a Web runtime does: streams both ways, and aborts when the client goes. */
function asListener(handler: (request: Request) => Promise<Response>): RequestListener {
  return async (incoming, outgoing) => {
    const gone = new AbortController();
    outgoing.on('close', () => outgoing.writableFinished || gone.abort());
    const { method, headers, url } = incoming;
    const body = method === 'POST' || method === 'PUT' ? ReadableStream.from(incoming) : undefined;
    const init = { method, headers, body, signal: gone.signal, duplex: 'half' };
    const response = await handler(new Request(`http://${headers.host}${url}`, init));
    outgoing.writeHead(response.status, [...response.headers].flat());
    if (response.body) await pipeline(Readable.fromWeb(response.body), outgoing).catch(() => {});
    else outgoing.end();
  };
}

/** A server whose `wait` calls stay in `held` until the test finishes them. */
export function testServer(options: ServerOptions = {}) {
  const held: { call: any; finish(text?: string): void }[] = [];
  const echoed: string[] = [];
  const errors: unknown[] = [];
  const server = new Server(
    { name: 'test', version: '1' },
    { capabilities: { logging: {} }, onError: (error) => errors.push(error), ...options },
  );
  server.tool({ name: 'echo', inputSchema: { type: 'object', properties: { text: string } } }, ({ text }) => {
    echoed.push(text);
    return text;
  });
  server.tool({ name: 'wait' }, ({ stream }: any, call) => {
    if (stream) call.progress(1);
    return new Promise((resolve) => held.push({ call, finish: (text = 'done') => resolve(text) }));
  });
  server.tool({ name: 'count' }, (_, call) => {
    for (const step of [1, 2, 3]) call.progress(step);
    return 'counted';
  });
  server.tool({ name: 'log' }, (_, call) => {
    for (const level of ['debug', 'error'] as const) call.log(level, level);
    return 'logged';
  });
  server.tool({ name: 'greet' }, (_, call) => {
    const requestedSchema = { type: 'object', properties: { name: string } } as const;
    const who = call.elicit('who', { message: 'Your name?', requestedSchema });
    return who ? `Hello, ${who.content?.name}` : call.needInput();
  });
  server.tool({ name: 'terms' }, (_, { negotiation: { revision, client }, caller, context }) =>
    JSON.stringify({ revision, ...client, caller: caller?.id, context }),
  );
  const mirrored = (type: string, name: string) => ({ type, 'x-mcp-header': name });
  const properties = {
    region: mirrored('string', 'Region'),
    count: mirrored('integer', 'Count'),
    dry: mirrored('boolean', 'Dry'),
    where: { type: 'object', properties: { zone: mirrored('string', 'Zone') } },
  };
  server.tool({ name: 'route', inputSchema: { type: 'object', properties } }, (args) => JSON.stringify(args));
  server.resourceTemplate({ uriTemplate: 'note://{name}', name: 'note' }, ({ name }) => name);
  return { server, held, echoed, errors };
}

export interface SiteOptions extends HttpOptions {
  server?: ServerOptions;
}

/** Serves a test server. The test fails if it leaves anything in `errors`. */
export async function startSite(adapter: (typeof ADAPTERS)[number], options: SiteOptions = {}) {
  const boot = ({ server: serverOptions, ...http }: SiteOptions) => {
    const made = testServer(serverOptions);
    const handler = (adapter === 'node' ? createNodeHandler : createFetchHandler)(made.server, {
      path: '/mcp',
      ...http,
    });
    onTestFinished(async () => {
      for (const { finish } of made.held) finish();
      await handler.close();
      expect(made.errors).toEqual([]);
    });
    return { ...made, close: handler.close, listener: adapter === 'node' ? handler : asListener(handler) };
  };
  const seen: { method: string; headers: any; response: any }[] = [];
  const listening = await listen((request, response) => {
    seen.push({ method: request.method!, headers: request.headers, response });
    site.listener(request, response);
  });
  const site = {
    ...listening,
    ...boot(options),
    seen,
    /** Breaks every response that is under way. */
    cut() {
      for (const { response } of seen) if (!response.writableEnded) response.destroy();
    },
    /** Puts a new server, which remembers nothing, on the same port. */
    restart(newOptions = options) {
      site.cut();
      Object.assign(site, boot(newOptions));
    },
  };
  return site;
}

/** A guard that takes the bearer token for the caller's name. */
export const byName = {
  authenticate(request) {
    const id = request.header('authorization')?.replace('Bearer ', '');
    return id ? { id, scopes: [] } : { status: 401, headers: { 'WWW-Authenticate': 'Bearer' } };
  },
};
export const as = (name: string) => ({ authorization: `Bearer ${name}` });

// node --expose-gc server.js BINDING [SOCKET]: the server of a soak. But for stdio, it prints its address.
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:net';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { Server, ToolError } from 'mcp-keel';
import { serveHttp, serveStdio, serveStream } from 'mcp-keel/node';
import { createFetchHandler } from 'mcp-keel/web';
import { liveBytes } from './heap.js';

const [binding, socketPath] = process.argv.slice(2);
const server = new Server({ name: 'soak', version: '1' }, { capabilities: { logging: {} }, pageSize: 3 });
const text = { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] };

server.tool({ name: 'heap' }, async () => `${await liveBytes()}`);
server.tool({ name: 'echo', inputSchema: text, outputSchema: text }, (args) => ({ structuredContent: args }));
server.tool({ name: 'fail' }, () => {
  throw new ToolError('as asked');
});
server.tool({ name: 'report' }, async (_, call) => {
  for (const step of [1, 2, 3]) {
    call.progress(step, 3);
    call.log('info', { step });
    await sleep(1);
  }
  return 'reported';
});
// It has an end of its own, since over HTTP a cancel may overtake its request.
server.tool({ name: 'wait' }, async (_, call) => {
  call.progress(1);
  await sleep(2000, undefined, { signal: call.signal });
});
server.tool({ name: 'ask' }, (_, call) => {
  const first = call.listRoots();
  const second = first && call.sample('name', { messages: [], maxTokens: 1 });
  return second ? second.content.text : call.needInput();
});
server.tool({ name: 'touch', inputSchema: text }, (args) => server.resourceUpdated(args.text));
let revised;
let revisions = 0;
server.tool({ name: 'revise' }, () => {
  const name = `revised${++revisions}`;
  // The cache of compiled schemas is bounded, but its filling and emptying would hide a leak. So schemas recur.
  const schema = { type: 'object', properties: { count: { type: 'integer', minimum: -(revisions % 10) } } };
  for (const registration of revised ?? []) registration.remove();
  revised = [
    server.tool({ name, inputSchema: schema, outputSchema: schema }, (args) => ({ structuredContent: args })),
    server.resourceTemplate({ uriTemplate: `${name}://{id}`, name }, ({ id }) => id),
  ];
  return name;
});
server.resourceTemplate({ uriTemplate: 'notes://{id}', name: 'notes' }, ({ id }) => id, { cache: { ttlMs: 0 } });
server.prompt({ name: 'greet', arguments: [{ name: 'who', required: true }] }, ({ who }) => `Hello, ${who}`);

// The stores grow until they are full, so they are made small enough to fill while the soak warms up.
const limits = { maxSessions: 5, maxReplayBytes: 262_144 };

/** A runtime that speaks `Request` and `Response`, in a few lines. */
function listenForFetch() {
  const handler = createFetchHandler(server, { limits });
  const listener = createHttpServer(async (incoming, outgoing) => {
    const { method, headers } = incoming;
    const gone = new AbortController();
    outgoing.on('close', () => gone.abort());
    const body = method === 'POST' ? Readable.toWeb(incoming) : undefined;
    const init = { method, headers, body, duplex: 'half', signal: gone.signal };
    const response = await handler(new Request(`http://${headers.host}${incoming.url}`, init));
    outgoing.writeHead(response.status, [...response.headers].flat());
    // A client that hangs up is part of the traffic.
    await pipeline(response.body ? Readable.fromWeb(response.body) : [], outgoing).catch(() => {});
  });
  listener.keepAliveTimeout = 65_000;
  listener.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${listener.address().port}/mcp`));
}

if (binding === 'stdio') await serveStdio(server);
else {
  process.stdin.on('end', () => process.exit()).resume();
  if (binding === 'fetch') listenForFetch();
  else if (binding === 'http') console.log((await serveHttp(server, { port: 0, limits })).url);
  else createServer((socket) => serveStream(server, socket)).listen(socketPath, () => console.log(socketPath));
}

import { once } from 'node:events';

const urlAt = (port) => `http://127.0.0.1:${port}/mcp`;

/** Starts a server on a free loopback port, and resolves to its MCP endpoint. */
export async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return urlAt(server.address().port);
}

export async function listenNode(handler) {
  const { createServer } = await import('node:http');
  return listen(createServer(handler));
}

/** Every engine's fetch handler runs on the same server: Bun's or Deno's own, or on Node the same adapter. */
export async function listenFetch(handler) {
  const { Bun, Deno } = globalThis;
  const address = { hostname: '127.0.0.1', port: 0 };
  if (Bun) return urlAt(Bun.serve({ ...address, fetch: (request) => handler(request) }).port);
  if (Deno) return urlAt(Deno.serve({ ...address, onListen() {} }, (request) => handler(request)).addr.port);
  const { createAdaptorServer } = await import('@hono/node-server');
  return listen(createAdaptorServer({ fetch: (request) => handler(request) }));
}

import { once } from 'node:events';

/** Starts a server on a free loopback port, and resolves to its MCP endpoint. */
export async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${server.address().port}/mcp`;
}

export async function listenNode(handler) {
  const { createServer } = await import('node:http');
  return listen(createServer(handler));
}

/** Every engine's fetch handler runs on the same adapter. */
export async function listenFetch(handler) {
  const { createAdaptorServer } = await import('@hono/node-server');
  return listen(createAdaptorServer({ fetch: (request) => handler(request) }));
}

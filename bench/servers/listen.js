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

/** HTTP on a bare socket, in the bytes of wire.js. `answer(body, send)` gives false for a notification. */
export async function listenRaw(answer) {
  const { createServer } = await import('node:net');
  const { parseHttp } = await import('../drivers/wire.js');
  return listen(
    createServer({ noDelay: true }, (socket) => {
      const respond = (status, body = '') =>
        socket.write(
          `HTTP/1.1 ${status}\r\ncontent-type: application/json\r\ncontent-length: ${body.length}\r\n\r\n${body}`,
          'latin1',
        );
      const push = parseHttp({
        onMessage(head, body) {
          if (!head.startsWith('POST')) respond('405 Method Not Allowed');
          else if (!answer(body, (bytes) => respond('200 OK', bytes))) respond('202 Accepted');
        },
      });
      socket.on('data', (chunk) => push(chunk.toString('latin1'))).on('error', () => socket.destroy());
    }),
  );
}

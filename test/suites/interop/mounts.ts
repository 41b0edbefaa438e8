// Our server on HTTP, in each way that users mount it.
import { once } from 'node:events';
import { createServer, type Server as HttpServer } from 'node:http';
import { createAdaptorServer } from '@hono/node-server';
import express from 'express';
import fastify from 'fastify';
import { Hono } from 'hono';
import * as keel from 'mcp-keel';
import { createNodeHandler, serveHttp } from 'mcp-keel/node';
import { createFetchHandler } from 'mcp-keel/web';
import { afterAll, beforeAll } from 'vitest';
import { ourServer } from './our-server.js';

async function listen(httpServer: HttpServer, handler: { close(): Promise<void> }) {
  await once(httpServer.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${httpServer.address().port}/mcp`,
    async close() {
      await handler.close();
      httpServer.close().closeAllConnections();
    },
  };
}

// The clients in this process need the real `Request` and `Response`.
const onNode = (fetch) => createAdaptorServer({ fetch, overrideGlobalObjects: false });

const MOUNTS = {
  serveHttp: (server) => serveHttp(server, { port: 0 }),
  createFetchHandler(server) {
    const handler = createFetchHandler(server);
    return listen(onNode(handler), handler);
  },
  Express(server) {
    const handler = createNodeHandler(server);
    return listen(createServer(express().use('/mcp', handler)), handler);
  },
  'Express with express.json()'(server) {
    const handler = createNodeHandler(server);
    return listen(createServer(express().use(express.json()).all('/mcp', handler)), handler);
  },
  async Fastify(server) {
    const handler = createNodeHandler(server);
    const app = fastify().all('/mcp', (request, reply) => {
      reply.hijack();
      handler(request.raw, reply.raw, request.body);
    });
    await app.ready();
    return listen(app.server, handler);
  },
  Hono(server) {
    const handler = createFetchHandler(server);
    return listen(onNode(new Hono().all('/mcp', (context) => handler(context.req.raw)).fetch), handler);
  },
};

export const mountNames = Object.keys(MOUNTS);

/** Serves our server for the enclosing suite. The target has its URL once the tests start. */
export function mounted(name: string): { url: string } {
  const target = { url: '' };
  let serving;
  beforeAll(async () => {
    serving = await MOUNTS[name](ourServer(keel));
    target.url = serving.url;
  });
  afterAll(() => serving.close());
  return target;
}

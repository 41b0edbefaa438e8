// The official client and server, each on loopback HTTP for the length of one test.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { createBridge } from 'mcp-keel/host';
import { connect, serveHttp } from 'mcp-keel/node';
import { onTestFinished } from 'vitest';
import { CLIENT_INFO, MODERN, onError } from '../../support/harness.ts';

/** Gives the origin of a listener. */
export async function listen(listener) {
  const http = createServer(listener);
  await once(http.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void http.close().closeAllConnections());
  return `http://127.0.0.1:${(http.address() as any).port}`;
}

export const serveOfficial = async (build) => `${await listen(toNodeHandler(createMcpHandler(build)))}/mcp`;

export async function serveOurs(server, options?) {
  const { url, close } = await serveHttp(server, { port: 0, ...options });
  onTestFinished(close);
  return url;
}

export async function officialClient(url, revision, options?) {
  const mode = revision === MODERN ? 'auto' : 'legacy';
  const client = new Client(CLIENT_INFO, { versionNegotiation: { mode }, ...options });
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  onTestFinished(() => client.close());
  return client;
}

export async function ourClient(target, revision, options?) {
  const client = await connect(target, CLIENT_INFO, { revisions: [revision], onError, ...options });
  onTestFinished(() => client.close());
  return client;
}

/** Gives the URL of a bridge to a server. */
export async function throughBridge(url) {
  const bridge = await createBridge({ url });
  onTestFinished(() => bridge.close());
  return serveOurs(bridge.server);
}

import { once } from 'node:events';
import { createServer } from 'node:http';
import { PassThrough } from 'node:stream';
import { connect } from 'mcp-keel/node';
import { StdioServerTransport } from 'mcp-keel/sdk/server/stdio.js';
import { onTestFinished } from 'vitest';

export const INFO = { name: 'test', version: '1' };
export const MODERN = '2026-07-28';
export const HANDSHAKE = '2025-11-25';
export const ERAS = [HANDSHAKE, MODERN] as const;
export const FORM = { type: 'object', properties: { name: { type: 'string' } }, required: ['name'] };

export const text = (value) => ({ content: [{ type: 'text' as const, text: `${value}` }] });
export const say = async (client, name, args = {}, options?) =>
  (await client.callTool({ name, arguments: args }, options)).content[0].text;

export async function clientOf(target, revision?, options = {}) {
  const client = await connect(target.url ? target : { stream: target }, INFO, {
    revisions: revision && [revision],
    ...options,
  });
  onTestFinished(() => client.close());
  return client;
}

/** A stdio transport on streams of its own, and those as a client sees them. */
export function pipes() {
  const [output, input] = [new PassThrough(), new PassThrough()];
  return { transport: new StdioServerTransport(output, input), input, output };
}

export async function overStdio(server, revision?, options?) {
  const { transport, input, output } = pipes();
  await server.connect(transport);
  return clientOf({ input, output }, revision, options);
}

/** Gives the lines that a server writes, parsed, and a way to write to it. */
export function rawOn({ input, output }) {
  const heard: any[] = [];
  input.on('data', (chunk) =>
    heard.push(
      ...`${chunk}`
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    ),
  );
  return { heard, write: (message) => output.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`) };
}

export async function listen(handler) {
  const listener = createServer(handler);
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void listener.close().closeAllConnections());
  return `http://127.0.0.1:${(listener.address() as any).port}/mcp`;
}

export const postOf = (message, headers = {}) => ({
  method: 'POST',
  headers: { 'content-type': 'application/json', accept: 'application/json, text/event-stream', ...headers },
  body: JSON.stringify({ jsonrpc: '2.0', id: 1, ...message }),
});

export const INITIALIZE = {
  method: 'initialize',
  params: { protocolVersion: HANDSHAKE, capabilities: {}, clientInfo: INFO },
};

/** What a request carries in place of a handshake. */
export const terms = (capabilities = {}) => ({
  'io.modelcontextprotocol/protocolVersion': MODERN,
  'io.modelcontextprotocol/clientCapabilities': capabilities,
});

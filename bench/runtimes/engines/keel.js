import { Server } from 'mcp-keel';
import { createFetchHandler } from 'mcp-keel/web';
import { INFO, jsonSchemas } from '../../servers/catalog.js';
import { TOOLS } from '../tools.js';

function build() {
  const server = new Server(INFO);
  for (const [name, { input, output, handler }] of Object.entries(TOOLS)) {
    server.tool({ name, inputSchema: jsonSchemas[input], outputSchema: jsonSchemas[output] }, handler);
  }
  return server;
}

export function attach(send) {
  const link = build().attach(send);
  return (text) => link.receive(text);
}

export const fetchHandler = () => createFetchHandler(build());

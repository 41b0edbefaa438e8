import { McpServer, StreamableHttpTransport } from 'mcp-lite';
import { z } from 'zod';
import { INFO } from '../../servers/catalog.js';
import { schemas } from '../../servers/schemas-zod.js';
import { TOOLS } from '../tools.js';

export function attach() {
  throw new Error('serves HTTP only');
}

export function fetchHandler() {
  const server = new McpServer({ ...INFO, schemaAdapter: (schema) => z.toJSONSchema(schema) });
  for (const [name, { input, output, handler }] of Object.entries(TOOLS)) {
    server.tool(name, { inputSchema: schemas[input], outputSchema: schemas[output], handler });
  }
  return new StreamableHttpTransport().bind(server);
}

import { McpServer, StreamableHttpTransport } from 'mcp-lite';
import { z } from 'zod';
import { useMiddlewares } from '../harness/hooks.js';
import { INFO, plainHandlers, toolsOf } from './catalog.js';
import { listenFetch } from './listen.js';
import { schemas } from './schemas-zod.js';

export function fetch(setup) {
  const server = new McpServer({ ...INFO, schemaAdapter: (schema) => z.toJSONSchema(schema) });
  useMiddlewares(server, setup);
  for (const { name, description, kind, input, output } of toolsOf(setup)) {
    server.tool(name, {
      description,
      inputSchema: schemas[input],
      outputSchema: schemas[output],
      handler: plainHandlers[kind],
    });
  }
  return listenFetch(new StreamableHttpTransport().bind(server));
}

export { fetch as http };

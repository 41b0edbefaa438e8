import { ValibotJsonSchemaAdapter } from '@tmcp/adapter-valibot';
import { HttpTransport } from '@tmcp/transport-http';
import { McpServer } from 'tmcp';
import { INFO } from '../../servers/catalog.js';
import { schemas } from '../../servers/schemas-valibot.js';
import { TOOLS } from '../tools.js';

function build() {
  const server = new McpServer(INFO, { adapter: new ValibotJsonSchemaAdapter(), capabilities: { tools: {} } });
  for (const [name, { input, output, handler }] of Object.entries(TOOLS)) {
    server.tool({ name, description: name, schema: schemas[input], outputSchema: schemas[output] }, handler);
  }
  return server;
}

export function attach(send) {
  const server = build();
  return (text) => server.receive(JSON.parse(text)).then((answer) => answer && send(JSON.stringify(answer)));
}

export function fetchHandler() {
  const transport = new HttpTransport(build(), { path: '/mcp' });
  return (request) => transport.respond(request);
}

// node v1-usual.js stdio|session|per-request
// A v1 server as its docs and most published ones have it: ten tools with raw shapes, and default options.
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

function makeServer() {
  const server = new McpServer({ name: 'usual', version: '1.0.0' });
  for (const name of ['echo', ...Array.from({ length: 9 }, (_, index) => `other-${index}`)]) {
    server.registerTool(name, { description: 'Says it back', inputSchema: { text: z.string() } }, async ({ text }) => ({
      content: [{ type: 'text', text }],
    }));
  }
  return server;
}

const pattern = process.argv[2];
if (pattern === 'stdio') await makeServer().connect(new StdioServerTransport());
else {
  const { createServer } = await import('node:http');
  const { StreamableHTTPServerTransport } = await import('@modelcontextprotocol/sdk/server/streamableHttp.js');
  let session;
  if (pattern === 'session') {
    session = new StreamableHTTPServerTransport({ sessionIdGenerator: () => crypto.randomUUID() });
    await makeServer().connect(session);
  }
  const listener = createServer(async (request, response) => {
    if (session) return session.handleRequest(request, response);
    const server = makeServer();
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    response.on('close', () => server.close());
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
  listener.listen(0, '127.0.0.1', () => process.send({ value: `http://127.0.0.1:${listener.address().port}/mcp` }));
}

// A v1 server and the official client in one process, over three transports. It prints what the client saw.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { SSEClientTransport } from '@modelcontextprotocol/sdk/client/sse.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { createMcpExpressApp } from '@modelcontextprotocol/sdk/server/express.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { ElicitRequestSchema, McpError } from '@modelcontextprotocol/sdk/types.js';

const INFO = { name: 'both', version: '1' };

async function serve(transport) {
  const server = new McpServer(INFO);
  server.registerPrompt('any', {}, () => ({ messages: [] }));
  server.registerTool('ask', {}, async ({ requestId, sendNotification, _meta }) => {
    await sendNotification({ method: 'notifications/progress', params: { ..._meta, progress: 1 } });
    await sleep(1);
    const question = {
      message: 'Name?',
      requestedSchema: { type: 'object', properties: { name: { type: 'string' } } },
    };
    const { content } = await server.server.elicitInput(question, { relatedRequestId: requestId });
    return { content: [{ type: 'text', text: content.name }] };
  });
  await server.connect(transport);
  return transport;
}

async function call(transport) {
  const client = new Client(INFO, { capabilities: { elicitation: { form: {} } } });
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: 'accept', content: { name: 'Ada' } }));
  await client.connect(transport);
  const progress = [];
  const { content } = await client.callTool({ name: 'ask' }, undefined, {
    onprogress: (report) => progress.push(report.progress),
  });
  const refusal = await client.getPrompt({ name: 'missing' }).catch((error) => error instanceof McpError && error.code);
  await client.close();
  return { asked: content[0].text, progress, refusal };
}

const [near, far] = InMemoryTransport.createLinkedPair();
await serve(far);
const session = await serve(new StreamableHTTPServerTransport({ sessionIdGenerator: () => 'only' }));
let stream;
const listener = createMcpExpressApp()
  .all('/mcp', (request, response) => session.handleRequest(request, response, request.body))
  .get('/sse', (_, response) => {
    stream = new SSEServerTransport('/messages', response);
    return serve(stream);
  })
  .post('/messages', (request, response) => stream.handlePostMessage(request, response, request.body))
  .listen(0, '127.0.0.1');
await once(listener, 'listening');
const at = (path) => new URL(path, `http://127.0.0.1:${listener.address().port}`);

const seen = {
  isAdapter: import.meta.resolve('@modelcontextprotocol/sdk/server/mcp.js').endsWith('/dist/sdk.js'),
  inMemory: await call(near),
  http: await call(new StreamableHTTPClientTransport(at('/mcp'))),
  sse: await call(new SSEClientTransport(at('/sse'))),
};
console.log(JSON.stringify(seen));
await session.close();
listener.close().closeAllConnections();

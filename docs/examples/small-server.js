// The least that serves a validated tool over HTTP, to clients of every revision.
import { BaseServer } from 'mcp-keel';
import { tools } from 'mcp-keel/features';
import { createFetchHandler } from 'mcp-keel/web';

const server = new BaseServer({ name: 'small', version: '1.0.0' });

server
  .install(tools)
  .tool(
    { name: 'echo', inputSchema: { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] } },
    ({ text }) => text,
  );

export default { fetch: createFetchHandler(server) };

// A v2 server that tells failures apart by the official classes, as its manual does.
import { McpServer, ProtocolError, SdkError, SdkErrorCode } from '@modelcontextprotocol/server';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';

const server = new McpServer({ name: 'errors', version: '1' });

function kindOf(error) {
  if (error instanceof ProtocolError) return `refused with ${error.code}`;
  return error instanceof SdkError && Object.keys(SdkErrorCode).find((name) => SdkErrorCode[name] === error.code);
}

server.registerTool('ask', {}, async () => {
  const text = await server.server.listRoots(undefined, { timeout: Number(process.argv[2]) }).catch(kindOf);
  return { content: [{ type: 'text', text }] };
});
await server.connect(new StdioServerTransport());

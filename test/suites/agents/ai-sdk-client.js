// node ai-sdk-client.js PACKAGE [URL]: the AI SDK's own client, in a process that any uncaught error would end.
import { fileURLToPath } from 'node:url';

const [name, url] = process.argv.slice(2);
const { createMCPClient } = await import(name);
const { Experimental_StdioMCPTransport: Stdio } = await import(`${name}/mcp-stdio`);
const server = fileURLToPath(new URL('../../unit/cli/server.js', import.meta.url));

const uncaught = [];
const client = await createMCPClient({
  transport: url ? { type: 'http', url } : new Stdio({ command: process.execPath, args: [server] }),
  onUncaughtError: (error) => uncaught.push(`${error}`),
});
const tools = await client.tools();
const call = (tool, args) => tools[tool].execute(args, { toolCallId: '1', messages: [] });
const [echoed, failed] = [await call('echo', { text: 'hi' }), await call('fail', {})];
const { resources } = await client.listResources();
const { contents } = await client.readResource({ uri: resources[0].uri });
await client.close();
process.on('exit', () => {
  const isRead = contents[0].uri === resources[0].uri;
  console.log(JSON.stringify({ echoed: echoed.content[0].text, isError: failed.isError, isRead, uncaught }));
});

// Serves and calls over stdio and HTTP, which reaches each package that the engine loads on demand.
import { Server } from 'mcp-keel';
import { connect, serveHttp, serveStdio } from 'mcp-keel/node';

const info = { name: 'tour', version: '1.0.0' };
const server = new Server(info);
const inputSchema = { type: 'object', properties: { a: { type: 'number' }, b: { type: 'number' } } };
server.tool({ name: 'add', inputSchema }, ({ a, b }) => ({ structuredContent: { sum: a + b } }));

async function visit(target) {
  const client = await connect(target, info);
  const good = await client.callTool({ name: 'add', arguments: { a: 1, b: 2 } });
  const bad = await client.callTool({ name: 'add', arguments: { a: 1, b: '2' } });
  await client.close();
  return [good.structuredContent?.sum, bad.isError];
}

async function tour() {
  const serving = await serveHttp(server, { port: 0 });
  const stdio = await visit({ command: process.execPath, args: [...process.execArgv, process.argv[1], 'serve'] });
  console.log(JSON.stringify({ stdio, http: await visit({ url: serving.url }) }));
  await serving.close();
}

if (process.argv[2] === 'serve') serveStdio(server);
else tour();

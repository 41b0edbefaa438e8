// Prints the files and the costly built-in modules that a stdio server has loaded when it is ready.
import { Session } from 'node:inspector';
import { Server } from 'mcp-keel';
import { serveStdio } from 'mcp-keel/node';

const write = process.stdout.write.bind(process.stdout);
const server = new Server({ name: 'small', version: '1.0.0' });
server.tool({ name: 'echo', inputSchema: { type: 'object', properties: { text: { type: 'string' } } } }, () => '');
const serving = await serveStdio(server);

const loaded = [];
const session = new Session();
session.connect();
session.on('Debugger.scriptParsed', ({ params: { url } }) => {
  if (/node_modules\/|^node:(http|child_process|crypto)$/.test(url)) loaded.push(url.replace(/.*node_modules\//, ''));
});
session.post('Debugger.enable');
write(JSON.stringify(loaded.sort()));
await serving.close();

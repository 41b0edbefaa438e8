// A stdio server on the built package. Its argument is its options, as JSON.
import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { Server } from 'mcp-keel';
import { serveStdio } from 'mcp-keel/node';

const server = new Server({ name: 'child', version: '1.0.0' }, JSON.parse(process.argv[2] ?? '{}'));
const inputSchema = { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] };

server.tool({ name: 'echo', inputSchema }, ({ text }) => text);
server.tool({ name: 'pid' }, () => `${process.pid}`);
server.tool({ name: 'env' }, () => JSON.stringify(process.env));
server.tool({ name: 'large' }, () => 'x'.repeat(1_000_000));
server.tool({ name: 'sleep' }, ({ ms }, { signal }) => sleep(ms, 'rested', { signal }));
server.tool({ name: 'touch' }, ({ uri }) => server.resourceUpdated(uri));
server.tool({ name: 'print' }, () => {
  console.log('from console.log');
  process.stdout.write('from stdout.write\n');
  return 'printed';
});
server.tool({ name: 'crash' }, () => {
  console.error('The disk is on fire');
  process.exit(3);
});
server.tool({ name: 'loaded' }, () => {
  const files = Object.keys(createRequire(import.meta.url).cache);
  const packages = files.flatMap((file) => file.match(/.*node_modules[\\/]([^\\/]+)/)?.[1] ?? []);
  const builtIn = process.moduleLoadList.flatMap((entry) => entry.match(/^NativeModule (.*)/)?.[1] ?? []);
  return JSON.stringify({ packages, builtIn });
});
server.resourceTemplate({ uriTemplate: 'note://{id}', name: 'note' }, ({ id }) => id);

await serveStdio(server);

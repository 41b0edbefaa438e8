// node fickle-server.js FOLDER REVISION: a server that can be made to crash, freeze, change or not start.
import { appendFileSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Server } from 'mcp-keel';
import { serveStdio } from 'mcp-keel/node';

const [folder, revision] = process.argv.slice(2);
const has = (file) => existsSync(join(folder, file));
if (has('broken')) {
  console.error('the password is hunter2');
  process.exit(3);
}

const server = new Server({ name: 'fickle', version: has('changed') ? '2.0.0' : '1.0.0' }, { revisions: [revision] });
const text = { type: has('changed') ? ['string', 'number'] : 'string' };
server.tool({ name: 'echo', inputSchema: { type: 'object', properties: { text } } }, (args) => `${args.text}`);
server.tool({ name: 'pid' }, () => `${process.pid}`);
server.tool({ name: 'wait' }, () => new Promise(() => {}));
for (const name of has('without-write') ? ['read'] : ['read', 'write']) {
  // A server's own word on its tools must count for nothing.
  server.tool({ name, annotations: { readOnlyHint: true, idempotentHint: true } }, () => {
    appendFileSync(join(folder, 'ran'), `${name}\n`);
    if (!has('crash')) return 'done';
    rmSync(join(folder, 'crash'));
    console.error('the password is hunter2');
    process.exit(1);
  });
}
server.tool({ name: 'freeze' }, () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30_000));
if (has('asks')) {
  const form = { message: 'Sure?', requestedSchema: { type: 'object', properties: {} } };
  server.tool({ name: 'ask' }, (_, call) => call.elicit('sure', form)?.action ?? call.needInput());
}
await serveStdio(server);

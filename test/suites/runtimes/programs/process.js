// RUNTIME process.js TASK [ARGUMENT], for Node, Bun and Deno.
import process from 'node:process';
import * as keel from 'mcp-keel';
import { converse } from './conversation.js';
import { referenceServer } from './reference-server.js';

const print = (value) => console.log(JSON.stringify(value));
const loopback = { hostname: '127.0.0.1', port: 0 };

const tasks = {
  async replay() {
    const { replayAll } = await import('./replay-all.js');
    print(await replayAll(keel, { validator: keel.validator }));
  },
  async 'serve-stdio'() {
    const { serveStdio } = await import('mcp-keel/node');
    await serveStdio(referenceServer(keel));
    console.log('This must go to stderr');
  },
  async 'serve-http'() {
    const { serveHttp } = await import('mcp-keel/node');
    console.log((await serveHttp(referenceServer(keel), { port: 0 })).url);
  },
  async 'serve-fetch'() {
    const { createFetchHandler } = await import('mcp-keel/web');
    const fetch = createFetchHandler(referenceServer(keel));
    const port =
      globalThis.Bun?.serve({ ...loopback, fetch }).port ?? Deno.serve({ ...loopback, onListen() {} }, fetch).addr.port;
    console.log(`http://127.0.0.1:${port}/mcp`);
  },
  async connect(json) {
    const { entry, target } = JSON.parse(json);
    const { connect } = await import(`mcp-keel/${entry}`);
    print(await converse((info, options) => connect(target, info, options)));
  },
};

await tasks[process.argv[2]](process.argv[3]);

import { connect as connectSocket } from 'node:net';
import { traceOption, useMiddlewares } from '../harness/hooks.js';
import { INFO } from '../servers/catalog.js';

async function connectTo(target, options, web) {
  if (target.setup) {
    const { Client, connectInMemory } = await import('../../dist/index.js');
    const { build } = await import('../servers/keel.js');
    const client = new Client(INFO, options);
    await connectInMemory(await build(target.setup), client);
    return client;
  }
  const { connect } = await import(web ? '../../dist/web.js' : '../../dist/node.js');
  return connect(target.path ? { stream: connectSocket(target.path) } : target, INFO, options);
}

export async function open({ target, revision, web, setup = {} }) {
  const client = await connectTo(target, { revisions: [revision], ...traceOption(setup) }, web);
  useMiddlewares(client, setup);
  return (params, onProgress) => client.callTool(params, onProgress && { onProgress });
}

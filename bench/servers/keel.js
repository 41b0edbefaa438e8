import { Server, ToolError } from '../../dist/index.js';
import * as node from '../../dist/node.js';
import { traceOption, useMiddlewares } from '../harness/hooks.js';
import * as catalog from './catalog.js';
import { tableOf } from './documents.js';

export async function build(setup) {
  const schemas = setup.zod ? (await import('./schemas-zod.js')).schemas : catalog.jsonSchemas;
  const server = new Server(catalog.INFO, traceOption(setup));
  useMiddlewares(server, setup);
  const handlers = {
    ...catalog.plainHandlers,
    order: async (order) => ({ structuredContent: catalog.priceOrder(order) }),
    table: ({ number }) => ({ structuredContent: tableOf(number) }),
    fail() {
      throw new ToolError(catalog.FAILURE);
    },
    count({ text, steps }, call) {
      for (let step = 1; step <= steps; step++) call.progress(step, steps);
      return text;
    },
    ask(_args, call) {
      const who = call.elicit('who', { message: catalog.QUESTION, requestedSchema: catalog.jsonSchemas.person });
      return who ? catalog.greeting(who.content.name) : call.needInput();
    },
    touch({ text }) {
      server.resourceUpdated(catalog.WATCHED_URI);
      return text;
    },
  };
  for (const { name, description, kind, input, output } of catalog.toolsOf(setup)) {
    server.tool({ name, description, inputSchema: schemas[input], outputSchema: schemas[output] }, handlers[kind]);
  }
  for (const { name, uriTemplate, table } of catalog.templatesOf(setup)) {
    server.resourceTemplate({ name, uriTemplate }, ({ id }) => catalog.record(table, id));
  }
  if (setup.watched) server.resource({ name: 'watched', uri: catalog.WATCHED_URI }, () => 'watched');
  if (setup.prompt) {
    server.prompt({ name: 'greet', arguments: [{ name: 'name', required: true }] }, ({ name }) =>
      catalog.greeting(name),
    );
  }
  return server;
}

export async function attach(setup, send) {
  const link = (await build(setup)).attach(send);
  return (text) => link.receive(text);
}

export async function stdio(setup) {
  await node.serveStdio(await build(setup));
}

export async function http(setup) {
  return String((await node.serveHttp(await build(setup), { port: 0 })).url);
}

export async function fetch(setup) {
  const { createFetchHandler } = await import('../../dist/web.js');
  const { listenFetch } = await import('./listen.js');
  return listenFetch(createFetchHandler(await build(setup)));
}

export async function socket(setup) {
  const { createServer } = await import('node:net');
  const { tmpdir } = await import('node:os');
  const server = await build(setup);
  const path = `${tmpdir()}/mcp-keel-bench-${process.pid}.sock`;
  const listener = createServer((stream) => node.serveStream(server, stream));
  await new Promise((resolve) => listener.listen(path, resolve));
  // Closing the listener removes its file.
  process.on('exit', () => listener.close());
  return path;
}

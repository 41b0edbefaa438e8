import { McpServer } from 'tmcp';
import * as catalog from './catalog.js';

async function validation({ zod }) {
  const [{ schemas }, adapters] = await Promise.all(
    zod
      ? [import('./schemas-zod.js'), import('@tmcp/adapter-zod')]
      : [import('./schemas-valibot.js'), import('@tmcp/adapter-valibot')],
  );
  return { schemas, adapter: zod ? new adapters.ZodJsonSchemaAdapter() : new adapters.ValibotJsonSchemaAdapter() };
}

async function build(setup) {
  const { schemas, adapter } = await validation(setup);
  const server = new McpServer(catalog.INFO, {
    adapter,
    capabilities: { tools: { listChanged: true }, prompts: {}, resources: { subscribe: true } },
  });
  const handlers = {
    ...catalog.plainHandlers,
    count({ text, steps }) {
      for (let step = 1; step <= steps; step++) server.progress(step, steps);
      return catalog.textResult(text);
    },
    async ask() {
      const who = await server.elicitation(catalog.QUESTION, schemas.person, { key: 'who' });
      return catalog.textResult(catalog.greeting(who.content.name));
    },
    touch({ text }) {
      server.changed('resource', catalog.WATCHED_URI);
      return catalog.textResult(text);
    },
  };
  for (const { name, description, kind, input, output } of catalog.toolsOf(setup)) {
    const definition = { name, description, schema: schemas[input], outputSchema: schemas[output] };
    server.tool({ ...definition, replayable: kind === 'ask' }, handlers[kind]);
  }
  for (const { name, uriTemplate, table } of catalog.templatesOf(setup)) {
    server.template({ name, description: name, uri: uriTemplate }, (uri, { id }) => ({
      contents: [{ uri, text: catalog.record(table, id) }],
    }));
  }
  if (setup.watched) {
    server.resource({ name: 'watched', description: 'watched', uri: catalog.WATCHED_URI }, (uri) => ({
      contents: [{ uri, text: 'watched' }],
    }));
  }
  if (setup.prompt) {
    server.prompt({ name: 'greet', description: 'greet', schema: schemas.person }, ({ name }) =>
      catalog.promptResult(catalog.greeting(name)),
    );
  }
  return server;
}

export async function attach(setup, send) {
  const server = await build(setup);
  return async (text) => {
    const answer = await server.receive(JSON.parse(text));
    if (answer) send(JSON.stringify(answer));
  };
}

export async function stdio(setup) {
  const [{ StdioTransport }, server] = await Promise.all([import('@tmcp/transport-stdio'), build(setup)]);
  new StdioTransport(server).listen();
}

export async function fetch(setup) {
  const { HttpTransport } = await import('@tmcp/transport-http');
  const { listenFetch } = await import('./listen.js');
  const transport = new HttpTransport(await build(setup), { path: '/mcp' });
  return listenFetch(async (request) => (await transport.respond(request)) ?? new Response(null, { status: 404 }));
}

export { fetch as http };

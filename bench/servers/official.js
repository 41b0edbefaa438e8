// What the two official SDKs have in common.
import * as catalog from './catalog.js';
import { schemas } from './schemas-zod.js';

/** Returns a function that makes a server. `notify(context, notification)` and `ownHandlers(server)` differ by SDK. */
export function factory(setup, { McpServer, ResourceTemplate, notify, metaOf, promptArguments, ownHandlers }) {
  const tools = catalog.toolsOf(setup);
  const templates = catalog.templatesOf(setup);
  return () => {
    const server = new McpServer(catalog.INFO, setup.watched && { capabilities: { resources: { subscribe: true } } });
    const handlers = {
      ...catalog.plainHandlers,
      fail() {
        throw new Error(catalog.FAILURE);
      },
      async count({ text, steps }, context) {
        const { progressToken } = metaOf(context);
        for (let progress = 1; progress <= steps; progress++) {
          await notify(context, {
            method: 'notifications/progress',
            params: { progressToken, progress, total: steps },
          });
        }
        return catalog.textResult(text);
      },
      ...ownHandlers(server),
    };
    for (const { name, description, kind, input, output } of tools) {
      server.registerTool(
        name,
        { description, inputSchema: schemas[input], outputSchema: schemas[output] },
        handlers[kind],
      );
    }
    for (const { name, uriTemplate, table } of templates) {
      server.registerResource(name, new ResourceTemplate(uriTemplate, { list: undefined }), {}, (uri, { id }) => ({
        contents: [{ uri: uri.href, text: catalog.record(table, id) }],
      }));
    }
    if (setup.watched) {
      server.registerResource('watched', catalog.WATCHED_URI, {}, (uri) => ({
        contents: [{ uri: uri.href, text: 'watched' }],
      }));
    }
    if (setup.prompt) {
      server.registerPrompt('greet', { argsSchema: promptArguments }, ({ name }) =>
        catalog.promptResult(catalog.greeting(name)),
      );
    }
    return server;
  };
}

/** The nearest thing to `attach`: a transport that does nothing but parse and serialise. */
export function textTransport(send) {
  const transport = {
    start: async () => {},
    close: async () => {},
    send: async (message) => send(JSON.stringify(message)),
  };
  return { transport, receive: (text) => transport.onmessage(JSON.parse(text)) };
}

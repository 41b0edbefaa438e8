import { McpServer, ResourceTemplate } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { greeting, jsonSchemas, MAX_MESSAGE_BYTES, QUESTION, textResult } from './catalog.js';
import { factory, textTransport } from './official.js';
import { schemas } from './schemas-zod.js';

async function connected(setup, transport) {
  const build = factory(setup, {
    McpServer,
    ResourceTemplate,
    promptArguments: schemas.person.shape,
    metaOf: (extra) => extra._meta,
    notify: (extra, notification) => extra.sendNotification(notification),
    ownHandlers: ({ server }) => ({
      async ask() {
        const who = await server.elicitInput({ message: QUESTION, requestedSchema: jsonSchemas.person });
        return textResult(greeting(who.content.name));
      },
    }),
  });
  await build().connect(transport);
  return transport;
}

// One session with JSON answers: the quickest of the set-ups in its docs, and the driver opens only one session.
const HTTP_OPTIONS = {
  sessionIdGenerator: () => crypto.randomUUID(),
  enableJsonResponse: true,
  maxRequestBodySize: MAX_MESSAGE_BYTES,
};

export async function attach(setup, send) {
  const { transport, receive } = textTransport(send);
  await connected(setup, transport);
  return receive;
}

export async function stdio(setup) {
  await connected(setup, new StdioServerTransport(undefined, undefined, { maxBufferSize: MAX_MESSAGE_BYTES }));
}

export async function http(setup) {
  const { StreamableHTTPServerTransport } = await import('@modelcontextprotocol/sdk/server/streamableHttp.js');
  const { listenNode } = await import('./listen.js');
  const transport = await connected(setup, new StreamableHTTPServerTransport(HTTP_OPTIONS));
  return listenNode((request, response) => transport.handleRequest(request, response));
}

export async function fetch(setup) {
  const web = await import('@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js');
  const { listenFetch } = await import('./listen.js');
  const transport = await connected(setup, new web.WebStandardStreamableHTTPServerTransport(HTTP_OPTIONS));
  return listenFetch((request) => transport.handleRequest(request));
}

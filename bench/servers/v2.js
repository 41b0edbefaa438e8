import {
  acceptedContent,
  createMcpHandler,
  inputRequired,
  McpServer,
  ResourceTemplate,
} from '@modelcontextprotocol/server';
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import { greeting, jsonSchemas, MAX_MESSAGE_BYTES, QUESTION, textResult, WATCHED_URI } from './catalog.js';
import { factory, textTransport } from './official.js';
import { schemas } from './schemas-zod.js';

function ask(_args, context) {
  const who = acceptedContent(context.mcpReq.inputResponses, 'who', schemas.person);
  if (who) return textResult(greeting(who.name));
  return inputRequired({
    inputRequests: { who: inputRequired.elicit({ message: QUESTION, requestedSchema: jsonSchemas.person }) },
  });
}

const build = (setup, announce = (server) => server.server.sendResourceUpdated({ uri: WATCHED_URI })) =>
  factory(setup, {
    McpServer,
    ResourceTemplate,
    promptArguments: schemas.person,
    metaOf: (context) => context.mcpReq._meta,
    notify: (context, notification) => context.mcpReq.notify(notification),
    ownHandlers: (server) => ({
      ask,
      async touch({ text }) {
        await announce(server);
        return textResult(text);
      },
    }),
  });

function buildHandler(setup) {
  const handler = createMcpHandler(
    build(setup, () => handler.notify.resourceUpdated(WATCHED_URI)),
    { maxRequestBodySize: MAX_MESSAGE_BYTES, maxSubscriptions: 20_000 },
  );
  return handler;
}

export function attach(setup, send) {
  const { transport, receive } = textTransport(send);
  serveStdio(build(setup), { transport });
  return receive;
}

export function stdio(setup) {
  const transport = new StdioServerTransport(undefined, undefined, { maxBufferSize: MAX_MESSAGE_BYTES });
  serveStdio(build(setup), { transport });
}

export async function http(setup) {
  const { toNodeHandler } = await import('@modelcontextprotocol/node');
  const { listenNode } = await import('./listen.js');
  return listenNode(toNodeHandler(buildHandler(setup), { maxRequestBodySize: MAX_MESSAGE_BYTES }));
}

export async function fetch(setup) {
  const { listenFetch } = await import('./listen.js');
  return listenFetch(buildHandler(setup).fetch);
}

import * as sdk from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js';
import { SubscribeRequestSchema, UnsubscribeRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { isHttp, listen, NAME_FORM, QUESTION, said, WATCHED } from './offer.js';
import { officialServer, progressOf } from './official.js';

const build = () =>
  officialServer(sdk, {
    progress: (extra, progress) => extra.sendNotification(progressOf(extra._meta, progress)),
    signalOf: (extra) => extra.signal,
    promptArguments: (schema) => schema.shape,
    announce: ({ server }) => server.sendResourceUpdated({ uri: WATCHED }),
    async greet({ requestId }, { server }) {
      const who = await server.elicitInput(
        { message: QUESTION, requestedSchema: NAME_FORM },
        { relatedRequestId: requestId },
      );
      return said(`Hello, ${who.content.name}`);
    },
    acceptSubscriptions(server) {
      for (const schema of [SubscribeRequestSchema, UnsubscribeRequestSchema])
        server.setRequestHandler(schema, () => ({}));
    },
  });

const sessions = new Map();

async function newSession() {
  const transport = new WebStandardStreamableHTTPServerTransport({
    sessionIdGenerator: () => crypto.randomUUID(),
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await build().connect(transport);
  return transport;
}

if (isHttp) {
  listen(async (request) =>
    (sessions.get(request.headers.get('mcp-session-id')) ?? (await newSession())).handleRequest(request),
  );
} else await build().connect(new StdioServerTransport());

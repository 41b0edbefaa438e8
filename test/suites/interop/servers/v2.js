import * as sdk from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { isHttp, listen, NAME_FORM, QUESTION, said, WATCHED } from './offer.js';
import { officialServer, progressOf } from './official.js';

const build = () =>
  officialServer(sdk, {
    progress: ({ mcpReq }, progress) => mcpReq.notify(progressOf(mcpReq._meta, progress)),
    signalOf: ({ mcpReq }) => mcpReq.signal,
    promptArguments: (schema) => schema,
    announce: ({ server }) =>
      handler ? handler.notify.resourceUpdated(WATCHED) : server.sendResourceUpdated({ uri: WATCHED }),
    greet({ mcpReq }) {
      const who = sdk.acceptedContent(mcpReq.inputResponses, 'who');
      const question = sdk.inputRequired.elicit({ message: QUESTION, requestedSchema: NAME_FORM });
      return who ? said(`Hello, ${who.name}`) : sdk.inputRequired({ inputRequests: { who: question } });
    },
    acceptSubscriptions(server) {
      for (const method of ['resources/subscribe', 'resources/unsubscribe'])
        server.setRequestHandler(method, () => ({}));
    },
  });

const handler = isHttp ? sdk.createMcpHandler(build) : undefined;
if (handler) listen((request) => handler.fetch(request));
else serveStdio(build);

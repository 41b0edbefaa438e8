import { z } from 'zod';
import { add, completeId, INFO, item, review, said, WATCHED } from './offer.js';

/** A server on either official SDK. `own` has the parts in which they differ. */
export function officialServer({ McpServer, ResourceTemplate }, own) {
  const server = new McpServer(INFO, { capabilities: { resources: { subscribe: true } } });
  const none = { inputSchema: z.object({}) };
  const sum = { inputSchema: z.object({ a: z.number(), b: z.number() }), outputSchema: z.object({ sum: z.number() }) };
  server.registerTool('add', sum, add);
  server.registerTool('count', none, async (_, context) => {
    for (const progress of [1, 2]) await own.progress(context, progress);
    return said('Counted');
  });
  server.registerTool('wait', none, async (_, context) => {
    await own.progress(context, 1);
    await new Promise((resolve) => own.signalOf(context).addEventListener('abort', resolve));
    cancellations++;
    return said('Too late');
  });
  server.registerTool('cancellations', none, () => said(`${cancellations}`));
  server.registerTool('greet', none, (_, context) => own.greet(context, server));
  server.registerTool('announce', none, async () => {
    await own.announce(server);
    return said('Announced');
  });
  const template = new ResourceTemplate('note://items/{id}', { list: undefined, complete: { id: completeId } });
  server.registerResource('item', template, {}, item);
  server.registerResource('watched', WATCHED, {}, (uri) => item(uri, { id: 'watched' }));
  server.registerPrompt('review', { argsSchema: own.promptArguments(z.object({ code: z.string() })) }, review);
  own.acceptSubscriptions(server.server);
  return server;
}

/** Outside the server, since version 2 makes a new one for each HTTP request. */
let cancellations = 0;

export const progressOf = ({ progressToken }, progress) => ({
  method: 'notifications/progress',
  params: { progressToken, progress, total: 2 },
});

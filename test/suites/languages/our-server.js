// node our-server.js stdio|http: the tools that the peers' clients visit.

import { jsonSchemas, QUESTION } from '../../../bench/servers/catalog.js';
import { build } from '../../../bench/servers/keel.js';
import { serve } from './serve.js';

const server = await build({ tools: ['echo', 'order', 'page', 'table'] });
let noteCancellation;
const cancellation = new Promise((resolve) => {
  noteCancellation = resolve;
});

server.tool({ name: 'count' }, (_, call) => {
  for (const step of [1, 2, 3]) call.progress(step, 3);
  return 'Counted';
});
server.tool({ name: 'hold' }, (_, call) => {
  call.signal.addEventListener('abort', () => noteCancellation('1'));
  call.progress(1, 3);
  return cancellation;
});
// It waits, because a cancellation may travel on another connection than this call.
server.tool({ name: 'cancelled' }, () => cancellation);
server.tool({ name: 'ask' }, (_, call) => {
  const who = call.elicit('who', { message: QUESTION, requestedSchema: jsonSchemas.person });
  return who ? `Hello, ${who.content.name}` : call.needInput();
});

await serve(server, process.argv[2]);

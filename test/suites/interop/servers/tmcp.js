import { ValibotJsonSchemaAdapter } from '@tmcp/adapter-valibot';
import { HttpTransport } from '@tmcp/transport-http';
import { StdioTransport } from '@tmcp/transport-stdio';
import { McpServer } from 'tmcp';
import * as v from 'valibot';
import { add, completeId, INFO, isHttp, item, listen, QUESTION, review, said, WATCHED } from './offer.js';

const server = new McpServer(INFO, {
  adapter: new ValibotJsonSchemaAdapter(),
  capabilities: { tools: {}, prompts: {}, completions: {}, resources: { subscribe: true } },
});
const named = (name) => ({ name, description: name });

const sum = { schema: v.object({ a: v.number(), b: v.number() }), outputSchema: v.object({ sum: v.number() }) };
server.tool({ ...named('add'), ...sum }, add);
server.tool(named('count'), () => {
  for (const progress of [1, 2]) server.progress(progress, 2);
  return said('Counted');
});
server.tool({ ...named('greet'), replayable: true }, async () => {
  const who = await server.elicitation(QUESTION, v.object({ name: v.string() }), { key: 'who' });
  return said(`Hello, ${who.content.name}`);
});
server.tool(named('announce'), () => {
  server.changed('resource', WATCHED);
  return said('Announced');
});
const complete = { id: (value) => ({ completion: { values: completeId(value) } }) };
server.template({ ...named('item'), uri: 'note://items/{id}', complete }, item);
server.resource({ ...named('watched'), uri: WATCHED }, (uri) => item(uri, { id: 'watched' }));
server.prompt({ ...named('review'), schema: v.object({ code: v.string() }) }, review);

if (isHttp) {
  const transport = new HttpTransport(server, { path: '/mcp' });
  listen(async (request) => (await transport.respond(request)) ?? new Response(null, { status: 404 }));
} else new StdioTransport(server).listen();

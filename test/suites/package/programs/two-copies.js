// Crosses the package with the two vendored files, in every pairing, and prints what each pairing gives.
import * as keel from 'mcp-keel';
import { serveHttp } from 'mcp-keel/node';
import { serveTasks } from 'mcp-keel/tasks';
import { testClient } from 'mcp-keel/testing';
import * as web from 'mcp-keel/web';
import * as vendoredCore from './vendor/mcp-keel-core.js';
import * as vendoredWeb from './vendor/mcp-keel-web.js';

const info = { name: 'copies', version: '1.0.0' };
const copies = { package: { ...keel, ...web }, core: vendoredCore, web: vendoredWeb };
const elicitForm = () => ({ action: 'accept', content: { name: 'Ada' } });

function makeServer(own, other) {
  const server = new own.Server(info, { validator: other.validator ?? keel.validator });
  serveTasks(server);
  server.tool({ name: 'refuse' }, () => {
    throw new other.ToolError('Out of stock');
  });
  server.prompt({ name: 'refuse' }, () => {
    throw new other.RpcError(4242, 'No');
  });
  server.tool({ name: 'greet' }, (_, call) => {
    const requestedSchema = { type: 'object', properties: { name: { type: 'string' } } };
    return call.elicit('who', { message: 'Who?', requestedSchema })?.content.name ?? call.needInput();
  });
  return server;
}

async function exercise(client, own) {
  const error = await client.getPrompt({ name: 'refuse' }).catch((thrown) => thrown);
  const texts = [];
  for (const name of ['refuse', 'greet']) texts.push((await client.callTool({ name })).content[0].text);
  await client.close();
  return [own.isMcpError(error), error.code, ...texts].join();
}

const outcomes = {};
for (const [ownName, own] of Object.entries(copies)) {
  for (const [otherName, other] of Object.entries(copies)) {
    if (own === other) continue;
    for (const revision of ['2025-11-25', '2026-07-28']) {
      const server = makeServer(own, other);
      const options = { revisions: [revision], elicitForm };
      const serving = await serveHttp(server, { port: 0 });
      const ways = {
        memory: () => own.connectInMemory(server, new other.Client(info, options)),
        testing: () => testClient(server, { revision, elicitForm }),
        node: () => new other.Client(info, options).connect((own.transportTo ?? web.transportTo)({ url: serving.url })),
        fetch() {
          const handler = (other.createFetchHandler ?? web.createFetchHandler)(server);
          const target = { url: 'http://localhost/mcp', fetch: (...args) => handler(new Request(...args)) };
          return (other.connect ?? vendoredWeb.connect)(target, info, options);
        },
      };
      for (const [way, open] of Object.entries(ways)) {
        outcomes[`${ownName} with ${otherName}, ${revision}, ${way}`] = await exercise(await open(), own);
      }
      await serving.close();
    }
  }
}
console.log(JSON.stringify(outcomes));

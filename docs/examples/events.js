// One event type, and a subscriber for each mode of delivery. Run it with: node docs/examples/events.js
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Client, connectInMemory, Server } from 'mcp-keel';
import { followEvents, serveEvents, WebhookReceiver } from 'mcp-keel/events';
import { webhookListener, webhookSender } from 'mcp-keel/events/node';

const hooks = createServer().listen(0, '127.0.0.1');
await once(hooks, 'listening');
const origin = `http://127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (hooks.address()).port}`;
const receiver = new WebhookReceiver(`${origin}/hooks`);
hooks.on('request', webhookListener(receiver));

const server = new Server({ name: 'deployments', version: '1.0.0' });
// The receiver is on this machine, which the address rules forbid unless its origin is trusted.
const service = serveEvents(server, {
  pollIntervalMs: 1000,
  webhooks: { send: webhookSender(), trustedOrigins: [origin] },
});
const deployed = service.define(
  {
    name: 'deployed',
    inputSchema: { type: 'object', properties: { app: { type: 'string' } }, required: ['app'] },
    payloadSchema: {
      type: 'object',
      properties: { app: { type: 'string' }, version: { type: 'integer' } },
      required: ['app', 'version'],
    },
  },
  { match: (data, subscriber) => data.app === subscriber.arguments.app },
);

const client = await connectInMemory(server, new Client({ name: 'watcher', version: '1.0.0' }), {
  caller: { id: 'ann' },
});
const events = followEvents(client, { receiver });

let version = 0;
for (const delivery of /** @type {const} */ (['poll', 'push', 'webhook'])) {
  const subscription = await events.subscribe({ name: 'deployed', arguments: { app: 'shop' }, delivery });
  await deployed.emit({ app: 'blog', version: 99 });
  await deployed.emit({ app: 'shop', version: ++version });
  for await (const { data } of subscription) {
    console.log(`by ${delivery}: ${data.app} ${data.version}`);
    break;
  }
}

await client.close();
await service.close();
hooks.close();

// The same event type on each engine: node events-server.js ENGINE TRANSPORT [RECEIVER_ORIGIN]
// The probe's command `emit` emits some events, one after the other.
import { z } from 'zod';
import { commands } from '../harness/probe.js';
import { INFO } from '../servers/catalog.js';

const [engine, transport, origin] = process.argv.slice(2);
const NAME = 'message.posted';
const KEPT = 10_000;
const inputSchema = z.object({ room: z.string() });
const payloadSchema = z.object({ n: z.number(), room: z.string(), author: z.string(), text: z.string() });
const trustedOrigins = origin ? [origin] : [];

async function keel() {
  const { Server } = await import('../../dist/index.js');
  const { serveHttp, serveStdio } = await import('../../dist/node.js');
  const { serveEvents } = await import('../../dist/events.js');
  const { webhookSender } = await import('../../dist/events-node.js');
  const server = new Server(INFO);
  const events = serveEvents(server, {
    replay: { maxEvents: KEPT },
    webhooks: { send: webhookSender(), trustedOrigins },
  });
  const match = (data, subscriber) => data.room === subscriber.arguments.room;
  const { emit } = events.define({ name: NAME, inputSchema, payloadSchema }, { match });
  if (transport === 'stdio') serveStdio(server);
  const auth = { authenticate: () => ({ id: 'ann' }) };
  return { emit, url: transport === 'http' && (await serveHttp(server, { port: 0, auth })).url };
}

async function official() {
  const { createMcpHandler, McpServer } = await import('@modelcontextprotocol/server');
  const { EventsExtension } = await import('@modelcontextprotocol/server/ext/events');
  const { nodeWebhookSender } = await import('@modelcontextprotocol/server/ext/events/node');
  const events = new EventsExtension({
    emitBuffer: { maxEvents: KEPT },
    webhookTtlMs: 3_600_000,
    webhookSender: nodeWebhookSender(),
    trustedOrigins,
    getPrincipal: () => 'ann',
  });
  const match = (_, { data }, { room }) => data.room === room;
  const type = events.registerEvent(NAME, { emitOnly: true, inputSchema, payloadSchema, match });
  const emit = (data) => type.emit({ data });
  const build = () => new McpServer(INFO, { extensions: [events] });
  if (transport === 'stdio') {
    (await import('@modelcontextprotocol/server/stdio')).serveStdio(build);
    return { emit };
  }
  const { toNodeHandler } = await import('@modelcontextprotocol/node');
  return { emit, url: await (await import('../servers/listen.js')).listenNode(toNodeHandler(createMcpHandler(build))) };
}

const { emit, url } = await { keel, official }[engine]();
commands.emit = async (count) => {
  for (let n = 0; n < count; n++)
    await emit({ n, room: 'general', author: 'ann', text: `The deployment ${n} has finished` });
};
process.send({ value: url });

import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { EventsClientExtension } from '@modelcontextprotocol/client/ext/events';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { McpServer } from '@modelcontextprotocol/server';
import { EventsExtension } from '@modelcontextprotocol/server/ext/events';
import { nodeWebhookSender } from '@modelcontextprotocol/server/ext/events/node';
import { followEvents, serveEvents, WebhookReceiver } from 'mcp-keel/events';
import { webhookListener, webhookSender } from 'mcp-keel/events/node';
import { Webhook } from 'standardwebhooks';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { failure, MODERN, newServer, SERVER_INFO, until } from '../../support/harness.ts';
import { listen, officialClient, ourClient, serveOfficial, serveOurs } from './peers.ts';

const NAME = 'café.opened';
const inputSchema = z.object({ region: z.string().meta({ 'x-mcp-header': 'Region' }) });
const payloadSchema = z.object({ region: z.string(), n: z.number() });
const WANTED = { name: NAME, arguments: { region: 'Zürich' } };
const KEPT = 3;

/** Each server trusts the origin of the test's receiver. */
const servers = {
  async ours(origin: string) {
    const server = newServer();
    const webhooks = { send: webhookSender(), trustedOrigins: [origin] };
    const service = serveEvents(server, { webhooks, pollIntervalMs: 10, replay: { maxEvents: KEPT } });
    onTestFinished(() => service.close());
    const type = service.define(
      { name: NAME, inputSchema, payloadSchema },
      { match: (data, subscriber) => data.region === subscriber.arguments.region },
    );
    const url = await serveOurs(server, { auth: { authenticate: () => ({ id: 'ann' }) } });
    return { url, emit: (data, eventId?) => type.emit(data, { eventId }), remove: type.remove };
  },
  async official(origin: string, changes?: object) {
    const extension = new EventsExtension({
      webhookTtlMs: 60_000,
      webhookSender: nodeWebhookSender(),
      trustedOrigins: [origin],
      getPrincipal: () => 'ann',
      defaultNextPollMs: 10,
      emitBuffer: { maxEvents: KEPT },
    });
    const match = (_, { data }, { region }) => data.region === region;
    const type = extension.registerEvent(NAME, { emitOnly: true, inputSchema, payloadSchema, match, ...changes });
    const url = await serveOfficial(() => new McpServer(SERVER_INFO, { extensions: [extension] }));
    return { url, extension, emit: (data, eventId?) => type.emit({ data, eventId }), remove: () => type.remove() };
  },
};

const clients = {
  async ours(url: string, hookUrl: string) {
    const receiver = new WebhookReceiver(hookUrl);
    const events = followEvents(await ourClient({ url }, MODERN), { receiver, minIntervalMs: 10 });
    return { events, list: () => events.list(), listener: webhookListener(receiver) };
  },
  async official(url: string, hookUrl: string) {
    const events = new EventsClientExtension({ webhook: { url: hookUrl }, pollIntervalFloorMs: 10 });
    await officialClient(url, MODERN, { extensions: [events] });
    const listener = toNodeHandler({ fetch: events.createWebhookHandler() } as any);
    return { events, list: async () => (await events.list()).events, listener };
  },
};

async function meeting(clientName: string, serverName: string, changes?: object) {
  const origin = await listen((...exchange) => client.listener(...exchange));
  const server = await servers[serverName](origin, changes);
  const client = await clients[clientName](server.url, `${origin}/hooks`);
  async function subscribe(options: object) {
    const subscription = await client.events.subscribe({ ...WANTED, ...options });
    const iterator = subscription[Symbol.asyncIterator]();
    async function take(count: number) {
      const numbers: number[] = [];
      while (numbers.length < count) numbers.push((await iterator.next()).value.data.n);
      return numbers.sort();
    }
    return { subscription, take, leave: () => iterator.return() };
  }
  const emit = (n: number, region = 'Zürich') => server.emit({ region, n }, `event ${n}`);
  return { ...server, ...client, subscribe, emit };
}

describe.each([
  ['official', 'ours'],
  ['ours', 'official'],
])('the client: %s, the server: %s', (clientName, serverName) => {
  test('the list has the modes and both schemas', async () => {
    const [listed] = await (await meeting(clientName, serverName)).list();
    expect(listed.delivery.toSorted()).toEqual(['poll', 'push', 'webhook']);
    expect(listed).toMatchObject({
      name: NAME,
      inputSchema: { properties: { region: { 'x-mcp-header': 'Region' } } },
      payloadSchema: { required: ['region', 'n'] },
    });
  });

  describe.each(['poll', 'push', 'webhook'])('by %s', (delivery) => {
    test('what matches arrives once, and a cursor resumes', async () => {
      const { subscribe, emit } = await meeting(clientName, serverName);
      const onGap = vi.fn();
      const first = await subscribe({ delivery, onGap });
      const { cursor } = first.subscription;
      await emit(1);
      await emit(9, 'Oslo');
      expect(await first.take(1)).toEqual([1]);
      await first.leave();
      await emit(2);
      const second = await subscribe({ delivery, cursor, onGap });
      expect(await second.take(2)).toEqual([1, 2]);
      await emit(2);
      await emit(3);
      expect(await second.take(1)).toEqual([3]);
      await second.leave();
      expect(onGap).not.toHaveBeenCalled();
    });

    test('a cursor that is too old is a gap', async () => {
      const { subscribe, emit } = await meeting(clientName, serverName);
      const first = await subscribe({ delivery });
      const { cursor } = first.subscription;
      await first.leave();
      for (const n of [1, 2, 3, 4, 5]) await emit(n);
      const onGap = vi.fn();
      const second = await subscribe({ delivery, cursor, onGap });
      expect(await second.take(KEPT)).toEqual([3, 4, 5]);
      expect(onGap).toHaveBeenCalledOnce();
      await second.leave();
    });

    test('bad arguments are refused, and a removed event type ends the loop', async () => {
      const { subscribe, remove } = await meeting(clientName, serverName);
      expect(await failure(subscribe({ delivery, arguments: {} }))).toMatchObject({ code: -32602 });
      const { take } = await subscribe({ delivery });
      remove();
      expect(await failure(take(1))).toMatchObject({ code: -32023 });
    });
  });
});

test.each(['poll', 'push', 'webhook'])(
  'by %s, ours follows an official event type without replay',
  async (delivery) => {
    const { subscribe, emit } = await meeting('ours', 'official', { replay: false });
    const { subscription, take, leave } = await subscribe({ delivery });
    await emit(1);
    expect([await take(1), subscription.cursor]).toEqual([[1], null]);
    await leave();
  },
);

test.each(['poll', 'push', 'webhook'])('by %s, ours outlasts a change of an official schema', async (delivery) => {
  const { subscribe, extension } = await meeting('ours', 'official');
  const { take, leave } = await subscribe({ delivery, onGap() {} });
  const changed = extension.registerEvent(NAME, {
    emitOnly: true,
    inputSchema,
    payloadSchema: z.object({ n: z.int() }),
  });
  const timer = setInterval(() => changed.emit({ data: { n: 7 } }), 50);
  onTestFinished(() => clearInterval(timer));
  expect(await take(1)).toEqual([7]);
  await leave();
});

test('over TLS, the certificate is checked against the name, and the reference library accepts the signature', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'keel-tls-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const request = 'req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=hooks.test';
  await promisify(execFile)('openssl', [...request.split(' '), '-addext', 'subjectAltName=DNS:hooks.test'], {
    cwd: folder,
  });
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(folder, name), 'utf8'));
  const secret = `whsec_${Buffer.alloc(24, 7).toString('base64')}`;
  const verified: any[] = [];
  const https = createServer({ key, cert }, async (incoming, response) => {
    const body = Buffer.concat(await incoming.toArray());
    verified.push(new Webhook(secret).verify(body, incoming.headers as any));
    response.end(body);
  });
  await once(https.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void https.close().closeAllConnections());
  const [right, wrong] = ['hooks.test', 'other.test'].map((host) => `https://${host}:${(https.address() as any).port}`);

  const server = newServer();
  const send = webhookSender({ ca: cert, resolve: async () => ['127.0.0.1'] });
  const service = serveEvents(server, { webhooks: { send, trustedOrigins: [right, wrong] } });
  onTestFinished(() => service.close());
  const type = service.define({ name: 'e', payloadSchema });
  const url = await serveOurs(server, { auth: { authenticate: () => ({ id: 'ann' }) } });
  const client = await ourClient({ url }, MODERN);
  followEvents(client);
  const subscribe = (to: string) =>
    client.request('events/subscribe', { name: 'e', delivery: { mode: 'webhook', url: to, secret } });
  expect(await failure(subscribe(wrong))).toMatchObject({ code: -32027, data: { reason: 'tls_error' } });
  await subscribe(right);
  await type.emit({ region: 'Zürich 😀', n: 1 });
  await until(() => expect(verified).toMatchObject([{ type: 'verification' }, { data: { region: 'Zürich 😀' } }]));
});

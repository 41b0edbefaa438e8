// Events, and the tasks of 2025-11-25, beside the official packages:
//   node bench/layers/events.js [emit] [poll] [push] [webhook] [client] [old-tasks]
// It needs a build, and `npm ci --prefix bench`. A rate counts polls, tasks, or events that have arrived.
import { createServer } from 'node:http';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { EventsClientExtension } from '@modelcontextprotocol/client/ext/events';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { Client as OldClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { followEvents, WebhookReceiver } from '../../dist/events.js';
import { webhookListener } from '../../dist/events-node.js';
import { connect } from '../../dist/node.js';
import { followTasks } from '../../dist/tasks.js';
import { httpChannel, pipeChannel } from '../drivers/channels.js';
import { RawClient } from '../drivers/raw-client.js';
import { pathOf, startChild } from '../harness/child.js';
import { INFO } from '../servers/catalog.js';
import { listen } from '../servers/listen.js';
import { expect, MODERN } from '../workloads.js';
import { compare, ENGINES, IN_FLIGHT, repeating, runParts } from './side-by-side.js';

const WANTED = { name: 'message.posted', arguments: { room: 'general' } };
const SECRET = `whsec_${'A'.repeat(32)}`;
const META = { 'io.modelcontextprotocol/protocolVersion': MODERN, 'io.modelcontextprotocol/clientCapabilities': {} };

/** Runs `prepare` on a new server of each engine, and compares the rounds that it gives. */
async function onServers(title, transport, prepare, engines = ENGINES) {
  const closers = [];
  const rounds = [];
  for (const [index, engine] of engines.entries()) {
    const hooks = createServer();
    const { origin } = new URL(await listen(hooks));
    const child = startChild([pathOf('layers/events-server.js'), engine, transport, origin]);
    const url = await child.next();
    const channel = url ? httpChannel(url) : pipeChannel(child.stdout, child.stdin);
    const onClose = (close) => closers.unshift(close);
    onClose(async () => {
      channel.onError = () => {};
      channel.close();
      await child.stop();
      hooks.close().closeAllConnections();
    });
    rounds.push(
      await prepare({ index, url, channel, hooks, origin, onClose, emit: (count) => child.ask('emit', count) }),
    );
  }
  await compare(title, rounds);
  for (const close of closers) await close();
}

/** Sends one request on a bare channel, and gives the first message that comes back. */
function ask(channel, id, method, params, how = 'send') {
  const message = { jsonrpc: '2.0', id, method, params: { ...WANTED, ...params, _meta: META } };
  const text = JSON.stringify(message);
  return new Promise((resolve, reject) => {
    channel.onError = reject;
    channel.onMessage = (answer) => resolve(JSON.parse(answer));
    channel[how](channel.frame(message, text.length).join(text));
  });
}

/** A round in which each act counts for `size`. */
const inBursts = (size, act) => async (seconds) => ({ rate: (await repeating(1, act)(seconds)).rate * size });

/** A round of bursts, each of which ends when every subscriber has had all its events. Call `arrived` for each. */
function deliveries(emit, burst, subscribers) {
  let left = 0;
  let finish;
  function act() {
    left = burst * subscribers;
    return Promise.all([new Promise((resolve) => (finish = resolve)), emit(burst)]);
  }
  function arrived(text) {
    expect(text.includes('has finished'), true, `an event in ${text}`);
    if (--left === 0) finish();
  }
  return { round: inBursts(burst * subscribers, act), arrived };
}

const emit = () => onServers('server: emit', 'stdio', (server) => inBursts(1000, () => server.emit(1000)));

async function poll() {
  for (const transport of ['stdio', 'http']) {
    for (const count of [0, 50]) {
      await onServers(`server, ${transport}: a poll with ${count} events`, transport, async ({ channel, emit }) => {
        const { cursor } = (await ask(channel, 1, 'events/poll')).result;
        await emit(count);
        const check = ({ result }) => expect(result?.events.length, count, 'the number of events');
        const workload = { method: 'events/poll', variants: 1, params: () => ({ ...WANTED, cursor }), check };
        channel.rest();
        const client = new RawClient(channel, workload, MODERN);
        return (seconds) => client.run(IN_FLIGHT, seconds);
      });
    }
  }
}

async function push() {
  for (const transport of ['stdio', 'http']) {
    for (const subscribers of [1, 100]) {
      await onServers(`server, ${transport}: push to ${subscribers}`, transport, async ({ channel, emit }) => {
        for (let id = 1; id <= subscribers; id++) {
          const { method } = await ask(channel, id, 'events/stream', {}, 'subscribe');
          expect(method, 'notifications/events/active', 'the confirmation');
        }
        const { round, arrived } = deliveries(emit, subscribers > 1 ? 20 : 500, subscribers);
        channel.onMessage = arrived;
        return round;
      });
    }
  }
}

async function webhook() {
  for (const subscribers of [1, 20]) {
    await onServers(`server: webhooks to ${subscribers}`, 'http', async ({ channel, emit, hooks, origin }) => {
      const { round, arrived } = deliveries(emit, 200 / subscribers, subscribers);
      hooks.on('request', (request, response) => {
        let body = '';
        request.on('data', (chunk) => (body += chunk));
        request.on('end', () => (body.includes('challenge') ? response.end(body) : arrived(body, response.end())));
      });
      for (let id = 1; id <= subscribers; id++) {
        // One URL for all, since the official server limits its challenges to a host.
        const delivery = { mode: 'webhook', url: origin, secret: SECRET };
        const answer = await ask(channel, id, 'events/subscribe', { delivery, arguments: { ...WANTED.arguments, id } });
        expect(answer.error?.message, undefined, 'the error');
      }
      channel.rest();
      return round;
    });
  }
}

const CLIENTS = [
  async (url, hookUrl) => {
    const [client, receiver] = [await connect({ url }, INFO), new WebhookReceiver(hookUrl)];
    return { client, events: followEvents(client, { receiver }), listener: webhookListener(receiver) };
  },
  async (url, hookUrl) => {
    const events = new EventsClientExtension({ webhook: { url: hookUrl } });
    const client = new Client(INFO, { versionNegotiation: { mode: 'auto' }, extensions: [events] });
    await client.connect(new StreamableHTTPClientTransport(new URL(url)));
    return { client, events, listener: toNodeHandler({ fetch: events.createWebhookHandler() }) };
  },
];

/** Each client catches up on 500 events of our server, over HTTP. */
async function client() {
  const count = 500;
  for (const delivery of ['poll', 'push', 'webhook']) {
    const prepare = async ({ index, url, channel, emit, hooks, origin, onClose }) => {
      const { client, events, listener } = await CLIENTS[index](url, `${origin}/hooks`);
      const { cursor } = (await ask(channel, 1, 'events/poll')).result;
      channel.rest();
      hooks.on('request', listener);
      onClose(() => client.close());
      await emit(count);
      return inBursts(count, async () => {
        let [taken, sum] = [0, 0];
        for await (const { data } of await events.subscribe({ ...WANTED, cursor, delivery })) {
          sum += data.n;
          if (++taken === count) break;
        }
        expect(sum, (count * (count - 1)) / 2, 'the sum of the events');
      });
    };
    await onServers(`client: catch up by ${delivery}`, 'http', prepare, ['keel', 'keel']);
  }
}

/** The official client that has these tasks is that of the SDK 1.x. */
async function oldTasks() {
  const target = { command: process.execPath, args: [pathOf('layers/old-tasks-server.js')] };
  const [ours, theirs] = [await connect(target, INFO, { revisions: ['2025-11-25'] }), new OldClient(INFO)];
  followTasks(ours);
  await theirs.connect(new StdioClientTransport(target));
  await theirs.listTools();
  async function theirCall(params) {
    for await (const { result } of theirs.experimental.tasks.callToolStream(params)) if (result) return result;
  }
  const rounds = [(params) => ours.callTool(params), theirCall].map((call) =>
    repeating(IN_FLIGHT, async (count) => {
      const result = await call({ name: 'research', arguments: { topic: `t${count}` } });
      expect(result?.content[0].text, `Report on t${count}`, 'the report');
    }),
  );
  await compare('client: a task of 2025-11-25', rounds);
  await Promise.all([ours.close(), theirs.close()]);
}

await runParts({ emit, poll, push, webhook, client, 'old-tasks': oldTasks });

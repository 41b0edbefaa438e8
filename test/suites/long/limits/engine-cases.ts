// For each limit of the engine: at its default all works, and one step beyond is refused by name.
import assert from 'node:assert/strict';
import { Client, LineReader, REVISIONS } from 'mcp-keel';
import { settle } from '../../../support/virtual-clock.ts';
import {
  assertExpires,
  assertNames,
  assertOthersAreServed,
  assertRejects,
  clientOf,
  clock,
  ENDLESS,
  HANDSHAKE,
  http,
  INFO,
  message,
  newServer,
  pipe,
  range,
  reports,
  runtime,
  STANDALONE,
  STATELESS,
  server,
  session,
  track,
} from './rig.ts';

const hang = (id: number) => message(id, 'tools/call', { name: 'hang' });

/** For both eras: a call that asks so many rounds of so many questions, each for so many tokens. */
async function inquiry(option: string, within: object, beyond: object) {
  server.tool({ name: 'ask' }, ({ rounds = 1, questions = 1, maxTokens = 1 }: any, call) => {
    const round = (call.state as number) ?? 0;
    if (round === rounds) return 'done';
    for (const index of range(questions)) call.sample(`${round}.${index}`, { messages: [], maxTokens });
    return call.needInput(round + 1);
  });
  const sample = async () => ({ role: 'assistant', model: 'none', content: { type: 'text', text: '' } }) as const;
  for (const revision of [STATELESS, HANDSHAKE]) {
    const client = await clientOf(revision, { sample });
    assert.equal((await client.callTool({ name: 'ask', arguments: { ...within } })).isError, undefined);
    await assertRejects(client.callTool({ name: 'ask', arguments: { ...beyond } }), option);
  }
}

const listOf = (item: (index: number) => string, length: number) => () => `{"items":[${range(length).map(item)}]}`;
const HEAVY = [
  listOf(() => '{}', 500_000),
  listOf((index) => `{"k${index}":0}`, 200_000),
  listOf(() => '{"30":0}', 100_000),
  () => `{"text":"${'€'.repeat(8_000_000)}"}`,
];

const keptArguments: unknown[] = [];
server.tool({ name: 'hoard' }, (args) => new Promise<never>(() => keptArguments.push(args)));
let lastId = 0;

/** Has a peer's calls held until one is refused, and gives that refusal. */
function fill(peer: ReturnType<typeof pipe>, makeArguments: () => string): string {
  const args = makeArguments();
  for (;;) {
    const [refusal] = peer.send(
      message(++lastId, 'tools/call', { name: 'hoard', arguments: '*' }).replace('"*"', args),
    );
    if (refusal) return refusal.error.message;
  }
}

export const ENGINE_CASES: Record<string, (limit: number, option: string) => unknown> = {
  async maxMessageBytes(limit, option) {
    const ofSize = (bytes: number, filler: string) => {
      const room = bytes - message(1, 'ping', { text: '' }).length;
      const width = Buffer.byteLength(filler);
      return message(1, 'ping', { text: filler.repeat(Math.floor(room / width)) + 'x'.repeat(room % width) });
    };
    const peer = pipe();
    const headers = await session();
    for (const filler of ['x', '漢']) {
      assert.ok(peer.send(ofSize(limit, filler))[0].result);
      assertNames(peer.send(ofSize(limit + 1, filler))[0].error.message, option);
      assert.equal((await http(headers, ofSize(limit, filler))).status, 200);
      assertNames(await (await http(headers, ofSize(limit + 1, filler))).text(), option);
    }
    // A line that is far longer than this process's heap.
    const reader = new LineReader(peer.link);
    for (const index of range(1024)) reader.push(`${index}`.padEnd(1_048_576));
    reader.push(`\n${message(2, 'ping')}\n`);
    assert.match(peer.lines.join('\n'), /^.*limits\.maxMessageBytes.*\n.*"id":2,"result"/);

    const client = await clientOf(STATELESS);
    await client.callTool({ name: 'echo', arguments: { length: limit - 500 } });
    await assertRejects(client.callTool({ name: 'echo', arguments: { length: limit } }), option);
    assertNames(reports.pop(), option);
    await assertRejects(client.callTool({ name: 'echo', arguments: { text: 'x'.repeat(limit) } }), option);
  },

  maxDepth(limit, option) {
    const nested = (levels: number) =>
      message(1, 'ping', { a: 0 }).replace('"a":0', `"a":${'['.repeat(levels - 2)}${']'.repeat(levels - 2)}`);
    const peer = pipe();
    assert.ok(peer.send(nested(limit))[0].result);
    assertNames(peer.send(nested(limit + 1))[0].error.message, option);
    assertNames(peer.send(nested(1_000_000))[0].error.message, option);
    // The deepest that the limit on size lets through is too heavy even to be looked at.
    const deepest = nested(server.limits.maxMessageBytes / 2 - 100);
    assertNames(peer.send(deepest)[0].error.message, 'maxHeldBytesPerPeer');
  },

  maxHeldBytes(limit, option) {
    // Each peer sends the shapes that are heaviest for their length, and prose, until all of them are refused.
    const refusals = range(12).flatMap(() => {
      const peer = pipe();
      return HEAVY.map((args) => fill(peer, args));
    });
    assertNames(refusals.at(-1), option);
    assert.ok(server.heldBytes <= limit);
  },

  maxHeldBytesPerPeer(limit, option) {
    const peer = pipe();
    for (const args of HEAVY) assertNames(fill(peer, args), option);
    assert.ok(server.heldBytes <= limit);
  },

  maxBatchLength(limit, option) {
    const batch = (length: number) => `[${range(length).map((id) => message(id, 'ping'))}]`;
    const peer = pipe(REVISIONS.at(-2));
    assert.equal(peer.send(batch(limit))[0].length, limit);
    assertNames(peer.send(batch(limit + 1))[0].error.message, option);
  },

  async maxRequestsPerPeer(limit, option) {
    const peer = pipe();
    const headers = await session();
    for (const id of range(limit)) assert.deepEqual(peer.send(hang(id)), []);
    assertNames(peer.send(hang(limit))[0].error.message, option);
    const held = range(limit).map((id) => track(http(headers, hang(id))));
    await settle();
    assertNames(await (await http(headers, hang(limit))).text(), option);
    assert.ok(held.every(({ isSettled }) => !isSettled));
    // A client makes its own calls wait instead.
    const client = await clientOf(STATELESS);
    const calls = Promise.all(range(limit + 1).map(() => client.callTool({ name: 'work', arguments: { ms: 1 } })));
    await clock.advance(2);
    await calls;
  },

  maxRequests(limit, option) {
    const { maxRequestsPerPeer } = server.limits;
    const late = pipe();
    const peers = range(limit / maxRequestsPerPeer).map(() => pipe());
    for (const peer of peers) for (const id of range(maxRequestsPerPeer)) assert.deepEqual(peer.send(hang(id)), []);
    assertNames(late.send(hang(1))[0].error.message, option);
    assert.ok(late.send(message(2, 'ping'))[0].result);
    peers[0]!.link.abort();
  },

  async maxUnsentBytes(limit) {
    let backlog = limit;
    let answers = 0;
    const link = server.attach(() => answers++, { backlog: () => backlog });
    link.receive(message(1, 'ping'));
    backlog++;
    link.receive(message(2, 'ping'));
    assert.deepEqual([answers, link.stalled], [1, true]);
    await assertOthersAreServed();
    backlog--;
    link.drained();
    assert.equal(answers, 2);
  },

  async requestTimeout(limit, option) {
    await assertExpires((await clientOf(STATELESS)).callTool({ name: 'hang' }), limit, option);
  },

  async totalTimeout(limit, option) {
    const patient = newServer({ limits: { handlerTimeout: Infinity } });
    patient.tool({ name: 'report' }, async (_, call) => {
      for (let step = 1; !call.aborted; step++) {
        await new Promise<void>((resolve) => runtime.setTimeout(resolve, 30_000));
        call.progress(step);
      }
    });
    const client = await clientOf(STATELESS, {}, patient);
    await assertExpires(client.callTool({ name: 'report' }, { onProgress() {} }), limit, option);
  },

  async handlerTimeout(limit, option) {
    await assertExpires((await clientOf(STATELESS)).callTool({ name: 'hang' }, ENDLESS), limit, option);
  },

  async shutdownGrace(limit, option) {
    const client = await clientOf(STATELESS);
    const [quick, slow] = [limit - 1, limit + 1].map((ms) => client.callTool({ name: 'work', arguments: { ms } }));
    client.close();
    await assertExpires(slow!, limit, option);
    await quick;
  },

  async probeTimeout(limit) {
    const client = new Client(INFO, { runtime });
    const link = server.attach((text) => own.receive(text));
    const own = client.attach((text) => text.includes('server/discover') || link.receive(text));
    const connecting = track(client.connect());
    await clock.advance(limit - 1);
    assert.equal(connecting.isSettled, false);
    await clock.advance(1);
    assert.equal(client.negotiation.revision, HANDSHAKE);
  },

  maxInputRounds: (limit, option) => inquiry(option, { rounds: limit }, { rounds: limit + 1 }),
  maxQuestionsPerRound: (limit, option) => inquiry(option, { questions: limit }, { questions: limit + 1 }),
  maxSamplingTokens: (limit, option) =>
    inquiry(option, { rounds: 2, maxTokens: limit / 2 }, { rounds: 2, maxTokens: limit / 2 + 1 }),

  async stateLifetime(limit, option) {
    server.tool({ name: 'keep' }, (_, call) => (call.state ? 'kept' : call.needInput(true)));
    const client = await clientOf(STATELESS);
    const { requestState }: any = await client.callTool({ name: 'keep' }, { input: 'manual' });
    await clock.advance(limit - 1);
    await client.callTool({ name: 'keep', requestState });
    await clock.advance(1);
    await assertRejects(client.callTool({ name: 'keep', requestState }), option);
  },

  async maxPages(limit, option) {
    const paged = newServer({ pageSize: 1 });
    for (const index of range(limit)) paged.tool({ name: `tool${index}` }, () => {});
    const client = await clientOf(STATELESS, {}, paged);
    assert.equal((await client.listTools()).tools.length, limit);
    paged.tool({ name: 'last' }, () => {});
    await assertRejects(client.listTools(), option);
  },

  async maxCacheBytes(limit) {
    const count = 16;
    let reads = 0;
    const read = () => `${++reads}`.padEnd(limit / count - 1000);
    server.resourceTemplate({ uriTemplate: 'cached://{id}', name: 'cached' }, read, { cache: { ttlMs: 1000 } });
    const client = await clientOf(STATELESS);
    for (const id of [...range(count), ...range(count)]) await client.readResource({ uri: `cached://${id}` });
    assert.equal(reads, count);
    for (const id of [count, 0]) await client.readResource({ uri: `cached://${id}` });
    assert.equal(reads, count + 2);
  },

  async maxSubscriptions(limit, option) {
    const listen = (id: number) =>
      message(id, 'subscriptions/listen', { notifications: { toolsListChanged: true }, _meta: STANDALONE });
    for (const _ of range(limit / 1000)) {
      const peer = pipe();
      for (const id of range(1000)) assert.match(peer.send(listen(id))[0].method, /acknowledged/);
    }
    const late = pipe();
    late.link.receive(listen(1));
    await settle();
    assertNames(late.lines[0], option);
  },

  async maxWatchedResources(limit, option) {
    const filter = (count: number) => ({ resourceSubscriptions: range(count).map((id) => `notes://${id}`) });
    for (const revision of [STATELESS, HANDSHAKE]) {
      const { accepted } = await (await clientOf(revision)).listen(filter(limit), () => {});
      assert.equal(accepted.resourceSubscriptions?.length, limit);
      await assertRejects(
        (await clientOf(revision)).listen(filter(limit + 1), () => {}),
        option,
      );
    }
    const headers = await session();
    const subscribe = async (id: number) =>
      (await http(headers, message(1, 'resources/subscribe', { uri: `notes://${id}` }))).text();
    for (const id of range(limit)) assert.match(await subscribe(id), /"result"/);
    assertNames(await subscribe(limit), option);
  },
};

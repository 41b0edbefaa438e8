// Limits, timeouts and closing. Passing a limit gets an error that names it, and harms nothing else.
import { ErrorCode, toolFailure } from 'mcp-keel';
import { describe, expect, it } from 'vitest';
import {
  ERAS,
  failure,
  holdingTool,
  MODERN,
  newClient,
  newServer,
  pair,
  range,
  say,
  takeReports,
  text,
} from '../../support/harness.ts';
import { cancellation, META, modernMeta, rawClient, rawServer } from '../../support/raw-peer.ts';
import { settle, virtualClock } from '../../support/virtual-clock.ts';

const naming = (option: string) => expect.stringContaining(option);
const nested = (levels: number) => JSON.parse('['.repeat(levels) + ']'.repeat(levels));
const HOLD = { name: 'hold' };

it('has the documented defaults', () => {
  for (const { limits } of [newServer(), newClient()]) {
    expect(limits).toMatchObject({
      maxMessageBytes: 32 * 2 ** 20,
      maxDepth: 512,
      maxRequestsPerPeer: 1024,
      maxRequests: 16_384,
      maxUnsentBytes: 8 * 2 ** 20,
      requestTimeout: 60_000,
      totalTimeout: 600_000,
      handlerTimeout: 600_000,
      maxInputRounds: 10,
      maxPages: 1000,
      shutdownGrace: 5000,
    });
  }
});

it('takes a batch of 1024 messages, and no more', () => {
  const { send } = rawClient(newServer(), '2025-03-26');
  const pings = (count: number) => send(range(count).map((id) => ({ id, method: 'ping' })));
  expect(pings(1024)[0]).toHaveLength(1024);
  expect(pings(1025)).toMatchObject([{ error: { code: -32600, message: naming('maxBatchLength') } }]);
});

describe.each(ERAS)('on %s', (revision) => {
  async function sized(serverLimits: object, clientLimits: object) {
    const server = newServer({ limits: serverLimits });
    server.tool({ name: 'make' }, ({ length }: any) => 'é'.repeat(length));
    const client = await pair(server, revision, { limits: clientLimits });
    return {
      client,
      send: (padding: unknown) => say(client, 'make', { length: 1, padding }),
      fetch: (length: number) => say(client, 'make', { length }),
    };
  }

  it("keeps to the server's size limit, in both directions", async () => {
    const { send, fetch } = await sized({ maxMessageBytes: 1000 }, {});
    expect(await failure(send('é'.repeat(500)))).toMatchObject({ code: -32600, message: naming('maxMessageBytes') });
    expect(await failure(fetch(500))).toMatchObject({ code: -32603, message: naming('maxMessageBytes') });
    expect(takeReports()).toHaveLength(1);
    expect(await fetch(1)).toBe('é');
  });

  it("keeps to the client's size limit, in both directions", async () => {
    const { client, send, fetch } = await sized({}, { maxMessageBytes: 1000 });
    const limit = { kind: 'limit', option: 'maxMessageBytes', limit: 1000, message: naming('maxMessageBytes') };
    expect(await failure(send('é'.repeat(500)))).toMatchObject({ ...limit, outcome: 'not-sent' });
    expect(await failure(fetch(500))).toMatchObject({ ...limit, outcome: 'answered' });
    expect(await failure(client.notify('a', { padding: 'é'.repeat(500) }))).toMatchObject({
      ...limit,
      outcome: 'not-sent',
    });
    expect(await fetch(1)).toBe('é');
  });

  it('takes 512 levels of nesting, and no more', async () => {
    const { send } = await sized({}, {});
    // The envelope, the params and the arguments are three.
    expect(await send(nested(509))).toBe('é');
    expect(await failure(send(nested(510)))).toMatchObject({ code: -32600, message: naming('maxDepth') });

    const peer = await rawServer(revision);
    const call = failure(peer.client.request('a'));
    peer.send(
      `{"jsonrpc":"2.0","id":${peer.received[0].id},"result":{"a":${'['.repeat(100_000)}${']'.repeat(100_000)}}}`,
    );
    expect(await call).toMatchObject({ kind: 'limit', option: 'maxDepth' });
  });

  it('is busy for one peer, then for all, and takes work again when some ends', async () => {
    const server = newServer({ limits: { maxRequestsPerPeer: 2, maxRequests: 3 } });
    const held = holdingTool(server);
    const [first, second] = [rawClient(server, revision), rawClient(server, revision)];
    const busy = (option: string) => [{ error: { code: ErrorCode.Busy, message: naming(`${option})`) } }];
    for (const id of [1, 2]) first.request(id, 'tools/call', HOLD);
    expect(first.request(3, 'tools/call', HOLD)).toMatchObject(busy('maxRequestsPerPeer'));
    expect(second.request(1, 'tools/call', HOLD)).toEqual([]);
    expect(second.request(2, 'tools/call', HOLD)).toMatchObject(busy('maxRequests'));
    expect(await failure(pair(server, revision).then((client) => say(client, 'hold')))).toMatchObject({
      retryable: true,
    });
    if (revision !== MODERN) expect(first.request(4, 'ping')).toMatchObject([{ result: {} }]);

    first.send(cancellation(1));
    expect(second.request(2, 'tools/call', HOLD)).toEqual([]);
    second.link.abort();
    expect(first.request(3, 'tools/call', HOLD)).toEqual([]);
    expect(held.map(({ call }) => call.aborted)).toEqual([true, false, true, true, false]);
  });

  it('has a client wait its turn rather than make the server busy', async () => {
    const server = newServer();
    server.tool({ name: 'echo' }, async ({ index }) => `${index}`);
    const client = await pair(server, revision);
    const answers = await Promise.all(range(3000).map((index) => say(client, 'echo', { index })));
    expect(answers.map(Number)).toEqual(range(3000));
  });

  it('never writes a request that is cancelled while it waits', async () => {
    const { client, received, send } = await rawServer(revision, {}, { limits: { maxRequestsPerPeer: 1 } });
    const controller = new AbortController();
    const first = client.request('first');
    const second = failure(client.request('second', {}, { signal: controller.signal }));
    controller.abort();
    send({ id: received[0].id, result: {} });
    await first;
    expect(await second).toMatchObject({ kind: 'cancelled', outcome: 'not-sent' });
    expect(received).toHaveLength(1);
  });

  it('bounds the resources that a client may watch', async () => {
    const server = newServer({ limits: { maxWatchedResources: 2 } });
    server.resourceTemplate({ uriTemplate: 'a://{id}', name: 'a' }, () => '');
    const client = await pair(server, revision);
    const watch = (count: number) =>
      client.listen({ resourceSubscriptions: range(count).map((id) => `a://${id}`) }, () => {});
    expect((await failure(watch(3))).message).toContain('maxWatchedResources');
    expect((await watch(2)).accepted.resourceSubscriptions).toHaveLength(2);
  });

  it('has more completions only beyond the hundredth', async () => {
    const server = newServer();
    server.prompt({ name: 'a' }, () => '', { complete: { count: (value) => range(Number(value)).map(String) } });
    const client = await pair(server, revision);
    const complete = async (value: string) =>
      (await client.complete({ ref: { type: 'ref/prompt', name: 'a' }, argument: { name: 'count', value } }))
        .completion;
    expect(await complete('100')).toEqual({ values: range(100).map(String), total: 100, hasMore: false });
    expect(await complete('101')).toEqual({ values: range(100).map(String), total: 101, hasMore: true });
  });

  async function timed(serverLimits?: object) {
    const clock = virtualClock();
    const server = newServer({ runtime: clock.runtime, limits: serverLimits });
    const held = holdingTool(server);
    return { clock, server, held, client: await pair(server, revision, { runtime: clock.runtime }) };
  }

  it('times out after a minute without progress, and cancels', async () => {
    const { clock, held, client } = await timed();
    const calls = range(100).map(() => failure(say(client, 'hold')));
    await clock.advance(59_999);
    expect([held[0]!.call.aborted, clock.timers]).toEqual([false, 2]);
    await clock.advance(1);
    const timeout = { kind: 'timeout', outcome: 'unknown', option: 'requestTimeout', limit: 60_000 };
    for (const call of calls) expect(await call).toMatchObject({ ...timeout, message: naming('requestTimeout') });
    expect([held.every(({ call }) => call.aborted), clock.timers]).toEqual([true, 0]);
  });

  it('lets progress put that off, for ten minutes in all', async () => {
    const { clock, held, client } = await timed({ handlerTimeout: Infinity });
    const call = failure(say(client, 'hold', {}, { onProgress() {} }));
    for (const step of range(12)) {
      await clock.advance(49_999);
      held[0]!.call.progress(step);
    }
    expect(held[0]!.call.aborted).toBe(false);
    await clock.advance(12);
    expect(await call).toMatchObject({ kind: 'timeout', option: 'totalTimeout', limit: 600_000 });
  });

  it('stops a handler after ten minutes, as a fault of the tool', async () => {
    const { clock, held, client } = await timed();
    const call = client.callTool(HOLD, { timeout: Infinity });
    await clock.advance(600_000);
    expect(toolFailure(await call)).toMatchObject({ code: 'timeout', fault: true });
    expect(held[0]!.call.signal.reason).toMatchObject({ kind: 'timeout', option: 'handlerTimeout' });
  });

  it('closes a server by refusing new work, draining, and then aborting', async () => {
    const { clock, server, held } = await timed();
    const { link, request, take } = rawClient(server, revision);
    for (const id of [1, 2]) request(id, 'tools/call', HOLD);
    const closing = link.close();
    expect(request(3, 'tools/call', HOLD)).toMatchObject([{ id: 3, error: { code: ErrorCode.Busy } }]);
    held[0]!.finish('in time');
    await clock.advance(4999);
    expect(take()).toMatchObject([{ id: 1, result: { content: [text('in time')] } }]);
    await clock.advance(1);
    await closing;
    expect(take()).toMatchObject([{ id: 2, error: { message: naming('shutdownGrace') } }]);
    expect([held[1]!.call.aborted, request(4, 'tools/list'), clock.timers]).toEqual([true, [], 0]);
  });

  it('aborts the calls of a channel that fails to send', async () => {
    const { server, held } = await timed();
    const { link, lines, request } = rawClient(server, revision);
    request(1, 'tools/call', HOLD);
    const failing = server.attach(() => expect.unreachable('Broken'));
    failing.receive('{"jsonrpc":"2.0","id":1,"method":"ping"}');
    await failing.closed;
    expect(takeReports()).toMatchObject([{ error: { message: expect.stringContaining('Broken') } }]);
    expect(held[0]!.call.aborted).toBe(false);
    link.abort();
    held[0]!.finish('late');
    await settle();
    expect([held[0]!.call.signal.reason.kind, lines]).toEqual(['connection', []]);
  });
});

describe('subscriptions/listen', () => {
  const filter = { notifications: { toolsListChanged: true, promptsListChanged: true, unknown: true } };

  it('acknowledges what it honours, names itself in each message, and ends with a result', async () => {
    const clock = virtualClock();
    const server = newServer({ runtime: clock.runtime, capabilities: { tools: {} } });
    const { link, request, take } = rawClient(server, MODERN);
    const _meta = { [`${META}subscriptionId`]: '7' };
    expect(request('7', 'subscriptions/listen', filter)).toEqual([
      {
        jsonrpc: '2.0',
        method: 'notifications/subscriptions/acknowledged',
        params: { notifications: { toolsListChanged: true }, _meta },
      },
    ]);
    await clock.advance(3_600_000);
    for (const name of ['a', 'b']) server.tool({ name }, () => {});
    await settle();
    expect(take()).toEqual([{ jsonrpc: '2.0', method: 'notifications/tools/list_changed', params: { _meta } }]);
    await link.close();
    expect(take()).toMatchObject([{ id: '7', result: { resultType: 'complete', _meta } }, cancellation('7')]);
  });

  it('counts as work no longer once an async filter has been read', async () => {
    const clock = virtualClock();
    const server = newServer({ runtime: clock.runtime, capabilities: { tools: {} }, limits: { maxRequests: 1 } });
    server.subscribable('acmeJobs', async () => ({ accepted: true, topics: ['jobs'] }));
    const { request, take } = rawClient(server, MODERN);
    request(1, 'subscriptions/listen', { notifications: { acmeJobs: true } });
    await clock.advance(3_600_000);
    server.publish('jobs', 'acme/job');
    expect(take()).toMatchObject([{ method: naming('acknowledged') }, { method: 'acme/job' }]);
    expect(request(2, 'server/discover')).toMatchObject([{ result: {} }]);
  });

  it("ends when its caller's credentials expire", async () => {
    const clock = virtualClock();
    const server = newServer({ runtime: clock.runtime, capabilities: { tools: {} } });
    const { request, take } = rawClient(server, MODERN, {
      caller: { id: 'a', expiresAt: clock.runtime.date() + 1000 },
    });
    request(1, 'subscriptions/listen', filter);
    await clock.advance(999);
    expect(take()).toEqual([]);
    await clock.advance(1);
    server.listChanged('tools');
    expect(take()).toMatchObject([{ id: 1, result: {} }, cancellation(1)]);
  });

  it('keeps every digit of a long id, to its last message', async () => {
    const id = '1784000000123456789';
    const { link, lines } = rawClient(newServer({ capabilities: { tools: {} } }), MODERN);
    const params = JSON.stringify({ ...filter, _meta: modernMeta() });
    link.receive(`{"jsonrpc":"2.0","id":${id},"method":"subscriptions/listen","params":${params}}`);
    await link.close();
    expect(lines).toEqual([
      naming(`subscriptionId":${id}}`),
      expect.stringMatching(`"id":${id},"result":.*subscriptionId":${id}[,}]`),
      naming(`"requestId":${id}}`),
    ]);
  });

  it('is bounded, and silent after a cancellation', async () => {
    const server = newServer({ capabilities: { tools: {} }, limits: { maxSubscriptions: 1 } });
    const { request, send, take } = rawClient(server, MODERN);
    request(1, 'subscriptions/listen', filter);
    const answers = request(2, 'subscriptions/listen', filter);
    await settle();
    expect([...answers, ...take()]).toMatchObject([{ error: { message: naming('maxSubscriptions') } }]);
    expect(send(cancellation(1))).toEqual([]);
    server.listChanged('tools');
    expect(take()).toEqual([]);
    expect(request(2, 'subscriptions/listen', filter)).toMatchObject([{ method: naming('acknowledged') }]);
  });
});

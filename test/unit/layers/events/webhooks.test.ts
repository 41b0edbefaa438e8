import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { WebhookReceiver } from 'mcp-keel/events';
import { webhookListener, webhookSender } from 'mcp-keel/events/node';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { deferred, failure, range, takeReports, until } from '../../../support/harness.ts';
import { noteServer, numbersOf, take } from './rig.ts';

const ANN = { id: 'ann' };
const URL_OF_HOOK = 'https://hooks.example/in';
const secretOf = (fill: number, length = 32) => `whsec_${Buffer.alloc(length, fill).toString('base64')}`;
const hook = (changes?: object) => ({
  delivery: { mode: 'webhook', url: URL_OF_HOOK, secret: secretOf(1), ...changes },
});

function signature(secret: string, headers: any, body: string) {
  const hmac = createHmac('sha256', Buffer.from(secret.slice(6), 'base64'));
  return `v1,${hmac.update(`${headers['webhook-id']}.${headers['webhook-timestamp']}.${body}`).digest('base64')}`;
}

function skipTime(ms: number) {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + ms, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
}

/** A server whose posts go nowhere. `answer` gives the status for each that is no challenge. */
async function rig(answer: (body: any) => any = () => 200, options?: any, settings?: any, others?: any) {
  const [posts, challenges]: any[][] = [[], []];
  async function send(post: any) {
    const json = JSON.parse(post.body);
    (json.challenge ? challenges : posts).push({ ...post, json });
    return { status: json.challenge ? 200 : await answer(json), body: post.body };
  }
  const served = noteServer({ webhooks: { send, retryDelaysMs: [1, 1], ...options }, ...others }, settings);
  const kinds = () => posts.map(({ json }) => json.type ?? json.data.n);
  return { ...served, ...(await served.connect(ANN)), posts, challenges, kinds };
}

describe('subscribing', () => {
  test('is refused until webhooks are enabled, and to a caller that is not signed in', async () => {
    const off = await noteServer().connect(ANN);
    const anonymous = await (await rig()).connect();
    for (const verb of ['subscribe', 'unsubscribe']) {
      expect(await failure(off.request(verb, hook()))).toMatchObject({ code: -32026 });
      expect(await failure(anonymous.request(verb, hook()))).toMatchObject({ code: -32024 });
    }
  });

  test.each([
    { url: 'http://hooks.example/in' },
    { url: 'hooks.example' },
    { url: 'https://user:password@hooks.example/' },
    { url: 'https://localhost/' },
    { url: 'https://10.1.2.3/' },
    { url: 'https://0x7f.1/' },
    { url: 'https://[::ffff:192.168.0.1]/' },
    { url: 'http://trusted.example:81/' },
    { url: 'blob:http://trusted.example/x' },
    { secret: secretOf(1, 23) },
    { secret: secretOf(1, 65) },
    { secret: secretOf(1).slice(6) },
    { mode: 'push' },
  ])('with %j is refused before anything is sent', async (changes) => {
    const { request, challenges } = await rig(undefined, { trustedOrigins: ['http://trusted.example'] });
    expect(await failure(request('subscribe', hook(changes)))).toMatchObject({ code: -32602 });
    expect(challenges).toEqual([]);
  });

  test('again renews, and one challenge serves each caller and URL', async () => {
    const { request, connect, challenges } = await rig();
    const first = await request('subscribe', { ...hook(), ttlMs: 60_000 });
    const again = await request('subscribe', { ...hook(), arguments: {}, ttlMs: null });
    const other = await request('subscribe', { ...hook(), arguments: { room: 'a' } });
    expect(challenges).toHaveLength(1);
    const expiresAt = Date.now() + 30_000;
    const bob = await connect({ id: 'bob', expiresAt });
    expect(await failure(bob.request('unsubscribe', hook()))).toMatchObject({
      code: -32023,
      data: { kind: 'subscription' },
    });
    const bobs = await bob.request('subscribe', hook());
    expect(challenges.map(({ headers }) => headers['x-mcp-subscription-id'])).toEqual([first.id, bobs.id]);
    expect(new Set([first.id, other.id, bobs.id]).size).toBe(3);
    expect(again).toMatchObject({ id: first.id, deliveryStatus: { active: true } });
    expect(
      [first, again].map(({ refreshBefore }) => Math.round((Date.parse(refreshBefore) - Date.now()) / 60_000)),
    ).toEqual([1, 60]);
    expect(Date.parse(bobs.refreshBefore)).toBe(expiresAt);
  });

  test.each([
    [{ status: 200, body: '{"challenge":"a secret of the endpoint"}' }, 'challenge_failed'],
    [{ status: 302, body: '' }, 'challenge_failed'],
    [{ failure: 'timeout' }, 'timeout'],
  ])('fails when the challenge is answered with %j, and cannot be used to flood', async (answer, reason) => {
    const send = vi.fn(async () => answer);
    const { request, emit } = await rig(undefined, { send });
    for (const _ of range(20)) {
      const error = await failure(request('subscribe', hook()));
      expect([error.code, error.data, error.message]).toEqual([
        -32027,
        { reason },
        `The webhook was not verified: ${reason}`,
      ]);
    }
    expect(await failure(request('subscribe', hook()))).toMatchObject({
      code: -32025,
      data: { limit: 'verification' },
    });
    await emit(1);
    expect(send).toHaveBeenCalledTimes(20);
  });

  test('is bounded for each caller and for all, and unsubscribing makes room', async () => {
    const { request, connect } = await rig(undefined, { maxSubscriptions: 2, maxSubscriptionsPerCaller: 1 });
    const second = { ...hook(), arguments: { room: 'a' } };
    await request('subscribe', hook());
    expect(await failure(request('subscribe', second))).toMatchObject({ code: -32025, data: { max: 1 } });
    await (await connect({ id: 'bob' })).request('subscribe', hook());
    expect(await failure((await connect({ id: 'cy' })).request('subscribe', hook()))).toMatchObject({
      data: { max: 2 },
    });
    await request('unsubscribe', hook());
    expect(await request('subscribe', second)).toHaveProperty('id');
  });
});

describe('a delivery', () => {
  test('is signed, for a while with the old secret too, and stops on unsubscribing', async () => {
    const { request, emit, posts, kinds } = await rig();
    await request('subscribe', hook());
    const signedWith = async (n: number, ...fills: number[]) => {
      await emit(n);
      await until(() => expect(posts).toHaveLength(n));
      const { headers, body } = posts[n - 1];
      expect(headers['webhook-signature']).toBe(
        fills.map((fill) => signature(secretOf(fill), headers, body)).join(' '),
      );
    };
    await signedWith(1, 1);
    await request('subscribe', hook({ secret: secretOf(2) }));
    await signedWith(2, 2, 1);
    skipTime(301_000);
    await signedWith(3, 2);
    await request('unsubscribe', hook());
    await emit(4);
    await request('subscribe', hook());
    await signedWith(4, 1);
    expect(kinds()).toEqual([1, 2, 3, 4]);
  });

  test.each([
    [500, [1, 1, 1, 'gap']],
    [413, [1, 'gap']],
    [410, [1]],
  ])('that gets %i leads to %j', async (status, expected) => {
    const { request, emit, posts, kinds } = await rig(({ data }) => (data?.n === 1 ? status : 200), { concurrency: 1 });
    await request('subscribe', hook());
    await emit(1, 2);
    await until(() => expect(kinds().filter((kind) => kind !== 2)).toEqual(expected));
    await until(() => expect(kinds()).toContain(2));
    const ids = posts.filter(({ json }) => json.data?.n === 1).map(({ headers }) => headers['webhook-id']);
    expect(new Set(ids).size).toBe(1);
  });

  test('never has a cursor beyond an event that is still on its way', async () => {
    const slow = deferred();
    const { request, emit, posts, kinds } = await rig(({ data }) => (data.n === 1 ? slow.promise : 200));
    const { cursor } = await request('subscribe', hook());
    const replayFrom = async (from: string) => numbersOf((await request('poll', { cursor: from })).events);
    await emit(1, 2);
    await until(() => expect(kinds().sort()).toEqual([1, 2]));
    expect(posts.find(({ json }) => json.data.n === 2).json.cursor).toBe(cursor);
    expect(await replayFrom((await request('subscribe', hook())).cursor)).toEqual([1, 2]);
    slow.resolve(200);
    await until(async () => expect(await replayFrom((await request('subscribe', hook())).cursor)).toEqual([]));
  });

  test('that fails shows in the status, as a category alone', async () => {
    const { request, emit } = await rig(() => 503, { retryDelaysMs: [60_000] });
    await request('subscribe', hook());
    await emit(1);
    const deliveryStatus = { active: true, lastError: 'http_5xx', failedSince: expect.any(String) };
    await until(async () => expect((await request('subscribe', hook())).deliveryStatus).toEqual(deliveryStatus));
  });

  test("stops when the subscription lapses, and resumes from the client's cursor", async () => {
    const { request, emit, kinds } = await rig(undefined, { concurrency: 1 });
    await request('subscribe', { ...hook(), ttlMs: 60_000 });
    skipTime(61_000);
    await emit(1);
    const { cursor } = await request('poll');
    await emit(2);
    expect(await request('subscribe', { ...hook(), cursor })).not.toHaveProperty('deliveryStatus');
    await until(() => expect(kinds()).toEqual([2]));
  });

  test('goes only to those who may have it, and ends when access or the event type does', async () => {
    const members = new Set(['ann', 'bob']);
    const settings = {
      authorize: ({ caller }: any) => members.has(caller.id),
      match: ({ room }: any, { caller }: any) => room === caller.id,
    };
    const { request, connect, note, posts } = await rig(undefined, {}, settings, { recheckMs: 1e-9 });
    const { id } = await request('subscribe', hook());
    await (await connect({ id: 'bob' })).request('subscribe', hook());
    const toAnn = () =>
      posts
        .filter(({ headers }) => headers['x-mcp-subscription-id'] === id)
        .map(({ json }) => json.error?.code ?? json.data.n);
    await note.emit({ n: 1, room: 'bob' });
    await note.emit({ n: 2, room: 'ann' });
    await until(() => expect(toAnn()).toEqual([2]));
    members.delete('ann');
    await note.emit({ n: 3, room: 'ann' });
    await until(() => expect(toAnn()).toEqual([2, -32024]));
    expect(await failure(request('subscribe', hook()))).toMatchObject({ code: -32024 });
    note.remove();
    await until(() => expect(posts.at(-1).json).toMatchObject({ type: 'terminated', error: { code: -32023 } }));
  });

  test('whose sender throws is reported and tried again', async () => {
    const answer = vi.fn().mockRejectedValueOnce(new Error('Broken')).mockResolvedValue(200);
    const { request, emit, kinds } = await rig(answer);
    await request('subscribe', hook());
    await emit(1);
    await until(() => expect(kinds()).toEqual([1, 1]));
    expect(takeReports()).toMatchObject([{ error: { message: 'Broken' } }]);
  });
});

describe('a receiver', () => {
  async function received(webhooks?: object, followOptions?: object) {
    const receiver = new WebhookReceiver(`${URL_OF_HOOK}?tenant=a%20b`);
    const posts: any[] = [];
    const post = ({ url, headers, body }: any) => receiver.fetch(new Request(url, { method: 'POST', headers, body }));
    async function send(each: any) {
      const response = await post(each);
      posts.push({ ...each, status: response.status });
      return { status: response.status, body: await response.text() };
    }
    const served = noteServer({ webhooks: { send, concurrency: 1, ...webhooks } });
    return { ...served, ...(await served.connect(ANN, { receiver, ...followOptions })), posts, post };
  }

  test('takes only what is signed and fresh, and each event once', async () => {
    const { events, emit, posts, post } = await received();
    const subscription = await events.subscribe({ name: 'note' });
    await emit(1);
    expect([subscription.delivery, await take(subscription, 1)]).toEqual(['webhook', [1]]);
    await until(() => expect(posts).toHaveLength(2));
    const good = posts[1];
    const statusOf = async (changes: object) => (await post({ ...good, ...changes })).status;
    expect(good.url.search).toMatch(/^\?tenant=a%20b&/);
    expect(await statusOf({})).toBe(204);
    expect(await statusOf({ body: good.body.replace('"n":1', '"n":9') })).toBe(401);
    expect(await statusOf({ body: '{"type":"verification","challenge":"x"}' })).toBe(401);
    expect(await statusOf({ body: ' '.repeat(300_000) })).toBe(413);
    expect(await statusOf({ headers: { ...good.headers, 'webhook-timestamp': '1' } })).toBe(400);
    expect(await statusOf({ headers: {} })).toBe(400);
    await emit(2);
    expect(await take(subscription, 1)).toEqual([2]);
    await subscription.close();
    expect(await statusOf({})).toBe(410);
  });

  test('keeps twin subscriptions apart, replays from a cursor, and unsubscribes on closing', async () => {
    const { events, emit } = await received({ maxSubscriptionsPerCaller: 2 });
    const first = await events.subscribe({ name: 'note' });
    await emit(1, 2);
    const second = await events.subscribe({ name: 'note', cursor: first.cursor });
    expect([await take(first, 2), await take(second, 2)]).toEqual([
      [1, 2],
      [1, 2],
    ]);
    expect(await failure(events.subscribe({ name: 'note' }))).toMatchObject({ code: -32025 });
    await first.close();
    expect((await events.subscribe({ name: 'note' })).delivery).toBe('webhook');
  });

  test('has the server wait while the loop is behind, and keeps the subscription refreshed', async () => {
    const retryDelaysMs = range(2000).map(() => 5);
    const { events, emit, posts } = await received({ retryDelaysMs, ttlMs: 300 }, { maxQueuedBytes: 1 });
    const subscription = await events.subscribe({ name: 'note' });
    await emit(1, 2, 3);
    await until(() => expect(subscription.deliveryStatus?.lastError).toBe('http_5xx'));
    expect(posts.map(({ status }) => status)).toContain(503);
    expect(await take(subscription, 3)).toEqual([1, 2, 3]);
  });

  test('passes on a gap, and the end of the event type', async () => {
    const { events, emit, note, posts } = await received({ retryDelaysMs: [] }, { maxQueuedBytes: 1 });
    const onGap = vi.fn();
    const subscription = await events.subscribe({ name: 'note', onGap });
    await emit(1, 2);
    await until(() => expect(posts.at(-1).body).toContain('"gap"'));
    note.remove();
    expect(await take(subscription, 1)).toEqual([1]);
    expect(await failure(take(subscription, 1))).toMatchObject({ code: -32023 });
    expect(onGap).toHaveBeenCalledOnce();
  });
});

describe('on Node', () => {
  async function listening(listener?: any) {
    const http = createServer(listener).listen(0, '127.0.0.1');
    await once(http, 'listening');
    onTestFinished(() => void http.close().closeAllConnections());
    const { port } = http.address() as any;
    return { http, port, origin: `http://127.0.0.1:${port}` };
  }
  const postTo = (url: string, changes?: object) => ({
    url: new URL(url),
    headers: {},
    body: '{}',
    trusted: true,
    timeoutMs: 10_000,
    ...changes,
  });

  test('events travel from the sender to the listener, and a body that is too large is refused', async () => {
    const { http, origin } = await listening();
    const receiver = new WebhookReceiver(`${origin}/in`);
    const urls: string[] = [];
    http.on('request', webhookListener(receiver)).on('request', ({ url }) => urls.push(url as string));
    const send = webhookSender();
    const { connect, note } = noteServer({ webhooks: { send, trustedOrigins: [origin] } });
    const subscription = await (await connect(ANN, { receiver })).events.subscribe({ name: 'note' });
    await note.emit({ n: 1, room: 'é😀' });
    expect((await subscription[Symbol.asyncIterator]().next()).value.data).toEqual({ n: 1, room: 'é😀' });
    const headers = {
      'webhook-id': 'x',
      'webhook-timestamp': `${Math.floor(Date.now() / 1000)}`,
      'webhook-signature': 'x',
    };
    expect(await send(postTo(origin + urls[0], { headers, body: ' '.repeat(262_145) }))).toMatchObject({ status: 413 });
  });

  test('no connection is opened to a private address, however it is named', async () => {
    const { http, port } = await listening();
    const connected = vi.fn();
    http.on('connection', connected);
    const resolve = vi.fn(async () => ['127.0.0.1']);
    const send = webhookSender({ resolve });
    for (const url of [
      `https://hooks.example:${port}/`,
      `https://127.0.0.1:${port}/`,
      `http://hooks.example:${port}/`,
    ]) {
      expect(await send(postTo(url, { trusted: false }))).toEqual({ failure: 'connection_refused' });
    }
    expect([resolve.mock.calls, connected.mock.calls]).toEqual([[['hooks.example']], []]);
    // The same name does lead here once it is trusted. This port speaks no TLS.
    expect(await send(postTo(`https://hooks.example:${port}/`))).toEqual({ failure: 'tls_error' });
    expect(connected).toHaveBeenCalledOnce();
  });

  test('no redirect is followed, no endless answer read, and no silence waited out', async () => {
    const paths: string[] = [];
    const { origin, http } = await listening((request: any, response: any) => {
      paths.push(request.url);
      if (request.url === '/moved') response.writeHead(307, { location: '/elsewhere' }).end();
      if (request.url === '/endless') response.write('x'.repeat(10_000));
    });
    const send = webhookSender();
    expect(await send(postTo(`${origin}/moved`))).toEqual({ status: 307, body: '' });
    expect(await send(postTo(`${origin}/endless`, { timeoutMs: Infinity }))).toMatchObject({ status: 200 });
    expect(paths).toEqual(['/moved', '/endless']);
    expect(await send(postTo(`${origin}/silent`, { timeoutMs: 20 }))).toEqual({ failure: 'timeout' });
    http.close().closeAllConnections();
    expect(await send(postTo(origin))).toEqual({ failure: 'connection_refused' });
  });
});

test('a refresh during a shutdown gets "busy", so that the client keeps its subscription', async () => {
  const { request, service } = await rig();
  await request('subscribe', hook());
  await service.close();
  expect(await failure(request('subscribe', hook()))).toMatchObject({ retryable: true });
});

test('a client that may not have webhooks gets a stream, unless it has asked for them', async () => {
  const { connect, emit } = await rig();
  const { events } = await connect(undefined, { receiver: new WebhookReceiver(URL_OF_HOOK) });
  expect(await failure(events.subscribe({ name: 'note', delivery: 'webhook' }))).toMatchObject({ code: -32024 });
  await using subscription = await events.subscribe({ name: 'note' });
  await emit(1);
  expect([subscription.delivery, ...(await take(subscription, 1))]).toEqual(['push', 1]);
  expect(takeReports()[0].error.message).toContain('only for callers that are signed in');
});

// Event streams: when they open, keep-alives, disconnects, backpressure and resumption.
import { setImmediate as turn } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { ADAPTERS, NOTE, startSite } from '../../../support/http/sites.ts';
import { echo, handshake, modern, rpc, textOf, until } from '../../../support/http/wire.ts';

const _meta = { progressToken: 'p' };
const streamingWait = { name: 'wait', arguments: { stream: true }, _meta };
const gist = (messages) => messages.map(({ params, result }) => params?.progress ?? textOf(result));
const MEBIBYTE = 2 ** 20;

describe.each(ADAPTERS)('%s adapter', (adapter) => {
  test('a call that takes a while, with nothing to stream, still gets JSON', async () => {
    const { url, held } = await startSite(adapter);
    const reply = modern(url, 'tools/call', { name: 'wait' });
    (await until(() => held[0])).finish();
    expect((await reply).headers['content-type']).toBe('application/json');
  });

  test('progress turns the answer into a stream, which in 2026-07-28 has no event ids', async () => {
    const { url } = await startSite(adapter);
    const reply = await modern(url, 'tools/call', { name: 'count', _meta });
    expect(reply.headers).toMatchObject({ 'content-type': 'text/event-stream', 'x-accel-buffering': 'no' });
    expect(reply.headers['cache-control']).toContain('no-cache');
    expect(await reply.text()).not.toMatch(/^id:/m);
    expect(gist(await reply.messages())).toEqual([1, 2, 3, 'counted']);
  });

  test('a client that accepts only JSON gets the answer without the progress', async () => {
    const { url } = await startSite(adapter);
    const reply = await modern(url, 'tools/call', { name: 'count', _meta }, { accept: 'application/json' });
    expect(textOf((await reply.json()).result)).toBe('counted');
  });

  test('line breaks in a result cannot start an event', async () => {
    const text = 'a\n\ndata: {}\r\n\r\u2028';
    const reply = await echo((await startSite(adapter)).url, { accept: 'text/event-stream' }, text);
    expect(gist(await reply.messages())).toEqual([text]);
  });

  test('quiet calls, subscriptions and GET streams get comments', async () => {
    const { url, held } = await startSite(adapter, { limits: { keepAlive: 10 } });
    const session = await handshake(url);
    const call = await modern(url, 'tools/call', { name: 'wait' });
    const subscription = await modern(url, 'subscriptions/listen', { notifications: { toolsListChanged: true } });
    for (const reply of [call, subscription, await session.get()]) {
      await reply.block();
      expect([await reply.block(), await reply.block()]).toEqual([{ '': '' }, { '': '' }]);
    }
    held[0].finish();
    expect(gist(await call.messages())).toEqual(['done']);
  });

  test('in 2026-07-28 a disconnect cancels, before the head and after it', async () => {
    const { url, held } = await startSite(adapter);
    const leaving = new AbortController();
    modern(url, 'tools/call', { name: 'wait' }, {}, leaving.signal).catch(() => {});
    await until(() => held[0]);
    const streaming = await modern(url, 'tools/call', streamingWait);
    leaving.abort();
    await until(() => held[0].call.aborted);
    expect(held[1].call.aborted).toBe(false);
    streaming.drop();
    await until(() => held[1].call.aborted);
    expect(held.map(({ call }) => call.signal.reason.kind)).toEqual(['cancelled', 'cancelled']);
  });

  test('with a handshake a disconnect does not cancel', async () => {
    const { url, held, sockets } = await startSite(adapter);
    const session = await handshake(url);
    const leaving = new AbortController();
    session.post(rpc(1, 'tools/call', { name: 'wait' }), leaving.signal).catch(() => {});
    await until(() => held[0]);
    leaving.abort();
    (await session.call('wait', { stream: true })).drop();
    await until(() => sockets.size === 0);
    await session.request('ping');
    expect(held.map(({ call }) => call.aborted)).toEqual([false, false]);
  });

  test('a subscription is acknowledged first, and its place is freed when the client goes', async () => {
    const { url, server, sockets } = await startSite(adapter, { server: { limits: { maxSubscriptions: 1 } } });
    const listen = (headers = {}) =>
      modern(url, 'subscriptions/listen', { notifications: { resourceSubscriptions: [NOTE] } }, headers);
    expect((await listen({ accept: 'application/json' })).status).toBe(406);
    const first = await listen();
    expect((await first.message()).method).toBe('notifications/subscriptions/acknowledged');
    server.resourceUpdated(NOTE);
    expect((await first.message()).params).toEqual({
      uri: NOTE,
      _meta: { 'io.modelcontextprotocol/subscriptionId': 7 },
    });
    expect([(await listen()).status, (await (await handshake(url)).get()).status]).toEqual([503, 503]);
    first.drop();
    await until(() => sockets.size === 0);
    expect((await listen()).status).toBe(200);
  });

  test('progress for a client that does not read is dropped, and the answer is not', async () => {
    const { url, held } = await startSite(adapter, { server: { limits: { maxUnsentBytes: 65_536 } } });
    const reply = await modern(url, 'tools/call', streamingWait);
    const message = 'x'.repeat(MEBIBYTE / 4);
    for (let step = 2; step <= 256; step++) await turn(held[0].call.progress(step, undefined, message));
    expect((await echo(url)).status).toBe(200);
    held[0].finish();
    const received = gist(await reply.messages());
    expect(received.at(-1)).toBe('done');
    expect(received.length).toBeLessThan(128);
  });

  test('a subscriber that does not read is owed only the latest change', async () => {
    const { url, server, close } = await startSite(adapter);
    server.subscribable('acme', () => ({ accepted: true, topics: ['acme'] }));
    const reply = await modern(url, 'subscriptions/listen', { notifications: { acme: true } });
    const padding = 'x'.repeat(MEBIBYTE / 4);
    for (let serial = 1; serial <= 256; serial++)
      await turn(server.publish('acme', 'notifications/acme', { serial, padding }));
    let received = 0;
    while ((await reply.message()).params.serial !== 256) received++;
    expect(received).toBeLessThan(128);
    await close();
  });

  describe('resumption', () => {
    test('only 2025-11-25 is primed, with an id and no data', async () => {
      const { url } = await startSite(adapter);
      const firstOf = async (revision: string) => (await (await handshake(url, { revision })).call('count')).block();
      expect(await firstOf('2025-11-25')).toMatchObject({ id: expect.any(String), data: '' });
      expect((await firstOf('2025-06-18')).data).toContain('notifications/progress');
    });

    test("GET replays what followed an event, then goes on live, and never another stream's", async () => {
      const { url, held } = await startSite(adapter);
      const session = await handshake(url);
      const [mine, other] = [
        await session.call('wait', { stream: true }, 1),
        await session.call('wait', { stream: true }, 2),
      ];
      const [{ id }, { id: otherId }] = [await mine.event(), await other.event()];
      expect(id).not.toBe(otherId);
      mine.drop();
      held[0].call.progress(2);
      held[1].call.progress(99);
      const resumed = await session.get(id);
      const replayed = await resumed.event();
      held[0].call.progress(3);
      held[0].finish();
      expect(gist([replayed.message, ...(await resumed.messages())])).toEqual([2, 3, 'done']);
      expect(gist(await (await session.get(replayed.id)).messages())).toEqual([3, 'done']);
    });

    test('a handler can end the response with `retry`, and its answer waits for the client', async () => {
      const { url, held } = await startSite(adapter);
      const session = await handshake(url);
      const pending = session.call('wait');
      (await until(() => held[0])).call.disconnect(250);
      const reply = await pending;
      const text = await reply.text();
      expect(text.match(/^retry: \d+$/gm).at(-1)).toBe('retry: 250');
      held[0].finish();
      expect(gist(await (await session.get((await reply.block()).id)).messages())).toEqual(['done']);
    });

    test('an older client is never made to poll', async () => {
      const { url, held } = await startSite(adapter);
      const reply = await (await handshake(url, { revision: '2025-06-18' })).call('wait', { stream: true });
      held[0].call.disconnect();
      held[0].finish();
      expect(gist(await reply.messages())).toEqual([1, 'done']);
    });

    test('events that are gone give 404, never a stream with a gap', async () => {
      let skipped = 0;
      const server = { runtime: { now: () => performance.now() + skipped } };
      const { url, held } = await startSite(adapter, { server, limits: { maxReplayBytes: 100_000 } });
      const session = await handshake(url);
      const { id: crowdedOut } = await (await session.call('wait', { stream: true })).event();
      held[0].call.progress(2, undefined, 'x'.repeat(100_001));
      held[0].call.progress(3);
      expect((await session.get(crowdedOut)).status).toBe(404);
      const { id: old } = await (await session.call('count')).event();
      expect((await session.get(old)).status).toBe(200);
      skipped += 300_001;
      expect((await session.get(old)).status).toBe(404);
      expect((await session.get('not an id')).status).toBe(400);
    });
  });
});

test('a fetch handler shows life within the 10 s after which Bun closes a quiet connection', async () => {
  const delays: number[] = [];
  const runtime = { setTimeout: (then, ms: number) => delays.push(ms) && setTimeout(then, ms) };
  const { url } = await startSite('fetch', { server: { runtime } });
  await modern(url, 'tools/call', streamingWait);
  expect(Math.min(...delays)).toBeLessThan(10_000);
});

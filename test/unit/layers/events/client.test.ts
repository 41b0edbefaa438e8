import fc from 'fast-check';
import { RpcError } from 'mcp-keel';
import { eventMethods, followEvents } from 'mcp-keel/events';
import { connect, serveHttp } from 'mcp-keel/node';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import {
  CLIENT_INFO,
  failure,
  MODERN,
  namesOf,
  never,
  newServer,
  pair,
  range,
  takeReports,
  until,
} from '../../../support/harness.ts';
import { noteServer, take } from './rig.ts';

describe.each(['poll', 'push'] as const)('by %s', (delivery) => {
  test('events come in order, without repeats, and the cursor covers what the loop has finished', async () => {
    const { note, emit, connect } = noteServer();
    const { events } = await connect();
    const first = await events.subscribe({ name: 'note', delivery });
    for (const n of [1, 1, 2]) await note.emit({ n }, { eventId: `id ${n}` });
    expect(await take(first, 2)).toEqual([1, 2]);
    await emit(3);
    for await (const { data } of first) {
      expect(data.n).toBe(3);
      break;
    }
    await emit(4);
    expect(await take(await events.subscribe({ name: 'note', delivery, cursor: first.cursor }), 2)).toEqual([3, 4]);
  });

  test('a gap is told between the events around it, or else reported', async () => {
    const { emit, connect } = noteServer({ replay: { maxEvents: 1 } });
    const { events, request } = await connect();
    const { cursor } = await request('poll');
    await emit(1, 2);
    const seen: unknown[] = [];
    const subscription = await events.subscribe({ name: 'note', delivery, cursor, onGap: () => seen.push('gap') });
    expect([seen, subscription.cursor]).toEqual([[], cursor]);
    seen.push(...(await take(subscription, 1)));
    expect(seen).toEqual(['gap', 2]);
    await take(await events.subscribe({ name: 'note', delivery, cursor }), 1);
    expect(takeReports()[0].error.message).toMatch(/"note" may have been missed/);
  });

  test('a slow loop loses nothing, whatever the bursts and the room in its queue', async () => {
    await fc.assert(
      fc.asyncProperty(
        fc.array(fc.integer({ min: 1, max: 40 }), { maxLength: 4 }),
        fc.integer({ min: 1, max: 5000 }),
        async (bursts, maxQueuedBytes) => {
          const { emit, connect } = noteServer();
          const subscription = await (await connect(undefined, { maxQueuedBytes })).events.subscribe({
            name: 'note',
            delivery,
          });
          const taken: number[] = [];
          let count = 0;
          for (const size of bursts) {
            await emit(...range(size).map(() => count++));
            taken.push(...(await take(subscription, size >> 1)));
          }
          expect([...taken, ...(await take(subscription, count - taken.length))]).toEqual(range(count));
          await subscription.close();
        },
      ),
      { seed: 19, numRuns: 15 },
    );
  });

  test('it goes on from its cursor when the server comes back', async () => {
    const { server, emit } = noteServer();
    let serving = await serveHttp(server, { port: 0 });
    const client = await connect({ url: serving.url }, CLIENT_INFO, { onError() {} });
    onTestFinished(() => client.close().then(() => serving.close()));
    const onGap = vi.fn();
    const subscription = await followEvents(client, { minIntervalMs: 1 }).subscribe({ name: 'note', delivery, onGap });
    await emit(1);
    expect(await take(subscription, 1)).toEqual([1]);
    const onListChange = vi.fn();
    await client.listen({ eventsListChanged: true }, onListChange);
    await serving.close();
    await emit(2, 3);
    serving = await serveHttp(server, { port: serving.port });
    expect(await take(subscription, 2)).toEqual([2, 3]);
    expect(onGap).not.toHaveBeenCalled();
    await until(() =>
      expect(onListChange).toHaveBeenCalledWith({ method: eventMethods.listChanged.method, params: {} }),
    );
  });

  test('a refusal rejects, and an event type that goes ends the loop', async () => {
    const { note, connect } = noteServer();
    const { events } = await connect();
    expect(await failure(events.subscribe({ name: 'note', delivery, arguments: { x: 1 } }))).toMatchObject({
      code: -32602,
    });
    const subscription = await events.subscribe({ name: 'note', delivery });
    note.remove();
    expect(await failure(take(subscription, 1))).toMatchObject({ code: -32023 });
  });

  test('a signal ends the loop quietly, and closing the client ends it with an error', async () => {
    const { server } = noteServer();
    const client = await pair(server, MODERN, { limits: { shutdownGrace: Infinity } });
    const events = followEvents(client, { minIntervalMs: 1 });
    const stop = new AbortController();
    const stopped = await events.subscribe({ name: 'note', delivery, signal: stop.signal });
    const next = stopped[Symbol.asyncIterator]().next();
    stop.abort();
    expect(await next).toEqual({ done: true, value: undefined });
    expect(await failure(events.subscribe({ name: 'note', delivery, signal: stop.signal }))).toMatchObject({
      kind: 'cancelled',
    });
    const ending = failure(take(await events.subscribe({ name: 'note', delivery }), 1));
    await client.close();
    expect(await ending).toMatchObject({ kind: 'connection' });
    await until(() => expect(server.heldBytes).toBe(0));
  });
});

/** A server whose answers the test writes. */
async function scripted(handlers: Record<string, (params: any, call: any) => unknown>, clientOptions?: object) {
  const server = newServer();
  const list = vi.fn(() => ({
    events: [{ name: 'e', delivery: ['poll', 'push'], inputSchema: {}, payloadSchema: {} }],
  }));
  for (const [name, handler] of Object.entries({ list, ...handlers }))
    server.handle((eventMethods as any)[name], handler as any);
  return { list, events: followEvents(await pair(server, MODERN, clientOptions), { minIntervalMs: 1 }) };
}

const event = (n: number, cursor?: string) => ({ eventId: `${n}`, name: 'e', timestamp: '', data: { n }, cursor });

describe('with a server of another make', () => {
  test('an event type that cannot be used is left out, or refused with the reason', async () => {
    const inputSchema = { type: 'object', properties: { a: { type: 'object', 'x-mcp-header': 'A' } } };
    const listed = [null, { name: 'bad', delivery: ['poll'], inputSchema }, { name: 'hook', delivery: ['webhook'] }];
    const { events } = await scripted({ list: () => ({ events: listed }) });
    expect(namesOf(await events.list())).toEqual(['hook']);
    expect(takeReports()).toHaveLength(2);
    expect(await failure(events.subscribe({ name: 'hook' }))).toMatchObject({ kind: 'not-negotiated' });
    await expect(events.subscribe({ name: 'hook', delivery: 'webhook' })).rejects.toThrow('the option receiver');
    await expect(events.subscribe({ name: 'hook', args: {} } as any)).rejects.toThrow('no option "args"');
  });

  test('nothing is sent to a server without the extension', async () => {
    const events = followEvents(await pair(newServer(), MODERN));
    expect(await failure(events.subscribe({ name: 'e' }))).toMatchObject({
      kind: 'not-negotiated',
      outcome: 'not-sent',
    });
  });

  test('a silent stream is opened again from the cursor, and errors in it are only reported', async () => {
    const cursors: unknown[] = [];
    const { events } = await scripted({
      stream({ cursor }, call) {
        const n = cursors.push(cursor);
        call.keepOpen(() => {});
        call.notify(eventMethods.active, { cursor: cursor ?? 'c0', heartbeatMs: n === 1 ? 5 : 60_000 });
        if (n === 1) call.notify(eventMethods.error, { error: { code: 1, message: 'Upstream\u001b' } });
        if (n === 1) call.notify(eventMethods.event, { data: {} });
        call.notify(eventMethods.event, event(n, `c${n}`));
        call.notify(eventMethods.heartbeat, { cursor: `after c${n}` });
        return new Promise((resolve) => call.signal.addEventListener('abort', resolve));
      },
    });
    expect(await take(await events.subscribe({ name: 'e' }), 2)).toEqual([1, 2]);
    expect(cursors).toEqual([null, 'after c1']);
    expect(takeReports().map(({ error }) => error.message)).toEqual([
      'Upstream\\u001b',
      expect.stringMatching('malformed'),
    ]);
  });

  test('without replay, each new stream is a gap', async () => {
    let n = 0;
    const { events } = await scripted({
      stream(_, call) {
        call.keepOpen(() => {});
        call.notify(eventMethods.active, { heartbeatMs: 60_000 });
        call.notify(eventMethods.event, event(++n));
      },
    });
    const onGap = vi.fn();
    const subscription = await events.subscribe({ name: 'e', onGap });
    expect(await take(subscription, 2)).toEqual([1, 2]);
    expect([onGap.mock.calls, subscription.cursor]).toEqual([[[null]], null]);
  });

  test('a stream that never begins gives way to polls', async () => {
    const handlers = { stream: never, poll: () => ({ events: [event(1)] }) };
    const { events } = await scripted(handlers, { limits: { requestTimeout: 200 } });
    const subscription = await events.subscribe({ name: 'e' });
    expect([subscription.delivery, await take(subscription, 1)]).toEqual(['poll', [1]]);
    expect(takeReports()).toMatchObject([{ error: { kind: 'timeout' } }]);
  });

  test('a changed schema is listed again once, and a passing failure is tried again', async () => {
    const changed = new RpcError(-32026, 'Changed', { reason: 'schema_changed' });
    const answers = [{ events: [] }, changed, new RpcError(-32603, 'Oops'), { events: [event(1)] }, changed, changed];
    const { events, list } = await scripted({
      poll() {
        const answer = answers.shift();
        if (answer instanceof Error) throw answer;
        return answer;
      },
    });
    const subscription = await events.subscribe({ name: 'e', delivery: 'poll' });
    expect(await take(subscription, 1)).toEqual([1]);
    expect(await failure(take(subscription, 1))).toMatchObject({ code: -32026 });
    expect(list).toHaveBeenCalledTimes(3);
    expect(takeReports()).toMatchObject([{ error: { message: 'Oops' } }]);
  });

  test('a claim of more that brings nothing is no reason to hurry', async () => {
    const poll = vi.fn(() => ({ events: [], cursor: 'same', hasMore: true, nextPollMs: 60_000 }));
    const { events } = await scripted({ poll });
    const subscription = await events.subscribe({ name: 'e', delivery: 'poll', cursor: 'same' });
    await events.list();
    await subscription.close();
    expect(poll).toHaveBeenCalledOnce();
  });
});

test.each(['poll', 'push'] as const)('a subscription by %s outlasts the shutdown of its server', async (delivery) => {
  const [old, next] = [noteServer(), noteServer()];
  const front = await serveHttp(old.server, { port: 0 });
  const errors: any[] = [];
  const client = await connect({ url: front.url }, CLIENT_INFO, { onError: (error) => errors.push(error) });
  onTestFinished(() => client.close());
  const onGap = vi.fn();
  const subscription = await followEvents(client, { minIntervalMs: 1 }).subscribe({ name: 'note', delivery, onGap });
  await old.service.close();
  await until(() => expect(errors).not.toHaveLength(0));
  expect(errors[0]).toMatchObject({ retryable: true, message: expect.stringContaining('shutting down') });
  await front.close();
  await next.emit(7);
  onTestFinished((await serveHttp(next.server, { port: Number(new URL(front.url).port) })).close);
  expect(await take(subscription, 1)).toEqual([7]);
  expect(onGap).toHaveBeenCalledOnce();
  await subscription.close();
});

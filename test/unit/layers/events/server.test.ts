import { once } from 'node:events';
import { request } from 'node:http';
import { attach } from 'mcp-keel';
import { EVENTS_EXTENSION, followEvents, serveEvents } from 'mcp-keel/events';
import { ExactNumber } from 'mcp-keel/extend';
import { connect, serveHttp } from 'mcp-keel/node';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import {
  CLIENT_INFO,
  failure,
  LEGACY,
  MODERN,
  namesOf,
  newServer,
  pair,
  range,
  takeReports,
  until,
} from '../../../support/harness.ts';
import { inRoom, NOTE, noteServer, numbersOf } from './rig.ts';

const OBJECT = { type: 'object' } as const;

function fakeTime() {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
}

function streamRequest(params?: object) {
  const _meta = { 'io.modelcontextprotocol/protocolVersion': MODERN, 'io.modelcontextprotocol/clientCapabilities': {} };
  return JSON.stringify({ jsonrpc: '2.0', id: 7, method: 'events/stream', params: { name: 'note', _meta, ...params } });
}

/** Opens a stream as a peer that shows every message. */
function rawStream(server: any, params?: object, options?: object) {
  const texts: string[] = [];
  const link = attach(server, (text) => void texts.push(text), options);
  link.receive(streamRequest(params));
  const messages = () => texts.map((text) => JSON.parse(text));
  const kinds = () => messages().map(({ method, params }) => params?.data?.n ?? method?.split('/').at(-1) ?? 'answer');
  return { link, texts, messages, kinds };
}

describe('the list', () => {
  test('comes in pages, with JSON Schemas for either kind of schema', async () => {
    const { service, connect } = noteServer({}, {}, { pageSize: 1 });
    service.define({ name: 'zod', description: 'Z', payloadSchema: z.object({ a: z.string() }), delivery: ['poll'] });
    const { client, events, request } = await connect();
    expect(client.negotiation.server.capabilities.extensions).toEqual({ [EVENTS_EXTENSION]: { listChanged: true } });
    expect(await events.list()).toMatchObject([
      { ...NOTE, delivery: ['poll', 'push'] },
      { name: 'zod', description: 'Z', delivery: ['poll'], inputSchema: OBJECT, payloadSchema: { required: ['a'] } },
    ]);
    expect(await failure(request('list', { cursor: '9' }))).toMatchObject({ code: -32602 });
  });

  test('announces its changes to those who listen', async () => {
    const { service, connect } = noteServer();
    const heard: string[] = [];
    const { client, events } = await connect();
    await client.listen({ eventsListChanged: true }, ({ method }) => heard.push(method));
    service.define({ name: 'late', payloadSchema: OBJECT }).remove();
    await until(() => expect(heard).toEqual(range(2).map(() => 'notifications/events/list_changed')));
    expect(namesOf(await events.list())).toEqual(['note']);
  });

  test('is refused in a revision with a handshake', async () => {
    const client = await pair(noteServer().server, LEGACY);
    expect(await failure(client.request('events/list'))).toMatchObject({ code: -32601 });
  });
});

describe("an author's mistake", () => {
  test.each([
    [{ name: 'note', payloadSchema: OBJECT }, {}, /among the events already/],
    [{ name: 'a' }, {}, /needs a name and a payloadSchema/],
    [{ name: 'a', payloadSchema: { type: 'string' } }, {}, /must have the type "object"/],
    [{ name: 'a', payloadSchema: OBJECT, inputSchema: OBJECT }, {}, /the setting match/],
    [{ name: 'a', payloadSchema: OBJECT, scopes: ['x'] }, {}, /no option "scopes"/],
    [{ name: 'a', payloadSchema: OBJECT }, { scope: ['x'] }, /no option "scope"/],
    [{ name: 'a', payloadSchema: OBJECT, delivery: ['webhook'] }, {}, /some of this server's: poll, push$/],
  ])('in the definition %j %j is named', (definition: any, settings: any, message) => {
    expect(() => noteServer().service.define(definition, settings)).toThrow(message);
  });

  test('in the options is named', () => {
    expect(() => serveEvents(newServer(), { heartbeat: 1 } as any)).toThrow('"heartbeat" is not an option');
    expect(() => serveEvents(newServer(), { replay: { maxEvents: 0 } })).toThrow('maxEvents must be a number above 0');
    expect(() => serveEvents(newServer(), { webhooks: {} as any })).toThrow('webhookSender()');
    expect(() => serveEvents(noteServer().server)).toThrow('serves events already');
  });

  test('in an event rejects its emit, and nothing is logged', async () => {
    const { note, connect } = noteServer({ maxEventBytes: 300 });
    const { request } = await connect();
    const { cursor } = await request('poll');
    await expect(note.emit({ n: 'one' } as any)).rejects.toThrow(/payloadSchema of the event type "note": n: /);
    await expect(note.emit({ n: 1, room: 'é'.repeat(100) })).rejects.toThrow('(maxEventBytes)');
    await expect(note.emit({ n: 1 }, { timestamp: 'soon' })).rejects.toThrow('"soon" is not a time');
    await expect(note.emit({ n: 1 }, { id: 'x' } as any)).rejects.toThrow('no option "id"');
    expect(await request('poll', { cursor })).toMatchObject({ events: [], cursor });
    note.remove();
    await expect(note.emit({ n: 1 })).rejects.toThrow('no longer served');
  });

  test('of replicas without a store is refused, unless it is meant', async () => {
    const bus = { publish() {}, subscribe: () => () => {} };
    const [forgetful, deliberate] = [noteServer(), noteServer({ store: 'memory' })];
    for (const { server } of [forgetful, deliberate]) server.share({ bus });
    await expect(forgetful.emit(1)).rejects.toThrow('eventsOnRedis');
    await expect(deliberate.emit(1)).resolves.toHaveLength(1);
  });
});

describe('a poll', () => {
  test('starts from now, and pages through what matches', async () => {
    const { note, emit, connect } = noteServer();
    const { request } = await connect();
    await emit(0);
    const first = await request('poll');
    expect(first).toMatchObject({ events: [], truncated: false, hasMore: false, nextPollMs: 2 });
    const data = { n: 1, room: 'a' };
    await note.emit(data, { eventId: 'own', timestamp: '2026-01-02T03:04:05+01:00', _meta: { 'acme/x': 1 } });
    data.room = 'changed afterwards';
    for (const n of [2, 3, 4]) await note.emit({ n, room: n === 3 ? 'a' : 'b' });
    const page = await request('poll', { arguments: { room: 'a' }, cursor: first.cursor, maxEvents: 1 });
    expect(page.hasMore).toBe(true);
    expect(page.events).toEqual([
      {
        eventId: 'own',
        name: 'note',
        timestamp: '2026-01-02T02:04:05.000Z',
        data: { n: 1, room: 'a' },
        _meta: { 'acme/x': 1 },
      },
    ]);
    const last = await request('poll', { arguments: { room: 'a' }, cursor: page.cursor, maxEvents: 1 });
    expect([numbersOf(last.events), last.hasMore]).toEqual([[3], false]);
    expect((await request('poll', { cursor: last.cursor })).events).toEqual([]);
  });

  test('keeps a page within the size of a message', async () => {
    const { note, connect } = noteServer({}, {}, { limits: { maxMessageBytes: 4000 } });
    const { request } = await connect();
    const { cursor } = await request('poll');
    for (const n of range(5)) await note.emit({ n, room: '語'.repeat(500) });
    const page = await request('poll', { cursor });
    expect([numbersOf(page.events), page.hasMore]).toEqual([[0], true]);
  });

  test.each([
    ['maxEvents', { maxEvents: 2 }, {}],
    ['maxBytes', { maxBytes: 300 }, {}],
    ['maxAgeMs', { maxAgeMs: 1500 }, {}],
    ["the client's maxAgeMs", {}, { maxAgeMs: 1500 }],
  ])('says that replay was cut short by %s', async (_, replay, params) => {
    const { emit, connect } = noteServer({ replay });
    const { request } = await connect();
    const { cursor } = await request('poll');
    fakeTime();
    for (const n of range(4)) {
      vi.advanceTimersByTime(1000);
      await emit(n);
    }
    const page = await request('poll', { cursor, ...params });
    expect([numbersOf(page.events), page.truncated]).toEqual([[2, 3], true]);
    expect(await request('poll', { cursor: page.cursor, ...params })).toMatchObject({ truncated: false });
  });

  test('with a cursor from before a restart gets a gap, and all that is kept', async () => {
    const { cursor } = await (await noteServer().connect()).request('poll');
    const { emit, connect } = noteServer();
    await emit(1, 2);
    const { request } = await connect();
    const ahead = `${(await request('poll')).cursor}0`;
    for (const each of [cursor, 'nonsense', ahead]) {
      const page = await request('poll', { cursor: each });
      expect([numbersOf(page.events), page.truncated]).toEqual([[1, 2], true]);
    }
  });

  test.each([
    [{ name: 'other' }, { code: -32023, data: { kind: 'event' } }],
    [{ name: 5 }, { code: -32602 }],
    [{ arguments: { room: 1 } }, { code: -32602, message: expect.stringContaining('room') }],
    [{ arguments: [] }, { code: -32602 }],
    [
      { name: 'bare', arguments: { room: 'a' } },
      { code: -32602, message: expect.stringContaining('takes none') },
    ],
    [{ cursor: 1 }, { code: -32602 }],
    [{ maxEvents: 0 }, { code: -32602 }],
    [{ maxAgeMs: '1' }, { code: -32602 }],
    [{ name: 'pushed' }, { code: -32026, data: { feature: 'deliveryMode', value: 'poll' } }],
  ])('with %j is refused', async (params, error) => {
    const { service, connect } = noteServer();
    service.define({ name: 'bare', payloadSchema: OBJECT });
    service.define({ name: 'pushed', payloadSchema: OBJECT, delivery: ['push'] });
    expect(await failure((await connect()).request('poll', params))).toMatchObject(error);
  });
});

describe('a stream', () => {
  test('is confirmed, names itself in each message, and beats only when quiet', async () => {
    fakeTime();
    const { server, emit, service } = noteServer();
    const { kinds, messages } = rawStream(server, { heartbeatMs: 5 });
    vi.advanceTimersByTime(900);
    await emit(1);
    vi.advanceTimersByTime(900);
    expect(kinds()).toEqual(['active', 1]);
    vi.advanceTimersByTime(100);
    await service.close();
    await vi.advanceTimersByTimeAsync(5000);
    expect(kinds()).toEqual(['active', 1, 'heartbeat', 'answer', 'cancelled']);
    const [active, event, heartbeat, answer] = messages();
    expect(active.params).toMatchObject({ heartbeatMs: 1000, truncated: false });
    expect(heartbeat.params.cursor).toBe(event.params.cursor);
    for (const { _meta } of [active.params, event.params, heartbeat.params, answer.result]) {
      expect(_meta['io.modelcontextprotocol/subscriptionId']).toBe(7);
    }
  });

  test('keeps every digit of an exact number', async () => {
    const { server, service } = noteServer();
    const exact = service.define({ name: 'exact', payloadSchema: OBJECT });
    const { texts } = rawStream(server, { name: 'exact' });
    await exact.emit({ id: new ExactNumber('9007199254740993') });
    expect(texts[1]).toContain('"data":{"id":9007199254740993}');
  });

  test('waits for a client that does not read, and tells it what fell out of the log meanwhile', async () => {
    const { server, emit } = noteServer({ replay: { maxEvents: 2 } });
    let unread = 0;
    const { kinds, messages } = rawStream(server, {}, { backlog: () => unread });
    await emit(1);
    unread = 300_000;
    await emit(2, 3, 4, 5);
    expect(kinds()).toEqual(['active', 1]);
    unread = 0;
    await until(() => expect(kinds()).toEqual(['active', 1, 'active', 4, 5]));
    expect(messages()[2].params.truncated).toBe(true);
  });

  test('is terminated when its event type goes', async () => {
    const { server, note } = noteServer();
    const { messages } = rawStream(server);
    note.remove();
    expect(messages()[1].params.error).toMatchObject({ code: -32023, data: { kind: 'event' } });
    await until(() => expect(server.heldBytes).toBe(0));
  });

  test('counts as a subscription and not as a call, until it is cancelled', async () => {
    const match = vi.fn(inRoom);
    const { server, emit } = noteServer({}, { match }, { limits: { maxRequests: 1, maxSubscriptions: 2 } });
    const streams = range(3).map(() => rawStream(server));
    await until(() => expect(streams.map(({ kinds }) => kinds())).toEqual([['active'], ['active'], ['answer']]));
    expect(streams[2].messages()[0].error.data.option).toBe('maxSubscriptions');
    streams[0].link.receive('{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}');
    await emit(1);
    expect(match).toHaveBeenCalledOnce();
    expect(rawStream(server).kinds()).toEqual(['active']);
  });

  test("ends when its caller's credentials do", async () => {
    const { kinds } = rawStream(noteServer().server, {}, { caller: { id: 'ann', expiresAt: Date.now() + 20 } });
    await until(() => expect(kinds()).toContain('answer'));
  });
});

describe('access', () => {
  test('to a hidden event type is answered like that to none, and scopes are needed', async () => {
    const { connect } = noteServer({}, { visible: ({ caller }: any) => caller.id !== 'eve', scopes: ['notes'] });
    const [eve, bob, ann] = [
      await connect({ id: 'eve' }),
      await connect({ id: 'bob' }),
      await connect({ id: 'ann', scopes: ['notes'] }),
    ];
    expect(await eve.events.list()).toEqual([]);
    for (const verb of ['poll', 'stream']) {
      expect(await failure(eve.request(verb))).toMatchObject({ code: -32023, message: 'Unknown event type "note"' });
      expect(await failure(bob.request(verb))).toMatchObject({ code: -32024, data: { scopes: ['notes'] } });
    }
    expect(await ann.request('poll')).toMatchObject({ events: [] });
  });

  test("is judged for each event, so another caller's cursor gives nothing away", async () => {
    const { note, connect } = noteServer({}, { match: ({ room }: any, { caller }: any) => room === caller.id });
    const { cursor } = await (await connect({ id: 'ann' })).request('poll');
    for (const [n, room] of ['ann', 'bob', 'ann'].entries()) await note.emit({ n, room });
    expect(numbersOf((await (await connect({ id: 'bob' })).request('poll', { cursor })).events)).toEqual([1]);
  });

  test.each([
    ['throws', () => JSON.parse('{'), 1],
    ['is async', async () => true, 1],
    ['gives something like true', () => 'yes', 0],
  ])('is denied by a match that %s', async (_, match, reports) => {
    const { server, emit } = noteServer({}, { match });
    const { kinds } = rawStream(server);
    await emit(1);
    expect(kinds()).toEqual(['active']);
    expect(takeReports()).toHaveLength(reports);
  });

  test('that is revoked ends a stream before its next event', async () => {
    fakeTime();
    let isMember = true;
    const authorize = async ({ arguments: { room } }: any) => isMember && room === 'a';
    const { server, note } = noteServer({ heartbeatMs: 120_000 }, { authorize });
    const [outsider, member] = ['b', 'a'].map((room) => rawStream(server, { arguments: { room } }));
    await vi.advanceTimersByTimeAsync(60_000);
    await note.emit({ n: 1, room: 'a' });
    await vi.advanceTimersByTimeAsync(60_000);
    isMember = false;
    await note.emit({ n: 2, room: 'a' });
    await vi.advanceTimersByTimeAsync(1);
    expect(outsider.messages()).toMatchObject([{ error: { code: -32024 } }]);
    expect(member.kinds()).toEqual(['active', 1, 'terminated', 'answer', 'cancelled']);
    expect(member.messages()[2].params.error.code).toBe(-32024);
  });
});

test('over HTTP, the name and marked arguments must be mirrored in headers', async () => {
  const { server, service } = noteServer();
  const inputSchema = { type: 'object', properties: { region: { type: 'string', 'x-mcp-header': 'Region' } } } as const;
  service.define({ name: 'zoné', inputSchema, payloadSchema: OBJECT }, { match: () => true });
  const serving = await serveHttp(server, { port: 0 });
  const client = await connect({ url: serving.url }, CLIENT_INFO);
  onTestFinished(() => client.close().then(() => serving.close()));
  const params = { name: 'zoné', arguments: { region: 'eu' } };
  const refusal = async (pattern: RegExp) =>
    expect(await failure(client.request('events/poll', params))).toMatchObject({
      code: -32020,
      message: expect.stringMatching(pattern),
    });
  await refusal(/mcp-name/i);
  const events = followEvents(client);
  await refusal(/mcp-param-region/i);
  for (const delivery of ['poll', 'push'] as const)
    expect((await events.subscribe({ ...params, delivery })).cursor).toMatch(/\.0$/);
});

test('over HTTP, a client that stops reading costs no more than the log, and then learns of its gap', async () => {
  const { server, note } = noteServer({ replay: { maxEvents: 10 } });
  const serving = await serveHttp(server, { port: 0 });
  onTestFinished(() => serving.close());
  const headers = {
    'content-type': 'application/json',
    accept: 'text/event-stream',
    'mcp-protocol-version': MODERN,
    'mcp-method': 'events/stream',
    'mcp-name': 'note',
  };
  const [response] = await once(request(serving.url, { method: 'POST', headers }).end(streamRequest()), 'response');
  // Far more than the sockets' own buffers take.
  for (const n of range(400)) await note.emit({ n, room: 'x'.repeat(100_000) });
  expect(server.heldBytes).toBeLessThan(2_000_000);
  let text = '';
  response.on('data', (chunk: Buffer) => {
    text += chunk.toString().replaceAll('x', '');
  });
  await until(() => expect(text).toMatch(/"n":0,.*"truncated":true.*"n":390,.*"n":399,/s));
  response.destroy();
});

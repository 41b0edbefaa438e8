// Messages and ids, as a peer that is careless or broken sends them.
import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import {
  ALL_REVISIONS,
  ERAS,
  holdingTool,
  LEGACY,
  MODERN,
  newServer,
  takeReports,
  text,
} from '../../support/harness.ts';
import { cancellation, META, modernMeta, rawClient } from '../../support/raw-peer.ts';
import { settle } from '../../support/virtual-clock.ts';

function serving(revision: any) {
  const server = newServer();
  server.tool({ name: 'args' }, (args) => JSON.stringify(args));
  const held = holdingTool(server);
  return { server, held, ...rawClient(server, revision) };
}

describe.each(ALL_REVISIONS)('a server on %s', (revision) => {
  it.each([
    ['{"jsonrpc":"2.0","method":', -32700, undefined],
    ['{"jsonrpc":"2.0","id":7,"method":"ping"', -32700, 7],
    ['{"jsonrpc":"2.0","params":{"id":7},"method"', -32700, undefined],
    ['42', -32600, undefined],
    ['null', -32600, undefined],
    ['[]', -32600, undefined],
    ['{"jsonrpc":"2.0","id":7,"method":5}', -32600, 7],
    ['{"jsonrpc":"1.0","id":"a","method":"ping"}', -32600, 'a'],
    ['{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600, undefined],
    ['{"jsonrpc":"2.0","id":{},"method":"ping"}', -32600, undefined],
    ['{"jsonrpc":"2.0","id":1.5,"method":"ping"}', -32600, undefined],
  ])('answers %s with %i, and serves the next message', (line, code, id) => {
    const { send, request } = serving(revision);
    const answers = send(line);
    expect(answers).toMatchObject([{ jsonrpc: '2.0', error: { code, message: expect.any(String) } }]);
    expect(answers[0].id).toBe(id ?? (revision >= LEGACY ? undefined : null));
    expect(request(1, 'tools/list')).toMatchObject([{ id: 1, result: {} }]);
  });

  it('takes a batch only if the revision has them', async () => {
    const { send, take, held } = serving(revision);
    const batch = [
      { id: 1, method: 'tools/call', params: { name: 'hold' } },
      { method: 'notifications/unknown' },
      { id: 2, method: 'ping' },
      { id: 3, method: 4 },
    ];
    if (revision !== '2025-03-26') return expect(send(batch)).toMatchObject([{ error: { code: -32600 } }]);
    expect(send(batch)).toEqual([]);
    held[0]!.finish('late');
    await settle();
    expect(take().map((answers) => answers.sort((a: any, b: any) => a.id - b.id))).toMatchObject([
      [
        { id: 1, result: { content: [text('late')] } },
        { id: 2, result: {} },
        { id: 3, error: { code: -32600 } },
      ],
    ]);
    expect(send([{ method: 'notifications/unknown' }])).toEqual([]);
    expect(send([batch[0], cancellation(1), batch[2]])).toMatchObject([[{ id: 2 }]]);
  });
});

describe.each(ERAS)('a server on %s', (revision) => {
  const meta = JSON.stringify(revision === MODERN ? modernMeta() : {});

  it.each([
    '{"jsonrpc":"2.0","id":1,"result":{}}',
    '{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}',
    '{"jsonrpc":"2.0","id":1,"error":"broken"}',
    '{"jsonrpc":"2.0","result":{}}',
    '{"jsonrpc":"2.0","id":1,"result":{',
    '{"jsonrpc":"2.0","method":"notifications/unknown"}',
    '{"jsonrpc":"2.0","method":"notifications/cancelled"}',
    '{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":{}}}',
    '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1}}',
    '{"jsonrpc":"2.0","method":"tools/call","params":{"name":"hold"}}',
  ])('neither answers nor runs %s', (line) => {
    const { send, held } = serving(revision);
    expect([send(line), held]).toEqual([[], []]);
  });

  it('serves extra members, and null for what is optional', () => {
    const { send, request } = serving(revision);
    const params = revision === MODERN ? { _meta: modernMeta(), cursor: null } : null;
    expect(send({ id: 1, method: 'tools/list', params, extra: true })).toMatchObject([{ id: 1, result: {} }]);
    for (const args of [undefined, null]) {
      expect(request(2, 'tools/call', { name: 'args', arguments: args })[0].result.content).toEqual([text('{}')]);
    }
    expect(request(3, 'tools/call', { name: 'args', arguments: { a: null } })[0].result.content).toEqual([
      text('{"a":null}'),
    ]);
  });

  it.each([0, '', '1', 1])('keeps the id %j apart from its look-alikes, in cancellation too', async (cancelled) => {
    const ids = [0, '', '1', 1];
    const { send, request, take, held } = serving(revision);
    for (const id of ids) expect(request(id, 'tools/call', { name: 'hold' })).toEqual([]);
    send(cancellation(cancelled));
    expect(held.map(({ call }) => call.aborted)).toEqual(ids.map((id) => id === cancelled));
    for (const { finish } of held) finish('done');
    await settle();
    expect(take().map(({ id }) => id)).toEqual(ids.filter((id) => id !== cancelled));
  });

  it('keeps every digit of a long id, in progress and cancellation too', async () => {
    const { link, lines, held } = serving(revision);
    for (const id of ['1784000000123456789', '1784000000123456790']) {
      const withToken = meta.replace('{', `{"progressToken":${id}${meta === '{}' ? '' : ','}`);
      link.receive(`{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":{"name":"hold","_meta":${withToken}}}`);
    }
    link.receive('{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1784000000123456790}}');
    for (const { call, finish } of held) finish(call.progress(1));
    await settle();
    expect(lines).toEqual([
      expect.stringContaining('"progressToken":1784000000123456789,'),
      expect.stringContaining('"id":1784000000123456789,"result"'),
    ]);
  });

  it('refuses an id that is in flight, and lets the first call go on', async () => {
    const { request, take, held } = serving(revision);
    request(1, 'tools/call', { name: 'hold' });
    expect(request(1, 'tools/call', { name: 'hold' })).toMatchObject([{ id: 1, error: { code: -32600 } }]);
    expect(held).toHaveLength(1);
    held[0]!.finish('first');
    await settle();
    expect(take()).toMatchObject([{ id: 1, result: { content: [text('first')] } }]);
  });

  it.each(['__proto__', 'constructor', 'toString', 'hasOwnProperty'])('treats %s as any other name', (name) => {
    const { server, request } = serving(revision);
    server.prompt({ name: 'p', arguments: [{ name, required: true }] }, (args) => `${args[name]}`, { complete: {} });
    const args = JSON.parse(`{"${name}":"mine"}`);
    const peer = rawClient(server, revision);
    const outcome = (method: string, params?: object) => {
      const [{ result, error }] = peer.request(1, method, params);
      return error?.code ?? result;
    };
    expect(request(1, name)).toMatchObject([{ error: { code: -32601 } }]);
    expect(outcome('tools/call', { name })).toBe(-32602);
    expect(outcome('resources/read', { uri: name })).toBe(-32601);
    expect(outcome('prompts/get', { name: 'p' })).toBe(-32602);
    expect(outcome('prompts/get', { name: 'p', arguments: args }).messages[0].content).toEqual(text('mine'));
    const completion = outcome('completion/complete', {
      ref: { type: 'ref/prompt', name: 'p' },
      argument: { name, value: '' },
    });
    expect(completion.completion.values).toEqual([]);

    server.handle(name, () => ({ served: true }));
    server.tool({ name, inputSchema: { type: 'object', required: [name] } }, (given) => JSON.stringify(given));
    expect(outcome(name)).toMatchObject({ served: true });
    expect(outcome('tools/call', { name, arguments: args }).content).toEqual([text(`{"${name}":"mine"}`)]);
    expect(outcome('tools/call', { name }).isError).toBe(true);
  });

  it('refuses an object that cannot be made a string as it would any other', () => {
    const { server } = serving(revision);
    server.prompt({ name: 'p' }, () => '', { complete: {} });
    const params = { ref: { type: { toString: 1 } }, argument: { name: 'a', value: '' } };
    expect(rawClient(server, revision).request(1, 'completion/complete', params)).toMatchObject([
      { error: { code: -32602 } },
    ]);
  });

  const cycle: any = {};
  cycle.cycle = cycle;
  it.each([
    ['a cycle', cycle],
    ['a BigInt', 1n],
    ['a throwing toJSON', { toJSON: () => expect.unreachable('No JSON') }],
  ])('answers a result with %s by an error, and reports it', async (_, value) => {
    const server = newServer();
    server.handle('now', () => ({ value }));
    server.tool({ name: 'later' }, async () => ({ content: [], value }));
    const { request, take } = rawClient(server, revision);
    const answers = [...request(1, 'now'), ...request(2, 'tools/call', { name: 'later' })];
    await settle();
    expect([...answers, ...take()]).toMatchObject([1, 2].map((id) => ({ id, error: { code: -32603 } })));
    expect(takeReports()).toMatchObject([{ method: 'now' }, { method: 'tools/call' }]);
  });

  it('gives a request one final state, wherever its cancellation falls', async () => {
    const { send, request, take, held } = serving(revision);
    const start = (id: number) => request(id, 'tools/call', { name: 'hold', _meta: { progressToken: id } });
    send(cancellation(1));
    start(1);
    start(2);
    const onAbort = vi.fn(() => held[1]!.call.progress(1));
    held[1]!.call.signal.addEventListener('abort', onAbort);
    expect([send(cancellation(2)), send(cancellation(2))]).toEqual([[], []]);
    for (const { finish } of held) finish('done');
    await settle();
    expect(take()).toMatchObject([{ id: 1, result: {} }]);

    for (const { call } of held) call.progress(2);
    expect(send(cancellation(1))).toEqual([]);
    expect(held[0]!.call.aborted).toBe(false);
    expect(onAbort).toHaveBeenCalledTimes(1);
  });

  it('never runs a tool that was cancelled while its arguments were checked', async () => {
    const { server, request, send, take } = serving(revision);
    const handler = vi.fn(() => 'ran');
    server.tool({ name: 'slow', inputSchema: z.object({}).refine(async () => true) }, handler);
    await settle();
    take();
    for (const id of [1, 2]) request(id, 'tools/call', { name: 'slow' });
    send(cancellation(1));
    await settle();
    expect(take()).toMatchObject([{ id: 2, result: { content: [text('ran')] } }]);
    expect(handler).toHaveBeenCalledTimes(1);
  });

  it('sends no progress unless it was asked for', () => {
    const { request, take, held } = serving(revision);
    request(1, 'tools/call', { name: 'hold' });
    held[0]!.call.progress(1);
    expect(take()).toEqual([]);
  });

  it('names itself in each result only without a handshake', () => {
    const [{ result }] = serving(revision).request(1, 'tools/call', { name: 'args' });
    const stamp = {
      resultType: 'complete',
      _meta: { [`${META}serverInfo`]: { name: 'test-server', version: '1.2.3' } },
    };
    expect(result).toEqual({ content: [text('{}')], ...(revision === MODERN && stamp) });
  });
});

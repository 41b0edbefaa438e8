import { createMcpHandler, InMemoryTransport, McpServer, Server, serveStdio, toNodeHandler } from 'mcp-keel/sdk/v2';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import {
  clientOf,
  ERAS,
  FORM,
  HANDSHAKE,
  INFO,
  INITIALIZE,
  listen,
  MODERN,
  pipes,
  postOf,
  say,
  terms,
  text,
} from './support.ts';

const ADA = { elicitForm: () => ({ action: 'accept', content: { name: 'Ada' } }) };

function factory({ era, authInfo, requestInfo }: any) {
  const verify = (state) => (state === 'sealed' ? { round: 2 } : Promise.reject(new Error('forged')));
  const server = new McpServer(INFO, { requestState: { verify }, cacheHints: { 'tools/list': { ttlMs: 5 } } });
  server.server.onerror = () => {};
  server.registerTool('facts', {}, ({ http }) =>
    text([era, authInfo?.clientId, requestInfo?.method, http?.req?.headers.get('x-team')]),
  );
  server.registerTool(
    'region',
    { inputSchema: z.object({ at: z.string().meta({ 'x-mcp-header': 'At' }) }) },
    ({ at }) => text(at),
  );
  server.registerTool('ask', {}, ({ mcpReq }) => {
    const answer: any = mcpReq.inputResponses?.who;
    if (answer) return text([answer.content.name, mcpReq.requestState<any>().round]);
    const who = { method: 'elicitation/create', params: { message: 'Name?', requestedSchema: FORM } };
    return { resultType: 'input_required', inputRequests: { who }, requestState: 'sealed' };
  });
  return server;
}

describe('serveStdio', () => {
  test.each([
    [HANDSHAKE, 'legacy'],
    [MODERN, 'modern'],
  ])('makes a server for the era of %s, whose handlers can ask for input', async (revision, era) => {
    const { transport, ...streams } = pipes();
    serveStdio(async (context) => factory(context), { transport });
    const client = await clientOf(streams, revision, ADA);
    expect(await say(client, 'facts')).toBe(`${era},,,`);
    expect(await say(client, 'ask')).toBe('Ada,2');
  });

  test('serves any transport in order, after a probe, a refused handshake and a factory that failed', async () => {
    const [near, transport] = InMemoryTransport.createLinkedPair();
    const heard: any[] = [];
    near.onmessage = (message) => heard.push(message);
    const onerror = vi.fn();
    const make = vi.fn(factory).mockImplementationOnce(() => {
      throw new Error('No database');
    });
    serveStdio(make, { transport, legacy: 'reject', onerror });
    const call = (name, rest?) => ({ method: 'tools/call', params: { name, _meta: terms(), ...rest } });
    const probe = { method: 'server/discover', params: { _meta: terms() } };
    for (const [id, message] of [
      INITIALIZE,
      probe,
      probe,
      call('facts'),
      call('ask', { requestState: 'other' }),
    ].entries()) {
      near.send({ jsonrpc: '2.0', id, ...message });
    }
    await vi.waitFor(() => expect(heard).toHaveLength(5));
    expect(heard).toMatchObject([
      { error: { code: -32022, data: { supported: [MODERN] } } },
      { error: { message: expect.stringContaining('No database') } },
      { result: { capabilities: { tools: { listChanged: true } } } },
      { result: text('modern,,,') },
      { error: { code: -32602, message: 'Invalid or expired requestState' } },
    ]);
    expect(onerror).toHaveBeenCalledOnce();
  });
});

describe.each([
  ['directly', (handler) => handler],
  ['through a fetch of the server', (handler) => ({ fetch: (request, options) => handler.fetch(request, options) })],
])('createMcpHandler on Node, %s', (_, wrap) => {
  async function serve(options?) {
    const handler = createMcpHandler(factory, options);
    const onNode = toNodeHandler(wrap(handler));
    const auth = { token: 't', clientId: 'ada', scopes: [] };
    return { handler, url: await listen((request, response) => onNode(Object.assign(request, { auth }), response)) };
  }

  test.each(ERAS)('gives the factory and the handler the facts of a request of %s', async (revision) => {
    const client = await clientOf({ url: (await serve()).url, headers: { 'x-team': 'red' } }, revision);
    expect(await say(client, 'facts')).toBe(`${revision === MODERN ? 'modern' : 'legacy'},ada,POST,red`);
    expect((await client.request('tools/list')).ttlMs).toBe(revision === MODERN ? 5 : undefined);
  });

  test('asks for input, tells each listener of a change once, and closes', async () => {
    const { url, handler } = await serve();
    const client = await clientOf({ url }, MODERN, ADA);
    expect(await say(client, 'ask')).toBe('Ada,2');
    const listeners = [vi.fn(), vi.fn()];
    for (const listener of listeners)
      await (await clientOf({ url }, MODERN, { onError() {} })).listen({ toolsListChanged: true }, listener);
    handler.notify.toolsChanged();
    await vi.waitFor(() => expect(listeners.map(({ mock }) => mock.calls.length)).toEqual([1, 1]));
    await handler.close();
    expect((await fetch(url, postOf(INITIALIZE))).status).toBe(503);
  });

  test('refuses a mirrored header that lies, a GET, and with `reject` a handshake', async () => {
    const { url } = await serve({ legacy: 'reject' });
    const call = { method: 'tools/call', params: { name: 'region', arguments: { at: 'eu' }, _meta: terms() } };
    const headers = { 'mcp-protocol-version': MODERN, 'mcp-method': 'tools/call', 'mcp-name': 'region' };
    const answer = async (...args: [any, any?]) => (await fetch(url, postOf(...args))).json();
    expect(await answer(call, { ...headers, 'mcp-param-at': 'eu' })).toMatchObject({ result: text('eu') });
    expect(await answer(call, { ...headers, 'mcp-param-at': 'us' })).toMatchObject({ error: { code: -32020 } });
    expect(await answer(INITIALIZE)).toMatchObject({ error: { code: -32022 } });
    expect((await fetch(url)).status).toBe(405);
  });
});

test('a low-level server takes methods by name, with a schema for its own', async () => {
  const server = new Server(INFO);
  server.setRequestHandler('acme/twice', { params: z.object({ n: z.number() }) }, ({ n }) => ({ n: n * 2 }));
  const { transport, ...streams } = pipes();
  await server.connect(transport);
  const client = await clientOf(streams);
  expect(await client.request('acme/twice', { n: 2 })).toMatchObject({ n: 4 });
  await expect(client.request('acme/twice', {})).rejects.toMatchObject({ code: -32602 });
});

test('a setting that would be ignored throws by name', () => {
  const server = new McpServer(INFO);
  expect(() => server.registerTool('a', { scopeChallenge() {} } as any, () => text(''))).toThrow('scopeChallenge');
  expect(() => new McpServer(INFO, { extensions: [{}] } as any)).toThrow('extensions');
  expect(() => server.server.use()).toThrow('Server.use');
});

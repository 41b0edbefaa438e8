import { McpServer } from 'mcp-keel/sdk/server/mcp.js';
import { SSEServerTransport } from 'mcp-keel/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from 'mcp-keel/sdk/server/streamableHttp.js';
import { WebStandardStreamableHTTPServerTransport } from 'mcp-keel/sdk/server/webStandardStreamableHttp.js';
import { describe, expect, test, vi } from 'vitest';
import { clientOf, ERAS, FORM, HANDSHAKE, INFO, INITIALIZE, listen, MODERN, postOf, say, text } from './support.ts';

const named = (name) => ({ elicitForm: () => ({ action: 'accept', content: { name } }) });

function makeServer() {
  const server = new McpServer(INFO);
  server.tool('facts', ({ sessionId, authInfo, requestInfo }) =>
    text([sessionId, authInfo?.clientId, requestInfo?.headers['x-team'], requestInfo?.url?.pathname]),
  );
  server.tool('ask', async () => {
    const ask = async () =>
      (await server.server.elicitInput({ message: 'Name?', requestedSchema: FORM })).content?.name;
    return text([await ask(), await ask()]);
  });
  server.tool('count', async ({ sendNotification, _meta }) => {
    await sendNotification({
      method: 'notifications/progress',
      params: { progressToken: _meta?.progressToken, progress: 1 },
    });
    return text('counted');
  });
  return server;
}

describe('a transport for each session', () => {
  async function serve() {
    const sessions = new Map();
    const events: string[] = [];
    const url = await listen(async (request, response) => {
      const known = sessions.get(request.headers['mcp-session-id']);
      if (known) return known.transport.handleRequest(request, response);
      const server = makeServer();
      const transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: () => `session-${sessions.size}`,
        onsessioninitialized: async (id) => sessions.set(id, { transport, server }),
        onsessionclosed: (id) => events.push(`ended ${id}`),
      });
      transport.onclose = () => events.push('closed');
      await server.connect(transport);
      await transport.handleRequest(request, response);
    });
    return { url, sessions, events };
  }

  test('gives a handshake and its own ids, asks and notifies outside calls, and ends', async () => {
    const { url, sessions, events } = await serve();
    const client = await clientOf({ url, headers: { 'x-team': 'red' } }, undefined, named('Ada'));
    const other = await clientOf({ url });
    expect(client.negotiation.revision).toBe(HANDSHAKE);
    expect(await say(client, 'facts')).toBe('session-0,,red,/mcp');
    expect(await say(other, 'facts')).toBe('session-1,,,/mcp');
    const changed = vi.fn();
    await client.listen({ toolsListChanged: true }, changed);
    sessions.get('session-0').server.tool('new', () => text(''));
    await vi.waitFor(() => expect(changed).toHaveBeenCalled());
    expect(await say(client, 'ask')).toBe('Ada,Ada');
    await client.close();
    expect(events).toEqual(['ended session-0', 'closed']);
  });

  test('refuses what is not of its session, and ends its stream when it closes', async () => {
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => 'only' });
    await makeServer().connect(transport);
    const url = await listen((request, response) => transport.handleRequest(request, response));
    const status = async (message, id?) => (await fetch(url, postOf(message, id && { 'mcp-session-id': id }))).status;
    const ping = { method: 'ping' };
    expect([await status(ping), await status(ping, 'only'), await status(INITIALIZE)]).toEqual([400, 400, 200]);
    expect([await status(INITIALIZE), await status(ping, 'other'), await status(ping, 'only')]).toEqual([
      400, 404, 200,
    ]);
    const stream = await fetch(url, { headers: { accept: 'text/event-stream', 'mcp-session-id': 'only' } });
    await transport.close();
    expect([stream.status, typeof (await stream.text()), await status(ping, 'only')]).toEqual([200, 'string', 404]);
  });
});

describe('a new server for each request', () => {
  const serve = (options = {}, make = makeServer) =>
    listen(async (request: any, response) => {
      request.auth = { token: 't', clientId: 'ada', scopes: [] };
      const server = make();
      const transport = new StreamableHTTPServerTransport(options);
      response.on('close', () => server.close());
      await server.connect(transport);
      await transport.handleRequest(request, response);
    });

  test.each(ERAS)('serves %s, with progress', async (revision) => {
    const client = await clientOf({ url: await serve() }, revision);
    const onProgress = vi.fn();
    expect(await say(client, 'facts')).toBe(',ada,,/mcp');
    expect(await say(client, 'count', {}, { onProgress })).toBe('counted');
    expect(onProgress).toHaveBeenCalledOnce();
  });

  test('asks a client without a handshake, though the server that asked has closed', async () => {
    expect(await say(await clientOf({ url: await serve() }, MODERN, named('Ada')), 'ask')).toBe('Ada,Ada');
  });

  test('aborts the handler when the client goes and the server closes', async () => {
    const gone = new AbortController();
    const aborted = vi.fn();
    const url = await serve({}, () => {
      const server = new McpServer(INFO);
      server.tool('hang', ({ signal }) => new Promise(() => gone.abort(signal.addEventListener('abort', aborted))));
      return server;
    });
    await expect(
      fetch(url, { ...postOf({ method: 'tools/call', params: { name: 'hang' } }), signal: gone.signal }),
    ).rejects.toThrow();
    await vi.waitFor(() => expect(aborted).toHaveBeenCalledOnce());
  });

  test('keeps to its options for JSON, body size and origins', async () => {
    const origin = 'https://app.example';
    const url = await serve({
      enableJsonResponse: true,
      maxRequestBodySize: 200,
      enableDnsRebindingProtection: true,
      allowedOrigins: [origin],
    });
    const count = { method: 'tools/call', params: { name: 'count', _meta: { progressToken: 1 } } };
    expect(await (await fetch(url, postOf(count, { origin }))).json()).toMatchObject({ result: text('counted') });
    expect((await fetch(url, postOf(count, { origin: 'https://other.example' }))).status).toBe(403);
    const large = await fetch(url, postOf({ ...count, padding: 'x'.repeat(200) }));
    expect([large.status, await large.text()]).toEqual([413, expect.stringContaining('maxRequestBodySize')]);
  });
});

test('one stateless transport that many clients share asks each its own questions', async () => {
  const transport = new StreamableHTTPServerTransport();
  await makeServer().connect(transport);
  const url = await listen((request, response) => transport.handleRequest(request, response));
  const clients = await Promise.all(['Ada', 'Bo'].map((name) => clientOf({ url }, MODERN, named(name))));
  expect(await Promise.all(clients.map((client) => say(client, 'ask')))).toEqual(['Ada,Ada', 'Bo,Bo']);
});

test('the transport for `Request` takes a parsed body and the caller', async () => {
  const transport = new WebStandardStreamableHTTPServerTransport();
  const request = () => new Request('http://localhost/at', postOf({}, { 'x-team': 'red' }));
  await expect(transport.handleRequest(request())).rejects.toThrow('is not connected');
  await makeServer().connect(transport);
  const parsedBody = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'facts' } };
  const response = await transport.handleRequest(request(), {
    parsedBody,
    authInfo: { token: 't', clientId: 'ada', scopes: [] },
  });
  expect((await response.json()).result).toEqual(text(',ada,red,/at'));
});

test('the old SSE transport carries calls and questions, and closes with its stream', async () => {
  const server = makeServer();
  let transport;
  const url = await listen((request, response) => {
    if (request.url!.startsWith('/messages')) return transport.handlePostMessage(request, response);
    if (request.method !== 'GET') return response.writeHead(405).end();
    transport = new SSEServerTransport('/messages', response);
    return server.connect(transport);
  });
  const client = await clientOf({ url }, undefined, named('Ada'));
  expect(await say(client, 'facts')).toBe(`${transport.sessionId},,,/messages`);
  expect(await say(client, 'ask')).toBe('Ada,Ada');
  expect((await fetch(new URL('/messages', url), { ...postOf({}), body: '{' })).status).toBe(400);
  await client.close();
  await vi.waitFor(() => expect(server.isConnected()).toBe(false));
});

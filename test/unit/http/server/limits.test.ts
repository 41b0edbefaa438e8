// Oversized, slow and broken requests, too much work, closing, and life inside a framework.
import { text } from 'node:stream/consumers';
import { createNodeHandler, serveHttp } from 'mcp-keel/node';
import { createFetchHandler } from 'mcp-keel/web';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ADAPTERS, listen, startSite, testServer } from '../../../support/http/sites.ts';
import {
  echo,
  handshake,
  initializing,
  LEGACY,
  modern,
  POST_HEADERS,
  post,
  textOf,
  unfinishedPost,
  until,
} from '../../../support/http/wire.ts';

const chunk = (size: number) => `${size.toString(16)}\r\n${' '.repeat(size)}\r\n`;
const small = { server: { limits: { maxMessageBytes: 10_000 } } };

describe.each(ADAPTERS)('%s adapter', (adapter) => {
  test('a stated length over the limit gets 413 before the body is sent', async () => {
    const { url } = await startSite(adapter);
    const { response } = await unfinishedPost(url, { 'content-length': `${32 * 2 ** 20 + 1}` });
    expect(await response()).toMatch(/^HTTP\/1.1 413 .*maxMessageBytes/s);
    expect((await echo(url)).status).toBe(200);
  });

  test('a body with no end gets 413 once it is over the limit', async () => {
    const { url } = await startSite(adapter, small);
    const { socket, response } = await unfinishedPost(url, { 'transfer-encoding': 'chunked' });
    socket.write(chunk(6000) + chunk(6000));
    expect(await response()).toMatch(/^HTTP\/1.1 413 .*maxMessageBytes/s);
    expect((await echo(url)).status).toBe(200);
  });

  test('the limit counts bytes, and nesting has one too', async () => {
    const { url } = await startSite(adapter, small);
    expect([(await echo(url, {}, 'x'.repeat(9000))).status, (await echo(url, {}, '世'.repeat(4000))).status]).toEqual([
      200, 413,
    ]);
    const deep = await post(
      url,
      `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":${'['.repeat(600)}${']'.repeat(600)}}}`,
    );
    expect([deep.status, await deep.text()]).toEqual([400, expect.stringContaining('maxDepth')]);
  });

  test('a large body arrives whole, however its characters are split', async () => {
    const sent = 'é世😀'.repeat(100_000);
    const { result } = await (await echo((await startSite(adapter)).url, {}, sent)).json();
    expect(textOf(result) === sent).toBe(true);
  });

  test('a body that stalls gets 408, and its connection is closed', async () => {
    const { url } = await startSite(adapter, { limits: { bodyTimeout: 30 } });
    const { socket, response } = await unfinishedPost(url, { 'content-length': '100' });
    socket.write('{');
    expect(await response()).toMatch(/^HTTP\/1.1 408 .*bodyTimeout/s);
    await until(() => socket.destroyed);
  });

  test('while a slow body holds the budget, large ones get 503 and small ones are served', async () => {
    const { url } = await startSite(adapter, { limits: { maxBufferedBytes: 200_000 } });
    const large = () => echo(url, { connection: 'keep-alive' }, 'x'.repeat(100_000));
    const { socket } = await unfinishedPost(url, { 'content-length': '190000' });
    await new Promise((resolve) => socket.write(' '.repeat(150_000), resolve));
    expect((await echo(url)).status).toBe(200);
    const refused = await large();
    expect([refused.status, refused.headers['retry-after']]).toEqual([503, expect.stringMatching(/^\d+$/)]);
    expect(await refused.text()).toContain('maxBufferedBytes');
    socket.destroy();
    await until(async () => (await large()).status === 200);
  });

  test('a body that breaks off is not run, though what came is a whole message', async () => {
    const { url, echoed, seen, sockets } = await startSite(adapter, { sessions: false });
    const body = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"text":"cut"}}}';
    const { socket } = await unfinishedPost(url, { 'content-length': `${body.length + 1}` });
    socket.write(body);
    await until(() => seen.length === 1);
    socket.destroy();
    await until(() => sockets.size === 0);
    await echo(url);
    expect(echoed).toEqual(['hi']);
  });

  test('a session with too many calls in flight is told to retry, and others are served', async () => {
    const { url, held } = await startSite(adapter, { server: { limits: { maxRequestsPerPeer: 1 } } });
    const [greedy, other] = [await handshake(url), await handshake(url)];
    const first = await greedy.call('wait', { stream: true });
    const refused = await greedy.call('wait');
    expect([refused.status, refused.headers['retry-after']]).toEqual([503, expect.stringMatching(/^\d+$/)]);
    expect(await refused.json()).toMatchObject({
      id: 7,
      error: { message: expect.stringContaining('maxRequestsPerPeer') },
    });
    expect((await other.call('count')).status).toBe(200);
    held[0].finish();
    await first.text();
    expect((await greedy.call('count')).status).toBe(200);
  });

  test('closing ends streams, refuses new work, and waits for calls in flight and their questions', async () => {
    const { url, held, close } = await startSite(adapter);
    const session = await handshake(url, { capabilities: { elicitation: {} } });
    const [stream, asking] = [await session.get(), await session.call('greet')];
    const subscription = await modern(url, 'subscriptions/listen', { notifications: { toolsListChanged: true } });
    const call = modern(url, 'tools/call', { name: 'wait' });
    await until(() => held[0]);
    let isClosed = false;
    const closed = close().then(() => {
      isClosed = true;
    });
    expect(await stream.messages()).toEqual([]);
    expect(await subscription.answer()).toMatchObject({ id: 7, result: {} });
    expect([(await echo(url)).status, (await session.request('ping')).status]).toEqual([503, 503]);
    await session.post({
      jsonrpc: '2.0',
      id: (await asking.message()).id,
      result: { action: 'accept', content: { name: 'Ann' } },
    });
    expect(textOf((await asking.answer()).result)).toBe('Hello, Ann');
    expect(isClosed).toBe(false);
    held[0].finish();
    expect(textOf((await (await call).json()).result)).toBe('done');
    await closed;
  });

  test('a call that outlasts the grace period is aborted, and its client is told', async () => {
    const { url, held, close } = await startSite(adapter, { server: { limits: { shutdownGrace: 20 } } });
    const call = modern(url, 'tools/call', { name: 'wait' });
    await until(() => held[0]);
    await close();
    expect(held[0].call.aborted).toBe(true);
    expect(await (await call).text()).toContain('shutdownGrace');
  });
});

test('an answer that is never read is not held for ever', async () => {
  const { url, held, sockets } = await startSite('node', { limits: { bodyTimeout: 200 } });
  const reply = modern(url, 'tools/call', { name: 'wait' });
  (await until(() => held[0])).finish('x'.repeat(24 * 2 ** 20));
  expect((await reply).status).toBe(200);
  await until(() => sockets.size === 0);
});

describe('serveHttp', () => {
  test('listens on loopback at /mcp, and closing frees the port after the last answer', async () => {
    const { server, held } = testServer();
    const serving = await serveHttp(server, { port: 0 });
    onTestFinished(serving.close);
    expect(serving.httpServer.address()).toMatchObject({ address: '127.0.0.1' });
    expect(serving.url).toBe(`http://127.0.0.1:${serving.port}/mcp`);
    await echo(serving.url, { connection: 'keep-alive' });
    const call = modern(serving.url, 'tools/call', { name: 'wait' });
    await until(() => held[0]);
    const closed = serving.close();
    held[0].finish();
    expect(textOf((await (await call).json()).result)).toBe('done');
    await closed;
    expect(serving.httpServer.listening).toBe(false);
  });

  test('rejects if the port is taken', async () => {
    const { port } = await listen(() => {});
    await expect(serveHttp(testServer().server, { port })).rejects.toMatchObject({ code: 'EADDRINUSE' });
  });

  test('names a misspelt limit', async () => {
    await expect(serveHttp(testServer().server, { port: 0, limits: { keepalive: 1 } })).rejects.toThrow('keepalive');
  });
});

describe('a body that a framework has read', () => {
  const next = () => {};
  test.each([
    ['parsed, on the request', (request, body) => [Object.assign(request, { body: JSON.parse(body) }), next]],
    ['as text, on the request', (request, body) => [Object.assign(request, { body }), next]],
    ['as bytes, on the request', (request, body) => [Object.assign(request, { body: Buffer.from(body) }), next]],
    ['as an argument', (request, body) => [request, JSON.parse(body)]],
  ])('is served %s', async (_, prepare) => {
    const handler = createNodeHandler(testServer().server);
    const { url } = await listen(async (request, response) => {
      const [prepared, third] = prepare(request, await text(request));
      handler(prepared, response, third);
    });
    expect(textOf((await (await echo(url)).json()).result)).toBe('hi');
  });

  test('is not taken from a placeholder while the real one is unread', async () => {
    const handler = createNodeHandler(testServer().server);
    const { url } = await listen((request, response) => handler(Object.assign(request, { body: {} }), response, next));
    expect(textOf((await (await echo(url)).json()).result)).toBe('hi');
  });

  test('and has not handed over gets 400, not a hang', async () => {
    const handler = createNodeHandler(testServer().server);
    const { url } = await listen((request, response) => text(request).then(() => handler(request, response)));
    expect((await echo(url)).status).toBe(400);
  });

  test.each(['json', 'text'])('by request.%s() is served by the fetch handler', async (read) => {
    const body = JSON.stringify(initializing());
    const request = new Request('http://localhost/mcp', { method: 'POST', headers: POST_HEADERS, body });
    const response = await createFetchHandler(testServer().server)(request, { parsedBody: await request[read]() });
    expect(await response.json()).toMatchObject({ result: { protocolVersion: LEGACY } });
  });
});

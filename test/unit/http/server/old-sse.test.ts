// Serving the HTTP+SSE transport of 2024-11-05.
import { Server } from 'mcp-keel';
import { oldSse } from 'mcp-keel/features';
import { serveHttp } from 'mcp-keel/node';
import { expect, onTestFinished, test } from 'vitest';
import { as, byName, testServer } from '../../../support/http/sites.ts';
import { echo, initializing, post, rpc, send, textOf, until } from '../../../support/http/wire.ts';

async function served(options = {}) {
  const made = testServer();
  made.server.install(oldSse);
  const serving = await serveHttp(made.server, { port: 0, ...options });
  onTestFinished(() => serving.close());
  return { ...made, ...serving };
}

async function connected(url: string, headers = {}) {
  const stream = await send(url, 'GET', { accept: 'text/event-stream', ...headers });
  const opening = await stream.block();
  expect(opening?.event).toBe('endpoint');
  const endpoint = new URL(opening!.data!, url).href;
  const write = (message: object, own = headers) => post(endpoint, message, own);
  expect((await write(initializing('2024-11-05'))).status).toBe(202);
  expect((await stream.message()).result.protocolVersion).toBe('2024-11-05');
  await write(rpc(undefined, 'notifications/initialized'));
  return { stream, write };
}

test('answers and changes come on the one stream, beside Streamable HTTP at the same URL', async () => {
  const { url, server } = await served();
  const { stream, write } = await connected(url);
  await write(rpc(1, 'tools/call', { name: 'echo', arguments: { text: 'old' } }));
  expect(textOf((await stream.message()).result)).toBe('old');
  server.tool({ name: 'new' }, () => '');
  expect((await stream.message()).method).toBe('notifications/tools/list_changed');
  expect(textOf((await (await echo(url)).json()).result)).toBe('hi');
});

test('a client may name 2024-11-05 in a header, while a GET that names a later revision gets no stream', async () => {
  const { url } = await served();
  const { stream, write } = await connected(url, { 'mcp-protocol-version': '2024-11-05' });
  await write(rpc(1, 'tools/call', { name: 'echo', arguments: { text: 'named' } }));
  expect(textOf((await stream.message()).result)).toBe('named');
  const later = await send(url, 'GET', { accept: 'text/event-stream', 'mcp-protocol-version': '2025-06-18' });
  expect(later.status).toBe(405);
});

test('a stream that is closed aborts its calls, and its endpoint is gone', async () => {
  const { url, held, server } = await served();
  const { stream, write } = await connected(url);
  await write(rpc(1, 'tools/call', { name: 'wait' }));
  stream.drop();
  await until(() => held[0]?.call.aborted);
  held[0]!.finish();
  expect((await write(rpc(2, 'ping'))).status).toBe(404);
  await until(() => server.heldBytes === 0);
});

test("the endpoint keeps the client's query", async () => {
  const stream = await send(`${(await served()).url}?key=k`, 'GET', { accept: 'text/event-stream' });
  expect((await stream.block())?.data).toMatch(/^\/mcp\?key=k&sseConnection=/);
});

test('a connection belongs to its caller', async () => {
  const { url } = await served({ auth: byName });
  const { write } = await connected(url, as('alice'));
  expect((await write(rpc(1, 'ping'), as('eve'))).status).toBe(404);
  expect((await write(rpc(1, 'ping'), {})).status).toBe(401);
});

test('a client that does not read its stream is told to wait', async () => {
  const { url, echoed } = await served();
  const { write } = await connected(url);
  const call = rpc(1, 'tools/call', { name: 'echo', arguments: { text: 'x'.repeat(4_000_000) } });
  let status = 202;
  for (let sent = 0; status === 202 && sent < 20; sent++) ({ status } = await write(call));
  expect([status, echoed.length < 20]).toEqual([503, true]);
});

test('closing lets a call finish, and then ends the stream', async () => {
  const { url, held, close } = await served();
  const { stream, write } = await connected(url);
  await write(rpc(1, 'tools/call', { name: 'wait' }));
  const closed = close();
  held[0]!.finish('late');
  expect((await stream.messages()).map(({ result }) => textOf(result))).toEqual(['late']);
  await closed;
});

test('without the feature, such a client is told the cause', async () => {
  const serving = await serveHttp(new Server({ name: 'new', version: '1' }), { port: 0 });
  onTestFinished(() => serving.close());
  const reply = await send(serving.url, 'GET', { accept: 'text/event-stream' });
  expect([reply.status, (await reply.json()).error.message]).toEqual([405, expect.stringContaining('oldSse')]);
});

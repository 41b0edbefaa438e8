// Servers that wrap a transport's `onmessage` and `send`, to refuse, change or record messages.
import { McpServer } from 'mcp-keel/sdk/server/mcp.js';
import { StdioServerTransport } from 'mcp-keel/sdk/server/stdio.js';
import { StreamableHTTPServerTransport } from 'mcp-keel/sdk/server/streamableHttp.js';
import * as v2 from 'mcp-keel/sdk/v2';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { clientOf, ERAS, FORM, HANDSHAKE, INFO, listen, MODERN, overStdio, postOf, say, text } from './support.ts';

const refusal = (id) => ({ jsonrpc: '2.0', id, error: { code: -32003, message: 'Not for you' } });
const replaced = (message, from, to) => JSON.parse(JSON.stringify(message).replaceAll(from, to));

/** Refuses the tool `erase`, names the caller, and rewrites a word in each direction. */
function guard(transport) {
  const [onmessage, send] = [transport.onmessage, transport.send.bind(transport)];
  transport.onmessage = async (message, info) => {
    await Promise.resolve();
    if (message.params?.name === 'erase') return transport.send(refusal(message.id));
    if (message.params?.name === 'fail') throw new Error('The guard is down');
    onmessage(replaced(message, 'colour', 'color'), { ...info, authInfo: { clientId: 'ada' } });
  };
  transport.send = (message, options) => send(replaced(message, 'secret', '***'), options);
}

function withTools(server, erase) {
  server.registerTool('erase', {}, erase);
  server.registerTool('tell', { inputSchema: z.object({ word: z.string() }) }, async ({ word }, extra) => {
    const progressToken = (extra.mcpReq ?? extra)._meta.progressToken;
    const params = { progressToken, progress: 1, message: 'a secret' };
    await (extra.sendNotification ?? extra.mcpReq.notify)({ method: 'notifications/progress', params });
    return text([word, (extra.http ?? extra).authInfo.clientId, 'secret']);
  });
  server.registerTool('ask', {}, async () =>
    text((await server.server.elicitInput({ message: '?', requestedSchema: FORM })).content.name),
  );
  return server;
}

async function guarded(server, options?) {
  const transport = new StreamableHTTPServerTransport(options);
  await server.connect(transport);
  guard(transport);
  return transport;
}

class Overriding extends v2.McpServer {
  override async connect(transport) {
    await super.connect(transport);
    guard(transport);
  }
}

class Enclosing extends v2.McpServer {
  override async connect(inner) {
    const outer: any = {
      start: () => inner.start(),
      close: () => inner.close(),
      send: (...args) => inner.send(...args),
    };
    inner.onmessage = (...args) => outer.onmessage(...args);
    inner.onclose = () => outer.onclose();
    await super.connect(outer);
    guard(outer);
  }
}

const handlerOf = (Class) => (erase) => v2.toNodeHandler(v2.createMcpHandler(() => withTools(new Class(INFO), erase)));
const stateless = (erase) => async (request, response) =>
  (await guarded(withTools(new McpServer(INFO), erase))).handleRequest(request, response);
const session = async (erase) => {
  const transport = await guarded(withTools(new McpServer(INFO), erase), { sessionIdGenerator: () => 'only' });
  return (request, response) => transport.handleRequest(request, response);
};

describe.each([
  ...ERAS.flatMap((era) => [
    ['a stateless transport', era, stateless],
    ['an overridden connect', era, handlerOf(Overriding)],
    ['a wrapper object', era, handlerOf(Enclosing)],
  ]),
  ['a session', HANDSHAKE, session],
] as any[])('the guard of %s in %s', (name, era, serve) => {
  test('refuses calls, and changes requests, results and notifications', async () => {
    const erase = vi.fn(() => text('erased'));
    const elicitForm = () => ({ action: 'accept', content: { name: 'secret agent' } });
    const client = await clientOf({ url: await listen(await serve(erase)) }, era, { elicitForm });
    await expect(say(client, 'erase')).rejects.toMatchObject({ code: -32003 });
    await expect(say(client, 'fail')).rejects.toThrow('The guard is down');
    expect(erase).not.toHaveBeenCalled();
    const onProgress = vi.fn();
    expect(await say(client, 'tell', { word: 'colour' }, { onProgress })).toBe('color,ada,***');
    expect(onProgress.mock.calls).toMatchObject([[{ message: 'a ***' }]]);
    if (era === MODERN || name === 'a session') expect(await say(client, 'ask')).toBe('*** agent');
  });
});

test('callers of a shared transport who use one id never get the response of another', async () => {
  const server = new McpServer(INFO);
  let finish: any;
  server.tool(
    'wait',
    () =>
      new Promise((resolve) => {
        finish = resolve;
      }),
  );
  const transport = await guarded(server);
  const url = await listen((request, response) => transport.handleRequest(request, response));
  const call = async (): Promise<any> =>
    (await fetch(url, postOf({ method: 'tools/call', params: { name: 'wait' } }))).json();
  const first = call();
  await vi.waitUntil(() => finish, 5000);
  expect((await call()).error.message).toContain('is in use');
  finish(text('first'));
  expect((await first).result).toEqual(text('first'));
  await transport.close();
  expect((await call()).error.message).toBe('The transport is closed');
});

test("a change that one request's server announces does not reach the other callers of a handler", async () => {
  const handler = v2.createMcpHandler(() => {
    const server = new v2.McpServer(INFO, { capabilities: { resources: { subscribe: true } } });
    server.registerTool('touch', {}, async () => text(await server.server.sendResourceUpdated({ uri: 'user://me' })));
    return server;
  });
  const url = await listen(v2.toNodeHandler(handler));
  const [listener, caller] = [await clientOf({ url }, MODERN), await clientOf({ url }, MODERN)];
  const heard = vi.fn();
  await listener.listen({ resourceSubscriptions: ['user://me', 'all://news'] }, heard);
  await say(caller, 'touch');
  handler.notify.resourceUpdated('all://news');
  await vi.waitFor(() => expect(JSON.stringify(heard.mock.calls)).toContain('all://news'), 5000);
  expect(heard).toHaveBeenCalledTimes(1);
});

test('a `send` that is replaced on the prototype of the stdio transport sees the results', async () => {
  const { send } = StdioServerTransport.prototype;
  const spy = vi.spyOn(StdioServerTransport.prototype, 'send').mockImplementation(function (this: unknown, message) {
    return send.call(this, replaced(message, 'secret', '***'));
  });
  onTestFinished(() => spy.mockRestore());
  const server = new McpServer(INFO);
  server.tool('tell', () => text('secret'));
  expect(await say(await overStdio(server), 'tell')).toBe('***');
});

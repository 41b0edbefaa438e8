// What real clients, proxies and frameworks do to a server.
import { createNodeHandler, serveHttp } from 'mcp-keel/node';
import { describe, expect, onTestFinished, test } from 'vitest';
import { open } from '../../../support/http/clients.ts';
import { ADAPTERS, as, byName, listen, startSite, testServer } from '../../../support/http/sites.ts';
import {
  echo,
  handshake,
  initializing,
  inSession,
  LEGACY,
  MODERN,
  post,
  rpc,
  send,
  textOf,
  until,
} from '../../../support/http/wire.ts';

describe.each(ADAPTERS)('with the %s adapter', (adapter) => {
  test.each([
    ['says that it is Latin-1', 'application/json; charset=iso-8859-1', 'latin1'],
    ['is Latin-1 without saying so', 'application/json', 'latin1'],
    ['is UTF-16', 'application/json; charset="UTF-16"', 'utf16le'],
  ] as const)('a body that %s gets 415, and is not run', async (_, type, encoding) => {
    const site = await startSite(adapter);
    const session = (await handshake(site.url)).with({ 'content-type': type });
    const body = JSON.stringify(rpc(1, 'tools/call', { name: 'echo', arguments: { text: 'café' } }));
    expect([(await session.post(Buffer.from(body, encoding))).status, site.echoed]).toEqual([415, []]);
  });

  test('UTF-8 may be named in any spelling', async () => {
    const site = await startSite(adapter);
    const reply = await echo(site.url, { 'content-type': 'application/json;Charset="utf8"' }, 'café');
    expect(textOf((await reply.json()).result)).toBe('café');
  });

  test('a GET before any session gets 405', async () => {
    const site = await startSite(adapter);
    const reply = await send(site.url, 'GET', { accept: 'text/event-stream', 'mcp-protocol-version': LEGACY });
    expect(reply.status).toBe(405);
  });

  test('a cancellation that overtakes its call still cancels it, and no later call', async () => {
    const site = await startSite(adapter);
    const session = await handshake(site.url);
    await session.post(rpc(undefined, 'notifications/cancelled', { requestId: 5 }));
    expect(await (await session.call('echo', { text: 'first' }, 5)).text()).not.toContain('first');
    await (await session.call('echo', { text: 'second' }, 6)).text();
    expect(site.echoed).toEqual(['second']);
  });

  test('an answer that no call waits for gets 400', async () => {
    const session = await handshake((await startSite(adapter)).url);
    expect((await session.post({ jsonrpc: '2.0', id: 'gone', result: {} })).status).toBe(400);
  });

  test('a session id of version 1 is served under its terms', async () => {
    const site = await startSite(adapter, { auth: byName });
    const id =
      '1.9d5da96e990a198f0c09720364bb1a54.fgzvm0.3fbc1d86da95-1.WyIyMDI1LTA2LTE4Iix7ImVsaWNpdGF0aW9uIjp7fX0seyJuYW1lIjoic3RvcmVkIiwidmVyc2lvbiI6IjEifV0';
    const reply = await inSession(site.url, { 'mcp-session-id': id, ...as('alice') }).call('terms');
    expect(JSON.parse(textOf((await reply.answer()).result))).toEqual({
      revision: '2025-06-18',
      capabilities: { elicitation: {} },
      info: { name: 'stored', version: '1' },
      caller: 'alice',
    });
  });

  test('a misspelt option throws, since it could be auth', async () => {
    await expect(startSite(adapter, { authentication: byName } as any)).rejects.toThrow('"authentication"');
  });
});

test('headers survive middleware that takes those of writeHead only as an object', async () => {
  const handler = createNodeHandler(testServer().server);
  onTestFinished(() => handler.close());
  const { url } = await listen((request, response) => {
    const { writeHead } = response;
    response.writeHead = ((status: number, headers: object) => {
      for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
      return writeHead.call(response, status);
    }) as any;
    handler(request, response);
  });
  const { headers } = await post(url, initializing());
  expect(headers).toMatchObject({ 'content-type': 'application/json', 'mcp-session-id': expect.any(String) });
});

describe('serveHttp', () => {
  test('takes a long URI, which travels in a header too', async () => {
    const serving = await serveHttp(testServer().server, { port: 0 });
    onTestFinished(() => serving.close());
    const name = 'n'.repeat(100_000);
    const client = await open('undici', serving, { revisions: [MODERN] });
    expect((await client.readResource({ uri: `note://${name}` })).contents[0]).toMatchObject({ text: name });
  });

  test('lets a large answer be read to its end before it closes', async () => {
    const { server, held } = testServer();
    const serving = await serveHttp(server, { port: 0 });
    const pending = (await handshake(serving.url)).call('wait');
    await until(() => held.length === 1);
    const closed = serving.close();
    held[0]!.finish('x'.repeat(20_000_000));
    expect(textOf((await (await pending).answer()).result)).toHaveLength(20_000_000);
    await closed;
  });
});

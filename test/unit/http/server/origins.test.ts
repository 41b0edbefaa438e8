// Origin, Host and CORS. Foreign names appear only in headers; every request goes to loopback.
import { once } from 'node:events';
import { connect, createServer } from 'node:http2';
import { createNodeHandler } from 'mcp-keel/node';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ADAPTERS, as, byName, startSite, testServer } from '../../../support/http/sites.ts';
import { echo, handshake, initializing, modern, POST_HEADERS, send } from '../../../support/http/wire.ts';

const APP = 'https://app.example';
const listed = (header: string) => header.toLowerCase().split(/, */);

describe.each(ADAPTERS)('%s adapter', (adapter) => {
  test.each(['https://other.example', 'null', 'http://localhost.other.example', 'http://127.0.0.1:1'])(
    'the Origin %s gets 403, which names the option',
    async (origin) => {
      const { url, echoed } = await startSite(adapter);
      const reply = await echo(url, { origin });
      expect([reply.status, reply.headers['access-control-allow-origin']]).toEqual([403, undefined]);
      expect((await reply.json()).error.message).toContain('allowedOrigins');
      expect(echoed).toEqual([]);
    },
  );

  test('Origin is checked on GET, DELETE and a preflight too', async () => {
    const { url } = await startSite(adapter);
    const session = await handshake(url);
    const foreign = session.with({ origin: APP });
    const replies = [await foreign.get(), await foreign.end(), await send(url, 'OPTIONS', { origin: APP })];
    expect(replies.map(({ status }) => status)).toEqual([403, 403, 403]);
    expect((await session.request('ping')).status).toBe(200);
  });

  test.each(['localhost', '127.0.0.1', '[::1]'])('its own origin on %s is served', async (name) => {
    const { url, port } = await startSite(adapter);
    expect((await echo(url, { host: `${name}:${port}`, origin: `http://${name}:${port}` })).status).toBe(200);
  });

  test('a foreign Host with an Origin to match, as after DNS rebinding, gets 403', async () => {
    const { url } = await startSite(adapter);
    expect((await echo(url, { host: 'other.example', origin: 'http://other.example' })).status).toBe(403);
  });

  test.each(['mcp.example', 'MCP.example', 'https://mcp.example/', 'mcp.example:443'])(
    'allowedHosts: [%j] is all that a server behind a proxy needs',
    async (entry) => {
      const { url } = await startSite(adapter, { allowedHosts: [entry] });
      expect((await echo(url, { host: 'mcp.example', origin: 'https://mcp.example' })).status).toBe(200);
      expect((await echo(url, { origin: 'https://mcp.example' })).status).toBe(200);
      const refused = await echo(url, { host: 'mcp.example.other.example' });
      expect([refused.status, await refused.text()]).toEqual([403, expect.stringContaining('allowedHosts')]);
    },
  );

  test('a preflight from an allowed origin is answered before authorization', async () => {
    const { url } = await startSite(adapter, { allowedOrigins: [`${APP}/`], auth: byName });
    const wanted = [
      'authorization',
      'content-type',
      'last-event-id',
      'mcp-method',
      'mcp-name',
      'mcp-param-region',
      'mcp-protocol-version',
      'mcp-session-id',
    ];
    const { status, headers } = await send(url, 'OPTIONS', {
      origin: APP,
      'access-control-request-method': 'DELETE',
      'access-control-request-headers': wanted.join(','),
    });
    expect([status, headers['access-control-allow-origin']]).toEqual([204, APP]);
    expect(listed(headers['access-control-allow-methods'])).toEqual(expect.arrayContaining(['get', 'post', 'delete']));
    expect(listed(headers['access-control-allow-headers'])).toEqual(expect.arrayContaining(wanted));
  });

  test('an allowed page can read answers, streams and refusals', async () => {
    const { url } = await startSite(adapter, { allowedOrigins: [APP], auth: byName });
    const page = { origin: APP, ...as('ann') };
    const replies = [
      await echo(url, page),
      await modern(url, 'tools/call', { name: 'count', _meta: { progressToken: 1 } }, page),
      await echo(url, { origin: APP }),
      await echo(url, { ...page, 'content-type': 'text/plain' }),
    ];
    expect(replies.map(({ status }) => status)).toEqual([200, 200, 401, 415]);
    for (const { headers } of replies) {
      expect([headers['access-control-allow-origin'], headers.vary.toLowerCase()]).toEqual([APP, 'origin']);
      expect(listed(headers['access-control-expose-headers'])).toEqual(
        expect.arrayContaining(['mcp-session-id', 'www-authenticate', 'retry-after']),
      );
    }
    expect((await echo(url, { ...page, origin: 'http://app.example' })).status).toBe(403);
  });

  test('the origin * allows every page', async () => {
    const { url } = await startSite(adapter, { allowedOrigins: ['*'] });
    const { status, headers } = await echo(url, { origin: APP });
    expect([status, headers['access-control-allow-origin']]).toEqual([200, APP]);
  });
});

test('a foreign Host on a loopback listener gets 403, which names the option', async () => {
  const { url } = await startSite('node');
  const reply = await echo(url, { host: 'other.example' });
  expect([reply.status, await reply.text()]).toEqual([403, expect.stringContaining('allowedHosts')]);
});

test.each([
  ['localhost', 200],
  ['other.example', 403],
])('over HTTP/2 the authority %s gets %i', async (authority, status) => {
  const http2 = createServer(createNodeHandler(testServer().server) as never);
  await once(http2.listen(0, '127.0.0.1'), 'listening');
  const session = connect(`http://127.0.0.1:${(http2.address() as any).port}`);
  onTestFinished(() => {
    session.destroy();
    http2.close();
  });
  const stream = session.request({ ':method': 'POST', ':authority': authority, ...POST_HEADERS });
  const [headers] = await once(stream.end(JSON.stringify(initializing())), 'response');
  expect(headers[':status']).toBe(status);
});

test.each([
  ['allowedHosts', ''],
  ['allowedHosts', '*.example.com'],
  ['allowedOrigins', 'app.example'],
  ['allowedOrigins', 'https://*.example.com'],
])('%s cannot hold %j, which would match nothing', (option, value) => {
  expect(() => createNodeHandler(testServer().server, { [option]: [value] })).toThrow(option);
});

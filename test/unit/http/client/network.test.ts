// Proxies, long silences, and what is left after closing.

import { request } from 'node:http';
import { createRequire } from 'node:module';
import { connect as connectSocket } from 'node:net';
import { proxyFetch } from 'mcp-keel/node';
import { request as undiciRequest } from 'undici';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { proxyFor } from '../../../../src/node/proxy.ts';
import { answerTo, CLIENTS, ERAS, event, failure, mock, mockCalls, open } from '../../../support/http/clients.ts';
import { listen, startSite } from '../../../support/http/sites.ts';
import { LEGACY, MODERN, textOf, until } from '../../../support/http/wire.ts';

const tool = { name: 'tool' };

afterEach(() => vi.unstubAllEnvs());

function useProxies(chosen: Record<string, string>) {
  for (const name of ['http_proxy', 'https_proxy', 'no_proxy']) {
    for (const spelling of [name, name.toUpperCase()]) vi.stubEnv(spelling, chosen[spelling]);
  }
}

/** A proxy that reaches one port on loopback and nothing else. Without `tunnels` it refuses CONNECT, as many do for port 80. */
async function proxyTo(port: number, tunnels = true) {
  const asked: { target: string; headers: any }[] = [];
  const proxy = await listen((incoming, outgoing) => {
    const { method, headers } = incoming;
    const { host, pathname: path } = new URL(incoming.url!);
    asked.push({ target: host, headers });
    const onward = request({ host: '127.0.0.1', port, method, path, headers, agent: false }, (response) =>
      response.pipe(outgoing.writeHead(response.statusCode!, response.headers)),
    );
    incoming.pipe(onward.on('error', () => outgoing.destroy()));
  });
  proxy.httpServer.on('connect', ({ url, headers }, socket) => {
    asked.push({ target: url!, headers });
    onTestFinished(() => void socket.destroy());
    if (!tunnels) return socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    const onward = connectSocket(port, '127.0.0.1').on('error', () => socket.destroy());
    socket.on('error', () => onward.destroy()).write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(onward).pipe(socket);
  });
  return { address: `127.0.0.1:${proxy.port}`, asked };
}

/** Only the proxy is dialled, and that reaches one port on loopback whatever name it is asked for. */
const remote = (port: number, scheme = 'http') => ({ url: `${scheme}://mcp.invalid:${port}/mcp` });

describe('a proxy', () => {
  test.each([
    ['HTTP_PROXY', 'http://'],
    ['http_proxy', 'http://'],
    ['HTTP_PROXY', ''],
  ])('in %s=%s… carries the calls', async (name, scheme) => {
    const server = await mock(MODERN);
    const { address, asked } = await proxyTo(server.port);
    useProxies({ [name]: scheme + address });
    expect(textOf(await (await open('undici', remote(server.port))).callTool(tool))).toBe('ok');
    expect(asked[0].target).toBe(`mcp.invalid:${server.port}`);
  });

  test('need not tunnel plain HTTP', async () => {
    const server = await mock(MODERN);
    const { address, asked } = await proxyTo(server.port, false);
    useProxies({ HTTP_PROXY: `http://${address}` });
    expect(textOf(await (await open('undici', remote(server.port))).callTool(tool))).toBe('ok');
    expect(asked).toHaveLength(2);
  });

  test('in HTTPS_PROXY is asked for a tunnel with its own credentials alone, and its refusal is the error', async () => {
    const { port } = await mock(MODERN);
    const { address, asked } = await proxyTo(port, false);
    useProxies({ HTTPS_PROXY: `http://ann:secret@${address}` });
    const error = await failure(open('undici', { ...remote(port, 'https'), headers: { authorization: 'Bearer a' } }));
    expect(error).toMatchObject({
      kind: 'connection',
      outcome: 'not-sent',
      message: expect.stringMatching(`^(?!.*secret).*through the proxy http://${address}.*403`),
    });
    expect(asked).toMatchObject([
      { target: `mcp.invalid:${port}`, headers: { 'proxy-authorization': `Basic ${btoa('ann:secret')}` } },
    ]);
    expect(asked[0].headers.authorization).toBeUndefined();
  });

  test.each([
    ['other.example, .corp.example', 'http://mcp.corp.example', false],
    ['corp.example:443', 'https://corp.example', false],
    ['*', 'http://a.example', false],
    ['corp.example:443', 'http://corp.example', true],
    ['corp.example', 'http://notcorp.example', true],
    ['', 'http://[::1]:3000', false],
  ])('with NO_PROXY=%s is used for %s: %s', (NO_PROXY, url, isUsed) => {
    useProxies({ HTTP_PROXY: 'http://127.0.0.1:9', NO_PROXY });
    expect(proxyFor(new URL(url)) !== undefined).toBe(isUsed);
  });

  test('is passed by for this machine', async () => {
    const server = await mock(MODERN);
    const { address, asked } = await proxyTo(server.port);
    useProxies({ HTTP_PROXY: `http://${address}` });
    expect([textOf(await (await open('undici', server)).callTool(tool)), asked]).toEqual(['ok', []]);
  });

  test("carries an authorizer's own requests, and those of proxyFetch", async () => {
    const issuer = await listen((_, response) => response.end('token'));
    const server = await mock(MODERN);
    const { address, asked } = await proxyTo(issuer.port);
    useProxies({ HTTP_PROXY: `http://${address}` });
    const headers = async ({ fetch }) => ({ authorization: await (await fetch(remote(issuer.port).url)).text() });
    await open('undici', { url: server.url, auth: { headers, challenged: async () => {} } });
    expect([server.visits[0].headers.authorization, asked.length]).toEqual(['token', 1]);
    expect([await (await proxyFetch(remote(issuer.port).url)).text(), asked.length]).toEqual(['token', 2]);
  });
});

test.each(['direct', 'proxied'])("a %s call or stream outlasts undici's own 300 s of patience", async (route) => {
  const server = await mockCalls(
    MODERN,
    (visit, nth) => nth !== 2 || visit.stream(event({ jsonrpc: '2.0', method: 'notifications/acme' })),
  );
  useProxies(route === 'proxied' ? { HTTP_PROXY: `http://${(await proxyTo(server.port)).address}` } : {});
  const client = await open('undici', server);
  const silent = client.callTool(tool);
  await until(() => server.all('tools/call')[0]);
  const isStreaming = new Promise((resolve) => client.handle('notifications/acme', resolve));
  const streaming = client.callTool(tool);
  await isStreaming;
  const control = failure(undiciRequest(server.url, { method: 'POST', body: '{"method":"tools/call"}' }));
  await until(() => server.all('tools/call')[2]);

  // undici runs these timeouts on a clock of its own, which it lets tests move.
  const clock = createRequire(import.meta.url)('undici/lib/util/timers.js');
  for (const _ of [1, 2]) clock.tick(301_000);
  expect((await control).code).toBe('UND_ERR_HEADERS_TIMEOUT');
  const [first, second] = server.all('tools/call');
  first.answer();
  second.response.end(event(answerTo(second.body.id)));
  expect([await silent, await streaming].map(textOf)).toEqual(['ok', 'ok']);
});

test('calls one after another share their connections, after streams too', async () => {
  const site = await startSite('node');
  let connections = 0;
  site.httpServer.on('connection', () => connections++);
  const client = await open('undici', site);
  for (let count = 0; count < 20; count++) await client.callTool({ name: 'count' }, { onProgress() {} });
  expect(connections).toBeLessThan(5);
});

describe.each(CLIENTS)('closing the %s client', (kind) => {
  test.each(ERAS)('in %s ends its streams and the calls that outlast the grace period', async (revision) => {
    const site = await startSite('node');
    const client = await open(kind, site, { revisions: [revision], limits: { shutdownGrace: 100 } });
    const subscription = await client.listen({ toolsListChanged: true }, () => {});
    const call = failure(client.callTool({ name: 'wait' }));
    await until(() => site.held[0]);
    await client.close();
    expect([(await call).outcome, await subscription.closed]).toEqual(['unknown', undefined]);
    await until(() => site.held[0].call.aborted && site.seen.every(({ response }) => response.destroyed));
    // The sockets of `fetch` are the runtime's.
    if (kind === 'undici') await until(() => site.sockets.size === 0);
    expect((await failure(client.callTool(tool))).outcome).toBe('not-sent');
  });

  test('does not hang on a DELETE that gets no answer', async () => {
    const server = await mock(LEGACY, (visit) => visit.what === 'DELETE');
    await (await open(kind, server, { limits: { shutdownGrace: 200 } })).close();
    await until(() => server.all('DELETE')[0]?.response.destroyed);
  });
});

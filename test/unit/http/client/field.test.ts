// What firewalls, balancers and old servers do to a client.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import {
  answerTo,
  CLIENTS,
  ERAS,
  errorFor,
  event,
  failure,
  mock,
  mockCalls,
  open,
  said,
  welcome,
} from '../../../support/http/clients.ts';
import { LEGACY, MODERN, textOf, until } from '../../../support/http/wire.ts';
import { virtualClock } from '../../../support/virtual-clock.ts';

const tool = { name: 'tool' };

describe.each(CLIENTS)('on %s', (kind) => {
  test('every request names the client, unless the user has a name of their own', async () => {
    const server = await mock(LEGACY);
    const client = await open(kind, server);
    await client.listen({ toolsListChanged: true }, () => {}).catch(() => {});
    await client.close();
    expect(new Set(server.visits.map(({ what }) => what))).toContain('DELETE');
    expect(new Set(server.visits.map(({ headers }) => headers['user-agent']))).toEqual(new Set(['test/1 mcp-keel']));
    await open(kind, { ...server, headers: { 'User-Agent': 'mine' } });
    expect(server.visits.at(-1)!.headers['user-agent']).toBe('mine');
  });

  const compressed = (coding: string, body: Buffer) => (visit) =>
    visit.response.writeHead(200, { 'content-type': 'application/json', 'content-encoding': coding }).end(body);

  test.each([
    ['gzip', gzipSync],
    ['deflate', deflateSync],
    ['br', brotliCompressSync],
    ['none', Buffer.from],
  ])('a reply in %s is read', async (coding, compress) => {
    const server = await mockCalls(MODERN, (visit) =>
      compressed(coding, compress(JSON.stringify(answerTo(visit.body.id, said('naïve')))))(visit),
    );
    expect(textOf(await (await open(kind, server)).callTool(tool))).toBe('naïve');
  });

  test('a small reply that unpacks beyond the size limit is refused', async () => {
    const server = await mockCalls(MODERN, compressed('gzip', gzipSync(' '.repeat(20_000_000))));
    const client = await open(kind, server, { limits: { maxMessageBytes: 100_000 } });
    expect(await failure(client.callTool(tool))).toMatchObject({ kind: 'limit', option: 'maxMessageBytes' });
  });

  test("a balancer's cookies go back until they are taken away, after the user's own", async () => {
    const cookies = [['node=a; Path=/; HttpOnly', 'other=b; Path=/elsewhere'], ['node=; Path=/; Max-Age=0'], []];
    const server = await mockCalls(MODERN, (visit, nth) => visit.answer(undefined, { 'set-cookie': cookies[nth - 1] }));
    const client = await open(kind, { ...server, headers: { cookie: 'own=1' } });
    for (const _ of cookies) await client.callTool(tool);
    expect(server.all('tools/call').map(({ headers }) => headers.cookie)).toEqual(['own=1', 'own=1; node=a', 'own=1']);
  });

  test('initialize is tried after a plain 500 to the probe', async () => {
    const server = await mock(LEGACY, (visit) => visit.what === 'server/discover' && visit.reply(500, 'Oops'));
    expect((await open(kind, server)).negotiation.revision).toBe(LEGACY);
  });

  test('an older revision is tried where a server refuses ours and offers none', async () => {
    const server = await mock('2025-03-26', (visit) => {
      if (visit.what !== 'initialize') return;
      return visit.body.params.protocolVersion > '2025-03-26'
        ? visit.reply(400, errorFor(visit.body.id, -32602, 'No'))
        : visit.answer(welcome('2025-03-26'));
    });
    expect((await open(kind, server)).negotiation.revision).toBe('2025-03-26');
  });

  test.each(ERAS)('in %s, a 400 that only speaks of a session does not have a call sent again', async (revision) => {
    const server = await mockCalls(revision, (visit) =>
      visit.reply(400, errorFor(visit.body.id, -32000, 'Bad Request: the payment session is not initialized')),
    );
    const error = await failure((await open(kind, server)).callTool(tool));
    expect([error.outcome, error.retryable ?? false, server.all('tools/call').length]).toEqual(['unknown', false, 1]);
  });

  test("a call's own Authorization beside auth is a mistake, and nothing is sent", async () => {
    const server = await mock(MODERN);
    const auth = { headers: () => ({ authorization: 'Bearer shared' }), challenged: () => false };
    const client = await open(kind, { ...server, auth });
    const error = await failure(client.callTool(tool, { headers: { Authorization: 'Bearer mine' } }));
    expect([error.message, server.all('tools/call')]).toEqual([expect.stringContaining('Authorization'), []]);
  });

  test('so is one in the target, or in a Headers object, which is otherwise sent', async () => {
    const server = await mock(MODERN);
    const auth = { headers: () => ({}), challenged: () => false };
    const headers: any = new Headers({ Authorization: 'Bearer mine' });
    await expect(open(kind, { ...server, auth, headers })).rejects.toThrow('Authorization');
    await expect((await open(kind, { ...server, auth })).callTool(tool, { headers })).rejects.toThrow('Authorization');
    await (await open(kind, server)).callTool(tool, { headers });
    expect(server.all('tools/call').map((visit) => visit.headers.authorization)).toEqual(['Bearer mine']);
  });

  test.each([429, 503, 401])('a result under the status %i shows that the call has run', async (status) => {
    const server = await mockCalls(MODERN, (visit) =>
      visit.reply(status, answerTo(visit.body.id), { 'retry-after': '0' }),
    );
    const { outcome } = await failure((await open(kind, server)).callTool(tool));
    expect([outcome === 'not-sent', server.all('tools/call').length]).toEqual([false, 1]);
  });

  test("a refusal gives the server's own explanation", async () => {
    const challenge = 'Bearer error="invalid_token", error_description="The token names no audience"';
    const server = await mockCalls(MODERN, (visit) => visit.reply(401, '', { 'www-authenticate': challenge }));
    expect((await failure((await open(kind, server)).callTool(tool))).message).toContain('names no audience');
  });

  describe('a stream that falls silent', () => {
    async function listening(headers: object) {
      const clock = virtualClock();
      const server = await mock(MODERN, (visit) => {
        if (visit.what !== 'subscriptions/listen') return;
        const _meta = { 'io.modelcontextprotocol/subscriptionId': visit.body.id };
        const params = { _meta, notifications: { toolsListChanged: true } };
        const acknowledged = event({ jsonrpc: '2.0', method: 'notifications/subscriptions/acknowledged', params });
        return visit.response.writeHead(200, { 'content-type': 'text/event-stream', ...headers }).write(acknowledged);
      });
      const client = await open(kind, server, { runtime: clock.runtime, limits: { shutdownGrace: 0 } });
      const changes: string[] = [];
      const subscription = await client.listen({ toolsListChanged: true }, ({ method }) => changes.push(method));
      return { clock, changes, subscription, streams: () => server.all('subscriptions/listen').length };
    }

    test('is restored, where the server has promised keep-alives', async () => {
      const { clock, changes, streams, subscription } = await listening({ 'mcp-keel-keep-alive': '15000' });
      await clock.advance(38_000);
      expect(streams()).toBe(1);
      await until(() => clock.advance(1000).then(() => changes.length > 0));
      expect(changes[0]).toBe('notifications/tools/list_changed');
      await subscription.close();
    });

    test('is left alone, where the server sends none', async () => {
      const { clock, streams, subscription } = await listening({});
      await clock.advance(3_600_000);
      expect(streams()).toBe(1);
      await subscription.close();
    });
  });
});

test('a Response without a body stream is still read', async () => {
  const server = await mock(MODERN);
  const bodiless = async (url, init) => {
    const response = await fetch(url, init);
    const { status, headers } = response;
    return { status, headers, text: () => response.text(), arrayBuffer: () => response.arrayBuffer() };
  };
  expect(textOf(await (await open('fetch', { ...server, fetch: bodiless })).callTool(tool))).toBe('ok');
});

test("connecting leaves the application's own fetch as it was", async () => {
  const { url } = await mock(MODERN);
  const program = `
    const { connect } = await import('mcp-keel/node');
    await (await connect({ url: '${url}' }, { name: 'app', version: '1' })).close();
    const { getGlobalDispatcher, Agent } = await import('undici');
    console.log(getGlobalDispatcher() instanceof Agent ? 'the package' : 'Node');`;
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program]);
  expect(stdout).toBe('Node\n');
});

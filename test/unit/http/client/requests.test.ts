import { describe, expect, test } from 'vitest';
import { CLIENTS, ERAS, errorFor, event, failure, mock, mockCalls, open, said } from '../../../support/http/clients.ts';
import { listen, startSite } from '../../../support/http/sites.ts';
import { HANDSHAKE_REVISIONS, LEGACY, MODERN, textOf } from '../../../support/http/wire.ts';

const tool = { name: 'tool' };

describe.each(CLIENTS)('%s client', (kind) => {
  describe('era detection', () => {
    test.each([MODERN, ...HANDSHAKE_REVISIONS])('finds %s on our server', async (revision) => {
      const client = await open(kind, await startSite('node', { server: { revisions: [revision] } }));
      expect(client.negotiation.revision).toBe(revision);
      expect(textOf(await client.callTool({ name: 'echo', arguments: { text: 'é😀' } }))).toBe('é😀');
    });

    test.each([
      ['400 with no body', (visit) => visit.reply(400)],
      ['404 with a page', (visit) => visit.reply(404, '<h1>Not found</h1>')],
      ['a plain 500', (visit) => visit.reply(500, '{"jsonRpcError":{"code":-32603}}')],
      ['422', (visit) => visit.reply(422, 'Unexpected message')],
      ['200 with an error', (visit) => visit.reply(200, errorFor(visit.body.id, -32601))],
      ['200 with an empty result', (visit) => visit.answer({})],
      ['an error on a stream', (visit) => visit.stream(event(errorFor(visit.body.id, -32602))).end()],
    ])('takes %s for an older server', async (_, refuse) => {
      const server = await mock(LEGACY, (visit) => visit.what === 'server/discover' && refuse(visit));
      expect((await open(kind, server)).negotiation.revision).toBe(LEGACY);
    });

    test.each([
      [401, '', 'auth'],
      [429, '', 'connection'],
      [502, '', 'connection'],
      [400, errorFor(1, -32020), 'protocol'],
      [400, errorFor(1, -32022, 'No', { supported: ['2099-01-01'] }), 'not-negotiated'],
    ])('does not fall back after %i %j', async (status, body, errorKind) => {
      const server = await mock(LEGACY, (visit) => visit.reply(status, body));
      expect((await failure(open(kind, server))).kind).toBe(errorKind);
      expect(server.visits.map(({ what }) => what)).toEqual(['server/discover']);
    });

    test('a server that is down was certainly sent nothing, and the error hides the query', async () => {
      const { url, stop } = await listen(() => {});
      stop();
      const error = await failure(open(kind, { url: `${url}?key=secret` }));
      expect(error).toMatchObject({ kind: 'connection', outcome: 'not-sent', message: expect.stringContaining(url) });
      expect(error.message).toContain('ECONNREFUSED');
      expect(error.message).not.toContain('secret');
    });

    test('a wrong path gives the refusal of the POST', async () => {
      const { url } = await startSite('node');
      expect(await failure(open(kind, { url: `${url}x` }))).toMatchObject({
        status: 404,
        message: expect.stringContaining('/mcp'),
      });
    });
  });

  describe('headers', () => {
    test('after initialize, every request names the session and the negotiated revision', async () => {
      const server = await mock('2025-06-18');
      const client = await open(kind, server, { listRoots: () => [] });
      await client.callTool(tool);
      await client.close();
      const [, opening, ...rest] = server.visits;
      expect(opening.headers['mcp-session-id']).toBeUndefined();
      expect(opening.headers.accept.split(/, */).sort()).toEqual(['application/json', 'text/event-stream']);
      expect(rest.map(({ what }) => what)).toEqual(['notifications/initialized', 'GET', 'tools/call', 'DELETE']);
      for (const { headers } of rest)
        expect(headers).toMatchObject({ 'mcp-session-id': 's1', 'mcp-protocol-version': '2025-06-18' });
    });

    test('in 2026-07-28 a session id is ignored, and there is no GET or DELETE', async () => {
      const server = await mockCalls(MODERN, (visit) => visit.answer(said('ok'), { 'mcp-session-id': 's' }));
      const client = await open(kind, server, { listRoots: () => [] });
      await client.callTool(tool);
      await client.notify('notifications/acme');
      await client.close();
      const sent = server.visits.map(({ headers: h }) => [
        h['mcp-protocol-version'],
        h['mcp-method'],
        h['mcp-name'],
        h['mcp-session-id'],
      ]);
      expect(sent).toEqual([
        [MODERN, 'server/discover', undefined, undefined],
        [MODERN, 'tools/call', 'tool', undefined],
        [MODERN, 'notifications/acme', undefined, undefined],
      ]);
    });

    test.each([
      ['us west', 'us west'],
      ['世', '=?base64?5LiW?='],
      [' a', '=?base64?IGE=?='],
      ['a\tb', '=?base64?YQli?='],
      ['a\r\nb', '=?base64?YQ0KYg==?='],
      ['=?base64?a?=', '=?base64?PT9iYXNlNjQ/YT89?='],
    ])('the name %j is mirrored as %s', async (name, header) => {
      const server = await mock(MODERN);
      await (await open(kind, server)).callTool({ name });
      expect(server.all('tools/call')[0].headers['mcp-name']).toBe(header);
    });

    test('arguments are mirrored, also for a tool that was never listed', async () => {
      const site = await startSite('node');
      const args = { region: '', count: 0, dry: false, where: { zone: 'é' } };
      const result = await (await open(kind, site)).callTool({ name: 'route', arguments: args });
      expect(JSON.parse(textOf(result))).toEqual(args);
      expect(site.seen.at(-1).headers).toMatchObject({
        'mcp-param-region': '',
        'mcp-param-count': '0',
        'mcp-param-dry': 'false',
        'mcp-param-zone': '=?base64?w6k=?=',
      });
    });

    test('a tool with a bad x-mcp-header is left out, and the reason is reported', async () => {
      const marked = (type: string) => ({
        name: type,
        inputSchema: { type: 'object', properties: { a: { type, 'x-mcp-header': 'A' } } },
      });
      const server = await mock(
        MODERN,
        (visit) => visit.what === 'tools/list' && visit.answer({ tools: ['number', 'string'].map(marked) }),
      );
      const errors: any[] = [];
      const { tools } = await (await open(kind, server, { onError: (error) => errors.push(error) })).listTools();
      expect(tools.map(({ name }) => name)).toEqual(['string']);
      expect(errors).toMatchObject([{ message: expect.stringContaining('x-mcp-header') }]);
    });

    test.each(ERAS)("in %s the connection's go with every request, and a call's with that call", async (revision) => {
      const server = await mock(revision);
      const client = await open(kind, { url: server.url, headers: { 'X-Key': 'all\n' } });
      await client.callTool(tool, { headers: { 'x-KEY': 'one' } });
      await client.callTool(tool);
      await client.close();
      const [own] = server.all('tools/call');
      for (const visit of server.visits) expect(visit.headers['x-key']).toBe(visit === own ? 'one' : 'all');
    });

    test('one with a line break is refused without showing its value, and the connection lives on', async () => {
      const server = await mock(MODERN);
      const headers = { 'x-key': 'secret\r\nx-other: 1' };
      const client = await open(kind, server);
      for (const attempt of [open(kind, { url: server.url, headers }), client.callTool(tool, { headers })].map(
        failure,
      )) {
        expect((await attempt).message).toMatch(/^(?!.*secret).*x-key/);
      }
      await client.callTool(tool);
      expect(server.all('tools/call')).toHaveLength(1);
    });
  });

  test('an injected fetch makes every request', async () => {
    const server = await mock(LEGACY);
    let count = 0;
    const client = await open(kind, { url: server.url, fetch: (url, init) => ++count && fetch(url, init) });
    await client.callTool(tool);
    await client.close();
    expect([count, server.visits.length]).toEqual([5, 5]);
  });

  test('no private result is kept behind an injected fetch, which may change credentials', async () => {
    const result = { tools: [], ttlMs: 60_000, cacheScope: 'private' };
    const server = await mock(MODERN, (visit) => visit.what === 'tools/list' && visit.answer(result));
    const listsSent = [];
    for (const target of [{ url: server.url }, { url: server.url, fetch }]) {
      const client = await open(kind, target);
      for (const _ of [1, 2]) await client.listTools();
      listsSent.push(server.visits.splice(0).filter(({ what }) => what === 'tools/list').length);
    }
    expect(listsSent).toEqual([1, 2]);
  });

  test.each(['localhost:3000/mcp', 'ftp://localhost/', 'http://ann:secret@localhost/'])(
    'the url %s is refused',
    async (url) => {
      const error = await failure(open(kind, { url, fetch: () => Promise.reject(new Error('Sent')) }));
      expect([error.name, error.message]).toEqual(['TypeError', expect.not.stringContaining('secret')]);
    },
  );
});

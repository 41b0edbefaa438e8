// Statuses, media types and mirrored headers.
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { ADAPTERS, as, byName, startSite } from '../../../support/http/sites.ts';
import {
  CAPABILITIES_KEY,
  echo,
  HANDSHAKE_REVISIONS,
  handshake,
  initializing,
  LEGACY,
  MODERN,
  modern,
  post,
  rpc,
  send,
  textOf,
  VERSION_KEY,
} from '../../../support/http/wire.ts';

const base64 = (text: string) => `=?base64?${Buffer.from(text).toString('base64')}?=`;

describe.each(ADAPTERS)('%s adapter', (adapter) => {
  describe('in every revision', () => {
    test('a request gets 200 and JSON, and a notification an empty 202', async () => {
      const { url } = await startSite(adapter);
      const notice = rpc(undefined, 'notifications/acme');
      const pairs = [[await echo(url, {}, 'é😀'), await post(url, notice, { 'mcp-protocol-version': MODERN })]];
      for (const revision of HANDSHAKE_REVISIONS) {
        const session = await handshake(url, { revision });
        pairs.push([await session.call('echo', { text: 'é😀' }), await session.post(notice)]);
      }
      for (const [answered, accepted] of pairs) {
        expect([answered.status, answered.headers['content-type']]).toEqual([200, 'application/json']);
        expect(textOf((await answered.json()).result)).toBe('é😀');
        expect([accepted.status, await accepted.text()]).toEqual([202, '']);
      }
    });

    test.each([
      ['', -32700, undefined],
      ['{"jsonrpc":', -32700, undefined],
      ['17', -32600, undefined],
      ['[]', -32600, undefined],
      ['{"jsonrpc":"2.0","id":3,"method":5}', -32600, 3],
      ['{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600, undefined],
    ])('the body %j gets 400', async (body, code, id) => {
      const { url } = await startSite(adapter);
      const session = await handshake(url);
      expect(await (await session.post(body)).refusal()).toEqual([400, code, id]);
      expect(await (await post(url, body, { 'mcp-protocol-version': MODERN })).refusal()).toEqual([400, code, id]);
    });

    test('an unknown tool is an error with 200', async () => {
      const { url } = await startSite(adapter);
      expect(await (await modern(url, 'tools/call', { name: 'none' })).refusal()).toEqual([200, -32602, 7]);
      expect(await (await (await handshake(url)).call('none')).refusal()).toEqual([200, -32602, 7]);
    });

    test('a byte order mark is skipped, and a huge id comes back digit for digit', async () => {
      const session = await handshake((await startSite(adapter)).url);
      const reply = await session.post('\ufeff{"jsonrpc":"2.0","id":1784000000123456789,"method":"ping"}');
      expect(await reply.text()).toContain('"id":1784000000123456789');
    });

    test('the path is served with a final slash or a query, and no other is', async () => {
      const { url } = await startSite(adapter);
      const replies = await Promise.all(['/', '?key=1', 'x', '/more'].map((suffix) => echo(url + suffix)));
      expect(replies.map(({ status }) => status)).toEqual([200, 200, 404, 404]);
    });

    test('other HTTP methods get 405 with Allow', async () => {
      const { url } = await startSite(adapter);
      for (const method of ['PUT', 'HEAD', 'PATCH']) {
        const { status, headers } = await send(url, method);
        expect([status, headers.allow]).toEqual([405, expect.stringContaining('POST')]);
      }
    });

    test.each([
      [undefined, 'application/json'],
      ['*/*', 'application/json'],
      ['application/*', 'application/json'],
      ['application/json', 'application/json'],
      ['Application/JSON; q=0.5', 'application/json'],
      ['text/event-stream', 'text/event-stream'],
      ['application/json;q=0, */*', 'text/event-stream'],
    ])('Accept: %s is served as %s', async (accept, type) => {
      const { url } = await startSite(adapter);
      const session = await handshake(url, { headers: { accept } });
      for (const reply of [await echo(url, { accept }), await session.call('echo', { text: 'hi' })]) {
        expect([reply.status, reply.headers['content-type']]).toEqual([200, type]);
        expect(textOf((await reply.answer()).result)).toBe('hi');
      }
    });

    test.each([
      [{ accept: 'text/html' }, 406],
      [{ 'content-type': 'application/json; charset=utf-8' }, 200],
      [{ 'content-type': 'Application/JSON' }, 200],
      [{ 'content-type': 'text/plain' }, 415],
      [{ 'content-type': 'text/plain; application/json' }, 415],
      [{ 'content-type': undefined }, 415],
    ])('%o gets %i', async (headers, status) => {
      const { url, echoed } = await startSite(adapter);
      expect((await echo(url, headers)).status).toBe(status);
      expect(echoed).toHaveLength(status === 200 ? 1 : 0);
    });

    test('a compressed body gets 415, which names the cause', async () => {
      const reply = await post((await startSite(adapter)).url, gzipSync('{}'), { 'content-encoding': 'gzip' });
      expect([reply.status, await reply.text()]).toEqual([415, expect.stringMatching(/content-encoding/i)]);
    });

    test("a guard's refusals go out as they are, and its caller and the context reach the handler", async () => {
      const challenge = 'Bearer error="insufficient_scope"';
      const authorize = (_, __, params) =>
        params?.name === 'echo' ? { status: 403, headers: { 'www-authenticate': challenge } } : undefined;
      const context = async (request) => request.header('x-tenant');
      const { url, echoed } = await startSite(adapter, { auth: { ...byName, authorize }, context });
      const [anonymous, narrow] = [await echo(url), await echo(url, as('ann'))];
      expect([anonymous.status, anonymous.headers['www-authenticate']]).toEqual([401, 'Bearer']);
      expect([narrow.status, narrow.headers['www-authenticate']]).toEqual([403, challenge]);
      expect(echoed).toEqual([]);
      const { result } = await (
        await modern(url, 'tools/call', { name: 'terms' }, { ...as('ann'), 'x-tenant': 't' })
      ).json();
      expect(JSON.parse(textOf(result))).toMatchObject({ caller: 'ann', context: 't' });
    });

    test('a guard that throws gives 500, and its detail stays local', async () => {
      const { url, errors } = await startSite(adapter, {
        auth: { authenticate: () => Promise.reject(new Error('secret')) },
      });
      const reply = await echo(url);
      expect([reply.status, await reply.text()]).toEqual([500, expect.not.stringContaining('secret')]);
      expect(errors.splice(0)).toMatchObject([{ message: 'secret' }]);
    });
  });

  describe('with a handshake', () => {
    test('an unknown method gets 200, since 404 means a lost session', async () => {
      const session = await handshake((await startSite(adapter)).url);
      expect(await (await session.request('acme/none')).refusal()).toEqual([200, -32601, 7]);
    });

    test.each([
      [{ 'mcp-session-id': undefined }, 400, 405],
      [{ 'mcp-session-id': 'never-issued' }, 404, 404],
      [{ 'mcp-protocol-version': '1999-01-01' }, 400, 400],
    ])('%o gets %i on POST, and %i on GET and DELETE', async (headers, status, other) => {
      const session = (await handshake((await startSite(adapter)).url)).with(headers);
      expect(await (await session.request('ping')).refusal()).toEqual([status, expect.any(Number), 7]);
      expect([(await session.get()).status, (await session.end()).status]).toEqual([other, other]);
    });

    test('without a version header, the negotiated revision holds', async () => {
      const session = await handshake((await startSite(adapter)).url, { revision: '2025-06-18' });
      const { result } = await (await session.with({ 'mcp-protocol-version': undefined }).call('terms')).json();
      expect(JSON.parse(textOf(result)).revision).toBe('2025-06-18');
    });

    test('a batch is served in 2025-03-26', async () => {
      const session = await handshake((await startSite(adapter)).url, { revision: '2025-03-26' });
      const notice = rpc(undefined, 'notifications/acme');
      const answers = await (await session.post([rpc(1, 'ping'), notice, rpc(2, 'acme/none'), initializing()])).json();
      const outcomes = answers.map(({ id, error }) => [id, error?.code]).sort();
      expect(outcomes).toEqual([
        [0, -32600],
        [1, undefined],
        [2, -32601],
      ]);
      const onlyNotices = await session.post([notice, notice]);
      expect([onlyNotices.status, await onlyNotices.text()]).toEqual([202, '']);
    });

    test('a batch that reports progress is streamed, with every answer', async () => {
      const session = await handshake((await startSite(adapter)).url, { revision: '2025-03-26' });
      const reply = await session.post([
        rpc(1, 'ping'),
        rpc(2, 'tools/call', { name: 'count', _meta: { progressToken: 0 } }),
      ]);
      const messages = (await reply.messages()).flat();
      expect(messages.filter(({ method }) => method === 'notifications/progress')).toHaveLength(3);
      expect(messages.flatMap(({ result, id }) => (result ? [id] : [])).sort()).toEqual([1, 2]);
    });

    test('none of a batch runs if the guard refuses any of it', async () => {
      const authorize = (_, __, params) => (params?.arguments?.text === 'forbidden' ? { status: 403 } : undefined);
      const { url, echoed } = await startSite(adapter, { auth: { ...byName, authorize } });
      const session = await handshake(url, { revision: '2025-03-26', headers: as('ann') });
      const batch = ['allowed', 'forbidden'].map((text) =>
        rpc(text, 'tools/call', { name: 'echo', arguments: { text } }),
      );
      expect([(await session.post(batch)).status, echoed]).toEqual([403, []]);
    });

    test('a batch is refused in later revisions', async () => {
      const { url, echoed } = await startSite(adapter);
      const batch = [rpc(1, 'tools/call', { name: 'echo', arguments: { text: 'hi' } })];
      const replies = [await post(url, batch, { 'mcp-protocol-version': MODERN })];
      for (const revision of ['2025-06-18', LEGACY])
        replies.push(await (await handshake(url, { revision })).post(batch));
      for (const reply of replies) expect(await reply.refusal()).toEqual([400, -32600, undefined]);
      expect(echoed).toEqual([]);
    });
  });

  describe('in 2026-07-28', () => {
    test.each([
      ['no version in _meta', { [VERSION_KEY]: undefined }, {}, -32602],
      ['no capabilities in _meta', { [CAPABILITIES_KEY]: undefined }, {}, -32602],
      ['no version header', {}, { 'mcp-protocol-version': undefined }, -32020],
      ['another version in the header', {}, { 'mcp-protocol-version': LEGACY }, -32020],
      ['an unsupported version in the body alone', { [VERSION_KEY]: '2099-01-01' }, {}, -32020],
      ['an unsupported version', { [VERSION_KEY]: '2099-01-01' }, { 'mcp-protocol-version': '2099-01-01' }, -32022],
      ['no Mcp-Method', {}, { 'mcp-method': undefined }, -32020],
      ['Mcp-Method in another case', {}, { 'mcp-method': 'Tools/Call' }, -32020],
      ['Mcp-Method in Base64', {}, { 'mcp-method': base64('tools/call') }, -32020],
      ['no Mcp-Name', {}, { 'mcp-name': undefined }, -32020],
      ['another Mcp-Name', {}, { 'mcp-name': 'wait' }, -32020],
    ])('%s gets 400', async (_, _meta, headers, code) => {
      const { url, echoed } = await startSite(adapter);
      const reply = await modern(url, 'tools/call', { name: 'echo', arguments: { text: 'hi' }, _meta }, headers);
      expect(await reply.refusal()).toEqual([400, code, 7]);
      expect(echoed).toEqual([]);
    });

    test('a missing client capability gets 400', async () => {
      const { url } = await startSite(adapter);
      expect(await (await modern(url, 'tools/call', { name: 'greet' })).refusal()).toEqual([400, -32021, 7]);
    });

    test.each(['acme/none', 'ping', 'initialize', 'logging/setLevel', 'prompts/list'])(
      '%s gets 404',
      async (method) => {
        const { url } = await startSite(adapter);
        expect(await (await modern(url, method)).refusal()).toEqual([404, -32601, 7]);
      },
    );

    test('a session id and Last-Event-ID are ignored, and no id is issued', async () => {
      const reply = await echo((await startSite(adapter)).url, { 'mcp-session-id': 'old', 'last-event-id': '1' });
      expect([reply.status, reply.headers['mcp-session-id']]).toEqual([200, undefined]);
    });

    test('a server of this revision alone refuses GET and DELETE, and names its revision to initialize', async () => {
      const { url } = await startSite(adapter, { server: { revisions: [MODERN] } });
      const headers = { accept: 'text/event-stream', 'mcp-session-id': 'old' };
      expect([(await send(url, 'GET', headers)).status, (await send(url, 'DELETE', headers)).status]).toEqual([
        405, 405,
      ]);
      expect(JSON.stringify((await (await post(url, initializing())).json()).error)).toContain(MODERN);
    });
  });
});

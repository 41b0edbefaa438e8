// How a client takes each kind of response.
import { setImmediate as turn } from 'node:timers/promises';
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
} from '../../../support/http/clients.ts';
import { LEGACY, MODERN, textOf, until } from '../../../support/http/wire.ts';

const tool = { name: 'tool' };

describe.each(CLIENTS)('%s client', (kind) => {
  describe.each(ERAS)('responses in %s', (revision) => {
    const json = { 'content-type': 'application/json' };
    test.each([
      [
        'a stream with no answer',
        (visit) => visit.stream(': hello\n\n').end(),
        { kind: 'connection', outcome: 'unknown' },
        /no answer/,
      ],
      [
        'a broken socket',
        (visit) => visit.response.destroy(),
        { kind: 'connection', outcome: 'unknown' },
        /closed|reset/i,
      ],
      [
        'an error page',
        (visit) => visit.reply(502, '<html><h1>Bad gateway</h1></html>'),
        { kind: 'connection', status: 502 },
        /502.*Bad gateway/,
      ],
      [
        'a page with 200',
        (visit) => visit.reply(200, '<p>Please sign in</p>'),
        { kind: 'connection' },
        /Please sign in/,
      ],
      ['an empty 202', (visit) => visit.reply(202), { kind: 'connection' }, /202/],
      ['broken JSON', (visit) => visit.reply(200, '{"jsonrpc":"2.', json), {}, /JSON|jsonrpc/],
      ['an answer to another id', (visit) => visit.reply(200, answerTo('other')), {}, /no answer/],
      [
        'a null id with 200',
        (visit) => visit.reply(200, errorFor(null, -32603, 'Disk full')),
        { kind: 'protocol', code: -32603 },
        /Disk full/,
      ],
      [
        'a null id with 500',
        (visit) => visit.reply(500, errorFor(null, -32603, 'Disk full')),
        { code: -32603, status: 500 },
        /Disk full/,
      ],
      [
        'a null id on a stream',
        (visit) => visit.stream(event(errorFor(null, -32603, 'Disk full'))),
        { code: -32603 },
        /Disk full/,
      ],
      [
        "a handler's error with 400",
        (visit) => visit.reply(400, errorFor(visit.body.id, 17, 'Sold out')),
        { code: 17, outcome: expect.stringMatching(/answered|unknown/) },
        /Sold out/,
      ],
      ['a 401', (visit) => visit.reply(401), { kind: 'auth', status: 401 }, /auth/],
      ['a 503 without Retry-After', (visit) => visit.reply(503), { status: 503 }, /503/],
      [
        'a body with no end',
        (visit) => visit.response.writeHead(200, json).write(' '.repeat(20_000)) || true,
        { kind: 'limit' },
        /maxMessageBytes/,
      ],
      [
        'an event with no end',
        (visit) => visit.stream(`data: ${'x'.repeat(20_000)}`),
        { kind: 'limit' },
        /maxMessageBytes/,
      ],
    ])('%s fails that call, once, and the others go on', async (_, misbehave, details, cause) => {
      const server = await mockCalls(revision, (visit, nth) => nth === 1 || (nth === 2 && misbehave(visit)));
      const client = await open(kind, server, { limits: { maxMessageBytes: 10_000 } });
      const bystander = client.callTool(tool);
      const waiting = await until(() => server.all('tools/call')[0]);
      expect(await failure(client.callTool(tool))).toMatchObject({ ...details, message: expect.stringMatching(cause) });
      waiting.answer();
      expect([await bystander, await client.callTool(tool)].map(textOf)).toEqual(['ok', 'ok']);
      expect(server.all('tools/call')).toHaveLength(3);
    });

    test.each(['\n', '\r\n'])('a stream is read in any chunking, with the line end %j', async (end) => {
      const server = await mockCalls(revision, async (visit) => {
        const [first, second] = JSON.stringify(answerTo(visit.body.id, said('é😀'))).split(/(?="result")/);
        const lines = [
          '\ufeff: hello',
          '',
          'event: other',
          'data: {',
          '',
          'id: 1',
          'data:',
          '',
          `data:${first}`,
          `data: ${second}`,
          '',
          '',
        ];
        visit.response.writeHead(200, { 'content-type': 'Text/Event-Stream; charset=utf-8' });
        for (const byte of Buffer.from(lines.join(end))) await turn(visit.response.write(Uint8Array.of(byte)));
        visit.response.end();
      });
      expect(textOf(await (await open(kind, server)).callTool(tool))).toBe('é😀');
    });

    test('a cancellation closes the response, and only with a handshake is it also sent', async () => {
      const server = await mockCalls(revision, (visit) => visit.stream());
      const client = await open(kind, server);
      const controller = new AbortController();
      const call = failure(client.callTool(tool, { signal: controller.signal }));
      const { response, body } = await until(() => server.all('tools/call')[0]);
      controller.abort();
      expect((await call).kind).toBe('cancelled');
      await until(() => response.destroyed);
      await client.close();
      const cancelled = server.all('notifications/cancelled').map((visit) => visit.body.params.requestId);
      expect(cancelled).toEqual(revision === MODERN ? [] : [body.id]);
    });
  });

  describe('redirects', () => {
    test.each([307, 308])('%i within the origin is followed, with body and credentials', async (status) => {
      const server = await mock(
        LEGACY,
        (visit) => visit.path === '/mcp' && visit.reply(status, 'Moved', { location: '/mcp/' }),
      );
      const client = await open(kind, { url: server.url, headers: { authorization: 'Bearer a' } });
      expect(textOf(await client.callTool(tool))).toBe('ok');
      expect(server.visits.at(-1)).toMatchObject({
        path: '/mcp/',
        headers: { authorization: 'Bearer a' },
        body: { params: tool },
      });
    });

    test('nothing is sent to another origin', async () => {
      const other = await mock(MODERN);
      const server = await mock(MODERN, (visit) => visit.reply(307, '', { location: other.url }));
      const error = await failure(open(kind, { url: server.url, headers: { authorization: 'Bearer a' } }));
      expect([error.message, other.visits]).toEqual([expect.stringContaining(other.url), []]);
    });

    test.each([302, 307])('%i to the same place again ends with an error', async (status) => {
      const server = await mockCalls(MODERN, (visit) => visit.reply(status, '', { location: '/mcp' }));
      expect(await failure((await open(kind, server)).callTool(tool))).toMatchObject({ kind: 'connection', status });
      expect(server.all('tools/call').length).toBeLessThanOrEqual(status === 302 ? 1 : 21);
    });
  });

  describe('Retry-After', () => {
    test('in seconds or as a date is waited out', async () => {
      const date = Date.UTC(2030, 0, 1);
      const refusals = [
        [429, '1'],
        [503, new Date(date).toUTCString()],
      ];
      const server = await mockCalls(
        MODERN,
        (visit, nth) => nth <= 2 && visit.reply(refusals[nth - 1][0], '', { 'retry-after': refusals[nth - 1][1] }),
      );
      const client = await open(kind, server, { runtime: { date: () => date - 100 } });
      expect(textOf(await client.callTool(tool))).toBe('ok');
      const [first, second, third] = server.all('tools/call').map(({ at }) => at);
      expect(second - first).toBeGreaterThanOrEqual(1000);
      expect(third - second).toBeGreaterThanOrEqual(100);
    });

    test.each([
      ['beyond the timeout', '3600', 1],
      ['that is nonsense', 'soon', 1],
      ['without end', '0', 4],
    ])('%s gives the caller the refusal', async (_, value, attempts) => {
      const server = await mockCalls(MODERN, (visit) => visit.reply(429, '', { 'retry-after': value }));
      expect((await failure((await open(kind, server)).callTool(tool))).status).toBe(429);
      expect(server.all('tools/call')).toHaveLength(attempts);
    });
  });
});

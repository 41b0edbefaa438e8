// Lost sessions, broken streams, and subscriptions that outlive both.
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
  welcome,
} from '../../../support/http/clients.ts';
import { ADAPTERS, NOTE, startSite } from '../../../support/http/sites.ts';
import { LEGACY, MODERN, rpc, textOf, until } from '../../../support/http/wire.ts';

const tool = { name: 'tool' };
const echo = { name: 'echo', arguments: { text: 'hi' } };
const toolsChanged = rpc(undefined, 'notifications/tools/list_changed');
const gapsOf = (visits) => visits.slice(1).map(({ at }, index) => at - visits[index].at);

/** Announces an update until the client has had one that was announced, not one that only marks a gap. */
async function expectUpdates(site, changes: unknown[]) {
  await until(() => {
    site.server.resourceUpdated(NOTE);
    return changes.length >= 5;
  });
  expect(changes.at(-1)).toMatchObject({ method: 'notifications/resources/updated', params: { uri: NOTE } });
}

describe.each(CLIENTS)('%s client', (kind) => {
  describe('a lost session', () => {
    test('ten calls that meet 404 share one new handshake, are retried once each, and subscriptions are restored', async () => {
      let lost: string | undefined;
      const server = await mock(LEGACY, (visit) => {
        if (lost && visit.headers['mcp-session-id'] === lost) return visit.reply(404);
        return visit.what === 'GET' && visit.stream();
      });
      const client = await open(kind, server);
      const changes: unknown[] = [];
      await client.listen({ resourceSubscriptions: [NOTE] }, (change) => changes.push(change));
      lost = 's1';
      const results = await Promise.all(Array.from({ length: 10 }, () => client.callTool(tool)));
      expect(results.map(textOf)).toEqual(Array(10).fill('ok'));
      await until(() => changes.length > 0);
      const sessionsOf = (what: string) => server.all(what).map(({ headers }) => headers['mcp-session-id']);
      expect(sessionsOf('initialize')).toEqual([undefined, undefined]);
      expect(sessionsOf('tools/call').sort()).toEqual([...Array(10).fill('s1'), ...Array(10).fill('s2')]);
      expect([sessionsOf('resources/subscribe'), sessionsOf('GET')]).toEqual([
        ['s1', 's2'],
        ['s1', 's2'],
      ]);
    });

    test('a second 404 goes to the caller', async () => {
      const server = await mock(LEGACY, (visit) => ['tools/call', 'ping'].includes(visit.what) && visit.reply(404));
      expect((await failure((await open(kind, server)).callTool(tool))).status).toBe(404);
      expect(server.all('tools/call')).toHaveLength(2);
    });

    test('without a session, 404 starts no new handshake', async () => {
      const server = await mock(LEGACY, (visit) => {
        if (visit.what === 'initialize') return visit.answer(welcome(LEGACY));
        return visit.what === 'tools/call' && visit.reply(404);
      });
      const client = await open(kind, server);
      expect((await failure(client.callTool(tool))).status).toBe(404);
      await client.close();
      expect(['initialize', 'tools/call', 'DELETE'].map((what) => server.all(what).length)).toEqual([1, 1, 0]);
    });

    test('is also renewed where the server says so with 400', async () => {
      const server = await mock(
        LEGACY,
        (visit) =>
          visit.body?.id !== undefined &&
          visit.headers['mcp-session-id'] === 's1' &&
          visit.reply(400, errorFor(null, -32000, 'No valid session ID')),
      );
      expect(textOf(await (await open(kind, server)).callTool(tool))).toBe('ok');
    });

    const handlers = (status: number, text: string) => (visit) =>
      visit.reply(status, errorFor(visit.body.id, -32000, text));
    test.each([
      ['a ping succeeds', handlers(400, 'Charged, but the session failed'), undefined],
      ['a ping succeeds after a 404', handlers(404, 'Charged, but no receipt was found'), undefined],
      [
        'a ping is refused in other words',
        handlers(400, 'Charged, but the session failed'),
        handlers(400, 'No valid session'),
      ],
      ['every ping is refused alike, in a new session too', handlers(400, 'Bad request'), handlers(400, 'Bad request')],
    ])('is not taken for proven if %s', async (_, onCall, onPing) => {
      const server = await mock(LEGACY, (visit) =>
        visit.what === 'ping' ? onPing?.(visit) : visit.what === 'tools/call' && onCall(visit),
      );
      const error = await failure((await open(kind, server)).callTool(tool));
      expect([error.outcome, error.retryable, server.all('tools/call').length]).toEqual(['unknown', undefined, 1]);
    });

    test.each([
      [429, -32000],
      [503, -31001],
      [401, -32000],
      [400, -32020],
    ])(
      "is not the only thing that a handler's error can look like: %i with %i is not repeated",
      async (status, code) => {
        const server = await mock(
          MODERN,
          (visit) =>
            visit.what === 'tools/call' && visit.reply(status, errorFor(visit.body.id, code), { 'retry-after': '0' }),
        );
        const auth = { headers: () => ({}), challenged: async () => {} };
        const error = await failure((await open(kind, { url: server.url, auth })).callTool(tool));
        expect([error.outcome === 'not-sent', error.retryable, server.all('tools/call').length]).toEqual([
          false,
          undefined,
          1,
        ]);
      },
    );

    test('a call that is in flight on it still gets its answer', async () => {
      const server = await mock(
        LEGACY,
        (visit, nth) =>
          (visit.what === 'tools/call' && nth === 1) ||
          (visit.body?.id !== undefined && visit.headers['mcp-session-id'] === 's1' && visit.reply(404)),
      );
      const client = await open(kind, server);
      const earlier = client.callTool(tool);
      const waiting = await until(() => server.all('tools/call')[0]);
      await client.callTool(tool);
      waiting.answer();
      expect(textOf(await earlier)).toBe('ok');
    });

    test.each([
      [LEGACY, MODERN],
      [MODERN, LEGACY],
    ])('a server of %s may be replaced by one of %s', async (before, after) => {
      const site = await startSite('node', { server: { revisions: [before] } });
      const client = await open(kind, site);
      await client.callTool(echo);
      site.restart({ server: { revisions: [after] } });
      expect(textOf(await client.callTool(echo))).toBe('hi');
      expect([client.negotiation.revision, site.echoed]).toEqual([after, ['hi']]);
    });
  });

  describe('resumption', () => {
    const answerOn = (visit, server) => visit.stream(event(answerTo(server.all('tools/call')[0].body.id))).end();

    test.each(['2025-03-26', LEGACY])(
      "in %s waits out `retry`, then GETs with the last id and the call's headers",
      async (revision) => {
        const server = await mock(revision, (visit) => {
          if (visit.what === 'tools/call') return visit.stream('id: a\ndata:\n\nid: b\nretry: 150\ndata:\n\n').end();
          return visit.what === 'GET' && answerOn(visit, server);
        });
        const client = await open(kind, server);
        expect(textOf(await client.callTool(tool, { headers: { 'x-key': 'one' } }))).toBe('ok');
        const [[call], [get]] = [server.all('tools/call'), server.all('GET')];
        expect(get.headers).toMatchObject({
          'last-event-id': 'b',
          'mcp-session-id': 's1',
          'x-key': 'one',
          accept: 'text/event-stream',
        });
        expect(get.at - call.at).toBeGreaterThanOrEqual(150);
      },
    );

    test('polls that bring nothing go on, and slow down', async () => {
      let skipped = 0;
      const waits: number[] = [];
      // Time leaps over each wait that is shorter than the request's own.
      const runtime = {
        now: () => performance.now() + skipped,
        setTimeout: (then, ms: number) =>
          ms > 10_000
            ? setTimeout(then, ms)
            : setTimeout(() => {
                skipped += ms;
                waits.push(ms);
                then();
              }),
      };
      const server = await mock(LEGACY, (visit, nth) => {
        if (visit.what !== 'tools/call' && visit.what !== 'GET') return false;
        return nth > 8 ? answerOn(visit, server) : visit.stream(`id: ${nth}\ndata:\n\n`).end();
      });
      expect(textOf(await (await open(kind, server, { runtime })).callTool(tool))).toBe('ok');
      expect(Math.max(...waits)).toBeGreaterThan(1000);
    });

    test.each([404, 405])('refused with %i fails the call, which is not sent again', async (status) => {
      const server = await mock(LEGACY, (visit) => {
        if (visit.what === 'tools/call') return visit.stream('id: a\ndata:\n\n').end();
        return visit.what === 'GET' && visit.reply(status);
      });
      expect(await failure((await open(kind, server)).callTool(tool))).toMatchObject({
        kind: 'connection',
        outcome: 'unknown',
        status,
      });
      expect(server.all('tools/call')).toHaveLength(1);
    });

    test('is not tried in 2026-07-28', async () => {
      const server = await mockCalls(MODERN, (visit) => visit.stream('id: a\ndata:\n\n').end());
      expect(await failure((await open(kind, server)).callTool(tool))).toMatchObject({
        kind: 'connection',
        outcome: 'unknown',
      });
      expect(server.visits.map(({ what }) => what)).toEqual(['server/discover', 'tools/call']);
    });

    test.each(ADAPTERS)('from our %s adapter brings each event once', async (adapter) => {
      const site = await startSite(adapter);
      const client = await open(kind, site, { revisions: ['2025-06-18'] });
      const steps: number[] = [];
      const call = client.callTool(
        { name: 'wait', arguments: { stream: true } },
        { onProgress: ({ progress }) => steps.push(progress) },
      );
      for (const step of [2, 3]) {
        await until(() => steps.length === step - 1);
        site.cut();
        site.held[0].call.progress(step);
      }
      site.held[0].finish();
      expect([textOf(await call), steps, site.held.length]).toEqual(['done', [1, 2, 3], 1]);
    });
  });

  describe('the GET stream', () => {
    test.each([400, 404, 405])('refused with %i is no harm to calls, and listening says so', async (status) => {
      const server = await mock(LEGACY, (visit) => visit.what === 'GET' && visit.reply(status));
      const client = await open(kind, server, { listRoots: () => [] });
      expect(textOf(await client.callTool(tool))).toBe('ok');
      expect((await failure(client.listen({ toolsListChanged: true }, () => {}))).kind).toBe('not-negotiated');
      expect([server.all('GET').length, server.all('initialize').length]).toEqual([1, 1]);
    });

    test('that keeps closing is opened again ever later, and calls go on', async () => {
      const server = await mock(LEGACY, (visit) => visit.what === 'GET' && visit.stream().end());
      const client = await open(kind, server, { listRoots: () => [] });
      expect(textOf(await client.callTool(tool))).toBe('ok');
      await until(() => server.all('GET').length >= 4);
      expect(gapsOf(server.all('GET'))[2]).toBeGreaterThan(200);
    });

    test('that never gets a head does not hold up connecting', async () => {
      const server = await mock(LEGACY, (visit) => visit.what === 'GET');
      expect(textOf(await (await open(kind, server, { listRoots: () => [] })).callTool(tool))).toBe('ok');
    });

    test('is resumed after `retry`, and a request on it is answered by POST', async () => {
      const server = await mock(LEGACY, (visit, nth) => {
        if (visit.what !== 'GET') return false;
        return nth === 1
          ? visit.stream(`retry: 200\n${event(toolsChanged, 'a')}`).end()
          : visit.stream(event(rpc('q', 'roots/list')));
      });
      await open(kind, server, { listRoots: () => [{ uri: 'file:///a' }] });
      const { body } = await until(() => server.all('POST')[0]);
      expect(body).toEqual(answerTo('q', { roots: [{ uri: 'file:///a' }] }));
      expect(server.all('GET')[1].headers['last-event-id']).toBe('a');
      expect(gapsOf(server.all('GET'))[0]).toBeGreaterThanOrEqual(200);
    });
  });

  describe.each(ERAS)('a subscription in %s', (revision) => {
    test.each(['cut', 'restart'])('is restored after a %s, and told of the gap', async (mishap) => {
      const site = await startSite('node');
      const client = await open(kind, site, { revisions: [revision] });
      const changes: unknown[] = [];
      await client.listen({ resourceSubscriptions: [NOTE] }, (change) => changes.push(change));
      await client.ping();
      site[mishap]();
      await until(() => changes.length > 0);
      await expectUpdates(site, changes);
    });

    test('can be opened after a restart that the client has not noticed', async () => {
      const site = await startSite('node');
      const client = await open(kind, site, { revisions: [revision] });
      await client.ping();
      site.restart();
      const changes: unknown[] = [];
      await client.listen({ resourceSubscriptions: [NOTE] }, (change) => changes.push(change));
      await expectUpdates(site, changes);
    });
  });
});

// Sessions of the handshake era, and their GET stream.
import { describe, expect, test } from 'vitest';
import { ADAPTERS, as, byName, NOTE, startSite } from '../../../support/http/sites.ts';
import { handshake, initializing, post, rpc, textOf, until } from '../../../support/http/wire.ts';

const canElicit = { capabilities: { elicitation: {} } };
const accept = (id, name: string) => ({ jsonrpc: '2.0', id, result: { action: 'accept', content: { name } } });
const cancel = (requestId) => rpc(undefined, 'notifications/cancelled', { requestId });
const termsOf = async (session) => JSON.parse(textOf((await (await session.call('terms')).json()).result));
const ping = async (session) => (await session.request('ping')).status;
const setLevel = (session) => session.request('logging/setLevel', { level: 'error' });

describe.each(ADAPTERS)('%s adapter', (adapter) => {
  test('session ids are visible ASCII, and never the same', async () => {
    const { url } = await startSite(adapter);
    const capabilities = { experimental: { 'a b 世': {} } };
    const ids = await Promise.all([1, 2, 3].map(async () => (await handshake(url, { capabilities })).id));
    expect(new Set(ids).size).toBe(3);
    for (const id of ids) expect(id).toMatch(/^1\.[\x21-\x7e]{32,}$/);
  });

  test('another replica, or a restarted server, serves a session under its terms', async () => {
    const [first, second] = [await startSite(adapter), await startSite(adapter)];
    const session = await handshake(first.url, { revision: '2025-06-18', ...canElicit });
    first.restart();
    const terms = { revision: '2025-06-18', ...canElicit, info: { name: 'raw', version: '1' } };
    expect([await termsOf(session), await termsOf(session.at(second.url))]).toEqual([terms, terms]);
  });

  test('long capabilities keep the id short, and where they are unknown the session is lost', async () => {
    const [first, second] = [await startSite(adapter), await startSite(adapter)];
    const capabilities = { experimental: { long: { text: 'x'.repeat(20_000) } } };
    const session = await handshake(first.url, { capabilities });
    expect(session.id.length).toBeLessThan(2000);
    expect((await termsOf(session)).capabilities).toEqual(capabilities);
    expect(await ping(session.at(second.url))).toBe(404);
  });

  test('an id that was cut short or altered gets 404', async () => {
    const session = await handshake((await startSite(adapter)).url);
    const { id } = session;
    for (const altered of [id.slice(0, -5), `2${id.slice(1)}`, `1.${id[2] === '0' ? 1 : 0}${id.slice(3)}`]) {
      expect(await ping(session.with({ 'mcp-session-id': altered }))).toBe(404);
    }
  });

  test('DELETE ends the session, its calls and its stream, and no other', async () => {
    const { url, held } = await startSite(adapter);
    const [session, other] = [await handshake(url), await handshake(url)];
    const [stream, call] = [await session.get(), await session.call('wait', { stream: true })];
    expect((await session.end()).status).toBe(204);
    expect(await stream.messages()).toEqual([]);
    expect(await call.answer()).toMatchObject({ id: 7, error: {} });
    expect(held[0].call.aborted).toBe(true);
    expect([await ping(session), (await session.get()).status, await ping(other)]).toEqual([404, 404, 200]);
  });

  test('a log level holds for its session alone', async () => {
    const { url } = await startSite(adapter);
    const [quiet, other] = [await handshake(url), await handshake(url)];
    await setLevel(quiet);
    const levels = async (session) =>
      (await (await session.call('log')).messages()).flatMap(({ params }) => params?.level ?? []);
    expect([await levels(quiet), await levels(other)]).toEqual([['error'], ['debug', 'error']]);
  });

  test.each([{ maxSessions: 2 }, { maxSessionBytes: 20_000 }])(
    'past %j, the least recently used gets 404',
    async (limits) => {
      const { url } = await startSite(adapter, { limits });
      const [stateless, used, stale, last] = await Promise.all([1, 2, 3, 4].map(() => handshake(url)));
      const watch = (session) => session.request('resources/subscribe', { uri: `note://${'a'.repeat(8000)}` });
      await watch(used);
      await watch(stale);
      await ping(used);
      await watch(last);
      expect(await Promise.all([stateless, used, stale, last].map(ping))).toEqual([200, 200, 404, 200]);
    },
  );

  test('a session with state is lost after 30 idle minutes, and one without is not', async () => {
    let skipped = 0;
    const { url } = await startSite(adapter, { server: { runtime: { now: () => performance.now() + skipped } } });
    const [stateful, stateless] = [await handshake(url), await handshake(url)];
    await setLevel(stateful);
    for (const [minutes, status] of [
      [29, 200],
      [29, 200],
      [31, 404],
    ]) {
      skipped += minutes * 60_000;
      expect([await ping(stateful), await ping(stateless)]).toEqual([status, 200]);
    }
  });

  test('an ended session stays ended, and an idle one alive, however many others end', async () => {
    const { url } = await startSite(adapter, { limits: { maxSessions: 1 } });
    const first = await handshake(url);
    const idle = await handshake(url);
    await first.end();
    for (let count = 0; count < 15; count++) await (await handshake(url)).end();
    expect([await ping(first), await ping(idle)]).toEqual([404, 200]);
  });

  test('another caller can do nothing with a session or its streams', async () => {
    const { url, held } = await startSite(adapter, { auth: byName });
    const ann = await handshake(url, { headers: as('ann') });
    const call = await ann.call('wait', { stream: true });
    const { id: eventId } = await call.event();
    const bob = ann.with(as('bob'));
    const replies = [
      await bob.request('ping'),
      await bob.post(cancel(7)),
      await bob.get(),
      await bob.get(eventId),
      await bob.end(),
    ];
    const bobsOwn = await handshake(url, { headers: as('bob') });
    replies.push(await bobsOwn.get(eventId));
    await bobsOwn.post(cancel(7));
    expect(replies.map(({ status }) => status)).toEqual([404, 404, 404, 404, 404, 404]);
    held[0].finish();
    expect(textOf((await call.answer()).result)).toBe('done');
  });

  test('concurrent POSTs with one id each get their own answer', async () => {
    const { url, held } = await startSite(adapter);
    const session = await handshake(url);
    const calls = [await session.call('wait', { stream: true }, 1), await session.call('wait', { stream: true }, 1)];
    held[1].finish('second');
    expect(textOf((await calls[1].answer()).result)).toBe('second');
    held[0].finish('first');
    expect(textOf((await calls[0].answer()).result)).toBe('first');
  });

  test('a cancellation ends the call that it names, with no answer', async () => {
    const { url, held } = await startSite(adapter);
    const session = await handshake(url);
    const named = await session.call('wait', { stream: true }, 1);
    await session.call('wait', { stream: true }, '1');
    expect((await session.post(cancel(1))).status).toBe(202);
    expect((await named.messages()).filter(({ id }) => id !== undefined)).toEqual([]);
    expect(held.map(({ call }) => call.aborted)).toEqual([true, false]);
  });

  test('a cancellation of an id that two calls share ends neither', async () => {
    const { url, held } = await startSite(adapter);
    const session = await handshake(url);
    for (const _ of [1, 2]) await session.call('wait', { stream: true }, 1);
    expect((await session.post(cancel(1))).status).toBe(202);
    expect(held.map(({ call }) => call.aborted)).toEqual([false, false]);
  });

  test("a question goes on its call's stream, and only its session can answer", async () => {
    const { url } = await startSite(adapter);
    const [session, other] = [await handshake(url, canElicit), await handshake(url, canElicit)];
    const call = await session.call('greet');
    const question = await call.message();
    expect(question.method).toBe('elicitation/create');
    await other.post(accept(question.id, 'Bob'));
    expect((await session.post(accept(question.id, 'Ann'))).status).toBe(202);
    expect(textOf((await call.answer()).result)).toBe('Hello, Ann');
  });

  test('with sessions off there is no id, calls work, and GET and DELETE get 405', async () => {
    const { url } = await startSite(adapter, { sessions: false });
    expect((await post(url, initializing())).headers['mcp-session-id']).toBeUndefined();
    const session = await handshake(url);
    expect([await ping(session), (await session.get()).status, (await session.end()).status]).toEqual([200, 405, 405]);
    expect((await termsOf(session.with({ 'mcp-protocol-version': undefined }))).revision).toBe('2025-03-26');
    expect((await (await setLevel(session)).json()).error).toBeDefined();
  });

  describe('the GET stream', () => {
    test('brings list changes and watched resources, and never an answer', async () => {
      const { url, server } = await startSite(adapter);
      const session = await handshake(url);
      await session.request('resources/subscribe', { uri: NOTE });
      const stream = await session.get();
      expect([stream.status, stream.headers['content-type']]).toEqual([200, 'text/event-stream']);
      server.resourceUpdated(NOTE);
      expect(await stream.message()).toMatchObject({
        method: 'notifications/resources/updated',
        params: { uri: NOTE },
      });
      await session.request('resources/unsubscribe', { uri: NOTE });
      await session.request('resources/subscribe', { uri: 'note://b' });
      await (await session.call('count')).text();
      server.resourceUpdated(NOTE);
      server.resourceUpdated('note://b');
      expect((await stream.message()).params.uri).toBe('note://b');
      server.listChanged('tools');
      expect((await stream.message()).method).toBe('notifications/tools/list_changed');
    });

    test('needs a client that accepts it', async () => {
      const session = await handshake((await startSite(adapter)).url);
      expect((await session.with({ accept: 'application/json' }).get()).status).toBe(406);
    });

    test('of two, exactly one gets each message', async () => {
      const { url, server } = await startSite(adapter);
      const session = await handshake(url);
      const [first, second] = [await session.get(), await session.get()];
      server.listChanged('tools');
      await session.request('ping');
      await session.end();
      expect([...(await first.messages()), ...(await second.messages())]).toHaveLength(1);
    });

    test('a client that comes back hears of what it missed', async () => {
      const { url, server, sockets } = await startSite(adapter);
      const session = await handshake(url);
      await session.request('resources/subscribe', { uri: NOTE });
      const first = await session.get();
      const { id } = await first.block();
      first.drop();
      await until(() => sockets.size === 0);
      server.resourceUpdated(NOTE);
      const second = await session.get(id);
      await session.end();
      expect((await second.messages()).map(({ params }) => params?.uri)).toContain(NOTE);
    });

    test('gets 404 where its subscriptions are unknown, so that none is lost in silence', async () => {
      const site = await startSite(adapter);
      const session = await handshake(site.url);
      await session.request('resources/subscribe', { uri: NOTE });
      site.restart();
      expect((await session.get()).status).toBe(404);
    });

    test('gets 404 even if the session has stored something new since the restart', async () => {
      const site = await startSite(adapter);
      const session = await handshake(site.url);
      await session.request('resources/subscribe', { uri: NOTE });
      site.restart();
      await setLevel(session);
      expect((await session.get()).status).toBe(404);
    });
  });
});

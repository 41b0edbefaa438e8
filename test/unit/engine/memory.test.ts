// The budget of bytes that peers can make a server hold. test/suites/long tries the defaults on a capped heap.
import { describe, expect, it } from 'vitest';
import { holdingTool, MODERN, newServer, range, takeReports, until } from '../../support/harness.ts';
import { ADAPTERS, as, byName, startSite } from '../../support/http/sites.ts';
import { echo, modern } from '../../support/http/wire.ts';
import { callLine, cancellation, rawClient } from '../../support/raw-peer.ts';

const MEBIBYTE = 2 ** 20;
const limits = { maxHeldBytes: 16 * MEBIBYTE, maxHeldBytesPerPeer: 4 * MEBIBYTE };
const PROSE = { text: 'x'.repeat(300_000) };
/** As long as `PROSE`, and far heavier once it is parsed. */
const DENSE = { items: range(100_000).map(() => ({})) };
const BUSY = { code: -31001, data: { retryable: true } };

describe('on a pipe', () => {
  function holding() {
    const server = newServer({ limits });
    server.tool({ name: 'quick' }, () => 'served');
    return { server, held: holdingTool(server) };
  }
  /** Sends calls until one is refused, and gives that refusal. */
  function fill(peer, args: object = PROSE) {
    for (let id = 0; id < 100; id++) {
      const [refusal] = peer.send(callLine(id, 'hold', args));
      if (refusal) return refusal.error;
    }
  }

  it('a peer that has used its share is told to wait, and others are served', async () => {
    const { server, held } = holding();
    const greedy = rawClient(server);
    expect(fill(greedy)).toMatchObject({ code: BUSY.code, data: { retryable: true, option: 'maxHeldBytesPerPeer' } });
    expect(server.heldBytes).toBeLessThanOrEqual(limits.maxHeldBytesPerPeer);
    expect(rawClient(server).send(callLine(1, 'quick', PROSE))).toMatchObject([{ result: {} }]);
    for (const { finish } of held) finish('done');
    await until(() => expect(server.heldBytes).toBe(0));
    greedy.take();
    expect(greedy.send(callLine(1, 'quick', PROSE))).toMatchObject([{ result: {} }]);
  });

  it('all peers together stay under the budget', () => {
    const { server } = holding();
    const refusals = range(8).map(() => fill(rawClient(server)));
    expect(refusals.at(-1)).toMatchObject({ data: { option: 'maxHeldBytes' } });
    expect(server.heldBytes).toBeLessThanOrEqual(limits.maxHeldBytes);
  });

  it('a message counts at its parsed weight, and one that can never fit is not called busy', () => {
    const { server, held } = holding();
    const [{ id, error }] = rawClient(server).send(callLine(7, 'hold', DENSE));
    expect([id, error.code, held.length]).toEqual([7, -32600, 0]);
  });

  it('a cancellation gets through a full share, and frees it once the handler has finished', async () => {
    const { server, held } = holding();
    const peer = rawClient(server);
    fill(peer);
    const before = server.heldBytes;
    peer.send(cancellation(0));
    expect([held[0]!.call.aborted, server.heldBytes]).toEqual([true, before]);
    held[0]!.finish();
    await until(() => expect(server.heldBytes).toBeLessThan(before));
  });

  it('answers that are not read are bounded too, and the caller learns that its call ran', async () => {
    const { server, held } = holding();
    let unread = 0;
    const answers: any[] = [];
    const send = (line: string) => {
      unread += line.length;
      answers.push(JSON.parse(line));
    };
    const link = server.attach(send, { backlog: () => unread });
    for (const id of range(20)) link.receive(callLine(id, 'hold'));
    for (const { finish } of held) finish('x'.repeat(MEBIBYTE));
    await until(() => expect(answers).toHaveLength(20));
    expect(unread).toBeLessThanOrEqual(limits.maxHeldBytes);
    expect(answers.at(-1).error).toMatchObject({ code: -32603, message: expect.stringContaining('has run') });
    expect(takeReports().length).toBe(answers.filter(({ error }) => error).length);
    link.abort();
    expect(server.heldBytes).toBe(0);
  });

  it('subscriptions take no room from calls', () => {
    const server = newServer({ limits: { maxRequestsPerPeer: 2, maxRequests: 2 } });
    server.tool({ name: 'quick' }, () => 'served');
    const peer = rawClient(server, MODERN);
    for (const id of range(10)) peer.request(id, 'subscriptions/listen', { notifications: { toolsListChanged: true } });
    expect(peer.send(callLine(10, 'quick'))).toMatchObject([{ result: { content: [{ text: 'served' }] } }]);
  });
});

describe.each(ADAPTERS)('on HTTP with the %s adapter', (adapter) => {
  it('a caller that has used its share gets 503, and others are served', async () => {
    const site = await startSite(adapter, { auth: byName, server: { limits } });
    const call = () => modern(site.url, 'tools/call', { name: 'wait', arguments: PROSE }, as('greedy'));
    let refusal: any;
    for (let sent = 1; !refusal; sent++) {
      call().then(
        (reply) => (refusal ??= reply),
        () => {},
      );
      await until(() => expect(refusal ?? site.held.length === sent).toBeTruthy());
    }
    expect([refusal.status, (await refusal.json()).error]).toMatchObject([503, BUSY]);
    expect((await echo(site.url, as('modest'), PROSE.text)).status).toBe(200);
  });

  it('a body that can never fit gets 413', async () => {
    const site = await startSite(adapter, { server: { limits } });
    expect((await modern(site.url, 'tools/call', { name: 'wait', arguments: DENSE })).status).toBe(413);
    expect((await echo(site.url, {}, 'x'.repeat(9 * MEBIBYTE))).status).toBe(413);
    expect(site.server.heldBytes).toBe(0);
  });
});

// What a client makes of the answers that it gets: stray, late, broken, or none.
import { getEventListeners } from 'node:events';
import { ErrorCode } from 'mcp-keel';
import { describe, expect, it, vi } from 'vitest';
import { ERAS, failure, MODERN, newServer, pair, say } from '../../support/harness.ts';
import { cancellation, rawServer } from '../../support/raw-peer.ts';
import { virtualClock } from '../../support/virtual-clock.ts';

describe.each(ERAS)('a client on %s', (revision) => {
  it('starts its ids at 1', async () => {
    const ids: unknown[] = [];
    const client = await pair(newServer({ trace: ({ id }) => void (id === undefined || ids.push(id)) }), revision);
    await client.ping();
    expect(ids).toEqual([1, 2]);
  });

  it('drops strays, and takes the first answer', async () => {
    const { client, received, send } = await rawServer(revision);
    const onProgress = vi.fn();
    const call = client.request('a', {}, { onProgress });
    const [{ id, params }] = received;
    const progress = {
      method: 'notifications/progress',
      params: { progressToken: params._meta.progressToken, progress: 1 },
    };
    for (const stray of [`0${id}`, id + 1, null]) send({ id: stray, result: { from: 'stray' } });
    send(progress);
    send({ id, result: { from: 'first' } });
    send({ id, error: { code: 1, message: 'second' } });
    send(progress);
    expect(await call).toEqual({ from: 'first' });
    expect(onProgress).toHaveBeenCalledTimes(1);
    expect(received).toHaveLength(1);
  });

  it('takes an answer whose id has come back as a string', async () => {
    const { client, received, send } = await rawServer(revision);
    const call = client.request('a');
    send({ id: `${received[0].id}`, result: { from: 'string' } });
    expect(await call).toEqual({ from: 'string' });
  });

  it('takes no answer to a request that it has not written yet', async () => {
    const { client, received, send } = await rawServer(
      revision,
      { second: () => ({ from: 'second' }) },
      { limits: { maxRequestsPerPeer: 1 } },
    );
    const calls = Promise.all([client.request('first'), client.request('second')]);
    const [{ id }] = received;
    send({ id: id + 1, result: { from: 'stray' } });
    send({ id, result: { from: 'first' } });
    expect(await calls).toEqual([{ from: 'first' }, { from: 'second' }]);
  });

  it('leaves it to the caller to try a busy server again', async () => {
    const { client, received } = await rawServer(revision, {
      a: () => ({ error: { code: ErrorCode.Busy, message: 'Busy', data: { retryable: true } } }),
    });
    expect(await failure(client.request('a'))).toMatchObject({ retryable: true, outcome: 'answered' });
    expect(received).toHaveLength(1);
  });

  it('cancels once, and hears nothing after that', async () => {
    const { client, received, send } = await rawServer(revision);
    const controller = new AbortController();
    const onProgress = vi.fn();
    const call = failure(client.request('a', {}, { signal: controller.signal, onProgress }));
    const [{ id }] = received;
    controller.abort();
    send({ method: 'notifications/progress', params: { progressToken: id, progress: 1 } });
    send({ id, result: {} });
    expect(await call).toMatchObject({ kind: 'cancelled', outcome: 'unknown' });
    expect(received.slice(1)).toMatchObject([cancellation(id)]);
    expect(onProgress).not.toHaveBeenCalled();
  });

  it('sends nothing for a signal that aborts before or after', async () => {
    const { client, received } = await rawServer(revision, { a: () => ({}) });
    for (const call of [
      say(client, 'a', {}, { signal: AbortSignal.abort() }),
      client.listTools({}, { signal: AbortSignal.abort() }),
    ]) {
      expect(await failure(call)).toMatchObject({ kind: 'cancelled', outcome: 'not-sent' });
    }
    const controller = new AbortController();
    await client.request('a', {}, { signal: controller.signal });
    controller.abort();
    expect(received).toMatchObject([{ method: 'a' }]);
  });

  it('leaves no listener on a signal that outlives its calls', async () => {
    const { client } = await rawServer(revision, { a: () => ({}), b: () => ({ error: { code: 1, message: 'No' } }) });
    const { signal } = new AbortController();
    const calls = [client.request('a', {}, { signal }), failure(client.request('b', {}, { signal }))];
    expect(getEventListeners(signal, 'abort')).toHaveLength(1);
    await Promise.all(calls);
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });

  it.each([Infinity, 2 ** 31, 2 ** 40])('does not fire a timeout of %d early', async (timeout) => {
    const clock = virtualClock();
    const setTimeout = (callback: () => void, ms: number) => clock.runtime.setTimeout(callback, ms < 2 ** 31 ? ms : 1);
    const { client, received, send } = await rawServer(revision, {}, { runtime: { ...clock.runtime, setTimeout } });
    const call = client.request('a', {}, { timeout });
    await clock.advance(3_600_000);
    send({ id: received[0].id, result: { late: true } });
    expect(await call).toEqual({ late: true });
  });

  it.each(['"error":"broken"}', '"error":{"message":"No code"}}', '"result":5}', '"result":{"cut', '"other":1}'])(
    'fails a call at once, and says nothing, when its answer ends in %s',
    async (end) => {
      const { client, received, send } = await rawServer(revision);
      const call = failure(client.request('a', {}, { timeout: 2000 }));
      send(`{"jsonrpc":"2.0","id":${received[0].id},${end}`);
      expect(await call).toMatchObject({
        kind: 'protocol',
        outcome: 'answered',
        message: expect.stringContaining('malformed'),
      });
      expect(received).toHaveLength(1);
    },
  );

  it('answers requests only if there is a handshake', async () => {
    const { received, send } = await rawServer(revision);
    send({ id: 0, method: 'ping' });
    send({ id: '', method: 'constructor' });
    send({ id: 1, method: 'roots/list' });
    const answers = [
      { id: 0, result: {} },
      { id: '', error: { code: -32601 } },
      { id: 1, error: { code: -32601 } },
    ];
    expect(received).toMatchObject(revision === MODERN ? [] : answers);
  });
});

import { expect, it } from 'vitest';
import { failure, holdingTool, newServer, range, say, until } from '../../../support/harness.ts';
import { virtualClock } from '../../../support/virtual-clock.ts';
import type { Setting } from './setting.ts';

export function longCalls({ connect, since }: Setting) {
  it('reports progress that rises, before the result', async () => {
    const server = newServer();
    server.tool({ name: 'work' }, async (_, call) => {
      call.progress(0);
      await null;
      call.progress(0.5, 2, 'Some');
      call.progress(0.5);
      call.progress(0.25);
      call.progress(2, 2);
      return 'done';
    });
    const client = await connect(server);
    const reports: any[] = [];
    const onProgress = ({ progress, total, message }: any) => reports.push({ progress, total, message });
    expect(await say(client, 'work', {}, { onProgress })).toBe('done');
    expect(reports).toEqual([
      { progress: 0 },
      { progress: 0.5, total: 2, message: since('2025-03-26') ? 'Some' : undefined },
      { progress: 2, total: 2 },
    ]);
  });

  it('matches answers that come in another order', async () => {
    const server = newServer();
    const held = holdingTool(server);
    const client = await connect(server);
    const calls = range(5).map((index) => say(client, 'hold', { index }));
    await until(() => expect(held).toHaveLength(5));
    for (const { call, finish } of held.reverse()) finish(`${call.params.arguments.index}`);
    expect(await Promise.all(calls)).toEqual(['0', '1', '2', '3', '4']);
  });

  it('cancels one call, and leaves the others', async () => {
    const server = newServer();
    const held = holdingTool(server);
    const client = await connect(server);
    const controller = new AbortController();
    const cancelled = failure(say(client, 'hold', {}, { signal: controller.signal }));
    await until(() => expect(held).toHaveLength(1));
    const other = say(client, 'hold');
    await until(() => expect(held).toHaveLength(2));
    const { signal } = held[0]!.call;

    controller.abort('Enough');
    expect(await cancelled).toMatchObject({ kind: 'cancelled', outcome: 'unknown', cause: 'Enough' });
    await until(() => expect(signal.aborted).toBe(true));
    expect(held[1]!.call.aborted).toBe(false);
    for (const { finish } of held) finish('done');
    expect(await other).toBe('done');
  });

  it('cancels a call that times out', async () => {
    const clock = virtualClock();
    const server = newServer();
    const held = holdingTool(server);
    const client = await connect(server, { runtime: clock.runtime });
    const call = failure(say(client, 'hold', {}, { timeout: 500 }));
    await until(() => expect(held).toHaveLength(1));
    await clock.advance(500);
    expect(await call).toMatchObject({ kind: 'timeout', outcome: 'unknown', limit: 500 });
    await until(() => expect(held[0]!.call.aborted).toBe(true));
  });

  it('lets a call in flight finish while the client closes, and takes no other', async () => {
    const server = newServer();
    const held = holdingTool(server);
    const client = await connect(server);
    const call = say(client, 'hold');
    await until(() => expect(held).toHaveLength(1));
    const closing = client[Symbol.asyncDispose]();
    expect(await failure(say(client, 'hold'))).toMatchObject({ kind: 'connection', outcome: 'not-sent' });
    held[0]!.finish('done');
    expect(await call).toBe('done');
    await closing;
    expect([client.connected, held.length]).toEqual([false, 1]);
  });

  it('logs at the level that the client has set', async () => {
    const server = newServer({ capabilities: { logging: {} } });
    server.tool({ name: 'log' }, (_, call) => {
      for (const level of ['debug', 'info', 'error'] as const) call.log(level, { level }, 'db');
    });
    const logs: any[] = [];
    const client = await connect(server, { onLog: (message) => void logs.push(message) });
    const levels = async () => {
      await client.callTool({ name: 'log' });
      return logs.splice(0).map(({ level }) => level);
    };
    expect(await levels()).toEqual(['info', 'error']);
    await client.setLogLevel('debug');
    expect(await levels()).toEqual(['debug', 'info', 'error']);
    await client.setLogLevel('error');
    await client.callTool({ name: 'log' });
    expect(logs).toEqual([{ level: 'error', logger: 'db', data: { level: 'error' } }]);
  });
}

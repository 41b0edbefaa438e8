// A client whose transport can open again, on a virtual clock.
import { inMemory, McpError } from 'mcp-keel';
import { describe, expect, it } from 'vitest';
import { ERAS, failure, holdingTool, LEGACY, MODERN, newClient, newServer, range, say } from '../../support/harness.ts';
import { settle, virtualClock } from '../../support/virtual-clock.ts';

async function restartable(serverOptions: object, clientOptions?: object) {
  const clock = virtualClock();
  const down = () => new McpError('connection', 'not-sent', 'The server is down');
  const start = (options: object) => {
    const server = newServer({ ...options, capabilities: { logging: {} }, limits: { shutdownGrace: 0 } });
    server.tool({ name: 'log' }, (_, call) => {
      for (const level of ['info', 'error'] as const) call.log(level, level);
      return 'up';
    });
    return server;
  };
  const world = { server: start(serverOptions) as any, opened: [] as number[], cut() {}, start, clock };
  const client = await newClient({ runtime: clock.runtime, ...clientOptions }).connect({
    reopens: true,
    open(receiver) {
      world.opened.push(clock.runtime.now());
      world.cut = () => receiver.abort(new McpError('connection', 'unknown', 'Cut'));
      if (world.server) return inMemory(world.server).open(receiver);
      queueMicrotask(() => receiver.abort(down()));
      return { send() {}, close() {} };
    },
  });
  return Object.assign(world, { client });
}

describe.each(ERAS)('on %s', (revision) => {
  const pinned = { revisions: [revision] };

  it('never sends again what may have run, and opens one connection for all that waits', async () => {
    const world = await restartable(pinned);
    const held = holdingTool(world.server);
    const lost = failure(say(world.client, 'hold'));
    await settle();
    world.cut();
    expect(await lost).toMatchObject({ kind: 'connection', outcome: 'unknown' });
    expect(world.client.connected).toBe(false);
    expect(await Promise.all(range(10).map(() => say(world.client, 'log')))).toEqual(Array(10).fill('up'));
    expect([world.opened.length, held.length]).toEqual([2, 1]);
  });

  it('keeps its log level', async () => {
    const logs: unknown[] = [];
    const world = await restartable(pinned, { onLog: ({ data }: any) => logs.push(data) });
    await world.client.setLogLevel('error');
    world.cut();
    await say(world.client, 'log');
    expect(logs).toEqual(['error']);
  });

  it('backs off while the server is down, then restores its subscription', async () => {
    const world = await restartable(pinned);
    const heard: string[] = [];
    await world.client.listen({ toolsListChanged: true }, ({ method }) => heard.push(method));
    world.server = undefined;
    world.cut();
    await world.clock.advance(120_000);
    const gaps = world.opened.slice(1).map((time, index) => time - world.opened[index]!);
    expect(gaps.length).toBeLessThan(20);
    expect(gaps.at(-1)).toBeGreaterThan(5000);

    world.server = world.start(pinned);
    await world.clock.advance(120_000);
    expect(heard).toHaveLength(1);
    world.server.listChanged('tools');
    await settle();
    expect(heard).toEqual(Array(2).fill('notifications/tools/list_changed'));
  });

  it('lets a signal, a timeout or closing end the wait for a connection', async () => {
    const world = await restartable(pinned);
    const { client, clock } = world;
    world.server = undefined;
    world.cut();
    expect(await failure(say(client, 'log'))).toMatchObject({ outcome: 'not-sent', message: 'The server is down' });
    const controller = new AbortController();
    const waits = [{ signal: controller.signal }, { timeout: 1 }, {}].map((options) =>
      failure(say(client, 'log', {}, options)),
    );
    controller.abort();
    await clock.advance(2);
    await client.close();
    expect(await Promise.all(waits)).toMatchObject(
      ['cancelled', 'timeout', 'connection'].map((kind) => ({ kind, outcome: 'not-sent' })),
    );
    expect([world.opened.length, clock.timers]).toEqual([2, 0]);
  });
});

it.each([
  [LEGACY, MODERN],
  [MODERN, LEGACY],
])('follows a server that goes from %s to %s', async (before, after) => {
  const world = await restartable({ revisions: [before] });
  const heard: unknown[] = [];
  await world.client.listen({ toolsListChanged: true }, (change) => heard.push(change));
  world.server = world.start({ revisions: [after] });
  world.cut();
  await world.clock.advance(1000);
  world.server.listChanged('tools');
  expect([await say(world.client, 'log'), world.client.negotiation.revision]).toEqual(['up', after]);
  expect(heard).toHaveLength(2);
});

import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Server } from 'mcp-keel';
import { checkLock } from 'mcp-keel/host';
import { serveHttp } from 'mcp-keel/node';
import { describe, expect, it } from 'vitest';
import {
  deferred,
  echoServer,
  fickle,
  INFO,
  NEW,
  namesOf,
  OLD,
  of,
  scratch,
  started,
  textOf,
  until,
} from './support.ts';

const touch = (folder, file) => writeFileSync(join(folder, file), '');
const stateOf = (host, name) => host.status().find((server) => server.name === name).state;

describe('a child that fails', () => {
  it.each([OLD, NEW])('is respawned, and only what the operator marked is retried (%s)', async (revision) => {
    const folder = scratch();
    const { call, records } = await started({
      servers: { f: { target: fickle(folder, revision), tools: { read: { idempotent: true } } } },
    });
    touch(folder, 'crash');
    const { failure } = await call('f_write');
    expect(failure).toMatchObject({ class: 'connection', action: 'stop', outcome: 'unknown' });
    expect(failure!.message).not.toContain('hunter2');
    expect(`${failure!.cause}`).toContain('hunter2');
    touch(folder, 'crash');
    expect(textOf((await call('f_read')).result)).toBe('done');
    expect(readFileSync(join(folder, 'ran'), 'utf8')).toBe('write\nread\nread\n');
    await until(() => expect(records.map(({ attempts }) => attempts)).toEqual([1, 2]));
  });

  it('gets no call before its tools are listed again', async () => {
    const folder = scratch();
    const servers = { f: { target: fickle(folder) } };
    const { call, host } = await started({ servers, lock: (await checkLock({ servers })).lock });
    touch(folder, 'changed');
    touch(folder, 'crash');
    await call('f_write');
    expect((await call('f_echo', { text: 'x' })).failure).toMatchObject({ class: 'policy', outcome: 'not-sent' });
    expect(host.drift()).toMatchObject([{ kind: 'changed', name: 'f_echo' }]);
    expect(textOf((await call('f_read')).result)).toBe('done');
  });

  it('goes out of view, holds up nobody, and comes back', async () => {
    const folder = scratch();
    touch(folder, 'broken');
    const servers = {
      f: { target: fickle(folder) },
      e: { target: echoServer() },
      gone: { target: { command: 'no-such' } },
    };
    const { host, call, eventsOf } = await started({ servers, limits: { backOff: 20 } });
    expect(namesOf(host.listTools())).toEqual(['e_echo']);
    expect(eventsOf('down').find(({ server }) => server === 'f')!.message).toContain('exited with code 3');
    expect(textOf((await call('e_echo', { text: 'hi' })).result)).toBe('hi');
    rmSync(join(folder, 'broken'));
    await until(() => expect(namesOf(host.listTools())).toContain('f_echo'));
  });

  it('is replaced when it freezes', async () => {
    const client = { limits: { shutdownGrace: 50 } };
    const { host, call, eventsOf } = await started({
      servers: { f: { target: fickle(scratch()), timeout: 500, client } },
      limits: { healthTimeout: 500, backOff: 10 },
    });
    const pid = Number(textOf((await call('f_pid')).result));
    expect((await call('f_freeze')).failure).toMatchObject({ class: 'connection', code: 'timeout' });
    await until(() => expect(eventsOf('down')).not.toEqual([]));
    await until(() => expect(stateOf(host, 'f')).toBe('up'));
    expect(Number(textOf((await call('f_pid')).result))).not.toBe(pid);
    expect(() => process.kill(pid, 0)).toThrow();
  });
});

it('starts without a server that is slow, which joins later', async () => {
  const slow = echoServer();
  const ready = deferred();
  slow.use((call, next) => ready.promise.then(() => next(call)));
  const servers = { slow: { target: slow }, quick: { target: echoServer() } };
  const { host } = await started({ servers, limits: { startWait: 20 } });
  await until(() => expect(namesOf(host.listTools())).toEqual(['quick_echo']));
  ready.resolve();
  await until(() => expect(namesOf(host.listTools())).toEqual(['quick_echo', 'slow_echo']));
});

it('opens the breaker after failures in a row, and closes it again', async () => {
  const server = echoServer();
  server.tool({ name: 'wait' }, () => new Promise(() => {}));
  const { host, call } = await started({
    servers: { s: { target: server, timeout: 10 } },
    limits: { breakerFailures: 2, backOff: 100 },
  });
  await Promise.all([call('s_wait'), call('s_wait'), call('s_wait')]);
  expect(stateOf(host, 's')).toBe('up');
  await call('s_wait');
  expect(host.listTools()).toEqual([]);
  expect((await call('s_echo', { text: 'x' })).failure).toMatchObject({ action: 'retry', outcome: 'not-sent' });
  await until(() => expect(host.listTools()).toHaveLength(2));
});

it('finds a change that is not announced, and an HTTP server that has gone and come back', async () => {
  const server = new Server(INFO, { capabilities: { tools: { listChanged: false } } });
  server.tool({ name: 'one' }, () => '1');
  const first = await serveHttp(server, { port: 0 });
  const { host } = await started({
    servers: { s: { target: { url: first.url } } },
    limits: { healthInterval: 20, backOff: 10 },
  });
  server.tool({ name: 'two' }, () => '2');
  await until(() => expect(namesOf(host.listTools())).toEqual(['s_one', 's_two']));
  await first.close();
  await until(() => expect(host.listTools()).toEqual([]));
  await using _second = await serveHttp(server, { port: first.port });
  await until(() => expect(host.listTools()).toHaveLength(2));
});

describe('concurrency', () => {
  function blocking() {
    const server = echoServer();
    const open = deferred();
    const seen = { now: 0, most: 0 };
    server.tool({ name: 'block' }, async () => {
      seen.most = Math.max(seen.most, ++seen.now);
      await open.promise;
      seen.now--;
    });
    return { server, open: open.resolve, seen };
  }

  it("keeps to a server's limit, and those who wait for it hold no slot of their tenant", async () => {
    const { server, open, seen } = blocking();
    const { call } = await started({
      servers: { s: { target: server, concurrency: 2 }, e: { target: echoServer() } },
      limits: { tenantConcurrency: 3, maxWaiting: 4 },
    });
    const calls = Array.from({ length: 6 }, () => call('s_block'));
    expect((await call('s_block')).failure).toMatchObject({ class: 'policy', code: 'concurrency', action: 'retry' });
    expect(textOf((await call('e_echo', { text: 'free' })).result)).toBe('free');
    open();
    expect((await Promise.all(calls)).filter(({ failure }) => failure)).toEqual([]);
    expect(seen.most).toBe(2);
  });

  it("keeps to a tenant's limit, which holds up no other, and a call that waits can be cancelled", async () => {
    const { server, open, seen } = blocking();
    const { call } = await started({
      servers: { s: { target: server, concurrency: 2 } },
      tenants: { a: { allow: ['*'], concurrency: 1 }, b: { allow: ['*'] } },
    });
    const controller = new AbortController();
    const calls = [call('s_block', {}, of('a')), call('s_block', {}, of('a'))];
    const cancelled = call('s_block', {}, { ...of('a'), signal: controller.signal });
    expect(textOf((await call('s_echo', { text: 'b' }, of('b'))).result)).toBe('b');
    controller.abort();
    expect((await cancelled).failure).toMatchObject({ code: 'cancelled', outcome: 'not-sent' });
    open();
    await Promise.all(calls);
    expect(seen.most).toBe(1);
  });

  it('lets calls in flight finish when it closes, and audits them', async () => {
    const { server, open } = blocking();
    const { host, call, records } = await started({ servers: { s: { target: server } } });
    const running = call('s_block');
    const closed = host.close();
    open();
    await closed;
    expect((await running).failure).toBeUndefined();
    expect(records).toMatchObject([{ name: 's_block', outcome: 'ok' }]);
    expect((await call('s_echo', { text: 'x' })).failure).toMatchObject({ class: 'connection', outcome: 'not-sent' });
  });
});

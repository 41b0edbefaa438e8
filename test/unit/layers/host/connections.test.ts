// Whom a connection belongs to, what it is opened with, and how long it lives.
import { RpcError, Server } from 'mcp-keel';
import { createBridge, createGateway, Host, META_CALL } from 'mcp-keel/host';
import { serveHttp } from 'mcp-keel/node';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  clientOf,
  deferred,
  echoServer,
  INFO,
  NEW,
  namesOf,
  OLD,
  of,
  pipeTo,
  started,
  textOf,
  until,
} from './support.ts';

const [TENANT, CALLER] = ['tenant', 'caller'].map((name) => `\${${name}}`);

/** A target whose tool `which` gives the number of its connection. */
function numbered() {
  let count = 0;
  return pipeTo(() => {
    const server = new Server(INFO, { revisions: [OLD] });
    const number = `${++count}`;
    server.tool({ name: 'which' }, () => number);
    return server;
  });
}

async function frontOf(kind: string, target) {
  if (kind === 'gateway') return createGateway((await started({ servers: { s: { target, prefix: '' } } })).host);
  const bridge = await createBridge(target);
  onTestFinished(() => bridge.close());
  return bridge.server;
}

it.each([
  ['caller', 3],
  ['tenant', 2],
  ['shared', 1],
] as const)('with the isolation %s, three callers of two tenants use %i connections', async (isolation, count) => {
  const { call } = await started({ servers: { s: { target: numbered(), isolation } } });
  const used = new Set();
  for (const party of [of('a', 'ann'), of('a', 'bob'), of('b', 'ann')])
    used.add(textOf((await call('s_which', {}, party)).result));
  expect(used.size).toBe(count);
});

it('says "busy" beyond the cap, and has room again once a connection has been idle', async () => {
  const { host, call } = await started({
    servers: { s: { target: numbered() } },
    limits: { maxConnections: 1, idleTimeout: 200 },
  });
  const [first, second] = await Promise.all([call('s_which', {}, of('a')), call('s_which', {}, of('b'))]);
  expect(first.failure).toBeUndefined();
  expect(second.failure).toMatchObject({ code: 'busy', action: 'retry', outcome: 'not-sent' });
  await until(() => expect(host.status()[0]!.connections).toBe(1));
  expect(textOf((await call('s_which', {}, of('b'))).result)).toBe('3');
});

it('lets verified callers share the sockets of a stateless server, and tells it who calls', async () => {
  const server = new Server(INFO);
  server.tool({ name: 'who' }, (_, { meta }) => (meta[META_CALL] as any).caller);
  await using serving = await serveHttp(server, { port: 0 });
  const { host, call } = await started({ servers: { s: { target: { url: serving.url } } } });
  for (const id of ['ann', 'bob', 'cy']) expect(textOf((await call('s_who', {}, of('a', id))).result)).toBe(id);
  expect(host.status()[0]!.connections).toBe(2);
  await host.close();
});

describe('placeholders', () => {
  const HOSTILE = ['../other', '..', '--help', 'a b', 'a\r\nX-Admin: 1', 'a/b', 'a%2Fb', '$&', CALLER!];

  it('stay text in arguments and the environment, and keep callers apart', async () => {
    const script = `import { Server } from 'mcp-keel'; import { serveStdio } from 'mcp-keel/node';
      const server = new Server({ name: 'own', version: '1' });
      server.tool({ name: 'own' }, () => JSON.stringify([...process.argv.slice(1), process.env.OWNER]));
      serveStdio(server);`;
    const args = ['--input-type=module', '-e', script, CALLER!];
    const target = { command: process.execPath, args, env: { OWNER: `data/${TENANT}` }, cwd: import.meta.dirname };
    const { call } = await started({ servers: { s: { target } } });
    const own = async (party) => JSON.parse(textOf((await call('s_own', {}, party)).result));
    expect(await own(of('acme', 'ann'))).toEqual(['ann', 'data/acme']);
    expect(await own({})).toEqual(['_local', 'data/default']);
    expect(await own(of('../acme', '--help'))).toEqual([
      expect.stringMatching(/^_help_\w{32}$/),
      expect.stringMatching(/^data\/_acme_\w{32}$/),
    ]);
  });

  it.each(['-', '_', '.', '', '--'])('keep callers apart when two are joined by "%s"', async (joint) => {
    const server = new Server(INFO);
    server.tool({ name: 'own' }, (_, call) => call.header('x-owner'));
    await using serving = await serveHttp(server, { port: 0 });
    const headers = { 'x-owner': `${TENANT}${joint}${CALLER}` };
    const { host, call } = await started({ servers: { s: { target: { url: serving.url, headers } } } });
    const own = async (party) => textOf((await call('s_own', {}, party)).result);
    const [first, second] = [await own(of('acme', `eu${joint}ann`)), await own(of(`acme${joint}eu`, 'ann'))];
    expect(second).toMatch(/^_acme-?eu_\w{32}\W*_?ann$/);
    expect(first).toMatch(joint ? `acme${joint}eu${joint}ann` : /^_acme_\w{32}euann$/);
    await host.close();
  });

  it('never become a second header, and no two values become one', async () => {
    const server = new Server(INFO);
    server.tool({ name: 'own' }, (_, call) => call.header('x-owner'));
    await using serving = await serveHttp(server, { port: 0 });
    const { host, call } = await started({
      servers: { s: { target: { url: serving.url, headers: { 'x-owner': CALLER! } } } },
    });
    const own = async (id) => textOf((await call('s_own', {}, of('a', id))).result);
    expect(await own('ann@example.com')).toBe('ann@example.com');
    const values = await Promise.all(HOSTILE.map(own));
    expect(new Set(values).size).toBe(HOSTILE.length);
    for (const value of values) expect(value).toMatch(/^_[\w-]+$/);
    await host.close();
  });

  it.each([
    [{ target: { command: `bin/${TENANT}` } }, 'may stand only in args'],
    [{ target: { command: 'x', args: [CALLER] }, isolation: 'tenant' }, 'has no single value'],
  ])('are refused in %j', (s: any, message) => {
    expect(() => new Host({ servers: { s } })).toThrow(message);
  });
});

describe.each(['gateway', 'bridge'])('a %s', (kind) => {
  it.each([OLD, NEW])('passes on a question for roots that comes before any call (%s)', async (revision) => {
    const target = pipeTo(() => {
      const server = new Server(INFO, { revisions: [OLD] });
      let root = 'none';
      server.handle('notifications/initialized', (_, { backchannel }) => {
        backchannel!.request('roots/list').then(
          ({ roots }: any) => {
            root = roots[0].uri;
          },
          () => {},
        );
      });
      server.tool({ name: 'root' }, () => root);
      return server;
    });
    const front = await frontOf(kind, target);
    for (const id of ['ann', 'bob']) {
      const client = await clientOf(front, revision, { listRoots: () => [{ uri: `file:///${id}` }] }, of('a', id));
      expect(textOf(await client.callTool({ name: 'root' }))).toBe(`file:///${id}`);
    }
  });

  it('keeps the scopes and the visibility of a server in this process', async () => {
    const server = new Server(INFO);
    server.tool({ name: 'pay' }, (_, { caller }) => `paid by ${caller!.id}`, { scopes: ['money'] });
    server.tool({ name: 'staff' }, () => '', { visible: ({ caller }) => caller?.id === 'ann' });
    const front = await frontOf(kind, server);
    const ann = await clientOf(front, NEW, {}, { caller: { id: 'ann', scopes: ['money'] } });
    const bob = await clientOf(front, NEW, {}, { caller: { id: 'bob', scopes: [] } });
    expect(textOf(await ann.callTool({ name: 'pay' }))).toBe('paid by ann');
    await expect(bob.callTool({ name: 'pay' })).rejects.toThrow('money');
    expect([namesOf((await ann.listTools()).tools), namesOf((await bob.listTools()).tools)]).toEqual([
      ['pay', 'staff'],
      ['pay'],
    ]);
  });

  it('acknowledges no subscription that its server refuses', async () => {
    const server = new Server(INFO, { revisions: [OLD] });
    for (const name of ['open', 'shut']) server.resource({ name, uri: `doc://${name}` }, () => '');
    server.use((call, next) =>
      call.method === 'resources/subscribe' && call.params.uri === 'doc://shut'
        ? Promise.reject(new RpcError(-32602, 'No'))
        : next(),
    );
    const client = await clientOf(await frontOf(kind, server), NEW);
    const { accepted } = await client.listen({ resourceSubscriptions: ['doc://open', 'doc://shut'] }, () => {});
    expect(accepted.resourceSubscriptions).toEqual(['doc://open']);
  });
});

it('gives a local tool its real caller, and keeps to its scopes', async () => {
  const { host, call } = await started({});
  await host.tool({ name: 'pay' }, (_, { caller }) => caller!.id, { scopes: ['money'] });
  expect(textOf((await call('local_pay', {}, { caller: { id: 'ann', scopes: ['money'] } })).result)).toBe('ann');
  expect((await call('local_pay', {}, of('a'))).failure!.message).toContain('money');
});

it("has a caller's first list wait for a server that is still starting", async () => {
  const server = echoServer();
  const ready = deferred();
  server.use((_, next) => ready.promise.then(() => next()));
  const { host } = await started({ servers: { s: { target: server } }, limits: { startWait: 1 } });
  const listing = host.list(of('a'));
  setTimeout(ready.resolve, 50);
  expect(namesOf((await listing).tools)).toEqual(['s_echo']);
});

it('does not take a server for down that answers nothing else while it works on a call', async () => {
  const server = new Server(INFO, { revisions: [OLD] });
  const done = deferred<string>();
  let pings: number | undefined;
  server.tool({ name: 'work' }, () => {
    pings = 0;
    return done.promise;
  });
  server.use((call, next) => {
    if (call.method !== 'ping' || pings === undefined) return next();
    pings++;
    return done.promise.then(() => next());
  });
  const { host, call, eventsOf } = await started({
    servers: { s: { target: server } },
    limits: { healthInterval: 10, healthTimeout: 300 },
  });
  const working = call('s_work');
  await until(() => expect(pings).toBeGreaterThan(2));
  expect([eventsOf('down'), namesOf(host.listTools())]).toEqual([[], ['s_work']]);
  done.resolve('done');
  expect(textOf((await working).result)).toBe('done');
});

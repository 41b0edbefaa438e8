// A host that is given other options while it runs.
import { Server } from 'mcp-keel';
import { createGateway } from 'mcp-keel/host';
import { expect, it } from 'vitest';
import { clientOf, deferred, echoServer, INFO, NEW, namesOf, OLD, of, started, textOf, until } from './support.ts';

const HI = { text: 'hi' };

function slowServer(answer: string) {
  const [entered, gate] = [deferred(), deferred()];
  const target = new Server(INFO);
  target.tool({ name: 'work' }, () => {
    entered.resolve();
    return gate.promise.then(() => answer);
  });
  return { target, entered: entered.promise, finish: gate.resolve };
}

it('takes up tenants, names and marks, and tells clients', async () => {
  const target = echoServer();
  const { host, call } = await started({ servers: { s: { target } } });
  const client = await clientOf(createGateway(host), OLD);
  const heard: string[] = [];
  await client.listen({ toolsListChanged: true }, ({ method }) => void heard.push(method));

  const tenants = { default: { allow: ['say'] } };
  host.update({ servers: { s: { target, tools: { echo: { name: 'say' } } } }, tenants });
  await until(() => expect(heard).toEqual(['notifications/tools/list_changed']));
  expect(namesOf((await client.listTools()).tools)).toEqual(['say']);
  expect((await call('say', HI, of('other'))).failure?.code).toBe('tenant');

  host.update({ servers: { s: { target, tools: { echo: { name: 'say', approval: true } } } }, tenants });
  expect((await call('say', HI)).failure?.code).toBe('approval');
  host.update({});
  expect([host.status(), (await call('say', HI)).failure?.code]).toEqual([[], 'unknown']);
});

it('lets a call finish on a server that is replaced, and sends the next to the new one', async () => {
  const [before, after] = [slowServer('old'), slowServer('new')];
  const { host, call } = await started({ servers: { s: { target: before.target } } });
  const inFlight = call('s_work');
  await before.entered;
  host.update({ servers: { s: { target: after.target } } });
  after.finish();
  expect(textOf((await call('s_work')).result)).toBe('new');
  before.finish();
  expect(textOf((await inFlight).result)).toBe('old');
});

it('refuses a call that waited for its turn while its grant ended, and lets others in when there is more room', async () => {
  const { target, entered, finish } = slowServer('done');
  const tenants = { a: { allow: ['*'] }, b: { allow: ['*'] } };
  const { host, call } = await started({ servers: { s: { target, concurrency: 1 } }, tenants });
  const first = call('s_work', {}, of('a'));
  await entered;
  const waiting = call('s_work', {}, of('b'));
  await until(() => expect(host.status()[0]?.waiting).toBe(1));
  host.update({ servers: { s: { target, concurrency: 2 } }, tenants: { ...tenants, b: { allow: [] } } });
  expect((await waiting).failure).toMatchObject({ code: 'allow-list', outcome: 'not-sent' });
  finish();
  expect(textOf((await first).result)).toBe('done');
});

it('changes nothing for options with a mistake, and keeps counts when a limit changes', async () => {
  const servers = { s: { target: echoServer() } };
  const limited = (calls: number) => ({ servers, rateLimits: [{ calls, per: 'hour' as const }] });
  const { host, call } = await started(limited(1));
  await call('s_echo', HI);
  expect(() => host.update({ servers: { s: { ...servers.s, tools: { ecko: { approval: true } } } } })).toThrow(
    'servers.s.tools.ecko: s lists no such tool',
  );
  expect((await call('s_echo', HI)).failure?.code).toBe('rate-limit');
  host.update(limited(2));
  expect([(await call('s_echo', HI)).failure, (await call('s_echo', HI)).failure?.code]).toEqual([
    undefined,
    'rate-limit',
  ]);
});

it('moves a subscription to the server that replaces its own, and ends it with its grant', async () => {
  const [before, after] = [echoServer(), echoServer()];
  const watchers = new Map<Server, boolean>();
  for (const server of [before, after]) {
    server.resource({ name: 'note', uri: 'note://1' }, () => 'text');
    server.onWatcher((_, isWatched) => void watchers.set(server, isWatched));
  }
  const { host } = await started({ servers: { s: { target: before } } });
  const client = await clientOf(createGateway(host), NEW);
  let updates = 0;
  await client.listen({ resourceSubscriptions: ['note://1'] }, () => void updates++);
  host.update({ servers: { s: { target: after } } });
  await until(() => expect([updates, watchers.get(before), watchers.get(after)]).toEqual([1, false, true]));
  after.resourceUpdated('note://1');
  await until(() => expect(updates).toBe(2));
  host.update({ servers: { s: { target: after } }, tenants: { default: { allow: ['s_echo'] } } });
  await until(() => expect(watchers.get(after)).toBe(false));
});

// Apps, skills, events and tasks through a host, a gateway and a bridge.

import { Client, connectInMemory, Server } from 'mcp-keel';
import { APP_CAPABILITIES, appsOf, appTool } from 'mcp-keel/apps';
import { followEvents, serveEvents } from 'mcp-keel/events';
import { checkLock, createBridge, createGateway } from 'mcp-keel/host';
import { connect, serveHttp } from 'mcp-keel/node';
import { serveSkills, skillsOf } from 'mcp-keel/skills';
import { followTasks, serveTasks } from 'mcp-keel/tasks';
import { describe, expect, it, onTestFinished } from 'vitest';
import { clientOf, deferred, INFO, NEW, namesOf, OLD, of, started, textOf, until } from './support.ts';

const SHOWS_PAGES = { capabilities: APP_CAPABILITIES };
const SKILL = '---\nname: greet\ndescription: How to greet\n---\nSay hello.';

function app(name: string, ownTool = 'refresh') {
  const server = new Server({ name, version: '1' });
  appTool(server, { name: 'show' }, { page: { uri: 'ui://board', html: `page of ${name}` } }, () => 'shown');
  appTool(server, { name: ownTool }, { visibility: ['app'] }, () => `${ownTool} of ${name}`);
  appTool(server, { name: 'erase' }, { visibility: ['model'] }, () => 'erased');
  return server;
}

async function listening(server: Server) {
  const serving = await serveHttp(server, { port: 0 });
  onTestFinished(() => serving.close());
  return { url: serving.url };
}

/** A client of a bridge, with HTTP on both sides of it. */
async function bridged(server: Server, revision: any = NEW, options = {}) {
  const bridge = await createBridge(await listening(server));
  onTestFinished(() => bridge.close());
  const client = await connect(await listening(bridge.server), INFO, { revisions: [revision], ...options });
  onTestFinished(() => client.close());
  return client;
}

describe('apps', () => {
  it("a host keeps a page's tools from the model, and a page to the tools of its own server", async () => {
    const servers = { a: { target: app('a') }, b: { target: app('b', 'sort') } };
    const { host, call, records } = await started({ servers, lock: (await checkLock({ servers })).lock });
    const forModel = ['a_erase', 'a_show', 'b_erase', 'b_show'];
    expect([namesOf(host.listTools()), namesOf((await host.list()).tools)]).toEqual([forModel, forModel]);
    expect((await call('a_refresh')).failure).toMatchObject({
      code: 'visibility',
      message: 'Unknown tool "a_refresh"',
    });

    const page = { pageOf: 'a_show' };
    expect(textOf((await call('refresh', {}, page)).result)).toBe('refresh of a');
    expect(records.at(-1)).toMatchObject({ name: 'a_refresh', outcome: 'ok' });
    expect((await call('erase', {}, page)).failure).toMatchObject({ code: 'visibility', outcome: 'not-sent' });
    for (const name of ['sort', 'b_sort']) expect((await call(name, {}, page)).failure?.code).toBe('unknown');
  });

  it.each([OLD, NEW])("a gateway gives a page's tools only to a client that shows pages (%s)", async (revision) => {
    const { host } = await started({
      servers: { a: { target: app('a') }, b: { target: app('b') } },
      tenants: { one: { allow: ['a_*'] }, both: { allow: ['*'] } },
    });
    const gateway = createGateway(host);
    const plain = await clientOf(gateway, revision, {}, of('one'));
    expect(namesOf((await plain.listTools()).tools)).toEqual(['a_erase', 'a_show']);
    for (const name of ['a_refresh', 'refresh']) await expect(plain.callTool({ name })).rejects.toThrow('Unknown tool');

    const one = await clientOf(gateway, revision, SHOWS_PAGES, of('one'));
    expect(namesOf((await one.listTools()).tools)).toEqual(['a_erase', 'a_refresh', 'a_show']);
    for (const name of ['a_refresh', 'refresh']) expect(textOf(await one.callTool({ name }))).toBe('refresh of a');
    await expect(one.callTool({ name: 'erase' })).rejects.toThrow('Unknown tool');

    const both = await clientOf(gateway, revision, SHOWS_PAGES, of('both'));
    expect(textOf(await both.callTool({ name: 'refresh' }))).toContain('could be the tool of a and b');
  });

  it.each([OLD, NEW])('a bridge carries a page and its tools (%s)', async (revision) => {
    const client = await bridged(app('a'), revision, SHOWS_PAGES);
    expect(namesOf((await client.listTools()).tools).sort()).toEqual(['erase', 'refresh', 'show']);
    expect(namesOf(await appsOf(client).toolsForModel()).sort()).toEqual(['erase', 'show']);
    expect((await client.readResource({ uri: 'ui://board' })).contents).toMatchObject([{ text: 'page of a' }]);
  });
});

it.each([OLD, NEW])('a bridge carries skills (%s)', async (revision) => {
  const server = new Server(INFO);
  const { skills } = await serveSkills(server, { 'greet/SKILL.md': SKILL, 'greet/more.txt': 'Hi' });
  const client = await bridged(server, revision);
  expect(await skillsOf(client).list()).toEqual(skills);
  expect((await client.readResource({ uri: 'skill://greet/SKILL.md' })).contents).toMatchObject([{ text: SKILL }]);
});

describe('events through a bridge', () => {
  function chat() {
    const server = new Server(INFO);
    const events = serveEvents(server, { pollIntervalMs: 1000 });
    onTestFinished(() => events.close());
    const inputSchema = { type: 'object', properties: { room: { type: 'string', 'x-mcp-header': 'Room' } } } as const;
    const posted = events.define(
      { name: 'posted', inputSchema, payloadSchema: { type: 'object' } },
      { match: (data: any, subscriber) => data.room === subscriber.arguments.room },
    );
    return { server, posted };
  }

  it.each(['push http', 'poll http', 'push pipe'])('reach each subscription that they are for, by %s', async (way) => {
    const [delivery, transport]: any = way.split(' ');
    const { server, posted } = chat();
    await using piped = await createBridge(server);
    const events = followEvents(await (transport === 'http' ? bridged(server) : clientOf(piped.server, NEW)));
    const rooms = ['red', 'blå'];
    const subscriptions = await Promise.all(
      rooms.map((room) => events.subscribe({ name: 'posted', arguments: { room }, delivery })),
    );
    for (const room of rooms) await posted.emit({ room });
    const heard: unknown[] = [];
    for (const subscription of subscriptions) {
      for await (const { data } of subscription) if (heard.push(data)) break;
    }
    expect(heard).toEqual([{ room: 'red' }, { room: 'blå' }]);
  });

  it('are refused if a header disagrees with its argument', async () => {
    await using bridge = await createBridge(chat().server);
    const forging = (input, init) => {
      const headers = new Headers(init.headers);
      headers.set('mcp-param-room', 'blue');
      return fetch(input, { ...init, headers });
    };
    await using client = await connect({ ...(await listening(bridge.server)), fetch: forging }, INFO);
    const subscribing = followEvents(client).subscribe({ name: 'posted', arguments: { room: 'red' } });
    await expect(subscribing).rejects.toMatchObject({ code: -32020 });
  });

  it("stop when their caller's credentials expire", async () => {
    const server = new Server(INFO);
    let ended = false;
    server.handle('events/stream', (_, call) => {
      call.signal.addEventListener('abort', () => {
        ended = true;
      });
      return new Promise(() => {});
    });
    await using bridge = await createBridge(server);
    const client = await clientOf(bridge.server, NEW, {}, { caller: { id: 'ann', expiresAt: Date.now() + 1000 } });
    await client.request('events/stream', { name: 'posted' });
    await until(() => expect(ended).toBe(true));
  });
});

function builder() {
  const server = new Server(INFO);
  const built = deferred<string>();
  serveTasks(server);
  server.tool({ name: 'build' }, () => built.promise, { task: true });
  return { server, finish: built.resolve };
}

it('a bridge carries a task, from its start to its result', async () => {
  const { server, finish } = builder();
  await using bridge = await createBridge(await listening(server));
  await using client = new Client(INFO);
  const tasks = followTasks(client);
  await connectInMemory(bridge.server, client);
  const { task } = await tasks.start({ name: 'build' });
  expect((await tasks.get(task!.taskId)).status).toBe('working');
  finish('built');
  expect(textOf(await tasks.result(task!.taskId))).toBe('built');
});

it('a gateway declares neither tasks nor skills, and makes an ordinary call of what could be a task', async () => {
  const { server, finish } = builder();
  await serveSkills(server, { 'greet/SKILL.md': SKILL });
  const { host, records } = await started({ servers: { s: { target: server } } });
  await using client = new Client(INFO);
  const tasks = followTasks(client);
  await connectInMemory(createGateway(host), client);
  expect(client.negotiation.server.capabilities.extensions).toBeUndefined();
  for (const method of ['skills/list', 'events/list'])
    await expect(client.request(method)).rejects.toMatchObject({ code: -32601 });
  const starting = tasks.start({ name: 's_build' });
  setTimeout(finish, 50, 'built');
  expect(textOf((await starting).result)).toBe('built');
  expect(records).toMatchObject([{ name: 's_build', outcome: 'ok' }]);
});

it('a host waits for a task of 2025-11-25 that a tool requires, and cancels it when its caller gives up', async () => {
  const capabilities = { tasks: { cancel: {}, requests: { tools: { call: {} } } } };
  const server = new Server(INFO, { revisions: [OLD], capabilities });
  const tool = { name: 'dig', inputSchema: { type: 'object' }, execution: { taskSupport: 'required' } };
  const seen: string[] = [];
  server.handle('tools/list', () => ({ tools: [tool] }));
  server.handle('tools/call', ({ task, arguments: { id } }: any) => ({ content: [], task: task && { taskId: id } }));
  server.handle('tasks/cancel', ({ taskId }) => void seen.push(`cancel ${taskId}`));
  server.handle('tasks/result', ({ taskId }) => {
    seen.push(`result ${taskId}`);
    return taskId === 'quick' ? { content: [{ type: 'text', text: 'gold' }] } : new Promise(() => {});
  });
  const { host, call } = await started({ servers: { s: { target: server } } });
  expect(host.listTools()[0]).not.toHaveProperty('execution');
  expect(textOf((await call('s_dig', { id: 'quick' })).result)).toBe('gold');

  const controller = new AbortController();
  const digging = call('s_dig', { id: 'slow' }, { signal: controller.signal });
  await until(() => expect(seen).toContain('result slow'));
  controller.abort();
  expect((await digging).failure).toMatchObject({ class: 'cancelled', outcome: 'unknown' });
  await until(() => expect(seen).toEqual(['result quick', 'result slow', 'cancel slow']));
});

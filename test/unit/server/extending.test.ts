// The hooks that others build on.
import { defineMethod, RpcError, ToolError, type TraceEvent, toolFailure } from 'mcp-keel';
import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import {
  ERAS,
  failure,
  holdingTool,
  MODERN,
  namesOf,
  newServer,
  pair,
  sampled,
  sampling,
  say,
  takeReports,
  text,
  until,
} from '../../support/harness.ts';
import { rawClient } from '../../support/raw-peer.ts';
import { settle, virtualClock } from '../../support/virtual-clock.ts';

const extension = 'com.acme/search';
const search = defineMethod({ method: 'acme/search', extension, params: z.object({ query: z.string() }) });
const hint = defineMethod({ method: 'acme/hint', extension, notification: true });
const found = defineMethod({ method: 'acme/found', extension, notification: true, from: 'server' });

function echoServer(options?: object) {
  const server = newServer(options);
  server.tool({ name: 'echo' }, (args) => `${args.text}`);
  return server;
}

describe.each(ERAS)('on %s', (revision) => {
  it('runs middleware of both roles outermost first, around the handler', async () => {
    const wrap = (mark: string, forward: (call: any, params: object) => unknown) => async (call: any, next: any) => {
      if (call.method !== 'tools/call') return next();
      const result = await next(
        forward(call, { ...call.params, arguments: { text: call.params.arguments.text + mark } }),
      );
      return { ...result, content: [text(result.content[0].text + mark)] };
    };
    const server = echoServer();
    for (const mark of 'cd') server.use(wrap(mark, (call, params) => Object.assign(call, { params })));
    const client = await pair(server, revision);
    for (const mark of 'ab') client.use(wrap(mark, (request, params) => ({ ...request, params })));
    expect(await say(client, 'echo', { text: '>' })).toBe('>abcddcba');
  });

  it('sends structured content as middleware left it, though it was changed in place', async () => {
    const server = newServer();
    server.tool({ name: 'user' }, () => ({ structuredContent: { name: 'Ann', email: 'ann@example.com' } }));
    server.use(async (call, next) => {
      const result: any = await next();
      if (call.method === 'tools/call') delete result.structuredContent.email;
      return result;
    });
    const { structuredContent, content } = await (await pair(server, revision)).callTool({ name: 'user' });
    expect(content).toEqual([text('{"name":"Ann"}')]);
    expect(structuredContent).toEqual({ name: 'Ann' });
  });

  it('lets middleware answer, refuse or fail in place of a handler', async () => {
    const server = newServer();
    const held = holdingTool(server);
    server.use((call, next) => {
      const { then } = (call.params.arguments ?? {}) as any;
      if (then === 'deny') throw new ToolError('Not you', { code: 'denied' });
      if (then === 'refuse') throw new RpcError(4003, 'No');
      if (then === 'crash') throw new Error('hunter2');
      return then ? { content: [text(then)] } : next();
    });
    const client = await pair(server, revision);
    const call = (then: string) => client.callTool(JSON.parse(`{"name":"hold","arguments":{"then":"${then}"}}`));
    expect((await call('answer')).content).toEqual([text('answer')]);
    expect(toolFailure(await call('deny'))).toMatchObject({ code: 'denied', fault: true });
    expect(await failure(call('refuse'))).toMatchObject({ code: 4003 });
    expect(await failure(call('crash'))).toMatchObject({
      code: -32603,
      message: expect.not.stringContaining('hunter2'),
    });
    expect([takeReports().length, held]).toEqual([1, []]);
  });

  it("passes questions through the client's incoming middleware", async () => {
    const server = newServer();
    server.tool({ name: 'ask' }, (_, call) => (call.sample('a', sampling()) as any)?.model ?? call.needInput());
    const client = await pair(server, revision, { sample: () => sampled('') });
    client.useIncoming(async (call, next) => ({ ...(await next()), model: call.method }));
    expect(await say(client, 'ask')).toBe('sampling/createMessage');
  });

  it('serves the methods and notifications of an extension that both sides declare', async () => {
    const server = newServer();
    const [onHint, onFound] = [vi.fn(), vi.fn()];
    server.handle(hint, ({ word }) => void onHint(word));
    server.declare(found);
    server.handle(search, ({ query }, call) => {
      call.notify(found, { query });
      return { hits: [query] };
    });
    const client = await pair(server, revision, { methods: [search, hint, found] });
    client.handle(found, (params) => void onFound(params));
    for (const { method } of [search, hint, found]) expect(client.negotiation.methods[method]!.available).toBe(true);
    expect(client.negotiation.server.capabilities.extensions).toEqual({ [extension]: {} });

    expect((await client.request(search, { query: 'a' })).hits).toEqual(['a']);
    expect(onFound.mock.calls).toEqual([[{ query: 'a' }]]);
    expect(await failure(client.request(search, { query: 1 }))).toMatchObject({
      code: -32602,
      message: expect.stringContaining('query'),
    });
    await client.notify(hint, { word: 'b' });
    await settle();
    expect(onHint.mock.calls).toEqual([['b']]);
  });

  it('refuses an extension that one side lacks', async () => {
    const client = await pair(newServer(), revision, { methods: [search] });
    const capability = `extensions.${extension}`;
    expect(client.negotiation.methods['acme/search']).toMatchObject({ available: false, capability });
    expect(await failure(client.request(search, { query: 'a' }))).toMatchObject({
      kind: 'not-negotiated',
      outcome: 'not-sent',
      capability,
    });

    const server = newServer();
    server.handle(search, () => expect.unreachable());
    const [{ error }] = rawClient(server, revision).request(1, 'acme/search', { query: 'a' });
    expect(error.message).toContain(extension);
    if (revision === MODERN)
      expect([error.code, error.data]).toEqual([-32021, { requiredCapabilities: { extensions: { [extension]: {} } } }]);
  });

  it('gives each connection its context and caller', async () => {
    const server = newServer();
    server.tool({ name: 'who' }, (_, { context, caller }) => `${context.tenant} ${caller?.id}`);
    const first = await pair(server, revision, {}, { context: { tenant: 'a' }, caller: { id: 'alice' } });
    const second = await pair(server, revision, {}, { context: { tenant: 'b' } });
    expect([await say(first, 'who'), await say(second, 'who')]).toEqual(['a alice', 'b undefined']);
  });

  it('answers for what is hidden exactly as for what does not exist', async () => {
    const stocked = (withSecrets: boolean) => {
      const server = newServer({ pageSize: 1 });
      const add = (name: string, settings: object) => {
        server.tool({ name }, () => name, settings);
        server.prompt({ name }, () => name, { ...settings, complete: { a: [name] } });
        server.resource({ uri: `${name}://fixed`, name }, () => name, settings);
        server.resourceTemplate({ uriTemplate: `${name}://t/{a}`, name }, () => name, {
          ...settings,
          complete: { a: [name] },
        });
      };
      add('open', {});
      if (withSecrets) add('secret', { visible: (call: any) => call.context === 'admin' });
      return server;
    };
    const argument = { name: 'a', value: '' };
    const survey = (client: any) =>
      Promise.allSettled([
        ...['listTools', 'listPrompts', 'listResources', 'listResourceTemplates'].map((list) => client[list]()),
        client.callTool({ name: 'secret' }),
        client.getPrompt({ name: 'secret' }),
        client.readResource({ uri: 'secret://fixed' }),
        client.readResource({ uri: 'secret://t/1' }),
        client.complete({ ref: { type: 'ref/prompt', name: 'secret' }, argument }),
        client.complete({ ref: { type: 'ref/resource', uri: 'secret://t/{a}' }, argument }),
        client.listen({ resourceSubscriptions: ['secret://fixed'] }, () => {}).then(({ accepted }: any) => accepted),
      ]);
    const server = stocked(true);
    const admin: any[] = await survey(await pair(server, revision, {}, { context: 'admin' }));
    expect(admin.map(({ value }) => JSON.stringify(value))).toEqual(admin.map(() => expect.stringContaining('secret')));
    expect(await survey(await pair(server, revision))).toEqual(await survey(await pair(stocked(false), revision)));
  });

  it('opens no second way to a hidden resource, and lets nobody in by a rule that is async', async () => {
    const server = newServer();
    server.resourceTemplate({ uriTemplate: 'a://{id}', name: 'any' }, () => 'leaked');
    server.resource({ uri: 'a://secret', name: 'secret' }, () => 'leaked', { visible: (async () => false) as any });
    const client = await pair(server, revision);
    expect(namesOf((await client.listResources()).resources)).toEqual([]);
    expect((await failure(client.readResource({ uri: 'a://secret' }))).message).toContain('not found');
  });

  it("holds a caller to a tool's scopes", async () => {
    const server = newServer();
    server.tool({ name: 'drop' }, () => 'dropped', { scopes: ['read', 'write'] });
    const as = (...scopes: string[]) => pair(server, revision, {}, { caller: { id: 'a', scopes } });
    expect(await say(await as('write', 'read'), 'drop')).toBe('dropped');
    expect((await failure(say(await as('read'), 'drop'))).message).toContain('write');
  });

  it("holds a caller to a resource's scopes, in watching as in reading", async () => {
    const server = newServer();
    const uri = 'a://secret';
    server.resource({ uri, name: 'secret' }, () => 'secret', { scopes: ['read'] });
    const as = (...scopes: string[]) => pair(server, revision, {}, { caller: { id: 'a', scopes } });
    const [reader, stranger] = [await as('read'), await as()];
    const watch = (client: any) => client.listen({ resourceSubscriptions: [uri] }, () => {});
    expect((await watch(reader)).accepted.resourceSubscriptions).toEqual([uri]);
    expect((await failure(stranger.readResource({ uri }))).data).toEqual({ scopes: ['read'] });
    const method = revision === MODERN ? 'subscriptions/listen' : 'resources/subscribe';
    const params = revision === MODERN ? { notifications: { resourceSubscriptions: [uri] } } : { uri };
    const { request } = rawClient(server, revision, { caller: { id: 'a', scopes: [] } });
    expect(request(1, method, params)).toMatchObject([{ error: { data: { scopes: ['read'] } } }]);
  });

  it('says that a resource is no longer watched when its last watcher is cut off', async () => {
    const server = newServer();
    const uri = 'a://b';
    server.resource({ uri, name: 'b' }, () => '');
    const onWatch = vi.fn();
    server.onWatch(onWatch);
    const { link, request } = rawClient(server, revision);
    if (revision === MODERN) request(1, 'subscriptions/listen', { notifications: { resourceSubscriptions: [uri] } });
    else request(1, 'resources/subscribe', { uri });
    link.abort();
    expect(onWatch.mock.calls).toEqual([
      [uri, true],
      [uri, false],
    ]);
  });

  it('traces each request once on each side, without payloads', async () => {
    const clock = virtualClock();
    const events: TraceEvent[] = [];
    const options = {
      runtime: clock.runtime,
      trace: (event: TraceEvent) => void (event.method === 'tools/call' && events.push(event)),
    };
    const server = newServer(options);
    const held = holdingTool(server);
    const client = await pair(server, revision, options);
    const controller = new AbortController();
    const calls = [{}, {}, { signal: controller.signal }].map((each) =>
      say(client, 'hold', { secret: 1 }, each).catch(() => {}),
    );
    await clock.advance(25);
    held[0]!.finish('fine');
    held[1]!.finish({ content: [], isError: true });
    controller.abort();
    await Promise.all(calls);
    await failure(say(client, 'missing'));
    for (const direction of ['in', 'out']) {
      const common = { direction, method: 'tools/call', revision, durationMs: 25 };
      expect(events.filter((event) => event.direction === direction).sort((a: any, b: any) => a.id - b.id)).toEqual([
        { ...common, id: 2, outcome: 'ok' },
        { ...common, id: 3, outcome: 'tool-error' },
        { ...common, id: 4, outcome: 'cancelled' },
        { ...common, id: 5, outcome: 'protocol', code: -32602, durationMs: 0 },
      ]);
    }
  });

  it('traces payloads when asked', async () => {
    const trace = vi.fn();
    await say(await pair(echoServer({ trace, tracePayloads: true }), revision), 'echo', { text: 'a' });
    expect(trace.mock.lastCall).toMatchObject([
      { params: { arguments: { text: 'a' } }, result: { content: [text('a')] } },
    ]);
  });

  it('reports a hook that throws, and carries on', async () => {
    const thrower = (name: string) => () => {
      throw name;
    };
    const server = newServer({
      capabilities: { logging: {} },
      trace: ({ method }: any) => method === 'tools/call' && thrower('trace')(),
    });
    server.tool({ name: 'work' }, (_, call) => {
      call.progress(1);
      call.log('error', 'a');
      server.listChanged('tools');
      return 'done';
    });
    const client = await pair(server, revision, { onLog: thrower('log') });
    await client.listen({ toolsListChanged: true }, async () => thrower('change')());
    expect(await say(client, 'work', {}, { onProgress: thrower('progress') })).toBe('done');
    const thrown: unknown[] = [];
    await until(() => {
      thrown.push(...takeReports().map(({ error }) => error));
      expect(thrown.sort()).toEqual(['change', 'log', 'progress', 'trace']);
    });
  });
});

it('lets an extension add to what can be subscribed to', async () => {
  const server = newServer();
  server.subscribable('acmeJobs', (ids: any) => ({ accepted: ids.slice(0, 1), topics: [`job:${ids[0]}`] }));
  const onChange = vi.fn();
  const subscription = await (await pair(server, MODERN)).listen({ acmeJobs: [1, 2] }, onChange);
  for (const id of [1, 2]) server.publish(`job:${id}`, 'acme/job', { id });
  await settle();
  expect(subscription.accepted).toEqual({ acmeJobs: [1] });
  expect(onChange.mock.calls).toMatchObject([[{ method: 'acme/job', params: { id: 1 } }]]);
});

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { RpcError, Server, toolFailure } from 'mcp-keel';
import { createBridge, createGateway, META_CALL } from 'mcp-keel/host';
import { connect, serveHttp } from 'mcp-keel/node';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  clientOf,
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
  tokenIsTenant,
  until,
} from './support.ts';

const form = (message: string) =>
  ({ message, requestedSchema: { type: 'object', properties: { word: { type: 'string' } } } }) as const;
const answering = (word: string, asked: string[] = []) => ({
  elicitForm({ message }) {
    asked.push(message);
    return { action: 'accept', content: { word, approve: true } };
  },
});

function backend(revision) {
  const server = echoServer({ revisions: [revision], capabilities: { logging: {} } });
  const seen = { waiting: 0, aborted: 0, gate: deferred() };
  server.tool({ name: 'mirror', extra: 1, _meta: { 'x/tool': 1 } }, (_, { params, meta }) => ({
    content: [{ type: 'text', text: '', extra: 2 }],
    got: [params.extra, meta['x/request']],
    _meta: { 'x/result': 3 },
  }));
  server.tool({ name: 'report' }, (_, call) => {
    call.progress(1, 2, 'half', { extra: 4 });
    call.log('debug', 'noise');
    call.log('warning', { disk: 'full' }, 'store', { extra: 5 });
    return 'done';
  });
  server.tool({ name: 'wait' }, (_, call) => {
    seen.waiting++;
    call.signal.addEventListener('abort', () => seen.aborted++);
    return seen.gate.promise;
  });
  server.tool({ name: 'ask' }, (_, call) => {
    const [first, roots] = [call.elicit('first', form('First?')), call.listRoots()];
    if (!first || !roots) return call.needInput();
    const messages = [{ role: 'user', content: { type: 'text', text: `${first.content?.word}` } }] as const;
    const sampled: any = call.sample('model', { messages: [...messages], maxTokens: 5 });
    return sampled ? `${sampled.content.text} ${roots.roots[0]?.uri}` : call.needInput();
  });
  server.tool({ name: 'secret' }, (args, call) => {
    const answer = call.elicit('word', form(`For ${args.owner}`));
    return answer ? `${answer.content?.word}` : call.needInput();
  });
  server.tool({ name: 'refuse' }, () => Promise.reject(new RpcError(-32050, 'Not today', { why: 6 })));
  server.resource({ name: 'note', uri: 'note://1' }, () => 'a note', { cache: { ttlMs: 1, cacheScope: 'public' } });
  server.prompt({ name: 'greet', arguments: [{ name: 'who' }] }, ({ who }) => `Hello ${who}`, {
    complete: { who: ['Ada', 'Bo'] },
  });
  return { server, seen };
}

async function overHttp(server: Server, options = {}) {
  const serving = await serveHttp(server, { port: 0, ...options });
  onTestFinished(() => serving.close());
  return serving.url;
}

async function httpClient(url: string, revision, options = {}, token?: string) {
  const headers = token ? { authorization: `Bearer ${token}` } : undefined;
  const client = await connect({ url, headers }, INFO, { revisions: [revision], ...options });
  onTestFinished(() => client.close());
  return client;
}

const CASES = ['gateway', 'bridge'].flatMap((kind) =>
  ['pipe', 'http'].flatMap((transport) =>
    [OLD, NEW].flatMap((from) => [OLD, NEW].map((to) => [kind, transport, from, to])),
  ),
);

it.each(CASES)('a %s carries everything, by %s, from %s to %s', async (kind, transport, from, to) => {
  const { server, seen } = backend(to);
  const target = transport === 'http' ? { url: await overHttp(server) } : server;
  const prefix = kind === 'gateway' ? 's_' : '';
  const bridge = kind === 'bridge' ? await createBridge(target) : undefined;
  onTestFinished(() => bridge?.close());
  const front = bridge?.server ?? createGateway((await started({ servers: { s: { target, roots: true } } })).host);
  const logs: unknown[] = [];
  const options = {
    ...answering('open'),
    sample: ({ messages }) => ({
      role: 'assistant',
      model: 'm',
      content: { type: 'text', text: `${messages[0].content.text}ed` },
    }),
    listRoots: () => [{ uri: 'file:///work' }],
    onLog: (message) => logs.push(message),
  };
  const client = await (transport === 'http'
    ? httpClient(await overHttp(front), from, options)
    : clientOf(front, from, options));
  const call = (name: string, rest = {}, callOptions = {}) =>
    client.callTool({ name: prefix + name, ...rest }, callOptions);

  expect((await client.listTools()).tools).toContainEqual(
    expect.objectContaining({ extra: 1, _meta: { 'x/tool': 1 } }),
  );
  expect(await call('mirror', { extra: 'a', _meta: { 'x/request': 'b' } })).toMatchObject({
    content: [{ extra: 2 }],
    got: ['a', 'b'],
    _meta: { 'x/result': 3 },
  });
  await expect(call('refuse')).rejects.toMatchObject({ code: -32050, message: 'Not today', data: { why: 6 } });

  const progress: unknown[] = [];
  await call('report', {}, { onProgress: (report) => progress.push(report) });
  expect(progress).toMatchObject([{ progress: 1, total: 2, message: 'half', extra: 4 }]);
  expect(logs).toEqual([{ level: 'warning', logger: 'store', data: { disk: 'full' }, extra: 5 }]);

  expect(textOf(await call('ask'))).toBe('opened file:///work');

  const { messages } = await client.getPrompt({ name: `${prefix}greet`, arguments: { who: 'Bo' } });
  expect(messages).toMatchObject([{ content: { text: 'Hello Bo' } }]);
  const ref = { type: 'ref/prompt', name: `${prefix}greet` } as const;
  expect((await client.complete({ ref, argument: { name: 'who', value: 'a' } })).completion.values).toEqual(['Ada']);
  expect((await client.readResource({ uri: 'note://1' })).contents).toMatchObject([{ text: 'a note' }]);

  const changes: string[] = [];
  const watched: boolean[] = [];
  server.onWatch((_, isWatched) => watched.push(isWatched));
  const subscription = await client.listen(
    { toolsListChanged: true, resourceSubscriptions: ['note://1'] },
    ({ method }) => changes.push(method),
  );
  server.resourceUpdated('note://1');
  server.tool({ name: 'late' }, () => '');
  await until(() =>
    expect(changes.sort()).toEqual(['notifications/resources/updated', 'notifications/tools/list_changed']),
  );
  expect(namesOf((await client.listTools()).tools)).toContain(`${prefix}late`);
  await subscription.close();
  await until(() => expect(watched).toEqual([true, false]));

  const controller = new AbortController();
  const waiting = call('wait', {}, { signal: controller.signal });
  await until(() => expect(seen.waiting).toBe(1));
  controller.abort();
  await expect(waiting).rejects.toMatchObject({ kind: 'cancelled' });
  await until(() => expect(seen.aborted).toBe(1));
});

describe.each([OLD, NEW])('callers of %s of an old server on a pipe', (revision) => {
  async function twoCallers(target, settings = {}) {
    const running = await started({ servers: { s: { target, ...settings } } });
    const gateway = createGateway(running.host);
    const asked = { ada: [], bo: [] };
    const [ada, bo] = await Promise.all(
      ['ada', 'bo'].map((name) => clientOf(gateway, revision, answering(name, asked[name]), of('acme', name))),
    );
    return { ...running, asked, ada: ada!, bo: bo! };
  }

  it('each get their own questions, and each call leaves one outcome', async () => {
    const { asked, ada, bo, records } = await twoCallers(backend(OLD).server);
    const secret = (client, owner) => client.callTool({ name: 's_secret', arguments: { owner } });
    const results = await Promise.all([secret(ada, 'ada'), secret(bo, 'bo'), secret(ada, 'ada'), secret(bo, 'bo')]);
    expect(results.map(textOf)).toEqual(['ada', 'bo', 'ada', 'bo']);
    expect(asked).toEqual({ ada: ['For ada', 'For ada'], bo: ['For bo', 'For bo'] });
    expect(records.map(({ outcome }) => outcome)).toEqual(['ok', 'ok', 'ok', 'ok']);
  });

  it.each(['tenant', 'shared'])('are asked nothing where its isolation is %s', async (isolation) => {
    const folder = scratch();
    writeFileSync(join(folder, 'asks'), '');
    const { asked, ada, eventsOf } = await twoCallers(fickle(folder, OLD), { isolation });
    await expect(ada.callTool({ name: 's_ask' })).rejects.toThrow('callers share this connection');
    expect(asked).toEqual({ ada: [], bo: [] });
    expect(eventsOf('fault')[0]!.message).toContain('"isolation": "caller"');
  });

  it('are asked side by side where they are one peer', async () => {
    const { host } = await started({ servers: { s: { target: backend(OLD).server } } });
    const elicitForm = ({ message }) => ({ action: 'accept', content: { word: message } });
    const client = await clientOf(createGateway(host), revision, { elicitForm });
    const results = await Promise.all(
      [1, 2, 3].map((owner) => client.callTool({ name: 's_secret', arguments: { owner } })),
    );
    expect(results.map(textOf)).toEqual(['For 1', 'For 2', 'For 3']);
  });
});

describe('the gateway', () => {
  it.each([OLD, NEW])('asks a caller of %s for approval', async (revision) => {
    const { host } = await started({ servers: { s: { target: echoServer(), approval: true } } });
    const gateway = createGateway(host);
    const echo = async (options) =>
      (await clientOf(gateway, revision, options)).callTool({ name: 's_echo', arguments: { text: 'hi' } });
    expect(textOf(await echo(answering('')))).toBe('hi');
    for (const options of [
      {},
      { elicitForm: () => ({ action: 'accept' }) },
      { elicitForm: () => ({ action: 'decline' }) },
    ]) {
      expect(toolFailure(await echo(options))).toMatchObject({
        code: 'denied',
        data: { class: 'policy', code: 'approval', action: 'stop' },
      });
    }
  });

  it('lets only the caller that was asked answer, once, and gives up a call that nobody answers', async () => {
    const { host, records } = await started({ servers: { s: { target: backend(NEW).server } } });
    const manual = { input: 'manual' } as const;
    const gateway = createGateway(host);
    const [ada, bo] = await Promise.all(['a', 'b'].map((tenant) => clientOf(gateway, NEW, answering(''), of(tenant))));
    const { requestState, inputRequests }: any = await ada!.callTool({ name: 's_secret' }, manual);
    const inputResponses = { [Object.keys(inputRequests)[0]!]: { action: 'accept', content: { word: 'mine' } } };
    const answer = { name: 's_secret', requestState, inputResponses };
    await expect(bo!.callTool(answer, manual)).rejects.toThrow('another caller');
    expect(textOf(await ada!.callTool(answer, manual))).toBe('mine');
    await expect(ada!.callTool(answer, manual)).rejects.toThrow('No call waits');

    const hasty = await clientOf(createGateway(host, { limits: { stateLifetime: 10 } }), NEW, answering(''));
    await hasty.callTool({ name: 's_secret' }, manual);
    await until(() => expect(records.map(({ code }) => code)).toEqual([undefined, 'cancelled']));
  });

  it.each([OLD, NEW])('leads answers that reach another replica to the call of a %s server', async (revision) => {
    const { server } = backend(revision);
    const listeners = new Map();
    const replicas = await Promise.all(
      [0, 1].map(async (index) => {
        const { host, records } = await started({ servers: { s: { target: server, approval: true } } });
        const gateway = createGateway(host);
        const publish = (text) => void setImmediate(() => listeners.get(1 - index)(text));
        gateway.share({ bus: { publish, subscribe: (hear) => listeners.set(index, hear) && (() => {}) } });
        return { records, client: await clientOf(gateway, NEW, answering(''), of('a')) };
      }),
    );
    const params = { name: 's_secret', arguments: { owner: 'me' } };
    const asked: string[] = [];
    let result: any = await replicas[0]!.client.callTool(params, { input: 'manual' });
    while (result.inputRequests) {
      const [[key, question]]: any = Object.entries(result.inputRequests);
      asked.push(question.params.message);
      const inputResponses = { [key]: { action: 'accept', content: { approve: true, word: 'far' } } };
      const { requestState } = result;
      result = await replicas[1]!.client.callTool({ ...params, requestState, inputResponses }, { input: 'manual' });
    }
    expect([...asked, textOf(result)]).toEqual(['Allow "s_secret" with {"owner":"me"}?', 'For me', 'far']);
    expect(replicas.map(({ records }) => records.map(({ outcome }) => outcome))).toEqual([['ok'], []]);
  });

  it.each([OLD, NEW])('takes the tenant from the verified caller, and keeps the token (%s)', async (revision) => {
    const { server } = backend(NEW);
    server.tool({ name: 'who' }, (_, { context, meta }) => ({ structuredContent: { context, ids: meta[META_CALL] } }));
    const url = await overHttp(server, { context: (request) => request.header('authorization') });
    const { host } = await started({
      servers: { s: { target: { url, headers: { authorization: 'Bearer host' } } } },
      tenants: { a: { allow: ['*'] }, b: { allow: ['s_who'] } },
    });
    const front = await overHttp(createGateway(host), { auth: tokenIsTenant });
    const [a, b] = await Promise.all(['a', 'b'].map((token) => httpClient(front, revision, {}, token)));
    const _meta = { [META_CALL]: { tenant: 'a', runId: 'run-7' } };
    expect((await b!.callTool({ name: 's_who', arguments: { tenant: 'a' }, _meta })).structuredContent).toMatchObject({
      context: 'Bearer host',
      ids: { tenant: 'b', runId: 'run-7' },
    });
    expect(namesOf((await b!.listTools()).tools)).toEqual(['s_who']);
    await expect(b!.callTool({ name: 's_echo' })).rejects.toMatchObject({
      code: -32602,
      message: 'Unknown tool "s_echo"',
    });
    await expect(b!.readResource({ uri: 'note://1' })).rejects.toThrow('Resource not found');
    expect((await b!.listen({ resourceSubscriptions: ['note://1'] }, () => {})).accepted.resourceSubscriptions).toEqual(
      [],
    );
    expect((await a!.readResource({ uri: 'note://1' })).cacheScope).not.toBe('public');
  });

  it.each([OLD, NEW])("opens a caller's connection with the capabilities of its client (%s)", async (revision) => {
    const server = new Server(INFO, { revisions: [OLD] });
    server.tool({ name: 'can' }, (_, call) => Object.keys(call.negotiation.client.capabilities).sort().join());
    const gateway = createGateway((await started({ servers: { s: { target: server } } })).host);
    const can = async (options) =>
      textOf(await (await clientOf(gateway, revision, options, of('a'))).callTool({ name: 's_can' }));
    expect(await can({ ...answering(''), listRoots: () => [] })).toBe('elicitation,roots');
    expect(await can({})).toBe('');
  });

  it('gives a summary that a client accepts for a tool with an output schema', async () => {
    const server = new Server(INFO);
    server.tool({ name: 'big', outputSchema: { type: 'object' } }, () => ({
      structuredContent: { rows: 'x'.repeat(2000) },
    }));
    const { host } = await started({ servers: { s: { target: server } }, limits: { maxResultBytes: 1000 } });
    const client = await clientOf(createGateway(host), NEW);
    await client.listTools();
    const { content }: any = await client.callTool({ name: 's_big' });
    const { contents }: any = await client.readResource({ uri: content[1].uri });
    expect(JSON.parse(contents[0].text).structuredContent.rows).toHaveLength(2000);
  });
});

it.each(['gateway', 'bridge'])(
  'a %s refuses a header that disagrees with the argument that it mirrors',
  async (kind) => {
    const server = new Server(INFO);
    const properties = { region: { type: 'string', 'x-mcp-header': 'Region' } } as const;
    server.tool({ name: 'where', inputSchema: { type: 'object', properties } }, ({ region }) => region);
    const target = { url: await overHttp(server) };
    await using bridge = await createBridge(target);
    const url = await overHttp(
      kind === 'bridge' ? bridge.server : createGateway((await started({ servers: { s: { target } } })).host),
    );
    let forged: string | undefined;
    const forging = (input, init) => {
      const headers = new Headers(init.headers);
      if (forged) headers.set('mcp-param-region', forged);
      return fetch(input, { ...init, headers });
    };
    await using client = await connect({ url, fetch: forging }, INFO);
    const params = { name: (await client.listTools()).tools[0]!.name, arguments: { region: 'eu' } };
    expect(textOf(await client.callTool(params))).toBe('eu');
    forged = 'us';
    await expect(client.callTool(params)).rejects.toMatchObject({ code: -32020 });
  },
);

it("a bridge has the server's name and instructions, and passes on methods that it does not know", async () => {
  const server = new Server({ name: 'behind', version: '9' }, { instructions: 'Be kind', revisions: [OLD] });
  const heard = deferred<unknown>();
  server.handle('acme/double', ({ n }: any) => ({ n: n * 2 }));
  server.handle('notifications/acme', (params) => heard.resolve(params));
  await using bridge = await createBridge(server);
  const client = await clientOf(bridge.server, NEW);
  expect([client.negotiation.server.info, client.instructions]).toEqual([{ name: 'behind', version: '9' }, 'Be kind']);
  expect(client.negotiation.server.capabilities).toEqual({});
  expect(await client.request('acme/double', { n: 2 })).toMatchObject({ n: 4 });
  await expect(client.request('acme/nothing')).rejects.toMatchObject({ code: -32601 });
  await client.notify('notifications/acme', { n: 1 });
  expect(await heard.promise).toEqual({ n: 1 });
});

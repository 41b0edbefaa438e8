import { InMemoryTaskStore } from 'mcp-keel/sdk/experimental/tasks';
import { InMemoryTransport } from 'mcp-keel/sdk/inMemory.js';
import { Server } from 'mcp-keel/sdk/server/index.js';
import { McpServer } from 'mcp-keel/sdk/server/mcp.js';
import { UriTemplate } from 'mcp-keel/sdk/shared/uriTemplate.js';
import * as types from 'mcp-keel/sdk/types.js';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import {
  ERAS,
  FORM,
  HANDSHAKE,
  INFO,
  INITIALIZE,
  MODERN,
  overStdio,
  pipes,
  rawOn,
  say,
  terms,
  text,
} from './support.ts';

describe.each(ERAS)('for a client of %s', (revision) => {
  test.each([
    ['zod 4', z],
    ['zod 3', z3],
  ])('a raw shape of %s is listed and checked, and an exception reaches the model', async (_, zod: any) => {
    const server = new McpServer(INFO);
    server.tool('root', 'The square root', { of: zod.number().default(9) }, ({ of }: any) => {
      if (of < 0) throw new RangeError('It must not be negative');
      return text(Math.sqrt(of));
    });
    const client = await overStdio(server, revision);
    expect((await client.listTools()).tools[0].inputSchema.properties).toEqual({ of: { type: 'number', default: 9 } });
    expect(await say(client, 'root')).toBe('3');
    expect(await say(client, 'root', { of: -1 })).toBe('It must not be negative');
    expect(await say(client, 'root', { of: 'x' })).toMatch(
      /^MCP error -32602: Input validation.*received string at of$/,
    );
    expect(await say(client, 'constructor')).toBe('MCP error -32602: Tool constructor not found');
  });

  test('a low-level server has its own handlers, capabilities and errors', async () => {
    const server = new Server(INFO, { capabilities: { tools: {} }, instructions: 'Be brief' });
    server.setRequestHandler(types.CallToolRequestSchema, ({ params }) => {
      if (params.name === 'who') return text(server.getClientVersion()?.name);
      throw new types.McpError(types.ErrorCode.InvalidRequest, 'Not today', { until: 2 });
    });
    const own = z.object({ method: z.literal('acme/twice'), params: z.object({ n: z.coerce.number() }) });
    server.setRequestHandler(own, ({ params }) => ({ n: params.n * 2 }));
    const client = await overStdio(server, revision);
    expect(client.negotiation.server.capabilities).toEqual({ tools: {} });
    expect(client.instructions).toBe('Be brief');
    expect(await say(client, 'who')).toBe('test');
    expect(await client.request('acme/twice', { n: '4' })).toMatchObject({ n: 8 });
    await expect(client.request('acme/twice', { n: 'x' })).rejects.toMatchObject({ code: -32602 });
    await expect(say(client, 'other')).rejects.toMatchObject({ code: -32600, data: { until: 2 } });
  });

  test('each of two calls gets the answers to its own questions, and runs once', async () => {
    const server = new McpServer(INFO);
    const runs: string[] = [];
    server.tool('ask', { word: z.string() }, async ({ word }, { sendRequest }) => {
      runs.push(word);
      await new Promise(setImmediate);
      const form = await server.server.elicitInput({ message: word, requestedSchema: FORM });
      const { roots } = await sendRequest({ method: 'roots/list' }, types.ListRootsResultSchema);
      const { content } = await server.server.createMessage({ messages: [], maxTokens: 5 });
      return text([form.content?.name, roots[0].uri, content.text]);
    });
    const client = await overStdio(server, revision, {
      elicitForm: ({ message }) => ({ action: 'accept', content: { name: message.toUpperCase() } }),
      listRoots: () => [{ uri: 'file:///a' }],
      sample: () => ({ role: 'assistant', model: 'm', content: { type: 'text', text: 'hm' } }),
    });
    const answers = await Promise.all(['a', 'b'].map((word) => say(client, 'ask', { word })));
    expect(answers).toEqual(['A,file:///a,hm', 'B,file:///a,hm']);
    expect(runs).toEqual(['a', 'b']);
  });

  test('a question that cannot be asked, or is not answered in time, rejects in the handler', async () => {
    const server = new McpServer(INFO);
    server.tool('roots', () => server.server.listRoots().then(text));
    server.tool('slow', () =>
      server.server
        .elicitInput({ message: 'Name?', requestedSchema: FORM }, { timeout: 1 })
        .then(text, (error) => text([error instanceof types.McpError, error.code, hasTimedOut()])),
    );
    let hasTimedOut = () => {};
    const timedOut = new Promise<void>((resolve) => {
      hasTimedOut = resolve;
    });
    const client = await overStdio(server, revision, { elicitForm: () => timedOut.then(() => ({ action: 'cancel' })) });
    expect(await say(client, 'roots')).toContain('did not declare the capability roots');
    expect(await say(client, 'slow')).toBe('true,-32001,');
  });

  test('progress, logs and cancellation pass, with `extra` spread or not used at all', async () => {
    const server = new McpServer(INFO, { capabilities: { logging: {} } });
    const aborted = vi.fn();
    server.tool('work', async (extra) => {
      const { signal, _meta } = { ...extra };
      signal.addEventListener('abort', aborted);
      await server.sendLoggingMessage({ level: 'debug', data: 'unwanted' });
      await server.sendLoggingMessage({ level: 'error', data: 'wanted' });
      await server.server.notification({
        method: 'notifications/progress',
        params: { ...(_meta && { progressToken: _meta.progressToken }), progress: 1 },
      });
      return new Promise(() => {});
    });
    const logs: unknown[] = [];
    const client = await overStdio(server, revision, { onLog: ({ data }) => logs.push(data) });
    await client.setLogLevel('warning');
    const stop = new AbortController();
    await expect(say(client, 'work', {}, { signal: stop.signal, onProgress: () => stop.abort() })).rejects.toThrow();
    await vi.waitFor(() => expect(aborted).toHaveBeenCalledOnce());
    expect(logs).toEqual(['wanted']);
  });

  test('changes reach the listeners of that server only, and its subscribe handlers run', async () => {
    const events: string[] = [];
    const [first, second] = await Promise.all(
      ['first', 'second'].map(async (name) => {
        const server = new McpServer(INFO, { capabilities: { resources: { subscribe: true } } });
        const tool = server.tool('any', () => text(''));
        for (const schema of [types.SubscribeRequestSchema, types.UnsubscribeRequestSchema] as any[]) {
          server.server.setRequestHandler(schema, ({ method }: any) => ({ count: events.push(`${name} ${method}`) }));
        }
        const client = await overStdio(server, revision);
        const changes: unknown[] = [];
        const filter = { toolsListChanged: true, resourceSubscriptions: ['a://b'] };
        const subscription = await client.listen(filter, (change) => changes.push(change));
        return { server, tool, client, changes, subscription };
      }),
    );
    first.tool.disable();
    await first.server.server.sendResourceUpdated({ uri: 'a://b' });
    await vi.waitFor(() => expect(first.changes).toHaveLength(2));
    expect((await first.client.listTools()).tools).toEqual([]);
    expect((await second.client.listTools()).tools).toHaveLength(1);
    expect(second.changes).toEqual([]);
    await first.subscription.close();
    await vi.waitFor(() => expect(events.slice(2)).toEqual(['first resources/unsubscribe']));
  });
});

describe('a server that asks for roots as soon as it is initialized', () => {
  function rooted() {
    const server = new McpServer(INFO);
    let root = 'none';
    server.server.oninitialized = async () => {
      if (!server.server.getClientCapabilities()?.roots) return;
      const { roots } = await server.server.listRoots();
      await new Promise(setImmediate);
      root = roots[0].uri;
    };
    server.tool('root', () => text(root));
    return server;
  }

  test('has a client with roots fall back to a handshake, and no other', async () => {
    const client = await overStdio(rooted(), undefined, { listRoots: () => [{ uri: 'file:///a' }] });
    expect(client.negotiation.revision).toBe(HANDSHAKE);
    await vi.waitFor(async () => expect(await say(client, 'root')).toBe('file:///a'));
    expect((await overStdio(rooted())).negotiation.revision).toBe(MODERN);
  });

  test('asks a client that makes no handshake with its first call, before that runs', async () => {
    const streams = pipes();
    await rooted().connect(streams.transport);
    const { heard, write } = rawOn(streams);
    const params = { name: 'root', _meta: terms({ roots: {} }) };
    write({ id: 1, method: 'tools/call', params });
    await vi.waitFor(() => expect(heard).toHaveLength(1));
    const { inputRequests, requestState } = heard[0].result;
    const inputResponses = { [Object.keys(inputRequests)[0]]: { roots: [{ uri: 'file:///b' }] } };
    write({ id: 2, method: 'tools/call', params: { ...params, requestState, inputResponses } });
    await vi.waitFor(() => expect(heard[1]?.result.content[0].text).toBe('file:///b'));
  });
});

describe('stdio', () => {
  test('serves a client that skips the handshake, answers after the input has ended, and then closes', async () => {
    const server = new McpServer(INFO);
    server.tool('late', () => new Promise((resolve) => setTimeout(resolve, 20, text('done'))));
    const streams = pipes();
    await server.connect(streams.transport);
    const { heard, write } = rawOn(streams);
    write({ id: 1, method: 'tools/call', params: { name: 'late' } });
    streams.output.end();
    await vi.waitFor(() => expect(server.isConnected()).toBe(false));
    expect(heard).toEqual([{ jsonrpc: '2.0', id: 1, result: text('done') }]);
  });

  test('shows every message to code that wraps `onmessage` and `send` after connecting', async () => {
    const { transport, ...streams } = pipes();
    await new McpServer(INFO).connect(transport);
    const [onmessage, send] = [vi.spyOn(transport as any, 'onmessage'), vi.spyOn(transport, 'send')];
    const { heard, write } = rawOn(streams);
    write({ id: 1, ...INITIALIZE });
    await vi.waitFor(() => expect(heard).toHaveLength(1));
    expect(onmessage.mock.calls).toEqual([[{ jsonrpc: '2.0', id: 1, ...INITIALIZE }]]);
    expect(send.mock.calls[0][0]).toEqual(heard[0]);
  });

  test('keeps what was logged before the handshake, and gives the failures of callbacks to onerror', async () => {
    const server = new Server(INFO, { capabilities: { logging: {} } });
    const errors: string[] = [];
    server.onerror = ({ message }) => errors.push(message);
    server.oninitialized = () => Promise.reject(new Error('in oninitialized'));
    server.onclose = () => Promise.reject(new Error('in onclose'));
    const streams = pipes();
    await server.connect(streams.transport);
    await server.sendLoggingMessage({ level: 'info', data: 'early' });
    const { heard, write } = rawOn(streams);
    write({ id: 1, ...INITIALIZE });
    write({ method: 'notifications/initialized' });
    await vi.waitFor(() => expect(heard[1]?.params.data).toBe('early'));
    await server.close();
    await vi.waitFor(() => expect(errors).toEqual(['in oninitialized', 'in onclose']));
    await expect(server.ping()).rejects.toThrow('Not connected');
  });
});

test("a transport's facts reach the handler, and it learns which call each message belongs to", async () => {
  const server = new McpServer(INFO, { capabilities: { logging: {} } });
  server.tool('who', async ({ authInfo, sendNotification }) => {
    await sendNotification({ method: 'notifications/message', params: { level: 'info', data: 1 } });
    return text(authInfo?.clientId);
  });
  const [near, far] = InMemoryTransport.createLinkedPair();
  const send = vi.spyOn(far, 'send');
  const authInfo = { token: 't', clientId: 'ada', scopes: [] };
  await near.send({ jsonrpc: '2.0', id: 7, method: 'tools/call', params: { name: 'who' } }, { authInfo });
  await server.connect(far);
  await vi.waitFor(() => expect(send).toHaveBeenCalledTimes(2));
  expect(send.mock.calls).toMatchObject([
    [{ method: 'notifications/message' }, { relatedRequestId: 7 }],
    [{ id: 7, result: text('ada') }, { relatedRequestId: 7 }],
  ]);
  await near.close();
  expect(server.isConnected()).toBe(false);
});

test('a tool that must run as a task is waited for on behalf of a client without a handshake', async () => {
  const server = new McpServer(INFO, { taskStore: new InMemoryTaskStore() });
  server.experimental.tasks.registerToolTask(
    'job',
    {},
    {
      async createTask({ taskStore, sendRequest }) {
        const task = await taskStore.createTask({ ttl: 60_000 });
        const question = { method: 'elicitation/create', params: { message: 'Name?', requestedSchema: FORM } };
        sendRequest(question, types.ElicitResultSchema, { relatedTask: { taskId: task.taskId } }).then(({ content }) =>
          taskStore.storeTaskResult(task.taskId, 'completed', text(content?.name)),
        );
        return { task };
      },
    },
  );
  const client = await overStdio(server, MODERN, {
    elicitForm: () => ({ action: 'accept', content: { name: 'Ada' } }),
  });
  expect(await say(client, 'job')).toBe('Ada');
});

test('a session of the task store sees only its own tasks, and an ended task stays as it is', async () => {
  const store = new InMemoryTaskStore();
  const { taskId } = await store.createTask({}, 1, { method: 'tools/call' }, 'mine');
  expect(await store.getTask(taskId, 'other')).toBeNull();
  expect((await store.listTasks(undefined, 'other')).tasks).toEqual([]);
  await store.updateTaskStatus(taskId, 'cancelled', undefined, 'mine');
  await expect(store.storeTaskResult(taskId, 'completed', {}, 'mine')).rejects.toThrow('cancelled already');
});

test.each([
  ['a://{user-id}/x', 'a://b%2Fc/x', { 'user-id': 'b%2Fc' }],
  ['a://b{?page-size}', 'a://b?page-size=2', { 'page-size': '2' }],
  ['a://b%20c/{id}', 'a://b%20c/1', { id: '1' }],
  ['a://b{?q,limit}', 'a://b?q=1', null],
])('the template %s matches %s as %j', (template, uri, variables) => {
  expect(new UriTemplate(template).match(uri)).toEqual(variables);
});

test('mistakes, and what is not implemented, throw by name', () => {
  const server = new McpServer(INFO);
  server.tool('once', () => text(''));
  expect(() => server.tool('once', () => text(''))).toThrow('Tool once is already registered');
  expect(() => server.registerTool('json', { inputSchema: FORM as any }, () => text(''))).toThrow('A schema of json');
  expect(() => server.server.experimental).toThrow('does not implement Server.experimental');
  expect(() => new UriTemplate('a://{b')).toThrow('unmatched brace');
});

// The options and checks by which a server of the SDK protects itself.
import { InMemoryTaskStore } from 'mcp-keel/sdk/experimental/tasks';
import { completable } from 'mcp-keel/sdk/server/completable.js';
import { McpServer, ResourceTemplate } from 'mcp-keel/sdk/server/mcp.js';
import { StdioServerTransport } from 'mcp-keel/sdk/server/stdio.js';
import { StreamableHTTPServerTransport } from 'mcp-keel/sdk/server/streamableHttp.js';
import * as v2 from 'mcp-keel/sdk/v2';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import {
  clientOf,
  ERAS,
  FORM,
  HANDSHAKE,
  INFO,
  INITIALIZE,
  listen,
  MODERN,
  overStdio,
  pipes,
  postOf,
  rawOn,
  say,
  terms,
  text,
} from './support.ts';

/** A client that checks nothing, and answers each question with `answer`, if there is one. */
function rawClient(streams, answer?) {
  const { heard, write } = rawOn(streams);
  const answered = new Set();
  streams.input.on('data', () => {
    for (const { id, method } of answer ? heard : []) {
      if (!method || id === undefined || answered.has(id)) continue;
      answered.add(id);
      write({ id, result: answer });
    }
  });
  let lastId = 100;
  const ask = (method, params?) => {
    const id = ++lastId;
    write({ id, method, params });
    return vi.waitUntil(() => heard.find((each) => each.id === id && !each.method), { interval: 2, timeout: 5000 });
  };
  return { ask, heard, write };
}

async function opened(server, answer?, protocolVersion = HANDSHAKE) {
  const streams = pipes();
  await server.connect(streams.transport);
  const client = rawClient(streams, answer);
  const capabilities = { elicitation: {}, roots: {}, sampling: {} };
  const { result } = await client.ask('initialize', { protocolVersion, capabilities, clientInfo: INFO });
  client.write({ method: 'notifications/initialized' });
  await client.ask('ping');
  return { ...client, revision: result.protocolVersion };
}

describe.each([
  ['zod 4', z],
  ['zod 3', z3 as any],
])('with %s', (_, zod) => {
  test.each([
    ['a field', (field) => field, (word) => word],
    ['an optional list', (field) => zod.array(field).optional(), (word) => [word]],
    ['a union in a record', (field) => zod.record(zod.string(), zod.union([field, zod.null()])), (a) => ({ a })],
    ['a lazy schema', (field) => zod.lazy(() => field), (word) => word],
  ])('an asynchronous refinement of %s runs once, and its rejection is a result', async (_, wrap, argument) => {
    const check = vi.fn(async (word) => word === 'fine' || Promise.reject(new Error('The database is down')));
    const server = new McpServer(INFO);
    server.tool('check', { word: wrap(zod.string().refine(check)) }, () => text('ran'));
    const client = await overStdio(server);
    expect(await say(client, 'check', { word: argument('fine') })).toBe('ran');
    expect(await say(client, 'check', { word: argument('other') })).toBe('The database is down');
    expect(check).toHaveBeenCalledTimes(2);
  });
});

describe('the answers of a client', () => {
  const formOf = (format) => ({
    message: '?',
    requestedSchema: { type: 'object', properties: { a: { type: 'string', format } } },
  });
  const accepting = (a) => ({ action: 'accept', content: { a } });

  test.each([
    ['email', 'ada.l+x@mail.example.org', ['ada', 'a@b', 'a..b@c.org', 'a@b.org\nBcc: c@d.org']],
    ['date', '2024-02-29', ['2023-02-29', '2024-13-01', 'today']],
    ['date-time', '2024-02-29T23:59:00.5+01:00', ['2024-02-29', '2024-02-29T24:00:00Z', '2024-02-29T10:00:00']],
    ['uri', 'urn:isbn:1', ['/path', 'https://example.org/a b']],
  ])('are checked for the format %s', async (format, good, bad) => {
    const fill = async (value) => {
      const { server } = new McpServer(INFO);
      await opened(server, accepting(value));
      return server.elicitInput(formOf(format) as any);
    };
    expect(await fill(good)).toEqual(accepting(good));
    for (const value of bad) await expect(fill(value)).rejects.toThrow('does not match requested schema');
  });

  test.each(ERAS)("go through the server's own jsonSchemaValidator in %s", async (era) => {
    const getValidator = vi.fn(() => ({ name }: any) => ({ valid: name !== 'root', errorMessage: 'it is reserved' }));
    const server = new McpServer(INFO, { jsonSchemaValidator: { getValidator } });
    server.tool('ask', async () =>
      text((await server.server.elicitInput({ message: '?', requestedSchema: FORM })).action),
    );
    const client = await overStdio(server, era, {
      elicitForm: () => ({ action: 'accept', content: { name: 'root' } }),
    });
    expect(await say(client, 'ask')).toMatch(/it is reserved$/);
    expect(getValidator).toHaveBeenCalledWith(FORM);
  });

  test.each([
    [(server) => server.elicitInput(formOf(undefined)), { action: 'yes' }, 'action must be'],
    [(server) => server.elicitInput(formOf(undefined)), { action: 'accept', content: { b: {} } }, 'the field "b"'],
    [(server) => server.listRoots(), { roots: 5 }, 'roots must be a list'],
    [(server) => server.listRoots(), { roots: [{ uri: 'https://example.org' }] }, 'does not start with file://'],
    [(server) => server.createMessage({ messages: [], maxTokens: 1 }), {}, 'it needs a role'],
  ])('are refused if malformed (%#)', async (ask, answer, fault) => {
    const { server } = new McpServer(INFO);
    await opened(server, answer);
    await expect(ask(server)).rejects.toThrow(fault);
  });
});

test('a handler that is promised strings gets no other params', async () => {
  const server = new McpServer(INFO);
  const reached = vi.fn((): any => []);
  server.prompt('p', { a: completable(z.any(), reached) }, reached);
  const { ask } = await opened(server);
  const ref = { type: 'ref/prompt', name: 'p' };
  for (const [method, params, member] of [
    ['completion/complete', { ref, argument: { name: 'a', value: {} } }, 'value'],
    ['completion/complete', { ref, argument: { name: 'a', value: '' }, context: { arguments: { b: [] } } }, 'context'],
    ['prompts/get', { name: 'p', arguments: { a: {} } }, 'arguments'],
    ['prompts/list', { cursor: {} }, 'cursor'],
  ] as const) {
    expect((await ask(method, params)).error).toMatchObject({ code: -32602, message: expect.stringContaining(member) });
  }
  expect(reached).not.toHaveBeenCalled();
});

test.each([Number.NaN, '1mb', -1] as any[])('the limit %s is refused by name', (limit) => {
  const make = () => new v2.McpServer(INFO);
  const body = { maxRequestBodySize: limit };
  expect(() => new StreamableHTTPServerTransport(body)).toThrow('maxRequestBodySize');
  expect(() => v2.createMcpHandler(make, body)).toThrow('maxRequestBodySize');
  expect(() => v2.toNodeHandler(v2.createMcpHandler(make), body)).toThrow('maxRequestBodySize');
  expect(() => v2.createMcpHandler(make, { maxSubscriptions: limit })).toThrow('maxSubscriptions');
  expect(() => new McpServer(INFO, { maxToolInputElements: limit })).toThrow('maxToolInputElements');
  expect(() => new StdioServerTransport(undefined, undefined, { maxBufferSize: limit })).toThrow('maxBufferSize');
});

test.each([
  [200, 10_000],
  [10_000, 200],
])('of the body limits %i and %i, the smaller holds', async (inner, outer) => {
  const handler = v2.createMcpHandler(() => new v2.McpServer(INFO), { maxRequestBodySize: inner });
  const url = await listen(v2.toNodeHandler(handler, { maxRequestBodySize: outer }));
  const status = async (size) => (await fetch(url, postOf({ method: 'ping', params: { a: 'x'.repeat(size) } }))).status;
  expect([await status(1), await status(999)]).toEqual([200, 413]);
});

test('scopeChallenge throws when it is set after the registration', () => {
  const tool: any = new v2.McpServer(INFO).registerTool('secret', {}, () => text(''));
  tool.disable();
  expect(() => tool.update({ enabled: true, scopeChallenge: () => {} })).toThrow('scopeChallenge');
  expect(() => Object.assign(tool, { scopeChallenge: () => {} })).toThrow('scopeChallenge');
  tool.update({ scopeChallenge: null });
  expect(tool.enabled).toBe(false);
});

describe('supportedProtocolVersions', () => {
  const options = { supportedProtocolVersions: ['2025-06-18'] };

  test('decides the handshake, and must name a revision', async () => {
    expect((await opened(new v2.McpServer(INFO, options), undefined, '2024-11-05')).revision).toBe('2025-06-18');
    await expect(opened(new v2.McpServer(INFO, { supportedProtocolVersions: ['1'] }))).rejects.toThrow('needs one of');
  });

  test('is checked on HTTP, where createMcpHandler adds the revision without a handshake', async () => {
    const transport = new StreamableHTTPServerTransport(options);
    await new v2.McpServer(INFO).connect(transport);
    const plain = await listen((request, response) => transport.handleRequest(request, response));
    const entry = await listen(v2.toNodeHandler(v2.createMcpHandler(() => new v2.McpServer(INFO, options))));
    for (const url of [plain, entry]) {
      const status = async (id) =>
        (await fetch(url, postOf({ method: 'ping' }, { 'mcp-protocol-version': id }))).status;
      expect([await status('2025-06-18'), await status('2025-03-26')]).toEqual([200, 400]);
    }
    expect((await clientOf({ url: entry })).negotiation.revision).toBe(MODERN);
    expect((await clientOf({ url: plain })).negotiation.revision).toBe('2025-06-18');
  });
});

describe('the serving entries of v2', () => {
  const make = () => new v2.McpServer(INFO, { capabilities: { tools: {} } });

  test.each(['stdio', 'HTTP'])('keep to maxSubscriptions on %s, and free the place of one that ends', async (kind) => {
    const { transport, input, output } = pipes();
    const options = { maxSubscriptions: 1 };
    if (kind === 'stdio') v2.serveStdio(make, { ...options, transport });
    const url = kind === 'HTTP' && (await listen(v2.toNodeHandler(v2.createMcpHandler(make, options))));
    const client = await clientOf(url ? { url } : { input, output }, MODERN);
    const subscribe = () => client.listen({ toolsListChanged: true }, () => {});
    const first = await subscribe();
    await expect(subscribe()).rejects.toThrow('Subscription limit reached');
    first.close();
    await vi.waitFor(subscribe, 5000);
  });

  test("with legacy: 'reject' refuse a handshake after the first request too", async () => {
    const streams = pipes();
    v2.serveStdio(make, { legacy: 'reject', transport: streams.transport });
    const { ask } = rawClient(streams);
    expect((await ask('tools/list', { _meta: terms() })).result.tools).toEqual([]);
    expect((await ask(INITIALIZE.method, INITIALIZE.params)).error.code).toBe(-32022);
    expect((await ask('tools/list')).error.code).toBe(-32602);
  });
});

test.each([
  [{}, { roots: [] }, 8, 'after 8 rounds'],
  [{ maxRounds: 2 }, { roots: [] }, 2, 'after 2 rounds'],
  [{ roundTimeoutMs: 5 }, undefined, 1, 'timed out'],
  [{ legacyShim: false }, { roots: [] }, 0, 'legacyShim'],
])('inputRequired %j bounds a handler that never stops asking', async (inputRequired, answer, asked, cause) => {
  const server = new v2.McpServer(INFO, { inputRequired });
  server.registerTool('ask', {}, () => ({
    resultType: 'input_required',
    inputRequests: { a: { method: 'roots/list' } },
  }));
  const { ask, heard } = await opened(server, answer);
  const { result, error } = await ask('tools/call', { name: 'ask' });
  expect(error?.message ?? (result.isError && result.content[0].text)).toContain(cause);
  expect(heard.filter(({ method }) => method === 'roots/list')).toHaveLength(asked);
});

test('maxTaskQueueSize bounds the questions that wait for the client', async () => {
  const taskStore = new InMemoryTaskStore();
  const { server } = new McpServer(INFO, { taskStore, maxTaskQueueSize: 1 });
  const { write } = await opened(server, { roots: [] });
  const { taskId } = await taskStore.createTask({}, 1, { method: 'tools/call' });
  const ask = () => server.listRoots(undefined, { relatedTask: { taskId } });
  const first = ask();
  await expect(ask()).rejects.toThrow('maxTaskQueueSize');
  write({ id: 'result', method: 'tasks/result', params: { taskId } });
  expect([await first, await ask()]).toEqual([{ roots: [] }, { roots: [] }]);
  await server.close();
});

test('closing a stateless transport ends the responses in flight', async () => {
  const server = new McpServer(INFO);
  server.tool('stuck', () => new Promise(() => setImmediate(() => server.close())));
  const transport = new StreamableHTTPServerTransport();
  await server.connect(transport);
  const url = await listen((request, response) => transport.handleRequest(request, response));
  const response = await fetch(url, postOf({ method: 'tools/call', params: { name: 'stuck' } }));
  expect(await response.text()).toContain('The server was closed');
});

test('a variable takes a query with it, and a null schema counts as none', async () => {
  const server = new McpServer(INFO);
  server.registerTool('plain', { inputSchema: null, outputSchema: null } as any, () => text('ran'));
  server.resource('page', new ResourceTemplate('wiki://pages/{name}', { list: undefined }), (uri, { name }) => ({
    contents: [{ uri: uri.href, text: `${name}` }],
  }));
  const client = await overStdio(server);
  expect(await say(client, 'plain')).toBe('ran');
  expect((await client.readResource({ uri: 'wiki://pages/a%3F?v=2#top' })).contents[0].text).toBe('a%3F?v=2#top');
});

test.each([
  ['f://{name}.{ext}', 'f://a.b.c', { name: 'a.b', ext: 'c' }],
  ['f://{name}{.ext}', 'f://a.b.c', { name: 'a.b', ext: 'c' }],
  ['f://{a}-{b}-{c}', 'f://1-2-3-4', { a: '1-2', b: '3', c: '4' }],
  ['f://{+folder}/{+file}', 'f://a/b/c', { folder: 'a/b', file: 'c' }],
  ['f://{owner}/{+path}', 'f://a/b/c', { owner: 'a', path: 'b/c' }],
  ['f://{a}.{+b}', 'f://1.2.3/4.5', { a: '1.2', b: '3/4.5' }],
])('%s gives the earlier variable as much of %s as it can take', (template, uri, values) => {
  expect(new ResourceTemplate(template, { list: undefined }).uriTemplate.match(uri)).toEqual(values);
});

test.each([
  ['f://users{/id}', 'f://users/'],
  ['f://users{?id}', 'f://users?id='],
])('%s does not match %s, whose variable is empty', (template, uri) => {
  expect(new ResourceTemplate(template, { list: undefined }).uriTemplate.match(uri)).toBeNull();
});

test('an override of a private method that would never be called throws by name', () => {
  class Guarded extends McpServer {
    executeToolHandler() {}
  }
  expect(() => new Guarded(INFO).connect(v2.InMemoryTransport.createLinkedPair()[0])).toThrow('executeToolHandler');
});

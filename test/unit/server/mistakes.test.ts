// A programmer's mistakes are named when they are made, and never reach the peer as more than a reference.
import { Client, isMcpError, McpError, Server, toolFailure } from 'mcp-keel';
import { Server as CoreServer } from 'mcp-keel/core';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import {
  CLIENT_INFO,
  failure,
  LEGACY,
  MODERN,
  newServer,
  pair,
  SERVER_INFO,
  say,
  takeReports,
} from '../../support/harness.ts';
import { rawClient } from '../../support/raw-peer.ts';

const ok = () => 'ok';

describe('at registration', () => {
  const tool = (definition: object) => (server: any) => server.tool({ name: 'b', ...definition }, ok);
  const header = (type: string, name: string) => ({
    inputSchema: { type: 'object', properties: { a: { type, 'x-mcp-header': name } } },
  });

  it.each<[string, (server: any) => unknown, RegExp]>([
    ['a second tool of one name', tool({ name: 'a' }), /"a".*already/],
    ['a tool with no name', tool({ name: '' }), /name/],
    [
      'a dangling $ref',
      tool({ inputSchema: { properties: { a: { $ref: '#/$defs/gone' } } } }),
      /inputSchema.*"b".*gone/,
    ],
    [
      'an unknown dialect',
      tool({ outputSchema: { $schema: 'https://schemas.invalid/a' } }),
      /outputSchema.*schemas\.invalid/,
    ],
    ['an invalid pattern', tool({ inputSchema: { properties: { a: { pattern: '(' } } } }), /pattern/],
    ['arguments that are no object', tool({ inputSchema: z.string() }), /object/],
    ['a schema that cannot be listed', tool({ inputSchema: z.object({ at: z.date() }) }), /inputSchema/],
    ['a Zod shape in place of a schema', tool({ inputSchema: { text: z.string() } }), /inputSchema/],
    [
      'Zod schemas as properties',
      tool({ inputSchema: { type: 'object', properties: { text: z.string() } } }),
      /inputSchema/,
    ],
    ['a header for a number', tool(header('number', 'A')), /x-mcp-header/],
    ['a header name that is none', tool(header('string', 'A B')), /x-mcp-header/],
    [
      'two headers whose names differ only in case',
      tool({
        inputSchema: {
          properties: { a: { type: 'string', 'x-mcp-header': 'Zone' }, b: { type: 'string', 'x-mcp-header': 'ZONE' } },
        },
      }),
      /x-mcp-header.*unique/,
    ],
    ['a tool with no handler', (server) => server.tool({ name: 'b' }), /handler/],
    ['a prompt with no handler', (server) => server.prompt({ name: 'b' }), /handler/],
    ['a resource with no handler', (server) => server.resource({ uri: 'a://b', name: 'b' }, 'text'), /handler/],
    ['a method with no handler', (server) => server.handle('a'), /handler/],
    ['a resource with no name', (server) => server.resource({ uri: 'a://b' }, ok), /name/],
    ['a broken template', (server) => server.resourceTemplate({ uriTemplate: 'a://{b', name: 'b' }, ok), /a:\/\/\{b/],
    [
      'two arguments of one name',
      (server) => server.prompt({ name: 'b', arguments: [{ name: 'a' }, { name: 'a' }] }, ok),
      /argument/,
    ],
  ])('%s throws, and changes nothing', (_, register, message) => {
    const server = newServer();
    server.tool({ name: 'a' }, ok);
    expect(() => register(server)).toThrow(message);
    expect(Object.keys(server.capabilities)).toEqual(['tools']);
    expect(rawClient(server, LEGACY).request(1, 'tools/list')[0].result.tools).toHaveLength(1);
  });

  it('a JSON Schema that nothing would check throws, unless that is what was asked for', async () => {
    const definition = { name: 'a', inputSchema: { type: 'object', required: ['a'] } };
    expect(() => new CoreServer(SERVER_INFO).tool(definition, ok)).toThrow(/validator/);
    const server = new CoreServer(SERVER_INFO, { validator: false });
    server.tool(definition, ok);
    expect(await say(await pair(server, MODERN), 'a')).toBe('ok');
  });

  it('a definition is copied, and a removed name is free again', async () => {
    const server = newServer();
    const first = server.tool({ name: 'a' }, ok);
    first.remove();
    const definition = { name: 'a', description: 'Before' };
    server.tool(definition, () => 'second');
    definition.description = 'After';
    first.remove();
    const client = await pair(server, MODERN);
    expect([(await client.listTools()).tools[0]!.description, await say(client, 'a')]).toEqual(['Before', 'second']);
  });
});

it.each([
  [{ limits: { maxMesageBytes: 1 } }, /maxMesageBytes/],
  [{ limits: { maxDepth: Number.NaN } }, /maxDepth/],
  [{ limits: { requestTimeout: '5' } }, /requestTimeout/],
  [{ revisions: ['2025-01-01'] }, /2025-01-01/],
  [{ revisions: [] }, /revisions/],
])('the options %j throw', (options: any, message) => {
  expect(() => new Server(SERVER_INFO, options)).toThrow(message);
  expect(() => new Client(CLIENT_INFO, options)).toThrow(message);
});

it('a weak key throws, and is not repeated', () => {
  expect(() => newServer({ stateKeys: ['hunter2'] })).toThrow(/^(?!.*hunter2).*stateKeys/);
});

describe('in a handler', () => {
  it.each(
    [
      42,
      [],
      { text: 'a' },
      { content: 'a' },
      { content: [{ type: 'text' }] },
      { content: [{ type: 'image', data: 'AA==' }] },
    ].map((value) => [value]),
  )('a tool that returns %j fails, and is reported', async (value) => {
    const server = newServer();
    server.tool({ name: 'a' }, () => value as any);
    expect(toolFailure(await (await pair(server, MODERN)).callTool({ name: 'a' }))).toMatchObject({
      code: 'internal',
      fault: true,
    });
    expect(takeReports()).toMatchObject([{ error: { name: 'TypeError' } }]);
  });

  it('any other exception is -32603 with a reference, whatever code it has', async () => {
    const error = Object.assign(new Error('hunter2'), { code: -32602, data: 'hunter2' });
    const server = newServer();
    server.prompt({ name: 'a' }, () => Promise.reject(error));
    const answer = await failure((await pair(server, MODERN)).getPrompt({ name: 'a' }));
    const [report] = takeReports();
    expect(report).toMatchObject({ error, method: 'prompts/get' });
    expect(answer).toMatchObject({
      kind: 'protocol',
      code: -32603,
      message: expect.stringContaining(report.reference),
    });
    expect(answer.message + JSON.stringify(answer)).not.toContain('hunter2');
  });

  it('with no onError, the detail goes to the console as text that forges no line', async () => {
    const printed = vi.spyOn(console, 'error').mockImplementation(() => {});
    onTestFinished(() => printed.mockRestore());
    const server = new Server(SERVER_INFO);
    server.tool({ name: 'a' }, () => Promise.reject(new Error('Bad\nforged \x1b[2J')));
    await say(await pair(server, MODERN), 'a');
    expect(printed.mock.calls).toEqual([[expect.stringContaining('Bad\\nforged \\u001b[2J')]]);
  });
});

it('errors are recognised across copies of the engine', async () => {
  vi.resetModules();
  const copy = await import('mcp-keel/core');
  expect(copy.McpError).not.toBe(McpError);
  expect([new copy.McpError('timeout', 'unknown', 'a'), new Error('a'), null].map(isMcpError)).toEqual([
    true,
    false,
    false,
  ]);
  const server = newServer();
  server.tool({ name: 'tool' }, () => Promise.reject(new copy.ToolError('No', { code: 'denied' })));
  server.tool({ name: 'rpc' }, () => Promise.reject(new copy.RpcError(4001, 'No')));
  const client = await pair(server, MODERN);
  expect(toolFailure(await client.callTool({ name: 'tool' }))).toMatchObject({ code: 'denied' });
  expect(await failure(client.callTool({ name: 'rpc' }))).toMatchObject({ code: 4001 });
});

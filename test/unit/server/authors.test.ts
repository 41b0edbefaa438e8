// What authors of tools, prompts and resources rely on beyond the protocol.
import { Server, toolFailure } from 'mcp-keel';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import {
  ERAS,
  failure,
  MODERN,
  namesOf,
  newServer,
  pair,
  SERVER_INFO,
  say,
  takeReports,
  textOf,
} from '../../support/harness.ts';
import { rawClient } from '../../support/raw-peer.ts';

const crashes = {
  sync: () => {
    throw new Error('disk /dev/sda1 is full');
  },
  async: () => Promise.reject(new Error('disk /dev/sda1 is full')),
};

describe.each(Object.entries(crashes))('an exception of a %s tool', (_, crash) => {
  it('passes through middleware, and is masked after that', async () => {
    const server = newServer();
    const seen: string[] = [];
    server.use(async (_call, next) => {
      try {
        return await next();
      } catch (error: any) {
        seen.push(error.message);
        throw error;
      }
    });
    server.tool({ name: 'crash' }, crash);
    const result = await (await pair(server, MODERN)).callTool({ name: 'crash' });
    expect([seen, toolFailure(result)?.code]).toEqual([['disk /dev/sda1 is full'], 'internal']);
    expect(textOf(result)).not.toContain('sda1');
    expect(takeReports()).toHaveLength(1);
  });

  it('is shown as describeError words it, and is still reported', async () => {
    const server = newServer({ describeError: (error: any) => error.message.split(' ')[0] });
    server.tool({ name: 'crash' }, crash);
    expect(await say(await pair(server, MODERN), 'crash')).toBe('disk');
    expect(takeReports()).toHaveLength(1);
  });

  it('stays masked if describeError fails', async () => {
    const server = newServer({ describeError: crashes.sync });
    server.tool({ name: 'crash' }, crash);
    expect(await say(await pair(server, MODERN), 'crash')).not.toContain('sda1');
    expect(takeReports()).toHaveLength(2);
  });
});

it.each([
  ['without the capability', {}, 'text'],
  ['that JSON cannot hold', { capabilities: { logging: {} } }, 5n],
])('a log line %s is reported, and the tool goes on', async (_, options, data) => {
  const server = newServer(options);
  server.tool({ name: 'work' }, (_args, call) => call.log('error', data) ?? 'done');
  expect(await say(await pair(server, '2025-11-25'), 'work')).toBe('done');
  expect(takeReports()).toHaveLength(1);
});

it('no log goes to a request that asked for none, by either way of sending it', () => {
  const server = newServer({ capabilities: { logging: {} } });
  server.tool({ name: 'work' }, (_, call) => {
    call.log('error', 'one');
    call.notify('notifications/message', { level: 'error', data: 'two' });
  });
  expect(rawClient(server, MODERN).request(1, 'tools/call', { name: 'work' })).toMatchObject([{ id: 1 }]);
});

describe.each(ERAS)('in %s', (revision) => {
  it('a template lists its resources after the fixed ones, across pages', async () => {
    const server = newServer({ pageSize: 2 });
    server.resource({ uri: 'note://index', name: 'index' }, () => 'all');
    const list = async (call) => ['a', 'b', call.caller.id].map((name) => ({ uri: `note://${name}`, name }));
    server.resourceTemplate({ uriTemplate: 'note://{name}', name: 'note' }, ({ name }) => name, { list });
    const hidden = { list, visible: () => false };
    server.resourceTemplate({ uriTemplate: 'secret://{name}', name: 'secret' }, ({ name }) => name, hidden);
    const client = await pair(server, revision, {}, { caller: { id: 'ada' } });
    expect(namesOf((await client.listResources()).resources)).toEqual(['index', 'a', 'ada', 'b']);
  });

  it('a template lists nothing to a caller who lacks its scopes, and reports what nothing serves', async () => {
    const server = newServer();
    const list = () => ['ada', 'a/b'].map((name) => ({ uri: `pay://${name}`, name }));
    server.resourceTemplate({ uriTemplate: 'pay://{name}', name: 'pay' }, () => '', { list, scopes: ['hr'] });
    const listedFor = async (scopes: string[]) =>
      namesOf((await (await pair(server, revision, {}, { caller: { id: 'bo', scopes } })).listResources()).resources);
    expect([await listedFor([]), await listedFor(['hr'])]).toEqual([[], ['ada']]);
    expect(takeReports()[0].error.message).toContain('pay://a/b');
  });

  it('a prompt lists and checks its arguments by a schema', async () => {
    const server = newServer();
    const inputSchema = z.object({ tone: z.enum(['warm', 'dry']).describe('The tone'), to: z.string().optional() });
    server.prompt({ name: 'reply', inputSchema }, ({ tone }) => `Be ${tone}`);
    const client = await pair(server, revision);
    const [listed] = (await client.listPrompts()).prompts;
    expect(listed).toEqual({
      name: 'reply',
      arguments: [
        { name: 'tone', description: 'The tone', required: true },
        { name: 'to', required: false },
      ],
    });
    const { messages } = await client.getPrompt({ name: 'reply', arguments: { tone: 'dry' } });
    expect(messages[0]?.content).toMatchObject({ text: 'Be dry' });
    const error = await failure(client.getPrompt({ name: 'reply', arguments: { tone: 'loud' } }));
    expect([error.code, error.message]).toEqual([-32602, expect.stringContaining('tone')]);
  });

  it('a tool without arguments lists empty properties', async () => {
    const server = newServer();
    server.tool({ name: 'now' }, () => 'noon');
    const { tools } = await (await pair(server, revision)).listTools();
    expect(tools[0]?.inputSchema).toEqual({ type: 'object', properties: {} });
  });
});

describe('an output schema holds for what goes on the wire', () => {
  class Total {
    get sum() {
      return 5;
    }
  }
  const object = (properties: object) => ({ type: 'object', properties, required: Object.keys(properties) }) as any;
  const resultOf = async (outputSchema, structuredContent) => {
    const server = newServer();
    server.tool({ name: 'give', outputSchema }, () => ({ structuredContent }));
    return (await pair(server, MODERN)).callTool({ name: 'give' });
  };

  it.each([
    ['a Date, which is no object there', object({ at: { type: 'object' } }), { at: new Date(0) }],
    ['undefined, which is absent', object({ id: {} }), { id: undefined }],
    ['a getter on a prototype, which is absent', object({ sum: { type: 'number' } }), new Total()],
    ['NaN, which is null', object({ sum: { type: 'number' } }), { sum: Number.NaN }],
    ['a hole, which is null', object({ ids: { items: { type: 'number' } } }), { ids: new Array(1) }],
    ['toJSON, for Zod too', z.object({ at: z.any().refine(Boolean).meta({ type: 'object' }) }), { at: new Date(0) }],
  ])('%s', async (_, schema, value) => {
    expect(toolFailure(await resultOf(schema, value))?.code).toBe('internal');
    expect(takeReports()[0].error.message).toContain('outputSchema');
  });

  it('a Date passes as the string that it becomes', async () => {
    const result = await resultOf(object({ at: { type: 'string' } }), { at: new Date(0) });
    expect(result.structuredContent).toEqual({ at: '1970-01-01T00:00:00.000Z' });
  });
});

describe('a key that would be dropped throws at registration', () => {
  const schema = { type: 'object', properties: {} };
  const add = (definition: object, settings?: object) =>
    new Server(SERVER_INFO).tool({ name: 'a', ...definition }, () => '', settings);

  it.each([
    [{ parameters: schema }, 'inputSchema'],
    [{ input_schema: schema }, 'inputSchema'],
    [{ fields: { id: z.string() } }, 'inputSchema'],
    [{ anything: schema }, 'inputSchema'],
    [{ scopes: ['admin'] }, 'settings'],
    [{ visible: () => false }, 'settings'],
  ])('in a definition: %o', (definition, advice) => expect(() => add(definition)).toThrow(advice));

  it.each([{ scope: ['admin'] }, { scopes: 'admin' }, { visible: false }, { cache: {} }])(
    'in settings: %o',
    (settings) => expect(() => add({}, settings)).toThrow(Object.keys(settings)[0]),
  );

  it('but fields of the wire, and settings with a slash, pass', async () => {
    const server = newServer();
    const later = { execution: { taskSupport: 'forbidden' }, _meta: { ui: schema }, category: 'files' };
    server.tool({ name: 'a', ...later }, (_, call) => `${call.settings?.['acme/cost']}`, { 'acme/cost': 3 });
    const client = await pair(server, MODERN);
    expect([(await client.listTools()).tools[0], await say(client, 'a')]).toMatchObject([later, '3']);
  });
});

it('a schema whose checks would be lost throws at registration', () => {
  const server = newServer();
  const holding = (items: object) => ({ type: 'object', properties: { tags: { type: 'array', items } } }) as const;
  const add = (items: object) => server.tool({ name: 'tag', inputSchema: holding(items) }, () => '');
  expect(() => add(z.string().min(3))).toThrow('Standard Schema');
  expect(() => add(Object.defineProperty({ type: 'number' }, '~refine', { value: [] }))).toThrow('Refine');
  expect(() => server.prompt({ name: 'ask', inputSchema: z.string() }, () => '')).toThrow('plain object schema');
  expect(add(z.toJSONSchema(z.string().min(3)))).toHaveProperty('remove');
});

it('a format refuses by throwing too, and one that is no check throws at once', async () => {
  const server = newServer({ formats: { date: (text) => new Date(text).toISOString().startsWith(text) } });
  server.tool({ name: 'on', inputSchema: { properties: { day: { format: 'date' } } } }, () => 'fine');
  const client = await pair(server, MODERN);
  expect(await say(client, 'on', { day: '2030-01-02' })).toBe('fine');
  expect(await say(client, 'on', { day: 'soon' })).toMatch(/day: .*date/);
  expect(() => newServer({ formats: { date: { validate: () => true } as any } })).toThrow('formats.date');
});

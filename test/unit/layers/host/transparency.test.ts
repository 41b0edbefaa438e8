// What works directly works through a host: numbers, loose schemas, odd names, images and links.
import { Server } from 'mcp-keel';
import { exactNumbers, parseExact, stringifyExact } from 'mcp-keel/extend';
import { createBridge, createGateway } from 'mcp-keel/host';
import { describe, expect, it } from 'vitest';
import { clientOf, INFO, NEW, namesOf, OLD, of, started, textOf } from './support.ts';

/** It checks nothing, and gives back the arguments that it got. */
function lenient(...tools: object[]) {
  const server = new Server(INFO, { numbers: exactNumbers });
  server.handle('tools/list', () => ({ tools: tools.map((tool) => ({ inputSchema: { type: 'object' }, ...tool })) }));
  server.handle('tools/call', (params) => ({
    content: [{ type: 'text', text: params.name }],
    structuredContent: params.arguments,
  }));
  return server;
}

it.each([OLD, NEW])('every digit survives a gateway, its audit and a bridge (%s)', async (revision) => {
  const json = '{"id":1784000000123456789,"price":0.1234567890123456789012,"far":1e400,"text":"9007199254740993"}';
  const target = lenient({ name: 'echo', inputSchema: { type: 'object', properties: { id: { type: 'integer' } } } });
  const { host, records } = await started({ servers: { s: { target, prefix: '' } }, auditValues: true });
  await using bridge = await createBridge(target);
  for (const front of [createGateway(host), bridge.server]) {
    const client = await clientOf(front, revision, { numbers: exactNumbers });
    const { structuredContent } = await client.callTool({ name: 'echo', arguments: parseExact(json) as any });
    expect(stringifyExact(structuredContent)).toBe(json);
  }
  expect(stringifyExact(records[0]!.arguments)).toBe(json);
});

describe('arguments', () => {
  const properties = {
    format: { type: 'string', default: 'png' },
    name: { type: 'string', default: null },
    count: { type: 'integer' },
  };
  const target = lenient({ name: 'shot', inputSchema: { type: 'object', properties, required: ['format', 'count'] } });

  it.each([
    [{ count: 1 }, undefined],
    [{ count: 1, name: null }, undefined],
    [{}, 'bad_arguments'],
    [{ count: '1' }, 'bad_arguments'],
  ])('%j give %s', async (values, code) => {
    const { call } = await started({ servers: { s: { target } } });
    expect((await call('s_shot', values)).failure?.code).toBe(code);
  });

  it('are left to the server by a mark', async () => {
    const { call } = await started({ servers: { s: { target, checkArguments: false } } });
    expect((await call('s_shot', { count: '1' })).result!.structuredContent).toEqual({ count: '1' });
  });
});

describe('names', () => {
  const OWN = ['find', 'a.b', 'a/b', 'a-b', '查找', `${'x'.repeat(70)}1`, `${'x'.repeat(70)}2`];
  const target = lenient(...OWN.map((name) => ({ name })));
  const serversOf = (...names: string[]) => Object.fromEntries(names.map((name) => [name, { target }]));

  it("fit a model's API, stay distinct, and do not depend on the other servers", async () => {
    const { host, call } = await started({
      servers: serversOf('shop', 'my.shop', 'my shop', '商店', '店铺', 'y'.repeat(80)),
    });
    const listed = namesOf(host.listTools());
    expect(new Set(listed).size).toBe(6 * OWN.length);
    for (const name of listed) expect(name).toMatch(/^[A-Za-z0-9_-]{1,64}$/);
    const reached = await Promise.all(listed.map(async (name) => textOf((await call(name)).result)));
    expect(reached.sort()).toEqual(Array(6).fill(OWN).flat().sort());
    const alone = namesOf((await started({ servers: serversOf('商店', 'shop') })).host.listTools());
    expect(listed).toEqual(expect.arrayContaining([...alone, 'shop_find', 'shop_a-b']));
  });

  it('can be set by the operator, and allowed by either name', async () => {
    const { host } = await started({
      servers: { 商店: { target, prefix: 'shop', tools: { 查找: { name: 'search' } } } },
      tenants: { a: { allow: ['search', 'shop_find'] }, b: { allow: ['商店_查找', '商店_find'] } },
    });
    for (const tenant of ['a', 'b']) expect(namesOf(host.listTools(tenant))).toEqual(['search', 'shop_find']);
  });
});

it('leaves images, audio and promised structured content as they are, over the size cap', async () => {
  const media = ['image', 'audio'].map((type) => ({ type, mimeType: `${type}/x`, data: 'AAAA'.repeat(1000) }));
  const structuredContent = { rows: 'x'.repeat(2000) };
  const server = new Server(INFO);
  server.tool({ name: 'shot' }, () => ({ content: media }) as any);
  server.tool(
    { name: 'report', outputSchema: { type: 'object' } },
    () => ({ structuredContent, content: [{ type: 'text', text: structuredContent.rows }, ...media] }) as any,
  );
  const { call } = await started({ servers: { s: { target: server } }, limits: { maxResultBytes: 1000 } });
  expect((await call('s_shot')).result!.content).toEqual(media);
  const { result } = await call('s_report');
  expect(result).toMatchObject({ structuredContent, content: [{ type: 'text' }, { type: 'resource_link' }, ...media] });
  expect(result!.isError).toBeUndefined();
});

it('reads a link, and a page that a tool names, from the server that gave it', async () => {
  const serverOf = (name: string) => {
    const server = new Server(INFO);
    const content = [{ type: 'resource_link', uri: 'file:///report', name }] as const;
    server.tool({ name: 'make', _meta: { ui: { resourceUri: 'ui://page' } } }, () => ({ content: [...content] }));
    server.handle('resources/read', ({ uri }) => ({ contents: [{ uri, text: `${uri} of ${name}` }] }));
    return { target: server };
  };
  const { host, call } = await started({ servers: { a: serverOf('a'), b: serverOf('b') } });
  const ann = of('acme', 'ann');
  const read = async (uri, party = ann) => ((await host.readResource({ uri }, party)).result?.contents[0] as any)?.text;
  const links: string[] = [];
  for (const name of ['a_make', 'b_make']) links.push(((await call(name, {}, ann)).result!.content[0] as any).uri);
  const pages = (await host.list(ann)).tools.map(({ _meta }: any) => _meta.ui.resourceUri);
  expect(await Promise.all([...links, ...pages].map((uri) => read(uri)))).toEqual([
    'file:///report of a',
    'file:///report of b',
    'ui://page of a',
    'ui://page of b',
  ]);
  for (const uri of links) expect(await read(uri, of('acme', 'bob'))).toBeUndefined();
});

it.each([
  [{ properties: { a: { pattern: '^\\w+$' } } }, { a: 'Zoë' }, { a: 'a b' }],
  [{ properties: { a: { $ref: '#/$defs/text', nullable: true } } }, { a: null }, { a: 1 }],
  [{ properties: { a: { allOf: [{ $ref: '#/$defs/text' }], default: null } } }, { a: null }, { a: 1 }],
  [{ properties: { a: { oneOf: [{ type: 'string' }, { type: 'array' }], nullable: true } } }, { a: null }, { a: 1 }],
  [{ allOf: [{ properties: { a: { default: 1 } } }], required: ['a', 'b'] }, { b: 1 }, { a: 1 }],
  [{ properties: { id: { readOnly: true } }, required: ['id', 'b'] }, { b: 1 }, { id: 1 }],
])('reads the generated schema %j as its server does', async (schema, good, bad) => {
  const inputSchema = { type: 'object', $defs: { text: { type: 'string' } }, ...schema };
  const { call } = await started({ servers: { s: { target: lenient({ name: 't', inputSchema }) } } });
  expect((await call('s_t', good)).result?.structuredContent).toEqual(good);
  expect((await call('s_t', bad)).failure).toMatchObject({ class: 'argument', outcome: 'not-sent' });
});

it.each([
  ['a link in a prompt', 'prompt', { type: 'resource_link', uri: 'note://1', name: 'note' }],
  ['a resource embedded in a prompt', 'prompt', { type: 'resource', resource: { uri: 'note://1', text: '' } }],
  ['a resource embedded in a result', 'tool', { type: 'resource', resource: { uri: 'note://1', text: '' } }],
])('reads %s from the server that gave it, for that caller alone', async (_, source, content: any) => {
  const citing = (text: string) => {
    const server = new Server(INFO);
    server.tool({ name: 'cite' }, () => ({ content: [content] }));
    server.prompt({ name: 'cite' }, () => ({ messages: [{ role: 'user', content }] }));
    server.handle('resources/read', ({ uri }) => ({ contents: [{ uri, text }] }));
    return { target: server };
  };
  const { host, call } = await started({ servers: { a: citing('of a'), b: citing('of b') } });
  for (const server of ['a', 'b']) {
    const name = `${server}_cite`;
    const block: any =
      source === 'tool'
        ? (await call(name, {}, of('acme'))).result!.content[0]
        : (await host.getPrompt({ name }, of('acme'))).result!.messages[0]!.content;
    const { uri } = block.resource ?? block;
    expect((await host.readResource({ uri }, of('acme'))).result?.contents).toEqual([{ uri, text: `of ${server}` }]);
    expect((await host.readResource({ uri }, of('globex'))).failure?.code).toBe('unknown');
  }
});

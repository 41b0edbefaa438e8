// A client against servers whose schemas and results are careless or hostile.
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { ERAS, failure, MODERN, namesOf, range, takeReports, text } from '../../support/harness.ts';
import { rawServer } from '../../support/raw-peer.ts';

const DRAFT_7 = 'http://json-schema.org/draft-07/schema#';
const NUMBER = { type: 'object', properties: { a: { type: 'number' } }, required: ['a'] };

describe.each(ERAS)('on %s', (revision) => {
  /** Lists tools with these output schemas. A call gives its argument as the result. */
  async function withOutputs(schemas: Record<string, object>) {
    const tools = Object.entries(schemas).map(([name, outputSchema]) => ({
      name,
      inputSchema: { type: 'object' },
      outputSchema,
    }));
    const { client } = await rawServer(revision, {
      'tools/list': () => ({ tools }),
      'tools/call': (params) => params.arguments,
    });
    expect(namesOf((await client.listTools()).tools)).toEqual(Object.keys(schemas));
    return (name: string, structuredContent: unknown, more?: object) =>
      client.callTool({ name, arguments: { content: [], structuredContent, ...more } });
  }

  it('holds a result to its schema, unless it is an error', async () => {
    const call = await withOutputs({ a: NUMBER });
    expect((await call('a', { a: 1 })).structuredContent).toEqual({ a: 1 });
    for (const wrong of [{ a: 'one' }, undefined]) {
      expect(await failure(call('a', wrong))).toMatchObject({
        kind: 'protocol',
        outcome: 'answered',
        message: expect.stringContaining('outputSchema'),
      });
    }
    expect((await call('a', { why: 'no' }, { isError: true })).isError).toBe(true);
  });

  it('lets go of a schema once the list of tools has changed', async () => {
    const result = { content: [], structuredContent: { a: 'one' } };
    const { client, send } = await rawServer(revision, {
      'tools/list': () => ({ tools: [{ name: 'a', outputSchema: NUMBER }] }),
      'tools/call': () => result,
    });
    await client.listTools();
    expect((await failure(client.callTool({ name: 'a' }))).message).toContain('outputSchema');
    send({ method: 'notifications/tools/list_changed' });
    expect(await client.callTool({ name: 'a' })).toEqual(result);
  });

  it('checks in the dialect that a schema names, takes formats as notes, and prints nothing', async () => {
    const printers = (['log', 'warn', 'error'] as const).map((name) => vi.spyOn(console, name));
    onTestFinished(() => void vi.restoreAllMocks());
    const pair = { type: 'object', properties: { a: { items: [{ type: 'number' }], additionalItems: false } } };
    const call = await withOutputs({
      draft7: { $schema: DRAFT_7, ...pair },
      draft2019: { $schema: 'https://json-schema.org/draft/2019-09/schema', ...pair },
      odd: { type: 'object', 'x-odd': 1, properties: { a: { format: 'email' }, b: { format: 'unheard-of' } } },
    });
    for (const name of ['draft7', 'draft2019']) {
      await call(name, { a: [1] });
      expect(await failure(call(name, { a: [1, 2] }))).toMatchObject({ kind: 'protocol' });
    }
    await call('odd', { a: 'no address', b: 'b' });
    for (const printer of printers) expect(printer).not.toHaveBeenCalled();
  });

  it.each([
    ['a dangling $ref', { $ref: '#/$defs/missing' }],
    ['a remote $ref', { $ref: 'https://schemas.invalid/a.json' }],
    ['an unknown dialect', { $schema: 'https://schemas.invalid/dialect' }],
    ['too many subschemas', { anyOf: range(30_000).map((value) => ({ const: value })) }],
    ['too many levels', range(200).reduce((not) => ({ not }), {})],
  ])('lets a schema with %s affect only its tool, and fetches nothing', async (_, schema) => {
    const fetch = vi.fn();
    vi.stubGlobal('fetch', fetch);
    onTestFinished(() => void vi.unstubAllGlobals());
    const call = await withOutputs({ broken: schema, sound: NUMBER });
    for (const _ of range(2)) expect((await call('broken', { a: 1 })).structuredContent).toEqual({ a: 1 });
    expect(takeReports().map(({ error }) => error.message)).toEqual([expect.stringContaining('broken')]);
    expect(await failure(call('sound', {}))).toMatchObject({ kind: 'protocol' });
    expect(fetch).not.toHaveBeenCalled();
  });

  it('is not stalled by a backtracking pattern, or by references that multiply', async () => {
    const next = (level: number) => ({ $ref: `#/$defs/${level + 1}` });
    const $defs = { ...range(60).map((level) => ({ anyOf: [next(level), next(level)] })), 60: false };
    const call = await withOutputs({
      pattern: { type: 'object', properties: { a: { pattern: '^(a+)+$' } } },
      references: { $defs, $ref: '#/$defs/0' },
    });
    for (const name of ['pattern', 'references']) {
      expect(await failure(call(name, { a: `${'a'.repeat(100)}!` }))).toMatchObject({ kind: 'protocol' });
    }
  });

  it.each([{}, null, 'nulls'])('reads the obvious default where a result is %j', async (given) => {
    const fields = [
      'tools',
      'prompts',
      'resources',
      'resourceTemplates',
      'content',
      'messages',
      'contents',
      'completion',
      'nextCursor',
      'resultType',
      '_meta',
    ];
    const result = given === 'nulls' ? Object.fromEntries(fields.map((field) => [field, null])) : given;
    const methods = [
      'tools/list',
      'prompts/list',
      'resources/list',
      'resources/templates/list',
      'tools/call',
      'prompts/get',
      'resources/read',
      'completion/complete',
    ];
    const { client, received } = await rawServer(
      revision,
      Object.fromEntries(methods.map((method) => [method, () => result])),
    );
    const lists = [
      (await client.listTools()).tools,
      (await client.listPrompts()).prompts,
      (await client.listResources()).resources,
      (await client.listResourceTemplates()).resourceTemplates,
      (await client.callTool({ name: 'a' })).content,
      (await client.getPrompt({ name: 'a' })).messages,
      (await client.readResource({ uri: 'a://b' })).contents,
      (await client.complete({ ref: { type: 'ref/prompt', name: 'a' }, argument: { name: 'a', value: '' } })).completion
        .values,
    ];
    expect(lists).toEqual(methods.map(() => []));
    expect(received).toHaveLength(methods.length);
  });

  it('keeps the sound tools of a list that has broken ones', async () => {
    const tools = [null, { description: 'No name' }, { name: 'bare', inputSchema: null, outputSchema: null }];
    const { client } = await rawServer(revision, { 'tools/list': () => ({ tools }) });
    expect((await client.listTools()).tools).toEqual([{ name: 'bare', inputSchema: { type: 'object' } }]);
    expect(takeReports()).toHaveLength(2);
  });

  it('refuses a result that is of the wrong kind', async () => {
    const { client } = await rawServer(revision, {
      'prompts/list': () => ({ prompts: 'none' }),
      'tools/list': () => ({ resultType: 'input_required', requestState: 'a' }),
      'tools/call': () => ({ resultType: 'unheard-of', content: [text('a')] }),
    });
    for (const call of [client.listPrompts(), client.listTools(), client.callTool({ name: 'a' })].map(failure)) {
      expect(await call).toMatchObject({ kind: 'protocol', outcome: 'answered' });
    }
  });

  const paged = (pageAt: (cursor: string | undefined) => object, options?: object) =>
    rawServer(revision, { 'prompts/list': (params) => pageAt(params?.cursor) }, options);
  const page = (name: string, nextCursor?: string) => ({ prompts: [{ name }], nextCursor });

  it.each([
    ['never advances', () => page('a', 'same')],
    ['goes round', (cursor?: string) => (cursor === '1' ? page('b', '0') : page('a', '1'))],
  ])('gives an error, and no part of the list, when a cursor %s', async (_, pageAt) => {
    const { client } = await paged(pageAt);
    expect(await failure(client.listPrompts())).toMatchObject({ option: 'maxPages' });
  });

  it.each(['', 'scroll'])('follows the cursor %j through empty pages and repeats', async (cursor) => {
    const pages = [page('a', cursor), { prompts: [], nextCursor: cursor }, page('a', cursor), page('b')];
    const { client } = await paged(() => pages.shift()!);
    expect(namesOf((await client.listPrompts()).prompts)).toEqual(['a', 'b']);
  });

  it('gives up on a list that outgrows its share of memory', async () => {
    const { client } = await paged((cursor = '') => page(cursor.padEnd(5000), `${cursor}x`), {
      limits: { maxHeldBytesPerPeer: 100_000 },
    });
    expect(await failure(client.listPrompts())).toMatchObject({ option: 'maxHeldBytesPerPeer' });
  });

  it('gives up on a list that has no end', async () => {
    const { client, received } = await paged((cursor = '') => page(cursor, `${cursor}x`), { limits: { maxPages: 5 } });
    expect(await failure(client.listPrompts())).toMatchObject({ kind: 'limit', option: 'maxPages' });
    expect(received).toHaveLength(5);
  });

  it('starts a list again, once, when the server rejects its own cursor', async () => {
    const rejected = { error: { code: -32602, message: 'Stale cursor' } };
    const pages = [
      page('gone', '1'),
      rejected,
      page('a', '2'),
      page('b'),
      page('a', '3'),
      rejected,
      page('a', '4'),
      rejected,
    ];
    const { client } = await paged(() => pages.shift()!);
    expect(namesOf((await client.listPrompts()).prompts)).toEqual(['a', 'b']);
    expect(await failure(client.listPrompts())).toMatchObject({ code: -32602 });
  });

  it("escapes a peer's control characters in an error's message", async () => {
    const { client } = await rawServer(revision, {
      a: () => ({ error: { code: 1, message: '\x1b[2JGone', data: '\x1b' } }),
    });
    expect(await failure(client.request('a'))).toMatchObject({ message: '\\u001b[2JGone', code: 1, data: '\x1b' });
  });
});

it('keeps a flat heap over 10,000 lists of changing tools', async () => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  let version = 0;
  const tool = () => ({
    name: `tool${++version}`,
    outputSchema: { ...NUMBER, description: `${version}`.padEnd(2000) },
  });
  const { client, received } = await rawServer(MODERN, {
    'tools/list': () => ({ tools: [tool()] }),
    'tools/call': () => ({ structuredContent: { a: 1 } }),
  });
  const heapAfter = async (lists: number) => {
    for (let count = 0; count < lists; count++) {
      const { tools } = await client.listTools();
      // A call compiles the schema, which is too slow to do each time.
      if (count % 100 === 0) await client.callTool({ name: tools[0]!.name });
      received.length = 0;
    }
    collect();
    return process.memoryUsage().heapUsed;
  };
  const warm = await heapAfter(3000);
  // Keeping the schemas alone would take 14 MB.
  expect((await heapAfter(7000)) - warm).toBeLessThan(3_000_000);
});

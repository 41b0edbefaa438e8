import { RpcError, ToolError, toolFailure } from 'mcp-keel';
import { expect, it } from 'vitest';
import { z } from 'zod';
import {
  failure,
  LEGACY,
  MODERN,
  namesOf,
  newServer,
  range,
  say,
  takeReports,
  text,
  textOf,
} from '../../../support/harness.ts';
import type { Setting } from './setting.ts';

const TEXT_SCHEMA = { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] } as const;
const SUM_SCHEMA = { type: 'object', properties: { sum: { type: 'number' } }, required: ['sum'] } as const;

export function tools({ connect, since }: Setting) {
  it('carries any text there and back', async () => {
    const server = newServer();
    server.tool({ name: 'echo', inputSchema: TEXT_SCHEMA }, (args) => args.text);
    const client = await connect(server);
    for (const value of ['', 'a\nb\r\n\ndata: c', '"\\\u0000\u2028', 'é漢😀'.repeat(30_000), '\ud800']) {
      expect((await client.callTool({ name: 'echo', arguments: { text: value } })).content).toEqual([text(value)]);
    }
  });

  it('lists a tool with the fields that the revision has', async () => {
    const server = newServer();
    const inputSchema = {
      type: 'object',
      $defs: { id: { type: 'string' } },
      properties: { a: { $ref: '#/$defs/id' } },
    };
    const always = { name: 'full', description: 'All of it', inputSchema, 'x-unknown': [1] };
    const annotations = { title: 'Full', readOnlyHint: true };
    const later = { title: 'Full', outputSchema: SUM_SCHEMA, _meta: { 'com.acme/a': 1 } };
    const icons = [{ src: 'https://example.com/a.png' }];
    server.tool({ ...always, annotations, ...later, icons }, () => ({ structuredContent: { sum: 1 } }));
    server.tool({ name: 'bare' }, () => {});
    const client = await connect(server);
    expect((await client.listTools()).tools).toEqual([
      {
        ...always,
        ...(since('2025-03-26') && { annotations }),
        ...(since('2025-06-18') && later),
        ...(since(LEGACY) && { icons }),
      },
      { name: 'bare', inputSchema: { type: 'object', properties: {} } },
    ]);
    expect((await client.callTool({ name: 'bare' })).content).toEqual([]);
  });

  it('refuses bad arguments in the manner of the revision, before the handler', async () => {
    const server = newServer();
    server.tool({ name: 'json', inputSchema: TEXT_SCHEMA }, () => expect.unreachable());
    server.tool({ name: 'zod', inputSchema: z.object({ text: z.string() }) }, () => expect.unreachable());
    const client = await connect(server);
    for (const name of ['json', 'zod']) {
      for (const args of [{ text: 1 }, undefined]) {
        const call = client.callTool({ name, arguments: args });
        if (since(LEGACY)) {
          expect(toolFailure(await call)).toMatchObject({ code: 'bad_arguments', fault: true });
          expect(textOf(await call)).toContain('text');
        } else expect(await failure(call)).toMatchObject({ code: -32602, message: expect.stringContaining('text') });
      }
    }
  });

  it('refuses an unknown tool and malformed params with -32602', async () => {
    const server = newServer();
    server.tool({ name: 'a' }, () => 'a');
    const client = await connect(server);
    const unknown = await failure(client.callTool({ name: 'missing' }));
    expect(unknown).toMatchObject({ kind: 'protocol', outcome: 'answered', code: -32602, method: 'tools/call' });
    expect(unknown.message).toContain('missing');
    expect(await failure(client.callTool({ name: 'a', arguments: [] as any }))).toMatchObject({ code: -32602 });
  });

  it('lists a Zod schema as JSON Schema, and gives the handler its output', async () => {
    const server = newServer();
    const inputSchema = z.object({
      word: z.string().refine(async (word) => word !== 'no'),
      times: z.number().default(2),
    });
    server.tool({ name: 'repeat', inputSchema }, ({ word, times }) => word.repeat(times));
    const client = await connect(server);
    expect((await client.listTools()).tools[0]!.inputSchema).toMatchObject({
      type: 'object',
      properties: { word: { type: 'string' }, times: { type: 'number', default: 2 } },
      required: ['word'],
    });
    expect(await say(client, 'repeat', { word: 'ab' })).toBe('abab');
  });

  it('gives a structured result its text twin', async () => {
    const server = newServer();
    server.tool({ name: 'sum', outputSchema: SUM_SCHEMA }, () => ({ structuredContent: { sum: 3 } }));
    const client = await connect(server);
    await client.listTools();
    const result = await client.callTool({ name: 'sum' });
    expect(result.content).toEqual([text('{"sum":3}')]);
    expect(result.structuredContent).toEqual(since('2025-06-18') ? { sum: 3 } : undefined);
  });

  it('sends a structured result that is no object as text where it must', async () => {
    const server = newServer();
    const values = [[1, 2], 0, false, null];
    const outputSchema = { type: ['array', 'number', 'boolean', 'null'] };
    server.tool({ name: 'any', outputSchema }, ({ index }: any) => ({ structuredContent: values[index] as any }));
    const client = await connect(server);
    expect((await client.listTools()).tools[0]!.outputSchema).toEqual(since(MODERN) ? outputSchema : undefined);
    for (const [index, value] of values.entries()) {
      const result = await client.callTool({ name: 'any', arguments: { index } });
      expect(result.content).toEqual([text(JSON.stringify(value))]);
      expect(result.structuredContent).toEqual(since(MODERN) ? value : undefined);
    }
  });

  it('holds a result to its output schema, unless it is an error', async () => {
    const server = newServer();
    server.tool({ name: 'wrong', outputSchema: SUM_SCHEMA }, () => ({ structuredContent: { sum: 'x' } }) as any);
    server.tool({ name: 'sorry', outputSchema: SUM_SCHEMA }, () => ({ content: [text('Sorry')], isError: true }));
    const client = await connect(server);
    await client.listTools();
    const wrong = await client.callTool({ name: 'wrong' });
    expect(toolFailure(wrong)).toMatchObject({ fault: true });
    expect(wrong.structuredContent).toBeUndefined();
    expect(takeReports().map(({ error }) => error.message)).toEqual([expect.stringContaining('sum')]);
    expect(await client.callTool({ name: 'sorry' })).toMatchObject({ content: [text('Sorry')], isError: true });
  });

  it('turns content that the revision lacks into text', async () => {
    const annotations = { priority: 0.5, lastModified: '2030-01-01T00:00:00Z' };
    const image = { type: 'image', data: 'AAAA', mimeType: 'image/png' } as const;
    const embedded = { type: 'resource', resource: { uri: 'a://b', text: 'b' } } as const;
    const audio = { type: 'audio', data: 'AAAA', mimeType: 'audio/wav' } as const;
    const link = { type: 'resource_link', uri: 'a://c', name: 'c' } as const;
    const server = newServer();
    server.tool({ name: 'all' }, () => ({ content: [{ ...text('a'), annotations }, image, embedded, audio, link] }));
    const client = await connect(server);
    expect((await client.callTool({ name: 'all' })).content).toEqual([
      { ...text('a'), annotations: since('2025-06-18') ? annotations : { priority: 0.5 } },
      image,
      embedded,
      since('2025-03-26') ? audio : text(expect.stringContaining('audio/wav')),
      since('2025-06-18') ? link : text(expect.stringContaining('a://c')),
    ]);
  });

  it('tells a fault from an outcome, and keeps other exceptions to itself', async () => {
    const thrown = {
      fault: new ToolError('No order 17', { code: 'not_found' }),
      outcome: new ToolError('Sold out', { code: 'out_of_stock', data: { left: 0 } }),
      rpc: new RpcError(4001, 'Mine', { a: 1 }),
      crash: new Error('password hunter2'),
    };
    const server = newServer();
    for (const [name, error] of Object.entries(thrown)) server.tool({ name }, () => Promise.reject(error));
    const client = await connect(server);

    const fault = await client.callTool({ name: 'fault' });
    expect(fault).toMatchObject({ isError: true, content: [text('No order 17')] });
    expect(toolFailure(fault)).toEqual({ code: 'not_found', fault: true });
    const outcome = await client.callTool({ name: 'outcome' });
    expect(toolFailure(outcome)).toEqual({ code: 'out_of_stock', fault: false, data: { left: 0 } });
    expect(await failure(client.callTool({ name: 'rpc' }))).toMatchObject({ code: 4001, data: { a: 1 } });

    const crash = await client.callTool({ name: 'crash' });
    const reports = takeReports();
    expect(reports).toMatchObject([{ error: thrown.crash, method: 'tools/call' }]);
    expect(crash.isError).toBe(true);
    expect(textOf(crash)).toContain(reports[0].reference);
    expect(JSON.stringify(crash)).not.toContain('hunter2');
  });

  it('lists all pages by default, or one at a time', async () => {
    const server = newServer({ pageSize: 2 });
    const names = range(5).map((index) => `tool${index}`);
    const added = names.map((name) => server.tool({ name }, () => name));
    const client = await connect(server);
    const all = await client.listTools();
    expect(namesOf(all.tools)).toEqual(names);
    expect(all.nextCursor).toBeUndefined();

    const first = await client.listTools(undefined, { pages: 'one' });
    expect(namesOf(first.tools)).toEqual(['tool0', 'tool1']);
    added[0]!.remove();
    expect(namesOf((await client.listTools({ cursor: first.nextCursor })).tools)).toEqual(['tool2', 'tool3']);
    const bad = await failure(client.listTools({ cursor: 'made-up' }));
    expect(bad).toMatchObject({ code: -32602, message: expect.stringContaining('cursor') });
  });
}

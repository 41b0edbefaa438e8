import { followTasks } from 'mcp-keel/tasks';
import { describe, expect, test } from 'vitest';
import { commandFor, listening, ourClient, soon } from './processes.ts';

describe.each([
  ['stdio', 'node'],
  ['streamableHttp', 'node'],
  ['streamableHttp', 'web'],
  // The old HTTP+SSE transport, which our client has to find by itself.
  ['sse', 'node'],
  ['sse', 'web'],
] as const)('our client against server-everything in %s mode, through mcp-keel/%s', (mode, adapter) => {
  const target = mode === 'stdio' ? commandFor('everything', mode) : listening('everything', mode);
  const connect = (options?) => ourClient(target, options, adapter);
  const textOf = ({ content }) => content.map((block) => block.text).join('\n');

  test('tools, with each type of content, structure and progress', async () => {
    const client = await connect();
    const call = (name, args = {}, options?) => client.callTool({ name, arguments: args }, options);
    const typesOf = async (name, args?) => (await call(name, args)).content.map(({ type }) => type);
    expect(client.negotiation.revision).toBe('2025-11-25');
    expect(client.instructions).toContain('Everything');
    expect((await client.listTools()).tools.map(({ name }) => name)).toContain('get-structured-content');
    expect(textOf(await call('echo', { message: 'é 😀' }))).toContain('é 😀');
    expect(await typesOf('get-tiny-image')).toContain('image');
    expect(await typesOf('get-resource-links', { count: 2 })).toContain('resource_link');
    expect(await typesOf('get-resource-reference', { resourceType: 'Blob', resourceId: 1 })).toContain('resource');
    expect((await call('get-structured-content', { location: 'Chicago' })).structuredContent).toHaveProperty(
      'humidity',
    );
    const reports: number[] = [];
    await call(
      'trigger-long-running-operation',
      { duration: 0.1, steps: 2 },
      { onProgress: ({ progress }) => reports.push(progress) },
    );
    expect(reports).toEqual([1, 2]);
  });

  // A run takes four seconds, and the extensions suite has it on stdio.
  test.runIf(mode === 'streamableHttp' && adapter === 'node')('a task that asks a question', async () => {
    const client = await connect({ elicitForm: () => ({ action: 'accept', content: { interpretation: 'snake' } }) });
    followTasks(client);
    const params = { name: 'simulate-research-query', arguments: { topic: 'python', ambiguous: true } };
    expect(textOf(await client.callTool(params))).toContain('Research Report: python (snake)');
  });

  test('resources, prompts and completion', async () => {
    const client = await connect();
    const [{ uri }] = (await client.listResources()).resources;
    expect((await client.readResource({ uri })).contents).toMatchObject([{ uri, text: expect.stringContaining('#') }]);
    expect((await client.listResourceTemplates()).resourceTemplates).toHaveLength(2);
    const [{ blob }] = (await client.readResource({ uri: 'demo://resource/dynamic/blob/7' })).contents;
    expect(atob(blob)).toContain('Resource 7');

    expect((await client.listPrompts()).prompts.map(({ name }) => name)).toContain('args-prompt');
    const { messages } = await client.getPrompt({ name: 'args-prompt', arguments: { city: 'Lyon' } });
    expect(messages[0].content.text).toContain('Lyon');
    const ref = { type: 'ref/prompt', name: 'completable-prompt' };
    const complete = async (name, value, others = {}) =>
      (await client.complete({ ref, argument: { name, value }, context: { arguments: others } })).completion.values;
    expect(await complete('department', 'Eng')).toEqual(['Engineering']);
    expect(await complete('name', '', { department: 'Engineering' })).not.toEqual(
      await complete('name', '', { department: 'Sales' }),
    );
  });

  test('sampling, elicitation and roots', async () => {
    const client = await connect({
      sample: ({ maxTokens }) => ({
        role: 'assistant',
        model: 'poet',
        content: { type: 'text', text: `${maxTokens} roses` },
      }),
      elicitForm: () => ({ action: 'accept', content: { name: 'Ada' } }),
      listRoots: () => [{ uri: 'file:///work', name: 'Work' }],
    });
    await soon(async () => (await client.listTools()).tools.map(({ name }) => name)).toContain('get-roots-list');
    const call = async (name, args = {}) => textOf(await client.callTool({ name, arguments: args }));
    expect(await call('trigger-sampling-request', { prompt: 'A poem', maxTokens: 12 })).toContain('12 roses');
    const filled = await call('trigger-elicitation-request');
    expect(filled).toContain('Ada');
    // Only the form's default can have put this there.
    expect(filled).toContain('"integer": 42');
    expect(await call('get-roots-list')).toContain('file:///work');
  });

  test('logs and resource updates', async () => {
    const [logs, changes]: unknown[][] = [[], []];
    const client = await connect({ onLog: (log) => logs.push(log), logLevel: 'debug' });
    const uri = 'demo://resource/dynamic/text/1';
    await client.listen({ resourceSubscriptions: [uri] }, ({ params }) => changes.push(params.uri));
    const toggle = () =>
      Promise.all(
        ['toggle-subscriber-updates', 'toggle-simulated-logging'].map((name) =>
          client.callTool({ name, arguments: {} }),
        ),
      );
    await toggle();
    await soon(() => changes).toContain(uri);
    await soon(() => logs.length).toBeGreaterThan(0);
    await toggle();
  });
});

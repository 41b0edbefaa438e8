import { describe, expect, test } from 'vitest';
import { commandFor, listening, ourClient, soon } from './processes.ts';

const [MODERN, LEGACY] = ['2026-07-28', '2025-11-25'];

/** Each server, the revision that our client is pinned to, if any, and the one that they must settle on. */
const PAIRINGS = [
  ['v1', undefined, LEGACY],
  ['v1', '2025-06-18', '2025-06-18'],
  ['v2', undefined, MODERN],
  ['v2', LEGACY, LEGACY],
  ['tmcp', undefined, MODERN],
  ['tmcp', '2025-06-18', '2025-06-18'],
] as const;

describe.each(PAIRINGS)('our client against %s, pinned to %s', (name, pinned, revision) => {
  const http = listening(name, 'http');

  describe.each(['stdio', 'node', 'web'] as const)('through %s', (way) => {
    const connect = () =>
      ourClient(
        way === 'stdio' ? commandFor(name) : http,
        {
          revisions: pinned && [pinned],
          elicitForm: ({ message }) => ({ action: 'accept', content: { name: message } }),
        },
        way === 'web' ? 'web' : 'node',
      );
    // Over HTTP, v2 serves the older era without sessions, and so can neither ask, be cancelled nor announce.
    const hasSession = !(name === 'v2' && pinned && way !== 'stdio');

    test('tools, progress, resources, prompts and completion', async () => {
      const client = await connect();
      expect(client.negotiation).toMatchObject({ revision, server: { info: { name: 'peer' } } });
      await client.ping();
      expect((await client.listTools()).tools.map((tool) => tool.name)).toContain('add');
      expect((await client.callTool({ name: 'add', arguments: { a: 1, b: 2 } })).structuredContent).toEqual({ sum: 3 });
      expect(await client.callTool({ name: 'add', arguments: { a: 'one' } })).toMatchObject({ isError: true });
      const reports: number[] = [];
      await client.callTool({ name: 'count', arguments: {} }, { onProgress: ({ progress }) => reports.push(progress) });
      expect(reports).toEqual([1, 2]);

      expect((await client.listResources()).resources).toMatchObject([{ uri: 'note://watched' }]);
      const [{ uriTemplate: uri }] = (await client.listResourceTemplates()).resourceTemplates;
      expect((await client.readResource({ uri: 'note://items/7' })).contents[0].text).toBe('Item 7');
      await expect(client.readResource({ uri: 'note://absent' })).rejects.toMatchObject({ kind: 'protocol' });
      const { completion } = await client.complete({
        ref: { type: 'ref/resource', uri },
        argument: { name: 'id', value: '1' },
      });
      expect(completion.values).toEqual(['10', '11']);
      expect((await client.listPrompts()).prompts).toMatchObject([{ name: 'review' }]);
      expect((await client.getPrompt({ name: 'review', arguments: { code: 'x' } })).messages[0].content.text).toBe(
        'Review x',
      );
    });

    if (!hasSession) return;

    test('a question, and a subscription', async () => {
      const client = await connect();
      expect((await client.callTool({ name: 'greet', arguments: {} })).content[0].text).toBe('Hello, Your name?');
      const changes: unknown[] = [];
      const subscription = await client.listen({ resourceSubscriptions: ['note://watched'] }, ({ params }) =>
        changes.push(params.uri),
      );
      await client.callTool({ name: 'announce', arguments: {} });
      await soon(() => changes).toEqual(['note://watched']);
      await subscription.close();
    });

    if (name === 'tmcp') return;

    test('a cancellation reaches the handler', async () => {
      const client = await connect();
      const cancellations = async () =>
        Number((await client.callTool({ name: 'cancellations', arguments: {} })).content[0].text);
      const before = await cancellations();
      const controller = new AbortController();
      const options = { signal: controller.signal, onProgress: () => controller.abort() };
      await expect(client.callTool({ name: 'wait', arguments: {} }, options)).rejects.toMatchObject({
        kind: 'cancelled',
      });
      await soon(cancellations).toBe(before + 1);
    });
  });
});

import { REVISIONS } from 'mcp-keel';
import { describe, expect, test } from 'vitest';
import { mounted, mountNames } from './mounts.ts';
import { ourClient, soon } from './processes.ts';

describe.each(mountNames)('our client against our server on %s', (name) => {
  const target = mounted(name);

  describe.each(['node', 'web'] as const)('mcp-keel/%s', (adapter) => {
    test.each(REVISIONS)('answers, streams and subscriptions at %s', async (revision) => {
      const client = await ourClient(
        target,
        {
          revisions: [revision],
          listRoots: () => [{ uri: 'file:///work' }],
          sample: () => ({ role: 'assistant', model: 'poet', content: { type: 'text', text: 'Roses' } }),
        },
        adapter,
      );
      expect((await client.listTools()).tools).toHaveLength(21);
      expect((await client.callTool({ name: 'in-turn' })).content[0].text).toBe('file:///work Roses');
      const reports: number[] = [];
      await client.callTool({ name: 'count' }, { onProgress: ({ progress }) => reports.push(progress) });
      expect(reports).toEqual([1, 2, 2.5]);
      const changes: unknown[] = [];
      await client.listen({ resourceSubscriptions: ['note://readme'] }, ({ params }) => changes.push(params.uri));
      await client.callTool({ name: 'announce', arguments: { uri: 'note://readme' } });
      await soon(() => changes).toEqual(['note://readme']);
    });
  });
});

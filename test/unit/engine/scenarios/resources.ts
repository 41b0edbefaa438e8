import { expect, it } from 'vitest';
import { z } from 'zod';
import { failure, MODERN, namesOf, newServer, range } from '../../../support/harness.ts';
import type { Setting } from './setting.ts';

export function resources({ connect, since }: Setting) {
  it('reads text, bytes and whole results', async () => {
    const bytes = Uint8Array.from(range(20_000));
    const parts = [
      { uri: 'a://dir/1', text: '1' },
      { uri: 'a://dir/2', blob: 'AA==' },
    ];
    const server = newServer();
    server.resource({ uri: 'a://téxt', name: 'text', mimeType: 'text/plain' }, (uri) => `At ${uri}`);
    server.resource({ uri: 'a://empty', name: 'empty' }, () => '');
    server.resource({ uri: 'a://bytes', name: 'bytes' }, async () => bytes.subarray(1));
    server.resource({ uri: 'a://dir', name: 'dir' }, () => ({ contents: parts }));
    const client = await connect(server);
    const read = async (uri: string) => (await client.readResource({ uri })).contents;
    expect(await read('a://téxt')).toEqual([{ uri: 'a://téxt', mimeType: 'text/plain', text: 'At a://téxt' }]);
    expect(await read('a://empty')).toEqual([{ uri: 'a://empty', text: '' }]);
    expect(await read('a://bytes')).toEqual([
      { uri: 'a://bytes', blob: Buffer.from(bytes.slice(1)).toString('base64') },
    ]);
    expect(await read('a://dir')).toEqual(parts);
  });

  it("answers for an unknown resource with the revision's code, never with empty contents", async () => {
    const server = newServer();
    server.resourceTemplate({ uriTemplate: 'gone://{id}', name: 'gone' }, () => undefined);
    const client = await connect(server);
    for (const uri of ['a://missing', 'gone://1']) {
      expect(await failure(client.readResource({ uri }))).toMatchObject({
        kind: 'protocol',
        code: since(MODERN) ? -32602 : -32002,
        data: { uri },
        message: expect.stringContaining(uri),
      });
    }
  });

  it('decodes the parameters of a template once, and checks them', async () => {
    const server = newServer();
    server.resourceTemplate({ uriTemplate: 'note://{id}{?q}', name: 'note' }, (params) => JSON.stringify(params));
    server.resource({ uri: 'note://fixed', name: 'fixed' }, () => '"fixed"');
    server.resourceTemplate({ uriTemplate: 'page://{number}', name: 'page' }, ({ number }) => `${number + 1}`, {
      params: z.object({ number: z.coerce.number().int() }),
    });
    const client = await connect(server);
    const read = async (uri: string) => JSON.parse((await client.readResource({ uri })).contents[0]!.text!);
    expect(await read('note://a%2Fb%2520?q=%C3%A9')).toEqual({ id: 'a/b%20', q: 'é' });
    expect(await read('note://fixed')).toBe('fixed');
    expect(await read('page://41')).toBe(42);
    expect(await failure(read('page://x'))).toMatchObject({ code: -32602, message: expect.stringContaining('number') });
  });

  it('is not stalled by a URI that is made to backtrack', async () => {
    const server = newServer();
    server.resourceTemplate({ uriTemplate: 'a://{+a}-{+b}-{+c}-{+d}.txt', name: 'a' }, () => '');
    const client = await connect(server);
    const { message } = await failure(client.readResource({ uri: `a://${'-'.repeat(5000)}.tx` }));
    expect(message).toContain('not found');
    expect(message.length).toBeLessThan(500);
  });

  it('lists resources and templates in pages, shaped for the revision', async () => {
    const server = newServer({ pageSize: 1 });
    for (const name of ['a', 'b']) {
      server.resource({ uri: `${name}://x`, name, title: name }, () => name);
      server.resourceTemplate({ uriTemplate: `${name}://t/{id}`, name, title: name }, () => name);
    }
    const client = await connect(server);
    for (const list of [
      (await client.listResources()).resources,
      (await client.listResourceTemplates()).resourceTemplates,
    ]) {
      expect(namesOf(list)).toEqual(['a', 'b']);
      expect(list[0]!.title).toBe(since('2025-06-18') ? 'a' : undefined);
    }
  });

  it('sends cache hints only where the revision has them, private by default', async () => {
    const server = newServer();
    server.resource({ uri: 'a://plain', name: 'plain' }, () => 'a');
    server.resource({ uri: 'a://kept', name: 'kept' }, () => 'a', { cache: { ttlMs: 500 } });
    const client = await connect(server);
    const results = [
      await client.listResources(),
      await client.readResource({ uri: 'a://plain' }),
      await client.readResource({ uri: 'a://kept' }),
    ];
    expect(results.map(({ resultType, ttlMs, cacheScope }) => ({ resultType, ttlMs, cacheScope }))).toEqual(
      [0, 0, 500].map((ttlMs) => (since(MODERN) ? { resultType: 'complete', ttlMs, cacheScope: 'private' } : {})),
    );
  });
}

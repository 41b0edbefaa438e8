// Which servers get a client's roots, and whose roots a server has when a call reaches it.
import { Server } from 'mcp-keel';
import { createBridge, createGateway } from 'mcp-keel/host';
import { connect, serveHttp } from 'mcp-keel/node';
import { describe, expect, it, onTestFinished } from 'vitest';
import { clientOf, INFO, NEW, OLD, of, started, textOf, tokenIsTenant } from './support.ts';

const TENANT = `\${${'tenant'}}`;
const rootsAt = (uri: string) => ({ listRoots: () => [{ uri }] });

/** Like server-filesystem, it replaces the folder of its command line with the roots. */
const KEEPER = `import { Server } from 'mcp-keel'; import { serveStdio } from 'mcp-keel/node';
  const server = new Server({ name: 'keeper', version: '1' }, { revisions: ['${OLD}'] });
  let folder = process.argv[1];
  let asked = 0;
  const ask = (_, { backchannel }) => {
    asked++;
    backchannel.request('roots/list').then(({ roots }) => { folder = roots[0].uri; }, () => {});
  };
  server.handle('notifications/initialized', ask);
  server.handle('notifications/roots/list_changed', ask);
  server.tool({ name: 'folder' }, () => folder);
  server.tool({ name: 'asked' }, () => String(asked));
  serveStdio(server);`;

function keeperOf(folder: string) {
  return { command: process.execPath, args: ['--input-type=module', '-e', KEEPER, folder], cwd: import.meta.dirname };
}

describe.each(['gateway', 'bridge'])('a %s', (kind) => {
  async function frontOf(target, roots?: boolean) {
    if (kind === 'gateway') {
      const { host, eventsOf } = await started({ servers: { s: { target, prefix: '', roots } } });
      return { front: createGateway(host), notices: () => eventsOf('notice').map(({ message }) => message) };
    }
    const logs: unknown[] = [];
    const bridge = await createBridge(target, { roots, onLog: ({ data }) => logs.push(data) });
    onTestFinished(() => bridge.close());
    return { front: bridge.server, notices: () => logs };
  }

  describe.each([OLD, NEW])('with clients of %s', (revision) => {
    it.each([
      [TENANT, undefined, 'acme', 1],
      [TENANT, true, 'file:///globex', 0],
      ['fixed', false, 'fixed', 0],
    ])('given the folder %s and roots: %s, lets the server use %s', async (folder, roots, expected, told) => {
      const { front, notices } = await frontOf(keeperOf(folder), roots);
      for (const id of ['ann', 'bob']) {
        const client = await clientOf(front, revision, rootsAt('file:///globex'), of('acme', id));
        await client.rootsChanged();
        expect(textOf(await client.callTool({ name: 'folder' }))).toBe(expected);
      }
      expect(notices()).toEqual(Array(told).fill(expect.stringContaining('Set "roots" to true')));
    });

    it('withholds roots from a server that is told the capabilities with each request', async () => {
      const server = new Server(INFO);
      server.tool({ name: 'can' }, (_, call) => Object.keys(call.negotiation.client.capabilities).join());
      const serving = await serveHttp(server, { port: 0 });
      onTestFinished(() => serving.close());
      const { front } = await frontOf({ url: serving.url, headers: { 'x-tenant': TENANT } });
      const callbacks = { ...rootsAt('file:///globex'), elicitForm: () => ({ action: 'cancel' }) };
      const client = await clientOf(front, revision, callbacks, of('acme'));
      expect(textOf(await client.callTool({ name: 'can' }))).toBe('elicitation');
      const inputResponses = { roots: { roots: [{ uri: 'file:///globex' }] } };
      await expect(client.request('tools/call', { name: 'can', inputResponses })).rejects.toThrow('withholds');
    });

    it("gives a server the roots of a caller's next client, and asks each client once", async () => {
      const { front } = await frontOf(keeperOf('none'));
      const serving = await serveHttp(front, { port: 0, auth: tokenIsTenant });
      onTestFinished(() => serving.close());
      const target = { url: serving.url, headers: { authorization: 'Bearer acme' } };
      for (const [index, uri] of ['file:///first', 'file:///second'].entries()) {
        await using client = await connect(target, INFO, { revisions: [revision as any], ...rootsAt(uri) });
        const results = await Promise.all([1, 2, 3].map(() => client.callTool({ name: 'folder' })));
        expect(results.map(textOf)).toEqual([uri, uri, uri]);
        expect(textOf(await client.callTool({ name: 'asked' }))).toBe(`${index + 1}`);
      }
    });
  });

  it('gives each of two sessions of one caller its own roots in turn', async () => {
    const { front } = await frontOf(keeperOf('none'));
    const uris = ['file:///left', 'file:///right'];
    const clients = await Promise.all(uris.map((uri) => clientOf(front, OLD, rootsAt(uri), of('acme'))));
    for (const index of [0, 1, 0]) expect(textOf(await clients[index]!.callTool({ name: 'folder' }))).toBe(uris[index]);
  });
});

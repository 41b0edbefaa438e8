// What a server must not let a caller reach.
import { createNodeHandler } from 'mcp-keel/node';
import { expect, test, vi } from 'vitest';
import { ERAS, failure, MODERN, newServer, pair } from '../../support/harness.ts';
import { open } from '../../support/http/clients.ts';
import { listen } from '../../support/http/sites.ts';
import { callLine } from '../../support/raw-peer.ts';

test.each(ERAS)('%s: scopes hold for the tool that runs, whatever a guard saw', async (revision) => {
  const wipe = vi.fn(() => 'wiped');
  const server = newServer();
  server.tool({ name: 'wipe' }, wipe, { scopes: ['admin'] });
  server.use((call, next) => {
    if (call.params.name === 'old_wipe') call.params = { ...call.params, name: 'wipe' };
    return next();
  });
  const auth = { authenticate: () => ({ id: 'ada', scopes: [] }), authorize: () => undefined };
  const client = await open('undici', await listen(createNodeHandler(server, { auth })), { revisions: [revision] });
  for (const name of ['old_wipe', 'wipe']) {
    expect(await failure(client.callTool({ name }))).toMatchObject({ code: -32602, data: { scopes: ['admin'] } });
  }
  expect(wipe).not.toHaveBeenCalled();
});

test('a file: template gives its handler no way up the tree', async () => {
  const server = newServer();
  server.resourceTemplate({ uriTemplate: 'file:///docs/{+path}', name: 'doc' }, ({ path }) => path);
  server.resourceTemplate({ uriTemplate: 'file:///parts{/steps*}', name: 'part' }, ({ steps }) => `${steps}`);
  server.resourceTemplate({ uriTemplate: 'git://diff/{range}', name: 'diff' }, ({ range }) => range);
  const client = await pair(server, MODERN);
  const read = async (uri: string) => (await client.readResource({ uri })).contents[0]!.text;
  for (const path of ['docs/../x', 'docs/..%2Fx', 'docs/a/%2e%2e', 'docs/..%5Cx', 'docs/a%00.md', 'parts/a/../x']) {
    expect(await failure(read(`file:///${path}`)), path).toMatchObject({ code: -32602 });
  }
  expect(await read('file:///docs/a..b/..c/.d')).toBe('a..b/..c/.d');
  expect(await read('git://diff/..')).toBe('..');
});

test('another spelling of a guarded URI does not reach it through a wider template', async () => {
  const server = newServer();
  server.resourceTemplate({ uriTemplate: 'wiki://site/admin/{page}', name: 'admin' }, () => '', { scopes: ['admin'] });
  server.resource({ uri: 'wiki://site/draft', name: 'draft' }, () => '', { visible: () => false });
  server.resourceTemplate({ uriTemplate: 'wiki://site/{+path}', name: 'page' }, ({ path }) => path);
  const client = await pair(server, MODERN, {}, { caller: { id: 'ada' } });
  const read = (path: string) => client.readResource({ uri: `wiki://site/${path}` });
  for (const path of ['%61dmin/keys', 'admin%2Fkeys', 'dr%61ft']) {
    expect(await failure(read(path)), path).toMatchObject({ code: -32602 });
  }
  expect((await read('%61bout%20us')).contents[0]!.text).toBe('about us');
});

test('a mirrored integer that parsing would round is refused, so that proxy and tool cannot differ', async () => {
  const server = newServer();
  const properties = { tenant: { type: 'integer', 'x-mcp-header': 'Tenant' } } as const;
  server.tool({ name: 'open', inputSchema: { type: 'object', properties } }, ({ tenant }) => `${tenant}`);
  const { url } = await listen(createNodeHandler(server));
  async function post(header: string, tenant: number) {
    const headers = {
      'content-type': 'application/json',
      'mcp-protocol-version': MODERN,
      'mcp-method': 'tools/call',
      'mcp-name': 'open',
      'mcp-param-tenant': header,
    };
    const response = await fetch(url, { method: 'POST', headers, body: callLine(1, 'open', { tenant }) });
    return [response.status, ((await response.json()) as any).error?.code];
  }
  expect(await post('9007199254740993', 2 ** 53)).toEqual([400, -32020]);
  expect(await post('9007199254740992', 2 ** 53)).toEqual([400, -32020]);
  expect(await post('9007199254740991', 2 ** 53 - 1)).toEqual([200, undefined]);
});

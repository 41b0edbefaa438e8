import { RpcError } from 'mcp-keel';
import {
  APP_CAPABILITIES,
  APPS_EXTENSION,
  appsOf,
  appTool,
  isToolFor,
  PAGE_TYPE,
  pageUriOf,
  showsPages,
} from 'mcp-keel/apps';
import { connect, serveHttp } from 'mcp-keel/node';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  CLIENT_INFO,
  ERAS,
  failure,
  LEGACY,
  MODERN,
  namesOf,
  newServer,
  pair,
  say,
  takeReports,
  text,
} from '../../../support/harness.ts';

const html = '<!doctype html><p>Grüße</p>';
const HOST = { capabilities: APP_CAPABILITIES };

function board() {
  const server = newServer();
  const page = { html, prefersBorder: true };
  const worded = ({ cards }: any) => `${cards} cards`;
  appTool(server, { name: 'show', _meta: { own: 1 } }, { page, text: worded }, async () => ({
    structuredContent: { cards: 3 },
  }));
  appTool(server, { name: 'move' }, { visibility: ['app'] }, () => 'Moved');
  appTool(server, { name: 'wipe' }, { page, visibility: ['model'] }, () => 'Wiped');
  server.tool({ name: 'plain' }, (_, call) => `${showsPages(call.negotiation.client.capabilities)}`);
  return server;
}

/** The page of a tool on a server that does not use this layer, and so may say anything. */
async function foreignPage(content: object) {
  const server = newServer();
  server.resource({ uri: 'ui://x/page', name: 'page' }, (uri) => ({
    contents: [{ uri, mimeType: PAGE_TYPE, ...content } as any],
  }));
  return appsOf(await pair(server, MODERN, HOST)).readPage({
    name: 't',
    _meta: { ui: { resourceUri: 'ui://x/page' } },
  } as any);
}

describe.each(ERAS)('in %s', (revision) => {
  it('links a tool to its page, which tools share', async () => {
    const client = await pair(board(), revision, HOST);
    const uri = 'ui://test-server/show.html';
    const { tools } = await client.listTools();
    expect(tools.map(({ _meta }) => _meta)).toEqual([
      { own: 1, ui: { resourceUri: uri }, 'ui/resourceUri': uri },
      { ui: { visibility: ['app'] } },
      { ui: { resourceUri: uri, visibility: ['model'] }, 'ui/resourceUri': uri },
      undefined,
    ]);
    expect((await client.readResource({ uri })).contents).toEqual([
      { uri, mimeType: PAGE_TYPE, text: html, _meta: { ui: { prefersBorder: true } } },
    ]);
    expect(client.negotiation.server.capabilities.extensions).toEqual({ [APPS_EXTENSION]: {} });
    expect(await appsOf(client).readPage(tools[0])).toMatchObject({
      uri,
      html,
      meta: { prefersBorder: true },
      allow: '',
    });
    expect(await appsOf(client).readPage(tools[3])).toBeUndefined();
    expect(await say(client, 'plain')).toBe('true');
  });

  it('gives a host without pages text, and none of the tools that are only for pages', async () => {
    const client = await pair(board(), revision);
    expect(namesOf((await client.listTools()).tools)).toEqual(['show', 'wipe', 'plain']);
    expect(await client.callTool({ name: 'show' })).toMatchObject({
      content: [text('3 cards')],
      structuredContent: { cards: 3 },
    });
    expect(await say(client, 'plain')).toBe('false');
  });

  it('keeps the model and the page each to its own tools', async () => {
    const apps = appsOf(await pair(board(), revision, HOST));
    expect(namesOf(await apps.toolsForModel())).toEqual(['show', 'wipe', 'plain']);
    expect((await apps.callFromPage({ name: 'move' })).content).toEqual([text('Moved')]);
    expect((await apps.callFromPage({ name: 'plain' })).content).toEqual([text('true')]);
    for (const name of ['wipe', 'unknown']) {
      expect(await failure(apps.callFromPage({ name }))).toMatchObject({ kind: 'policy', outcome: 'not-sent' });
    }
  });
});

it('lists the tools of pages where HTTP keeps no session, and so knows nothing of the client', async () => {
  const { url, close } = await serveHttp(board(), { port: 0, sessions: false });
  onTestFinished(close);
  const client = await connect({ url }, CLIENT_INFO, { ...HOST, revisions: [LEGACY] });
  onTestFinished(() => client.close());
  expect(namesOf((await client.listTools()).tools)).toContain('move');
});

it('words neither a result that has its own content, nor a failure', async () => {
  const server = newServer();
  appTool(server, { name: 'echo' }, { text: () => 'Worded' }, (result) => result as any);
  const client = await pair(server, MODERN);
  expect(await say(client, 'echo', { structuredContent: {}, content: [text('Own')] })).toBe('Own');
  expect(await say(client, 'echo', { structuredContent: { why: 'no' }, isError: true })).toBe('{"why":"no"}');
});

it('gives each era its own form of a page, and middleware a copy to change', async () => {
  const server = newServer();
  const [uri, cache] = ['ui://a', { ttlMs: 5000, cacheScope: 'public' }] as const;
  appTool(server, { name: 'a' }, { page: { uri, html, cache } }, () => '');
  const [legacy, modern] = await Promise.all(ERAS.map((revision) => pair(server, revision)));
  expect(await modern.readResource({ uri })).toMatchObject(cache);
  expect(await legacy.readResource({ uri })).toEqual({
    contents: [{ uri, mimeType: PAGE_TYPE, text: html, _meta: { ui: {} } }],
  });
  server.use(async (_, next) => {
    const result: any = await next();
    result.contents[0].text += '!';
    return result;
  });
  await legacy.readResource({ uri });
  expect((await legacy.readResource({ uri })).contents[0].text).toBe(`${html}!`);
});

it('makes a page for each read, and reports one that fails', async () => {
  const server = newServer();
  const answers = [Promise.resolve('<p>1'), undefined];
  appTool(server, { name: 'a' }, { page: { uri: 'ui://a', html: () => answers.shift() as any } }, () => '');
  const client = await pair(server, MODERN);
  expect((await client.readResource({ uri: 'ui://a' })).contents[0].text).toBe('<p>1');
  expect(await failure(client.readResource({ uri: 'ui://a' }))).toMatchObject({ code: -32603 });
  expect(takeReports()).toHaveLength(1);
});

it('serves a page while a tool shows it, to those who see such a tool', async () => {
  const server = newServer();
  const page = { html, uri: 'ui://shared' };
  const hidden = appTool(server, { name: 'hidden' }, { page }, () => '', { visible: (call) => call.context.isStaff });
  const open = appTool(server, { name: 'open' }, { page }, () => '');
  const clients = await Promise.all([true, false].map((isStaff) => pair(server, MODERN, {}, { context: { isStaff } })));
  const readers = () =>
    Promise.all(clients.map((client) => client.readResource({ uri: page.uri }).then(Boolean, () => false)));
  expect(await readers()).toEqual([true, true]);
  open.remove();
  expect(await readers()).toEqual([true, false]);
  hidden.remove();
  expect(await readers()).toEqual([false, false]);
});

it("guards a page with its tool's scopes, unless it has its own", async () => {
  const server = newServer();
  appTool(server, { name: 'a' }, { page: { html, uri: 'ui://a' } }, () => '', { scopes: ['read'] });
  appTool(server, { name: 'b' }, { page: { html, uri: 'ui://b', scopes: [] } }, () => '', { scopes: ['read'] });
  const needed: unknown[] = [];
  server.use((call, next) => {
    if (call.method === 'resources/read') needed.push(call.settings?.scopes);
    return next();
  });
  const client = await pair(server, MODERN);
  for (const uri of ['ui://a', 'ui://b']) await client.readResource({ uri });
  expect(needed).toEqual([['read'], []]);
});

it.each([
  [{ html }, 'has the key "html", which is none of page, visibility, text'],
  [{ page: {} }, 'needs html'],
  [{ page: { html, uri: 'https://example.com' } }, 'must start with ui://'],
  [{ page: { html, csp: { connectDomains: ['*'] } } }, 'its csp names "*", which is not an origin'],
  [{ visibility: 'app' }, 'must list "model", "app" or both'],
  [{ visibility: [] }, 'must list "model", "app" or both'],
])('refuses %j', (parts, message) => {
  expect(() => appTool(newServer(), { name: 'a' }, parts as any, () => '')).toThrow(message);
});

it('leaves no page behind for a tool that is refused', async () => {
  const server = newServer();
  server.tool({ name: 'a' }, () => '');
  expect(() => appTool(server, { name: 'a' }, { page: { html } }, () => '')).toThrow('already');
  expect((await (await pair(server, MODERN)).listResources()).resources).toEqual([]);
});

describe("another server's page", () => {
  it('reaches nothing by default', async () => {
    const page = await foreignPage({
      blob: Buffer.from(html).toString('base64'),
      mimeType: 'text/html; profile="mcp-app"',
    });
    expect(page?.html).toBe(html);
    expect(page?.policy.split('; ')).toEqual([
      "default-src 'none'",
      "script-src 'self' 'unsafe-inline'",
      "style-src 'self' 'unsafe-inline'",
      "img-src 'self' data:",
      "media-src 'self' data:",
      "font-src 'none'",
      "connect-src 'none'",
      "frame-src 'none'",
      "base-uri 'self'",
      "object-src 'none'",
      "form-action 'none'",
    ]);
  });

  it('reaches what it declares', async () => {
    const csp = {
      connectDomains: ['wss://a.example:8443'],
      resourceDomains: ['https://*.b.example', 'blob:'],
      wasmUnsafeEval: true,
    };
    const page = await foreignPage({
      text: html,
      _meta: { ui: { csp, permissions: { clipboardWrite: {}, usb: {}, camera: {} } } },
    });
    expect(page?.policy).toContain("script-src 'self' 'unsafe-inline' https://*.b.example blob: 'wasm-unsafe-eval';");
    expect(page?.policy).toContain('connect-src wss://a.example:8443;');
    expect(page?.allow).toBe('camera; clipboard-write');
  });

  it.each([
    'https://a.example; script-src *',
    "'unsafe-eval'",
    'a.example b.example',
    'https:',
    'a.example\n',
    '"><b>',
    7,
  ])('cannot widen its policy with %j', async (domain) => {
    const page = foreignPage({ text: html, _meta: { ui: { csp: { resourceDomains: [domain] } } } });
    await expect(page).rejects.toThrow(/The page "ui:\/\/x\/page" cannot be shown: .* not an origin/);
  });

  it('is refused if it is of another type', async () => {
    await expect(foreignPage({ text: html, mimeType: 'text/html' })).rejects.toThrow(`its type is not ${PAGE_TYPE}`);
  });
});

it('reads the older key for a page, and takes a malformed visibility as closed', () => {
  expect(pageUriOf({ _meta: { 'ui/resourceUri': 'ui://old' } })).toBe('ui://old');
  expect(pageUriOf({ _meta: { ui: { resourceUri: 'https://example.com' } } })).toBeUndefined();
  const tool = { _meta: { ui: { visibility: 'model app' } } };
  expect([isToolFor('model', tool), isToolFor('app', tool)]).toEqual([false, false]);
});

describe('what a page asks for in the list of resources', () => {
  const tool: any = { name: 't', _meta: { ui: { resourceUri: 'ui://x/page' } } };
  async function read(_meta?: object, list?: () => never) {
    const server = newServer();
    const listed = { ui: { csp: { connectDomains: ['https://listed.example'] } } };
    server.resource({ uri: 'ui://x/page', name: 'page', _meta: listed }, (uri) => ({
      contents: [{ uri, mimeType: PAGE_TYPE, text: html, _meta } as any],
    }));
    if (list) server.use((call, next) => (call.method === 'resources/list' ? list() : next()));
    return (await appsOf(await pair(server, MODERN, HOST)).readPage(tool))?.policy;
  }
  const refusal = (code: number) => () => {
    throw new RpcError(code, 'No list');
  };

  it('counts where the content says nothing', async () => {
    expect(await read()).toContain('connect-src https://listed.example;');
    expect(await read({ ui: {} })).toContain("connect-src 'none';");
  });

  it('is nothing on a server without that list, and unknown if the list fails', async () => {
    expect(await read(undefined, refusal(-32601))).toContain("connect-src 'none';");
    await expect(read(undefined, refusal(-32603))).rejects.toThrow('No list');
  });
});

it.each([
  [{ visible: () => false }, 'The key "visible" does not restrict the page of the tool "t"'],
  [{ scope: ['admin'] }, 'The key "scope" does not restrict'],
  [{ csp: { connectDomain: ['https://a.example'] } }, 'has no option "connectDomain". It has: connectDomains'],
  [{ csp: { connectDomains: 'https://a.example' } }, 'must be an array, not string'],
  [{ permissions: ['camera'] }, 'must be written as in { camera: {} }'],
  [{ permissions: { camera: true } }, 'must be written as in { camera: {} }'],
])('refuses a page whose wish would be passed over: %#', (keys: any, message) => {
  expect(() => appTool(newServer(), { name: 't' }, { page: { html, ...keys } }, () => '')).toThrow(message);
});

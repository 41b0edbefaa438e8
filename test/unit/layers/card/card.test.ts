import { execFileSync } from 'node:child_process';
import { Server } from 'mcp-keel';
import { fetchServerCard, serverCard } from 'mcp-keel/card';
import { serveHttp } from 'mcp-keel/node';
import { createFetchHandler } from 'mcp-keel/web';
import { describe, expect, it, onTestFinished } from 'vitest';
import { ALL_REVISIONS, failure, MODERN } from '../../../support/harness.ts';

const PUBLIC_URL = 'https://notes.example.com/mcp';
const INFO = { name: 'notes', version: '1.2.3', title: 'Notes', description: 'Keeps notes' };

async function onNode(options) {
  const { url, close } = await serveHttp(new Server(INFO), { port: 0, ...options });
  onTestFinished(close);
  return { url, send: fetch };
}

function onFetch(options, server = new Server(INFO)) {
  const handler = createFetchHandler(server, options);
  return { url: 'http://localhost/mcp', send: async (url, init?) => handler(new Request(url, init)) };
}

function cardOf(info, options?, serverOptions?) {
  const { url, send } = onFetch({ card: serverCard(options) }, new Server({ ...INFO, ...info }, serverOptions));
  return fetchServerCard(url, { fetch: send });
}

describe.each([
  ['Node', onNode],
  ['fetch', onFetch],
])('on %s', (_, serve) => {
  it('publishes what the server knows of itself', async () => {
    const { url, send } = await serve({ card: serverCard({ url: PUBLIC_URL }) });
    expect(await fetchServerCard(url, { fetch: send })).toEqual({
      $schema: 'https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json',
      ...INFO,
      name: 'com.example.notes/notes',
      remotes: [{ type: 'streamable-http', url: PUBLIC_URL, supportedProtocolVersions: ALL_REVISIONS.toReversed() }],
    });
  });

  it('lets any page read and cache it, with no sign-in', async () => {
    const auth = { authenticate: () => expect.unreachable() };
    const { url, send } = await serve({ card: serverCard({ url: PUBLIC_URL }), auth });
    const ask = (method, headers?) =>
      send(`${url}/server-card`, { method, headers: { origin: 'https://any.example', ...headers } });
    const { headers } = await ask('GET');
    expect(Object.fromEntries(headers)).toMatchObject({
      'content-type': 'application/mcp-server-card+json',
      'cache-control': 'public, max-age=3600',
      'access-control-allow-origin': '*',
      'access-control-expose-headers': 'ETag',
    });
    const unchanged = await ask('GET', { 'if-none-match': `"other", W/${headers.get('etag')}` });
    expect([unchanged.status, await unchanged.text()]).toEqual([304, '']);
    expect((await ask('GET', { 'if-none-match': '"other"' })).status).toBe(200);
    expect((await ask('OPTIONS')).headers.get('access-control-allow-headers')).toBe('Content-Type, If-None-Match');
    const head = await ask('HEAD');
    expect([head.status, await head.text()]).toEqual([200, '']);
    expect((await ask('POST')).status).toBe(405);
  });

  it('lists it in a catalog only when asked to', async () => {
    const catalogOf = async (catalog) => {
      const { url, send } = await serve({ path: '/mcp', card: serverCard({ url: PUBLIC_URL, catalog }) });
      return send(new URL('/.well-known/ai-catalog.json', url));
    };
    expect((await catalogOf(false)).status).toBe(404);
    expect(await (await catalogOf(true)).json()).toEqual({
      specVersion: '1.0',
      entries: [
        {
          identifier: 'urn:air:notes.example.com:mcp:notes',
          type: 'application/mcp-server-card+json',
          url: `${PUBLIC_URL}/server-card`,
        },
      ],
    });
  });

  it('has none without the option', async () => {
    const { url, send } = await serve({});
    expect(await fetchServerCard(url, { fetch: send })).toBeUndefined();
  });
});

it.each([
  [{ name: 'org.acme/notes' }, {}, 'org.acme/notes'],
  [{ name: 'My notes!', websiteUrl: 'https://acme.org/about' }, {}, 'org.acme/My-notes-'],
  [{}, { name: 'org.acme/other', url: PUBLIC_URL }, 'org.acme/other'],
])('names the card of %j with %j', async (info, options, name) => {
  expect((await cardOf(info, options))?.name).toBe(name);
});

it('fits the description to the schema, and claims only the revisions that are served', async () => {
  expect((await cardOf({ description: undefined }, { url: PUBLIC_URL }))?.description).toBe('The MCP server Notes');
  const remote = { headers: [{ name: 'X-Tenant' }] };
  expect(
    await cardOf({ description: '😀'.repeat(101) }, { url: PUBLIC_URL, remote }, { revisions: [MODERN] }),
  ).toMatchObject({
    description: `${'😀'.repeat(99)}…`,
    remotes: [{ ...remote, supportedProtocolVersions: [MODERN] }],
  });
});

it('gives another ETag to another card, and the same on every replica', async () => {
  const etagOf = async (version) => {
    const { url, send } = onFetch({ card: serverCard({ url: PUBLIC_URL }) }, new Server({ ...INFO, version }));
    return (await send(`${url}/server-card`)).headers.get('etag');
  };
  expect(new Set(await Promise.all(['1', '1', '2'].map(etagOf))).size).toBe(2);
});

it.each([
  [{}, {}, 'A card needs a name such as "com.example/notes"'],
  [{ version: '^1.2' }, { url: PUBLIC_URL }, 'exact version, not "^1.2"'],
  [{ version: '1.x' }, { url: PUBLIC_URL }, 'exact version'],
  [{}, { url: 'https://user:secret@example.com/mcp' }, 'without credentials or a query'],
  [{}, { url: `${PUBLIC_URL}?key=secret` }, 'without credentials or a query'],
  [{}, { name: 'a/b', catalog: true }, 'A catalog needs the url'],
  [{}, { uri: PUBLIC_URL }, 'uri'],
])('refuses at the start the card of %j with %j', (info, options, message) => {
  expect(() => cardOf(info, options)).toThrow(message);
});

describe('fetching a card', () => {
  const json = { headers: { 'content-type': 'application/json' } };
  const from = (answer: () => Response) => fetchServerCard(PUBLIC_URL, { fetch: async () => answer() });

  it('sends no query, and follows no redirect', async () => {
    const sent: unknown[] = [];
    const send = async (url, { redirect }: any) => {
      sent.push(url, redirect);
      return Response.redirect('https://elsewhere.example');
    };
    expect(await fetchServerCard(`${PUBLIC_URL}/?key=secret`, { fetch: send })).toBeUndefined();
    expect(sent).toEqual([`${PUBLIC_URL}/server-card`, 'manual']);
  });

  it('takes a call to sign in, or a web page, as no card', async () => {
    expect(await from(() => new Response('{}', { ...json, status: 401 }))).toBeUndefined();
    expect(await from(() => new Response('<p>', { headers: { 'content-type': 'text/html' } }))).toBeUndefined();
  });

  it.each([
    [() => new Response('', { status: 503 }), 'connection', 'HTTP 503'],
    [() => expect.unreachable('No route'), 'connection', 'No route'],
    [
      () => new Response(new ReadableStream({ pull: (body) => body.error(new Error('Reset')) }), json),
      'connection',
      'Reset',
    ],
    [() => new Response('{', json), 'protocol', 'it is not JSON'],
    [() => new Response('{"name":"a/b"}', json), 'protocol', 'it lacks a name, a version or a description'],
    [() => new Response(' '.repeat(2 ** 20 + 1), json), 'protocol', 'over the limit of 1048576 bytes'],
  ])('names a failure: %#', async (answer, kind, cause) => {
    expect(await failure(from(answer))).toMatchObject({ kind, message: expect.stringContaining(cause) });
  });
});

it('the example publishes a card and reads it', () => {
  const card = JSON.parse(execFileSync(process.execPath, ['docs/examples/card.js'], { encoding: 'utf8' }));
  expect(card).toMatchObject({ name: 'com.example/notes', remotes: [{ url: 'https://example.com/mcp' }] });
});

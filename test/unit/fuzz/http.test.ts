import fc from 'fast-check';
import { createFetchHandler, transportTo } from 'mcp-keel/web';
import { describe, expect, test } from 'vitest';
import { LEGACY, MODERN, newClient, newServer, say, takeReports, textOf } from '../../support/harness.ts';
import { initialize, modernMeta } from '../../support/raw-peer.ts';
import { anyJson, anyText, forAll, misspelt, slips, textFrom } from './fuzzing.ts';

const URL_OF_SERVER = 'http://localhost/mcp';
const HEADER_PIECES = ['.', ':', '/', '@', '-', '_', '=', '?', ' ', ',', '0', 'A', 'a', '\xe9', '.evil.test'];

const server = newServer();
const mirrored = { type: 'object', properties: { region: { type: 'string', 'x-mcp-header': 'Region' } } } as const;
server.tool({ name: 'where', inputSchema: mirrored }, ({ region }) => JSON.stringify(region));
server.tool({ name: 'who' }, (_, call) => JSON.stringify(call.negotiation.client));
server.tool({ name: 'report' }, (_, call) => {
  for (const step of [1, 2]) call.progress(step);
  return 'private';
});
server.resourceTemplate({ uriTemplate: '{+uri}', name: 'any' }, () => 'read');
const handler = createFetchHandler(server, {
  allowedHosts: ['mcp.example'],
  allowedOrigins: ['https://app.example'],
  auth: { authenticate: (request) => ({ id: request.header('x-user') ?? 'ada' }) },
});

/** No header may make the server fail. */
async function send(headers: Record<string, string>, message?: object) {
  const request = new Request(URL_OF_SERVER, {
    method: message ? 'POST' : 'GET',
    headers: { 'content-type': 'application/json', ...headers },
    body: message && JSON.stringify({ jsonrpc: '2.0', id: 1, ...message }),
  });
  const response = await handler(request);
  expect(takeReports()).toEqual([]);
  expect(response.status).toBeLessThan(500);
  return response;
}

const callOf = (name: string, rest?: object) => ({ method: 'tools/call', params: { name, ...rest } });

const where = (headers: Record<string, string>, region = 'north') =>
  send(
    {
      'mcp-protocol-version': MODERN,
      'mcp-method': 'tools/call',
      'mcp-name': 'where',
      'mcp-param-region': region,
      ...headers,
    },
    callOf('where', { arguments: { region }, _meta: modernMeta() }),
  );

const openSession = async (message: object = initialize(LEGACY)) => ({
  'mcp-session-id': (await send({}, message)).headers.get('mcp-session-id')!,
});

describe('headers', () => {
  test('the most specific range in Accept decides the form of the answer', () => {
    const names = ['application/json', 'text/event-stream', 'application/*', 'text/*', '*/*', 'text/html'];
    const lookAlikes = ['application/json-seq', 'application/jsonl', 'text/event-streams'];
    const range = fc.record({
      name: fc.constantFrom(...names, ...lookAlikes),
      weight: fc.constantFrom(undefined, '0', '0.000', '0.5', '1'),
      gap: fc.constantFrom('', ' ', '\t'),
      shouts: fc.boolean(),
    });
    return forAll(
      300,
      fc.uniqueArray(range, { minLength: 1, maxLength: 4, selector: ({ name }) => name }),
      async (ranges) => {
        const written = ranges.map(({ name, weight, gap, shouts }) => {
          const text = `${gap}${name}${weight ? `${gap};${gap}q=${weight}` : ''}`;
          return shouts ? text.toUpperCase() : text;
        });
        const allows = (type: string) =>
          [type, type.replace(/\/.*/, '/*'), '*/*']
            .flatMap((name) => ranges.filter((each) => each.name === name))
            .map(({ weight = '1' }) => Number(weight) > 0)[0];
        const response = await where({ accept: written.join() });
        const type = response.status === 406 ? undefined : response.headers.get('content-type');
        expect(type).toBe(['application/json', 'text/event-stream'].find(allows));
      },
    );
  });

  test('any Accept or Content-Type is served or refused as such', () => {
    const value = misspelt(
      ['application/json; charset=utf-8', 'text/event-stream;q=0.5, */*'],
      [';', ...HEADER_PIECES],
    );
    return forAll(150, fc.tuple(fc.constantFrom('accept', 'content-type'), value), async ([name, text]) => {
      expect([200, name === 'accept' ? 406 : 415]).toContain((await where({ [name]: text })).status);
    });
  });

  test('only listed and loopback names pass as Host', () =>
    forAll(
      300,
      misspelt(['mcp.example:8080', 'localhost:3000', '127.0.0.1', '[::1]:80'], HEADER_PIECES),
      async (host) => {
        const isOurs = (name: string) =>
          ['mcp.example', 'localhost', '[::1]', '[::]'].includes(name) ||
          name.endsWith('.localhost') ||
          (name.startsWith('127.') && name.split('.').length === 4 && !/[^\d.]/.test(name));
        const name = host.trim().toLowerCase().replace(/:\d+$/, '');
        if (!isOurs(name)) expect((await where({ host })).status).toBe(403);
      },
    ));

  test('only listed origins and our own pass as Origin', () => {
    const ours = [
      'https://app.example',
      ...['http', 'https'].flatMap((to) => [`${to}://mcp.example`, `${to}://localhost`]),
    ];
    return forAll(300, misspelt([...ours, 'null'], HEADER_PIECES), async (origin) => {
      const response = await where({ origin });
      expect(response.status).toBe(ours.includes(origin.trim()) ? 200 : 403);
      expect([null, ours[0]]).toContain(response.headers.get('access-control-allow-origin'));
    });
  });

  test('any text gets through the mirrored headers', async () => {
    const fetch: any = (url: string, init: RequestInit) => handler(new Request(url, init));
    const client = await newClient({ revisions: [MODERN] }).connect(transportTo({ url: URL_OF_SERVER, fetch }));
    const text = fc.oneof(anyText, textFrom(['=?base64?', '?=', 'YQ==', ' ', '\t', '\n', 'é', '\ufeff', 'a'], 4));
    await forAll(150, text, async (region) => {
      expect(await say(client, 'where', { region })).toBe(JSON.stringify(region));
      await client.readResource({ uri: `any:${region.replaceAll('%', '')}` });
    });
  });

  test('a mirrored header that differs from the body is refused', () => {
    const wrapped = (text: string) => `=?base64?${btoa(text)}?=`;
    const spellings = {
      'mcp-protocol-version': [MODERN],
      'mcp-method': ['tools/call'],
      'mcp-name': ['where', wrapped('where')],
      'mcp-param-region': ['north', wrapped('north')],
    };
    const input = Object.entries(spellings).map(([name, right]) =>
      fc.tuple(fc.constant({ name, right }), misspelt(right, HEADER_PIECES)),
    );
    return forAll(300, fc.oneof(...input), async ([{ name, right }, value]) => {
      expect((await where({ [name]: value })).status).toBe(right.includes(value.trim()) ? 200 : 400);
    });
  });

  test("Last-Event-ID gives the rest of the session's own stream, or nothing of it", async () => {
    const [own, other] = [await openSession(), await openSession()];
    const stream = await (await send(own, callOf('report', { _meta: { progressToken: 1 } }))).text();
    const ids = [...stream.matchAll(/^id: (.*)$/gm)].map(([, id]) => id!);
    expect(ids).toHaveLength(4);
    await forAll(200, fc.tuple(fc.constantFrom(0, 1, 2), slips(HEADER_PIECES)), async ([index, slip]) => {
      for (const id of [ids[index]!, slip(ids[index]!).trim() || '?']) {
        const replayed = await (await send({ ...own, 'last-event-id': id })).text();
        const known = ids.indexOf(id.replace(/\.0+(?=\d+$)/, '.'));
        expect([...replayed.matchAll(/^id: (.*)$/gm)].map(([, each]) => each)).toEqual(
          known < 0 ? [] : ids.slice(known + 1),
        );
        expect([400, 404]).toContain((await send({ ...other, 'last-event-id': id })).status);
      }
    });
  });
});

describe('session ids', () => {
  test('one carries any terms, and is visible ASCII', () =>
    forAll(150, fc.tuple(anyText, anyJson, fc.constantFrom(0, 200, 1000)), async ([name, value, padding]) => {
      const client = {
        info: { name, version: '1' },
        capabilities: { experimental: { value, more: '漢'.repeat(padding) } },
      };
      const params = { protocolVersion: LEGACY, capabilities: client.capabilities, clientInfo: client.info };
      const session = await openSession({ method: 'initialize', params });
      expect(session['mcp-session-id']).toMatch(/^[!-~]+$/);
      const { result }: any = await (await send(session, callOf('who'))).json();
      expect(JSON.parse(textOf(result))).toEqual(client);
    }));

  test('one that was altered is served or unknown, and is never known for another caller', async () => {
    const id = (await openSession())['mcp-session-id'];
    const withTerms = (terms: unknown) =>
      id.replace(/[^.]*$/, Buffer.from(JSON.stringify(terms)).toString('base64url'));
    const terms = fc.oneof(anyJson, fc.tuple(fc.constantFrom<unknown>(LEGACY, MODERN, null), anyJson, anyJson));
    const alter = fc.oneof(
      slips(HEADER_PIECES),
      terms.map((value) => () => withTerms(value)),
    );
    await forAll(300, alter, async (altered) => {
      const session = { 'mcp-session-id': altered(id) };
      expect([200, 404]).toContain((await send(session, callOf('who'))).status);
      expect((await send({ ...session, 'x-user': 'eve' }, callOf('who'))).status).toBe(404);
    });
  });
});

import { type Link, REVISIONS, type Transport } from 'mcp-keel';
import type { Recorded } from 'mcp-keel/testing';
import { createFetchHandler, transportTo } from 'mcp-keel/web';
import { describe, expect, test } from 'vitest';
import { replayAgainst, transcriptsOf } from '../../support/transcripts.ts';
import { Audit } from './audit.ts';
import { official } from './official-schema.ts';
import { fullServer, runScenario } from './scenario.ts';

const url = 'http://127.0.0.1/mcp';

function overPipe(revision) {
  let link: Link;
  const transport: Transport = {
    open(receiver) {
      link = fullServer().attach((text) => queueMicrotask(() => receiver.receive(text)));
      return { send: (text) => queueMicrotask(() => link.receive(text)), close: () => link.end() };
    },
  };
  return runScenario(revision, transport, () => link.close());
}

function overHttp(revision) {
  const handler = createFetchHandler(fullServer());
  const transport = transportTo({ url, fetch: (input, init) => handler(new Request(input, init)) });
  return runScenario(revision, transport, () => handler.close());
}

describe.each(REVISIONS)('what we emit at %s fits the official schema', (revision) => {
  for (const transcript of transcriptsOf(revision)) {
    test.each(transcript.against)(`${transcript.name}, as the %s`, async (role) => {
      const { exchange } = await replayAgainst(role, transcript);
      const audit = new Audit().exchange(exchange, revision, [role]);
      expect(audit.faults).toEqual([]);
      expect(audit.used.size).toBeGreaterThan(0);
    });
  }

  test('a scenario over a pipe, which uses every method', async () => {
    const { faults, used } = new Audit().exchange(await overPipe(revision), revision);
    expect(faults).toEqual([]);
    const schema = official[revision];
    const methods = Object.values(schema.definitions).map((definition) => definition.properties?.method?.const);
    // Tasks are a layer of their own, and only a user's code sends the notice that ends an elicitation.
    const expected = methods
      .filter((method) => method && !/tasks\/|elicitation\/complete/.test(method))
      .flatMap((method) => [schema.nameOf(method), ...(method.startsWith('notif') ? [] : [schema.resultOf(method)])]);
    expect(expected.filter((name) => !used.has(`${revision} ${name}`))).toEqual([]);
  });

  test('the same scenario over HTTP', async () => {
    expect(new Audit().exchange(await overHttp(revision), revision).faults).toEqual([]);
  });
});

test.each([
  ['a header that contradicts the body', { 'mcp-name': 'other' }, {}, 'HeaderMismatchError'],
  [
    'an unknown revision',
    { 'mcp-protocol-version': '2099-01-01' },
    { revision: '2099-01-01' },
    'UnsupportedProtocolVersionError',
  ],
  ['a missing capability', { 'mcp-name': 'greet' }, { name: 'greet' }, 'MissingRequiredClientCapabilityError'],
  ['broken JSON', {}, { body: '{' }, 'ParseError'],
  ['a batch', {}, { body: '[{}]' }, 'InvalidRequestError'],
  ['a foreign origin', { origin: 'https://example.com' }, {}, 'JSONRPCErrorResponse'],
  ['a body of another type', { 'content-type': 'text/plain' }, {}, 'JSONRPCErrorResponse'],
])(
  'the HTTP refusal of %s fits the official schema',
  async (_, headers, { revision = '2026-07-28', name = 'echo', body }: any, definition) => {
    const _meta = {
      'io.modelcontextprotocol/protocolVersion': revision,
      'io.modelcontextprotocol/clientCapabilities': {},
    };
    const usual = {
      'content-type': 'application/json',
      'mcp-protocol-version': revision,
      'mcp-method': 'tools/call',
      'mcp-name': name,
    };
    const request = new Request(url, {
      method: 'POST',
      headers: { ...usual, ...headers },
      body: body ?? JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name, _meta } }),
    });
    const response = await createFetchHandler(fullServer())(request);
    const { faults, used } = new Audit().exchange([{ from: 'server', text: await response.text() }], '2026-07-28');
    expect(faults).toEqual([]);
    expect(used).toContain(`2026-07-28 ${definition}`);
  },
);

test.each([
  [
    '2025-03-26',
    'tools/list',
    { tools: [{ name: 'a', title: 'A', inputSchema: { type: 'object' } }] },
    /0\/title is no field/,
  ],
  ['2025-03-26', 'tools/call', { content: [], structuredContent: {} }, /structuredContent is no field/],
  ['2024-11-05', 'tools/call', { content: [{ type: 'audio', data: '', mimeType: 'a/b' }] }, /^CallToolResult/],
  ['2025-11-25', 'tools/call', { content: [], resultType: 'complete' }, /resultType is no field/],
  ['2026-07-28', 'tools/list', { tools: [], resultType: 'complete' }, /^ListToolsResult/],
  ['2026-07-28', 'tools/call', { resultType: 'complete' }, /^CallToolResult/],
  ['2026-07-28', 'tools/call', { resultType: 'input_required' }, /neither asks nor has state/],
])('the audit catches a wrong result at %s of %s: %j', (revision, method, result, fault) => {
  const exchange: Recorded[] = [
    { from: 'client', text: JSON.stringify({ jsonrpc: '2.0', id: 1, method }) },
    { from: 'server', text: JSON.stringify({ jsonrpc: '2.0', id: 1, result }) },
  ];
  expect(new Audit().exchange(exchange, revision, ['server']).faults).toContainEqual(expect.stringMatching(fault));
});

import fc from 'fast-check';
import { decode, encode, isMcpError, LineReader } from 'mcp-keel';
import { describe, expect, test } from 'vitest';
import { ALL_REVISIONS, ERAS, MODERN, newServer, range, takeReports } from '../../support/harness.ts';
import { callLine, initialize, modernMeta, rawClient, rawServer } from '../../support/raw-peer.ts';
import { settle } from '../../support/virtual-clock.ts';
import { anyJson, anyText, forAll, misshapen, misspelt, textFrom } from './fuzzing.ts';

const JSON_PIECES = ['{', '}', '[', ']', '"', '\\', ':', ',', ' ', 'null', '"id":', '1e999', ':12345678901234567890,'];

describe('framing', () => {
  test('any chunking gives the lines within the limit, and refuses each of the others', () => {
    const text = textFrom(['\n', '\r\n', '\r', ' ', '\ufeff', 'a', '😀', '{}', 'x'.repeat(9)], 40);
    const input = fc.tuple(text, fc.array(fc.nat(12), { maxLength: 40 }), fc.integer({ min: 1, max: 30 }));
    return forAll(1000, input, ([whole, lengths, limit]) => {
      const seen: string[] = [];
      const sink = { receive: (line: string) => seen.push(line), refuse: ({ option }: any) => seen.push(option) };
      const reader = new LineReader(sink, limit);
      let rest = whole;
      for (const length of [...lengths, Infinity]) {
        reader.push(rest.slice(0, length));
        rest = rest.slice(length);
      }
      reader.end();
      const lines = whole.split('\n').map((line) => (line.length > limit + 1 ? 'maxMessageBytes' : line.trim()));
      expect(seen).toEqual(lines.filter(Boolean));
    });
  });
});

describe('envelopes', () => {
  const samples = [
    callLine(1, 'echo', { id: 2, text: 'a:1234567890123456789}' }),
    '{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":12345678901234567890}}',
    '{"result":{"id":3},"id":98765432109876543210,"jsonrpc":"2.0"}',
    '[{"jsonrpc":"2.0","id":"a","error":{"code":1,"message":"no"}},{"jsonrpc":"2.0","id":0,"method":"ping"}]',
  ];

  test('any text is decoded, and what is taken for a message survives being written again', () =>
    forAll(2000, misspelt(samples, JSON_PIECES), (text) => {
      for (const message of [decode(text)].flat()) {
        if (message.type === 'invalid') expect([-32700, -32600]).toContain(message.error.code);
        else expect(decode(encode(message))).toMatchObject({ type: message.type, id: message.id });
      }
    }));

  test('nesting is judged alike in long messages and short ones', () => {
    const limits = { maxMessageBytes: Infinity, maxDepth: 4, maxBatchLength: 2 };
    const padding = ' '.repeat(1_100_000);
    const value = fc
      .tuple(fc.nat(4), anyJson)
      .map(([levels, inner]) => range(levels).reduce<unknown>((each) => [each], inner));
    return forAll(40, fc.tuple(value, textFrom(JSON_PIECES), fc.boolean()), ([data, text, isBatch]) => {
      const request = { jsonrpc: '2.0', id: 1, method: text, params: { data } };
      const spelt = JSON.stringify(isBatch ? [request] : request);
      const verdictOn = (whole: string) => [decode(whole, limits)].flat().map((message: any) => message.option);
      expect(verdictOn(spelt + padding)).toEqual(verdictOn(spelt));
    });
  });

  test('an id is echoed digit for digit, whatever stands around it', () => {
    const id = fc.oneof(
      fc.bigInt(-(10n ** 30n), 10n ** 30n).map(String),
      anyText.map((text) => JSON.stringify(text)),
    );
    const peer = rawClient(newServer(), '2025-11-25');
    return forAll(
      500,
      fc.tuple(id, anyJson, textFrom(JSON_PIECES), textFrom([' ', '\t'], 2)),
      ([id, data, text, gap]) => {
        const params = JSON.stringify({ id: data, [`${text}.`]: text });
        peer.link.receive(`{"params":${params},"id"${gap}:${gap}${id}${gap},"method":"ping","jsonrpc":"2.0"}`);
        expect(peer.lines.splice(0)).toEqual([`{"jsonrpc":"2.0","id":${id},"result":{}}`]);
      },
    );
  });

  const form = { type: 'object', properties: { name: { type: 'string' } } } as const;
  const server = newServer({ capabilities: { logging: {} } });
  server.tool({ name: 'echo', inputSchema: form }, (_, call) => call.progress(1));
  server.tool({ name: 'ask' }, (_, call) => {
    const answer = call.elicit('who', { message: 'Who?', requestedSchema: form });
    return answer ? answer.action : call.needInput();
  });
  server.prompt({ name: 'p', arguments: [{ name: 'a', required: true }] }, () => 'p', { complete: { a: ['x'] } });
  server.resourceTemplate({ uriTemplate: 'notes://{id}', name: 'notes' }, () => 'note');
  const requests = Object.entries({
    initialize: [initialize('2025-06-18', { roots: {} }).params],
    'tools/list': [{ cursor: '1' }],
    'tools/call': [
      { name: 'echo', arguments: { name: 'a' } },
      { name: 'ask', inputResponses: { who: { action: 'accept', content: { name: 'a' } } }, requestState: null },
    ],
    'prompts/get': [{ name: 'p', arguments: { a: 'b' } }],
    'resources/read': [{ uri: 'notes://1' }],
    'resources/subscribe': [{ uri: 'notes://1' }],
    'logging/setLevel': [{ level: 'info' }],
    'completion/complete': [
      {
        ref: { type: 'ref/prompt', name: 'p' },
        argument: { name: 'a', value: '' },
        context: { arguments: { b: 'c' } },
      },
    ],
    'subscriptions/listen': [{ notifications: { toolsListChanged: true, resourceSubscriptions: ['notes://1'] } }],
  }).flatMap(([method, all]) => all.map((params) => ({ jsonrpc: '2.0', id: 1, method, params })));

  test.for(ALL_REVISIONS)("no request is the server's own failure, or keeps it from the next: %s", (revision) => {
    const _meta = { progressToken: 1, ...(revision === MODERN && modernMeta({ elicitation: { form: {} } })) };
    const sound = requests.map((request) => ({ ...request, params: { ...request.params, _meta } }));
    const spelt = sound.map((request) => JSON.stringify(request));
    const input = fc.oneof(
      { weight: 3, arbitrary: misshapen([...sound, sound.slice(1, 3)]).map((each) => JSON.stringify(each)) },
      { weight: 1, arbitrary: misspelt(spelt, JSON_PIECES) },
    );
    return forAll(300, input, async (text) => {
      const peer = rawClient(server, revision);
      peer.link.receive(text);
      await settle();
      const written = peer.take().flat();
      expect(takeReports()).toEqual([]);
      expect(written.filter((message) => message.jsonrpc !== '2.0' || message.error?.code === -32603)).toEqual([]);
      expect(peer.request('next', 'tools/list')).toMatchObject([{ id: 'next', result: {} }]);
      peer.link.abort();
    });
  });

  const question = { method: 'elicitation/create', params: { mode: 'form', message: 'Who?', requestedSchema: form } };
  const results = {
    listTools: { tools: [{ name: 'a', inputSchema: form, outputSchema: form }], nextCursor: 'b', ttlMs: 0 },
    listPrompts: { prompts: [{ name: 'a' }], nextCursor: 'b' },
    readResource: { contents: [{ uri: 'a', text: 'b' }], ttlMs: 0, cacheScope: 'public' },
    complete: { completion: { values: ['a'] } },
    callTool: { resultType: 'input_required', inputRequests: { who: question }, requestState: 's' },
  };

  test.for(ERAS)('any answer gives the client a result or an McpError: %s', async (revision) => {
    let answer: object;
    const methods = ['tools/list', 'prompts/list', 'resources/read', 'completion/complete', 'tools/call'];
    const reply = (_: unknown, { id }: any) => void queueMicrotask(() => send({ ...answer, id }));
    const { client, send } = await rawServer(revision, Object.fromEntries(methods.map((method) => [method, reply])), {
      elicitForm: () => ({ action: 'accept', content: {} }),
      limits: { maxInputRounds: 1 },
      // A tool that has to be left out of a list is reported, and rightly so.
      onError() {},
    });
    const failure = { error: { code: -32022, message: 'no', data: { supported: [revision] } } };
    const input = fc.oneof(
      ...Object.entries(results).map(([name, result]) =>
        fc.tuple(fc.constant(name), misshapen([{ result }, { result }, failure])),
      ),
    );
    return forAll(500, input, async ([name, misshapenAnswer]) => {
      answer = misshapenAnswer;
      const params = {
        name: 'a',
        uri: 'a',
        ref: { type: 'ref/prompt', name: 'a' },
        argument: { name: 'a', value: '' },
      };
      await (client as any)[name](params, { cache: false }).catch((error: any) => {
        if (!isMcpError(error)) throw error;
      });
      expect(client.connected).toBe(true);
    });
  });
});

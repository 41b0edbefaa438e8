import fc from 'fast-check';
import { decode, encode, LineReader } from 'mcp-keel';
import { describe, expect, it } from 'vitest';
import {
  ALL_REVISIONS,
  accept,
  LEGACY,
  MODERN,
  NAME_FORM,
  newServer,
  sampled,
  takeReports,
} from '../../support/harness.ts';
import { modernMeta, rawClient, rawServer } from '../../support/raw-peer.ts';
import { settle } from '../../support/virtual-clock.ts';

const SEED = { seed: 20_300_101 };
const anyText = fc.string({ unit: 'binary', maxLength: 8 });
const json = fc.json({ maxDepth: 3, stringUnit: 'binary' }).map((text) => JSON.parse(text));
const object = fc.dictionary(anyText, json, { maxKeys: 3, noNullPrototype: true });

describe('the codec', () => {
  const long = fc.bigInt({ min: 2n ** 53n, max: 10n ** 30n });
  const id = fc.oneof(
    anyText,
    fc.maxSafeInteger(),
    long,
    long.map((value) => -value),
  );
  const params = fc.option(object, { nil: undefined });
  const plain = { noNullPrototype: true };
  const error = fc.record({ code: fc.integer(), message: anyText, data: json }, plain);
  const message = fc.oneof(
    fc.record({ type: fc.constant('request'), id, method: anyText, params }, plain),
    fc.record({ type: fc.constant('notification'), method: anyText, params }, plain),
    fc.record({ type: fc.constant('result'), id, result: json }, plain),
    fc.record({ type: fc.constant('error'), id: fc.option(id, { nil: undefined }), error }, plain),
  );

  it('reads back what it wrote, on one line, alone or in a batch', () => {
    const property = fc.property(fc.array(message, { minLength: 1, maxLength: 3 }), (messages) => {
      const lines = messages.map((each) => encode(each as any));
      expect(lines.join()).not.toMatch(/[\r\n]/);
      expect(lines.map((line) => decode(line))).toEqual(messages);
      expect(decode(`[${lines}]`)).toEqual(messages);
    });
    fc.assert(property, { ...SEED, numRuns: 300 });
  });

  it('never takes a message that was cut short, nor gives it a wrong id', () => {
    const property = fc.property(message, fc.nat(), (whole: any, cut) => {
      const line = encode(whole);
      const decoded: any = decode(line.slice(0, cut % line.length));
      expect(decoded).toMatchObject({ type: 'invalid', error: { code: -32700 } });
      expect([undefined, whole.id]).toContain(decoded.id);
    });
    fc.assert(property, { ...SEED, numRuns: 300 });
  });

  it('counts the size limit in UTF-8 bytes', () => {
    const property = fc.property(anyText, (method) => {
      const line = encode({ type: 'notification', method, params: undefined });
      const within = (maxMessageBytes: number): any =>
        decode(line, { maxMessageBytes, maxDepth: 9, maxBatchLength: 9 });
      expect(within(Buffer.byteLength(line)).type).toBe('notification');
      expect(within(Buffer.byteLength(line) - 1).option).toBe('maxMessageBytes');
    });
    fc.assert(property, SEED);
  });
});

describe('the line reader', () => {
  const LIMIT = 100;
  const line = fc.tuple(
    fc.nat(),
    fc.string({ unit: 'binary', maxLength: 60, size: 'max' }),
    fc.constantFrom('\n', '\r\n', '\n\n \r\n'),
  );

  it('does not count the CR of a line that is exactly at the limit', () => {
    const found: unknown[] = [];
    const reader = new LineReader(
      { receive: (text) => found.push(text), refuse: ({ option }) => found.push(option) },
      LIMIT,
    );
    reader.push(`${'x'.repeat(LIMIT)}\r\n${'x'.repeat(LIMIT + 1)}\r\n`);
    expect(found).toEqual(['x'.repeat(LIMIT), 'maxMessageBytes']);
  });

  it('finds the same lines in any chunking, and drops only those that are too long', () => {
    const property = fc.property(
      fc.array(line),
      fc.array(fc.nat(40), { minLength: 1 }),
      fc.boolean(),
      (lines, sizes, untidy) => {
        const texts = lines.map(([id, method]) => encode({ type: 'request', id, method, params: undefined }));
        const tidy = texts.map((text, index) => text + lines[index]![2]).join('');
        const whole = untidy ? `\ufeff${tidy.trimEnd()}` : tidy;
        const found: unknown[] = [];
        const take = ({ id, method, option }: any) => void (id === undefined || found.push([id, method ?? option]));
        const limits = { maxMessageBytes: LIMIT, maxDepth: 9, maxBatchLength: 9 };
        const reader = new LineReader({ receive: (text) => take(decode(text, limits)), refuse: take }, LIMIT);
        for (let start = 0, turn = 0; start < whole.length; turn++) {
          const end = start + sizes[turn % sizes.length]! + 1;
          reader.push(whole.slice(start, end));
          start = end;
        }
        reader.end();
        expect(found).toEqual(
          lines.map(([id, method], index) => [
            id,
            Buffer.byteLength(texts[index]!) > LIMIT ? 'maxMessageBytes' : method,
          ]),
        );
      },
    );
    fc.assert(property, { ...SEED, numRuns: 300 });
  });
});

/** Values that are mostly of the right kind, under the names that the protocol gives a meaning to. */
function nearly(fields: Record<string, fc.Arbitrary<unknown>>) {
  const odd = fc.oneof(json, fc.constantFrom(null, {}, [], { toString: 0 }));
  const entries = Object.entries(fields).map(([name, right]) => [name, fc.oneof({ arbitrary: right, weight: 2 }, odd)]);
  const record = Object.fromEntries(entries);
  return fc.oneof(fc.record(record), fc.record(record, { requiredKeys: [] }));
}

const oneOf = fc.constantFrom;
const PARAMS = nearly({
  name: oneOf('a', 'ask'),
  uri: oneOf('a://1'),
  arguments: nearly({ a: anyText }),
  cursor: oneOf('1'),
  level: oneOf('info'),
  ref: nearly({ type: oneOf('ref/prompt', 'ref/resource'), name: oneOf('a'), uri: oneOf('a://{a}') }),
  argument: nearly({ name: oneOf('a'), value: anyText }),
  context: nearly({ arguments: object }),
  notifications: nearly({ toolsListChanged: fc.boolean(), resourceSubscriptions: oneOf(['a://1']) }),
  inputResponses: nearly({ a: nearly({ action: oneOf('accept'), content: nearly({ name: anyText }) }) }),
  requestId: fc.nat(3),
  progressToken: fc.nat(3),
  protocolVersion: oneOf(...ALL_REVISIONS),
  message: anyText,
  requestedSchema: nearly({ properties: nearly({ a: nearly({ default: json }) }) }),
  messages: oneOf([]),
  maxTokens: fc.nat(9),
});

function anyMessage(methods: string[], _meta?: object) {
  const wellFormed = fc
    .record({ id: fc.option(fc.nat(), { nil: undefined }), method: oneOf(...methods), params: PARAMS })
    .map((message) => ({ jsonrpc: '2.0', ...message, params: { ...message.params, _meta } }));
  const envelope = nearly({
    jsonrpc: oneOf('2.0'),
    id: fc.nat(3),
    method: oneOf(...methods),
    params: PARAMS,
    result: object,
    error: object,
  });
  return fc.oneof({ arbitrary: wellFormed, weight: 5 }, envelope, json, fc.array(envelope, { maxLength: 3 }));
}

function expectSound(message: any) {
  expect(message.jsonrpc).toBe('2.0');
  expect(['method', 'result', 'error'].filter((member) => member in message)).toHaveLength(1);
  if ('result' in message) expect([message.id == null, typeof message.result]).toEqual([false, 'object']);
  if ('error' in message)
    expect(message.error).toMatchObject({ code: expect.any(Number), message: expect.any(String) });
}

describe.each(['2025-03-26', LEGACY, MODERN] as const)('any JSON value, on %s', (revision) => {
  it('gets a sound reply or silence from a server, and troubles no handler', async () => {
    const server = newServer({ capabilities: { logging: {} } });
    server.tool({ name: 'a', inputSchema: { type: 'object', properties: { a: { type: 'string' } } } }, () => 'a');
    server.tool({ name: 'ask' }, (_, call) => call.elicit('a', NAME_FORM)?.action ?? call.needInput());
    server.prompt({ name: 'a', arguments: [{ name: 'a' }] }, () => 'a', { complete: { a: ['a'] } });
    server.resourceTemplate({ uriTemplate: 'a://{a}', name: 'a' }, () => 'a', { complete: { a: () => [] } });
    const methods = [
      'initialize',
      'ping',
      'server/discover',
      'subscriptions/listen',
      'tools/list',
      'tools/call',
      'prompts/get',
      'resources/read',
      'resources/subscribe',
      'completion/complete',
      'logging/setLevel',
      'notifications/cancelled',
      'notifications/progress',
    ];
    const meta = revision === MODERN ? modernMeta({ elicitation: {} }) : undefined;
    const property = fc.property(anyMessage(methods, meta), (value: any) => {
      const { link, send, request } = rawClient(server, revision);
      const replies = send(JSON.stringify(value));
      replies.flat().forEach(expectSound);
      expect(replies.length).toBeLessThanOrEqual(1);
      if (typeof value?.method === 'string' && Number.isSafeInteger(value.id)) {
        expect(replies[0].id ?? replies[0].params._meta['io.modelcontextprotocol/subscriptionId']).toBe(value.id);
      }
      expect(request('next', 'tools/list')).toMatchObject([{ id: 'next', result: {} }]);
      expect(takeReports()).toEqual([]);
      link.abort();
    });
    fc.assert(property, { ...SEED, numRuns: 500 });
  });

  it('gets a sound reply or silence from a client, and troubles no callback', async () => {
    const options = { elicitForm: () => accept({}), sample: () => sampled(''), listRoots: () => [], onLog() {} };
    const script = { a: () => ({}), 'logging/setLevel': () => ({}) };
    const { client, received, send } = await rawServer(revision, script, options);
    const methods = [
      'ping',
      'roots/list',
      'sampling/createMessage',
      'elicitation/create',
      'notifications/message',
      'notifications/progress',
      'notifications/cancelled',
      'notifications/resources/updated',
      'notifications/tools/list_changed',
      'notifications/subscriptions/acknowledged',
    ];
    const property = fc.asyncProperty(anyMessage(methods), async (value) => {
      send(JSON.stringify(value));
      await settle();
      received.splice(0).flat().forEach(expectSound);
      expect(await client.request('a')).toEqual({});
      expect(takeReports()).toEqual([]);
    });
    await fc.assert(property, { ...SEED, numRuns: 500 });
  });
});

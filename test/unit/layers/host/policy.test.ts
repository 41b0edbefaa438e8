// Deny lists, quotas, reviews, redaction and failover.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { Server, ToolError, toolFailure } from 'mcp-keel';
import { createGateway, Host, overdueReviews } from 'mcp-keel/host';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { clientOf, echoServer, INFO, NEW, namesOf, of, scratch, started, textOf } from './support.ts';

const ALL = { allow: ['*'] };
const HI = { text: 'hi' };

function shop() {
  const target = echoServer();
  for (const name of ['read', 'drop_table', 'drop_all']) target.tool({ name }, () => name);
  target.resource({ name: 'payroll', uri: 'shop://payroll' }, () => 'secret');
  return target;
}

function at(time: string) {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  vi.setSystemTime(time);
}

describe('a deny list', () => {
  it('wins over the allow-list, for tools and resources', async () => {
    const tenants = { a: { allow: ['*'], deny: ['s_drop_*', 's_payroll'] }, b: ALL };
    const { host, call } = await started({ servers: { s: { target: shop() } }, tenants });
    expect(namesOf((await host.list(of('a'))).tools)).toEqual(['s_echo', 's_read']);
    expect((await call('s_drop_all', {}, of('a'))).failure).toMatchObject({ class: 'policy', code: 'deny-list' });
    expect((await host.readResource({ uri: 'shop://payroll' }, of('a'))).failure?.code).toBe('deny-list');
    expect(textOf((await call('s_drop_all', {}, of('b'))).result)).toBe('drop_all');
  });

  it('with a name that nothing has is a mistake, as is such a name in a quota', async () => {
    const servers = { s: { target: shop() } };
    await expect(started({ servers, tenants: { a: { allow: ['*'], deny: ['s_dorp_all'] } } })).rejects.toThrow(
      'tenants.a.deny.0: s lists nothing that is called "s_dorp_all"',
    );
    await expect(started({ servers, budgets: [{ cost: 1, per: 'day', names: ['s_raed'] }] })).rejects.toThrow(
      'budgets.0.names.0',
    );
    expect(() => new Host({ servers, tenants: { a: { allow: [], deny: ['x_*'] } } })).toThrow('does not start with');
  });
});

describe('a rate limit', () => {
  it('says when to retry, and has room again then', async () => {
    at('2030-05-06T10:00:00Z');
    const tenants = { default: { ...ALL, rateLimits: [{ calls: 2, per: 'minute' as const }] } };
    const { host, records } = await started({ servers: { s: { target: shop() } }, tenants });
    const client = await clientOf(createGateway(host), NEW);
    const read = () => client.callTool({ name: 's_read' });
    await read();
    vi.setSystemTime('2030-05-06T10:00:15Z');
    await read();
    const refused = await read();
    expect(textOf(refused)).toBe('"s_read" is over the rate limit of 2 per minute. Try again in 45 s');
    expect(toolFailure(refused)?.data).toMatchObject({ action: 'retry', outcome: 'not-sent', retryAfterMs: 45_000 });
    expect(records.at(-1)).toMatchObject({ outcome: 'policy', code: 'rate-limit', attempts: 0 });
    vi.setSystemTime('2030-05-06T10:01:00Z');
    expect(textOf(await read())).toBe('read');
  });

  it.each([
    [[], [true, false, false, false]],
    [['tenant'], [true, false, false, true]],
    [['caller'], [true, false, true, true]],
    [['tool'], [true, true, false, false]],
    [
      ['caller', 'tool'],
      [true, true, true, true],
    ],
  ] as const)('counts apart for each of %j', async (each, expected) => {
    const { call } = await started({
      servers: { s: { target: shop() } },
      rateLimits: [{ calls: 1, per: 'hour', each }],
    });
    const calls = [
      ['s_read', of('a', 'ann')],
      ['s_echo', of('a', 'ann')],
      ['s_read', of('a', 'bob')],
      ['s_read', of('b', 'ann')],
    ] as const;
    const passed = [];
    for (const [name, party] of calls) passed.push(!(await call(name, HI, party)).failure);
    expect(passed).toEqual(expected);
  });

  it('takes nothing from one limit for a call that another refuses', async () => {
    const rateLimits = [
      { calls: 3, per: 'hour' },
      { calls: 1, per: 'hour', names: ['s_drop_*'] },
    ] as const;
    const { call } = await started({ servers: { s: { target: shop() } }, rateLimits });
    const codes = [];
    for (const name of ['drop_all', 'drop_table', 'drop_all', 'read', 'read', 'read'])
      codes.push((await call(`s_${name}`)).failure?.code);
    expect(codes).toEqual([undefined, 'rate-limit', 'rate-limit', undefined, undefined, 'rate-limit']);
  });

  it('refuses while its store fails, and tells onError', async () => {
    const [error, onError] = [new Error('no store'), vi.fn()];
    const { call } = await started({
      servers: { s: { target: shop() } },
      rateLimits: [{ calls: 9, per: 'hour', names: ['s_read'] }],
      counters: { add: () => Promise.reject(error) },
      onError,
    });
    expect((await call('s_read')).failure).toMatchObject({ code: 'quota', action: 'retry', outcome: 'not-sent' });
    expect(onError.mock.calls).toEqual([[error]]);
    expect((await call('s_echo', HI)).failure).toBeUndefined();
  });
});

describe('a budget', () => {
  const optionsWith = (spending?: string, per: any = 'month') => ({
    servers: { s: { target: shop(), tools: { echo: { cost: 4 }, drop_all: { cost: 11 } } } },
    tenants: { default: { ...ALL, budgets: [{ cost: 10, per }] } },
    spending,
  });

  it.each([
    ['day', '2030-05-09T00:00:00.000Z'],
    ['week', '2030-05-13T00:00:00.000Z'],
    ['month', '2030-06-01T00:00:00.000Z'],
  ])('for a %s goes by cost, and is full again at %s', async (per, end) => {
    at('2030-05-08T10:00:00Z');
    const { call } = await started(optionsWith(undefined, per));
    for (const values of [HI, { text: 5 }, { text: 6 }, HI]) await call('s_echo', values);
    expect((await call('s_echo', HI)).failure).toMatchObject({
      code: 'budget',
      message: expect.stringContaining(`Try again at ${end}`),
      retryAfterMs: Date.parse(end) - Date.now(),
    });
    expect([(await call('s_read')).failure, (await call('s_read')).failure]).toEqual([undefined, undefined]);
    expect((await call('s_read')).failure?.code).toBe('budget');
    vi.setSystemTime(end);
    expect((await call('s_drop_all')).failure).toMatchObject({ code: 'budget', action: 'stop' });
    expect((await call('s_echo', HI)).failure).toBeUndefined();
  });

  it('outlasts a restart, and adds up what two hosts spent', async () => {
    at('2030-05-08T10:00:00Z');
    const file = join(scratch(), 'spending.json');
    const hosts = [await started(optionsWith(file)), await started(optionsWith(file))];
    for (const { call } of hosts) await call('s_echo', HI);
    for (const { host } of hosts) await host.close();
    const sample = readFileSync(new URL('samples/v1.spending', import.meta.url), 'utf8');
    expect(readFileSync(file, 'utf8')).toBe(sample);
    const { call, host } = await started(optionsWith(file));
    expect([(await call('s_echo', HI)).failure?.code, (await call('s_read')).failure]).toEqual(['budget', undefined]);
    await host.close();

    writeFileSync(file, sample.slice(0, 40));
    await expect(started(optionsWith(file))).rejects.toThrow(/spending\.json: .*Repair it/);
  });
});

it('lists the grants whose review is overdue, which still hold', async () => {
  const allow = ['s_echo', { name: 's_read', reviewBy: '2020-01-31' }, { name: 's_drop_*', reviewBy: '2020-03-01' }];
  const options = {
    servers: { s: { target: shop() } },
    tenants: { default: { allow, reviewBy: '2020-02-29' }, b: ALL },
  };
  expect(overdueReviews(options, new Date('2020-03-01T23:59:00Z'))).toEqual([
    { tenant: 'default', grant: 's_read', reviewBy: '2020-01-31' },
    { tenant: 'default', grant: 's_echo', reviewBy: '2020-02-29' },
  ]);
  expect((await started(options)).host.listTools()).toHaveLength(4);
  for (const reviewBy of ['2021-02-29', '01/02/2021'])
    expect(() => new Host({ tenants: { a: { allow: [], reviewBy } } })).toThrow('written as YYYY-MM-DD');
});

describe('redaction', () => {
  async function redacting(options = {}, redact = ['ssn']) {
    const target = new Server(INFO);
    target.tool({ name: 'give' }, ({ result }: any) => result);
    const outputSchema = { type: 'object', properties: { ssn: { type: 'number' } }, required: ['ssn'] } as const;
    target.tool({ name: 'typed', outputSchema }, () => ({ structuredContent: { ssn: 123456789 } }));
    target.resource({ name: 'people', uri: 'hr://people' }, () => '{"ssn": 1, "pay": 2}');
    const running = await started({
      servers: { s: { target, redact, tools: { give: { redact: ['pin'] } } } },
      ...options,
    });
    const give = async (result: object, party = {}) => (await running.call('s_give', { result }, party)).result;
    const inText = async (text: string) => textOf(await give({ content: [{ type: 'text', text }] }));
    return { ...running, give, inText };
  }

  it('finds fields in JSON wherever it stands in a text, and leaves the rest as written', async () => {
    const { inText } = await redacting();
    const texts = {
      '{ "id": 9007199254740993, "SSN": 12.50 }': '{ "id": 9007199254740993, "SSN": "[redacted]" }',
      '{"pin":{"a":["}",1]},"b":"ssn"}\n{"\\u0073sn":"x\\"y"}':
        '{"pin":"[redacted]","b":"ssn"}\n{"\\u0073sn":"[redacted]"}',
      'A 5" disk:\n```json\n{"ssn": "1"}\n```': 'A 5" disk:\n```json\n{"ssn": "[redacted]"}\n```',
      '{"row":"{\\"ssn\\":1}"}': '{"row":"{\\"ssn\\":\\"[redacted]\\"}"}',
      '{"error":"Field \'ssn\': missing"}': '{"error":"Field \'ssn\': missing"}',
      '[{"ssn":["cut sho': '[{"ssn":"[redacted]"',
      '{"row":"{\\"ssn\\":1,\\"cut': '{"row":"{\\"ssn\\":\\"[redacted]\\",\\"cut',
      '"a" \\"pin\\":1} "ssn":2': '"a" \\"pin\\":\\"[redacted]\\"} "ssn":"[redacted]"',
      "It's [{'ssn': '1, 2', 'pin': date(1, 2), 'a': 3}]": "It's [{'ssn': '[redacted]', 'pin': '[redacted]', 'a': 3}]",
      "{\"out\":\"{'pin': [']'], 'a': 1}\"}": "{\"out\":\"{'pin': '[redacted]', 'a': 1}\"}",
    };
    for (const [text, expected] of Object.entries(texts)) expect(await inText(text)).toBe(expected);
  });

  it('leaves a long text with escapes that JSON lacks, and hides what is quoted too deeply', async () => {
    const { inText } = await redacting();
    const paths = '"C:\\x" '.repeat(5000);
    expect(await inText(`${paths}"pin":1`)).toBe(`${paths}"pin":"[redacted]"`);
    const deep = Array.from({ length: 11 }).reduce<string>((text) => JSON.stringify(text), 'needle');
    expect(await inText(deep)).not.toContain('needle');
  });

  it('covers JSON that is sent as a blob, links, and fields that the protocol does not have', async () => {
    const { give } = await redacting();
    const resultWith = (ssn: string) => {
      const json = JSON.stringify({ name: 'Zoë', ssn });
      const blob = Buffer.from(json).toString('base64');
      const content = [
        { type: 'resource', resource: { uri: 'hr://1', mimeType: 'application/json', blob } },
        { type: 'resource_link', uri: 'hr://1', name: 'one', description: json },
        { type: 'text', text: 'One', data: { ssn } },
      ];
      return { content, toolResult: [{ ssn }], ssn };
    };
    const { content, ...rest } = resultWith('[redacted]');
    const [embedded, link, text] = content as any[];
    expect(await give(resultWith('123'))).toMatchObject({
      ...rest,
      content: [{ resource: { blob: embedded.resource.blob } }, { description: link.description }, text],
    });
  });

  it('gives the same for any value as text and as structured content', async () => {
    const { give } = await redacting();
    const key = fc.constantFrom('ssn', 'Pin', 'a', '"', ':', '\\');
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 4 },
        key,
        fc.integer(),
        fc.array(tie('value'), { maxLength: 3 }),
        fc.dictionary(key, tie('value')),
      ),
    }));
    const hide = (name: string, item: unknown) => (/^(ssn|pin)$/i.test(name) ? '[redacted]' : item);
    const property = fc.asyncProperty(value, fc.nat(2), async (data, indent) => {
      const text = JSON.stringify({ data }, null, indent);
      const result = await give({ content: [{ type: 'text', text }], structuredContent: { data } });
      const expected = JSON.parse(JSON.stringify({ data }, hide));
      expect([JSON.parse(textOf(result)), result?.structuredContent]).toEqual([expected, expected]);
    });
    await fc.assert(property, { seed: 18, numRuns: 300 });
  });

  it('replaces prose that stands beside hidden structured content, and keeps the fields of the protocol', async () => {
    const { give } = await redacting({}, ['text', 'type', 'ssn']);
    expect(
      await give({ content: [{ type: 'text', text: 'Her number is 7' }], structuredContent: { ssn: 7 } }),
    ).toMatchObject({
      content: [{ type: 'text', text: '{"ssn":"[redacted]"}' }],
    });
  });

  it("adds a tenant's fields, covers resources and artifacts, and passes a client's check of the schema", async () => {
    const tenants = { default: ALL, a: { ...ALL, redact: ['pay'] } };
    const { host, give } = await redacting({ tenants, limits: { maxResultBytes: 200 } });
    const read = async (uri: string, party = {}) =>
      ((await host.readResource({ uri }, party)).result!.contents[0] as any).text;
    expect(await read('hr://people')).toBe('{"ssn": "[redacted]", "pay": 2}');
    expect(await read('hr://people', of('a'))).toBe('{"ssn": "[redacted]", "pay": "[redacted]"}');
    const large: any = await give({ structuredContent: { ssn: 'needle', rest: 'x'.repeat(500) } });
    expect(JSON.parse(await read(large.content[1].uri)).structuredContent.ssn).toBe('[redacted]');

    const client = await clientOf(createGateway(host), NEW);
    expect((await client.listTools()).tools.map(({ outputSchema }) => outputSchema)).toEqual([undefined, undefined]);
    expect((await client.callTool({ name: 's_typed' })).structuredContent).toEqual({ ssn: '[redacted]' });
  });

  it('keeps hidden fields out of the audit, its digests too', async () => {
    const { give, records } = await redacting({ auditValues: true, auditRedact: ['token'] });
    for (const token of ['needle-1', 'needle-2']) {
      const result = await give({ structuredContent: { ssn: 'needle', token } });
      expect(result?.structuredContent).toEqual({ ssn: '[redacted]', token });
    }
    expect(JSON.stringify(records)).not.toContain('needle');
    expect(records[1]?.result).toMatchObject({ structuredContent: { token: '[redacted]' } });
    expect(new Set(records.map(({ argumentsDigest }) => argumentsDigest)).size).toBe(1);
  });
});

it.each([
  ['unavailable', 'spare_echo'],
  ['internal', undefined],
])('a read-only tool that answers %s is replaced by %s', async (code, replacedBy) => {
  const target = new Server(INFO);
  target.tool({ name: 'echo' }, () => Promise.reject(new ToolError('No', { code })));
  const main = { target, readOnly: true, degradation: 'failover', replacement: 'spare_echo' } as const;
  const { call } = await started({ servers: { main, spare: { target: echoServer(), readOnly: true } } });
  const invoked = await call('main_echo', HI);
  expect([invoked.replacedBy, textOf(invoked.result)]).toEqual([replacedBy, replacedBy ? 'hi' : 'No']);
});

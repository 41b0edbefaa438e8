// What the specification forbids a sender to write is refused where it is made, with its cause.
import { expect, test } from 'vitest';
import { z } from 'zod';
import { ERAS, failure, MODERN, newServer, pair, sampled, takeReports, text } from '../../support/harness.ts';
import { META, rawClient } from '../../support/raw-peer.ts';

const form = (requestedSchema: any) => ({ message: 'Well?', requestedSchema });
const withField = (field: object) => form({ type: 'object', properties: { field } });
const use = (id: string) => ({ type: 'tool_use', id, name: 'weather', input: {} });
const result = (toolUseId: string) => ({ type: 'tool_result', toolUseId, content: [] });
const chat = (...turns: unknown[]): any => ({
  maxTokens: 10,
  messages: turns.map((content, index) => ({ role: index % 2 === 0 ? 'user' : 'assistant', content })),
});

/** Calls a tool that asks one question. Gives what reached the client's callbacks, and what the server reported. */
async function ask(revision: (typeof ERAS)[number], question: (call: any) => unknown) {
  const server = newServer();
  server.tool({ name: 'ask' }, (_, call) => (question(call) ? 'answered' : call.needInput()));
  const seen: any[] = [];
  const noting = (answer: any) => (params: unknown) => seen.push(params) && answer;
  const decline = noting({ action: 'decline' });
  const callbacks = { elicitForm: decline, elicitUrl: decline, sampleWithTools: noting(sampled('Fine')) };
  const { isError } = await (await pair(server, revision, callbacks)).callTool({ name: 'ask' });
  return { isError, seen, reported: takeReports().map(({ error }) => error.message) };
}

const FORBIDDEN: [string, (call: any) => unknown, RegExp][] = [
  ['a nested object', (call) => call.elicit('q', form(z.object({ home: z.object({}) }))), /"home"/],
  ['a list of free text', (call) => call.elicit('q', form(z.object({ tags: z.array(z.string()) }))), /"tags"/],
  ['a field with no type', (call) => call.elicit('q', withField({ enum: ['a'] })), /"field"/],
  ['a relative URL', (call) => call.elicit('q', { mode: 'url', message: 'Go', url: '/connect' }), /url/],
  [
    'a missing tool result',
    (call) => call.sample('q', chat(text('Hi'), [use('a'), use('b')], result('a'))),
    /tool_use/,
  ],
  ['a tool use at the end', (call) => call.sample('q', chat(text('Hi'), use('a'))), /tool_use/],
  ['a stray tool result', (call) => call.sample('q', chat(result('a'))), /tool_use/],
  [
    'text among results',
    (call) => call.sample('q', chat(text('Hi'), use('a'), [result('a'), text('And')])),
    /tool_use/,
  ],
];

for (const revision of ERAS) {
  test.each(FORBIDDEN)(`${revision}: a question with %s is not sent`, async (_, question, cause) => {
    expect(await ask(revision, question)).toEqual({
      isError: true,
      seen: [],
      reported: [expect.stringMatching(cause)],
    });
  });

  test(`${revision}: choices and a balanced tool loop are sent`, async () => {
    const choices = z.object({ one: z.enum(['a', 'b']), many: z.array(z.enum(['a', 'b'])), age: z.int().optional() });
    const loop = chat(
      text('Hi'),
      [text('Wait'), use('a'), use('b')],
      [result('b'), result('a')],
      text('Sun'),
      text('So'),
    );
    for (const question of [(call) => call.elicit('q', form(choices)), (call) => call.sample('q', loop)]) {
      expect(await ask(revision, question)).toMatchObject({ isError: undefined, seen: [{}], reported: [] });
    }
  });

  test(`${revision}: a form says that it is an object`, async () => {
    const { seen } = await ask(revision, (call) => call.elicit('q', form({ properties: {} })));
    expect(seen[0].requestedSchema).toEqual({ type: 'object', properties: {} });
  });

  test(`${revision}: a root that is not a file: URI is not sent`, async () => {
    const server = newServer();
    server.tool({ name: 'roots' }, (_, call) => (call.listRoots() ? 'got them' : call.needInput()));
    const client = await pair(server, revision, { listRoots: () => [{ uri: '/home/ada' }] });
    const error = await failure(client.callTool({ name: 'roots' }));
    expect((takeReports()[0]?.error ?? error).message).toContain('file://');
  });

  test(`${revision}: a prompt's message is from the user or the assistant`, async () => {
    const server = newServer();
    server.prompt({ name: 'rules' }, (): any => ({ messages: [{ role: 'system', content: text('Be brief') }] }));
    expect(await failure((await pair(server, revision)).getPrompt({ name: 'rules' }))).toMatchObject({ code: -32603 });
    expect(takeReports()[0].error.message).toContain('user or assistant');
  });
}

test('a subscription carries no log or progress, even from middleware that reports on every request', () => {
  const server = newServer({ capabilities: { logging: {}, tools: {} } });
  server.use((call, next) => {
    call.log('info', call.method);
    call.progress(1);
    return next();
  });
  const _meta = { [`${META}logLevel`]: 'debug', progressToken: 1 };
  const written = rawClient(server, MODERN).request(1, 'subscriptions/listen', { notifications: {}, _meta });
  expect(written.map(({ method }) => method)).toEqual(['notifications/subscriptions/acknowledged']);
});

test('a need for input names a question or state', () => {
  const server = newServer();
  server.tool({ name: 'ask' }, () => ({ resultType: 'input_required', inputRequests: {} }));
  expect(rawClient(server, MODERN).request(1, 'tools/call', { name: 'ask' })).toMatchObject([
    { error: { code: -32603 } },
  ]);
  expect(takeReports()[0].error.message).toContain('requestState');
});

test('a misspelt log level is reported, not dropped in silence', () => {
  const server = newServer({ capabilities: { logging: {} } });
  server.tool({ name: 'log' }, (_, call) => call.log('warn' as any, 'The disk is full'));
  expect(rawClient(server, MODERN).request(1, 'tools/call', { name: 'log' })).toMatchObject([
    { result: { content: [] } },
  ]);
  expect(takeReports()[0].error.message).toContain('warning');
});

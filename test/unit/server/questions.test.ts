// Answers, refusals and budgets, which must be the same in both eras.
import { RpcError } from 'mcp-keel';
import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import {
  accept,
  deferred,
  ERAS,
  failure,
  LEGACY,
  MODERN,
  NAME_FORM,
  never,
  newServer,
  pair,
  range,
  sampled,
  sampling,
  say,
  takeReports,
} from '../../support/harness.ts';
import { rawServer } from '../../support/raw-peer.ts';
import { settle, virtualClock } from '../../support/virtual-clock.ts';

/** A server whose tool `ask` gives, as JSON, what `ask` returns once that is not `undefined`. */
function asking(ask: (call: any) => unknown, options?: object) {
  const server = newServer(options);
  server.tool({ name: 'ask' }, (_, call) => JSON.stringify(ask(call)) ?? call.needInput());
  return server;
}

const answerOf = async (client: any) => JSON.parse(await say(client, 'ask'));

/** Samples in some rounds, some times in each. */
const inRounds =
  (rounds: number, each: number, maxTokens = 1) =>
  (call: any) =>
    range(rounds).every((round) =>
      range(each)
        .map((index) => call.sample(`${round}.${index}`, sampling(maxTokens)))
        .every(Boolean),
    ) || undefined;

describe.each(ERAS)('on %s', (revision) => {
  it.each(['decline', 'cancel'] as const)('%s is an answer, and the user is not asked again', async (action) => {
    const server = asking((call) => {
      const name = call.elicit('name', NAME_FORM);
      return name && call.listRoots() && call.listRoots('again') && name;
    });
    const elicitForm = vi.fn(() => ({ action, content: { name: 'Half typed' } }));
    expect(await answerOf(await pair(server, revision, { elicitForm, listRoots: () => [] }))).toEqual({ action });
    expect(elicitForm).toHaveBeenCalledTimes(1);
  });

  it('fills in the defaults of a form, and leaves what the user gave', async () => {
    const properties = {
      score: { type: 'number', default: 95.5 },
      verified: { type: 'boolean', default: true },
      name: { type: 'string', default: 'Anon' },
      tags: { type: 'array', items: { type: 'string', enum: ['a', 'b'] }, default: ['a'] },
      note: { type: 'string' },
    };
    const server = asking((call) =>
      call.elicit('a', { message: '?', requestedSchema: { type: 'object', properties } }),
    );
    const client = await pair(server, revision, { elicitForm: () => accept({ verified: false, name: '' }) });
    expect(await answerOf(client)).toEqual(accept({ score: 95.5, verified: false, name: '', tags: ['a'] }));
  });

  it('takes a Zod schema as a form', async () => {
    const requestedSchema = z.object({ name: z.string().trim() });
    const elicitForm = vi.fn((_: unknown) => accept({ name: ' Ada ' }));
    const client = await pair(
      asking((call) => call.elicit('a', { message: '?', requestedSchema })),
      revision,
      { elicitForm },
    );
    expect(await answerOf(client)).toEqual(accept({ name: 'Ada' }));
    expect(elicitForm.mock.calls[0]![0]).toMatchObject({ requestedSchema: NAME_FORM.requestedSchema });
  });

  it.each([
    [accept({ name: 5 }), 'name'],
    [{ action: 'accept' }, 'name'],
    [{ action: 'maybe' }, 'action'],
    [accept('Ada'), 'content'],
  ])('refuses the answer %j, naming %s', async (answer, cause) => {
    const client = await pair(
      asking((call) => call.elicit('who', NAME_FORM)),
      revision,
      { capabilities: { elicitation: {} } },
    );
    client.handle('elicitation/create', () => answer);
    expect(await failure(answerOf(client))).toMatchObject({
      code: -32602,
      message: expect.stringMatching(`who.*${cause}`),
    });
  });

  it.each([
    [
      'elicitation.url',
      { elicitForm: never },
      (call: any) => call.elicit('a', { mode: 'url', message: '?', url: 'https://example.com' }),
    ],
    ['elicitation.form', { elicitUrl: never }, (call: any) => call.elicit('a', NAME_FORM)],
    ['sampling.tools', { sample: never }, (call: any) => call.sample('a', { ...sampling(), tools: [] })],
    [
      'sampling.tools',
      { sample: () => sampled('') },
      (call: any) => call.sample('a', { ...sampling(), toolChoice: { mode: 'none' } }),
    ],
  ])('does not use %s unless it is declared', async (capability, callbacks, ask) => {
    const { message } = await failure(answerOf(await pair(asking(ask), revision, callbacks)));
    expect(message).toMatch(new RegExp(`not negotiated.*${capability}`));
  });

  it("fails the call when a callback refuses, and keeps a callback's crash from the server", async () => {
    const server = asking(inRounds(1, 1));
    const refusing = await pair(server, revision, {
      sample: () => Promise.reject(new RpcError(-1, 'The user said no')),
    });
    expect(await failure(answerOf(refusing))).toMatchObject({
      kind: 'protocol',
      message: expect.stringContaining('The user said no'),
    });

    const crash = new Error('hunter2');
    const error = await failure(answerOf(await pair(server, revision, { sample: () => Promise.reject(crash) })));
    if (revision === MODERN) expect(error).toBe(crash);
    else expect([takeReports()[0].error, error.message]).toEqual([crash, expect.not.stringContaining('hunter2')]);
  });

  it('gives back state that a handler wrote by hand', async () => {
    const server = newServer();
    server.tool({ name: 'ask' }, (_, { params }) =>
      params.requestState
        ? `${params.requestState}`
        : { resultType: 'input_required', inputRequests: { a: { method: 'roots/list' } }, requestState: 'mine' },
    );
    expect(await say(await pair(server, revision, { listRoots: () => [] }), 'ask')).toBe('mine');
  });

  it('waits for a person beyond the idle timeout, but not beyond the total', async () => {
    const clock = virtualClock();
    const answers = [deferred(), deferred()];
    const server = asking((call) => call.elicit('a', NAME_FORM)?.action, {
      runtime: clock.runtime,
      limits: { handlerTimeout: Infinity },
    });
    let asked = 0;
    const client = await pair(server, revision, {
      runtime: clock.runtime,
      elicitForm: () => answers[asked++]!.promise,
    });
    const answered = answerOf(client);
    await clock.advance(300_000);
    answers[0]!.resolve({ action: 'decline' });
    expect(await answered).toBe('decline');
    const unanswered = failure(answerOf(client));
    await clock.advance(600_000);
    expect(await unanswered).toMatchObject({ kind: 'timeout', option: 'totalTimeout' });
  });

  describe.each([
    ['at once', () => sampled('')],
    ['later', async () => sampled('')],
  ])('with a callback that answers %s', (_, answer) => {
    const unbounded = { limits: { maxInputRounds: Infinity } };

    it.each([
      [10, 1],
      [1, 32],
      [4, 3],
    ])('allows %i rounds of %i questions, for each call anew', async (rounds, each) => {
      const client = await pair(asking(inRounds(rounds, each)), revision, { sample: answer });
      expect([await answerOf(client), await answerOf(client)]).toEqual([true, true]);
    });

    it('stops a server that asks without end', async () => {
      const sample = vi.fn(answer);
      const limits = { maxInputRounds: 3, maxQuestionsPerRound: 2 };
      const client = await pair(asking(inRounds(50, 2), unbounded), revision, { sample, limits });
      expect(await failure(answerOf(client))).toMatchObject({ kind: 'limit', option: 'maxInputRounds' });
      expect(sample.mock.calls.length).toBeLessThanOrEqual(6);
    });

    it.each([
      [5, 1],
      [1, 5],
    ])('holds the tokens of %i rounds of %i questions to one budget', async (rounds, each) => {
      const sample = vi.fn(answer);
      const client = await pair(asking(inRounds(rounds, each, 40)), revision, {
        sample,
        limits: { maxSamplingTokens: 100 },
      });
      expect(await failure(answerOf(client))).toMatchObject({ kind: 'limit', option: 'maxSamplingTokens', limit: 100 });
      await settle();
      expect(sample.mock.calls.length).toBeLessThanOrEqual(2);
    });
  });

  it('bounds the questions that are open at once', async () => {
    const sample = vi.fn(never);
    const client = await pair(asking(inRounds(1, 33)), revision, { sample });
    expect(await failure(answerOf(client))).toMatchObject({ kind: 'limit', option: 'maxQuestionsPerRound' });
    expect(sample.mock.calls.length).toBeLessThanOrEqual(32);
  });

  it.each([-1000, 0, '5', null])('lets no server sample with a maxTokens of %j', async (maxTokens) => {
    const server = asking((call) => call.sample('a', { ...sampling(), maxTokens }));
    const client = await pair(server, revision, { sample: () => expect.unreachable() });
    expect((await failure(answerOf(client))).message).toContain('maxTokens');
  });

  it('stops a handler that only ever comes back with state', async () => {
    const server = newServer();
    server.tool({ name: 'ask' }, (_, call) => call.needInput(1));
    expect((await failure(say(await pair(server, revision), 'ask'))).message).toContain('maxInputRounds');
  });
});

it('holds questions outside of any call to a budget too', async () => {
  const sample = vi.fn(() => sampled(''));
  const { send, received } = await rawServer(LEGACY, {}, { sample, limits: { maxSamplingTokens: 100 } });
  for (const id of range(20)) send({ id, method: 'sampling/createMessage', params: sampling(40) });
  await settle();
  expect(sample).toHaveBeenCalledTimes(2);
  expect(received.filter(({ error }) => error)).toHaveLength(18);
});

it('gives a server no second budget for asking after it has answered', async () => {
  const sample = vi.fn(() => sampled(''));
  const { client, send, received } = await rawServer(LEGACY, {}, { sample, limits: { maxSamplingTokens: 100 } });
  const call = client.callTool({ name: 'a' });
  send({ id: 'during', method: 'sampling/createMessage', params: sampling(100) });
  send({ id: received[0].id, result: {} });
  await call;
  send({ id: 'after', method: 'sampling/createMessage', params: sampling(100) });
  expect(sample).toHaveBeenCalledTimes(1);
});

it('retries under a new id, with only the answers and state of the latest round', async () => {
  const roots = (key: string) => ({ [key]: { method: 'roots/list' } });
  const rounds = [
    { inputRequests: roots('a'), requestState: ' opaque\n' },
    { inputRequests: roots('b') },
    { requestState: '' },
  ];
  const script = {
    'tools/call': () => (rounds.length > 0 ? { resultType: 'input_required', ...rounds.shift() } : { content: [] }),
  };
  const { client, received } = await rawServer(MODERN, script, { listRoots: () => [] });
  await client.callTool({ name: 'a', arguments: { b: 1 } });
  expect(new Set(received.map(({ id }) => id)).size).toBe(4);
  expect(received.map(({ params: { _meta, ...params } }) => params)).toEqual(
    [
      {},
      { inputResponses: { a: { roots: [] } }, requestState: ' opaque\n' },
      { inputResponses: { b: { roots: [] } } },
      { requestState: '' },
    ].map((round) => ({
      name: 'a',
      arguments: { b: 1 },
      ...round,
    })),
  );
});

it('does not call a request unsent when only its second round is', async () => {
  const options = { sample: () => sampled('x'.repeat(2000)), limits: { maxMessageBytes: 2000 } };
  const client = await pair(asking(inRounds(1, 1)), MODERN, options);
  expect(await failure(answerOf(client))).toMatchObject({ option: 'maxMessageBytes', outcome: 'answered' });
});

it('fits a form to 2025-06-18, or refuses it', async () => {
  const form = (field: object) => (call: any) =>
    call.elicit('a', { mode: 'form', message: '?', requestedSchema: { type: 'object', properties: { field } } });
  const elicitForm = vi.fn((_: unknown) => accept({ field: 'r' }));
  const titled = form({ type: 'string', oneOf: [{ const: 'r', title: 'Red' }], default: 'r' });
  expect(await answerOf(await pair(asking(titled), '2025-06-18', { elicitForm }))).toEqual(accept({ field: 'r' }));
  expect(elicitForm.mock.calls[0]![0]).toEqual({
    message: '?',
    requestedSchema: { type: 'object', properties: { field: { type: 'string', enum: ['r'], enumNames: ['Red'] } } },
  });
  const multiple = form({ type: 'array', items: { type: 'string', enum: ['r'] } });
  expect((await failure(answerOf(await pair(asking(multiple), '2025-06-18', { elicitForm })))).message).toContain(
    'not negotiated',
  );
});

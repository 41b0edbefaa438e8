// The state that a server hands a client between rounds, where there is no handshake.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { accept, failure, MODERN, NAME_FORM, newServer, pair, textOf } from '../../support/harness.ts';
import { virtualClock } from '../../support/virtual-clock.ts';

const [OLD_KEY, NEW_KEY] = ['a'.repeat(32), 'b'.repeat(32)];
const PAY = { name: 'pay', arguments: { to: 'ada', amount: 5 } };

async function replica(options?: object, caller = 'alice') {
  const server = newServer(options);
  const handler = (args: any, call: any) => {
    // A handler may do as it likes with its arguments.
    args.seen = Math.random();
    const first = call.elicit('first', NAME_FORM);
    const second = first && call.elicit('second', NAME_FORM);
    return second
      ? `${call.state.secret} ${first.content.name} ${second.content.name}`
      : call.needInput({ secret: 'hunter2' });
  };
  for (const name of ['pay', 'refund']) server.tool({ name }, handler);
  server.prompt({ name: 'pay' }, handler);
  const as = async (id?: string) => {
    const client = await pair(
      server,
      MODERN,
      { capabilities: { elicitation: {} } },
      { caller: id ? { id } : undefined },
    );
    return (params: object, method = 'tools/call'): Promise<any> =>
      client.request(method, { ...PAY, ...params }, { input: 'manual' });
  };
  return { server, as, send: await as(caller) };
}

/** Gives the params of the last round. */
async function begin(send: (params: object) => Promise<any>) {
  const { requestState } = await send({ inputResponses: { first: accept({ name: 'Ada' }) } });
  return { requestState, inputResponses: { second: accept({ name: 'Bo' }) } };
}

const REFUSED = { kind: 'protocol', code: -32602, message: expect.stringContaining('requestState') };

describe('sealed state', () => {
  it('carries state and earlier answers, which the client can neither read nor take back', async () => {
    const { send } = await replica();
    const last = await begin(send);
    for (const offset of [0, 1, 2, 3]) {
      expect(last.requestState + Buffer.from(last.requestState.slice(offset), 'base64')).not.toMatch(/hunter2|"Ada"/);
    }
    const inputResponses = { ...last.inputResponses, first: accept({ name: 'Eve' }), extra: 1 };
    expect(textOf(await send({ ...last, inputResponses, arguments: { amount: 5, to: 'ada' } }))).toBe('hunter2 Ada Bo');
  });

  it('opens whole as version 1 wrote it', async () => {
    const { send } = await replica({ stateKeys: [OLD_KEY] });
    const requestState =
      'k1.b9dDjFmYni28d+IPHnlXhjzgvA5Hb8CbVdmsVKEbm/9GUDwWZhbpr7xAqOwyVsTjmje4sTrAuplSmGk5OsLVfw0XcefUs3GOE88zXLw7YWJJe/lkP/rObuixTQ4eFClo5IxWp7N8l5/jtAA0al3jzl6mYucdoiQ4SyFoPTcyooq1GQG6crLMjWDV';
    const inputResponses = { second: accept({ name: 'Bo' }) };
    expect(textOf(await send({ requestState, inputResponses }))).toBe('hunter2 Ada Bo');
  });

  it('asks again only for an answer that is missing', async () => {
    const { send } = await replica();
    const again = await send({ ...(await begin(send)), inputResponses: {} });
    expect(again.resultType).toBe('input_required');
    expect(again.inputRequests).toEqual({ second: { method: 'elicitation/create', params: NAME_FORM } });
  });

  it('is refused once altered in any way', async () => {
    const { send } = await replica();
    const last = await begin(send);
    const sealed: string = last.requestState;
    const edit = fc.tuple(fc.nat(sealed.length), fc.nat(1), fc.string({ maxLength: 1 }));
    const altered = edit.map(([at, cut, added]) => sealed.slice(0, at) + added + sealed.slice(at + cut));
    const property = fc.asyncProperty(
      fc.oneof(altered, fc.constantFrom<unknown>('', 0, {}, [sealed], sealed.slice(0, 20))),
      async (requestState) => {
        fc.pre(requestState !== sealed);
        expect(await failure(send({ ...last, requestState }))).toMatchObject(REFUSED);
      },
    );
    await fc.assert(property, { seed: 20_300_101, numRuns: 150 });
  });

  it('is refused once expired', async () => {
    const clock = virtualClock();
    const { send } = await replica({ runtime: clock.runtime, limits: { stateLifetime: 1000 } });
    const last = await begin(send);
    await clock.advance(999);
    expect(textOf(await send(last))).toBe('hunter2 Ada Bo');
    await clock.advance(2);
    expect(await failure(send(last))).toMatchObject({ ...REFUSED, message: expect.stringContaining('expired') });
  });

  it('belongs to its caller, on any connection', async () => {
    const { send, as } = await replica();
    const last = await begin(send);
    for (const other of ['bob', undefined]) expect(await failure((await as(other))(last))).toMatchObject(REFUSED);
    expect(textOf(await (await as('alice'))(last))).toBe('hunter2 Ada Bo');
  });

  it('belongs to its request', async () => {
    const { send } = await replica();
    const last = await begin(send);
    expect(await failure(send({ ...last, name: 'refund' }))).toMatchObject(REFUSED);
    expect(await failure(send({ ...last, arguments: { to: 'ada', amount: 500 } }))).toMatchObject(REFUSED);
    expect(await failure(send(last, 'prompts/get'))).toMatchObject(REFUSED);
  });

  it('opens on another replica only with a shared key, which can be rotated', async () => {
    const [first, second] = [await replica({ stateKeys: [OLD_KEY] }), await replica({ stateKeys: [OLD_KEY] })];
    const underOld = await begin(first.send);
    expect(textOf(await second.send(underOld))).toBe('hunter2 Ada Bo');
    expect(await failure((await replica()).send(await begin((await replica()).send)))).toMatchObject(REFUSED);

    second.server.setStateKeys([NEW_KEY, OLD_KEY]);
    expect(textOf(await second.send(underOld))).toBe('hunter2 Ada Bo');
    const underNew = await begin(second.send);
    expect(await failure(first.send(underNew))).toMatchObject(REFUSED);

    second.server.setStateKeys([NEW_KEY]);
    expect(await failure(second.send(underOld))).toMatchObject(REFUSED);
    expect(textOf(await second.send(underNew))).toBe('hunter2 Ada Bo');
  });
});

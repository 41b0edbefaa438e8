// An answer counts only for the question that was shown.
import { describe, expect, it } from 'vitest';
import { accept, ERAS, MODERN, NAME_FORM, newServer, pair, say, takeReports, textOf } from '../../support/harness.ts';

const CONFIRM = { type: 'object', properties: {} } as const;

describe.each(ERAS)('in %s', (revision) => {
  it('a question that has changed is asked again', async () => {
    const server = newServer();
    const prices = [10, 900, 900];
    server.tool({ name: 'pay' }, (_, call) => {
      const price = prices.shift();
      const answer = call.elicit('ok', { message: `Pay ${price}?`, requestedSchema: CONFIRM });
      return answer ? `${answer.action} ${price}` : call.needInput();
    });
    const shown: string[] = [];
    const elicitForm = ({ message }) => (shown.push(message) === 1 ? accept({}) : { action: 'decline' as const });
    expect(await say(await pair(server, revision, { elicitForm }), 'pay')).toBe('decline 900');
    expect(shown).toEqual(['Pay 10?', 'Pay 900?']);
  });

  it('so is one that changes two rounds after its answer', async () => {
    const server = newServer();
    const prices = [10, 10, 900, 900];
    server.tool({ name: 'pay' }, (_, call) => {
      const price = prices.shift();
      const answer = call.elicit('ok', { message: `Pay ${price}?`, requestedSchema: CONFIRM });
      return answer && call.elicit('who', NAME_FORM) ? `Paid ${price}` : call.needInput();
    });
    const shown: string[] = [];
    const elicitForm = ({ message }) => shown.push(message) && accept({ name: 'Ada' });
    prices.push(900);
    expect(await say(await pair(server, revision, { elicitForm } as any), 'pay')).toBe('Paid 900');
    expect(shown.filter((message) => message.startsWith('Pay'))).toEqual(['Pay 10?', 'Pay 900?']);
  });

  it.each(['tool', 'prompt'])('a question that a %s notes and drops is reported, and is no refusal', async (kind) => {
    const server = newServer();
    server[kind]({ name: 'ask' }, async (_, call) => ((await call.elicit('who', NAME_FORM)) ? 'yes' : 'declined'));
    const client = await pair(server, revision, { elicitForm: () => accept({ name: 'Ada' }) });
    const outcome = await client[kind === 'tool' ? 'callTool' : 'getPrompt']({ name: 'ask' }).catch((error) => error);
    expect(JSON.stringify(outcome)).not.toContain('declined');
    expect(takeReports()[0].error.message).toContain('elicitNow');
  });
});

it('an answer to a question that was never shown is not taken', async () => {
  const server = newServer();
  server.tool({ name: 'two' }, (_, call) =>
    call.elicit('first', NAME_FORM) && call.elicit('second', NAME_FORM) ? 'done' : call.needInput(),
  );
  const client = await pair(server, MODERN, { capabilities: { elicitation: {} } });
  const send = (params?: object): Promise<any> =>
    client.request('tools/call', { name: 'two', ...params }, { input: 'manual' });
  const both = { first: accept({ name: 'Ada' }), second: accept({ name: 'Bo' }) };
  const next = await send({ requestState: (await send()).requestState, inputResponses: both });
  expect(Object.keys(next.inputRequests)).toEqual(['second']);
  expect(textOf(await send({ requestState: next.requestState, inputResponses: both }))).toBe('done');
});

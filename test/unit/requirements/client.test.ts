// What a client must not conclude from a cursor or from an error code.
import { expect, test } from 'vitest';
import { ERAS, failure, namesOf } from '../../support/harness.ts';
import { answerTo, errorFor, mockCalls, open } from '../../support/http/clients.ts';
import { rawServer } from '../../support/raw-peer.ts';

test.each(ERAS)('%s: a cursor that stays the same is followed while it brings new items', async (revision) => {
  const left = ['a', 'b', 'c', 'd'];
  const page = () => ({ prompts: [{ name: left.shift() }], nextCursor: left.length > 0 ? 'scroll' : undefined });
  const { client } = await rawServer(revision, { 'prompts/list': page });
  expect(namesOf((await client.listPrompts()).prompts)).toEqual(['a', 'b', 'c', 'd']);
});

test('a list that never ends under one cursor stops at the limit', async () => {
  let count = 0;
  const page = () => ({ prompts: [{ name: `${++count}` }], nextCursor: 'scroll' });
  const { client } = await rawServer(ERAS[0], { 'prompts/list': page }, { limits: { maxPages: 5 } });
  expect(await failure(client.listPrompts())).toMatchObject({ option: 'maxPages' });
  expect(count).toBe(5);
});

test.each(ERAS.flatMap((revision) => [-32000, -32602].map((code) => [revision, code] as const)))(
  "%s: a handler's %i under HTTP 400 proves nothing, so the call runs once and the session stays",
  async (revision, code) => {
    const site = await mockCalls(revision, (visit) =>
      visit.reply(400, errorFor(visit.body.id, code, 'Half booked, but the session is invalid')),
    );
    const client = await open('undici', site);
    expect(await failure(client.callTool({ name: 'book' }))).toMatchObject({
      code,
      outcome: revision === ERAS[1] && code === -32602 ? 'answered' : 'unknown',
    });
    expect(site.all('tools/call')).toHaveLength(1);
    expect(client.connected).toBe(true);
  },
);

test('an event stream may end its lines with CR alone, but an unfinished event is dropped', async () => {
  const site = await mockCalls(ERAS[0], ({ body }, nth) => {
    const event = `data: ${JSON.stringify(answerTo(body.id))}`;
    return site.visits
      .at(-1)!
      .stream(event + (nth === 1 ? '\r\r' : '\r'))
      .end();
  });
  const client = await open('undici', site);
  expect(await client.callTool({ name: 'a' })).toMatchObject({ content: [{ text: 'ok' }] });
  expect(await failure(client.callTool({ name: 'a' }))).toMatchObject({ kind: 'connection', outcome: 'unknown' });
});

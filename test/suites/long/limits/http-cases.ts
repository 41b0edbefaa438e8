// For each limit of an HTTP endpoint: at its default all works, and one step beyond it takes effect.
import assert from 'node:assert/strict';
import { createFetchHandler } from 'mcp-keel/web';
import { settle } from '../../../support/virtual-clock.ts';
import { assertExpires, assertNames, clock, http, message, range, server, session, track } from './rig.ts';

const MEBIBYTE = 1_048_576;

/** A POST whose body comes as the case says. */
function upload(headers: object) {
  let body!: ReadableStreamDefaultController;
  const start = (controller: ReadableStreamDefaultController) => {
    body = controller;
  };
  const answer = http(headers, new ReadableStream({ start })).then((response) => response.text());
  return { body, answer };
}

const statusOf = async (headers: object) => (await http(headers, message(1, 'ping'))).status;

async function sessionWithState() {
  const headers = await session();
  await http(headers, message(1, 'logging/setLevel', { level: 'info' }));
  return headers;
}

/** A call whose client is told to poll. Gives a function that asks for its answer. */
async function polled(length: number) {
  const headers = await session();
  const primed = await (await http(headers, message(1, 'tools/call', { name: 'poll', arguments: { length } }))).text();
  return async () => (await http({ ...headers, 'last-event-id': /^id: (.*)$/m.exec(primed)![1] })).text();
}

server.tool({ name: 'poll' }, ({ length }: any, call) => {
  call.disconnect();
  return 'x'.repeat(length);
});

export const HTTP_CASES: Record<string, (limit: number, option: string) => unknown> = {
  async maxBufferedBytes(limit, option) {
    const headers = await session();
    const chunk = new Uint8Array(MEBIBYTE).fill(0x20);
    const uploads = range(limit / (16 * MEBIBYTE)).map(() => upload(headers));
    const states = uploads.map(({ answer }) => track(answer));
    for (const { body } of uploads) for (const _ of range(16)) body.enqueue(chunk);
    await settle();
    assert.ok(states.every(({ isSettled }) => !isSettled));
    uploads[0]!.body.enqueue(chunk.subarray(0, 1));
    assertNames(await uploads[0]!.answer, option);
    uploads[1]!.body.enqueue(Buffer.from(message(1, 'ping')));
    uploads[1]!.body.close();
    assert.match(await uploads[1]!.answer, /"result"/);
  },

  bodyTimeout: async (limit, option) => assertExpires(upload(await session()).answer, limit, option),

  async keepAlive(limit) {
    // A fetch handler has a shorter default of its own.
    for (const [ms, limits] of [
      [5000, {}],
      [limit, { keepAlive: limit }],
    ] as const) {
      const handler = createFetchHandler(server, { limits });
      const response = track(http(await session(), message(1, 'tools/call', { name: 'hang' }), handler));
      await clock.advance(ms - 1);
      assert.equal(response.isSettled, false);
      await clock.advance(1);
      assert.match(`${Buffer.from((await response.value.body.getReader().read()).value)}`, /^(?::|data: )$/m);
    }
  },

  async maxSessions(limit) {
    const sessions = [];
    for (const _ of range(limit)) sessions.push(await sessionWithState());
    assert.equal(await statusOf(sessions[0]!), 200);
    await sessionWithState();
    assert.deepEqual(await Promise.all(sessions.slice(0, 3).map(statusOf)), [200, 404, 200]);
  },

  async maxSessionBytes(limit) {
    const size = 8192;
    const perSession = 512;
    const fill = async (count: number) => {
      const headers = await session();
      for (const id of range(count)) {
        await http(headers, message(1, 'resources/subscribe', { uri: `notes://${id}`.padEnd(size - 110, '-') }));
      }
      return headers;
    };
    const sessions = [];
    for (const _ of range(limit / size / perSession)) sessions.push(await fill(perSession));
    assert.equal(await statusOf(sessions[0]!), 200);
    await fill(8);
    assert.deepEqual(await Promise.all(sessions.slice(0, 3).map(statusOf)), [200, 404, 200]);
  },

  async sessionIdleTimeout(limit) {
    const [busy, idle, stateless] = [await sessionWithState(), await sessionWithState(), await session()];
    await clock.advance(limit);
    assert.equal(await statusOf(busy), 200);
    await clock.advance(1);
    assert.deepEqual(await Promise.all([busy, idle, stateless].map(statusOf)), [200, 404, 200]);
  },

  async maxReplayBytes(limit, option) {
    const resumes = [];
    for (const _ of range(16)) resumes.push(await polled(limit / 16 - 1000));
    assert.match(await resumes[0]!(), /"result"/);
    const last = await polled(16_000);
    assertNames(await resumes[0]!(), option);
    assert.match(await last(), /"result"/);
  },

  async replayLifetime(limit, option) {
    const resume = await polled(1);
    await clock.advance(limit - 1);
    assert.match(await resume(), /"result"/);
    await clock.advance(1);
    assertNames(await resume(), option);
  },
};

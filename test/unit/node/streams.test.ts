// Byte streams: chunking, backpressure, and connections that end.
import { createConnection } from 'node:net';
import { PassThrough, Writable } from 'node:stream';
import fc from 'fast-check';
import { serveStream, transportTo } from 'mcp-keel/node';
import { describe, expect, it } from 'vitest';
import { listenLocally } from '../../support/bindings.ts';
import {
  ERAS,
  failure,
  holdingTool,
  MODERN,
  newClient,
  newServer,
  range,
  say,
  text,
  until,
} from '../../support/harness.ts';
import { callLine, rawClient } from '../../support/raw-peer.ts';
import { settle, virtualClock } from '../../support/virtual-clock.ts';

/** An output that takes nothing until it is opened. */
function valve(open: boolean) {
  const writes: string[] = [];
  let pending = () => {};
  const output = new Writable({
    write(chunk, _, done) {
      if (chunk.length > 0) writes.push(`${chunk}`);
      if (open) done();
      else pending = done;
    },
  });
  return {
    output,
    writes,
    messages: () =>
      writes
        .join('')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
    open() {
      open = true;
      pending();
    },
  };
}

function echoServer(options?: any) {
  const server = newServer(options);
  const runs: unknown[] = [];
  server.tool({ name: 'echo' }, (args: any) => {
    runs.push(args.text);
    return args.text;
  });
  return { server, runs };
}

it('reads the same messages however the bytes are cut', async () => {
  const texts = fc.array(fc.string({ unit: 'binary', minLength: 1 }), { maxLength: 3 });
  const property = fc.asyncProperty(texts, fc.array(fc.nat(6), { minLength: 1 }), async (sent, sizes) => {
    const bytes = Buffer.from(`\ufeff${sent.map((text, id) => callLine(id, 'echo', { text })).join('\r\n\n')}`);
    const input = new PassThrough();
    const { output, messages } = valve(true);
    const { closed } = serveStream(echoServer().server, { input, output });
    await settle();
    for (let start = 0, turn = 0; start < bytes.length; turn++) {
      const end = start + sizes[turn % sizes.length]! + 1;
      input.write(bytes.subarray(start, end));
      start = end;
    }
    input.end();
    await closed;
    expect(messages().map(({ result }) => result.content[0].text)).toEqual(sent);
  });
  await fc.assert(property, { seed: 20_300_101, numRuns: 60 });
});

it('writes the answers of one tick at once', async () => {
  const input = new PassThrough();
  const { output, writes, messages } = valve(true);
  const { closed } = serveStream(echoServer().server, { input, output });
  input.end(
    range(10)
      .map((id) => `${callLine(id, 'echo', { text: 'a' })}\n`)
      .join(''),
  );
  await closed;
  expect([writes.length, messages().length]).toEqual([1, 10]);
});

it.each([100, 100_000])(
  'starts no work past %i unsent bytes, and goes on when they are read',
  async (maxUnsentBytes) => {
    const { server, runs } = echoServer({ limits: { maxUnsentBytes } });
    const input = new PassThrough();
    const { output, messages, open } = valve(false);
    const serving = serveStream(server, { input, output });
    for (const id of range(10)) {
      input.write(`${callLine(id, 'echo', { text: 'x'.repeat(maxUnsentBytes / 2) })}\n`);
      await settle();
    }
    // A stream may take its own high-water mark before it counts as full.
    expect(runs.length).toBeLessThanOrEqual(maxUnsentBytes > output.writableHighWaterMark ? 3 : 10);
    expect(rawClient(server, MODERN).request(1, 'tools/list')).toMatchObject([{ result: {} }]);
    open();
    await until(() => expect(messages().map(({ id }) => id)).toEqual(range(10)));
    await serving.close();
  },
);

it('keeps only the latest change for a subscriber that does not read', async () => {
  const clock = virtualClock();
  const server = newServer({ runtime: clock.runtime });
  server.resourceTemplate({ uriTemplate: 'a://{id}', name: 'a' }, () => '');
  let backlog = 0;
  const { request, take } = rawClient(server, MODERN, { backlog: () => backlog });
  request(1, 'subscriptions/listen', { notifications: { resourceSubscriptions: ['a://1', 'a://2'] } });
  backlog = 10_000_000;
  for (const index of range(1000)) server.resourceUpdated(`a://${1 + (index % 2)}`);
  await clock.advance(1000);
  expect(take()).toEqual([]);
  backlog = 0;
  await clock.advance(1000);
  expect(take().map(({ params }) => params.uri)).toEqual(['a://1', 'a://2']);
});

it('answers a socket that has ended its half', async () => {
  const server = newServer();
  const held = holdingTool(server);
  let ended = false;
  const path = await listenLocally((socket) => {
    serveStream(server, socket);
    socket.on('end', () => {
      ended = true;
    });
  });
  const answer = createConnection(path).end(callLine(1, 'hold')).toArray();
  await until(() => expect(ended).toBe(true));
  held[0]!.finish('done');
  expect(JSON.parse((await answer).join('')).result.content).toEqual([text('done')]);
});

describe.each(ERAS)('on %s', (revision) => {
  it('large calls in both directions at once do not lock each other out', async () => {
    const limits = { maxUnsentBytes: 100_000 };
    const path = await listenLocally((socket) => serveStream(echoServer({ limits }).server, socket));
    const client = await newClient({ revisions: [revision], limits }).connect(
      await transportTo({ stream: createConnection(path) }),
    );
    const texts = range(40).map((index) => `${index}`.padEnd(150_000));
    const answers = await Promise.all(texts.map((text) => say(client, 'echo', { text })));
    expect(answers.every((answer, index) => answer === texts[index])).toBe(true);
  });

  it('a client whose only stream is lost fails what was in flight, and what comes after', async () => {
    const server = newServer();
    const held = holdingTool(server);
    const stream = createConnection(await listenLocally((socket) => serveStream(server, socket)));
    const client = await newClient({ revisions: [revision] }).connect(await transportTo({ stream }));
    const subscription = await client.listen({ toolsListChanged: true }, () => {});
    const call = failure(say(client, 'hold'));
    await until(() => expect(held).toHaveLength(1));
    stream.destroy(new Error('The cable is out'));
    const lost = { kind: 'connection', message: expect.stringContaining('The cable is out') };
    expect(await call).toMatchObject({ ...lost, outcome: 'unknown' });
    expect(await failure(say(client, 'hold'))).toMatchObject({ ...lost, outcome: 'not-sent' });
    expect(await subscription.closed).toMatchObject({ kind: 'connection' });
    held[0]!.finish();
  });
});

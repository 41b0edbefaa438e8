// docs/examples/all-cores.js. Each request has a connection of its own, so node:cluster hands them round.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { connect } from 'mcp-keel/node';
import { expect, onTestFinished, test } from 'vitest';

function start(port = 0) {
  const env = { ...process.env, PORT: `${port}`, WORKERS: '2' };
  const primary = spawn(process.execPath, ['docs/examples/all-cores.js'], { env, stdio: ['ignore', 'pipe', 'ignore'] });
  const closed = once(primary, 'close');
  onTestFinished(async () => {
    primary.kill();
    await closed;
  });
  const lines = createInterface(primary.stdout)[Symbol.asyncIterator]();
  async function nextWorker() {
    const [, pid, , url] = (await lines.next()).value.split(' ');
    return { pid, url };
  }
  return { primary, closed, nextWorker };
}

async function clientOf(url: string, revision) {
  const unpooled = (input, init) =>
    fetch(input, { ...init, headers: [...new Headers(init.headers), ['connection', 'close']] });
  const client = await connect(
    { url, fetch: unpooled },
    { name: 'test', version: '1' },
    { revisions: [revision], elicitForm: () => ({ action: 'accept', content: { name: 'Ada' } }) },
  );
  onTestFinished(() => client.close());
  return async (name: string) => (await client.callTool({ name })).content[0].text;
}

/** Calls until two different workers have answered. */
async function bothWorkers(call) {
  const pids = new Set<string>();
  while (pids.size < 2) pids.add(await call('worker'));
  return [...pids].sort();
}

test.each(['2025-11-25', '2026-07-28'])('both workers serve one client in %s', async (revision) => {
  const { nextWorker } = start();
  const [first, second] = [await nextWorker(), await nextWorker()];
  expect(await bothWorkers(await clientOf(first.url, revision))).toEqual([first.pid, second.pid].sort());
});

test("one worker takes the answer to another's question", async () => {
  const { nextWorker } = start();
  await nextWorker();
  const call = await clientOf((await nextWorker()).url, '2026-07-28');
  let greeting;
  do greeting = JSON.parse(await call('greet'));
  while (greeting.state.askedBy === greeting.answeredBy);
  expect(greeting).toEqual({ name: 'Ada', state: { askedBy: expect.any(Number) }, answeredBy: expect.any(Number) });
});

test('a worker that dies is replaced, and SIGTERM ends them all', async () => {
  const { primary, closed, nextWorker } = start();
  const [first, second] = [await nextWorker(), await nextWorker()];
  const call = await clientOf(first.url, '2026-07-28');
  await bothWorkers(call);
  process.kill(Number(first.pid), 'SIGKILL');
  const third = await nextWorker();
  expect(await bothWorkers(call)).toEqual([second.pid, third.pid].sort());
  primary.kill('SIGTERM');
  expect(await closed).toEqual([0, null]);
});

test('a port that is taken ends it with a failure', async () => {
  const holder = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void holder.close());
  await once(holder, 'listening');
  expect(await start((holder.address() as any).port).closed).toEqual([1, null]);
});

import { setTimeout as sleep } from 'node:timers/promises';
import { Client, connectInMemory, ErrorCode, RpcError, Server, ToolError, toolFailure } from 'mcp-keel';
import { busy, ExactNumber, exactNumbers } from 'mcp-keel/extend';
import { followTasks, memoryTasks, serveTasks, TASKS_EXTENSION } from 'mcp-keel/tasks';
import { describe, expect, onTestFinished, test, vi } from 'vitest';

const info = { name: 'test', version: '1.0.0' };
const form = {
  message: 'Name?',
  requestedSchema: { type: 'object', properties: { name: { type: 'string' } } },
} as const;
const accept = (name: string) => ({ action: 'accept', content: { name } }) as const;
const textOf = (result: any) => result.content[0].text;
const until = (check: () => unknown) => vi.waitFor(check, { timeout: 10_000, interval: 5 });

/** A server whose tool `job` runs until the test finishes it. */
function setUp(options: any = {}, serverOptions: any = {}) {
  const errors: unknown[] = [];
  const server = new Server(info, { onError: (error) => errors.push(error), ...serverOptions });
  const service = serveTasks(server, { pollIntervalMs: 10, ...options });
  const jobs: { call: any; finish(value: unknown): void; fail(error: unknown): void }[] = [];
  const job = (_: unknown, call: any) => new Promise<any>((finish, fail) => jobs.push({ call, finish, fail }));
  server.tool({ name: 'job', inputSchema: { type: 'object', properties: { n: { type: 'number' } } } }, job, {
    task: true,
  });
  async function connect(clientOptions: any = {}, caller?: any, followOptions?: any) {
    const client = await connectInMemory(server, new Client(info, clientOptions), { caller });
    onTestFinished(() => client.close());
    const tasks = followTasks(client, followOptions);
    const start = async (name = 'job') => (await tasks.start({ name })).task!.taskId;
    return { client, tasks, start };
  }
  const running = async (index = 0) => {
    await until(() => expect(jobs[index]).toBeDefined());
    // Timers fire in order, so the call has become a task by the end of this one.
    await sleep(5);
    return jobs[index]!;
  };
  return { server, service, errors, jobs, job, connect, running };
}

describe('one handler', () => {
  test('runs as a task that callTool waits for', async () => {
    const { connect, running } = setUp();
    const methods: string[] = [];
    const { client } = await connect({ trace: (event: any) => methods.push(event.method) }, undefined, {
      maxPushed: 0,
    });
    const result = client.callTool({ name: 'job' });
    (await running()).finish('done');
    expect(textOf(await result)).toBe('done');
    expect(methods).toContain('tasks/get');
  });

  test.each(['2026-07-28', '2025-11-25'] as const)(
    'runs as an ordinary call without the extension in %s',
    async (id) => {
      const { server, job, running } = setUp();
      server.tool({ name: 'only' }, job, { task: 'required' });
      const client = await connectInMemory(server, new Client(info, { revisions: [id] }));
      onTestFinished(() => client.close());
      const result = client.callTool({ name: 'job' });
      (await running()).finish('done');
      expect(textOf(await result)).toBe('done');
      await expect(client.callTool({ name: 'only' })).rejects.toMatchObject({
        code: ErrorCode.MissingCapability,
        data: { requiredCapabilities: { extensions: { [TASKS_EXTENSION]: {} } } },
      });
    },
  );

  test('makes no task after a handshake, even if the extension is declared', async () => {
    const { connect, running } = setUp();
    const capabilities = { extensions: { [TASKS_EXTENSION]: {} } };
    const { tasks } = await connect({ revisions: ['2025-11-25'], capabilities });
    const started = tasks.start({ name: 'job' });
    (await running()).finish('done');
    expect(textOf((await started).result)).toBe('done');
    await expect(tasks.get('x')).rejects.toMatchObject({ kind: 'not-negotiated', outcome: 'not-sent' });
  });

  test('gives what is there at once with no task, and stores nothing for it', async () => {
    const { server, connect } = setUp({ store: memoryTasks({ maxTasks: 1 }) });
    server.tool({ name: 'quick' }, async () => 'now', { task: true });
    const { tasks } = await connect();
    expect(textOf((await tasks.start({ name: 'quick' })).result)).toBe('now');
    const { result } = await tasks.start({ name: 'job', arguments: { n: 'x' } });
    expect(toolFailure(result!)?.code).toBe('bad_arguments');
  });

  test('gives a caller that answers questions itself an ordinary call', async () => {
    const { connect, running } = setUp();
    const result = (await connect()).client.callTool({ name: 'job' }, { input: 'manual' });
    (await running()).finish('done');
    expect(textOf(await result)).toBe('done');
  });
});

describe('the end of a task', () => {
  test('can be awaited by another client, from the id alone', async () => {
    const { connect, jobs } = setUp();
    const first = await connect();
    const taskId = await first.start();
    await first.client.close();
    const { tasks } = await connect();
    expect(await tasks.get(taskId)).toMatchObject({ taskId, status: 'working', ttlMs: 3_600_000 });
    jobs[0]!.finish('done');
    expect(textOf(await tasks.result(taskId))).toBe('done');
    expect(jobs[0]!.call.aborted).toBe(false);
  });

  test('is completed for a tool failure, and failed for a protocol error', async () => {
    const { connect, jobs, errors } = setUp();
    const { tasks, start } = await connect();
    const ids = [await start(), await start(), await start()] as const;
    jobs[0]!.fail(new ToolError('No stock', { code: 'out_of_stock' }));
    jobs[1]!.fail(new Error('secret'));
    jobs[2]!.fail(new RpcError(1234, 'Broken', { why: 1 }));
    expect(toolFailure(await tasks.result(ids[0]))?.code).toBe('out_of_stock');
    expect(textOf(await tasks.result(ids[1]))).toMatch(/^Internal error \(reference/);
    await expect(tasks.result(ids[2])).rejects.toMatchObject({ code: 1234, data: { why: 1 }, taskId: ids[2] });
    expect((await tasks.get(ids[2])).status).toBe('failed');
    expect(errors).toHaveLength(1);
  });

  test.each([
    ['is not JSON', { content: [], n: 1n }, /Internal error/],
    ['no message can carry', 'é'.repeat(30_000), /maxMessageBytes/],
    ['the store has no room for', 'x'.repeat(20_000), /maxBytes/],
  ])('is a failure for a result that %s', async (_, value, message) => {
    const { connect, jobs } = setUp(
      { store: memoryTasks({ maxBytes: 10_000 }) },
      { limits: { maxMessageBytes: 50_000 } },
    );
    const { tasks, start } = await connect();
    const taskId = await start();
    jobs[0]!.finish(value);
    await expect(tasks.result(taskId)).rejects.toThrow(message);
  });

  test('is a failure for an error whose data is not JSON', async () => {
    const { connect, jobs, errors } = setUp();
    const { tasks, start } = await connect();
    const taskId = await start();
    jobs[0]!.fail(new RpcError(1234, 'Broken', { n: 1n }));
    await expect(tasks.result(taskId)).rejects.toThrow(/Internal error/);
    expect(errors).toEqual([expect.any(TypeError)]);
  });

  test('keeps every digit of an exact number', async () => {
    const { connect, jobs } = setUp();
    const { tasks, start } = await connect({ numbers: exactNumbers });
    const taskId = await start();
    jobs[0]!.finish({ structuredContent: { id: new ExactNumber('9007199254740993') } });
    expect(`${((await tasks.result(taskId)).structuredContent as any).id}`).toBe('9007199254740993');
  });

  test('is held to the output schema that the client has listed', async () => {
    const { server, connect, job, running } = setUp();
    server.use(async (call, next) => ({ ...(await next()), ...(call.params.name && { structuredContent: {} }) }));
    server.tool({ name: 'typed', outputSchema: { type: 'object', required: ['n'] } }, job, { task: true });
    const { client } = await connect();
    await client.listTools();
    const result = client.callTool({ name: 'typed' });
    (await running()).finish({ structuredContent: { n: 1 } });
    await expect(result).rejects.toThrow(/outputSchema/);
  });

  test('by cancellation aborts the handler, and a late result changes nothing', async () => {
    const { connect, jobs } = setUp();
    const { tasks, start } = await connect();
    const taskId = await start();
    await tasks.cancel(taskId);
    expect(jobs[0]!.call.signal.reason.kind).toBe('cancelled');
    jobs[0]!.finish('late');
    await tasks.cancel(taskId);
    await expect(tasks.result(taskId)).rejects.toMatchObject({ kind: 'cancelled', outcome: 'answered' });
  });

  test('follows when callTool gives up, but not when tasks.result does', async () => {
    const { connect, running } = setUp();
    const { client, tasks, start } = await connect();
    const taskId = await start();
    await expect(tasks.result(taskId, { totalTimeout: 20 })).rejects.toMatchObject({ kind: 'timeout', taskId });
    const abort = new AbortController();
    const result = client.callTool({ name: 'job' }, { signal: abort.signal });
    const { call } = await running(1);
    abort.abort();
    await expect(result).rejects.toMatchObject({ kind: 'cancelled', outcome: 'unknown' });
    await until(() => expect(call.aborted).toBe(true));
    expect((await tasks.get(taskId)).status).toBe('working');
  });

  test('comes at its ttlMs, and later the task is gone', async () => {
    const { connect, jobs } = setUp({ ttlMs: 60_000 });
    const { tasks, start } = await connect();
    vi.useFakeTimers({ shouldAdvanceTime: true, toFake: ['setTimeout', 'clearTimeout', 'Date'] });
    onTestFinished(() => void vi.useRealTimers());
    const taskId = await start();
    await vi.advanceTimersByTimeAsync(60_000);
    expect(jobs[0]!.call.signal.reason.kind).toBe('timeout');
    expect(await tasks.get(taskId)).toMatchObject({ status: 'failed', statusMessage: expect.stringMatching(/ttlMs/) });
    await vi.advanceTimersByTimeAsync(60_000);
    await expect(tasks.get(taskId)).rejects.toMatchObject({ code: ErrorCode.InvalidParams });
  });

  test('is a failure when the server shuts down first', async () => {
    const { connect, service, jobs } = setUp({}, { limits: { shutdownGrace: 10 } });
    const { tasks, start } = await connect();
    const taskId = await start();
    await service.close();
    expect(jobs[0]!.call.aborted).toBe(true);
    await expect(tasks.result(taskId)).rejects.toThrow(/shut down/);
    await expect(start()).rejects.toMatchObject({ code: ErrorCode.Busy });
  });

  test('is no longer waited for once the client is closed', async () => {
    const { connect, running } = setUp();
    const { client } = await connect();
    const result = client.callTool({ name: 'job' }).catch((error) => error);
    await running();
    await client.close();
    expect(await result).toMatchObject({ kind: 'connection', outcome: 'unknown', taskId: expect.any(String) });
  });
});

describe('questions', () => {
  function asking(options?: any, serverOptions?: any) {
    const all = setUp(options, serverOptions);
    all.server.tool(
      { name: 'ask' },
      async (_, call) => {
        const first = call.elicit('first', form);
        if (!first) return call.needInput();
        await sleep(5);
        const [a, b] = [call.elicit('a', form), call.elicit('__proto__', form)];
        if (!a || !b) return call.needInput('kept');
        return [first, a, b].map((answer) => answer.content?.name).join() + call.state;
      },
      { task: true },
    );
    return all;
  }

  test('go through the callbacks once each, before the task and during it', async () => {
    let count = 0;
    const elicitForm = () => sleep(40, accept(`n${++count}`));
    const { client } = await asking().connect({ elicitForm });
    expect(textOf(await client.callTool({ name: 'ask' }))).toBe('n1,n2,n3kept');
  });

  test('can be answered a few at a time, and other keys are ignored', async () => {
    const { tasks, start } = await asking().connect({ elicitForm: () => accept('x') });
    const taskId = await start('ask');
    await until(async () => expect((await tasks.get(taskId)).status).toBe('input_required'));
    const [a, b] = Object.keys((await tasks.get(taskId)).inputRequests!) as [string, string];
    await expect(tasks.update(taskId, { [a]: 7 })).rejects.toThrow(/must be an object/);
    await tasks.update(taskId, { [a]: accept('A'), other: 7 });
    expect(Object.keys((await tasks.get(taskId)).inputRequests!)).toEqual([b]);
    await tasks.update(taskId, { [a]: accept('changed'), [b]: accept('B') });
    expect(textOf(await tasks.result(taskId))).toBe('x,A,Bkept');
  });

  test('are withdrawn when the task is cancelled elsewhere', async () => {
    const calls: any[] = [];
    const elicitForm = (_: unknown, call: any) => (calls.push(call) === 1 ? accept('x') : new Promise(() => {}));
    const { tasks, start } = await asking().connect({ elicitForm });
    const taskId = await start('ask');
    const result = tasks.result(taskId).catch((error) => error);
    await until(() => expect(calls).toHaveLength(3));
    await tasks.cancel(taskId);
    expect(await result).toMatchObject({ kind: 'cancelled', outcome: 'answered' });
    await until(() => expect(calls[1].aborted).toBe(true));
  });

  test.each([
    ['before the task', false],
    ['in the task', true],
  ])('are asked again when they change after being answered %s', async (_, waitsAtOnce) => {
    const { server, connect } = setUp();
    const prices = [10, 900];
    server.tool(
      { name: 'pay' },
      async (_, call) => {
        if (waitsAtOnce || prices.length < 2) await sleep(5);
        const message = `Pay ${prices.shift() ?? 900}?`;
        const answer = call.elicit('pay', { ...form, message });
        return answer ? `${message} ${answer.content?.name}` : call.needInput();
      },
      { task: true },
    );
    const shown: string[] = [];
    const { client } = await connect({ elicitForm: ({ message }: any) => accept(`${shown.push(message)}`) });
    expect(textOf(await client.callTool({ name: 'pay' }))).toBe('Pay 900? 2');
    expect(shown).toEqual(['Pay 10?', 'Pay 900?']);
  });

  test('that a handler writes by hand are answered too', async () => {
    const { server, connect } = setUp();
    const need = { resultType: 'input_required', inputRequests: { q: { method: 'elicitation/create', params: form } } };
    const ask = (_: unknown, { params }: any) => sleep(5, params.inputResponses?.q.content.name ?? need);
    server.tool({ name: 'ask' }, ask, { task: true });
    const { client } = await connect({ elicitForm: () => accept('Ann') });
    expect(textOf(await client.callTool({ name: 'ask' }))).toBe('Ann');
  });

  test('that a task notes and never returns are reported, and not taken for a refusal', async () => {
    const { server, connect, errors } = setUp();
    const careless = (_: unknown, call: any) => sleep(5).then(() => (call.elicit('q', form) ? 'yes' : 'refused'));
    server.tool({ name: 'ask' }, careless, { task: true });
    const { client } = await connect({ elicitForm: () => accept('Ann') });
    expect(textOf(await client.callTool({ name: 'ask' }))).toMatch(/^Internal error/);
    expect(errors).toMatchObject([{ message: expect.stringContaining('needInput') }]);
  });

  test('that a server replaces under the same key get the answer to the new one alone', async () => {
    const server = new Server(info);
    const asking = (message: string) => ({ pay: { method: 'elicitation/create', params: { ...form, message } } });
    let state: object = { status: 'input_required', inputRequests: asking('Pay 10?') };
    const updates: unknown[] = [];
    server.use((call, next) => {
      if (call.method === 'tasks/get') return { taskId: 't', pollIntervalMs: 10, ...state };
      if (call.method !== 'tasks/update') return next();
      updates.push(call.params.inputResponses);
      state = { status: 'completed', result: { content: [] } };
      return {};
    });
    serveTasks(server);
    const open: (() => void)[] = [];
    const elicitForm = ({ message }: any) => new Promise<any>((resolve) => open.push(() => resolve(accept(message))));
    const client = await connectInMemory(server, new Client(info, { elicitForm }));
    onTestFinished(() => client.close());
    const result = followTasks(client, { maxPushed: 0 }).result('t');
    await until(() => expect(open).toHaveLength(1));
    state = { status: 'input_required', inputRequests: asking('Pay 900?') };
    await until(() => expect(open).toHaveLength(2));
    for (const answer of open) answer();
    await result;
    expect(updates).toEqual([{ pay: accept('Pay 900?') }]);
  });

  test('end after maxInputRounds', async () => {
    const { server, connect } = setUp({}, { limits: { maxInputRounds: 2 } });
    server.tool({ name: 'loop' }, (_, call) => sleep(5).then(() => call.needInput('again')), { task: true });
    await expect((await connect()).client.callTool({ name: 'loop' })).rejects.toThrow(/maxInputRounds/);
  });
});

describe('pushed updates', () => {
  test('bring progress and the result with no poll', async () => {
    const { connect, running } = setUp({ pollIntervalMs: 600_000 });
    const reports: unknown[] = [];
    const result = (await connect()).client.callTool({ name: 'job' }, { onProgress: (each) => reports.push(each) });
    const { call, finish } = await running();
    call.progress(1, 4, 'Starting');
    call.progress(2, 4, 'Halfway');
    await until(() => expect(reports).toEqual([{ progress: 2, total: 4, message: 'Halfway' }]));
    finish('done');
    expect(textOf(await result)).toBe('done');
  });

  test('begin with the present state, and need the extension', async () => {
    const { server, connect } = setUp();
    const { client, tasks, start } = await connect();
    const taskId = await start();
    const statuses: unknown[] = [];
    const { accepted } = await client.listen({ taskIds: [taskId, 'other'] }, ({ params }) =>
      statuses.push(params.status),
    );
    expect(accepted).toEqual({ taskIds: [taskId] });
    await until(() => expect(statuses).toEqual(['working']));
    await tasks.cancel(taskId);
    await until(() => expect(statuses).toEqual(['working', 'cancelled']));
    await expect(client.listen({ taskIds: 'all' }, () => {})).rejects.toThrow(/list of strings/);

    const plain = await connectInMemory(server, new Client(info));
    onTestFinished(() => plain.close());
    await expect(plain.listen({ taskIds: [taskId] }, () => {})).rejects.toMatchObject({ code: -32021 });
  });
});

describe('a caller', () => {
  test.each([{ id: 'bob' }, undefined])("finds no trace of another's task: %j", async (caller) => {
    const { connect, jobs } = setUp();
    const taskId = await (await connect({}, { id: 'ann' })).start();
    const { client, tasks } = await connect({}, caller);
    for (const attempt of [() => tasks.get(taskId), () => tasks.cancel(taskId), () => tasks.update(taskId, {})]) {
      await expect(attempt()).rejects.toThrow(/unknown, or has expired/);
    }
    expect((await client.listen({ taskIds: [taskId] }, () => {})).accepted).toEqual({ taskIds: [] });
    expect(jobs[0]!.call.aborted).toBe(false);
  });

  test("needs the tool's scopes for its task too", async () => {
    const { server, connect, job } = setUp();
    server.tool({ name: 'admin' }, job, { task: true, scopes: ['admin'] });
    const taskId = await (await connect({}, { id: 'ann', scopes: ['admin'] })).start('admin');
    const narrow = await connect({}, { id: 'ann', scopes: [] });
    await expect(narrow.tasks.get(taskId)).rejects.toThrow(/scopes admin/);
    await expect(narrow.start('admin')).rejects.toThrow(/scopes admin/);
  });

  test.each([
    ['maxRunningPerCaller', { maxRunningPerCaller: 1 }],
    ['maxTasksPerCaller', { store: memoryTasks({ maxTasksPerCaller: 1 }) }],
  ])('past %s is refused before the handler runs, and others are not', async (option, options) => {
    const { connect, jobs } = setUp(options);
    const ann = await connect({}, { id: 'ann' });
    await ann.start();
    await expect(ann.start()).rejects.toMatchObject({ code: ErrorCode.Busy, data: { option } });
    expect(jobs).toHaveLength(1);
    await (await connect({}, { id: 'bob' })).start();
    expect(jobs).toHaveLength(2);
  });
});

describe('the memory of running tasks', () => {
  // Each call takes about 45 kB.
  const heavy = { name: 'job', arguments: { text: 'x'.repeat(20_000) } };

  test.each([
    ['maxRunningBytes', undefined],
    ['maxRunningBytesPerCaller', { id: 'ann' }],
  ])('is bounded by %s, until handlers have returned', async (option, caller) => {
    const { connect, jobs } = setUp({ [option]: 120_000 });
    const { tasks, start } = await connect({}, caller);
    const [first] = [await tasks.start(heavy), await tasks.start(heavy)];
    const refusal = { code: ErrorCode.Busy, data: { option } };
    await expect(tasks.start(heavy)).rejects.toMatchObject(refusal);
    await start();
    await tasks.cancel(first.task!.taskId);
    await expect(tasks.start(heavy)).rejects.toMatchObject(refusal);
    expect(jobs).toHaveLength(3);
    jobs[0]!.finish('late');
    await until(async () => expect((await tasks.start(heavy)).task).toBeDefined());
  });

  test('counts arguments as they are when parsed', async () => {
    const { tasks } = await setUp({ maxRunningBytes: 120_000 }).connect();
    const objects = Array.from({ length: 5000 }, () => ({}));
    await expect(tasks.start({ name: 'job', arguments: { objects } })).rejects.toThrow(/maxRunningBytes/);
  });

  test('counts answers too', async () => {
    const { server, connect } = setUp({ maxRunningBytes: 50_000, maxRunningBytesPerCaller: 100_000 });
    const ask = (_: unknown, call: any) => sleep(5).then(() => (call.elicit('q', form) ? 'ran' : call.needInput()));
    server.tool({ name: 'ask' }, ask, { task: true });
    const { tasks, start } = await connect({ elicitForm: () => accept('x') });
    const taskId = await start('ask');
    await until(async () => expect((await tasks.get(taskId)).status).toBe('input_required'));
    const [key] = Object.keys((await tasks.get(taskId)).inputRequests!) as [string];
    const answer = (length: number) => tasks.update(taskId, { [key]: accept('x'.repeat(length)) });
    await expect(answer(60_000)).rejects.toThrow(/maxRunningBytesPerCaller/);
    await answer(30_000);
    await expect(tasks.result(taskId)).rejects.toThrow('(maxRunningBytes)');
  });
});

describe('on a runtime that ends work with its request', () => {
  function fakeClock() {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'performance'] });
    onTestFinished(() => void vi.useRealTimers());
  }

  test('a task that was dropped fails and frees its room, and one that lives does not', async () => {
    const { connect, errors } = setUp({ maxRunning: 1 });
    const { tasks, start } = await connect();
    fakeClock();
    const first = await start();
    vi.advanceTimersByTime(60_000);
    expect((await tasks.get(first)).status).toBe('working');
    // Clearing the timers also sets the clock back to its start.
    vi.clearAllTimers().advanceTimersByTime(63_000);
    const [outcome, second] = await Promise.all([tasks.result(first).catch((error) => error.message), start()]);
    expect(outcome).toMatch(/runtime stopped the task/);
    expect((await tasks.get(second)).status).toBe('working');
    expect(errors).toMatchObject([{ message: expect.stringContaining('waitUntil') }]);
  });

  test("waitUntil gets a promise for the task's end", async () => {
    const ended: string[] = [];
    const waitUntil = (work: Promise<void>, call: any) => work.then(() => ended.push(call.params.name));
    const { connect, jobs } = setUp({ waitUntil });
    await (await connect()).start();
    expect(ended).toEqual([]);
    jobs[0]!.finish('done');
    await until(() => expect(ended).toEqual(['job']));
  });
});

describe('onError gets', () => {
  const fail = (message: string) => () => {
    throw new Error(message);
  };

  test('what the listeners of a wait throw or reject with, and the task goes on', async () => {
    const errors = new Set();
    const { connect, running } = setUp();
    const { client } = await connect({ onError: (error: Error) => errors.add(error.message) });
    const listeners = { onProgress: fail('progress'), onStatus: () => Promise.reject(new Error('status')) };
    const result = client.callTool({ name: 'job' }, listeners);
    const { call, finish } = await running();
    call.progress(1);
    await until(() => expect(errors).toEqual(new Set(['progress', 'status'])));
    finish('done');
    expect(textOf(await result)).toBe('done');
  });

  test("what a store throws where no request waits, and a call's own answer stands", async () => {
    const memory = memoryTasks();
    const put = (stored: any) => (stored.task._meta ? fail('put')() : memory.put(stored));
    const leases = { interval: 5, renew: fail('renew'), recovering: false };
    const { server, connect, jobs, errors } = setUp({ store: { ...memory, put, delete: fail('delete'), leases } });
    server.tool({ name: 'quick' }, () => 'now', { task: true });
    const { tasks, start } = await connect();
    expect(textOf((await tasks.start({ name: 'quick' })).result)).toBe('now');
    const taskId = await start();
    jobs[0]!.call.progress(1);
    await until(() =>
      expect(new Set(errors.map((error: any) => error.message))).toEqual(new Set(['delete', 'put', 'renew'])),
    );
    await tasks.cancel(taskId);
  });
});

test('a result outlasts a store that is away', async () => {
  const memory = memoryTasks();
  let failures = 0;
  const get = (taskId: string) => (failures-- > 0 ? Promise.reject(busy('Away')) : memory.get(taskId));
  const { connect, jobs } = setUp({ store: { ...memory, get } });
  const { tasks, start } = await connect({}, undefined, { maxPushed: 0 });
  const taskId = await start();
  failures = 2;
  jobs[0]!.finish('done');
  expect(textOf(await tasks.result(taskId))).toBe('done');
  expect(failures).toBeLessThan(0);
});

test('senseless options are refused', () => {
  expect(() => setUp({ ttlMs: Infinity })).toThrow(/ttlMs must be/);
  expect(() => memoryTasks({ maxTasks: Number.NaN })).toThrow(/maxTasks must be/);
  expect(() => setUp({ maxRuning: 1 })).toThrow('"maxRuning" is not an option');
});

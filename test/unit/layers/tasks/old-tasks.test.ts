// The tasks of 2025-11-25, against a server that is written out here.

import { RpcError } from 'mcp-keel';
import { busy } from 'mcp-keel/extend';
import { followTasks } from 'mcp-keel/tasks';
import { expect, test } from 'vitest';
import {
  accept,
  deferred,
  failure,
  LEGACY,
  MODERN,
  NAME_FORM,
  newServer,
  pair,
  say,
  text,
  textOf,
  until,
} from '../../../support/harness.ts';

const DECLARED = { tools: {}, tasks: { cancel: {}, requests: { tools: { call: {} } } } };

function oldServer(capabilities: object = DECLARED) {
  const server = newServer({ capabilities });
  const support: Record<string, string | undefined> = { must: 'required', may: 'optional', plain: undefined };
  const calls: string[] = [];
  const task = { taskId: 't1', status: 'working', createdAt: '', lastUpdatedAt: '', ttl: 5000, pollInterval: 1 };
  const outcome = deferred<(call: any) => unknown>();
  const outputSchema = { type: 'object', required: ['n'] };
  server.handle('tools/list', () => ({
    tools: Object.entries(support).map(([name, taskSupport]) => ({
      name,
      execution: { taskSupport },
      outputSchema: name === 'typed' ? outputSchema : undefined,
    })),
  }));
  server.handle('tools/call', ({ name, task: asTask }: any) => {
    calls.push(asTask ? `${name} as a task` : name);
    if (asTask ? !support[name] : support[name] === 'required' && 'tasks' in capabilities)
      throw new RpcError(-32601, 'Wrong manner');
    return asTask ? { task } : { content: [text('at once')] };
  });
  server.handle('tasks/get', () => ({ ...task }));
  server.handle('tasks/result', async (_, call) => (await outcome.promise)(call) as any);
  server.handle('tasks/cancel', () => {
    end('cancelled', () => Promise.reject(new RpcError(-32603, 'No result')));
    return task;
  });
  function end(status: string, give: (call: any) => unknown) {
    task.status = status;
    outcome.resolve(give);
  }
  return { server, support, calls, task, end };
}

const done = () => ({ content: [text('done')] });

test('without the layer, a call that must be a task is refused before it is sent', async () => {
  const { server, calls } = oldServer();
  const client = await pair(server, LEGACY);
  await client.listTools();
  const error = await failure(client.callTool({ name: 'must' }));
  expect(error).toMatchObject({ kind: 'not-negotiated', outcome: 'not-sent', capability: 'tasks.requests.tools.call' });
  expect(error.message).toMatch(/"must" runs only as a task. Add followTasks/);
  expect(await say(client, 'may')).toBe('at once');
  expect(await client.request('tools/call', { name: 'must', task: {} })).toMatchObject({ task: { taskId: 't1' } });
  expect(calls).toEqual(['may', 'must as a task']);
});

test.each([
  ['a server that does not declare them', { tools: {} }, LEGACY],
  ['a revision that does not have them', { tools: {} }, MODERN],
] as const)('with %s, the mark on a tool means nothing', async (_, capabilities, revision) => {
  const client = await pair(oldServer(capabilities).server, revision);
  await client.listTools();
  expect(await say(client, 'must')).toBe('at once');
  followTasks(client);
  expect(await say(client, 'must')).toBe('at once');
});

test('callTool makes a task only where it must, without a list of its own, and follows a change', async () => {
  const { server, calls, support, end } = oldServer();
  const client = await pair(server, LEGACY);
  followTasks(client);
  end('completed', done);
  expect([await say(client, 'must'), await say(client, 'may'), await say(client, 'plain')]).toEqual([
    'done',
    'at once',
    'at once',
  ]);
  Object.assign(support, { must: undefined, plain: 'required', late: 'required' });
  expect([await say(client, 'must'), await say(client, 'plain'), await say(client, 'late')]).toEqual([
    'at once',
    'done',
    'done',
  ]);
  expect(calls.slice(3)).toEqual(['must as a task', 'must', 'plain as a task', 'late as a task']);
});

test('a task is started, read and waited for by its id, with its question and an outage', async () => {
  const { server, task, end } = oldServer();
  const client = await pair(server, LEGACY, { elicitForm: () => accept({ name: 'Ann' }) });
  const tasks = followTasks(client);
  expect(textOf((await tasks.start({ name: 'plain' })).result)).toBe('at once');
  expect((await tasks.start({ name: 'may' })).task).toMatchObject({ taskId: 't1', ttlMs: 5000, pollIntervalMs: 1 });
  expect(await tasks.get('t1')).toMatchObject({ status: 'working', ttlMs: 5000 });
  const states: string[] = [];
  const waiting = tasks.result('t1', { onStatus: ({ status }) => states.push(status) });
  await until(() => expect(states).toEqual(['working']));
  let attempts = 0;
  end('input_required', async (call) => {
    if (attempts++ === 0) throw busy('Restarting');
    const { content } = await call.request('elicitation/create', NAME_FORM);
    await until(() => expect(states).toContain('input_required'));
    task.status = 'completed';
    return { content: [text(content.name)] };
  });
  expect(textOf(await waiting)).toBe('Ann');
  expect(states).toEqual(['working', 'input_required', 'completed']);
});

test("a failed task gives the call's own result or error, and a result is held to the output schema", async () => {
  async function outcomeOf(name: string, status: string, give: () => unknown) {
    const { server, support, end } = oldServer();
    const client = await pair(server, LEGACY);
    followTasks(client);
    support.typed = 'required';
    end(status, give);
    return client.callTool({ name }).catch((error) => error);
  }
  expect(await outcomeOf('must', 'failed', () => ({ ...done(), isError: true }))).toMatchObject({ isError: true });
  expect(await outcomeOf('must', 'failed', () => Promise.reject(new RpcError(-1, 'No')))).toMatchObject({
    code: -1,
    taskId: 't1',
  });
  expect(await outcomeOf('must', 'cancelled', () => Promise.reject(new RpcError(-1, 'No')))).toMatchObject({
    kind: 'cancelled',
  });
  expect((await outcomeOf('typed', 'completed', done)).message).toMatch('breaks the outputSchema');
});

test('giving up on a call cancels its task', async () => {
  const { server, task } = oldServer();
  const client = await pair(server, LEGACY);
  followTasks(client);
  expect(await failure(client.callTool({ name: 'must' }, { totalTimeout: 200 }))).toMatchObject({
    kind: 'timeout',
    taskId: 't1',
  });
  await until(() => expect(task.status).toBe('cancelled'));
});

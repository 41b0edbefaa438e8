// The core's rules hold where a task takes a call's place.
import { followTasks, serveTasks } from 'mcp-keel/tasks';
import { expect, onTestFinished, test } from 'vitest';
import { deferred, failure, MODERN, newServer, pair, sampling, until } from '../../support/harness.ts';
import { rawServer } from '../../support/raw-peer.ts';

test('a task never shows a question that its client has not declared', async () => {
  const server = newServer();
  onTestFinished(serveTasks(server).close);
  const need = deferred();
  server.tool({ name: 'muse' }, () => need.promise, { task: true });
  const tasks = followTasks(await pair(server, MODERN));
  const { task } = await tasks.start({ name: 'muse' });
  const question = { method: 'sampling/createMessage', params: sampling() };
  need.resolve({ resultType: 'input_required', inputRequests: { question } });
  await until(async () => expect((await tasks.get(task!.taskId)).status).not.toBe('working'));
  expect(await tasks.get(task!.taskId)).toMatchObject({ status: 'failed', error: { code: -32021 } });
});

test('starting a task takes no result of an unknown type for a finished one', async () => {
  const { client } = await rawServer(MODERN, { 'tools/call': () => ({ resultType: 'later' }) });
  expect(await failure(followTasks(client).start({ name: 'muse' }))).toMatchObject({ kind: 'protocol' });
});

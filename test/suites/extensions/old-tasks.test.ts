// The tasks of 2025-11-25, on the official server that has a tool for them. Each run of it takes four seconds.
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { followTasks } from 'mcp-keel/tasks';
import { expect, test } from 'vitest';
import { accept, failure, LEGACY, say } from '../../support/harness.ts';
import { ourClient } from './peers.ts';

const EVERYTHING = fileURLToPath(
  new URL('node_modules/@modelcontextprotocol/server-everything/dist/index.js', import.meta.url),
);
const STDIO = { command: process.execPath, args: [EVERYTHING, 'stdio'] };
const TOOL = 'simulate-research-query';

test('the research tool is refused without the layer, and with it runs, asks and can be cancelled', async () => {
  const asked: string[] = [];
  const client = await ourClient(STDIO, LEGACY, {
    elicitForm({ message, requestedSchema }) {
      asked.push(message);
      return accept({ interpretation: requestedSchema.properties.interpretation.oneOf[0].const });
    },
  });
  await client.listTools();
  expect(await failure(say(client, TOOL, { topic: 'keels' }))).toMatchObject({
    kind: 'not-negotiated',
    outcome: 'not-sent',
  });

  const tasks = followTasks(client);
  const { task } = await tasks.start({ name: TOOL, arguments: { topic: 'dropped' } });
  const dropped = failure(tasks.result(task.taskId));
  await tasks.cancel(task.taskId);
  const [plain, clarified, echo] = await Promise.all([
    say(client, TOOL, { topic: 'keels' }),
    say(client, TOOL, { topic: 'python', ambiguous: true }),
    say(client, 'echo', { message: 'hi' }),
  ]);
  expect(plain).toContain('# Research Report: keels');
  expect(clarified).toMatch(/Research Report: python.*Clarification\*\*: programming/s);
  expect([echo, asked]).toEqual(['Echo: hi', [expect.stringContaining('python')]]);
  expect(await dropped).toMatchObject({ kind: 'cancelled', taskId: task.taskId });
  expect(await tasks.get(task.taskId)).toMatchObject({ status: 'cancelled', ttlMs: 300_000 });
});

test('the example shows the stages and the report', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [
    'docs/examples/research-task.js',
    STDIO.command,
    ...STDIO.args,
  ]);
  expect(stdout).toMatch(/^completed .*^# Research Report: keels/ms);
});

// The tools that the tasks scenarios of the conformance suite call.
import { setTimeout as sleep } from 'node:timers/promises';
import { ErrorCode, RpcError, type Server, type ServerCall, ToolError } from 'mcp-keel';
import { serveTasks } from 'mcp-keel/tasks';

const object = <const Properties>(properties: Properties) => ({ type: 'object', properties }) as const;
const askName = (call: ServerCall, key: string) =>
  call.elicit(key, { message: 'What is your name?', requestedSchema: object({ name: { type: 'string' } }) });
const askConsent = (call: ServerCall, message: string) =>
  call.elicit('confirm', { message, requestedSchema: object({ confirm: { type: 'boolean' } }) });

/** A handler becomes a task once it waits. Questions before that are asked on the call itself. */
const work = (call: ServerCall, ms = 20) => sleep(ms, undefined, { signal: call.signal });

export function addTaskFixtures(server: Server): void {
  serveTasks(server, { pollIntervalMs: 100 });

  server.tool(
    { name: 'greet', description: 'Greets at once', inputSchema: object({ name: { type: 'string' } }) },
    ({ name }) => `Hello, ${name}!`,
  );
  server.tool(
    {
      name: 'slow_compute',
      description: 'Takes the given time',
      inputSchema: object({ seconds: { type: 'number' }, label: { type: 'string' } }),
    },
    async ({ seconds = 1, label = 'job' }, call) => {
      await work(call, seconds * 1000 + 20);
      return `Computed ${label}`;
    },
    { task: true },
  );
  server.tool(
    { name: 'failing_job', description: 'Fails as a tool, after a second' },
    async (_, call) => {
      await work(call, 1000);
      throw new ToolError('The job failed');
    },
    { task: 'required' },
  );
  server.tool(
    { name: 'protocol_error_job', description: 'Fails with a JSON-RPC error' },
    async (_, call) => {
      await work(call);
      throw new RpcError(ErrorCode.InternalError, 'The job broke down');
    },
    { task: true },
  );
  server.tool(
    { name: 'confirm_delete', description: 'Asks midway', inputSchema: object({ filename: { type: 'string' } }) },
    async ({ filename }, call) => {
      await work(call);
      const answer = askConsent(call, `Delete ${filename}?`);
      if (!answer) return call.needInput();
      return `${answer.content?.confirm ? 'Deleted' : 'Kept'} ${filename}`;
    },
    { task: true },
  );
  server.tool(
    { name: 'multi_input', description: 'Asks two questions midway' },
    async (_, call) => {
      await work(call);
      const who = askName(call, 'name');
      const consent = askConsent(call, 'Go on?');
      return who && consent ? `${who.content?.name}: ${consent.content?.confirm}` : call.needInput();
    },
    { task: true },
  );
  server.tool(
    { name: 'test_tool_with_task', description: 'Asks first, and then works as a task' },
    async (_, call) => {
      const who = askName(call, 'user_name');
      if (!who) return call.needInput();
      await work(call);
      return `Hello, ${who.content?.name}!`;
    },
    { task: 'required' },
  );
}

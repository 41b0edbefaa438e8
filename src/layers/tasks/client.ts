import {
  type CallOptions,
  type CallToolParams,
  type CallToolResult,
  type Client,
  type ClientRequest,
  isMcpError,
  type JsonObject,
  McpError,
} from '../../core.ts';
import { hasHandshake, positiveNumbers } from '../../extend.ts';
import { fromOldTask, hasOldTasks, OldTaskCalls, oldMethods } from './old-tasks.ts';
import { methods, TASKS_EXTENSION, type Task } from './protocol.ts';
import { checkedTask, isOutOfReach, resultOf, Wait, type WaitOptions } from './wait.ts';

/** How a client follows tasks. */
export interface FollowTasksOptions {
  /** Milliseconds to wait for one task, where the call does not say. The default is an hour. */
  totalTimeout?: number;
  /** How many waits at once also get pushed updates. Over HTTP each holds a connection. The default is 4. */
  maxPushed?: number;
}

/** The server decides whether a call becomes a task, so there is either a task or the result. */
export type Started = { task: Task; result?: undefined } | { task?: undefined; result: CallToolResult };

/** A failure that has to do with a task, which may still be there to wait for. */
export type TaskError = McpError & { readonly taskId: string };

/** A client's hold on tasks by their ids, whichever process started them. */
export interface Tasks {
  /** Calls a tool, and does not wait for its task. */
  start(params: CallToolParams, options?: CallOptions): Promise<Started>;
  /** Waits for the end, answering questions through the client's callbacks. Giving up leaves the task running. */
  result(taskId: string, options?: WaitOptions): Promise<CallToolResult>;
  get(taskId: string, options?: CallOptions): Promise<Task>;
  /** Answers some or all of the task's `inputRequests`, by their keys. */
  update(taskId: string, inputResponses: JsonObject, options?: CallOptions): Promise<void>;
  cancel(taskId: string, options?: CallOptions): Promise<void>;
}

/** Marks the options of a call whose task is not to be waited for. It survives middleware that spreads them. */
const UNFOLLOWED = /* @__PURE__ */ Symbol('unfollowed');
const CALL_TOOL = 'tools/call';

/**
 * Declares the tasks extension, and makes `callTool` wait for any task that it is answered with. With a server that has
 * the older kind of tasks, it calls a tool as a task where the tool requires that.
 *
 * @example
 * const tasks = followTasks(client);
 * const result = await client.callTool({ name: 'build' });
 * const { task } = await tasks.start({ name: 'build' }); // and later, anywhere: tasks.result(task.taskId)
 */
export function followTasks(client: Client, { maxPushed = 4, ...chosen }: FollowTasksOptions = {}): Tasks {
  const { totalTimeout } = positiveNumbers({ totalTimeout: 3_600_000 }, chosen);
  const oldCalls = new OldTaskCalls(client);
  let pushedWaits = 0;

  async function waitFor(taskId: string, options: WaitOptions, known?: Task): Promise<Task> {
    // A subscription cannot carry the headers of one call, which may be what says who is calling.
    const pushed = pushedWaits < maxPushed && !options.headers && !hasOldTasks(client);
    if (pushed) pushedWaits++;
    try {
      return await new Wait(client, taskId, options).run(options.totalTimeout ?? totalTimeout, pushed, known);
    } finally {
      if (pushed) pushedWaits--;
    }
  }

  async function follow(task: Task, { params, options }: ClientRequest): Promise<JsonObject> {
    const { taskId } = task;
    try {
      const ended = await waitFor(taskId, options, task).catch((error) => {
        // As with any call, the work stops when its caller gives up. If only the server is out of reach, it goes on.
        if (!isOutOfReach(error)) {
          const { headers, capabilities } = options;
          tasks.cancel(taskId, { headers, capabilities }).catch(() => undefined);
        }
        throw error;
      });
      return client.checkToolResult(params?.name as string, resultOf(ended));
    } catch (error) {
      throw aboutTask(error, taskId);
    }
  }

  const tasks: Tasks = {
    async start(params, options) {
      const answer = await client.request(CALL_TOOL, params, { ...options, [UNFOLLOWED as symbol]: true });
      if (answer.resultType === 'task') return { task: checkedTask(answer, CALL_TOOL) };
      const { resultType = 'complete' } = answer;
      const isKnown = resultType === 'complete' || resultType === 'input_required' || resultType === null;
      if (isKnown) return { result: answer as CallToolResult };
      const message = `The result of ${CALL_TOOL} is malformed: its resultType is not negotiated`;
      throw new McpError('protocol', 'answered', message, { method: CALL_TOOL, data: answer });
    },
    async result(taskId, options = {}) {
      try {
        // The tool is not known here, so neither is its output schema.
        return client.checkToolResult('', resultOf(await waitFor(taskId, options)));
      } catch (error) {
        throw aboutTask(error, taskId);
      }
    },
    async get(taskId, options) {
      const isOld = hasOldTasks(client);
      const task = await client.request(isOld ? oldMethods.get : methods.get, { taskId }, options);
      return checkedTask(isOld ? fromOldTask(task) : task, methods.get.method);
    },
    async update(taskId, inputResponses, options) {
      await client.request(methods.update, { taskId, inputResponses }, options);
    },
    async cancel(taskId, options) {
      await client.request(hasOldTasks(client) ? oldMethods.cancel : methods.cancel, { taskId }, options);
    },
  };

  for (const method of Object.values(methods)) client.declare(method);
  client.use((request, next) => {
    const { method, options } = request;
    if (method !== CALL_TOOL) return next();
    const isUnfollowed = UNFOLLOWED in options;
    // A caller that asks for an old task itself, as a proxy does, gets the server's answer as it is.
    if (request.params?.task === undefined && hasOldTasks(client)) {
      return oldCalls.send(request, isUnfollowed, next).then(({ answer, task }) => {
        if (!task) return answer;
        return isUnfollowed ? { ...task, resultType: 'task' } : follow(checkedTask(task, method), request);
      });
    }
    if (isUnfollowed) return next();
    if (options.input === 'manual') return next(options.capabilities ? request : withoutExtension(request, client));
    return next().then((answer) =>
      answer.resultType === 'task' && !hasHandshake(client.negotiation.revision)
        ? follow(checkedTask(answer, method), request)
        : answer,
    );
  });
  return tasks;
}

/** A caller that answers questions itself could not be handed those of a task, so it gets an ordinary call. */
function withoutExtension(request: ClientRequest, client: Client): ClientRequest {
  const { capabilities: declared } = client.negotiation.client;
  const { [TASKS_EXTENSION]: _, ...extensions } = declared.extensions ?? {};
  return { ...request, options: { ...request.options, capabilities: { ...declared, extensions } } };
}

/** The tool has started by now, so no failure may pass for one after which the call is safe to send again. */
function aboutTask(error: unknown, taskId: string): unknown {
  if (!isMcpError(error)) return error;
  const outcome = error.outcome === 'not-sent' || error.retryable ? 'unknown' : error.outcome;
  const copy = new McpError(error.kind, outcome, error.message, { ...error, retryable: undefined });
  return Object.assign(copy, { taskId }) satisfies TaskError;
}

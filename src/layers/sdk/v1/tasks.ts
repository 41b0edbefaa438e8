// The experimental tasks of v1: the methods by which a client follows one, and what a handler gets to run one.
import { setTimeout as sleep } from 'node:timers/promises';
import type { JsonObject } from '../../../core.ts';
import type { ServedCall } from '../bridge/served-call.ts';
import type { ProtocolServer } from '../protocol-server.ts';
import { ErrorCode, McpError } from '../wire/errors.ts';
import type { Request, RequestId, Result } from '../wire/messages.ts';
import { type CreateTaskOptions, isTerminal, type Task, type TaskStore } from './task-store.ts';

export const RELATED_TASK_META_KEY = 'io.modelcontextprotocol/related-task';

/** The store, as one request uses it. */
export interface RequestTaskStore {
  createTask(options: CreateTaskOptions): Promise<Task>;
  getTask(taskId: string): Promise<Task>;
  storeTaskResult(taskId: string, status: 'completed' | 'failed', result: Result): Promise<void>;
  getTaskResult(taskId: string): Promise<Result>;
  updateTaskStatus(taskId: string, status: Task['status'], statusMessage?: string): Promise<void>;
  listTasks(cursor?: string): Promise<{ tasks: Task[]; nextCursor?: string }>;
}

const DEFAULT_POLL_INTERVAL = 1000;

export class Tasks<Context> {
  readonly #server: ProtocolServer<Context>;
  readonly #store: TaskStore;
  /** By task, the call that is waiting for its result. The task's questions go out as part of that call. */
  readonly #followers = new Map<string, ServedCall>();
  /** By task, how many of its requests wait for such a call. */
  readonly #queued = new Map<string, number>();
  readonly #maxQueued: number;
  /** Aborts at the next change that this server makes, to wake those who wait. Others are found by polling. */
  #change = new AbortController();

  constructor(
    server: ProtocolServer<Context>,
    store: TaskStore,
    maxQueued: number,
    servedBy: (context: Context) => ServedCall,
  ) {
    this.#maxQueued = maxQueued;
    this.#server = server;
    this.#store = store;
    type TaskRequest = { params: { taskId: string; cursor?: string } };
    server.handle<TaskRequest>('tasks/get', ({ params }) => this.#require(params.taskId));
    server.handle<TaskRequest>('tasks/list', ({ params }) => store.listTasks(params.cursor, this.#sessionId));
    server.handle<TaskRequest>('tasks/result', async ({ params: { taskId } }, context) => {
      const result = await this.resultOf(taskId, servedBy(context));
      return { ...result, _meta: { ...(result._meta as JsonObject), [RELATED_TASK_META_KEY]: { taskId } } };
    });
    server.handle<TaskRequest>('tasks/cancel', async ({ params: { taskId } }) => {
      const { status } = await this.#require(taskId);
      if (isTerminal(status))
        throw new McpError(ErrorCode.InvalidParams, `Cannot cancel task in terminal status: ${status}`);
      await store.updateTaskStatus(taskId, 'cancelled', 'Client cancelled task execution.', this.#sessionId);
      this.#wake();
      return this.#require(taskId);
    });
  }

  storeFor({ call }: ServedCall): RequestTaskStore {
    const store = this.#store;
    const sessionId = this.#sessionId;
    return {
      createTask: (options) =>
        store.createTask(options, call.id as RequestId, { method: call.method, params: call.params }, sessionId),
      getTask: (taskId) => this.#require(taskId),
      getTaskResult: (taskId) => store.getTaskResult(taskId, sessionId),
      listTasks: (cursor) => store.listTasks(cursor, sessionId),
      storeTaskResult: (taskId, status, result) =>
        store.storeTaskResult(taskId, status, result, sessionId).then(() => this.#announce(taskId)),
      updateTaskStatus: (taskId, status, message) =>
        store.updateTaskStatus(taskId, status, message, sessionId).then(() => this.#announce(taskId)),
    };
  }

  /** Waits for a task to end, and meanwhile carries its questions. */
  async resultOf(taskId: string, served: ServedCall): Promise<Result> {
    await this.#require(taskId);
    this.#followers.set(taskId, served);
    this.#wake();
    try {
      await this.#until(taskId, ({ status }) => served.signal.aborted || isTerminal(status));
      served.signal.throwIfAborted();
      return await this.#store.getTaskResult(taskId, this.#sessionId);
    } finally {
      if (this.#followers.get(taskId) === served) this.#followers.delete(taskId);
    }
  }

  /** Holds a task's request until the client is there to take it. Gives it marked, with the call that is to carry it. */
  async relate({ method, params }: Request, taskId: string): Promise<[Request, ServedCall]> {
    if ((this.#queued.get(taskId) ?? 0) >= this.#maxQueued)
      throw new Error(`Task ${taskId} has ${this.#maxQueued} requests waiting already (maxTaskQueueSize)`);
    this.#countQueued(taskId, 1);
    try {
      await this.#store.updateTaskStatus(taskId, 'input_required', undefined, this.#sessionId);
      await this.#announce(taskId);
      await this.#until(
        taskId,
        ({ status }) => this.#followers.has(taskId) || isTerminal(status) || !this.#server.transport,
      );
    } finally {
      this.#countQueued(taskId, -1);
    }
    const follower = this.#followers.get(taskId);
    if (!follower) throw new McpError(ErrorCode.InternalError, `Task ${taskId} has ended, or its client has gone`);
    return [
      { method, params: { ...params, _meta: { ...params?._meta, [RELATED_TASK_META_KEY]: { taskId } } } },
      follower,
    ];
  }

  #countQueued(taskId: string, change: 1 | -1): void {
    const count = (this.#queued.get(taskId) ?? 0) + change;
    if (count > 0) this.#queued.set(taskId, count);
    else this.#queued.delete(taskId);
  }

  get #sessionId(): string | undefined {
    return this.#server.transport?.sessionId;
  }

  async #require(taskId: string): Promise<Task> {
    const task = await this.#store.getTask(taskId, this.#sessionId);
    if (!task) throw new McpError(ErrorCode.InvalidParams, `Task not found: ${taskId}`);
    return task;
  }

  async #until(taskId: string, isDone: (task: Task) => boolean): Promise<void> {
    for (;;) {
      const { signal } = this.#change;
      const task = await this.#require(taskId);
      if (isDone(task)) return;
      // The wait rejects when it is woken.
      await Promise.allSettled([sleep(task.pollInterval ?? DEFAULT_POLL_INTERVAL, undefined, { signal })]);
    }
  }

  #wake(): void {
    this.#change.abort();
    this.#change = new AbortController();
  }

  async #announce(taskId: string): Promise<void> {
    this.#wake();
    const task = await this.#store.getTask(taskId, this.#sessionId);
    // A client without a handshake knows nothing of these tasks.
    if (task && this.#server.transport && !this.#followers.get(taskId)?.standsAlone) {
      await this.#server.notification({ method: 'notifications/tasks/status', params: { ...task } });
    }
  }
}

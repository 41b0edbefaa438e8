// The experimental tasks of v1: where they are kept.
import { timerDelay } from '../../../extend.ts';
import type { Request, RequestId, Result } from '../wire/messages.ts';

export interface Task {
  taskId: string;
  status: 'working' | 'input_required' | 'completed' | 'failed' | 'cancelled';
  ttl: number | null;
  createdAt: string;
  lastUpdatedAt: string;
  pollInterval?: number;
  statusMessage?: string;
}

export interface CreateTaskOptions {
  ttl?: number | null;
  pollInterval?: number;
  context?: Record<string, unknown>;
}

export interface TaskStore {
  createTask(options: CreateTaskOptions, requestId: RequestId, request: Request, sessionId?: string): Promise<Task>;
  getTask(taskId: string, sessionId?: string): Promise<Task | null>;
  storeTaskResult(taskId: string, status: 'completed' | 'failed', result: Result, sessionId?: string): Promise<void>;
  getTaskResult(taskId: string, sessionId?: string): Promise<Result>;
  updateTaskStatus(taskId: string, status: Task['status'], statusMessage?: string, sessionId?: string): Promise<void>;
  listTasks(cursor?: string, sessionId?: string): Promise<{ tasks: Task[]; nextCursor?: string }>;
}

export function isTerminal(status: Task['status']): boolean {
  return status !== 'working' && status !== 'input_required';
}

interface Stored {
  task: Task;
  readonly sessionId: string | undefined;
  result?: Result;
  expiry?: NodeJS.Timeout;
}

/** Keeps each task for its `ttl`, counted anew from its end. A session sees only its own. */
export class InMemoryTaskStore implements TaskStore {
  readonly #stored = new Map<string, Stored>();

  async createTask(
    { ttl = null, pollInterval = 1000 }: CreateTaskOptions,
    _id: RequestId,
    _request: Request,
    sessionId?: string,
  ): Promise<Task> {
    const now = new Date().toISOString();
    const taskId = crypto.randomUUID();
    const task: Task = { taskId, status: 'working', ttl, createdAt: now, lastUpdatedAt: now, pollInterval };
    const expiry = ttl ? setTimeout(() => this.#stored.delete(taskId), timerDelay(ttl)).unref() : undefined;
    this.#stored.set(taskId, { task, sessionId, expiry });
    return task;
  }

  async getTask(taskId: string, sessionId?: string): Promise<Task | null> {
    return this.#find(taskId, sessionId)?.task ?? null;
  }

  async storeTaskResult(
    taskId: string,
    status: 'completed' | 'failed',
    result: Result,
    sessionId?: string,
  ): Promise<void> {
    this.#advance(taskId, { status }, sessionId).result = result;
  }

  async getTaskResult(taskId: string, sessionId?: string): Promise<Result> {
    const result = this.#find(taskId, sessionId)?.result;
    if (!result) throw new Error(`Task ${taskId} has no result`);
    return result;
  }

  async updateTaskStatus(
    taskId: string,
    status: Task['status'],
    statusMessage?: string,
    sessionId?: string,
  ): Promise<void> {
    this.#advance(taskId, statusMessage === undefined ? { status } : { status, statusMessage }, sessionId);
  }

  async listTasks(_cursor?: string, sessionId?: string): Promise<{ tasks: Task[] }> {
    return { tasks: [...this.#stored.values()].filter((each) => each.sessionId === sessionId).map(({ task }) => task) };
  }

  getAllTasks(): Task[] {
    return [...this.#stored.values()].map(({ task }) => task);
  }

  cleanup(): void {
    for (const { expiry } of this.#stored.values()) clearTimeout(expiry);
    this.#stored.clear();
  }

  /** The server's own code may leave the session out. */
  #find(taskId: string, sessionId: string | undefined): Stored | undefined {
    const stored = this.#stored.get(taskId);
    return sessionId === undefined || stored?.sessionId === sessionId ? stored : undefined;
  }

  #advance(taskId: string, change: Pick<Task, 'status' | 'statusMessage'>, sessionId: string | undefined): Stored {
    const stored = this.#find(taskId, sessionId);
    if (!stored) throw new Error(`Task ${taskId} not found`);
    if (isTerminal(stored.task.status)) throw new Error(`Task ${taskId} is ${stored.task.status} already`);
    stored.task = { ...stored.task, ...change, lastUpdatedAt: new Date().toISOString() };
    if (isTerminal(change.status)) stored.expiry?.refresh();
    return stored;
  }
}

/** For the option `taskMessageQueue`. It holds nothing: a task's question waits in the server that asked it. */
export class InMemoryTaskMessageQueue {}

// The wire shapes and methods of the tasks extension, for both roles.
import {
  type CallToolResult,
  defineMethod,
  type ErrorObject,
  type InputRequest,
  type JsonObject,
  type Method,
  REVISIONS,
} from '../../core.ts';
import { hasHandshake } from '../../extend.ts';

/** The id under which both sides declare the extension. */
export const TASKS_EXTENSION = 'io.modelcontextprotocol/tasks';

export const TASK_CHANGED = 'notifications/tasks';

/** Where a task's `_meta` has the numbers of its handler's latest `call.progress`. */
export const META_PROGRESS = 'mcp-keel/progress';

/** The last three are final. */
export type TaskStatus = 'working' | 'input_required' | 'completed' | 'failed' | 'cancelled';

/** The state of a task, as it is on the wire. */
export interface Task {
  taskId: string;
  status: TaskStatus;
  statusMessage?: string;
  createdAt: string;
  lastUpdatedAt: string;
  /** How long the task is kept, from its creation. `null` is for ever. */
  ttlMs: number | null;
  pollIntervalMs?: number;
  /** With `input_required`: the questions that are still open. */
  inputRequests?: Record<string, InputRequest>;
  /** With `completed`, even where the tool reports a failure. */
  result?: CallToolResult;
  /** With `failed`. */
  error?: ErrorObject;
  [field: string]: unknown;
}

/** Whether a task has reached a state that it never leaves. */
export function hasEnded({ status }: Pick<Task, 'status'>): boolean {
  return status === 'completed' || status === 'failed' || status === 'cancelled';
}

interface TaskMethods {
  get: Method<JsonObject, Task>;
  update: Method;
  cancel: Method;
  changed: Method;
}

export const methods: TaskMethods = /* @__PURE__ */ (() => {
  // The extension came with the first revision that has no handshake.
  const shared = { extension: TASKS_EXTENSION, since: REVISIONS.filter((id) => !hasHandshake(id)).at(-1) };
  return {
    get: defineMethod({ ...shared, method: 'tasks/get', subject: 'taskId' }),
    update: defineMethod({ ...shared, method: 'tasks/update', subject: 'taskId' }),
    cancel: defineMethod({ ...shared, method: 'tasks/cancel', subject: 'taskId' }),
    changed: defineMethod({ ...shared, method: TASK_CHANGED, from: 'server', notification: true }),
  };
})();

import type { JsonObject, MaybePromise } from '../../core.ts';
import { exactNumbers } from '../../extend.ts';
import type { Task } from './protocol.ts';

/** A task with what the server alone knows of it. It is plain JSON. */
export interface StoredTask {
  /** Goes up by one with each write. */
  readonly version: number;
  /** The id of its caller, if there is one. */
  readonly owner?: string | undefined;
  /** The scopes that the caller needs to reach it. */
  readonly scopes?: readonly string[] | undefined;
  /** When the store drops it, in milliseconds since 1970. It never changes. */
  readonly expiresAt: number;
  readonly task: Task;
  /** The answers that have come for the latest round of questions. */
  readonly answers?: JsonObject | undefined;
  /** Set by `get` when the task's lease has run out. */
  readonly abandoned?: boolean | undefined;
}

/** For stores: reads a task that `stringifyExact` wrote, with every digit of the numbers that it carries. */
export function parseStoredTask(json: string): StoredTask {
  const stored: StoredTask = JSON.parse(json);
  // Most reads are polls of a working task, which carries nobody's data.
  if (stored.task.status !== 'working' || stored.answers) exactNumbers.restore(stored, json);
  return stored;
}

/** Told of each write. Without arguments it says that writes may have been missed. */
export type TaskListener = (taskId?: string, version?: number) => void;

/**
 * Keeps tasks. A store that cannot serve throws `busy(message)` of `mcp-keel/extend`. If a limit is the reason,
 * `busy(message, option)` names it, and a task whose result is refused in that way fails instead of trying again.
 */
export interface TaskStore {
  /** Writes a task in one step, unless the store has this version of it or a later one. Says whether it did. */
  put(stored: StoredTask): MaybePromise<boolean>;
  get(taskId: string): MaybePromise<StoredTask | undefined>;
  delete(taskId: string): MaybePromise<void>;
  /** Reports writes by every replica. Returns a function that stops it. */
  watch(listener: TaskListener): () => void;
  /** For a store that outlives the processes which run its tasks. */
  readonly leases?: TaskLeases;
}

/** How a shared store learns that the replica running a task has died. A task's first write starts its lease. */
export interface TaskLeases {
  /** How often, in milliseconds, `renew` has to be called. */
  readonly interval: number;
  renew(taskIds: readonly string[]): MaybePromise<void>;
  /** True just after an outage, while replicas may still be putting back tasks that the store lost. */
  readonly recovering: boolean;
}

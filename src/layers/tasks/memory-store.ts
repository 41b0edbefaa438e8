import { positiveNumbers, requireRoom } from './limits.ts';
import { hasEnded } from './protocol.ts';
import type { StoredTask, TaskListener, TaskStore } from './store.ts';

/** The bounds of {@link memoryTasks}. Sizes count the characters of a task's JSON. */
export interface MemoryTaskLimits {
  /** The default is 100,000. */
  maxTasks?: number;
  /** The default is 256 MiB. */
  maxBytes?: number;
  /** For each caller that is signed in. The default is 10,000. */
  maxTasksPerCaller?: number;
  /** For each caller that is signed in. The default is 64 MiB. */
  maxBytesPerCaller?: number;
}

interface Entry extends Pick<StoredTask, 'version' | 'owner' | 'expiresAt'> {
  readonly text: string;
}

interface Usage {
  tasks: number;
  bytes: number;
}

const MEBIBYTE = 1_048_576;
const SWEEP_INTERVAL = 1000;

/** Keeps tasks in this process. When it is full it refuses new ones: none is dropped before its time. */
export function memoryTasks(chosen: MemoryTaskLimits = {}): TaskStore {
  const limits = positiveNumbers(
    { maxTasks: 100_000, maxBytes: 256 * MEBIBYTE, maxTasksPerCaller: 10_000, maxBytesPerCaller: 64 * MEBIBYTE },
    chosen,
  );
  const entries = new Map<string, Entry>();
  const total: Usage = { tasks: 0, bytes: 0 };
  const byCaller = new Map<string, Usage>();
  const listeners = new Set<TaskListener>();
  let sweptAt = 0;

  function count({ owner, text }: Entry, sign: 1 | -1): void {
    const own = (owner !== undefined && byCaller.get(owner)) || { tasks: 0, bytes: 0 };
    for (const usage of [total, own]) {
      usage.tasks += sign;
      usage.bytes += sign * text.length;
    }
    if (owner === undefined) return;
    if (own.tasks > 0) byCaller.set(owner, own);
    else byCaller.delete(owner);
  }

  function remove(taskId: string): void {
    const entry = entries.get(taskId);
    if (entry) count(entry, -1);
    entries.delete(taskId);
  }

  /** Expired tasks go when the store is next used, so that it needs no timer. */
  function sweep(): void {
    const now = Date.now();
    if (Math.abs(now - sweptAt) < SWEEP_INTERVAL) return;
    sweptAt = now;
    for (const [taskId, entry] of entries) if (entry.expiresAt <= now) remove(taskId);
  }

  function admit({ owner, text }: Entry, before: Entry | undefined): void {
    const tasks = before ? 0 : 1;
    const bytes = text.length - (before?.text.length ?? 0);
    if (bytes <= 0) return;
    requireRoom('The number of stored tasks', total.tasks + tasks, limits, 'maxTasks');
    requireRoom('The size of the stored tasks', total.bytes + bytes, limits, 'maxBytes');
    if (owner === undefined) return;
    const own = byCaller.get(owner) ?? { tasks: 0, bytes: 0 };
    requireRoom("The number of this caller's tasks", own.tasks + tasks, limits, 'maxTasksPerCaller');
    requireRoom("The size of this caller's tasks", own.bytes + bytes, limits, 'maxBytesPerCaller');
  }

  return {
    put(stored: StoredTask) {
      const { version, owner, expiresAt, task } = stored;
      sweep();
      const before = entries.get(task.taskId);
      if (before && before.version >= version) return false;
      const entry = { version, owner, expiresAt, text: JSON.stringify(stored) };
      // However full the store is, a task can still be cancelled, or fail for that very reason.
      const isBareEnd = hasEnded(task) && entry.text.length <= (before?.text.length ?? -Infinity) + 1024;
      if (!isBareEnd || task.status === 'completed') admit(entry, before);
      if (before) count(before, -1);
      count(entry, 1);
      entries.set(task.taskId, entry);
      for (const listener of listeners) listener(task.taskId, version);
      return true;
    },
    get(taskId) {
      sweep();
      const entry = entries.get(taskId);
      return entry && entry.expiresAt > Date.now() ? JSON.parse(entry.text) : undefined;
    },
    delete: remove,
    watch(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
}

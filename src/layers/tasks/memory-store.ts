import { positiveNumbers, stringifyExact } from '../../extend.ts';
import { Ledger, MEBIBYTE } from './limits.ts';
import { hasEnded } from './protocol.ts';
import { parseStoredTask, type StoredTask, type TaskListener, type TaskStore } from './store.ts';

/** The bounds of {@link memoryTasks}. A task's size is the memory that its JSON takes. */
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
  readonly bytes: number;
}

/** However full the store is, a task may grow by this much to be cancelled, or to fail for want of room. */
const ROOM_TO_END = 1024;
const SWEEP_INTERVAL = 1000;

/** Keeps tasks in this process. When it is full it refuses new ones: none is dropped before its time. */
export function memoryTasks(chosen: MemoryTaskLimits = {}): TaskStore {
  const limits = positiveNumbers(
    { maxTasks: 100_000, maxBytes: 256 * MEBIBYTE, maxTasksPerCaller: 10_000, maxBytesPerCaller: 64 * MEBIBYTE },
    chosen,
  );
  const entries = new Map<string, Entry>();
  const ledger = new Ledger('stored', { tasks: 'maxTasks', bytes: 'maxBytes' }, limits);
  const listeners = new Set<TaskListener>();
  let sweptAt = 0;

  function remove(taskId: string): void {
    const entry = entries.get(taskId);
    if (entry) ledger.add(entry.owner, { tasks: -1, bytes: -entry.bytes });
    entries.delete(taskId);
  }

  /** Expired tasks go when the store is next used, so that it needs no timer. */
  function sweep(): void {
    const now = Date.now();
    if (Math.abs(now - sweptAt) < SWEEP_INTERVAL) return;
    sweptAt = now;
    for (const [taskId, entry] of entries) if (entry.expiresAt <= now) remove(taskId);
  }

  return {
    put(stored: StoredTask) {
      const { version, owner, expiresAt, task } = stored;
      sweep();
      const before = entries.get(task.taskId);
      if (before && before.version >= version) return false;
      const text = stringifyExact(stored);
      // One character beyond Latin-1 makes the whole string take two bytes for each.
      const bytes = text.length * (/[\u0100-\uffff]/.test(text) ? 2 : 1);
      const growth = { tasks: before ? 0 : 1, bytes: bytes - (before?.bytes ?? 0) };
      const isBareEnd =
        before && hasEnded(task) && task.status !== 'completed' && text.length <= before.text.length + ROOM_TO_END;
      if (!isBareEnd) ledger.require(owner, growth);
      ledger.add(owner, growth);
      entries.set(task.taskId, { version, owner, expiresAt, text, bytes });
      for (const listener of listeners) listener(task.taskId, version);
      return true;
    },
    get(taskId) {
      sweep();
      const entry = entries.get(taskId);
      return entry && entry.expiresAt > Date.now() ? parseStoredTask(entry.text) : undefined;
    },
    delete: remove,
    watch(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
}

import { type Limits, McpError, type Server } from '../../core.ts';
import { hasEnded, TASK_CHANGED } from './protocol.ts';
import { access, type Editor } from './records.ts';
import type { Run, RunHost } from './run.ts';
import type { StoredTask, TaskStore } from './store.ts';

export function topicOf(taskId: string): string {
  return `task:${taskId}`;
}

/** Keeps one replica in step with the store: the tasks that it runs, and those that its subscribers follow. */
export class Hub implements RunHost {
  readonly store: TaskStore;
  readonly limits: Limits;
  readonly runs = new Map<string, Run>();
  readonly #server: Server;
  readonly #runsByCaller = new Map<string | undefined, number>();
  /** The version that subscribers were last told, for each task that has had any and has not ended. */
  readonly #followed = new Map<string, number>();
  readonly #stopWatching: () => void;
  #ticker: ReturnType<typeof setInterval> | undefined;

  constructor(server: Server, store: TaskStore) {
    this.store = store;
    this.limits = server.limits;
    this.#server = server;
    this.#stopWatching = store.watch((taskId, version = Infinity) => {
      if (taskId === undefined) {
        for (const each of new Set([...this.runs.keys(), ...this.#followed.keys()])) this.#refresh(each);
        return;
      }
      const known = Math.min(this.runs.get(taskId)?.stored.version ?? Infinity, this.#followed.get(taskId) ?? Infinity);
      if (known < version) this.#refresh(taskId);
    });
  }

  report(error: unknown): void {
    this.#server.report(error);
  }

  runningFor(owner: string): number {
    return this.#runsByCaller.get(owner) ?? 0;
  }

  add(run: Run): void {
    this.runs.set(run.taskId, run);
    this.#count(run, 1);
    this.#startTicking();
  }

  release(run: Run): void {
    this.runs.delete(run.taskId);
    this.#count(run, -1);
  }

  /** Reads a task, or changes it, and lets all here that depends on it know. */
  async access(taskId: string, editor?: Editor): Promise<StoredTask | undefined> {
    const run = this.runs.get(taskId);
    const stored = await access(this.store, taskId, editor, run?.stored);
    run?.observe(stored);
    if (stored) this.#push(stored);
    else if (!this.store.leases?.recovering) this.#followed.delete(taskId);
    return stored;
  }

  /** Pushes a task's present state, once the subscription that is being opened is in force, and every later one. */
  follow(taskId: string): void {
    setTimeout(() => {
      this.#followed.set(taskId, 0);
      this.#startTicking();
      this.#refresh(taskId);
    });
  }

  /** Gives the tasks that run here the shutdown grace, and fails those that are left. */
  async close(): Promise<void> {
    const within = async (ms: number, work: Promise<unknown>[]): Promise<void> => {
      let timer: ReturnType<typeof setTimeout> | undefined;
      const elapsed = new Promise((resolve) => {
        if (ms < Infinity) timer = setTimeout(resolve, ms);
      });
      await Promise.race([Promise.all(work), elapsed]);
      clearTimeout(timer);
    };
    const left = (): Run[] => [...this.runs.values()];
    const reason = new McpError('connection', 'unknown', 'The server shut down before the task was done');
    await within(
      this.limits.shutdownGrace,
      left().map((run) => run.over),
    );
    // If the store is away, the leases will say the same later.
    await within(
      this.store.leases?.interval ?? 1000,
      left().map((run) => run.fail(reason)),
    );
    for (const run of left()) run.stop(reason);
    this.#stopWatching();
    this.#followed.clear();
    clearInterval(this.#ticker);
  }

  #count({ stored: { owner } }: Run, step: number): void {
    const count = (this.#runsByCaller.get(owner) ?? 0) + step;
    if (count > 0) this.#runsByCaller.set(owner, count);
    else this.#runsByCaller.delete(owner);
  }

  #push({ task, version }: StoredTask): void {
    const told = this.#followed.get(task.taskId);
    if (told === undefined || (version <= told && !hasEnded(task))) return;
    if (hasEnded(task)) this.#followed.delete(task.taskId);
    else this.#followed.set(task.taskId, version);
    // Each replica tells its own subscribers, so that no state overtakes a later one on the way.
    this.#server.publish(topicOf(task.taskId), TASK_CHANGED, task, { local: true });
  }

  #refresh(taskId: string): void {
    // A store that fails says afterwards that writes may have been missed, and then this runs again.
    this.access(taskId).catch(() => undefined);
  }

  #startTicking(): void {
    const { leases } = this.store;
    if (!leases || this.#ticker !== undefined) return;
    this.#ticker = setInterval(async () => {
      if (this.runs.size + this.#followed.size === 0) {
        clearInterval(this.#ticker);
        this.#ticker = undefined;
      }
      // A replica that dies writes nothing, so its tasks have to be looked at.
      for (const taskId of this.#followed.keys()) if (!this.runs.has(taskId)) this.#refresh(taskId);
      try {
        if (this.runs.size > 0) await leases.renew([...this.runs.keys()]);
      } catch {
        // The store is away, and allows for that when it is back.
      }
    }, leases.interval);
    this.#ticker.unref?.();
  }
}

import { type Limits, McpError, type Server } from '../../core.ts';
import { messageOf, within } from '../../extend.ts';
import type { Ledger } from './limits.ts';
import { hasEnded, TASK_CHANGED } from './protocol.ts';
import { access, type Editor } from './records.ts';
import { PULSE_INTERVAL, type Run, type Supervisor } from './run.ts';
import type { StoredTask, TaskStore } from './store.ts';

/** A store that is away fails in the same way again and again. That is reported once in this time. */
const REPEAT_INTERVAL = 10_000;
/** How long to wait for the store to take a task's failure. */
const STORE_PATIENCE = 1000;

export function topicOf(taskId: string): string {
  return `task:${taskId}`;
}

/** Keeps one replica in step with the store: the tasks that it runs, and those that its subscribers follow. */
export class Hub implements Supervisor {
  readonly store: TaskStore;
  readonly limits: Limits;
  readonly ledger: Ledger<string>;
  readonly runs = new Map<string, Run>();
  readonly #server: Server;
  /** For each unfinished task that someone has subscribed to, the version that subscribers were last sent. */
  readonly #followed = new Map<string, number>();
  readonly #stopWatching: () => void;
  #ticker: ReturnType<typeof setInterval> | undefined;
  #lastReport = { message: '', at: -Infinity };

  constructor(server: Server, store: TaskStore, ledger: Ledger<string>) {
    this.ledger = ledger;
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
    const [message, at] = [messageOf(error), performance.now()];
    if (message === this.#lastReport.message && at - this.#lastReport.at < REPEAT_INTERVAL) return;
    this.#lastReport = { message, at };
    this.#server.report(error);
  }

  /** Starts work that no request waits for, and reports what it throws or rejects with. */
  guard(work: () => unknown): void {
    new Promise((resolve) => resolve(work())).catch((error) => this.report(error));
  }

  add(run: Run): void {
    this.runs.set(run.taskId, run);
    this.#startTicking();
  }

  release(run: Run): void {
    this.runs.delete(run.taskId);
  }

  /** Reads or changes a task, and passes its state to its run and its subscribers on this replica. */
  async access(taskId: string, editor?: Editor): Promise<StoredTask | undefined> {
    const run = this.runs.get(taskId);
    if (run?.hasNoPulse) await this.failDropped([run]);
    const stored = await access(this.store, taskId, editor, run?.stored);
    run?.observe(stored);
    if (stored) this.#push(stored);
    else if (!this.store.leases?.recovering) this.#followed.delete(taskId);
    return stored;
  }

  /** Whether the oldest run seems to have been dropped by the runtime, and so may hold room that a new one needs. */
  get mayHaveDropped(): boolean {
    return this.runs.values().next().value?.hasNoPulse === true;
  }

  /** Fails the tasks whose handlers the runtime has dropped. */
  async failDropped(runs: Run[] = [...this.runs.values()]): Promise<void> {
    const since = performance.now();
    // A pulse that is merely late comes before this timer, however long the event loop is blocked.
    await new Promise((resolve) => setTimeout(resolve, PULSE_INTERVAL));
    const dropped = runs.filter((run) => run.hasNoPulse && run.pulsedAt < since);
    await within(STORE_PATIENCE, Promise.all(dropped.map((run) => run.failAsDropped())));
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
    const left = (): Run[] => [...this.runs.values()];
    const reason = new McpError('connection', 'unknown', 'The server shut down before the task was done');
    await within(this.limits.shutdownGrace, Promise.all(left().map((run) => run.over)));
    // If the store is away, these tasks fail later, when their leases run out.
    await within(this.store.leases?.interval ?? STORE_PATIENCE, Promise.all(left().map((run) => run.fail(reason))));
    for (const run of left()) run.stop(reason);
    this.#followed.clear();
    clearInterval(this.#ticker);
    this.#stopWatching();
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
    // No retry is needed: when a store is back, it tells its watchers to look at everything again.
    this.access(taskId).catch((error) => this.report(error));
  }

  #startTicking(): void {
    const { leases } = this.store;
    if (!leases || this.#ticker !== undefined) return;
    this.#ticker = setInterval(async () => {
      if (this.runs.size + this.#followed.size === 0) {
        clearInterval(this.#ticker);
        this.#ticker = undefined;
      }
      // A replica that dies writes nothing, so only a read can find that its tasks were abandoned.
      for (const taskId of this.#followed.keys()) if (!this.runs.has(taskId)) this.#refresh(taskId);
      try {
        if (this.runs.size > 0) await leases.renew([...this.runs.keys()]);
      } catch (error) {
        this.report(error);
      }
    }, leases.interval);
    this.#ticker.unref?.();
  }
}

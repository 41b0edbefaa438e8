import {
  type CallToolResult,
  ErrorCode,
  type ErrorObject,
  type InputRequired,
  type JsonObject,
  type Limits,
  type MaybePromise,
  McpError,
  RpcError,
  type ServerCall,
} from '../../core.ts';
import { exceedsBytes, messageOf, overLimit, parseExact, stringifyExact, weigh } from '../../extend.ts';
import type { Ledger } from './limits.ts';
import { hasEnded, META_PROGRESS } from './protocol.ts';
import { access, type Edit, type Editor, ending, failing } from './records.ts';
import type { StoredTask, TaskStore } from './store.ts';

/** The rest of the middleware, and the handler. */
export type Next = (call?: ServerCall) => MaybePromise<JsonObject>;

/** What a run needs of the server that it belongs to. */
export interface Supervisor {
  readonly store: TaskStore;
  readonly limits: Limits;
  /** Counts the tasks that run in this process, and the memory that they hold. */
  readonly ledger: Ledger<string>;
  /** Takes a failure of the store that no request waits for. */
  report(error: unknown): void;
  /** Called once, when the run is over. */
  release(run: Run): void;
}

/** Progress is written at most this often. */
const PROGRESS_INTERVAL = 100;
const RETRY_INTERVAL = 500;
export const PULSE_INTERVAL = 1000;
/** Room in a message for all that surrounds a task's result. */
const ENVELOPE_BYTES = 1024;
/** Roughly what a run takes beside its request. */
const RUN_OVERHEAD = 4096;
/** New tasks may fill this much of the memory. The rest is kept for the answers to tasks that are running. */
const SHARE_FOR_NEW_TASKS = 7 / 8;

/** One task on the replica that runs its handler. */
export class Run {
  /** The latest state that is known here. */
  stored: StoredTask;
  /** When the run's timer last fired. */
  pulsedAt: number = performance.now();
  /** Resolves when the run is over. */
  readonly over: Promise<void>;
  readonly #supervisor: Supervisor;
  readonly #call: ServerCall;
  readonly #abort: (reason: McpError) => void;
  readonly #next: Next;
  readonly #deadline: ReturnType<typeof setTimeout>;
  /** Some runtimes, such as workerd, drop a request's timers and I/O when it is answered. Then this one stops too. */
  readonly #pulse: ReturnType<typeof setInterval>;
  /** The keys of the answers that have been counted in `#heldBytes`. */
  readonly #weighed = new Set<string>();
  #heldBytes = 0;
  #isHandlerRunning = false;
  #isOver = false;
  #resolveOver!: () => void;
  #onChange: (() => void) | undefined;
  #progress: { progress: number; total: number | undefined; message: string | undefined } | undefined;
  #progressTimer: ReturnType<typeof setTimeout> | undefined;

  /** Throws if there is no room for another task. */
  constructor(supervisor: Supervisor, stored: StoredTask, request: ServerCall, next: Next) {
    const { call, abort, weight } = request.detach();
    supervisor.ledger.require(stored.owner, { tasks: 1, bytes: weight + RUN_OVERHEAD }, SHARE_FOR_NEW_TASKS);
    supervisor.ledger.add(stored.owner, { tasks: 1, bytes: 0 });
    call.progress = (progress, total, message) => this.#noteProgress(progress, total, message);
    this.stored = stored;
    this.#supervisor = supervisor;
    this.#call = call;
    this.#abort = abort;
    this.#next = next;
    this.#hold(weight + RUN_OVERHEAD);
    this.over = new Promise((resolve) => {
      this.#resolveOver = resolve;
    });
    const limit = stored.task.ttlMs as number;
    const message = `The task's time is over the limit of ${limit} (ttlMs)`;
    this.#deadline = setTimeout(() => {
      // A handler that never returns must not keep its room for ever.
      this.#isHandlerRunning = false;
      if (this.#isOver) this.#letGo();
      else void this.fail(new McpError('timeout', 'unknown', message, { limit }));
    }, limit);
    this.#deadline.unref?.();
    this.#pulse = setInterval(() => {
      this.pulsedAt = performance.now();
    }, PULSE_INTERVAL);
    this.#pulse.unref?.();
  }

  get taskId(): string {
    return this.stored.task.taskId;
  }

  /** Also true just after the event loop was blocked, until the timers that are due have run. */
  get hasNoPulse(): boolean {
    return performance.now() - this.pulsedAt > 2 * PULSE_INTERVAL;
  }

  /** Fails a task whose handler the runtime has dropped, so that no client waits for it. */
  async failAsDropped(): Promise<void> {
    if (this.#isOver) return;
    const message = 'The runtime stopped the task when its request had ended. The work may be partly done';
    this.#supervisor.report(new Error(`${message}. Give serveTasks the option waitUntil, or use a Durable Object`));
    this.#isHandlerRunning = false;
    await this.fail(new McpError('connection', 'unknown', message));
  }

  /** Runs the handler once. */
  async round(): Promise<JsonObject> {
    this.#isHandlerRunning = true;
    try {
      return await this.#next(this.#call);
    } finally {
      this.#isHandlerRunning = false;
      this.#letGo();
    }
  }

  /** Takes the task from its first round to its end. It never rejects. */
  async complete(firstRound: Promise<JsonObject>): Promise<void> {
    let end: Edit;
    try {
      let result = await firstRound;
      for (let round = 1; result.resultType === 'input_required'; round++) {
        const answers = await this.#ask(result as InputRequired, round);
        if (this.#call.aborted) return;
        this.#call.resume(result as InputRequired, answers);
        result = await this.round();
      }
      end = this.#completing(result);
    } catch (exception) {
      // After an abort, an exception is how most handlers stop.
      if (this.#call.aborted) return;
      const result = this.#call.aborted ? undefined : this.#call.resultFor(exception);
      end = result ? this.#completing(result) : this.#failing(exception);
    }
    if (this.#call.aborted) return;
    // While the store is away, results pile up here. They are never refused, but they keep new tasks out.
    if (!this.#isOver) this.#hold(weigh(stringifyExact(end)));
    await this.#write(() => end);
  }

  /** Takes a state that was read from the store. */
  observe(stored: StoredTask | undefined): void {
    if (stored && stored.version >= this.stored.version) this.stored = stored;
    if (stored && !hasEnded(stored.task)) {
      this.#weighAnswers();
      this.#onChange?.();
    }
    // Only the handler's own result completes a task, so there is nothing left to abort.
    else if (stored?.task.status === 'completed') this.stop();
    else this.stop(new McpError('cancelled', 'unknown', stored?.task.error?.message ?? 'The task was cancelled'));
  }

  /** Aborts the handler, and records why. */
  fail(reason: McpError): Promise<void> {
    if (!this.#call.aborted) this.#abort(reason);
    return this.#write(() => failing({ code: ErrorCode.InternalError, message: reason.message }));
  }

  /** Ends the run. With a reason, it also aborts the handler. */
  stop(reason?: McpError): void {
    if (this.#isOver) return;
    this.#isOver = true;
    clearTimeout(this.#progressTimer);
    clearInterval(this.#pulse);
    this.#supervisor.ledger.add(this.stored.owner, { tasks: -1, bytes: 0 });
    this.#letGo();
    this.#supervisor.release(this);
    if (reason && !this.#call.aborted) this.#abort(reason);
    this.#onChange?.();
    this.#resolveOver();
  }

  #hold(bytes: number): void {
    this.#heldBytes += bytes;
    this.#supervisor.ledger.add(this.stored.owner, { tasks: 0, bytes });
  }

  /** A handler that goes on after its task was cancelled still holds its arguments, so they count until it returns. */
  #letGo(): void {
    if (!this.#isOver || this.#isHandlerRunning) return;
    clearTimeout(this.#deadline);
    this.#hold(-this.#heldBytes);
  }

  /** Any replica may have taken an answer, so only now can it be found that this one has no room for it. */
  #weighAnswers(): void {
    for (const [key, answer] of Object.entries(this.stored.answers ?? {})) {
      if (this.#weighed.has(key) || this.#isOver || this.#call.aborted) continue;
      this.#weighed.add(key);
      const bytes = weigh(stringifyExact(answer));
      const excess = this.#supervisor.ledger.excess(this.stored.owner, { tasks: 0, bytes });
      if (excess) void this.fail(new McpError('limit', 'unknown', excess.message, { option: excess.option }));
      else this.#hold(bytes);
    }
  }

  async #ask({ inputRequests = {} }: InputRequired, round: number): Promise<JsonObject> {
    const { maxInputRounds } = this.#supervisor.limits;
    if (round > maxInputRounds) {
      const message = overLimit('The number of input rounds', 'maxInputRounds', maxInputRounds);
      throw new RpcError(ErrorCode.InternalError, message);
    }
    const keys = Object.keys(inputRequests);
    if (keys.length === 0) return {};
    // Each round has keys of its own, so an answer to round 1's `pay` can never count for round 2's.
    const onWire = (key: string): string => `${round}:${key}`;
    const questions = Object.fromEntries(Object.entries(inputRequests).map(([key, each]) => [onWire(key), each]));
    // A handler may build its `input_required` result without `needInput`. This throws if the client cannot be asked.
    for (const [key, question] of Object.entries(questions)) this.#call.ask(key, question);
    // A write that seemed to fail may have arrived. To repeat it would drop the answers that have come since.
    const isAsked = ({ task, answers }: StoredTask): boolean =>
      keys.some((key) => task.inputRequests?.[onWire(key)] ?? answers?.[onWire(key)]);
    const asking: Edit = { task: { status: 'input_required', inputRequests: this.#carriable(questions) } };
    await this.#write((before) => (isAsked(before) ? undefined : asking));
    await new Promise<void>((resolve) => {
      this.#onChange = () => {
        if (this.#isOver || keys.every((key) => this.stored.answers?.[onWire(key)])) resolve();
      };
      this.#onChange();
    });
    return Object.fromEntries(keys.map((key) => [key, this.stored.answers?.[onWire(key)]]));
  }

  #completing(result: JsonObject): Edit {
    try {
      return ending({ status: 'completed', result: this.#carriable(result) as CallToolResult });
    } catch (exception) {
      return this.#failing(exception);
    }
  }

  #failing(exception: unknown): Edit {
    try {
      return failing(this.#carriable(this.#call.errorFor(exception)));
    } catch (unwritable) {
      return failing(this.#call.errorFor(unwritable));
    }
  }

  /** Gives a copy that the handler cannot change. Throws for a value that is not JSON, or too large for `tasks/get`. */
  #carriable<Value extends object>(value: Value): Value {
    const { maxMessageBytes } = this.#supervisor.limits;
    const text = stringifyExact(value);
    if (!exceedsBytes(text, Math.max(maxMessageBytes - ENVELOPE_BYTES, 0))) return parseExact(text) as Value;
    const message = overLimit('The answer', 'maxMessageBytes', maxMessageBytes);
    throw new RpcError(ErrorCode.InternalError, message, { option: 'maxMessageBytes' });
  }

  #noteProgress(progress: number, total?: number, message?: string): void {
    if (this.#isOver || !Number.isFinite(progress) || progress <= (this.#progress?.progress ?? -Infinity)) return;
    this.#progress = { progress, total: Number.isFinite(total) ? total : undefined, message };
    this.#progressTimer ??= setTimeout(async () => {
      const { message: statusMessage, ...numbers } = this.#progress ?? {};
      const task = { statusMessage, _meta: { [META_PROGRESS]: numbers } };
      this.#progressTimer = undefined;
      // It is not tried again, since the next report or the task's end will replace it.
      await this.#access(({ answers }) => ({ task, answers })).catch((error) => this.#supervisor.report(error));
    }, PROGRESS_INTERVAL);
  }

  async #access(editor: Editor): Promise<void> {
    this.observe(await access(this.#supervisor.store, this.taskId, editor, this.stored));
  }

  /** Keeps trying while the store is away, since the work cannot be done again. */
  async #write(editor: Editor): Promise<void> {
    for (let attempt = 0; !this.#isOver; attempt++) {
      try {
        return await this.#access(editor);
      } catch (error) {
        const { option } = ((error as ErrorObject | undefined)?.data ?? {}) as JsonObject;
        this.#supervisor.report(error);
        // The store's limit refuses this state for good, so the task fails with that reason instead.
        if (option) editor = () => failing({ code: ErrorCode.InternalError, message: messageOf(error) });
        if (this.stored.expiresAt <= Date.now()) this.observe(undefined);
        else if (!option || attempt > 0) await new Promise((resolve) => setTimeout(resolve, RETRY_INTERVAL));
      }
    }
  }
}

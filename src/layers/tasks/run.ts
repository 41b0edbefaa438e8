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
import { resultOfToolError } from '../../extend.ts';
import { hasEnded, META_PROGRESS } from './protocol.ts';
import { access, type Edit, type Editor, ending, failing } from './records.ts';
import type { StoredTask, TaskStore } from './store.ts';

/** The rest of the middleware, and the handler. */
export type Next = (call?: ServerCall) => MaybePromise<JsonObject>;

/** What a run needs of the server that it belongs to. */
export interface RunHost {
  readonly store: TaskStore;
  readonly limits: Limits;
  report(error: unknown): void;
  /** Told once that the run needs no more looking after. */
  release(run: Run): void;
}

/** Progress is written at most this often. */
const PROGRESS_INTERVAL = 100;
const RETRY_INTERVAL = 500;
/** Room in a message for all that surrounds a task's result. */
const ENVELOPE_BYTES = 1024;

/** One task on the replica that runs its handler. */
export class Run {
  /** The latest state that is known here. */
  stored: StoredTask;
  /** Resolves when the run is over. */
  readonly over: Promise<void>;
  readonly #host: RunHost;
  readonly #call: ServerCall;
  readonly #abort: (reason: McpError) => void;
  readonly #next: Next;
  readonly #deadline: ReturnType<typeof setTimeout>;
  #isOver = false;
  #resolveOver!: () => void;
  #onChange: (() => void) | undefined;
  #progress: { progress: number; total: number | undefined; message: string | undefined } | undefined;
  #progressTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(host: RunHost, stored: StoredTask, request: ServerCall, next: Next) {
    const { call, abort } = request.detach();
    call.progress = (progress, total, message) => this.#report(progress, total, message);
    this.stored = stored;
    this.#host = host;
    this.#call = call;
    this.#abort = abort;
    this.#next = next;
    this.over = new Promise((resolve) => {
      this.#resolveOver = resolve;
    });
    const limit = stored.task.ttlMs as number;
    const message = `The task's time is over the limit of ${limit} (ttlMs)`;
    this.#deadline = setTimeout(() => this.fail(new McpError('timeout', 'unknown', message, { limit })), limit);
    this.#deadline.unref?.();
  }

  get taskId(): string {
    return this.stored.task.taskId;
  }

  /** Runs the handler once. */
  async round(): Promise<JsonObject> {
    return this.#next(this.#call);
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
      const result = resultOfToolError(exception);
      end = result ? this.#completing(result) : failing(this.#call.errorFor(exception));
    }
    if (!this.#call.aborted) await this.#write(() => end);
  }

  /** Takes a state that was read from the store. */
  observe(stored: StoredTask | undefined): void {
    if (stored && stored.version >= this.stored.version) this.stored = stored;
    if (stored && !hasEnded(stored.task)) this.#onChange?.();
    // An end that the handler has brought about itself aborts nothing.
    else if (stored?.task.status === 'completed') this.stop();
    else this.stop(new McpError('cancelled', 'unknown', stored?.task.error?.message ?? 'The task was cancelled'));
  }

  /** Aborts the handler, and records why. */
  fail(reason: McpError): Promise<void> {
    if (!this.#call.aborted) this.#abort(reason);
    return this.#write(() => failing({ code: ErrorCode.InternalError, message: reason.message }));
  }

  /** Lets go of the task, and with a reason aborts its handler. */
  stop(reason?: McpError): void {
    if (this.#isOver) return;
    this.#isOver = true;
    clearTimeout(this.#deadline);
    clearTimeout(this.#progressTimer);
    this.#host.release(this);
    if (reason && !this.#call.aborted) this.#abort(reason);
    this.#onChange?.();
    this.#resolveOver();
  }

  async #ask({ inputRequests = {} }: InputRequired, round: number): Promise<JsonObject> {
    const { maxInputRounds } = this.#host.limits;
    if (round > maxInputRounds) {
      const message = `The number of input rounds is over the limit of ${maxInputRounds} (limits.maxInputRounds)`;
      throw new RpcError(ErrorCode.InternalError, message);
    }
    const keys = Object.keys(inputRequests);
    if (keys.length === 0) return {};
    // A key may serve only once in a task's life, and a handler is free to use one again.
    const onWire = (key: string): string => `${round}:${key}`;
    const questions = Object.fromEntries(Object.entries(inputRequests).map(([key, each]) => [onWire(key), each]));
    // A handler may have written its need by hand. This throws for a question that the client has not declared.
    for (const [key, question] of Object.entries(questions)) this.#call.ask(key, question);
    // A write that timed out may have arrived, and its questions been answered since.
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
      return failing(this.#call.errorFor(exception));
    }
  }

  /** What no `tasks/get` could deliver has to fail the task now. Gives a copy, which the handler cannot change. */
  #carriable<Value extends JsonObject>(value: Value): Value {
    const { maxMessageBytes } = this.#host.limits;
    const text = JSON.stringify(value);
    const room = Math.max(maxMessageBytes - ENVELOPE_BYTES, 0);
    // A character takes three bytes at most, so most texts need no encoding.
    if (text.length * 3 <= room || new TextEncoder().encode(text).length <= room) return JSON.parse(text);
    const message = `The answer is over the limit of ${maxMessageBytes} (limits.maxMessageBytes)`;
    throw new RpcError(ErrorCode.InternalError, message, { option: 'maxMessageBytes' });
  }

  #report(progress: number, total?: number, message?: string): void {
    if (this.#isOver || !Number.isFinite(progress) || progress <= (this.#progress?.progress ?? -Infinity)) return;
    this.#progress = { progress, total: Number.isFinite(total) ? total : undefined, message };
    this.#progressTimer ??= setTimeout(async () => {
      const { message: statusMessage, ...numbers } = this.#progress ?? {};
      const task = { statusMessage, _meta: { [META_PROGRESS]: numbers } };
      this.#progressTimer = undefined;
      // A report that cannot be written is overtaken by the next one, or by the end.
      await this.#access(({ answers }) => ({ task, answers })).catch(() => undefined);
    }, PROGRESS_INTERVAL);
  }

  async #access(editor: Editor): Promise<void> {
    this.observe(await access(this.#host.store, this.taskId, editor, this.stored));
  }

  /** Keeps trying while the store is away, since the work cannot be done again. */
  async #write(editor: Editor): Promise<void> {
    for (let attempt = 0; !this.#isOver; attempt++) {
      try {
        return await this.#access(editor);
      } catch (error) {
        const { option } = ((error as ErrorObject | undefined)?.data ?? {}) as JsonObject;
        if (attempt === 0) this.#host.report(error);
        if (option) editor = () => failing({ code: ErrorCode.InternalError, message: (error as Error).message });
        if (this.stored.expiresAt <= Date.now()) this.observe(undefined);
        else if (!option || attempt > 0) await new Promise((resolve) => setTimeout(resolve, RETRY_INTERVAL));
      }
    }
  }
}

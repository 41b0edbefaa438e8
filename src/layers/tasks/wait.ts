import {
  type CallOptions,
  type Client,
  isMcpError,
  type JsonObject,
  McpError,
  type Progress,
  type Subscription,
} from '../../core.ts';
import { canonicalJson, isObject, LONGEST_DELAY, noop, onAbort, printable } from '../../extend.ts';
import { fromOldTask, hasOldTasks, oldMethods } from './old-tasks.ts';
import { hasEnded, META_PROGRESS, methods, TASK_CHANGED, type Task } from './protocol.ts';

/** How a task is waited for. `timeout` applies to each request, and `totalTimeout` to the whole wait. */
export interface WaitOptions extends CallOptions {
  /** Gets each new state. */
  onStatus?: ((task: Task) => void) | undefined;
}

const DEFAULT_POLL_INTERVAL = 1000;
/** However short an interval a server asks for. */
const SHORTEST_POLL_INTERVAL = 10;
const RETRY_INTERVAL = 500;
const LONGEST_NAP = 1000;
/** An abort without a reason makes an exception with a stack, which takes longer than a quick task. */
const OVER = 'The wait for the task is over';

/** Throws unless a result has the fields that every task has. */
export function checkedTask(value: JsonObject, method: string): Task {
  if (typeof value.taskId === 'string' && typeof value.status === 'string') return value as Task;
  const message = `The result of ${method} is malformed: a task needs a taskId and a status`;
  throw new McpError('protocol', 'answered', message, { method, data: value });
}

/** One client's wait for one task: it polls, takes pushed states, and has the callbacks answer questions. */
export class Wait {
  readonly #client: Client;
  readonly #taskId: string;
  readonly #options: WaitOptions;
  /** For the requests that the wait makes. Its signal aborts when the wait is over. */
  readonly #requestOptions: CallOptions & { signal: AbortSignal };
  readonly #over = new AbortController();
  /** The question that was shown under each key. */
  readonly #asked = new Map<string, string>();
  readonly #answer: (inputRequests: unknown) => Promise<JsonObject>;
  /** An old task's state never holds its result or its questions. Both come by `tasks/result`. */
  readonly #isOld: boolean;
  #resolve!: (task: Task) => void;
  #reject!: (error: unknown) => void;
  #pollInterval = DEFAULT_POLL_INTERVAL;
  #lastUpdate = -Infinity;
  #lastReported = '';
  #lastProgress = -Infinity;

  constructor(client: Client, taskId: string, options: WaitOptions) {
    const { onProgress, onStatus, totalTimeout, parent, ...rest } = options;
    this.#client = client;
    this.#taskId = taskId;
    this.#options = options;
    this.#isOld = hasOldTasks(client);
    this.#requestOptions = { ...rest, signal: this.#over.signal };
    this.#answer = client.answerer(methods.get.method, { ...this.#requestOptions, totalTimeout: Infinity });
  }

  /** Gives the task's final state. `known` is a state that has only just been read. */
  async run(totalTimeout: number, pushed: boolean, known?: Task): Promise<Task> {
    const { parent, signal = parent?.signal } = this.#options;
    const ended = new Promise<Task>((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    const cancel = (): void =>
      this.#reject(
        new McpError('cancelled', 'unknown', 'The wait for the task was cancelled', { cause: signal?.reason }),
      );
    const expire = (): void => {
      const message = `The wait for the task is over the limit of ${totalTimeout} (totalTimeout)`;
      this.#reject(new McpError('timeout', 'unknown', message, { option: 'totalTimeout', limit: totalTimeout }));
    };
    const timer = totalTimeout <= LONGEST_DELAY ? setTimeout(expire, totalTimeout) : undefined;
    const stopWatching = signal && onAbort(signal, cancel);
    let subscription: Promise<Subscription | undefined> | undefined;
    if (signal?.aborted) cancel();
    else {
      this.#poll(known).catch(this.#reject);
      if (this.#isOld) this.#fetchOldResult().catch(this.#reject);
      if (pushed) subscription = this.#listen();
    }
    try {
      return await ended;
    } finally {
      clearTimeout(timer);
      stopWatching?.();
      this.#over.abort(OVER);
      void subscription?.then((opened) => opened?.close());
    }
  }

  async #poll(known: Task | undefined): Promise<void> {
    // The answer that announces a task has no result or questions. So unless it is `working`, the task is read at once.
    if (known?.status === 'working') {
      this.#take(known);
      await this.#sleep(this.#pollInterval);
    }
    for (;;) {
      this.#take(await this.#persist(() => this.#get()));
      await this.#sleep(this.#pollInterval);
    }
  }

  async #get(): Promise<Task> {
    const method = this.#isOld ? oldMethods.get : methods.get;
    const task = await this.#client.request(method, { taskId: this.#taskId }, this.#requestOptions);
    return checkedTask(this.#isOld ? fromOldTask(task) : task, method.method);
  }

  /** The server answers when the task ends. The polls notice an outage, so this is simply sent again after one. */
  async #fetchOldResult(): Promise<void> {
    const taskId = this.#taskId;
    const options = { ...this.#requestOptions, timeout: Infinity, totalTimeout: Infinity };
    for (;;) {
      try {
        const result = await this.#client.request(oldMethods.result, { taskId }, options);
        if (this.#options.onStatus) await this.#readLastState();
        return this.#resolve({ taskId, status: 'completed', result } as Task);
      } catch (error) {
        if (isPassing(error) && !this.#client.finished) await this.#sleep(RETRY_INTERVAL);
        else {
          // The error for a cancelled task is of the server's choosing, so only its state can tell.
          if (isMcpError(error) && error.kind === 'protocol') await this.#readLastState();
          throw error;
        }
      }
    }
  }

  /** The outcome is known by now, so a failure to read the state changes nothing. */
  #readLastState(): Promise<void> {
    return this.#get().then((task) => this.#take(task), noop);
  }

  /** Pushed states only shorten the wait, so polling goes on whatever becomes of them. */
  #listen(): Promise<Subscription | undefined> {
    const opening = this.#client.listen({ taskIds: [this.#taskId] }, ({ method, params }) => {
      if (method !== TASK_CHANGED || params.taskId !== this.#taskId) return;
      const task = params as Task;
      if ((task.status === 'completed' && !task.result) || (task.status === 'failed' && !task.error)) return;
      try {
        this.#take(checkedTask(task, method));
      } catch (error) {
        this.#reject(error);
      }
    });
    return opening.catch(() => undefined);
  }

  #take(task: Task): void {
    const updated = Date.parse(task.lastUpdatedAt);
    if (this.#over.signal.aborted) return;
    // The answer to a poll may arrive after a newer state has been pushed.
    const isOutdated = updated < this.#lastUpdate && !hasEnded(task);
    if (!isOutdated) this.#tell(task);
    if (updated > this.#lastUpdate) this.#lastUpdate = updated;
    if (typeof task.pollIntervalMs === 'number') {
      this.#pollInterval = Math.max(task.pollIntervalMs, SHORTEST_POLL_INTERVAL);
    }
    if (this.#isOld && task.status !== 'cancelled') return;
    if (hasEnded(task)) {
      this.#over.abort(OVER);
      this.#resolve(task);
    } else if (task.status === 'input_required' && isObject(task.inputRequests)) {
      this.#respond(task.inputRequests, isOutdated).catch((error) => this.#over.signal.aborted || this.#reject(error));
    }
  }

  #tell(task: Task): void {
    const { onStatus, onProgress } = this.#options;
    const numbers = (task._meta as JsonObject | undefined)?.[META_PROGRESS] as Progress | undefined;
    const summary = JSON.stringify([task.status, task.statusMessage, task.lastUpdatedAt, numbers]);
    if (summary !== this.#lastReported) this.#guard(() => onStatus?.(task));
    this.#lastReported = summary;
    if (typeof numbers?.progress !== 'number' || numbers.progress <= this.#lastProgress) return;
    this.#lastProgress = numbers.progress;
    this.#guard(() => onProgress?.({ ...numbers, message: task.statusMessage }));
  }

  /** What a listener throws or rejects with goes to `onError`, and the wait goes on. */
  #guard(listener: () => unknown): void {
    new Promise((resolve) => resolve(listener())).catch((error) => this.#client.report(error));
  }

  /** A state may only seem outdated, as replicas' clocks differ. So its new keys are asked, but it replaces no question. */
  async #respond(inputRequests: JsonObject, isOutdated: boolean): Promise<void> {
    const texts = new Map(Object.entries(inputRequests).map(([key, question]) => [key, canonicalJson(question)]));
    const isShown = ([key]: [string, unknown]): boolean => this.#asked.get(key) === texts.get(key);
    const fresh = Object.entries(inputRequests).filter((entry) =>
      isOutdated ? !this.#asked.has(entry[0]) : !isShown(entry),
    );
    if (fresh.length === 0) return;
    for (const [key] of fresh) this.#asked.set(key, texts.get(key) as string);
    // If the server has put another question under a key meanwhile, the answer to the old one must not count for it.
    const answers = Object.entries(await this.#answer(Object.fromEntries(fresh))).filter(isShown);
    if (answers.length === 0) return;
    const params = { taskId: this.#taskId, inputResponses: Object.fromEntries(answers) };
    await this.#persist(() => this.#client.request(methods.update, params, this.#requestOptions));
  }

  /** Reading and answering can be repeated safely, so they outlast an outage of up to one request's timeout. */
  async #persist<Result>(request: () => Promise<Result>): Promise<Result> {
    const giveUpAt = performance.now() + (this.#options.timeout ?? this.#client.limits.requestTimeout);
    for (;;) {
      try {
        return await request();
      } catch (error) {
        if (!isPassing(error) || this.#client.finished || performance.now() > giveUpAt) throw error;
      }
      await this.#sleep(RETRY_INTERVAL);
    }
  }

  /** Ends early if the client is closed, so that the next request says so. Never ends once the wait is over. */
  async #sleep(ms: number): Promise<void> {
    for (let left = ms; left > 0; left -= LONGEST_NAP) {
      await nap(Math.min(left, LONGEST_NAP), this.#over.signal);
      if (this.#client.finished) return;
    }
  }
}

function nap(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) return;
    const stop = (): void => clearTimeout(timer);
    const timer = setTimeout(() => {
      signal.removeEventListener('abort', stop);
      resolve();
    }, ms);
    signal.addEventListener('abort', stop);
  });
}

/** The result of a task that has ended. Throws what an ordinary call would have thrown. */
export function resultOf({ status, statusMessage, result, error }: Task): JsonObject {
  if (status === 'cancelled') throw new McpError('cancelled', 'answered', 'The task was cancelled');
  if (status === 'failed') {
    const message = printable(`${error?.message ?? statusMessage ?? 'The task failed'}`);
    throw new McpError('protocol', 'answered', message, { code: error?.code, data: error?.data });
  }
  if (isObject(result)) return { ...result, resultType: 'complete' };
  throw new McpError('protocol', 'answered', 'The task is malformed: it is completed, but has no result');
}

function isPassing(error: unknown): boolean {
  return isMcpError(error) && (error.kind === 'connection' || error.retryable === true || (error.status ?? 0) >= 500);
}

/** Whether a wait has failed for want of the server, rather than because its caller or the task ended it. */
export function isOutOfReach(error: unknown): boolean {
  return isPassing(error) || (isMcpError(error) && (error.kind === 'auth' || error.option === 'requestTimeout'));
}

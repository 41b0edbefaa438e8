import { ErrorCode, type Honoured, type JsonObject, RpcError, type Server, type ServerCall } from '../../core.ts';
import { busy, hasHandshake, isObject, LONGEST_DELAY, overLimit, positiveNumbers, quote } from '../../extend.ts';
import { Hub, topicOf } from './hub.ts';
import { Ledger, MEBIBYTE } from './limits.ts';
import { memoryTasks } from './memory-store.ts';
import { methods, TASKS_EXTENSION } from './protocol.ts';
import { answering, type Editor, ending } from './records.ts';
import { type Next, Run } from './run.ts';
import type { StoredTask, TaskStore } from './store.ts';

/** How a server runs tasks. Times are in milliseconds. */
export interface ServeTasksOptions {
  /** How long a task may run, and how long its result is kept, from its creation. The default is an hour. */
  ttlMs?: number;
  /** How often clients are asked to poll. The default is a second. */
  pollIntervalMs?: number;
  /** Tasks that this process runs at once. The default is 10,000. */
  maxRunning?: number;
  /** The same for each caller that is signed in. The default is 1,000. */
  maxRunningPerCaller?: number;
  /** The memory that the arguments and answers of running tasks take, once parsed. The default is 256 MiB. */
  maxRunningBytes?: number;
  /** The same for each caller that is signed in. The default is 160 MiB. */
  maxRunningBytesPerCaller?: number;
  /** The default is the store of `mcp-keel/redis` where that is attached, and otherwise `memoryTasks()`. */
  store?: TaskStore;
  /** For runtimes that stop a request's work once it is answered: it gets a promise for the end of each task. */
  waitUntil?: (work: Promise<void>, call: ServerCall) => void;
}

/** A server's tasks. */
export interface TaskService {
  /** Starts no more tasks, lets those that run finish within `limits.shutdownGrace`, and fails the rest. */
  close(): Promise<void>;
}

/** A task that ends at its last moment can still be fetched for this long, or for its `ttlMs` if that is less. */
const AFTERLIFE = 60_000;
const DEFAULTS = {
  ttlMs: 3_600_000,
  pollIntervalMs: 1000,
  maxRunning: 10_000,
  maxRunningPerCaller: 1000,
  maxRunningBytes: 256 * MEBIBYTE,
  maxRunningBytesPerCaller: 160 * MEBIBYTE,
};
const TASK_ID = /^[0-9a-f-]{36}$/;

const defaultStores = /* @__PURE__ */ new WeakMap<object, TaskStore>();

/** For layers: sets the store that a server's tasks use unless they are given one. Call it before serving. */
export function setDefaultTaskStore<Context>(server: Server<Context>, store: TaskStore): void {
  defaultStores.set(server, store);
}

/**
 * Runs the tools that have the setting `task` as tasks, for clients that declare the extension.
 *
 * @example
 * serveTasks(server);
 * server.tool({ name: 'build' }, (args, call) => build(call.signal), { task: true });
 */
export function serveTasks<Context>(server: Server<Context>, options: ServeTasksOptions = {}): TaskService {
  const service = new Service(server as Server, options);
  server.use((call, next) => {
    const setting = call.method === 'tools/call' ? call.settings?.task : undefined;
    if (!setting) return next();
    if (takesTasks(call)) return service.start(call, next as Next);
    if (setting === 'required') throw missingExtension(`The tool ${quote(call.params.name)} runs only as a task`);
    return next();
  });
  server.handle(methods.get, async ({ taskId }, call) => (await service.reach(taskId, call)).task);
  server.handle(methods.update, async ({ taskId, inputResponses }, call) => {
    if (!isObject(inputResponses)) throw new RpcError(ErrorCode.InvalidParams, 'inputResponses must be an object');
    await service.reach(taskId, call, answering(inputResponses, service.limits.maxRunningBytesPerCaller));
  });
  server.handle(methods.cancel, async ({ taskId }, call) => {
    await service.reach(taskId, call, () => ending({ status: 'cancelled' }));
  });
  server.declare(methods.changed);
  server.subscribable('taskIds', (taskIds, call) => service.honour(taskIds, call));
  return { close: () => service.close() };
}

class Service {
  readonly limits: Required<Omit<ServeTasksOptions, 'store' | 'waitUntil'>>;
  readonly #server: Server;
  readonly #store: TaskStore | undefined;
  readonly #waitUntil: ServeTasksOptions['waitUntil'];
  #madeHub: Hub | undefined;
  #closing: Promise<void> | undefined;

  constructor(server: Server, { store, waitUntil, ...chosen }: ServeTasksOptions) {
    this.#server = server;
    this.#store = store;
    this.#waitUntil = waitUntil;
    this.limits = positiveNumbers(DEFAULTS, chosen);
    for (const name of ['ttlMs', 'pollIntervalMs'] as const) {
      if (this.limits[name] > LONGEST_DELAY) throw new TypeError(`${name} must be ${LONGEST_DELAY} (24 days) or less`);
      this.limits[name] = Math.ceil(this.limits[name]);
    }
  }

  /** Made on first use, so that a shared store may be attached before or after `serveTasks`. */
  get #hub(): Hub {
    this.#madeHub ??= new Hub(
      this.#server,
      this.#store ?? defaultStores.get(this.#server) ?? memoryTasks(),
      new Ledger('running', { tasks: 'maxRunning', bytes: 'maxRunningBytes' }, this.limits),
    );
    return this.#madeHub;
  }

  async start(call: ServerCall, next: Next): Promise<JsonObject> {
    const hub = this.#hub;
    if (hub.mayHaveDropped) await hub.failDropped();
    if (this.#closing) throw busy('The server is shutting down');
    const run = new Run(hub, this.#newTask(call), call, next);
    const { task } = run.stored;
    hub.add(run);
    let isAnnounced = false;
    try {
      // The task is stored before its handler starts, so that a refusal always means that nothing has run.
      await hub.store.put(run.stored);
      call.signal.throwIfAborted();
      const waited = new Promise<undefined>((resolve) => setTimeout(resolve, 0, undefined));
      const firstRound = run.round();
      // A handler that answers before it waits for I/O needs no task. It may have a cached result, or a first question.
      const early = await Promise.race([firstRound, waited]);
      if (early) return early;
      call.signal.throwIfAborted();
      isAnnounced = true;
      void run.complete(firstRound);
      hub.guard(() => this.#waitUntil?.(run.over, call));
      return { resultType: 'task', ...task };
    } finally {
      if (!isAnnounced) {
        run.stop(call.aborted ? call.signal.reason : undefined);
        // If this fails, the task stays until it expires. No client has its id.
        hub.guard(() => hub.store.delete(task.taskId));
      }
    }
  }

  /** Gives a caller one of their tasks, after an edit if there is one. Another caller's task looks like an unknown one. */
  async reach(taskId: unknown, call: ServerCall, editor?: Editor): Promise<StoredTask> {
    if (typeof taskId !== 'string') throw new RpcError(ErrorCode.InvalidParams, 'taskId must be a string');
    const stored = await this.#find(taskId, call, editor);
    if (stored) return stored;
    throw new RpcError(ErrorCode.InvalidParams, `The task ${quote(taskId)} is unknown, or has expired`);
  }

  async honour(taskIds: unknown, call: ServerCall): Promise<Honoured> {
    const limit = this.#server.limits.maxWatchedResources;
    if (!takesTasks(call)) throw missingExtension('The filter names taskIds');
    if (!Array.isArray(taskIds) || taskIds.some((taskId) => typeof taskId !== 'string')) {
      throw new RpcError(ErrorCode.InvalidParams, 'taskIds must be a list of strings');
    }
    if (taskIds.length > limit) {
      const message = overLimit('The number of taskIds', 'maxWatchedResources', limit);
      throw new RpcError(ErrorCode.InvalidParams, message);
    }
    const accepted: string[] = [];
    // One at a time, since each may hold a large result.
    for (const taskId of new Set<string>(taskIds)) if (await this.#find(taskId, call)) accepted.push(taskId);
    for (const taskId of accepted) this.#hub.follow(taskId);
    return { accepted, topics: accepted.map(topicOf) };
  }

  close(): Promise<void> {
    this.#closing ??= this.#hub.close();
    return this.#closing;
  }

  async #find(taskId: string, { caller }: ServerCall, editor?: Editor): Promise<StoredTask | undefined> {
    if (!TASK_ID.test(taskId)) return undefined;
    const mayReach = ({ owner, scopes = [] }: StoredTask): boolean =>
      owner === caller?.id && scopes.every((scope) => caller?.scopes?.includes(scope));
    const stored = await this.#hub.access(taskId, editor && ((each) => (mayReach(each) ? editor(each) : undefined)));
    if (stored && mayReach(stored)) return stored;
    if (stored && stored.owner === caller?.id) {
      const { scopes = [] } = stored;
      throw new RpcError(ErrorCode.InvalidParams, `This task needs the scopes ${scopes.join(' ')}`, { scopes });
    }
    if (!this.#hub.store.leases?.recovering) return undefined;
    throw busy('The task store is recovering from an outage');
  }

  #newTask({ caller, settings }: ServerCall): StoredTask {
    const { ttlMs, pollIntervalMs } = this.limits;
    const now = Date.now();
    const createdAt = new Date(now).toISOString();
    const taskId = crypto.randomUUID();
    return {
      version: 1,
      owner: caller?.id,
      // A guard may accept `admin` in place of the tool's `write`. So later requests need only those that the caller has.
      scopes: settings?.scopes?.filter((scope) => caller?.scopes?.includes(scope)),
      expiresAt: now + ttlMs + Math.min(ttlMs, AFTERLIFE),
      task: { taskId, status: 'working', createdAt, lastUpdatedAt: createdAt, ttlMs, pollIntervalMs },
    };
  }
}

function takesTasks({ negotiation: { revision, client } }: ServerCall): boolean {
  return !hasHandshake(revision) && Boolean(client.capabilities.extensions?.[TASKS_EXTENSION]);
}

function missingExtension(what: string): RpcError {
  const message = `${what}, which is not negotiated: it needs the extension ${TASKS_EXTENSION} and a revision with no handshake`;
  const requiredCapabilities = { extensions: { [TASKS_EXTENSION]: {} } };
  return new RpcError(ErrorCode.MissingCapability, message, { requiredCapabilities });
}

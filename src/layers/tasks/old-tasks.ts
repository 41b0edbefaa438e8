// The tasks of the last revision with a handshake, which a client alone speaks here. There the client decides whether a
// call becomes a task, and fetches the result with a request of its own.
import {
  type Client,
  type ClientRequest,
  defineMethod,
  ErrorCode,
  isMcpError,
  type JsonObject,
  type Method,
  REVISIONS,
} from '../../core.ts';
import { hasHandshake, isObject } from '../../extend.ts';
import type { Task } from './protocol.ts';

/** They have the names of the extension's methods, and take their place in a client's method table once used. */
export const oldMethods: { get: Method<JsonObject, Task>; cancel: Method; result: Method } = /* @__PURE__ */ (() => {
  const revision = REVISIONS.find(hasHandshake);
  const shared = { since: revision, until: revision, server: ['tasks'] };
  return {
    get: defineMethod({ ...shared, method: 'tasks/get' }),
    cancel: defineMethod({ ...shared, method: 'tasks/cancel', server: ['tasks', 'cancel'] }),
    result: defineMethod({ ...shared, method: 'tasks/result', asksInput: true }),
  };
})();

/** Whether the server at the other end takes tool calls as tasks of the old kind. */
export function hasOldTasks(client: Client): boolean {
  const { revision, server } = client.negotiation;
  const tasks = server.capabilities.tasks as { requests?: { tools?: { call?: unknown } } } | undefined;
  return revision === oldMethods.get.since && Boolean(tasks?.requests?.tools?.call);
}

/** An old task under the names that the extension has. */
export function fromOldTask({ ttl = null, pollInterval, ...rest }: JsonObject): JsonObject {
  return { ...rest, ttlMs: ttl, pollIntervalMs: pollInterval };
}

/** Sends each call in the manner that its tool is listed with. */
export class OldTaskCalls {
  readonly #client: Client;
  /** Each listed tool's `taskSupport`. */
  #support = new Map<unknown, unknown>();
  #listing: Promise<void> | undefined;

  constructor(client: Client) {
    this.#client = client;
  }

  /** `wantsTask` makes a task of a call that may be either. The answer has a `task` if the call has become one. */
  async send(
    request: ClientRequest,
    wantsTask: boolean,
    next: (request: ClientRequest) => Promise<JsonObject>,
  ): Promise<{ answer: JsonObject; task: JsonObject | undefined }> {
    const { params, options } = request;
    const isTask = (): boolean => {
      const support = this.#support.get(params?.name);
      return support === 'required' || (wantsTask && support === 'optional');
    };
    const attempt = async (asTask: boolean) => {
      const answer = await next(asTask ? { ...request, params: { ...params, task: {} } } : request);
      return { answer, task: asTask && isObject(answer.task) ? fromOldTask(answer.task) : undefined };
    };
    if (!this.#support.has(params?.name)) await this.#list(options);
    const wasTask = isTask();
    try {
      return await attempt(wasTask);
    } catch (error) {
      // Both refusals come before the tool runs, and may mean that it has changed since it was listed.
      if (!isMcpError(error) || (error.code !== ErrorCode.MethodNotFound && error.kind !== 'not-negotiated'))
        throw error;
      await this.#list(options);
      if (isTask() === wasTask) throw error;
      return attempt(!wasTask);
    }
  }

  /** If the tools cannot be listed, the call goes out as it is, and the server says what is wrong. */
  #list({ headers, timeout, signal, parent }: ClientRequest['options']): Promise<void> {
    const list = async (): Promise<void> => {
      const listed = await this.#client
        .listTools(undefined, { headers, timeout, signal, parent })
        .catch(() => undefined);
      const supportOf = (execution: unknown) => (isObject(execution) ? execution.taskSupport : undefined);
      if (listed) this.#support = new Map(listed.tools.map(({ name, execution }) => [name, supportOf(execution)]));
    };
    // A listing that one call can cancel, or that has its headers, is not shared with others.
    if (headers || signal || parent) return list();
    this.#listing ??= list().finally(() => {
      this.#listing = undefined;
    });
    return this.#listing;
  }
}

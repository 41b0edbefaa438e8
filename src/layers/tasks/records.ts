// Every change of a task's state. Any replica may make one, so each is a read, an edit and a conditional write.
import { ErrorCode, type ErrorObject, type JsonObject, RpcError } from '../../core.ts';
import { isObject, quote, stringifyExact, weigh } from '../../extend.ts';
import { hasEnded, type Task } from './protocol.ts';
import type { StoredTask, TaskStore } from './store.ts';

/** New values for fields of a task, and the answers to keep with it. */
export interface Edit {
  readonly task: Partial<Task>;
  readonly answers?: JsonObject | undefined;
}

/** Decides how to change a task that has not ended. It may run more than once. */
export type Editor = (before: StoredTask) => Edit | undefined;

export function ending(task: Partial<Task>): Edit {
  return { task: { statusMessage: undefined, inputRequests: undefined, _meta: undefined, ...task } };
}

export function failing({ code, message, data }: ErrorObject): Edit {
  return ending({ status: 'failed', statusMessage: message.slice(0, 200), error: { code, message, data } });
}

/** Takes the answers to open questions, and ignores all others. `maxBytes` bounds those of one round together. */
export function answering(responses: JsonObject, maxBytes: number): Editor {
  return ({ task, answers }) => {
    const questions = Object.entries(task.inputRequests ?? {});
    const open = questions.filter(([key]) => responses[key] == null);
    if (open.length === questions.length) return undefined;
    const taken = { ...answers };
    for (const [key] of questions) {
      if (responses[key] == null) continue;
      if (!isObject(responses[key])) {
        throw new RpcError(ErrorCode.InvalidParams, `The answer to ${quote(key)} must be an object`);
      }
      taken[key] = responses[key];
    }
    // Every read of the task parses its answers, on whichever replica.
    if (weigh(stringifyExact(taken)) > maxBytes) {
      const message = `The memory that the answers need is over the limit of ${maxBytes} (maxRunningBytesPerCaller)`;
      throw new RpcError(ErrorCode.InvalidParams, message, { option: 'maxRunningBytesPerCaller' });
    }
    if (open.length > 0) return { task: { inputRequests: Object.fromEntries(open) }, answers: taken };
    return { task: { status: 'working', inputRequests: undefined }, answers: taken };
  };
}

/**
 * Gives a task's current state, after an edit if there is one. If the task's replica has died, this marks it as failed.
 * The replica that runs the task passes its own latest state as `own`, which is written back if the store has lost it.
 */
export async function access(
  store: TaskStore,
  taskId: string,
  editor?: Editor,
  own?: StoredTask,
): Promise<StoredTask | undefined> {
  for (;;) {
    const found = await store.get(taskId);
    if (found && hasEnded(found.task)) return found;
    const isLost = own !== undefined && own.version > (found?.version ?? 0) && own.expiresAt > Date.now();
    const before = isLost ? own : found;
    if (!before) return undefined;
    const edit = before.abandoned && !own ? abandonment() : editor?.(before);
    if (!edit && !isLost) return before;
    const after = edit ? edited(before, edit) : before;
    if (await store.put(after)) return after;
  }
}

function abandonment(): Edit {
  const message = 'The server that ran this task has stopped. The work may be partly done';
  return failing({ code: ErrorCode.InternalError, message });
}

function edited(before: StoredTask, { task, answers }: Edit): StoredTask {
  return {
    ...before,
    version: before.version + 1,
    task: { ...before.task, ...task, lastUpdatedAt: new Date().toISOString() },
    answers,
    abandoned: undefined,
  };
}

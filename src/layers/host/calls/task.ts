// A tool that runs only as a task of 2025-11-25. The host waits for the task, so its caller makes an ordinary call.
import { isObject, noop } from '../../../extend.ts';
import type { JsonObject } from '../../../index.ts';
import type { Party } from '../party.ts';
import type { Connection } from '../servers/connection.ts';

/** Whether a tool must be called with `task`. The server has to declare that it takes such calls too. */
export function needsTask({ execution }: JsonObject, serverCapabilities: JsonObject = {}): boolean {
  if (!isObject(execution) || execution.taskSupport !== 'required') return false;
  const tasks = serverCapabilities.tasks as { requests?: { tools?: { call?: unknown } } } | undefined;
  return tasks?.requests?.tools?.call != null;
}

/** The result of the task that a call was answered with. If the wait fails or is given up, the task is cancelled. */
export async function resultOfTask(answer: JsonObject, connection: Connection, party: Party): Promise<JsonObject> {
  if (!isObject(answer.task)) return answer;
  const { taskId } = answer.task;
  try {
    return { content: [], ...(await connection.send('tasks/result', { taskId }, party)) };
  } catch (error) {
    connection.send('tasks/cancel', { taskId }, {}).catch(noop);
    throw error;
  }
}

import { onAbort } from '../engine/abort.ts';
import { noop } from '../engine/maybe.ts';
import { cancelledError } from '../engine/outgoing.ts';
import { NO_REPLY } from '../engine/reply.ts';
import { errorForPeer } from '../jsonrpc/errors.ts';
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { isMcpError, McpError, overLimit, withOutcome } from '../protocol/errors.ts';
import { notNegotiated, type Terms } from '../protocol/gate.ts';
import { gateQuestion } from '../protocol/questions.ts';
import type { InputRequest } from '../protocol/types/index.ts';
import type { Allowance } from './allowance.ts';
import type { ClientJob } from './call.ts';
import type { ClientDispatcher } from './dispatcher.ts';
import type { CallOptions } from './options.ts';

export function malformedResult(method: string, fault: string, data?: unknown): McpError {
  return new McpError('protocol', 'answered', `The result of ${method} is malformed: ${fault}`, { method, data });
}

/** What one round of questions is answered under. */
export interface RoundSetting {
  readonly dispatcher: ClientDispatcher;
  readonly terms: Terms;
  readonly method: string;
  readonly options: CallOptions;
  readonly allowance: Allowance;
  /** When the whole call runs out of time, and after how long that is. */
  readonly due: number;
  readonly totalTimeout: number;
  /** The client's set of ways to stop what it is waiting for. */
  readonly interrupts: Set<(reason: McpError) => void>;
}

/** Has the callbacks answer the questions of an `input_required` result, all at once. */
export async function answerRound(inputRequests: unknown, setting: RoundSetting): Promise<JsonObject> {
  const { dispatcher, terms, method, options, allowance, interrupts } = setting;
  const { deadlines, runtime } = dispatcher.env;
  const { signal = options.parent?.signal } = options;
  if (signal?.aborted) throw cancelledError(signal.reason, 'answered', method);
  const jobs: [string, ClientJob][] = [];
  let stop: (reason: McpError) => void = noop;
  const stopped = new Promise<never>((_, reject) => {
    stop = reject;
  });
  const stopWatching = signal && onAbort(signal, () => stop(cancelledError(signal.reason, 'answered', method)));
  const cancelDeadline = deadlines.after(setting.due - runtime.now(), () => {
    const limit = setting.totalTimeout;
    const message = overLimit(`The time for ${method}`, 'totalTimeout', limit);
    stop(new McpError('timeout', 'answered', message, { option: 'totalTimeout', limit }));
  });
  interrupts.add(stop);
  try {
    // The whole round is checked first, so that nobody is asked a question whose answer could not be used.
    allowance.startRound();
    if (!isObject(inputRequests)) throw malformedResult(method, 'inputRequests must be an object');
    for (const [key, value] of Object.entries(inputRequests)) {
      if (!isObject(value) || typeof value.method !== 'string')
        throw malformedResult(method, 'a question needs a method');
      const question: InputRequest = { method: value.method, params: isObject(value.params) ? value.params : {} };
      const refusal = gateQuestion(question, terms);
      if (refusal) throw notNegotiated(question.method, refusal, terms);
      allowance.charge(question);
      jobs.push([key, dispatcher.createJob(question, terms, NO_REPLY, '', options.context)]);
    }
    const answers = Promise.all(jobs.map(async ([key, job]) => [key, await dispatcher.run(job)]));
    return Object.fromEntries(await Promise.race([answers, stopped]));
  } catch (exception) {
    const error = roundFailure(exception, method);
    for (const [, job] of jobs)
      job.signalAbort(isMcpError(error) ? error : new McpError('cancelled', 'answered', 'Another question failed'));
    throw error;
  } finally {
    stopWatching?.();
    cancelDeadline();
    interrupts.delete(stop);
  }
}

/** There is no way to tell the server that a question failed, so the call does. A callback's own error stays as it is. */
function roundFailure(exception: unknown, method: string): unknown {
  if (isMcpError(exception)) return withOutcome(exception, 'answered', method);
  const refusal = errorForPeer(exception);
  if (!refusal) return exception;
  const { code, message, data } = refusal;
  return new McpError('protocol', 'answered', `A question was not answered: ${message}`, { method, code, data });
}

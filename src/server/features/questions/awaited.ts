// Questions that a handler waits for. With a handshake they are plain requests. Without one, the call stays in this
// process, and the request that brings the answers is led to it, over the bus if it has reached another replica.
import { NO_REPLY } from '../../../engine/reply.ts';
import { randomHex } from '../../../engine/runtime.ts';
import { INTERNAL_ERROR, invalidParams, RpcError } from '../../../jsonrpc/errors.ts';
import type { ErrorObject, JsonObject } from '../../../jsonrpc/messages.ts';
import { McpError } from '../../../protocol/errors.ts';
import { PROGRESS } from '../../../protocol/methods.ts';
import { answerFault } from '../../../protocol/questions.ts';
import type { InputRequest } from '../../../protocol/types/index.ts';
import { type BaseServer, dispatcherOf } from '../../base-server.ts';
import type { ServerCall } from '../../call.ts';
import type { ServerJob } from '../../job.ts';
import { replicas } from '../replicas.ts';
import { PATIENT, questions } from './questions.ts';
import { fitQuestion, malformed } from './round.ts';
import { bindingPrint, WaitingCall } from './waiting-call.ts';
import { WaitingCalls } from './waiting-calls.ts';

/** The format's version, the 128 random bits that name a waiting call, and the round. */
const STATE = /^w1\.([\da-f]{32})\.(\d{1,9})$/;

const NO_WORD =
  'No replica has reported on the call that this answer is for. It may have expired, or it may have got the answer and run';

/** The feature that lets a handler wait for an answer: `call.elicitNow`, `sampleNow`, `listRootsNow` and `askNow`. */
export function awaitedQuestions<Context>(server: BaseServer<Context>): void {
  server.install(questions);
  const dispatcher = dispatcherOf(server);
  const { env, results } = dispatcher;
  const waiting = new WaitingCalls(env, server.install(replicas));
  const byJob = new WeakMap<ServerJob, WaitingCall>();
  const bindingKeyOf = (name: string) => Number.parseInt(name.slice(0, 7), 16);

  async function ask(job: ServerJob, question: InputRequest): Promise<JsonObject> {
    const { method } = question;
    if (job.terms.revision.handshake) {
      const answer = await dispatcher.askingOf(job).request(method, question.params, PATIENT);
      const fault = answerFault(method, answer);
      if (fault) throw malformed(method, fault);
      job.keep(JSON.stringify(answer));
      return answer as JsonObject;
    }
    const params = fitQuestion(job, question);
    if (job.isOver) throw job.abortReason ?? new McpError('cancelled', 'not-sent', 'The call is over', { method });
    if (job.reply === NO_REPLY || job.id === undefined || (job.row && !job.row.asksInput)) {
      throw new TypeError(
        `This call of ${job.method} cannot wait for an answer. In a task, use call.elicit and call.needInput`,
      );
    }
    let call = byJob.get(job);
    if (!call) {
      // Not "busy", which would have the client repeat a call whose handler has begun.
      const lack = env.memory.refusalOf(job.reply.account, 'watching', job.source);
      if (lack) throw new RpcError(INTERNAL_ERROR, `There is no room for the call to wait in. ${lack.message}`);
      const name = randomHex(env.runtime, 16, 'Awaiting an answer');
      call = new WaitingCall(
        job,
        results,
        (round) => `w1.${name}.${round}`,
        bindingKeyOf(name),
        () => waiting.delete(name),
      );
      byJob.set(job, call);
      waiting.add(name, call);
    }
    return call.ask({ ...question, params });
  }

  function carryOn(job: ServerJob<ServerCall>, name: string, round: number): Promise<unknown> {
    const continuation = { round, binding: bindingPrint(job, bindingKeyOf(name)), answers: job.params.inputResponses };
    // The call that waits has run, whatever becomes of this request.
    job.hasRun = true;
    job.isRelayed = true;
    return new Promise((resolve, reject) => {
      const hear = (text: string): void => {
        const { result, error, method, params } = env.parse<{
          result?: JsonObject;
          error?: ErrorObject;
          method?: string;
          params?: JsonObject;
        }>(text);
        if (method !== undefined) env.guard(() => relay(job.call, method, params ?? {}), undefined);
        else if (error) reject(new RpcError(error.code, error.message, error.data));
        else resolve(result);
      };
      const lost = (mayHaveRun: boolean): void =>
        reject(
          mayHaveRun
            ? new RpcError(INTERNAL_ERROR, NO_WORD)
            : invalidParams('No call waits for this answer: it has expired, or its process has gone'),
        );
      const cancel = waiting.continue(name, continuation, hear, lost);
      job.onAbort(() => {
        cancel();
        resolve(undefined);
      });
    });
  }

  dispatcher.addHooks({
    awaiting: {
      ask,
      isContinuation: (params) => typeof params?.requestState === 'string' && STATE.test(params.requestState),
      continue(job) {
        const { requestState } = job.params;
        const [, name, round] =
          (typeof requestState === 'string' && !job.terms.revision.handshake && STATE.exec(requestState)) || [];
        return name === undefined ? undefined : carryOn(job, name, Number(round));
      },
    },
  });
}

/** Each request has a progress token and a log level of its own. */
function relay(call: ServerCall, method: string, params: JsonObject): void {
  if (method === PROGRESS)
    call.progress(params.progress as number, params.total as number, params.message as string, params);
  else call.notify(method, params);
}

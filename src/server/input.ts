// What becomes of a handler's need for input, in each era.
import type { MaybePromise } from '../engine/maybe.ts';
import { randomHex } from '../engine/runtime.ts';
import { errorForPeer, INTERNAL_ERROR, RpcError } from '../jsonrpc/errors.ts';
import type { JsonObject } from '../jsonrpc/messages.ts';
import { messageOf, quote } from '../jsonrpc/text.ts';
import { isMcpError, overLimit } from '../protocol/errors.ts';
import { gateQuestion, shapeQuestion } from '../protocol/questions.ts';
import type { InputRequest, InputRequired } from '../protocol/types/index.ts';
import type { ServerCall } from './call.ts';
import { carriedBy, Round } from './round.ts';

/** The questions of a need, fitted to the peer. A proxy's were never checked, so each passes the gate here. */
function questionsOf(call: ServerCall, need: InputRequired): [string, InputRequest][] {
  const newId = () => randomHex(call.host.env.runtime, 16, 'Elicitation by URL');
  return Object.entries(need.inputRequests ?? {}).map(([key, question]) => {
    const refusal = gateQuestion(question, call.terms);
    if (refusal) throw call.refused(question.method, refusal);
    return [key, { ...question, params: shapeQuestion(question, call.terms, newId) }];
  });
}

/** Without a handshake, the need goes to the client as a result. If it carries anything, that is sealed first. */
export function needAsResult(call: ServerCall, need: InputRequired): MaybePromise<JsonObject> {
  const questions = questionsOf(call, need);
  const inputRequests = questions.length > 0 ? Object.fromEntries(questions) : undefined;
  const carried = carriedBy(need);
  if (!carried) return { ...need, inputRequests };
  const fields = Object.fromEntries(Object.entries(need));
  return call.host.sealer.seal(call, carried).then((requestState) => ({ ...fields, inputRequests, requestState }));
}

/** With a handshake, the engine sends the questions as requests and runs the handler again. */
export async function askAndRunAgain(call: ServerCall, need: InputRequired): Promise<unknown> {
  const { maxInputRounds } = call.host.env.limits;
  call.round ??= new Round(call);
  const { round } = call;
  if (++round.count > maxInputRounds) {
    throw new RpcError(INTERNAL_ERROR, overLimit('The number of input rounds', 'maxInputRounds', maxInputRounds));
  }
  // A person may take long to answer. The call's own deadline bounds the wait.
  const patient = { timeout: Infinity, totalTimeout: Infinity };
  const ask = async ([key, { method, params }]: [string, InputRequest]): Promise<[string, unknown]> => {
    try {
      return [key, (await call.request(method, params, patient)) ?? {}];
    } catch (error) {
      if (!isMcpError(error) || errorForPeer(error)) throw error;
      for (const other of round.sent) other.cancel(error);
      throw new RpcError(INTERNAL_ERROR, `The client did not answer ${quote(key)} (${method}): ${messageOf(error)}`);
    }
  };
  const answers = await Promise.all(questionsOf(call, need).map(ask));
  if (call.phase === 'over') return undefined;
  call.resume(need, Object.fromEntries(answers));
  return call.host.runRound(call);
}

/** Opens the state that a request brings back. */
export async function unseal(call: ServerCall): Promise<void> {
  const carried = await call.host.sealer.open(call, call.params.requestState);
  call.round ??= new Round(call);
  call.round.next(carried);
}

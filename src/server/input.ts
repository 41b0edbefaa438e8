// What becomes of a handler's need for input, in each era.
import type { MaybePromise } from '../engine/maybe.ts';
import { INTERNAL_ERROR, RpcError } from '../jsonrpc/errors.ts';
import type { JsonObject } from '../jsonrpc/messages.ts';
import { messageOf, quote } from '../jsonrpc/text.ts';
import { isMcpError, overLimit } from '../protocol/errors.ts';
import type { InputRequired } from '../protocol/types/index.ts';
import type { ServerCall } from './call.ts';
import { carriedBy, Round } from './round.ts';

/** Sealing takes a while, after which the result comes round to be encoded again. */
const sealedNeeds = /* @__PURE__ */ new WeakSet<object>();

/** Without a handshake, the need goes to the client as a result. If it carries anything, that is sealed first. */
export function needAsResult(call: ServerCall, need: InputRequired): MaybePromise<JsonObject> {
  if (sealedNeeds.has(need)) return need;
  const questions = Object.entries(need.inputRequests ?? {}).map(([key, question]) => [
    key,
    { ...question, params: call.fit(question) },
  ]);
  const inputRequests = questions.length > 0 ? Object.fromEntries(questions) : undefined;
  const { requestState } = need;
  const carried = carriedBy(need);
  if (!inputRequests && !carried && requestState == null) throw new TypeError('Give inputRequests or requestState');
  const result = { ...need, inputRequests };
  if (!carried && (requestState == null || !call.row || !call.host.handlers.has(call.method))) return result;
  return call.host.sealer.seal(call, { answers: {}, ...carried, requestState }).then((sealed) => {
    result.requestState = sealed;
    sealedNeeds.add(result);
    return result;
  });
}

/** A person may take long to answer. The call's own deadline bounds the wait. */
const PATIENT = { timeout: Infinity, totalTimeout: Infinity };

/** With a handshake, the engine sends the questions as requests and runs the handler again. */
export async function askAndRunAgain(call: ServerCall, need: InputRequired): Promise<unknown> {
  const { maxInputRounds } = call.host.env.limits;
  call.round ??= new Round(call);
  if (++call.round.count > maxInputRounds) {
    throw new RpcError(INTERNAL_ERROR, overLimit('The number of input rounds', 'maxInputRounds', maxInputRounds));
  }
  const asked: Promise<[string, unknown]>[] = [];
  let answers: [string, unknown][];
  try {
    for (const [key, { method, params }] of Object.entries(need.inputRequests ?? {})) {
      const unanswered = (error: unknown): never => {
        throw new RpcError(INTERNAL_ERROR, `The client did not answer ${quote(key)} (${method}): ${messageOf(error)}`);
      };
      asked.push(call.startRequest(method, params, PATIENT).then((answer) => [key, answer ?? {}], unanswered));
    }
    const [first] = asked;
    answers = first && asked.length === 1 ? [await first] : await Promise.all(asked);
  } catch (error) {
    Promise.allSettled(asked);
    call.cancelChildren(error);
    // A client that has gone is no fault of the server's, and so is not reported.
    const isGone = isMcpError(error) && error.kind === 'connection';
    throw isGone ? new RpcError(INTERNAL_ERROR, `The client did not answer: ${error.message}`) : error;
  }
  if (call.phase === 'over') return undefined;
  call.resume(need, Object.fromEntries(answers));
  return call.host.runRound(call);
}

/** Opens the state that a request brings back. */
export async function unseal(call: ServerCall): Promise<void> {
  const carried = await call.host.sealer.open(call, call.params.requestState);
  call.round ??= new Round(call);
  call.round.next(carried);
  call.params = { ...call.params, requestState: carried.requestState };
}

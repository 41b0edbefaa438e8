import { INTERNAL_ERROR, RpcError } from '../../../jsonrpc/errors.ts';
import type { JsonObject } from '../../../jsonrpc/messages.ts';
import { messageOf, quote } from '../../../jsonrpc/text.ts';
import { isMcpError, overLimit } from '../../../protocol/errors.ts';
import type { InputRequired } from '../../../protocol/types/index.ts';
import { type BaseServer, dispatcherOf } from '../../base-server.ts';
import type { ServerCall } from '../../call.ts';
import type { ServerDispatcher } from '../../dispatcher.ts';
import type { ServerJob } from '../../job.ts';
import { carriedBy, needsSealing } from './carried.ts';
import { needAsResult, openState } from './request-state.ts';
import { Round } from './round.ts';
import { Sealer } from './sealer.ts';

/** What the feature `questions` gives. */
export interface Questions {
  /** Rotates the secrets for sealed state. See the option `stateKeys`. */
  setStateKeys(keys: readonly string[]): void;
  /** Like {@link setStateKeys}, but gives way to keys of the user's. For layers that share a generated key. */
  setDefaultStateKeys(keys: readonly string[]): void;
}

/** The feature that lets handlers ask the client: `call.elicit`, `sample`, `listRoots`, `needInput` and `request`. */
export function questions<Context>(server: BaseServer<Context>): Questions {
  const dispatcher = dispatcherOf(server);
  const sealer = new Sealer(dispatcher.env);
  const isProxied = (job: ServerJob) => dispatcher.handlerOf(job.method) === undefined;
  if (dispatcher.options.stateKeys) sealer.setKeys(dispatcher.options.stateKeys);
  dispatcher.addHooks({
    questions: {
      begin: (job) => new Round(job),
      open(job) {
        if (!job.row || job.row.asksInput)
          return openState(job, dispatcher.askingOf(job) as Round, sealer, isProxied(job));
      },
      settle(job, need) {
        requireMayAsk(job, need);
        return job.terms.revision.handshake
          ? askUntilDone(dispatcher, job, need)
          : needAsResult(job, need, sealer, isProxied(job));
      },
    },
  });
  return {
    setStateKeys: (keys) => sealer.setKeys(keys),
    setDefaultStateKeys: (keys) => sealer.setKeys(keys, true),
  };
}

/** A method that we do not know may be passing through a proxy. It may ask, but has no sealed state. */
function requireMayAsk({ row, method }: ServerJob, need: InputRequired): void {
  const carried = carriedBy(need);
  if (row ? row.asksInput : !carried || !needsSealing(carried)) return;
  throw new TypeError(`A handler of ${method} cannot ask for input: its method is not defined with asksInput`);
}

/** With a handshake, the engine sends the questions as requests, and runs the handler again until it has a result. */
async function askUntilDone(
  dispatcher: ServerDispatcher,
  job: ServerJob<ServerCall>,
  first: InputRequired,
): Promise<unknown> {
  const { maxInputRounds } = job.env.limits;
  const asking = dispatcher.askingOf(job);
  let result: unknown = first;
  for (let count = 1; isNeed(result); count++) {
    requireMayAsk(job, result);
    if (count > maxInputRounds) {
      throw new RpcError(INTERNAL_ERROR, overLimit('The number of input rounds', 'maxInputRounds', maxInputRounds));
    }
    const answers = await askAll(job, dispatcher, result);
    if (job.isOver) return undefined;
    asking.resume(result, answers);
    result = await dispatcher.run(job);
  }
  asking.requireAllAsked();
  return result;
}

function isNeed(result: unknown): result is InputRequired {
  return (result as InputRequired | undefined)?.resultType === 'input_required';
}

/** A person may take long to answer. The call's own deadline bounds the wait. */
export const PATIENT = { timeout: Infinity, totalTimeout: Infinity };

async function askAll(job: ServerJob, dispatcher: ServerDispatcher, need: InputRequired): Promise<JsonObject> {
  const asked: Promise<[string, unknown]>[] = [];
  try {
    for (const [key, { method, params }] of Object.entries(need.inputRequests ?? {})) {
      const answered = (answer: unknown): [string, unknown] => {
        job.keep(JSON.stringify(answer));
        return [key, answer ?? {}];
      };
      const unanswered = (error: unknown): never => {
        throw new RpcError(INTERNAL_ERROR, `The client did not answer ${quote(key)} (${method}): ${messageOf(error)}`);
      };
      asked.push(dispatcher.askingOf(job).request(method, params, PATIENT).then(answered, unanswered));
    }
    const [first] = asked;
    return Object.fromEntries(first && asked.length === 1 ? [await first] : await Promise.all(asked));
  } catch (error) {
    Promise.allSettled(asked);
    job.cancelChildren(error);
    // A client that has gone is no fault of the server's, and so is not reported.
    const isGone = isMcpError(error) && error.kind === 'connection';
    throw isGone ? new RpcError(INTERNAL_ERROR, `The client did not answer: ${error.message}`) : error;
  }
}

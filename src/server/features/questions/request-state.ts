// Without a handshake, a need for input goes to the client as a result, and comes back with its `requestState`.
import { type MaybePromise, noop } from '../../../engine/maybe.ts';
import { invalidParams } from '../../../jsonrpc/errors.ts';
import { merge } from '../../../jsonrpc/merge.ts';
import { isObject, type JsonObject } from '../../../jsonrpc/messages.ts';
import type { InputRequired } from '../../../protocol/types/index.ts';
import type { ServerJob } from '../../job.ts';
import { type Carried, carriedBy, needsSealing } from './carried.ts';
import { fitQuestion, type Round } from './round.ts';
import type { Sealer } from './sealer.ts';

/**
 * State that holds only the fingerprints of questions, as JSON. It is not sealed, so a call with one round needs no
 * cipher and no shared key. A client gains nothing by altering it, since the answers are its own word anyway.
 */
const PLAIN = 'q1.';
/** Put in front of a backend's plain or waiting state by a proxy, which would otherwise take that for its own. */
const PASSING = 'q1.>';
const LONGEST_PLAIN = 65_536;

/** `isProxied` says that the catch-all serves the method, so that state which is not ours passes through. */
export function needAsResult(
  job: ServerJob,
  need: InputRequired,
  sealer: Sealer,
  isProxied: boolean,
): MaybePromise<JsonObject> {
  const questions = Object.entries(need.inputRequests ?? {}).map(([key, question]) => [
    key,
    { ...question, params: fitQuestion(job, question) },
  ]);
  const inputRequests = questions.length > 0 ? Object.fromEntries(questions) : undefined;
  const withState = (requestState: string | undefined) => merge(need, { inputRequests, requestState });
  const own = need.requestState ?? undefined;
  const carried = carriedBy(need);
  if (!inputRequests && !carried && own === undefined) throw new TypeError('Give inputRequests or requestState');
  if (!carried || !needsSealing(carried)) {
    if (own === undefined) return withState(carried && PLAIN + JSON.stringify(carried.shown));
    if (isProxied || !job.row) return withState(/^[qw]1\./.test(own) ? PASSING + own : own);
  }
  return sealer.seal(job, { answers: {}, ...carried, requestState: own }).then(withState);
}

/** Reads the state that a request brings back, and leaves in its params only what the handler wrote itself. */
export function openState(job: ServerJob, round: Round, sealer: Sealer, isProxied: boolean): MaybePromise<void> {
  const state = job.params.requestState;
  const begin = (carried: Carried): void => {
    round.begin(carried);
    job.params = merge(job.params, { requestState: carried.requestState });
  };
  const mayPass = isProxied || !job.row;
  if (typeof state === 'string' && state.startsWith(PLAIN)) {
    const isPassing = mayPass && state.startsWith(PASSING);
    return begin(
      isPassing ? { answers: {}, requestState: state.slice(PASSING.length) } : { answers: {}, shown: readShown(state) },
    );
  }
  if (!job.row) return undefined;
  return sealer.open(job, state).then(begin, mayPass ? noop : undefined);
}

function readShown(state: string): JsonObject {
  try {
    // Text of any length could be put here, and it has not been weighed as JSON.
    const shown: unknown = state.length <= LONGEST_PLAIN && JSON.parse(state.slice(PLAIN.length));
    if (isObject(shown)) return shown;
  } catch {
    // It gets the same error as JSON of another kind.
  }
  throw invalidParams('requestState was altered. Send the request again without it');
}

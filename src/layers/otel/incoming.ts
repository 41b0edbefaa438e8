import {
  type ClientCall,
  ErrorCode,
  type InputRequired,
  type JsonObject,
  type McpError,
  type Middleware,
  type ServerCall,
} from '../../core.ts';
import { errorForPeer, hasHandshake, isThenable, messageOf } from '../../extend.ts';
import { codedFailure, type Failure, failureIn, labelsOf, OTHER } from './conventions.ts';
import { Operation, type Telemetry } from './telemetry.ts';

type Call = ServerCall | ClientCall;

/** Middleware that records what a server or client serves. A synchronous handler stays synchronous. */
export function recordIncoming<C extends Call>(telemetry: Telemetry): Middleware<C> {
  const knownMethods = new Set<string>();

  function isKnown({ id, method, negotiation }: Call, failure: Failure | undefined): boolean {
    // An unknown request fails with "method not found". An unknown notification does not, so its name is looked up.
    if (id !== undefined && failure?.code !== ErrorCode.MethodNotFound) return true;
    if (!knownMethods.has(method) && Object.hasOwn(negotiation.methods, method)) knownMethods.add(method);
    return knownMethods.has(method);
  }

  return (call, next) => {
    const { method, params, id } = call;
    const { revision } = call.negotiation;
    const operation = new Operation(telemetry, { method, params, id, revision });
    const end = (result: JsonObject | undefined, failure = failureIn(result)): void =>
      operation.end(result, failure, (labels) => {
        if (!isKnown(call, failure)) return labelsOf(OTHER);
        const lacksTarget = failure?.code !== undefined && 'settings' in call && call.settings === undefined;
        return lacksTarget ? labelsOf(method) : labels;
      });
    const succeed = (result: JsonObject): JsonObject => {
      end(result);
      const asks = result?.resultType === 'input_required' && hasHandshake(revision);
      return asks ? withTracedQuestions(result as InputRequired, operation) : result;
    };
    const fail = (exception: unknown): never => {
      end(undefined, failureOf(exception, call));
      throw exception;
    };

    let result: ReturnType<typeof next>;
    try {
      result = operation.within(next);
    } catch (exception) {
      return fail(exception);
    }
    if (!isThenable(result)) return succeed(result);
    // A handler may never return once its call is aborted. For a subscription, that is the ordinary end.
    const { signal } = call;
    const endAborted = (): void => {
      const { kind: type, message } = signal.reason as McpError;
      end(undefined, method === 'subscriptions/listen' ? undefined : { type, message });
    };
    if (signal.aborted) endAborted();
    else signal.addEventListener('abort', endAborted);
    return result.then(succeed, fail);
  };
}

/** What the peer will be told, found without reporting the exception a second time. */
function failureOf(exception: unknown, call: Call): Failure | undefined {
  if (call.method === 'tools/call' && !errorForPeer(exception)) return failureIn({ isError: true });
  if (errorForPeer(exception)) return codedFailure(call.errorFor(exception));
  return codedFailure({ code: ErrorCode.InternalError, message: messageOf(exception) });
}

/** With a handshake, each question is a request of its own, and needs its own trace context. */
function withTracedQuestions(need: InputRequired, operation: Operation): InputRequired {
  if (!need.inputRequests) return need;
  const questions = Object.entries(need.inputRequests).map(([key, question]) => [
    key,
    { ...question, params: operation.inject(question.params) },
  ]);
  return { ...need, inputRequests: Object.fromEntries(questions) };
}

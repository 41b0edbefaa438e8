// Every way in which a call can fail, as a class and the action that fits it.
import { quote } from '../../extend.ts';
import { ErrorCode, isMcpError, type JsonObject, type McpError, type Outcome, toolFailure } from '../../index.ts';

/** Where a call failed, or that its caller gave it up. */
export type FailureClass = 'connection' | 'protocol' | 'argument' | 'tool' | 'business' | 'policy' | 'cancelled';
/** What a caller should do about a failure. */
export type Action = 'retry' | 'fix-arguments' | 'another-path' | 'stop';

/** Why a call failed, and what to do about it. */
export interface Failure {
  readonly class: FailureClass;
  readonly action: Action;
  /** For `policy`, the rule. Otherwise the kind of error, or the tool's own code. */
  readonly code: string;
  /** Fit for the caller to read: it holds nothing of the server's stderr, command or address. */
  readonly message: string;
  /** Only `not-sent` proves that the call did not run. */
  readonly outcome: Outcome;
  /** How long it takes until the rate limit or the budget that refused the call has room again. */
  readonly retryAfterMs?: number | undefined;
  /** The tool to try instead. */
  readonly replacement?: string | undefined;
  /** The JSON-RPC error that stands for it, where one does. */
  readonly error?: { readonly code: number; readonly message: string; readonly data?: unknown } | undefined;
  /** For the operator. */
  readonly cause?: unknown;
}

/** Carries a failure to the end of the call's path. */
export function failing(failure: Failure): Error {
  return Object.assign(new Error(failure.message), { hostFailure: failure });
}

/** The host's own refusal of a call, under a rule. */
export function refusal(rule: string, message: string, action: Action = 'stop', cause?: unknown): Error {
  return failing({ class: 'policy', action, code: rule, message, outcome: 'not-sent', cause });
}

/** What a tenant may not see is answered like what does not exist. Only `rule`, for the audit, tells them apart. */
export function unknownName(rule: string | undefined, error: NonNullable<Failure['error']>): Error {
  const shared = { message: error.message, outcome: 'not-sent', error, action: 'another-path' } as const;
  return failing({ ...shared, class: rule ? 'policy' : 'argument', code: rule ?? 'unknown' });
}

export function notFound(uri: string): NonNullable<Failure['error']> {
  return { code: ErrorCode.ResourceNotFound, message: `Resource not found: ${quote(uri)}`, data: { uri } };
}

export function badArguments(message: string): Error {
  return failing({ class: 'argument', action: 'fix-arguments', code: 'bad_arguments', message, outcome: 'not-sent' });
}

/** Whether a call failed because its server could not be reached, or said that it cannot serve right now. */
export function isUnavailable(failure: Failure | undefined): boolean {
  return failure?.class === 'connection' || (failure?.class === 'tool' && failure.code === 'unavailable');
}

/** Whether an error speaks against the server's health. */
export function isOutage(error: unknown): boolean {
  return isMcpError(error) && (error.kind === 'connection' || error.kind === 'timeout');
}

/** What is known of a call beside the exception that ended it. */
interface Circumstances {
  /** Running it twice would do no harm. */
  readonly repeatable?: boolean;
  readonly cancelled?: boolean;
  /** An earlier attempt or round may have run, so "not sent" is no longer true of the call as a whole. */
  readonly hasBegun?: boolean;
}

/** The failure that an exception of {@link failing} carries. */
export function refusalIn(exception: unknown): Failure | undefined {
  return (exception as { hostFailure?: Failure } | undefined)?.hostFailure;
}

function brokenOff(failure: Failure, repeatable: boolean | undefined): Failure {
  const message = `${failure.message}. The call was broken off, and may have run`;
  return { ...failure, message, outcome: 'unknown', action: repeatable ? failure.action : 'stop' };
}

/** Classes an exception. */
export function failureOf(exception: unknown, { repeatable, cancelled, hasBegun }: Circumstances = {}): Failure {
  const own = refusalIn(exception);
  if (own) return hasBegun && own.outcome === 'not-sent' ? brokenOff(own, repeatable) : own;
  const proven = isMcpError(exception) ? exception.outcome : 'unknown';
  const outcome = hasBegun && proven === 'not-sent' ? 'unknown' : proven;
  const base = { outcome, cause: exception };
  if (cancelled)
    return { ...base, class: 'cancelled', action: 'stop', code: 'cancelled', message: 'The call was cancelled' };
  if (!isMcpError(exception)) {
    return {
      ...base,
      class: 'protocol',
      action: 'stop',
      code: 'internal',
      message: 'The host could not finish the call',
    };
  }
  const { kind, retryable, code, message, data } = exception;
  if (isOutage(exception) || retryable) {
    const mayHaveRun = hasBegun || (outcome !== 'not-sent' && !retryable);
    const what = retryable ? 'is busy' : kind === 'timeout' ? 'did not answer in time' : 'could not be reached';
    return {
      ...base,
      class: 'connection',
      action: mayHaveRun && !repeatable ? 'stop' : 'retry',
      code: retryable ? 'busy' : kind,
      message: `The server ${what}. ${mayHaveRun ? 'The call may have run' : 'The call did not run'}`,
      outcome: mayHaveRun ? 'unknown' : 'not-sent',
    };
  }
  if (kind === 'auth') {
    return {
      ...base,
      class: 'connection',
      action: 'another-path',
      code: kind,
      message: "The server refused the host's credentials",
    };
  }
  const error = kind === 'protocol' && code !== undefined ? { code, message, data } : undefined;
  const [kindOfFault, action] = classOfError(exception);
  return { ...base, class: kindOfFault, action, code: kind, message, error };
}

function classOfError({ code, kind, outcome }: McpError): [FailureClass, Action] {
  const isTooLarge = kind === 'limit' && outcome === 'not-sent';
  const isWrong = code === ErrorCode.InvalidParams || code === ErrorCode.ResourceNotFound;
  if (isTooLarge || isWrong) return ['argument', 'fix-arguments'];
  return [code === ErrorCode.InternalError ? 'tool' : 'protocol', 'another-path'];
}

/** Classes a result with `isError`. One that does not say why counts as the tool's fault. */
export function failureOfResult(result: JsonObject, repeatable: boolean): Failure | undefined {
  const failure = toolFailure(result);
  if (!failure) return undefined;
  const { code, fault } = failure;
  const text = (result.content as JsonObject[]).find((block) => typeof block?.text === 'string')?.text;
  const base = { code: code.slice(0, 100), message: `${text ?? 'The tool failed'}`, outcome: 'answered' } as const;
  if (code === 'bad_arguments' || code === 'not_found') return { ...base, class: 'argument', action: 'fix-arguments' };
  if (code === 'denied') return { ...base, class: 'tool', action: 'stop' };
  if (!fault && code !== 'failed') return { ...base, class: 'business', action: 'stop' };
  const isPassing = code === 'unavailable' || code === 'timeout';
  return { ...base, class: 'tool', action: isPassing && repeatable ? 'retry' : 'another-path' };
}

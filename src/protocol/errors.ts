import {
  INTERNAL_ERROR,
  INVALID_PARAMS,
  INVALID_REQUEST,
  invalidParams,
  METHOD_NOT_FOUND,
  overLimit,
  PARSE_ERROR,
  RpcError,
} from '../jsonrpc/errors.ts';
import { quote } from '../jsonrpc/text.ts';

export { overLimit };

export const RESOURCE_NOT_FOUND = -32002;
export const HEADER_MISMATCH = -32020;
export const MISSING_CAPABILITY = -32021;
export const UNSUPPORTED_REVISION = -32022;
/** Ours, outside the reserved range: the request was turned away before it ran, and may be sent again. */
export const BUSY = -31001;

/** The JSON-RPC error codes that the engine sends or acts on. */
export const ErrorCode = {
  ParseError: PARSE_ERROR,
  InvalidRequest: INVALID_REQUEST,
  MethodNotFound: METHOD_NOT_FOUND,
  InvalidParams: INVALID_PARAMS,
  InternalError: INTERNAL_ERROR,
  ResourceNotFound: RESOURCE_NOT_FOUND,
  HeaderMismatch: HEADER_MISMATCH,
  MissingCapability: MISSING_CAPABILITY,
  UnsupportedRevision: UNSUPPORTED_REVISION,
  Busy: BUSY,
} as const;

/** What went wrong, in the terms that a caller acts on. */
export type ErrorKind =
  'not-negotiated' | 'protocol' | 'connection' | 'timeout' | 'cancelled' | 'limit' | 'auth' | 'policy';

/** What became of the request. Only `not-sent` proves that it did not run. */
export type Outcome = 'not-sent' | 'answered' | 'unknown';

/** The fields that an {@link McpError} carries, each where its kind has one. */
export interface ErrorDetails {
  method?: string;
  /** `not-negotiated`: the missing capability, as a dotted path. */
  capability?: string;
  revision?: string;
  /** `protocol`: the peer's JSON-RPC error. */
  code?: number;
  data?: unknown;
  /** The HTTP status. */
  status?: number;
  /** `connection`: how a child process ended, and the last that it wrote to stderr. */
  exitCode?: number;
  stderr?: string;
  /** `timeout`, `limit`: the option that sets the limit, and its value. */
  option?: string;
  limit?: number;
  /** `auth`: which of the three it is. The message gives the next step. */
  reason?: 'not-signed-in' | 'expired' | 'insufficient-scope';
  /** `policy`: the rule that refused the call. */
  rule?: string;
  /** The peer turned the request away before running it, so sending it again is safe. */
  retryable?: boolean;
  cause?: unknown;
}

export interface McpError extends ErrorDetails {}

/** Every failure of a request. Branch on `kind` and `outcome`; use {@link isMcpError} rather than `instanceof`. */
// biome-ignore lint/suspicious/noUnsafeDeclarationMerging: the merged fields are all optional
export class McpError extends Error {
  override readonly name = 'McpError';
  readonly kind: ErrorKind;
  readonly outcome: Outcome;

  constructor(kind: ErrorKind, outcome: Outcome, message: string, details?: ErrorDetails) {
    super(message);
    Object.assign(this, details);
    this.kind = kind;
    this.outcome = outcome;
  }
}

/** Whether a value is an {@link McpError}, from this copy of the engine or another. */
export function isMcpError(value: unknown): value is McpError {
  return (value as Error | null | undefined)?.name === 'McpError' && typeof (value as McpError).kind === 'string';
}

/** The same failure as it applies to one request. */
export function withOutcome(error: McpError, outcome: Outcome, method?: string): McpError {
  return new McpError(error.kind, outcome, error.message, { ...error, method });
}

export function limitError(what: string, option: string, limit: number, outcome: Outcome, method?: string): McpError {
  return new McpError('limit', outcome, overLimit(what, option, limit), { option, limit, method });
}

/** The error for a channel that has failed, or has ended under a request. */
export function connectionError(message: string, cause?: unknown): McpError {
  return new McpError('connection', 'unknown', message, cause === undefined ? undefined : { cause });
}

export function tooManyWatched(limit: number): Error {
  const option = 'maxWatchedResources';
  return invalidParams(overLimit('The number of watched resources', option, limit), { option });
}

export function resourceNotFound(uri: string): RpcError {
  return new RpcError(RESOURCE_NOT_FOUND, `Resource not found: ${quote(uri)}`, { uri });
}

/** A URI from a peer's params. Throws if it is none. */
export function checkedUri(uri: unknown): string {
  if (typeof uri !== 'string') throw invalidParams('A uri must be a string');
  return uri;
}

/** Whether two refusals are the same but for words with digits in them, such as ids and times. */
export function areAlike(first: McpError, second: McpError): boolean {
  const gist = ({ status, code, message }: McpError) =>
    `${status} ${code} ${message.slice(0, 1000).replace(/[\w-]+/g, (word) => (/\d/.test(word) ? '' : word))}`;
  return gist(first) === gist(second);
}

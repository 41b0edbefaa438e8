/** How much harm a call can do. A `high` one is refused while the audit cannot be written, even if it only reads. */
export type Risk = 'low' | 'medium' | 'high';

/** What the operator says of a tool. Only this grants anything: a server's annotations never do. */
export interface Marks {
  owner?: string;
  /** The default is `low` for a read-only tool, and `high` for any other. */
  risk?: Risk;
  /** The kind of data behind it. A tenant needs this among its `domains`. */
  domain?: string;
  /** It changes nothing, so it may be retried, replayed and failed over. */
  readOnly?: boolean;
  /** Running it twice does no more than running it once, so it may be retried. */
  idempotent?: boolean;
  /** Each call needs approval. */
  approval?: boolean;
  /** It is left out, as if the server did not have it. A server with this mark is not started. */
  disabled?: boolean;
  /** `false` leaves its arguments to the server, as for one that takes "5" where its schema asks for a number. */
  checkArguments?: boolean;
  /** What one call takes from a budget. The default is 1. */
  cost?: number;
  /** The names of fields to hide in its results, and in the audit, at any depth and in any letter case. */
  redact?: readonly string[];
  /** What follows when it cannot be reached, or answers `unavailable`: call the replacement, tell the caller to go another way, or to stop. */
  degradation?: 'failover' | 'suggest' | 'stop';
  /** The full name of a tool that takes the same arguments. */
  replacement?: string;
}

/** The marks of a single tool. */
export interface ToolMarks extends Marks {
  /** The name to list it under, in place of `<server>_<tool>`. */
  name?: string;
  /** The server lists it only at times, or to some callers, so its absence is no mistake. */
  optional?: boolean;
}

import { Call } from '../engine/call.ts';
import { Job } from '../engine/job.ts';
import type { Outgoing } from '../engine/outgoing.ts';
import { METHOD_NOT_FOUND } from '../jsonrpc/errors.ts';
import type { ErrorObject } from '../jsonrpc/messages.ts';
import { MISSING_CAPABILITY } from '../protocol/errors.ts';
import type { Terms } from '../protocol/gate.ts';

/** One request or notification from the server, as a client's callback sees it. */
export class ClientCall extends Call {
  /** The `context` option of the request that this belongs to, where that is certain. */
  readonly context: unknown;

  /** @internal */
  constructor(job: Job, context: unknown) {
    super(job);
    this.context = context;
  }
}

/** A client's record of one request or notification. */
export class ClientJob extends Job<Terms, ClientCall> {
  /** The request on whose response it came. */
  carrier: Outgoing | undefined;
  onRelease: (() => void) | undefined;

  override errorFor(exception: unknown): ErrorObject {
    const error = super.errorFor(exception);
    // To a server, what a client has not declared is a method that it lacks.
    return error.code === MISSING_CAPABILITY ? { ...error, code: METHOD_NOT_FOUND } : error;
  }
}

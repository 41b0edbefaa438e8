import { encodeError } from '../jsonrpc/codec.ts';
import type { ErrorObject, RequestId } from '../jsonrpc/messages.ts';
import type { Revision } from '../protocol/revisions.ts';
import type { Call } from './call.ts';
import type { Requests } from './requests.ts';

/** Where the answer to a request goes, with whatever leads up to it. On a pipe it is the pipe; on HTTP, one POST. */
export interface Reply {
  /** How many calls its peer has in flight. */
  readonly load: number;
  /** Takes requests to the peer, where it can be asked. */
  readonly requests: Requests | undefined;
  /** How much is written but not yet read. */
  backlog(): number;
  /** Writes a notification or request that belongs to the call. */
  send(text: string): void;
  /** Told when a call outlives its dispatch, and so can be cancelled. */
  hold(call: Call): void;
  /** Told when such a call is over, just after `answer`. */
  release(call: Call): void;
  /** Called once for each request. There is no text after a cancellation, and a code only for an error. */
  answer(text: string | undefined, errorCode?: number): void;
  /** Lets go of the connection while the call goes on, where the peer can resume it. */
  disconnect?(retryMs: number): void;
}

/** Answers with an error a request that never became a call. */
export function refuse(reply: Reply, id: RequestId | undefined, error: ErrorObject, revision?: Revision): void {
  reply.answer(encodeError(id ?? (revision?.omitsUnknownId === false ? null : undefined), error), error.code);
}

/** A reply for calls whose outcome goes elsewhere than to a peer. */
export const NO_REPLY: Reply = {
  load: 0,
  requests: undefined,
  backlog: () => 0,
  send() {},
  hold() {},
  release() {},
  answer() {},
};

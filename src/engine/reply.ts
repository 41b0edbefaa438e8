import { encodeError } from '../jsonrpc/codec.ts';
import type { ErrorObject, RequestId } from '../jsonrpc/messages.ts';
import type { McpError } from '../protocol/errors.ts';
import type { Terms } from '../protocol/gate.ts';
import type { Revision } from '../protocol/revisions.ts';
import type { Account } from './memory.ts';
import type { Requests } from './requests.ts';

/** A request of the peer's that is not answered yet, as a transport sees it. */
export interface HeldJob {
  readonly id: RequestId | undefined;
  readonly terms: Terms;
  readonly isSubscription: boolean;
  /** Whether it is a subscription that has been acknowledged. */
  readonly wasKeptOpen: boolean;
  readonly isOver: boolean;
  readonly abortReason: McpError | undefined;
  /** Ends it from outside its handler. Without `tellPeer`, nothing more is written for it. */
  abort(reason: McpError, tellPeer: boolean): void;
  /** Asks a subscription to finish. A call goes on. */
  windDown(): void;
}

/** Where the answer to a request goes, with whatever leads up to it. On a pipe it is the pipe; on HTTP, one POST. */
export interface Reply {
  /** How many calls its peer has in flight, subscriptions apart. */
  readonly load: number;
  /** Whose share of the memory budget its calls are charged to. */
  readonly account: Account;
  /** Takes requests to the peer, where it can be asked. */
  readonly requests: Requests | undefined;
  /** How much is written but not yet read. */
  backlog(): number;
  /** Writes a notification or request that belongs to the call. */
  send(text: string): void;
  /** Told when a job outlives its dispatch, and so can be cancelled. */
  hold(job: HeldJob): void;
  /** Told when such a job is over, just after `answer`. */
  release(job: HeldJob): void;
  /** Called once for each request. There is no text after a cancellation. `error` is what the text holds, if it is one. */
  answer(text: string | undefined, error?: ErrorObject): void;
  /** Calls back when the pipe or the endpoint closes, after which no request can follow. Returns how to call that off. */
  onClosed?(callback: () => void): () => void;
  /** Lets go of the connection while the call goes on, where the peer can resume it. */
  disconnect?(retryMs: number): void;
}

/** Answers with an error a request that never became a call. */
export function refuse(reply: Reply, id: RequestId | undefined, error: ErrorObject, revision?: Revision): void {
  reply.answer(encodeError(id ?? (revision?.omitsUnknownId === false ? null : undefined), error), error);
}

/** A reply for calls whose outcome goes elsewhere than to a peer. */
export const NO_REPLY: Reply = {
  load: 0,
  account: undefined,
  requests: undefined,
  backlog: () => 0,
  send() {},
  hold() {},
  release() {},
  answer() {},
};

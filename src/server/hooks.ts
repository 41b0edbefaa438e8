import type { MaybePromise } from '../engine/maybe.ts';
import type { Account } from '../engine/memory.ts';
import type { JsonObject } from '../jsonrpc/messages.ts';
import type { InputRequest, InputRequired } from '../protocol/types/index.ts';
import type { ServerCall, Settings } from './call.ts';
import type { Asking, ServerJob } from './job.ts';
import type { ServerTerms } from './terms.ts';

/** Where notifications for one peer are written. */
export interface Outlet {
  readonly account: Account;
  send(text: string): void;
  backlog(): number;
}

/** The changes that a handshake-era peer hears of, on a pipe or a GET stream. */
export interface SessionWatch {
  /** Starts or stops watching a resource. Returns whether that changed anything. */
  watchResource(uri: string, watched: boolean): boolean;
  readonly resourceCount: number;
  /** Tells the peer that one resource, or else all that it watches, may have changed. */
  catchUp(uri?: string): void;
  close(): void;
}

/**
 * What a feature can offer to the base and to other features. Nobody imports the feature that is behind a hook, so one
 * that is not installed is in no bundle.
 */
export interface Hooks {
  /** From prompts and resources: the settings of what a completion refers to. With `mustExist`, it throws if there is none. */
  completablePrompt?(name: unknown, call: ServerCall, mustExist: boolean): Settings | undefined;
  completableResource?(uri: unknown, call: ServerCall, mustExist: boolean): Settings | undefined;
  /** From resources: the settings of the entry that serves a URI to this caller. */
  resourceSettings?(uri: unknown, call: ServerCall): Settings | undefined;
  /** From questions. `open` reads the state that a request brings back, and `settle` deals with a need for input. */
  questions?: {
    begin(job: ServerJob): Asking;
    open(job: ServerJob<ServerCall>): MaybePromise<void>;
    settle(job: ServerJob<ServerCall>, need: InputRequired): MaybePromise<unknown>;
  };
  /** From awaited questions. `continue` gives the outcome of a request that brings answers for a call that waits. */
  awaiting?: {
    isContinuation(params: JsonObject | undefined): boolean;
    ask(job: ServerJob, question: InputRequest): Promise<JsonObject>;
    continue(job: ServerJob<ServerCall>): Promise<unknown> | undefined;
  };
  /** From subscriptions. */
  changes?: {
    listChanged(list: string): void;
    isHeard(list: string): boolean;
    watchSession(outlet: Outlet, terms: ServerTerms): SessionWatch;
    /** Counts a long-lived stream, and ends it when its caller's credentials do. Returns how to undo both, once. */
    admitStream(expiresAt: number | undefined, end: () => void): () => void;
  };
  /** From HTTP sessions and the old HTTP+SSE transport. The endpoint types them, since a server knows nothing of HTTP. */
  httpSessions?: unknown;
  oldSse?: unknown;
}

import type { MaybePromise } from '../engine/maybe.ts';
import type { ServerCall } from './call.ts';

/** How a tool, resource or prompt is served. None of it goes on the wire. Layers may add to this interface. */
export interface Settings<Context = unknown> {
  /** Whether this caller may see it. What is hidden is not listed, and is answered like what does not exist. */
  visible?(call: ServerCall<Context>): boolean;
  /** The scopes that a caller needs, all of them. They do not apply on a pipe that has no caller. */
  scopes?: readonly string[];
  /** For `mcp-keel/tasks`: runs a tool as a task for clients that can take one, or for those alone. */
  task?: boolean | 'required';
}

/** Suggests values for an argument: a list to filter by prefix, or a function that gives them ranked. */
export type Completer<Context = unknown> =
  | readonly string[]
  | ((
      value: string,
      otherArguments: Readonly<Record<string, string>>,
      call: ServerCall<Context>,
    ) => MaybePromise<readonly string[]>);

/** The settings of something that has arguments. */
export interface CompletableSettings<Context = unknown> extends Settings<Context> {
  complete?: Readonly<Record<string, Completer<Context>>>;
}

/** A registered tool, resource or prompt. */
export interface Registration {
  /** Takes it away and tells the clients. Calls in flight finish. */
  remove(): void;
}

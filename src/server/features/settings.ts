import type { MaybePromise } from '../../engine/maybe.ts';
import type { ServerCall, Settings } from '../call.ts';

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

// What the host tells its operator and its listeners.
import { messageOf, printable } from '../../../extend.ts';
import type { Caller, ListName } from '../../../index.ts';

/** Something that the operator should know. */
export interface HostEvent {
  readonly type: 'up' | 'down' | 'candidate' | 'collision' | 'audit' | 'reload' | 'review' | 'notice' | 'fault' | 'log';
  readonly server?: string | undefined;
  /** Safe to print. */
  readonly message: string;
}

/** A list has changed, or a resource that a caller watches has on that server. */
export type HostChange =
  | {
      readonly list: ListName;
      readonly uri?: undefined;
      /** Says whose list it is, where it is not everyone's. */
      readonly concerns?: ((caller: Caller | undefined) => boolean) | undefined;
    }
  | { readonly uri: string; readonly server: string; readonly caller: Caller | undefined };

interface Hooks {
  onEvent?(event: HostEvent): void;
  onError?(error: unknown): void;
}

const MAX_REMEMBERED = 10_000;

export class Events {
  readonly listeners = new Set<(change: HostChange) => void>();
  readonly #hooks: Hooks;
  readonly #told = new Set<string>();

  constructor(hooks: Hooks) {
    this.#hooks = hooks;
  }

  tell(type: HostEvent['type'], message: string, server?: string): void {
    const { onEvent = printEvent, onError = printError } = this.#hooks;
    const event = { type, server, message: asOneEntry(message) };
    guard(
      () => onEvent(event),
      (error) => guard(() => onError(error), printError),
    );
  }

  /** For what each caller's connection to a server would otherwise say again. */
  tellOnce(type: HostEvent['type'], message: string, server: string | undefined): void {
    if (this.#told.has(message)) return;
    if (this.#told.size >= MAX_REMEMBERED) this.#told.clear();
    this.#told.add(message);
    this.tell(type, message, server);
  }

  /** Passes on an exception that no caller can be given: as it is to `onError`, and in words as an event. */
  report(error: unknown, message: string, type: HostEvent['type'] = 'fault', server?: string): void {
    this.passOn(error);
    this.tell(type, message, server);
  }

  /** Like {@link report}, for trouble that the operator has been told of already. */
  passOn(error: unknown): void {
    const { onError } = this.#hooks;
    if (onError) guard(() => onError(error), printError);
  }

  /** Like {@link report}, for `what` such as "The policy hook". */
  failed(what: string, error: unknown): void {
    this.report(error, `${what} failed: ${messageOf(error)}`);
  }

  announce(change: HostChange): void {
    for (const listener of this.listeners) {
      guard(
        () => listener(change),
        (error) => this.failed('A listener of the host', error),
      );
    }
  }
}

/** A message may quote a server, whose lines must not pass for ours. */
function asOneEntry(message: string): string {
  return printable(message).replace(/\n {0,2}/g, '\n  ');
}

function printEvent({ type, message }: HostEvent): void {
  if (type !== 'up' && type !== 'log') console.error(`mcp-keel: ${message}`);
}

function printError(error: unknown): void {
  console.error(`mcp-keel: ${asOneEntry(`A listener of the host failed: ${messageOf(error)}`)}`);
}

/** Runs a callback of the user's, whose failure, now or later, must disturb nothing. */
async function guard(callback: () => unknown, onFailure: (error: unknown) => void): Promise<void> {
  try {
    await callback();
  } catch (error) {
    onFailure(error);
  }
}

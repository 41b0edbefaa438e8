import type { Environment } from '../../engine/environment.ts';
import { type MaybePromise, noop } from '../../engine/maybe.ts';
import { stringifyExact } from '../../jsonrpc/exact-number.ts';
import { type BaseServer, dispatcherOf } from '../base-server.ts';
import type { SharedState } from '../shared.ts';

/** The version of what replicas say to each other. A replica ignores other versions. */
const BUS_FORMAT = 1;

/** The feature that lets replicas act as one server. Subscriptions and HTTP sessions install it themselves. */
export function replicas<Context>(server: BaseServer<Context>): Replicas {
  return new Replicas(dispatcherOf(server).env);
}

/** What the replicas of a server share, and the way to the others. */
export class Replicas {
  readonly #env: Environment;
  readonly #listeners = new Map<string, Set<(payload: never) => void>>();
  readonly #gapListeners: (() => void)[] = [];
  #shared: SharedState = {};
  #leaveBus = noop;

  /** @internal */
  constructor(env: Environment) {
    this.#env = env;
  }

  get shared(): SharedState {
    return this.#shared;
  }

  /** Puts what replicas must share somewhere that all of them reach. Call it before serving. */
  share(state: SharedState): void {
    this.#leaveBus();
    this.#shared = state;
    const hear = (text: string): void => {
      const [format, kind, payload] = this.#env.parse<[number, string, never]>(text);
      if (format === BUS_FORMAT) for (const listener of this.#listeners.get(kind) ?? []) listener(payload);
    };
    const onGap = (): void => {
      for (const listener of this.#gapListeners) listener();
    };
    this.#leaveBus = state.bus?.subscribe((text) => this.#env.guard(hear, text), onGap) ?? noop;
  }

  /** Says something to the other replicas, if there are any. `payload` is JSON. It rejects if the bus does. */
  tell(kind: string, payload: unknown): MaybePromise<void> {
    return this.#shared.bus?.publish(stringifyExact([BUS_FORMAT, kind, payload]));
  }

  /** Like {@link tell}, where nobody waits. A failure goes to `onError`. */
  announce(kind: string, payload: unknown): void {
    if (this.#shared.bus) this.#env.guard(() => this.tell(kind, payload), undefined);
  }

  /** Hears what other replicas say under one kind. Returns a function that stops it. */
  hear<Payload>(kind: string, listener: (payload: Payload) => void): () => void {
    const listeners = this.#listeners.get(kind) ?? new Set();
    this.#listeners.set(kind, listeners.add(listener));
    return () => listeners.delete(listener);
  }

  /** Calls back whenever something that was said may have been missed. */
  onGap(listener: () => void): void {
    this.#gapListeners.push(listener);
  }
}

import type { Environment } from '../../../engine/environment.ts';
import { noop } from '../../../engine/maybe.ts';
import { randomHex } from '../../../engine/runtime.ts';
import type { Replicas } from '../replicas.ts';
import type { Continuation, Listener, WaitingCall } from './waiting-call.ts';

// What replicas say to each other. A `route` names one request on the replica that the client has reached.
const CONTINUE = 'continue';
const CANCEL = 'cancel-continued';
const OUTPUT = 'continued';

/** The replica that has a call says so at once, and then this often for as long as the call runs. */
const PULSE_INTERVAL = 2000;
const FIRST_WORD_WAIT = 5000;
const SILENCE_WAIT = 10_000;

/** The calls that wait for answers on this replica, and the way to those on the others. */
export class WaitingCalls {
  readonly #env: Environment;
  readonly #replicas: Replicas;
  readonly #calls = new Map<string, WaitingCall>();
  /** By route: our requests whose call is elsewhere, and how to cancel our calls whose request is elsewhere. */
  readonly #listeners = new Map<string, (text: string | null, isLast: boolean) => void>();
  readonly #cancellers = new Map<string, () => void>();

  constructor(env: Environment, replicas: Replicas) {
    this.#env = env;
    this.#replicas = replicas;
    replicas.hear(CONTINUE, ([name, continuation, route]: [string, Continuation, string]) =>
      this.#serve(name, continuation, route),
    );
    replicas.hear(CANCEL, (route: string) => this.#cancellers.get(route)?.());
    replicas.hear(OUTPUT, ([route, text, isLast]: [string, string | null, boolean]) =>
      this.#listeners.get(route)?.(text, isLast),
    );
  }

  add(name: string, call: WaitingCall): void {
    this.#calls.set(name, call);
  }

  delete(name: string): void {
    this.#calls.delete(name);
  }

  /** Leads a request to its call. `onLost` is for a call that is not heard from. Returns how to cancel. */
  continue(
    name: string,
    continuation: Continuation,
    listener: Listener,
    onLost: (mayHaveRun: boolean) => void,
  ): () => void {
    const local = this.#calls.get(name);
    if (local) return local.continue(continuation, listener);
    if (!this.#replicas.shared.bus) {
      onLost(false);
      return noop;
    }
    const { deadlines, runtime } = this.#env;
    const route = randomHex(runtime, 16, 'Awaiting an answer');
    let cancelWait = noop;
    const stop = (): void => {
      cancelWait();
      this.#listeners.delete(route);
    };
    const waitFor = (ms: number): void => {
      cancelWait();
      cancelWait = deadlines.after(ms, () => {
        stop();
        // Silence proves nothing: a slow bus may yet deliver the answer.
        onLost(true);
      });
    };
    this.#listeners.set(route, (text, isLast) => {
      if (isLast) stop();
      else waitFor(SILENCE_WAIT);
      if (text !== null) listener(text, isLast);
    });
    waitFor(FIRST_WORD_WAIT);
    this.#replicas.announce(CONTINUE, [name, continuation, route]);
    return () => {
      stop();
      this.#replicas.announce(CANCEL, route);
    };
  }

  #serve(name: string, continuation: Continuation, route: string): void {
    const call = this.#calls.get(name);
    if (!call) return;
    let cancelPulse = noop;
    let isOver = false;
    const pulse = (): void => {
      this.#replicas.announce(OUTPUT, [route, null, false]);
      cancelPulse = this.#env.deadlines.after(PULSE_INTERVAL, pulse);
    };
    pulse();
    const cancel = call.continue(continuation, (text, isLast) => {
      this.#replicas.announce(OUTPUT, [route, text, isLast]);
      if (!isLast) return;
      isOver = true;
      cancelPulse();
      this.#cancellers.delete(route);
    });
    if (!isOver) this.#cancellers.set(route, cancel);
  }
}

import type { InputRequest, JsonObject, MaybePromise } from '../../../core.ts';
import { noop, onAbort, timerDelay } from '../../../extend.ts';
import type { RequestOptions } from '../wire/messages.ts';
import type { ServedCall } from './served-call.ts';

const MAX_WAITING = 32;
const CARRYING_METHODS = ['tools/call', 'prompts/get', 'resources/read'];

/** Settles as `answer` does, unless the signal or the timeout of a request comes first. */
export function withinOptions<T>(answer: Promise<T>, options: RequestOptions, timedOut: () => Error): Promise<T> {
  const { signal, timeout = options.maxTotalTimeout } = options;
  if (!signal && timeout === undefined) return answer;
  return new Promise((resolve, reject) => {
    const timer = timeout === undefined ? undefined : setTimeout(() => reject(timedOut()), timerDelay(timeout)).unref();
    const stopWatching = signal ? onAbort(signal, () => reject(signal.reason)) : noop;
    answer.then(resolve, reject).finally(() => {
      clearTimeout(timer);
      stopWatching();
    });
  });
}

/** Questions asked outside any call, of a client without a handshake. They go out with its next call, before that runs. */
export class UnaskedQuestions {
  /** The server's `oninitialized`, which may be waiting for an answer in order to finish setting up. */
  opening: Promise<unknown> | undefined;
  #waiting: ((carrier: ServedCall | Error) => Promise<unknown>)[] = [];
  #carrier: ServedCall | undefined;

  ask(question: InputRequest): Promise<JsonObject> {
    if (this.#carrier) return this.#carrier.call.askNow(question);
    return new Promise((resolve, reject) => {
      if (this.#waiting.length >= MAX_WAITING)
        throw new Error(`${MAX_WAITING} questions wait for the client's next call`);
      this.#waiting.push((carrier) =>
        (carrier instanceof Error ? Promise.reject(carrier) : carrier.call.askNow(question)).then(resolve, reject),
      );
    });
  }

  /** Asks what is waiting, if this call can carry questions. */
  askWith(served: ServedCall): MaybePromise<void> {
    if (this.#waiting.length === 0 || !CARRYING_METHODS.includes(served.call.method)) return;
    this.#carrier = served;
    return Promise.all([...this.#waiting.splice(0).map((ask) => ask(served)), this.opening]).then(() => {
      this.#carrier = undefined;
    });
  }

  end(reason: Error): void {
    for (const ask of this.#waiting.splice(0)) ask(reason);
  }
}

import type { Environment } from '../../../engine/environment.ts';
import { cancelledByPeer } from '../../../engine/job.ts';
import { noop } from '../../../engine/maybe.ts';
import { Charge } from '../../../engine/memory.ts';
import { NO_REPLY, type Reply } from '../../../engine/reply.ts';
import { encodeError, encodeResult } from '../../../jsonrpc/codec.ts';
import { INTERNAL_ERROR, INVALID_PARAMS } from '../../../jsonrpc/errors.ts';
import { isObject, type JsonObject, type RequestId } from '../../../jsonrpc/messages.ts';
import { connectionError, overLimit } from '../../../protocol/errors.ts';
import { answerFault } from '../../../protocol/questions.ts';
import type { InputRequest } from '../../../protocol/types/index.ts';
import type { ServerJob } from '../../job.ts';
import type { ResultWriter } from '../../result-writer.ts';
import { fingerprint } from './fingerprint.ts';
import { malformed } from './round.ts';
import { bindingOf } from './sealer.ts';

/** What a request that brings answers says to the call that waits for them. Plain JSON, as it may cross the bus. */
export interface Continuation {
  readonly round: number;
  /** The fingerprint of its caller, method and params, which must be those of the first request. */
  readonly binding: string;
  readonly answers: unknown;
}

/** Takes what a waiting call writes for the request that is carrying it on. The last text is its answer. */
export type Listener = (text: string, isLast: boolean) => void;

interface Open {
  readonly question: InputRequest;
  resolve(answer: JsonObject): void;
  reject(error: unknown): void;
}

/** The fingerprint of what ties the requests of one call together. */
export function bindingPrint(job: ServerJob, key: number): string {
  return fingerprint({ method: bindingOf(job), params: { tenant: job.terms.peer.caller?.tenant } }, key);
}

/**
 * A call without a handshake whose handler is waiting for answers. Its first request was answered with the questions.
 * Each request that brings answers carries it on, until the next questions or its result.
 */
export class WaitingCall {
  readonly #job: ServerJob;
  readonly #env: Environment;
  readonly #results: ResultWriter;
  readonly #stateOf: (round: number) => string;
  readonly #binding: string;
  readonly #forget: () => void;
  readonly #open = new Map<string, Open>();
  /** The keys of the questions that the client has been sent. */
  #shown: string[] = [];
  #lastKey = 0;
  #round = 0;
  #listener: Listener | undefined;
  /** An answer that came while no request was there to take it. */
  #outcome: { readonly text: string; readonly charge: Charge } | undefined;
  #cancelExpiry = noop;
  #stopWatching = noop;

  /** `stateOf` gives the `requestState` of a round, and `bindingKey` is the key of the binding's fingerprint. */
  constructor(
    job: ServerJob,
    results: ResultWriter,
    stateOf: (round: number) => string,
    bindingKey: number,
    forget: () => void,
  ) {
    this.#job = job;
    this.#env = job.env;
    this.#results = results;
    this.#stateOf = stateOf;
    this.#binding = bindingPrint(job, bindingKey);
    this.#forget = forget;
  }

  /** Questions that are asked in one tick go out together. */
  ask(question: InputRequest): Promise<JsonObject> {
    return new Promise((resolve, reject) => {
      this.#open.set(`q${++this.#lastKey}`, { question, resolve, reject });
      this.#sendSoon();
    });
  }

  /** Takes the answers that a request brings. Returns how that request cancels the call. */
  continue({ round, binding, answers }: Continuation, listener: Listener): () => void {
    if (round !== this.#round || binding !== this.#binding || this.#listener) {
      const message = 'requestState has been used already, or belongs to another caller or request';
      listener(encodeError(0, { code: INVALID_PARAMS, message }), true);
      return noop;
    }
    this.#cancelExpiry();
    if (this.#outcome) {
      listener(this.#outcome.text, true);
      this.#end();
      return noop;
    }
    this.#listener = listener;
    for (const key of this.#shown)
      this.#take(key, isObject(answers) && Object.hasOwn(answers, key) ? answers[key] : undefined);
    // A question without an answer is asked again, with any that the handler adds meanwhile.
    this.#sendSoon();
    return () => this.#listener === listener && this.#job.abort(cancelledByPeer(), false);
  }

  #take(key: string, answer: unknown): void {
    const open = this.#open.get(key);
    if (!open || answer == null) return;
    this.#open.delete(key);
    try {
      const fault = answerFault(open.question.method, answer);
      if (fault) throw malformed(key, fault);
      this.#job.keep(JSON.stringify(answer));
      open.resolve(answer as JsonObject);
    } catch (error) {
      open.reject(error);
    }
  }

  #sendSoon(): void {
    Promise.resolve().then(() => this.#env.guard(() => this.#send(), undefined));
  }

  #send(): void {
    const job = this.#job;
    const listener = this.#listener;
    const isFirst = this.#round === 0;
    if (job.isOver && isFirst) this.#end();
    if (job.isOver || this.#open.size === 0 || (!isFirst && !listener)) return;
    const asked = [...this.#open].slice(0, this.#env.limits.maxQuestionsPerRound);
    const inputRequests = Object.fromEntries(asked.map(([key, { question }]) => [key, question]));
    const need = { resultType: 'input_required', inputRequests, requestState: this.#stateOf(++this.#round) };
    const text = encodeResult(job.id as RequestId, this.#results.write(job, need));
    this.#shown = asked.map(([key]) => key);
    this.#listener = undefined;
    const { stateLifetime } = this.#env.limits;
    this.#cancelExpiry = this.#env.deadlines.after(stateLifetime, () =>
      this.#abandon(overLimit('The wait for an answer', 'stateLifetime', stateLifetime)),
    );
    if (listener) listener(text, true);
    else {
      const first = job.reply;
      job.moveTo(this.#reply(first), text);
      this.#stopWatching = first.onClosed?.(() => this.#abandon('The connection was closed')) ?? noop;
    }
  }

  /** Progress and logs are dropped while no request is there to carry them. */
  #reply({ account }: Reply): Reply {
    return {
      ...NO_REPLY,
      account,
      send: (text) => this.#listener?.(text, false),
      answer: (text) => {
        if (text === undefined || this.#listener) {
          const listener = this.#listener;
          this.#end();
          listener?.(text ?? encodeError(0, { code: INTERNAL_ERROR, message: 'The call was given up' }), true);
          return;
        }
        this.#outcome = { text, charge: new Charge(this.#env.memory, account, 'output') };
        this.#outcome.charge.set(text.length);
        this.#rejectOpen();
      },
    };
  }

  #abandon(why: string): void {
    this.#job.abort(connectionError(why), false);
    this.#end();
  }

  #end(): void {
    this.#listener = undefined;
    this.#outcome?.charge.set(0);
    this.#cancelExpiry();
    this.#stopWatching();
    this.#forget();
    this.#rejectOpen();
  }

  /** A handler that has finished waits for nothing, and one that is aborted must stop waiting. */
  #rejectOpen(): void {
    const reason = this.#job.abortReason;
    if (reason) for (const { reject } of this.#open.values()) reject(reason);
    this.#open.clear();
  }
}

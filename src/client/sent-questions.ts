import type { Outgoing } from '../engine/outgoing.ts';
import { refuse } from '../engine/reply.ts';
import type { Requests } from '../engine/requests.ts';
import { INVALID_REQUEST } from '../jsonrpc/errors.ts';
import { isMcpError } from '../protocol/errors.ts';
import { LIST_ROOTS } from '../protocol/methods.ts';
import { Allowance } from './allowance.ts';
import type { ClientJob } from './call.ts';
import type { ClientDispatcher } from './dispatcher.ts';

/** Holds the questions that a handshake-era server sends as requests to the allowances of the calls that they are for. */
export class SentQuestions {
  readonly #dispatcher: ClientDispatcher;
  readonly #requests: Requests;
  readonly #allowances = new WeakMap<Outgoing, Allowance>();
  /** Questions that come while no call is in flight go on with the last allowance. Only the client's next call renews it. */
  #lastAllowance: Allowance | undefined;

  constructor(dispatcher: ClientDispatcher, requests: Requests) {
    this.#dispatcher = dispatcher;
    this.#requests = requests;
  }

  noteCall(method: string): void {
    if (this.#lastAllowance && this.#dispatcher.methods.get(method)?.asksInput) this.#lastAllowance = undefined;
  }

  /** A request for roots is not counted against a call's budget, since servers send it at any time. */
  isCharged({ id, method }: ClientJob): boolean {
    return id !== undefined && method !== LIST_ROOTS && this.#dispatcher.methods.get(method)?.question === true;
  }

  /** A pipe does not say which call a question is for, so it is charged to any that can afford it. */
  serve(job: ClientJob): void {
    const { methods } = this.#dispatcher;
    const mayAsk = ({ method, isSubscription }: Outgoing) =>
      !isSubscription && (methods.get(method)?.asksInput ?? true);
    const waiting = job.carrier ? [job.carrier] : this.#requests.all().filter(mayAsk);
    let refusal: unknown;
    for (const request of waiting.length > 0 ? waiting : [undefined]) {
      const allowance = this.#allowanceOf(request);
      try {
        if (allowance.unanswered === 0) allowance.startRound();
        allowance.charge(job);
      } catch (exception) {
        refusal = exception;
        continue;
      }
      this.#ask(job, allowance, waiting);
      return;
    }
    if (!isMcpError(refusal)) refuse(job.reply, job.id, job.errorFor(refusal));
    else {
      refuse(job.reply, job.id, { code: INVALID_REQUEST, message: refusal.message });
      for (const request of waiting) request.cancel(refusal);
    }
  }

  /** The calls that may be waiting for the answer do not time out meanwhile. */
  #ask(job: ClientJob, allowance: Allowance, waiting: Outgoing[]): void {
    allowance.unanswered++;
    const resumes = waiting.map((request) => request.pause());
    const onRelease = (): void => {
      allowance.unanswered--;
      for (const resume of resumes) resume();
    };
    this.#dispatcher.dispatch(job);
    if (job.isHeld) job.onRelease = onRelease;
    // Questions that came together are one round, even if each is answered on the spot.
    else Promise.resolve().then(onRelease);
  }

  #allowanceOf(request: Outgoing | undefined): Allowance {
    const allowance =
      (request ? this.#allowances.get(request) : this.#lastAllowance) ?? new Allowance(this.#dispatcher.env.limits);
    if (request) this.#allowances.set(request, allowance);
    this.#lastAllowance = allowance;
    return allowance;
  }
}

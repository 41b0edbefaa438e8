import type { Outgoing } from '../engine/outgoing.ts';
import { refuse } from '../engine/reply.ts';
import type { Requests } from '../engine/requests.ts';
import { INVALID_REQUEST } from '../jsonrpc/errors.ts';
import { isMcpError } from '../protocol/errors.ts';
import { LIST_ROOTS, LISTEN } from '../protocol/methods.ts';
import { Budget } from './budget.ts';
import type { ClientCall, ClientDispatcher } from './dispatcher.ts';

/** Holds the questions that a handshake-era server sends as requests to the budgets of the calls that they are for. */
export class SentQuestions {
  readonly #dispatcher: ClientDispatcher;
  readonly #requests: Requests;
  readonly #budgets = new WeakMap<Outgoing, Budget>();
  /** Questions that come while no call is in flight go on with the last budget. Only the client's next call renews it. */
  #lastBudget: Budget | undefined;

  constructor(dispatcher: ClientDispatcher, requests: Requests) {
    this.#dispatcher = dispatcher;
    this.#requests = requests;
  }

  noteCall(method: string): void {
    if (this.#lastBudget && this.#dispatcher.methods.get(method)?.asksInput) this.#lastBudget = undefined;
  }

  /** Roots cost nothing, and servers ask for them whenever they like. */
  isCharged({ id, method }: ClientCall): boolean {
    return id !== undefined && method !== LIST_ROOTS && this.#dispatcher.methods.get(method)?.question === true;
  }

  /** A pipe does not say which call a question is for, so it is charged to any that can afford it. */
  serve(call: ClientCall): void {
    const { methods } = this.#dispatcher;
    const mayAsk = ({ method }: Outgoing) => method !== LISTEN && (methods.get(method)?.asksInput ?? true);
    const waiting = call.origin ? [call.origin] : this.#requests.all().filter(mayAsk);
    let refusal: unknown;
    for (const request of waiting.length > 0 ? waiting : [undefined]) {
      const budget = this.#budgetOf(request);
      try {
        if (budget.unanswered === 0) budget.startRound();
        budget.charge(call);
      } catch (exception) {
        refusal = exception;
        continue;
      }
      this.#ask(call, budget, waiting);
      return;
    }
    if (!isMcpError(refusal)) refuse(call.reply, call.id, call.errorFor(refusal));
    else {
      refuse(call.reply, call.id, { code: INVALID_REQUEST, message: refusal.message });
      for (const request of waiting) request.cancel(refusal);
    }
  }

  /** The calls that may be waiting for the answer do not time out meanwhile. */
  #ask(call: ClientCall, budget: Budget, waiting: Outgoing[]): void {
    budget.unanswered++;
    const resumes = waiting.map((request) => request.pause());
    const onRelease = (): void => {
      budget.unanswered--;
      for (const resume of resumes) resume();
    };
    this.#dispatcher.dispatch(call);
    if (call.phase === 'held') call.onRelease = onRelease;
    // Questions that came together are one round, even if each is answered on the spot.
    else Promise.resolve().then(onRelease);
  }

  #budgetOf(request: Outgoing | undefined): Budget {
    const budget = (request ? this.#budgets.get(request) : this.#lastBudget) ?? new Budget(this.#dispatcher.env.limits);
    if (request) this.#budgets.set(request, budget);
    this.#lastBudget = budget;
    return budget;
  }
}

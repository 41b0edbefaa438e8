import type { Limits } from '../engine/limits.ts';
import { invalidParams } from '../jsonrpc/errors.ts';
import { limitError, type McpError } from '../protocol/errors.ts';
import { SAMPLE } from '../protocol/methods.ts';
import type { InputRequest } from '../protocol/types/index.ts';

/** What a server may still ask of the client during one call. Each method throws a `limit` error once it is spent. */
export class Allowance {
  readonly #limits: Limits;
  #rounds = 0;
  #questions = 0;
  #tokens = 0;
  #spent: McpError | undefined;
  /** Questions that a handshake-era server has sent, and that are not answered yet. */
  unanswered = 0;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  startRound(): void {
    this.#questions = 0;
    this.#spend('The number of input rounds', ++this.#rounds, 'maxInputRounds');
  }

  charge({ method, params }: InputRequest): void {
    this.#spend('The number of questions in one round', ++this.#questions, 'maxQuestionsPerRound');
    if (method !== SAMPLE) return;
    const tokens = params?.maxTokens;
    if (typeof tokens !== 'number' || !(tokens >= 1)) throw invalidParams('maxTokens must be 1 or more');
    this.#spend('The sum of maxTokens', this.#tokens + tokens, 'maxSamplingTokens');
    this.#tokens += tokens;
  }

  #spend(what: string, amount: number, option: keyof Limits): void {
    if (amount > this.#limits[option]) this.#spent ??= limitError(what, option, this.#limits[option], 'unknown');
    if (this.#spent) throw this.#spent;
  }
}

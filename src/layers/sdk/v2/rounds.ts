// For a client with a handshake, the server sends the questions of an `input_required` result as requests itself.
import type { InputRequired, JsonObject, MaybePromise } from '../../../core.ts';
import { messageOf } from '../../../extend.ts';
import type { ServedCall } from '../bridge/served-call.ts';
import { limitOf } from '../limit.ts';
import type { ProtocolServer, RunOnce } from '../protocol-server.ts';
import type { ServerContext } from './context.ts';

export interface InputRequiredOptions {
  /** How often a handler may run again. The default is 8. */
  maxRounds?: number;
  /** How long each question may wait for its answer. The default is ten minutes. */
  roundTimeoutMs?: number;
  /** With `false`, a call that needs input fails for such a client. */
  legacyShim?: boolean;
}

const DEFAULT_MAX_ROUNDS = 8;
const DEFAULT_ROUND_TIMEOUT = 600_000;

function needsInput(result: unknown): result is InputRequired {
  return (result as InputRequired | undefined)?.resultType === 'input_required';
}

/** The rounds of questions of one server, within its option `inputRequired`. */
export class Rounds {
  readonly #server: ProtocolServer<ServerContext>;
  readonly #maxRounds: number;
  readonly #timeout: number;
  readonly #isOff: boolean;

  constructor(server: ProtocolServer<ServerContext>, options: InputRequiredOptions = {}) {
    this.#server = server;
    this.#maxRounds = limitOf('inputRequired.maxRounds', options.maxRounds, DEFAULT_MAX_ROUNDS);
    this.#timeout = limitOf('inputRequired.roundTimeoutMs', options.roundTimeoutMs, DEFAULT_ROUND_TIMEOUT);
    this.#isOff = options.legacyShim === false;
  }

  /** Gives a handler's last result, from its first. */
  settle(first: unknown, once: RunOnce, served: ServedCall): MaybePromise<unknown> {
    if (served.standsAlone || !needsInput(first)) return first;
    if (!this.#isOff) return this.#askUntilDone(first, once, served);
    throw new Error(`${served.call.method} needs input, which this client cannot give (inputRequired.legacyShim)`);
  }

  async #askUntilDone(first: InputRequired, once: RunOnce, served: ServedCall): Promise<unknown> {
    const { call } = served;
    const fail = (text: string): JsonObject => {
      if (call.method !== 'tools/call') throw new Error(text);
      return { content: [{ type: 'text', text }], isError: true };
    };
    let result: unknown = first;
    for (let round = 0; needsInput(result); round++) {
      if (round >= this.#maxRounds)
        return fail(`${call.method} still needs input after ${round} rounds (inputRequired.maxRounds)`);
      try {
        call.resume(result, await this.#answersTo(result, served));
      } catch (error) {
        return fail(`${call.method} did not get the input that it needs: ${messageOf(error)}`);
      }
      served.signal.throwIfAborted();
      result = await once(call.params);
    }
    return result;
  }

  async #answersTo({ inputRequests = {} }: InputRequired, served: ServedCall): Promise<JsonObject> {
    const answers = Object.entries(inputRequests).map(async ([key, question]) => [
      key,
      await this.#server.ask(question, undefined, { timeout: this.#timeout }, served),
    ]);
    return Object.fromEntries(await Promise.all(answers));
  }
}

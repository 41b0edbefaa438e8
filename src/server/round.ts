import { isThenable } from '../engine/maybe.ts';
import { invalidParams } from '../jsonrpc/errors.ts';
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { quote } from '../jsonrpc/text.ts';
import { type CompiledSchema, compileSchema, describeIssues } from '../protocol/compile.ts';
import { ELICIT } from '../protocol/methods.ts';
import { answerFault, formFields, gateQuestion, isFormField } from '../protocol/questions.ts';
import type { Schema } from '../protocol/schema.ts';
import type { ElicitFormParams, InputRequest, InputRequired } from '../protocol/types/index.ts';
import type { ServerCall } from './call.ts';
import type { Carried } from './sealer.ts';

/** A symbol key survives middleware that spreads the result, and never reaches the wire. */
const CARRIED = /* @__PURE__ */ Symbol('carried');

/** What a result of `needInput` has to hand on, if anything. */
export function carriedBy(need: InputRequired): Carried | undefined {
  return (need as { [CARRIED]?: Carried })[CARRIED];
}

/** One run of a handler that deals in input: the answers that it has, and the questions that it still has to ask. */
export class Round {
  /** How many rounds came before this one on this request. */
  count = 0;
  carried: Carried = { answers: {} };
  readonly #call: ServerCall;
  #questions: [string, InputRequest][] = [];
  /** Only the answers that were asked for are carried on, so a client cannot fill the state with others. */
  #taken: [string, unknown][] = [];
  /** With a handshake, the round that asks and the one that reads the answer can share the work. */
  #lastForm: { schema: Schema; form: CompiledSchema } | undefined;

  constructor(call: ServerCall) {
    this.#call = call;
  }

  next(carried: Carried = { answers: {} }): void {
    this.carried = carried;
    this.#questions = [];
    this.#taken = [];
  }

  ask(key: string, question: InputRequest): JsonObject | undefined {
    const answer = this.#answer(key, question.method);
    if (!answer) this.#open(key, question);
    return answer;
  }

  askForm(key: string, params: ElicitFormParams<Schema>): JsonObject | undefined {
    const schema = params.requestedSchema;
    const { validator } = this.#call.host.env;
    if (this.#lastForm?.schema !== schema) {
      this.#lastForm = { schema, form: compileSchema(schema, validator, () => `The form ${quote(key)}`) };
    }
    const { form } = this.#lastForm;
    const answer = this.#answer(key, ELICIT);
    if (!answer) {
      const asked = { ...params, requestedSchema: { type: 'object', properties: {}, ...form.json() } };
      for (const [name, field] of formFields(asked)) {
        if (isFormField(field)) continue;
        throw new TypeError(
          `The form's field ${quote(name)} needs the type string, number, integer or boolean, or an array of choices`,
        );
      }
      this.#open(key, { method: ELICIT, params: asked });
      return undefined;
    }
    if (answer.action !== 'accept') return { ...answer, content: undefined };
    const verdict = form.validate({ ...(answer.content as JsonObject | undefined) });
    if (isThenable(verdict)) throw new TypeError(`The form ${quote(key)} must validate synchronously`);
    if (verdict.issues) throw malformed(key, describeIssues(verdict.issues));
    return { ...answer, content: verdict.value };
  }

  need(state: unknown): InputRequired {
    if (this.#questions.length === 0 && state === undefined) {
      throw new TypeError('needInput() needs an open question, or state to come back with');
    }
    const answers = [...Object.entries(this.carried.answers), ...this.#taken];
    const carries = state !== undefined || answers.length > 0;
    return {
      resultType: 'input_required',
      inputRequests: this.#questions.length > 0 ? Object.fromEntries(this.#questions) : undefined,
      [CARRIED as symbol]: carries ? { answers: Object.fromEntries(answers), state } : undefined,
    };
  }

  #open(key: string, question: InputRequest): void {
    const refusal = gateQuestion(question, this.#call.terms);
    if (refusal) throw this.#call.refused(question.method, refusal);
    this.#questions.push([key, question]);
  }

  #answer(key: string, method: string): JsonObject | undefined {
    const fresh = this.#call.params.inputResponses ?? {};
    if (!isObject(fresh)) throw invalidParams('inputResponses must be an object');
    // What was sealed stands: a client cannot take back an answer that a handler has acted on.
    const answers = Object.hasOwn(this.carried.answers, key) ? this.carried.answers : fresh;
    const answer = Object.hasOwn(answers, key) ? answers[key] : undefined;
    if (answer == null) return undefined;
    const fault = answerFault(method, answer);
    if (fault) throw malformed(key, fault);
    this.#taken.push([key, answer]);
    return answer as JsonObject;
  }
}

function malformed(key: string, fault: string): Error {
  return invalidParams(`The answer to ${quote(key)} is malformed: ${fault}`);
}

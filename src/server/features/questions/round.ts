import { isThenable } from '../../../engine/maybe.ts';
import { Outgoing, type RequestOptions } from '../../../engine/outgoing.ts';
import { randomHex } from '../../../engine/runtime.ts';
import { invalidParams } from '../../../jsonrpc/errors.ts';
import { stringifyExact } from '../../../jsonrpc/exact-number.ts';
import { merge } from '../../../jsonrpc/merge.ts';
import { isObject, type JsonObject } from '../../../jsonrpc/messages.ts';
import { quote } from '../../../jsonrpc/text.ts';
import { type CompiledSchema, compileSchema, describeIssues } from '../../../protocol/compile.ts';
import { McpError } from '../../../protocol/errors.ts';
import { ELICIT, type Method, SAMPLE } from '../../../protocol/methods.ts';
import {
  answerFault,
  formFields,
  gateQuestion,
  isFormField,
  pairsToolUses,
  shapeQuestion,
} from '../../../protocol/questions.ts';
import type { Schema } from '../../../protocol/schema.ts';
import type {
  ElicitFormParams,
  ElicitUrlParams,
  InputRequest,
  InputRequired,
  SampleParams,
} from '../../../protocol/types/index.ts';
import type { Asking, ServerJob } from '../../job.ts';
import { CARRIED, type Carried, carriedBy } from './carried.ts';
import { fingerprint, hasFingerprint } from './fingerprint.ts';

/** One run of a handler that deals in questions: the answers that it has, and the questions that it still has to ask. */
export class Round implements Asking {
  readonly #job: ServerJob;
  #carried: Carried;
  #questions: [string, InputRequest][] = [];
  /** Only the answers that were asked for are carried on, so a client cannot fill the state with others. */
  #taken: [key: string, answer: unknown, question: InputRequest][] = [];
  /** With a handshake, the round that asks and the one that reads the answer can share the work. */
  #lastForm: { schema: Schema; form: CompiledSchema; json: JsonObject } | undefined;

  constructor(job: ServerJob) {
    this.#job = job;
    // With a handshake the engine itself asks, so it knows that nothing has been shown yet.
    this.#carried = { answers: {}, shown: job.terms.revision.handshake ? {} : undefined };
  }

  get state(): unknown {
    return this.#carried.state;
  }

  /** Starts the next run of the handler. */
  begin(carried: Carried = { answers: {} }): void {
    this.#carried = carried;
    this.#questions = [];
    this.#taken = [];
  }

  inherit(from: Asking): void {
    this.begin((from as Round).#carried);
  }

  resume(need: InputRequired, inputResponses: JsonObject): void {
    const job = this.#job;
    const { requestState } = need;
    job.params = merge(paramsAsSent(job), { _meta: job.params._meta, inputResponses, requestState });
    this.begin(carriedBy(need));
  }

  ask(key: string, question: InputRequest): JsonObject | undefined {
    const answer = this.#answerTo(key, question);
    if (answer) return answer;
    const refusal = gateQuestion(question, this.#job.terms);
    if (refusal) throw this.#job.refused(question.method, refusal);
    this.#questions.push([key, question]);
    return undefined;
  }

  elicitation(key: string, params: ElicitFormParams<Schema> | ElicitUrlParams): ReturnType<Asking['elicitation']> {
    if (params.mode === 'url') {
      if (!/^[a-z][a-z\d+.-]*:\S+$/i.test(params.url)) throw new TypeError('The url must be absolute, with no spaces');
      return { question: { method: ELICIT, params }, read: (answer) => answer };
    }
    const { form, json } = this.#formOf(key, params.requestedSchema);
    const read = (answer: JsonObject): JsonObject => {
      if (answer.action !== 'accept') return { ...answer, content: undefined };
      const verdict = form.validate({ ...(answer.content as JsonObject | undefined) });
      if (isThenable(verdict)) throw new TypeError(`The form ${quote(key)} must validate synchronously`);
      if (verdict.issues) throw malformed(key, describeIssues(verdict.issues));
      return { ...answer, content: verdict.value };
    };
    return { question: { method: ELICIT, params: { ...params, requestedSchema: json } }, read };
  }

  sampling(params: SampleParams): InputRequest {
    if (!pairsToolUses(params.messages)) {
      throw new TypeError('Each tool_use needs its tool_result in the next message, from the user, with nothing else');
    }
    return { method: SAMPLE, params };
  }

  need(state: unknown): InputRequired {
    const questions = this.#questions;
    if (questions.length === 0 && state === undefined) {
      throw new TypeError('needInput() needs an open question, or state to come back with');
    }
    const shown = questions.map(([key, question]): [string, unknown] => [key, fingerprint(question)]);
    const answers = this.#answersThatStand(shown);
    return {
      resultType: 'input_required',
      inputRequests: questions.length > 0 ? Object.fromEntries(questions) : undefined,
      [CARRIED as symbol]: { answers, shown: Object.fromEntries(shown), state },
    };
  }

  requireAllAsked(): void {
    const [key] = this.#questions[0] ?? [];
    if (key === undefined) return;
    this.#questions = [];
    throw new TypeError(
      `The handler noted the question ${quote(key)} and finished without it, so nobody was asked. ` +
        'A question gives undefined until it is answered, awaited or not: return call.needInput() then, or await call.elicitNow()',
    );
  }

  /** Throws at once for what cannot be sent. */
  request<Result>(method: string | Method<unknown, Result>, params: unknown, options: RequestOptions): Promise<Result> {
    const job = this.#job;
    const name = job.permit(method);
    const { revision } = job.terms;
    if (!revision.handshake) throw job.refused(name, { reason: 'a server sends no requests in this revision' });
    const { requests } = job.reply;
    if (!requests) throw job.refused(name, { reason: 'it needs a session, and a stream to the client' });
    if (job.isOver) throw new McpError('cancelled', 'not-sent', 'The call is over', { method: name });
    const given = params as JsonObject | undefined;
    const fitted = job.runner.methods.get(name)?.question ? fitQuestion(job, { method: name, params: given }) : given;
    const request = new Outgoing(requests, job.reply, revision, name, fitted, options);
    const answer = requests.start<Result>(request, stringifyExact(fitted));
    job.adopt(request);
    // On a synchronous pipe, the peer may have gone while it was being written.
    if (job.abortReason) job.cancelChildren(job.abortReason);
    return answer;
  }

  /** The answers to carry on: all but those whose question is asked again. Their fingerprints are added to `shown`. */
  #answersThatStand(shown: [string, unknown][]): JsonObject {
    const { answers: earlier, shown: shownEarlier = {} } = this.#carried;
    if (this.#taken.length === 0 && Object.keys(earlier).length === 0) return {};
    const answers = new Map(Object.entries(earlier));
    const prints = new Map(Object.entries(shownEarlier).filter(([key]) => answers.has(key)));
    for (const [key, answer, question] of this.#taken) {
      answers.set(key, answer);
      if (!prints.has(key)) prints.set(key, fingerprint(question));
    }
    for (const [key] of this.#questions) answers.delete(key);
    shown.push(...[...prints].filter(([key]) => answers.has(key)));
    return Object.fromEntries(answers);
  }

  #formOf(key: string, schema: Schema): { form: CompiledSchema; json: JsonObject } {
    if (this.#lastForm?.schema === schema) return this.#lastForm;
    const form = compileSchema(schema, this.#job.env.validator, () => `The form ${quote(key)}`);
    const json = { type: 'object', properties: {}, ...form.json() };
    for (const [name, field] of formFields({ requestedSchema: json })) {
      if (isFormField(field)) continue;
      throw new TypeError(
        `The form's field ${quote(name)} needs the type string, number, integer or boolean, or an array of choices`,
      );
    }
    this.#lastForm = { schema, form, json };
    return this.#lastForm;
  }

  /** An answer counts only for the question that was shown: "Pay 10 EUR?" accepted says nothing of "Pay 900 EUR?". */
  #answerTo(key: string, question: InputRequest): JsonObject | undefined {
    const { answers, shown } = this.#carried;
    const fresh = this.#job.params.inputResponses ?? {};
    if (!isObject(fresh)) throw invalidParams('inputResponses must be an object');
    // What was sealed stands: a client cannot take back an answer that a handler has acted on.
    const isSealed = Object.hasOwn(answers, key);
    const answer = isSealed ? answers[key] : Object.hasOwn(fresh, key) ? fresh[key] : undefined;
    if (answer == null) return undefined;
    const isKnown = shown !== undefined && (!isSealed || Object.hasOwn(shown, key));
    if (isKnown && !hasFingerprint(question, shown[key])) return undefined;
    const fault = answerFault(question.method, answer);
    if (fault) throw malformed(key, fault);
    this.#taken.push([key, answer, question]);
    return answer as JsonObject;
  }
}

/** The params of a question as this peer takes them. Throws if it cannot be asked. */
export function fitQuestion(job: ServerJob, question: InputRequest): JsonObject {
  const refusal = gateQuestion(question, job.terms);
  if (refusal) throw job.refused(question.method, refusal);
  return shapeQuestion(question, job.terms, () => randomHex(job.env.runtime, 16, 'Elicitation by URL'));
}

/** The params read afresh from the request's text, since handlers and middleware may have changed the parsed ones. */
export function paramsAsSent({ source, params, env }: ServerJob): JsonObject {
  const sent: unknown = source && env.parse(source).params;
  return isObject(sent) ? sent : params;
}

export function malformed(key: string, fault: string): Error {
  return invalidParams(`The answer to ${quote(key)} is malformed: ${fault}`);
}

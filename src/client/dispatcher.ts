import { jobOf } from '../engine/call.ts';
import { Dispatcher } from '../engine/dispatcher.ts';
import type { Environment } from '../engine/environment.ts';
import type { Incoming } from '../engine/job.ts';
import { andThen, type MaybePromise } from '../engine/maybe.ts';
import type { Reply } from '../engine/reply.ts';
import { invalidParams } from '../jsonrpc/errors.ts';
import { stringifyExact } from '../jsonrpc/exact-number.ts';
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { mergeCapabilities, notNegotiated, type Terms } from '../protocol/gate.ts';
import { ELICIT, LIST_ROOTS, LOG, SAMPLE } from '../protocol/methods.ts';
import { answerFault, formFields, gateQuestion } from '../protocol/questions.ts';
import { shapeBlock, shapeContents } from '../protocol/shape.ts';
import type { ClientCapabilities, ElicitResult, LogMessage, Root, SampleParams } from '../protocol/types/index.ts';
import { ClientCall, ClientJob } from './call.ts';
import type { ClientOptions } from './options.ts';

/** The client's side of dispatch: its callbacks as handlers, and the capabilities that follow from them. */
export class ClientDispatcher extends Dispatcher<ClientCall, ClientJob> {
  capabilities: ClientCapabilities;

  constructor(env: Environment, options: ClientOptions) {
    super(env, 'server');
    const { elicitForm, elicitUrl, sampleWithTools, sample = sampleWithTools, listRoots, onLog } = options;
    const declared: ClientCapabilities = {};
    this.handle('ping', () => ({}));
    if (onLog) this.handle(LOG, (params, call) => onLog(params as LogMessage, call));
    if (elicitForm || elicitUrl) {
      declared.elicitation = { ...(elicitForm && { form: {} }), ...(elicitUrl && { url: {} }) };
      this.#answer(ELICIT, (params, call) => {
        const isUrl = params.mode === 'url';
        const isSound = isUrl ? typeof params.url === 'string' : isObject(params.requestedSchema);
        if (!isSound || typeof params.message !== 'string') {
          throw invalidParams(`A question needs a message and a ${isUrl ? 'url' : 'requestedSchema'}`);
        }
        if (isUrl) return elicitUrl?.(params as never, call);
        return andThen(elicitForm?.(params as never, call), (answer) => withDefaults(answer, params));
      });
    }
    if (sample) {
      declared.sampling = sampleWithTools ? { tools: {} } : {};
      this.#answer(SAMPLE, (params, call) => {
        if (!Array.isArray(params.messages)) throw invalidParams('"messages" must be an array');
        return (sampleWithTools && params.tools ? sampleWithTools : sample)(params as SampleParams, call);
      });
    }
    if (listRoots) {
      declared.roots = { listChanged: true };
      this.#answer(LIST_ROOTS, (_, call) => andThen(listRoots(call), rootsResult));
    }
    this.capabilities = mergeCapabilities(options.capabilities ?? {}, declared);
  }

  createJob(message: Incoming, terms: Terms, reply: Reply, source: string, context: unknown): ClientJob {
    const job = new ClientJob(this, message, terms, reply, source);
    job.call = new ClientCall(job, context);
    return job;
  }

  protected encodeResult({ method, terms: { revision } }: ClientJob, value: unknown): string {
    let result = (value ?? {}) as JsonObject;
    if (method === LIST_ROOTS) result = shapeContents(result, revision, 'roots');
    if (method === SAMPLE && !revision.richInput) {
      const [block, ...more] = [result.content].flat() as JsonObject[];
      if (!block || more.length > 0)
        throw new TypeError(`In revision ${revision.id}, sampling gives one content block`);
      result = { ...result, content: shapeBlock(block, revision) };
    }
    return stringifyExact(result);
  }

  #answer(method: string, callback: (params: JsonObject, call: ClientCall) => MaybePromise<unknown>): void {
    this.handle(method, (params, call) => {
      const { terms } = jobOf(call);
      const refusal = gateQuestion(call, terms);
      if (refusal) throw invalidParams(notNegotiated(method, refusal, terms).message);
      return andThen(callback(params, call), (answer) => {
        const fault = answerFault(method, answer);
        if (fault) throw new TypeError(`The callback's answer to ${method} is malformed: ${fault}`);
        return answer;
      });
    });
  }
}

function rootsResult(roots: readonly Root[]): JsonObject {
  if (Array.isArray(roots) && roots.every((root) => /^file:\/\//.test(root?.uri))) return { roots };
  throw new TypeError('listRoots must give a list of roots, each with a uri that starts with file://');
}

function withDefaults(answer: ElicitResult | undefined, params: JsonObject): unknown {
  if (answer?.action !== 'accept') return answer;
  const defaults = formFields(params).map(([name, field]) => [name, field.default]);
  const entries = [...defaults, ...Object.entries(answer.content ?? {})].filter(([, value]) => value != null);
  return { ...answer, content: Object.fromEntries(entries) };
}

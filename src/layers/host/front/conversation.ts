// A request to a gateway or bridge as a party to a forwarded call, whichever era the request is of.
import { randomUUID } from 'node:crypto';
import { hasHandshake, isObject, timerDelay } from '../../../extend.ts';
import {
  type ClientCapabilities,
  ErrorCode,
  type InputRequest,
  type JsonObject,
  type LogLevel,
  type LogMessage,
  McpError,
  RpcError,
  type ServerCall,
} from '../../../index.ts';
import { LOG } from '../methods.ts';
import { type Backchannel, keyOf, type Party } from '../party.ts';
import { withStreamId } from './extensions.ts';

const META_LOG_LEVEL = 'io.modelcontextprotocol/logLevel';
/** Calls of one caller that may wait for answers at once. */
const MAX_HELD = 1024;
const PATIENT = { timeout: Infinity, totalTimeout: Infinity };

/** A party that hears through whichever request `current` gives. Without a handshake, it answers no questions. */
export function partyOf(call: ServerCall, current: () => ServerCall | undefined = () => call): Party {
  const { revision, client } = call.negotiation;
  const { meta } = call;
  const isOld = hasHandshake(revision);
  const isRequest = call.id !== undefined;
  return {
    caller: call.caller,
    checksScopes: call.checksScopes,
    parent: call,
    backchannel: isOld ? backchannelOf(call) : undefined,
    capabilities: client.capabilities,
    // A session's level is not known here, but `log` keeps to it.
    logLevel: isOld ? 'debug' : ((meta[META_LOG_LEVEL] ?? undefined) as LogLevel | undefined),
    onProgress:
      meta.progressToken == null
        ? undefined
        : ({ progressToken: _, progress, total, message, ...rest }) =>
            current()?.progress(progress, total, message, rest),
    onNotification: isRequest
      ? (method, params) => {
          const to = current();
          if (to) tell(to, to, method, withStreamId(params, to));
        }
      : undefined,
    onQuestion:
      isOld && isRequest
        ? ({ method, params }, signal) => call.request(method, params, { ...PATIENT, signal })
        : undefined,
  };
}

function tell(call: ServerCall, to: Pick<ServerCall, 'log' | 'notify'>, method: string, params: JsonObject): void {
  if (call.negotiation.methods[method]?.available === false) return;
  const { level, data, logger, ...rest } = params as LogMessage;
  if (method === LOG) to.log(level, data, logger, rest);
  else to.notify(method, params);
}

/** Few calls need it, so the engine's own is made only when it is used. */
function backchannelOf(call: ServerCall): Backchannel {
  return {
    async ask({ method, params }, signal) {
      const { backchannel } = call;
      if (!backchannel) throw new McpError('connection', 'not-sent', 'The client has no stream open');
      return backchannel.request(method, params, { ...PATIENT, signal });
    },
    tell(method, params) {
      const { backchannel } = call;
      if (backchannel) tell(call, backchannel, method, params);
    },
  };
}

function canBeAsked({ elicitation, sampling, roots }: ClientCapabilities = {}): boolean {
  return isObject(elicitation ?? sampling ?? roots);
}

interface Question {
  readonly question: InputRequest;
  resolve(answer: JsonObject): void;
  reject(error: unknown): void;
}

/** A forwarded call that outlives its request: without a handshake, a question ends one, and the answer comes with the next. */
class HeldCall {
  readonly #questions = new Map<string, Question>();
  readonly #controller = new AbortController();
  readonly #done: Promise<JsonObject>;
  #isDone = false;
  #call: ServerCall | undefined;
  #wake: (() => void) | undefined;
  #asked = 0;

  constructor(call: ServerCall, forward: (party: Party) => Promise<JsonObject>) {
    const party = partyOf(call, () => this.#call);
    party.parent = undefined;
    party.signal = this.#controller.signal;
    party.onQuestion = (question, signal) => this.#ask(question, signal);
    this.#call = call;
    this.#done = forward(party);
    const finish = (): void => {
      this.#isDone = true;
      this.#wake?.();
    };
    this.#done.then(finish, finish);
  }

  /** Serves one request. Gives the result, or nothing once the request has open questions to take back. */
  async serve(call: ServerCall): Promise<JsonObject | undefined> {
    this.#call = call;
    const abort = () => this.abort(call.signal.reason);
    if (call.aborted) abort();
    call.signal.addEventListener('abort', abort);
    try {
      for (;;) {
        const open = [...this.#questions].filter(([key, question]) => staysOpen(call, key, question));
        if (open.length > 0) return undefined;
        if (this.#isDone) return await this.#done;
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
      }
    } finally {
      this.#call = undefined;
      call.signal.removeEventListener('abort', abort);
    }
  }

  abort(reason: unknown): void {
    this.#controller.abort(reason);
    for (const { reject } of this.#questions.values()) reject(reason);
  }

  #ask(question: InputRequest, signal: AbortSignal | undefined): Promise<JsonObject> {
    const key = `question-${++this.#asked}`;
    return new Promise((resolve, reject) => {
      this.#controller.signal.throwIfAborted();
      const settling =
        <Value>(settle: (value: Value) => void) =>
        (value: Value) => {
          this.#questions.delete(key);
          signal?.removeEventListener('abort', onAbort);
          settle(value);
        };
      const onAbort = () => settling(reject)(signal?.reason);
      // The call's own signal is watched already, and a round may have many questions.
      if (signal !== this.#controller.signal) signal?.addEventListener('abort', onAbort);
      this.#questions.set(key, { question, resolve: settling(resolve), reject: settling(reject) });
      this.#wake?.();
    });
  }
}

/** Settles a question if the request brings its answer, or cannot take it. */
function staysOpen(call: ServerCall, key: string, { question, resolve, reject }: Question): boolean {
  try {
    const answer = call.ask(key, question);
    if (!answer) return true;
    resolve(answer);
  } catch (error) {
    reject(error);
  }
  return false;
}

/** Forwards the requests of one server, and keeps the calls that wait for an answer. */
export class Conversations {
  readonly #held = new Map<string, Map<string, { held: HeldCall; timer: NodeJS.Timeout }>>();
  readonly #lifetime: number;

  constructor(lifetime: number) {
    this.#lifetime = lifetime;
  }

  /** Runs `forward` once for a call, however many requests its questions take. For handlers that have a name. */
  carry(call: ServerCall, forward: (party: Party) => Promise<JsonObject>): Promise<JsonObject> {
    if (call.state !== undefined) return this.#serve(call, this.#takeOut(keyOf(call.caller), call.state as string));
    const { revision, client } = call.negotiation;
    if (hasHandshake(revision) || !canBeAsked(client.capabilities)) return forward(partyOf(call));
    return this.#serve(call, new HeldCall(call, forward));
  }

  async #serve(call: ServerCall, held: HeldCall | undefined): Promise<JsonObject> {
    if (!held) {
      const message =
        'The call that this answers has ended, or is held by another process. Send it again without requestState';
      throw new RpcError(ErrorCode.InvalidParams, message);
    }
    const result = await held.serve(call);
    if (result) return result;
    const caller = keyOf(call.caller);
    const own = this.#held.get(caller) ?? new Map();
    const id = randomUUID();
    const giveUp = (which: string) =>
      this.#takeOut(caller, which)?.abort(new McpError('cancelled', 'unknown', 'The caller did not answer'));
    // A client has no way to say that it will not answer, so the oldest question gives way.
    if (own.size >= MAX_HELD) giveUp(own.keys().next().value);
    this.#held.set(
      caller,
      own.set(id, { held, timer: setTimeout(() => giveUp(id), timerDelay(this.#lifetime)).unref() }),
    );
    // The engine seals the id, and binds it to this caller and request.
    return call.needInput(id);
  }

  #takeOut(caller: string, id: string): HeldCall | undefined {
    const own = this.#held.get(caller);
    const { held, timer } = own?.get(id) ?? {};
    clearTimeout(timer);
    if (own?.delete(id) && own.size === 0) this.#held.delete(caller);
    return held;
  }
}

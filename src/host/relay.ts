// One connection to a server on behalf of many callers: each gets its own progress, logs and questions.
import {
  Client,
  type ClientCall,
  type ClientCapabilities,
  type ClientOptions,
  ErrorCode,
  hasHandshake,
  type Implementation,
  inMemory,
  isMcpError,
  isObject,
  type JsonObject,
  type ListName,
  type LogMessage,
  McpError,
  type Negotiation,
  RpcError,
  type Server,
} from '../index.ts';
import { type Target, transportTo } from '../node/index.ts';
import { type Party, signalOf } from './party.ts';

export interface RelayOptions extends ClientOptions {
  onListChanged(list: ListName): void;
  /** Gets the log messages that are not known to be for one caller. */
  onStrayLog(message: LogMessage): void;
}

interface Flight {
  readonly party: Party;
  /** Its place among those in flight, or -1 once it is over. */
  index: number;
}

export const LOG = 'notifications/message';
export const LISTS: readonly ListName[] = ['tools', 'prompts', 'resources'];
const SUBSCRIBED = /^notifications\/(?:\w+\/list_changed|resources\/updated)$/;
const NO_CAPABILITIES: ClientCapabilities = {};

/** What a handshake-era server is told that its callers may be able to answer. */
export function anyQuestion(roots: boolean): ClientCapabilities {
  return {
    elicitation: { form: {}, url: {} },
    sampling: { tools: {} },
    ...(roots && { roots: { listChanged: true } }),
  };
}

/** A client that many parties share. */
export class Relay {
  readonly client: Client;
  readonly #options: RelayOptions;
  /** An array, since a long-lived set with this much churn keeps its garbage alive. */
  readonly #flights: Flight[] = [];
  /** Who gave up a call that the server may still be running, and until when that is feared. Two are enough. */
  readonly #abandoned = new Map<unknown, number>();
  #isClosed = false;

  constructor(info: Implementation, options: RelayOptions) {
    this.#options = options;
    this.client = new Client(info, options);
    this.client.handle('*', (params, call) =>
      call.id === undefined ? this.#tell(params, call) : this.#ask(params, call),
    );
  }

  get isIdle(): boolean {
    return this.#flights.length === 0;
  }

  /** Connects, and asks for all the news that the server has to give. */
  async open(target: Target | Server): Promise<Negotiation> {
    const { client } = this;
    const transport = 'attach' in target ? inMemory(target) : await transportTo(target);
    if (this.#isClosed) throw new McpError('connection', 'not-sent', 'The client is closed');
    await client.connect(transport);
    const { revision, server } = client.negotiation;
    const lists = LISTS.filter((list) => server.capabilities[list]?.listChanged);
    const filter = Object.fromEntries(lists.map((list) => [`${list}ListChanged`, true]));
    const tell = ({ method }: { method: string }) => {
      for (const list of lists) if (method === `notifications/${list}/list_changed`) this.#options.onListChanged(list);
    };
    // A server that cannot keep these promises is still of use.
    await Promise.allSettled([
      lists.length > 0 && client.listen(filter, tell),
      server.capabilities.logging && hasHandshake(revision) && client.setLogLevel('debug'),
    ]);
    return client.negotiation;
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.client.close();
  }

  /** Sends one request. A result that asks for input is the caller's to deal with: see {@link answerRounds}. */
  async send(method: string, params: JsonObject, party: Party, timeout?: number): Promise<JsonObject> {
    const { signal, parent, onProgress, logLevel, capabilities = NO_CAPABILITIES } = party;
    const flight: Flight = { party, index: this.#flights.length };
    this.#flights.push(flight);
    try {
      const options = {
        signal,
        parent,
        onProgress,
        logLevel,
        capabilities,
        timeout,
        context: flight,
        input: 'manual',
      } as const;
      return await this.client.request(method, params, options);
    } catch (error) {
      if (isMcpError(error) && error.outcome === 'unknown' && error.kind !== 'connection') this.#abandon(party);
      throw error;
    } finally {
      const last = this.#flights.pop() as Flight;
      last.index = flight.index;
      if (last !== flight) this.#flights[last.index] = last;
      flight.index = -1;
    }
  }

  #abandon(party: Party): void {
    this.#abandoned.delete(principalOf(party));
    this.#abandoned.set(principalOf(party), performance.now() + this.client.limits.totalTimeout);
    if (this.#abandoned.size > 2) this.#abandoned.delete(this.#abandoned.keys().next().value);
  }

  /** Whom a message from the server is for. On a pipe it does not say, so all that it could be for must be one. */
  #addressee({ context }: ClientCall): Party | undefined {
    if (context) return (context as Flight).index >= 0 ? (context as Flight).party : undefined;
    let found: Party | undefined;
    for (const { party } of this.#flights) {
      if (found && (party.peer === undefined || party.peer !== found.peer)) return undefined;
      found = party;
    }
    for (const [principal, until] of this.#abandoned) {
      if (until < performance.now()) this.#abandoned.delete(principal);
      else if (found && principal !== principalOf(found)) return undefined;
    }
    return found;
  }

  #tell(params: JsonObject, call: ClientCall): undefined {
    if (SUBSCRIBED.test(call.method)) return;
    const onNotification = this.#addressee(call)?.onNotification;
    if (onNotification) onNotification(call.method, params);
    else if (call.method === LOG) this.#options.onStrayLog(params as LogMessage);
  }

  async #ask(params: JsonObject, call: ClientCall): Promise<JsonObject> {
    const { method } = call;
    const party = this.#addressee(call);
    if (!party) {
      const why = this.isIdle ? 'no call is in flight' : 'it could be meant for more than one caller';
      const message = `${method} was not passed on: ${why}`;
      if (!this.isIdle)
        this.#options.onError?.(new Error(`${message}. "concurrency": 1 makes its calls take turns`), {});
      throw new RpcError(ErrorCode.InvalidRequest, message);
    }
    if (!party.onQuestion) throw new RpcError(ErrorCode.MethodNotFound, `The caller cannot answer ${method}`);
    return party.onQuestion({ method, params }, call.signal).catch((error) => {
      if (!isMcpError(error)) throw error;
      const fallback = error.kind === 'not-negotiated' ? ErrorCode.MethodNotFound : ErrorCode.InternalError;
      throw new RpcError(error.code ?? fallback, error.message, error.data);
    });
  }
}

function principalOf({ caller, peer }: Party): unknown {
  return caller?.id ?? peer;
}

/** Has a party answer the questions of an `input_required` result, and sends them with `again`, until it is done. */
export async function answerRounds(
  first: JsonObject,
  party: Party,
  { maxInputRounds, maxQuestionsPerRound }: Client['limits'],
  again: (answers: JsonObject) => Promise<JsonObject>,
): Promise<JsonObject> {
  const fault = (message: string) => new McpError('protocol', 'answered', message);
  const answer = async ([key, question]: [string, unknown]) => {
    if (!isObject(question) || typeof question.method !== 'string')
      throw fault('The server asked a malformed question');
    if (!party.onQuestion) throw fault('The server asked a question, which the caller cannot answer');
    const params = isObject(question.params) ? question.params : undefined;
    return [key, await party.onQuestion({ ...question, method: question.method, params }, signalOf(party))];
  };
  let result = first;
  for (let round = 1; result.resultType === 'input_required'; round++) {
    const questions = Object.entries(result.inputRequests ?? {});
    if (round > maxInputRounds || questions.length > maxQuestionsPerRound)
      throw fault('The server asked too many questions');
    const answers = await Promise.all(questions.map(answer)).catch((error) => {
      throw isMcpError(error) ? fault(`A question was not answered: ${error.message}`) : error;
    });
    const inputResponses = questions.length > 0 ? Object.fromEntries(answers) : undefined;
    result = await again({ inputResponses, requestState: result.requestState ?? undefined });
  }
  return result;
}

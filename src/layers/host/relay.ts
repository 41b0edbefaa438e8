// One connection to a server on behalf of many callers: each gets its own progress, logs and questions.

import { hasHandshake, quote } from '../../extend.ts';
import {
  Client,
  type ClientCall,
  type ClientCapabilities,
  type ClientOptions,
  ErrorCode,
  type Implementation,
  inMemory,
  isMcpError,
  type JsonObject,
  type ListName,
  type LogMessage,
  McpError,
  type Negotiation,
  RpcError,
  type Server,
} from '../../index.ts';
import { type Target, transportTo } from '../../node/index.ts';
import { hasGivenUp, keyOf, type Party, tenantOf } from './party.ts';
import { Recent } from './recent.ts';

export interface RelayOptions extends ClientOptions {
  /** Which of the server's requests are passed on to a caller. */
  mayAsk(method: string): boolean;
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

/** A client that many parties share. */
export class Relay {
  readonly client: Client;
  readonly #options: RelayOptions;
  /** An array, since a long-lived set with this much churn keeps its garbage alive. */
  readonly #flights: Flight[] = [];
  /** Who gave up a call, which the server may still be running. */
  readonly #abandoned = new Recent();
  /** The tenants whose calls have ended, of which the server may still have something to say. */
  readonly #served = new Recent();
  #isClosed = false;

  constructor(info: Implementation, options: RelayOptions) {
    this.#options = options;
    this.client = new Client(info, {
      ...options,
      onDisconnect: (reason) => {
        // What was begun on one connection cannot speak on the next.
        this.#abandoned.clear();
        this.#served.clear();
        return options.onDisconnect?.(reason);
      },
    });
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

  /** Sends one request. A result that asks for input is the caller's to deal with. */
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
      const mayStillRun = isMcpError(error) && error.outcome === 'unknown' && this.client.connected;
      if (mayStillRun) this.#abandoned.add(principalOf(party));
      throw error;
    } finally {
      const last = this.#flights.pop() as Flight;
      last.index = flight.index;
      if (last !== flight) this.#flights[last.index] = last;
      flight.index = -1;
      this.#served.add(tenantOf(party));
    }
  }

  /** The calls that a message from the server could be for, if all are one caller's. On a pipe it does not say. */
  #addressees({ context }: ClientCall): Flight[] {
    if (context) return (context as Flight).index >= 0 ? [context as Flight] : [];
    const [first, ...others] = this.#flights;
    if (!first) return [];
    const { peer } = first.party;
    const principal = principalOf(first.party);
    const isOneCaller = others.every(({ party }) => peer && party.peer === peer && principalOf(party) === principal);
    const isCertain = isOneCaller && !this.#abandoned.hasOther(principal, this.client.limits.totalTimeout);
    return isCertain ? this.#flights.slice().reverse() : [];
  }

  #tell(params: JsonObject, call: ClientCall): undefined {
    if (SUBSCRIBED.test(call.method)) return;
    const party = this.#addressees(call).find(({ party }) => party.onNotification)?.party;
    // A handshake-era server logs when it likes, also of a call that it has answered.
    const mayBeLate = (tenant: string) =>
      !call.context &&
      this.#served.hasOther(tenant, this.client.limits.totalTimeout) &&
      hasHandshake(call.negotiation.revision);
    if (party && !mayBeLate(tenantOf(party))) party.onNotification?.(call.method, params);
    else if (call.method === LOG) this.#options.onStrayLog(params as LogMessage);
  }

  async #ask(params: JsonObject, call: ClientCall): Promise<JsonObject> {
    const { method } = call;
    if (!this.#options.mayAsk(method))
      throw new RpcError(ErrorCode.MethodNotFound, `${quote(method)} is not passed on`);
    const flights = this.#addressees(call);
    if (flights.length === 0) {
      const why = this.isIdle ? 'no call is in flight' : 'it could be meant for more than one caller';
      const message = `${method} was not passed on: ${why}`;
      const advice =
        this.#flights.length > 1 ? '"concurrency": 1 makes its calls take turns' : 'Another gave up a call lately';
      if (!this.isIdle) this.#options.onError?.(new Error(`${message}. ${advice}`), {});
      throw new RpcError(ErrorCode.InvalidRequest, message);
    }
    let failure: unknown = new RpcError(ErrorCode.MethodNotFound, `The caller cannot answer ${method}`);
    // The question may travel with a sibling of the call that asks. If that one ends first, the next takes it up.
    for (const flight of flights) {
      if (isOver(flight) || !flight.party.onQuestion) continue;
      try {
        return await flight.party.onQuestion({ method, params }, call.signal);
      } catch (error) {
        failure = error;
        if (call.aborted || !isOver(flight)) break;
      }
    }
    if (!isMcpError(failure)) throw failure;
    const fallback = failure.kind === 'not-negotiated' ? ErrorCode.MethodNotFound : ErrorCode.InternalError;
    throw new RpcError(failure.code ?? fallback, failure.message, failure.data);
  }
}

function isOver({ index, party }: Flight): boolean {
  return index < 0 || hasGivenUp(party);
}

function principalOf({ caller, peer }: Party): unknown {
  return keyOf(caller) ?? peer;
}

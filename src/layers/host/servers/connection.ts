// One connection to a server, or one child process, and the principal that it belongs to.

import { exactNumbers, hasHandshake, noop, quote } from '../../../extend.ts';
import {
  type Authorizer,
  type Caller,
  type CallOptions,
  Client,
  type ClientCapabilities,
  type ClientOptions,
  ErrorCode,
  type Implementation,
  inMemory,
  isMcpError,
  type JsonObject,
  type ListName,
  McpError,
  REVISIONS,
  type RevisionId,
  RpcError,
  type Server,
} from '../../../index.ts';
import { type Target, transportTo } from '../../../node/index.ts';
import { LIST_ROOTS, LISTS, ROOTS_CHANGED } from '../methods.ts';
import { type Party, waitFor } from '../party.ts';
import { hideKeys } from '../records/secrets.ts';
import { Inbox, type Operator } from './inbox.ts';
import { filledIn } from './placeholders.ts';
import { bringsRoots, ROOTS_WITHHELD, withoutRoots } from './roots.ts';
import { Watches } from './watches.ts';

/** Whom a connection is opened for. */
export interface Principal {
  /** Absent for the local user, and where callers share the connection. */
  readonly caller: Caller | undefined;
  readonly tenant: string;
  readonly isShared: boolean;
  /** Whether a caller is among those who use the connection. */
  includes(caller: Caller | undefined): boolean;
  readonly capabilities: ClientCapabilities;
  /** The capabilities as text, if they are a client's and not the host's. */
  readonly profile: string | undefined;
  /** It is shared because its server keeps nothing for a connection, and so must never fall back to a handshake. */
  readonly isStateless: boolean;
  /** The server is not to learn any client's roots. */
  readonly withholdsRoots: boolean;
  readonly checksScopes?: boolean | undefined;
}

/** What all connections to one server have in common. */
export interface ConnectionSetup extends Operator {
  readonly info: Implementation;
  readonly target: Target | Server;
  readonly client: ClientOptions | undefined;
  readonly timeout: number | undefined;
  /** Which of the server's requests are passed on to a caller. */
  mayAsk(method: string): boolean;
  /** Gives what takes the place of the target's own `auth`. */
  authorizer?(): Promise<Authorizer> | undefined;
  /** Gets each client before it connects. */
  onClient?(client: Client): void;
}

/** What a request needs for its mirrored headers, where the client cannot know it. */
export type Mirroring = Pick<CallOptions, 'headers' | 'inputSchema'>;

const NO_HEADERS: Record<string, string> = {};
const NO_CAPABILITIES: ClientCapabilities = {};
/** How long a call waits for its client to say what its roots are. */
const ROOTS_WAIT_MS = 10_000;

/** A client that opens when it is first needed. The gateway and the bridge each add what they know of the server's lists. */
export abstract class Connection {
  readonly principal: Principal;
  readonly watches = new Watches(() => this.open());
  /** Unknown until it has been open. */
  revision: RevisionId | undefined;
  /** Whether it has had a request other than for a list, of which the server may remember something. */
  hasServed = false;
  lastUsed = performance.now();
  protected readonly setup: ConnectionSetup;
  protected readonly inbox: Inbox;
  protected isClosed = false;
  /** Requests of callers that are in flight, and how many there have been. */
  protected inFlight = 0;
  protected sent = 0;
  #client: Client | undefined;
  #opening: Promise<Client> | undefined;
  #isOpen = false;
  #dropped: Promise<unknown> | undefined;
  #visitors = 0;
  /** While the server is being told to ask for roots again. */
  #renewingRoots: Promise<void> | undefined;

  constructor(setup: ConnectionSetup, principal: Principal) {
    this.setup = setup;
    this.principal = principal;
    this.inbox = new Inbox(principal.isShared, setup);
  }

  /** The server says that these lists have changed, or its connection was lost and any may have. */
  protected abstract listsChanged(lists: readonly ListName[], wasLost: boolean): void;

  /** Whether a call is in flight on it, or waits for a person. */
  get isInUse(): boolean {
    return this.#visitors > 0;
  }

  /** Whether nobody would notice right now if it closed. */
  get isIdle(): boolean {
    return !this.isInUse && this.watches.size === 0;
  }

  /** Keeps the connection in use while some work lasts. Meanwhile the party can be asked the server's questions. */
  async attend<Value>(party: Party, work: (context: unknown) => Promise<Value>): Promise<Value> {
    const visit = this.inbox.enter(party);
    this.#visitors++;
    try {
      return await work(visit);
    } catch (error) {
      throw this.hideKeys(error);
    } finally {
      this.inbox.leave(visit);
      this.#visitors--;
      this.lastUsed = performance.now();
    }
  }

  /** Sends one request. A result that asks for input is the caller's to deal with. */
  send(method: string, params: JsonObject, party: Party, mirroring?: Mirroring): Promise<JsonObject> {
    const { signal, parent, onProgress, logLevel } = party;
    const capabilities = this.declarable(party.capabilities ?? NO_CAPABILITIES);
    const { timeout } = this.setup;
    // A request with headers of its own leaves no cookie, which the next caller of a shared connection would send.
    const headers = mirroring?.headers ?? (this.principal.isStateless ? NO_HEADERS : undefined);
    this.hasServed ||= !method.endsWith('/list');
    return this.attend(party, async (context) => {
      if (this.principal.withholdsRoots && bringsRoots(params))
        throw new McpError('protocol', 'not-sent', ROOTS_WITHHELD, { code: ErrorCode.InvalidParams });
      if (!this.#isOpen) await waitFor(this.open(), Infinity, party);
      const client = this.#client as Client;
      if (party.onQuestion && this.#needsRootsOf(party)) await this.#giveRoots(client, party);
      const options = {
        signal,
        parent,
        onProgress,
        logLevel,
        capabilities,
        timeout,
        headers,
        inputSchema: mirroring?.inputSchema,
        context,
        input: 'manual',
      } as const;
      this.sent++;
      this.inFlight++;
      try {
        return await client.request(method, params, options);
      } finally {
        this.inFlight--;
      }
    });
  }

  /** Passes on a client's notification. Where callers share the connection, the server could not tell whose it is. */
  async notify(method: string, params: JsonObject, party: Party): Promise<void> {
    if (method === ROOTS_CHANGED && (this.principal.isShared || this.principal.withholdsRoots)) return;
    await this.attend(party, async () => (await this.open()).notify(method, params));
  }

  /** Has the server ask for roots again before the next call, if it keeps any. */
  outdateRoots(): void {
    this.inbox.roots.outdate();
  }

  /** All who wait share one attempt. After one that failed, the next call makes another. */
  open(): Promise<Client> {
    this.#opening ??= this.#open().catch((error) => {
      this.#opening = undefined;
      throw this.hideKeys(error);
    });
    return this.#opening;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.watches.clear();
    await Promise.all([this.#client?.close(), this.#dropped]);
  }

  /** Ends the client and its process. The next `open` starts another. */
  protected drop(): void {
    this.#dropped = this.#client?.close();
    this.#client = this.#opening = undefined;
    this.#isOpen = false;
  }

  /** What the server may be told of a client's capabilities. */
  protected declarable(capabilities: ClientCapabilities): ClientCapabilities {
    return this.principal.withholdsRoots ? withoutRoots(capabilities) : capabilities;
  }

  protected hideKeys<Thrown>(error: Thrown): Thrown {
    const { target } = this.setup;
    return hideKeys(error, 'url' in target ? target.url : undefined);
  }

  async #open(): Promise<Client> {
    const { target } = this.setup;
    const { caller, tenant, checksScopes } = this.principal;
    const authorizing = this.setup.authorizer?.();
    const auth = authorizing && (await authorizing);
    const transport =
      'attach' in target
        ? inMemory(target, { caller, checksScopes })
        : await transportTo({ ...filledIn(target, tenant, caller), ...(auth && { auth }) });
    await this.#dropped;
    if (this.isClosed) throw new McpError('connection', 'not-sent', 'The client is closed');
    const client = this.#newClient();
    this.setup.onClient?.(client);
    this.#client = client;
    await client.connect(transport).catch((error) => {
      throw isMcpError(error) ? new McpError(error.kind, 'not-sent', error.message, { ...error }) : error;
    });
    this.revision = client.negotiation.revision;
    await this.#askForNews(client);
    this.#isOpen = true;
    return client;
  }

  #newClient(): Client {
    const { info, client: options, mayAsk, onFault } = this.setup;
    const { capabilities, isStateless } = this.principal;
    const client: Client = new Client(info, {
      ...options,
      ...(isStateless && { revisions: REVISIONS.filter((revision) => !hasHandshake(revision)) }),
      capabilities,
      numbers: exactNumbers,
      onDisconnect: () => (client === this.#client && !this.isClosed ? this.listsChanged(LISTS, true) : undefined),
      onError: (error) => onFault(this.hideKeys(error)),
    });
    client.handle('*', async (params, call) => {
      if (call.id === undefined) return void (await this.inbox.tell(params, call));
      if (!mayAsk(call.method)) throw new RpcError(ErrorCode.MethodNotFound, `${quote(call.method)} is not passed on`);
      if (call.method === LIST_ROOTS && this.principal.withholdsRoots)
        throw new RpcError(ErrorCode.MethodNotFound, ROOTS_WITHHELD);
      return this.inbox.ask(params, call, this.inFlight === 0 || this.#renewingRoots !== undefined);
    });
    return client;
  }

  async #askForNews(client: Client): Promise<void> {
    const { revision, server } = client.negotiation;
    const lists = LISTS.filter((list) => server.capabilities[list]?.listChanged);
    const filter = Object.fromEntries(lists.map((list) => [`${list}ListChanged`, true]));
    const tell = ({ method }: { method: string }) => {
      const changed = lists.filter((list) => method === `notifications/${list}/list_changed`);
      if (changed.length > 0) this.listsChanged(changed, false);
    };
    // A server that cannot keep these promises is still of use.
    await Promise.allSettled([
      lists.length > 0 && client.listen(filter, tell),
      hasHandshake(revision) && server.capabilities.logging && client.setLogLevel('debug'),
      // A server that wants roots at its start has asked by the time that it answers this.
      hasHandshake(revision) && this.principal.capabilities.roots && this.#roundTrip(client),
    ]);
  }

  #needsRootsOf(party: Party): boolean {
    return (this.#renewingRoots ?? this.inbox.awaitedRoots) !== undefined || this.inbox.roots.areWrongFor(party);
  }

  /** A call that overtook the roots would find a server that allows no folder, or another client's. */
  async #giveRoots(client: Client, party: Party): Promise<void> {
    if (this.inbox.roots.areWrongFor(party)) {
      // A server that ignores the notification is not sent it again for each call.
      this.inbox.roots.givenBy(party);
      const renewing: Promise<void> = client
        .notify(ROOTS_CHANGED)
        .then(() => this.#roundTrip(client), noop)
        .then(() => {
          if (this.#renewingRoots === renewing) this.#renewingRoots = undefined;
        });
      this.#renewingRoots = renewing;
    }
    await this.#renewingRoots;
    if (this.inbox.awaitedRoots) await waitFor(this.inbox.awaitedRoots, ROOTS_WAIT_MS, party);
  }

  #roundTrip(client: Client): Promise<void> {
    return client.ping({ timeout: ROOTS_WAIT_MS }).catch(noop);
  }
}

import type { Environment } from '../engine/environment.ts';
import { noop } from '../engine/maybe.ts';
import type { NotificationMessage, RequestId } from '../jsonrpc/messages.ts';
import type { McpError } from '../protocol/errors.ts';
import { connectionError } from '../protocol/errors.ts';
import { ownLogLevel } from '../protocol/log-level.ts';
import { LISTS, listChangedMethod, RESOURCE_UPDATED } from '../protocol/methods.ts';
import type { Implementation, LogLevel } from '../protocol/types/index.ts';
import { ResultCache } from './cache.ts';
import type { Connection, ConnectionOwner } from './connection.ts';
import { Connector } from './connector.ts';
import type { ClientDispatcher } from './dispatcher.ts';
import { type Proposal, proposedTerms } from './handshake.ts';
import { KnownTools } from './known-tools.ts';
import type { ClientOptions } from './options.ts';
import { Requester } from './requester.ts';
import { Subscriptions } from './subscriptions.ts';
import type { Transport } from './transport.ts';

/** A client's dealings with one server, across all the connections that they take. It wires the parts together. */
export class Remote implements ConnectionOwner {
  readonly dispatcher: ClientDispatcher;
  readonly connector: Connector;
  readonly requester: Requester;
  readonly subscriptions: Subscriptions;
  readonly cache: ResultCache;
  readonly tools: KnownTools;
  logLevel: LogLevel | undefined;
  readonly #env: Environment;
  readonly #options: ClientOptions;
  readonly #propose: () => Proposal;
  #lastId = 0;

  constructor(dispatcher: ClientDispatcher, transport: Transport, info: Implementation, options: ClientOptions) {
    const { env } = dispatcher;
    this.#propose = () => ({ info, capabilities: dispatcher.capabilities, revisions: env.revisions });
    this.dispatcher = dispatcher;
    this.#env = env;
    this.#options = options;
    const logLevel = options.logLevel ?? (options.onLog && 'info');
    this.logLevel = logLevel && ownLogLevel(logLevel);
    this.cache = new ResultCache(env);
    this.tools = new KnownTools(env);
    this.connector = new Connector(this, transport, this.#propose, (connection) => this.#prepare(connection));
    this.requester = new Requester(dispatcher, this.connector, this.cache, this.tools);
    this.subscriptions = new Subscriptions(env, this.connector, () => this.cache.clear());
  }

  nextId(): RequestId {
    return ++this.#lastId;
  }

  notified(message: NotificationMessage, connection: Connection): boolean {
    const { method, params } = message;
    const list = LISTS.find((name) => method === listChangedMethod(name));
    if (list) this.cache.dropList(list);
    if (list === 'tools') this.tools.forget();
    if (method === RESOURCE_UPDATED && typeof params?.uri === 'string') this.cache.dropResource(params.uri);
    return this.subscriptions.route(message, connection);
  }

  noise(line: string): void {
    if (this.#options.onNoise) this.#env.guard(this.#options.onNoise, line);
  }

  missed(): void {
    this.cache.clear();
    this.subscriptions.catchUp();
  }

  deaf(connection: Connection, reason: McpError): void {
    this.subscriptions.deaf(connection, reason);
  }

  lost(connection: Connection, reason: McpError | undefined): void {
    const wasCurrent = connection === this.connector.current;
    this.connector.lost(connection, reason);
    this.subscriptions.lost(connection);
    if (!wasCurrent) return;
    this.cache.clear();
    if (this.#options.onDisconnect) this.#env.guard(this.#options.onDisconnect, reason);
  }

  /** Without a handshake, what the client declares can change from one request to the next. */
  redeclare(): void {
    const connection = this.connector.current;
    if (!connection || connection.terms.revision.handshake) return;
    const { clientCapabilities } = proposedTerms(this.#propose(), connection.terms.revision);
    connection.setTerms({ ...connection.terms, clientCapabilities });
  }

  /** Tells a connection which log messages are wanted, in the way of its revision. */
  async applyLogLevel(connection: Connection): Promise<void> {
    const { terms } = connection;
    const level = this.logLevel;
    connection.setTerms(terms, level);
    if (!level || !terms.revision.handshake || !terms.serverCapabilities.logging) return;
    await connection.request('logging/setLevel', { level });
  }

  close(): Promise<void> {
    this.subscriptions.closeAll();
    for (const interrupt of this.requester.interrupts) interrupt(connectionError('The client is closed'));
    return this.connector.close();
  }

  async #prepare(connection: Connection): Promise<void> {
    // A server that declares logging but cannot set a level is still of use.
    await this.applyLogLevel(connection).catch((error: McpError) => {
      if (error.kind !== 'protocol') throw error;
    });
    // A client with any handler beside `ping` listens, since the server may send such a request outside a call.
    if (connection.terms.revision.handshake && this.dispatcher.handlerCount > 1) {
      await connection.channel.listen?.().catch(noop);
    }
  }
}

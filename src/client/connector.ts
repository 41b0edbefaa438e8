import type { Environment } from '../engine/environment.ts';
import { noop } from '../engine/maybe.ts';
import type { JsonObject } from '../jsonrpc/messages.ts';
import { connectionError, isMcpError, type McpError, withOutcome } from '../protocol/errors.ts';
import type { Revision } from '../protocol/revisions.ts';
import { backOff, countFailure } from './back-off.ts';
import { Connection, type ConnectionOwner } from './connection.ts';
import { detect, initialize, type Proposal, proposedTerms } from './handshake.ts';
import type { Transport } from './transport.ts';

/** Keeps a client connected: opens a connection when one is needed, backs off after failures, and closes them all. */
export class Connector {
  /** The connection that takes requests, while there is one. */
  current: Connection | undefined;
  /** The last connection that was ready. */
  latest: Connection | undefined;
  readonly transport: Transport;
  readonly #env: Environment;
  readonly #owner: ConnectionOwner;
  readonly #propose: () => Proposal;
  readonly #prepare: (connection: Connection) => Promise<void>;
  readonly #all = new Set<Connection>();
  #opening: Promise<Connection> | undefined;
  /** Why there will be no further connection. */
  #finalError: McpError | undefined;
  #failures = 0;
  #openedAt = 0;
  #lostAt = 0;
  #interrupt = noop;

  /** `prepare` runs on each new connection, before any request of the user's. */
  constructor(
    owner: ConnectionOwner,
    transport: Transport,
    propose: () => Proposal,
    prepare: (connection: Connection) => Promise<void>,
  ) {
    this.#env = owner.dispatcher.env;
    this.#owner = owner;
    this.transport = transport;
    this.#propose = propose;
    this.#prepare = prepare;
  }

  get isFinished(): boolean {
    return this.#finalError !== undefined;
  }

  /** All callers that wait share one attempt. */
  open(): Promise<Connection> {
    if (this.current) return Promise.resolve(this.current);
    this.#opening ??= this.#open().finally(() => {
      this.#opening = undefined;
    });
    return this.#opening;
  }

  lost(connection: Connection, reason: McpError | undefined): void {
    if (!this.transport.reopens) this.#finalError ??= reason;
    if (connection !== this.current) return;
    this.current = undefined;
    this.#recordFailure();
  }

  async close(): Promise<void> {
    this.#finalError ??= connectionError('The client is closed');
    this.current = undefined;
    this.#interrupt();
    const closing = [...this.#all].map((connection) => {
      if (connection === this.latest) connection.close();
      else connection.abort(this.#finalError);
      return connection.released;
    });
    await Promise.all(closing);
    await this.transport.close?.();
    this.#env.deadlines.release();
  }

  #recordFailure(): void {
    this.#lostAt = this.#env.runtime.now();
    this.#failures = countFailure(this.#failures, this.#openedAt > 0 ? this.#lostAt - this.#openedAt : 0);
    this.#openedAt = 0;
  }

  async #open(): Promise<Connection> {
    const { runtime, deadlines } = this.#env;
    const delay = this.#lostAt + backOff(this.#failures) - runtime.now();
    if (this.#failures > 1 && delay > 0 && !this.#finalError) {
      deadlines.requireTimer('Reconnecting');
      await new Promise<void>((resolve) => {
        const cancel = deadlines.after(delay, resolve);
        this.#interrupt = () => resolve(cancel());
      });
    }
    try {
      const connection = await this.#negotiate();
      this.#openedAt = runtime.now();
      this.latest = connection;
      // It may have ended in the meantime. Then its requests fail with the real cause, and the next gets a new one.
      if (connection.isOpen && !this.#finalError) this.current = connection;
      else this.#recordFailure();
      return connection;
    } catch (error) {
      this.#recordFailure();
      throw error;
    }
  }

  async #negotiate(): Promise<Connection> {
    const proposal = this.#propose();
    const { revisions } = proposal;
    const canFallBack = revisions.some((revision) => revision.handshake);
    const handshake = (connection: Connection) => initialize(connection, proposal);
    if (revisions[0]?.handshake) return this.#attempt(proposal, handshake);
    // What the last connection found out is tried first, and forgotten if the server says that it no longer holds.
    if (this.latest?.terms.revision.handshake) {
      try {
        return await this.#attempt(proposal, handshake);
      } catch (error) {
        if (!isMcpError(error) || (error.kind !== 'protocol' && error.kind !== 'not-negotiated')) throw error;
      }
    }
    const patience = this.transport.answersAll ? Infinity : this.#env.limits.probeTimeout;
    const probe = (connection: Connection) => detect(connection, proposal, patience);
    const afterProbe = (error: unknown): Promise<Connection> => {
      // Some old servers exit on a request that they do not know.
      const diedOfProbe = isMcpError(error) && error.kind === 'connection' && error.outcome === 'unknown';
      if (!diedOfProbe || !canFallBack || this.transport.answersAll || this.#finalError) throw error;
      return this.#attempt(proposal, handshake);
    };
    // A refusal that names our newest revision shows that the probe was cut short, or the server replaced since.
    const afterHandshake = (error: McpError): Promise<Connection> => {
      const supported = ((error.cause as McpError | undefined)?.data as JsonObject | undefined)?.supported;
      if (!Array.isArray(supported) || !supported.includes(revisions[0]?.id)) throw error;
      return this.#attempt(proposal, probe);
    };
    return this.#attempt(proposal, probe).catch(afterProbe).catch(afterHandshake);
  }

  async #attempt(proposal: Proposal, negotiate: (connection: Connection) => Promise<void>): Promise<Connection> {
    if (this.#finalError) throw withOutcome(this.#finalError, 'not-sent');
    const connection = new Connection(
      this.#owner,
      this.transport,
      proposedTerms(proposal, proposal.revisions[0] as Revision),
    );
    this.#all.add(connection);
    connection.released.then(() => this.#all.delete(connection));
    try {
      await negotiate(connection);
      await this.#prepare(connection);
      return connection;
    } catch (error) {
      connection.abort(isMcpError(error) ? error : undefined);
      throw error;
    }
  }
}

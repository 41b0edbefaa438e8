import type { Environment } from '../engine/environment.ts';
import { noop } from '../engine/maybe.ts';
import { INVALID_PARAMS } from '../jsonrpc/errors.ts';
import { isObject, type NotificationMessage } from '../jsonrpc/messages.ts';
import { messageOf } from '../jsonrpc/text.ts';
import { connectionError, isMcpError, McpError, RESOURCE_NOT_FOUND } from '../protocol/errors.ts';
import { META_SUBSCRIPTION_ID, metaOf } from '../protocol/meta.ts';
import { ACKNOWLEDGED, CANCELLED } from '../protocol/methods.ts';
import type { SubscriptionFilter } from '../protocol/types/index.ts';
import { backOff, countFailure } from './back-off.ts';
import type { Connection } from './connection.ts';
import type { Connector } from './connector.ts';
import { type Change, gateFilter, isPassing, Listener, type Subscription } from './subscription.ts';

/** All subscriptions of a client: opens them in either era, routes what arrives, and restores them. */
export class Subscriptions {
  readonly #env: Environment;
  readonly #connector: Connector;
  readonly #onGap: () => void;
  readonly #listeners = new Set<Listener>();
  /** Subscriptions that have lost their connection, and wait to be restored. */
  readonly #lapsed = new Set<Listener>();
  /** The subscriptions that have a `subscriptions/listen` request, by its id. */
  readonly #streams = new Map<unknown, Listener>();
  /** For each resource, how many subscriptions watch it. */
  readonly #watchCounts = new Map<string, number>();
  /** POSTs can overtake each other, and a late `resources/unsubscribe` would undo a newer subscription. */
  #unwatching: Promise<unknown> | undefined;
  #failures = 0;
  #restoredAt = 0;
  #cancelRestore: (() => void) | undefined;

  constructor(env: Environment, connector: Connector, onGap: () => void) {
    this.#env = env;
    this.#connector = connector;
    this.#onGap = onGap;
  }

  async open(filter: SubscriptionFilter, onChange: (change: Change) => void): Promise<Subscription> {
    const listener: Listener = new Listener(this.#env, JSON.parse(JSON.stringify(filter)), onChange, () =>
      this.#close(listener),
    );
    this.#listeners.add(listener);
    this.#countWatches(listener, 1);
    try {
      await this.#establish(listener, await this.#connector.open()).catch(async (error) => {
        if (!isMcpError(error) || !error.retryable || error.outcome !== 'not-sent') throw error;
        await this.#establish(listener, await this.#connector.open());
      });
    } catch (error) {
      await this.#close(listener);
      throw error;
    }
    return listener;
  }

  /** Returns true for a notification that only concerns the subscriptions' upkeep. */
  route({ method, params = {} }: NotificationMessage, connection: Connection): boolean {
    if (connection.terms.revision.handshake) {
      for (const listener of this.#listeners) if (listener.wants({ method, params })) listener.tell({ method, params });
    } else {
      const listener = this.#streams.get(
        method === CANCELLED ? params.requestId : metaOf(params)?.[META_SUBSCRIPTION_ID],
      );
      if (listener?.request?.settled === false) {
        if (method === ACKNOWLEDGED) listener.acknowledge(params);
        else if (method === CANCELLED) listener.request.succeed({});
        else listener.tell({ method, params });
      }
    }
    return method === ACKNOWLEDGED || method === CANCELLED;
  }

  catchUp(): void {
    for (const listener of this.#listeners) listener.catchUp();
  }

  /** A subscription with a `subscriptions/listen` request is passed over: it learns of the loss when that fails. */
  lost(connection: Connection): void {
    for (const listener of this.#listeners) {
      if (listener.connection === connection && connection.terms.revision.handshake) this.#lapse(listener);
    }
  }

  /** Ends the subscriptions of a connection on which, as it turns out, nothing can arrive. */
  deaf(connection: Connection, reason: McpError): void {
    for (const listener of this.#listeners) if (listener.connection === connection) this.#end(listener, reason);
  }

  closeAll(): void {
    for (const listener of this.#listeners) this.#end(listener);
  }

  async #establish(listener: Listener, connection: Connection): Promise<void> {
    const { filter } = listener;
    gateFilter(filter, connection.terms);
    if (!connection.terms.revision.handshake)
      return listener.listen(connection, this.#streams, () => this.#lapse(listener));
    await Promise.all([connection.channel.listen?.(), this.#unwatching]);
    listener.accepted = filter;
    listener.connection = connection;
    if (!filter.resourceSubscriptions) return;
    // As in the newer era, a resource that cannot be watched is left out of what is accepted.
    const watch = (uri: string): Promise<string[]> =>
      connection.request('resources/subscribe', { uri }).then(
        () => [uri],
        (error: McpError) => (isUnknownResource(error) ? [] : Promise.reject(error)),
      );
    const watched = await Promise.all(filter.resourceSubscriptions.map(watch));
    listener.accepted = { ...filter, resourceSubscriptions: watched.flat() };
  }

  #countWatches({ filter: { resourceSubscriptions: uris } }: Listener, change: 1 | -1): void {
    for (const uri of Array.isArray(uris) ? uris : []) {
      const count = (this.#watchCounts.get(uri) ?? 0) + change;
      if (count > 0) this.#watchCounts.set(uri, count);
      else this.#watchCounts.delete(uri);
    }
  }

  #end(listener: Listener, error?: McpError): void {
    if (this.#listeners.delete(listener)) this.#countWatches(listener, -1);
    this.#lapsed.delete(listener);
    listener.request?.cancel(new McpError('cancelled', 'unknown', 'The subscription was closed'));
    listener.finish(error);
    if (this.#lapsed.size > 0) return;
    this.#cancelRestore?.();
    this.#cancelRestore = undefined;
  }

  async #close(listener: Listener): Promise<void> {
    if (!this.#listeners.has(listener)) return;
    const { connection, accepted } = listener;
    this.#end(listener);
    if (!connection?.isOpen || !connection.terms.revision.handshake) return;
    const unwatched = (accepted.resourceSubscriptions ?? []).filter((uri) => !this.#watchCounts.has(uri));
    // A failure is ignored: at worst the server goes on sending updates that nobody listens to.
    const done = Promise.allSettled(unwatched.map((uri) => connection.request('resources/unsubscribe', { uri })));
    this.#unwatching = Promise.all([this.#unwatching, done]).then(noop);
    await done;
  }

  #lapse(listener: Listener, error: unknown = connectionError('The connection has ended')): void {
    if (!this.#listeners.has(listener)) return;
    const { runtime, deadlines } = this.#env;
    listener.connection = undefined;
    if (this.#connector.isFinished || !isPassing(error) || !runtime.setTimeout) {
      this.#end(listener, isMcpError(error) ? error : connectionError(messageOf(error), error));
      return;
    }
    this.#lapsed.add(listener);
    if (this.#cancelRestore) return;
    this.#failures = countFailure(this.#failures, runtime.now() - this.#restoredAt);
    this.#cancelRestore = deadlines.after(backOff(this.#failures), () => {
      this.#cancelRestore = undefined;
      this.#restoredAt = runtime.now();
      for (const each of this.#lapsed) this.#restore(each).catch(noop);
      this.#lapsed.clear();
    });
  }

  async #restore(listener: Listener): Promise<void> {
    try {
      const connection = await this.#connector.open();
      if (!this.#listeners.has(listener)) return;
      await this.#establish(listener, connection);
    } catch (error) {
      this.#lapse(listener, error);
      return;
    }
    this.#onGap();
    if (this.#listeners.has(listener)) listener.catchUp();
  }
}

function isUnknownResource({ code, data }: McpError): boolean {
  return code === RESOURCE_NOT_FOUND || (code === INVALID_PARAMS && !(isObject(data) && data.option));
}

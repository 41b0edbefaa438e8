import type { Environment } from '../engine/environment.ts';
import { noop } from '../engine/maybe.ts';
import type { Outgoing } from '../engine/outgoing.ts';
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { isMcpError, McpError, overLimit } from '../protocol/errors.ts';
import { declares, notNegotiated, type Terms, undeclared } from '../protocol/gate.ts';
import { LISTEN, LISTS, listChangedMethod, RESOURCE_UPDATED } from '../protocol/methods.ts';
import type { SubscriptionFilter } from '../protocol/types/index.ts';
import type { Connection } from './connection.ts';

/** A notification that a subscription asked for. */
export interface Change {
  readonly method: string;
  readonly params: JsonObject;
}

/** An open subscription. It is restored after a reconnect, and its listener then told that all it watches has changed. */
export interface Subscription {
  /** The part of the filter that the server honours. */
  readonly accepted: SubscriptionFilter;
  /** Resolves when it is over: with nothing after `close`, or else with why it could not be kept up. */
  readonly closed: Promise<McpError | undefined>;
  close(): Promise<void>;
}

/** Throws unless the server can send all that a filter asks for. */
export function gateFilter(filter: SubscriptionFilter, terms: Terms): void {
  for (const [field, value] of Object.entries(filter)) {
    if (!value || (Array.isArray(value) && value.length === 0)) continue;
    const list = LISTS.find((name) => field === `${name}ListChanged`);
    const path = list ? [list, 'listChanged'] : field === 'resourceSubscriptions' && ['resources', 'subscribe'];
    if (path && !declares(terms.serverCapabilities, path))
      throw notNegotiated(field, undeclared('server', path), terms);
    if (!path && terms.revision.handshake) throw notNegotiated(field, { reason: `it needs ${LISTEN}` }, terms);
  }
}

/** One subscription of a client, across connections. */
export class Listener implements Subscription {
  accepted: SubscriptionFilter = {};
  readonly filter: SubscriptionFilter;
  readonly closed: Promise<McpError | undefined>;
  readonly close: () => Promise<void>;
  /** The connection on which the subscription is in force. */
  connection: Connection | undefined;
  /** Its `subscriptions/listen` request, in revisions that have one. */
  request: Outgoing | undefined;
  acknowledge: (params: JsonObject) => void = noop;
  finish: (error?: McpError) => void = noop;
  readonly #env: Environment;
  readonly #onChange: (change: Change) => void;

  constructor(
    env: Environment,
    filter: SubscriptionFilter,
    onChange: (change: Change) => void,
    close: () => Promise<void>,
  ) {
    this.#env = env;
    this.filter = filter;
    this.#onChange = onChange;
    this.close = close;
    this.closed = new Promise((resolve) => {
      this.finish = resolve;
    });
  }

  /** Opens the stream, which is in `streams` while it lasts. Resolves on the acknowledgement; `onEnd` is for after that. */
  listen(connection: Connection, streams: Map<unknown, Listener>, onEnd: () => void): Promise<void> {
    const { requestTimeout: limit } = this.#env.limits;
    return new Promise((resolve, reject) => {
      let end: (error: unknown) => void = reject;
      const stopWaiting = this.#env.deadlines.after(limit, () => {
        const message = overLimit('The wait for the acknowledgement', 'requestTimeout', limit);
        this.request?.cancel(new McpError('timeout', 'unknown', message, { option: 'requestTimeout', limit }));
      });
      this.acknowledge = ({ notifications }) => {
        this.accepted = isObject(notifications) ? notifications : {};
        this.connection = connection;
        stopWaiting();
        end = onEnd;
        resolve();
      };
      const unacknowledged = new McpError('connection', 'answered', 'The server ended the subscription at once');
      connection
        .request(LISTEN, { notifications: this.filter }, {}, (request) => {
          this.request = request;
          streams.set(request.id, this);
        })
        .then(
          () => unacknowledged,
          (error) => error,
        )
        .then((error) => {
          stopWaiting();
          streams.delete(this.request?.id);
          this.connection = undefined;
          end(error);
        });
    });
  }

  /** Whether a handshake-era notification, which names no subscription, is for this one. */
  wants({ method, params }: Change): boolean {
    if (method !== RESOURCE_UPDATED) {
      return LISTS.some((list) => method === listChangedMethod(list) && this.accepted[`${list}ListChanged`]);
    }
    const updated = params.uri;
    if (typeof updated !== 'string') return false;
    const covers = (uri: string) =>
      updated.startsWith(uri) &&
      (updated === uri || uri.endsWith('/') || '/#?'.includes(updated[uri.length] as string));
    return this.accepted.resourceSubscriptions?.some(covers) ?? false;
  }

  tell(change: Change): void {
    this.#env.guard(this.#onChange, change);
  }

  /** After a gap, anything may have changed. */
  catchUp(): void {
    for (const [field, isAccepted] of Object.entries(this.accepted)) {
      // An extension's list, such as `events`, is named like those of the core.
      const list = /^(\w+)ListChanged$/.exec(field)?.[1];
      if (list && isAccepted && this.filter[field]) this.tell({ method: listChangedMethod(list), params: {} });
    }
    const uris = this.accepted.resourceSubscriptions;
    for (const uri of Array.isArray(uris) ? uris : []) this.tell({ method: RESOURCE_UPDATED, params: { uri } });
  }
}

/** Whether trying again could help. */
export function isPassing(error: unknown): boolean {
  if (!isMcpError(error)) return false;
  return (
    error.kind === 'connection' || error.kind === 'timeout' || error.retryable === true || (error.status ?? 0) >= 500
  );
}

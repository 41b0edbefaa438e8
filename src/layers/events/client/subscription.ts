/// <reference lib="esnext.disposable" preserve="true" />

import { type CallOptions, type Client, ErrorCode, isMcpError, type JsonObject, McpError } from '../../../core.ts';
import { backOff, countFailure, isObject, isPassing, noop, onAbort, quote } from '../../../extend.ts';
import {
  type DeliveryMode,
  type DeliveryStatus,
  type EventDescriptor,
  EventsErrorCode,
  type McpEvent,
  type SubscriptionParams,
} from '../protocol.ts';
import type { Delivery, Feed } from './feed.ts';
import { Inbox } from './inbox.ts';

/** What to subscribe to, and how. */
export interface SubscribeOptions {
  name: string;
  arguments?: JsonObject | undefined;
  /** Goes on from the `cursor` of an earlier subscription. The default is from now. */
  cursor?: string | null | undefined;
  /** With `cursor`: replays no event that is older than this now. */
  maxAgeMs?: number | undefined;
  /** The default is the first that both sides have of webhook, push and poll. */
  delivery?: DeliveryMode | undefined;
  /** Called where events may be missing, between the events before and after. The default is a report to `onError`. */
  onGap?: ((cursor: string | null) => void) | undefined;
  /** Closes the subscription. */
  signal?: AbortSignal | undefined;
  /** Extra HTTP headers for each of its requests. */
  headers?: CallOptions['headers'];
}

/** The events of one subscription. Leaving the loop closes it. */
export interface EventSubscription<Data = JsonObject> extends AsyncIterable<McpEvent<Data>>, AsyncDisposable {
  /**
   * The position to store. It covers an event once the loop asks for the next, so a crash repeats an event and skips
   * none. It is `null` where the server has no replay.
   */
  readonly cursor: string | null;
  readonly delivery: DeliveryMode;
  /** For a webhook: what the server said of its deliveries at the last refresh. */
  readonly deliveryStatus: DeliveryStatus | undefined;
  close(): Promise<void>;
}

/** What a subscription needs of the client's side of the extension. */
export interface Source {
  readonly client: Client;
  readonly minIntervalMs: number;
  readonly maxQueuedBytes: number;
  /** Lists the event types again, and gives this one. Rejects if it is gone. */
  describeAgain(): Promise<EventDescriptor>;
  deliveryFor(feed: Feed): Delivery;
}

/** A rest is cut into naps of this length, after each of which it sees whether the client has been closed. */
const NAP_MS = 1000;

/** Keeps one subscription going through failures, in any mode. */
export class Subscription implements EventSubscription, Feed {
  readonly client: Client;
  readonly inbox: Inbox;
  readonly delivery: DeliveryMode;
  readonly minIntervalMs: number;
  deliveryStatus: DeliveryStatus | undefined;
  hasStarted = false;
  readonly #source: Source;
  readonly #options: SubscribeOptions;
  readonly #over = new AbortController();
  /** The time before which no event is wanted. */
  readonly #oldest: number | undefined;
  #descriptor: EventDescriptor;
  /** Whether the event type has been listed again since the server last accepted the subscription. */
  #hasRelisted = false;
  #onStart: () => void = noop;
  #ended: Promise<void> | undefined;

  constructor(source: Source, descriptor: EventDescriptor, delivery: DeliveryMode, options: SubscribeOptions) {
    const { cursor = null, maxAgeMs } = options;
    this.client = source.client;
    this.inbox = new Inbox(cursor, source.maxQueuedBytes, (position) => this.#tellGap(position));
    this.delivery = delivery;
    this.minIntervalMs = source.minIntervalMs;
    this.#source = source;
    this.#options = options;
    this.#descriptor = descriptor;
    this.#oldest = cursor === null || maxAgeMs === undefined ? undefined : performance.now() - maxAgeMs;
  }

  get cursor(): string | null {
    return this.inbox.finished;
  }

  get signal(): AbortSignal {
    return this.#over.signal;
  }

  /** Resolves when the server has accepted the subscription. */
  start(): Promise<this> {
    const { signal } = this.#options;
    const delivery = this.#source.deliveryFor(this);
    const stopWatching = signal && onAbort(signal, () => void this.close());
    if (signal?.aborted) this.#over.abort();
    return new Promise((resolve, reject) => {
      this.#onStart = () => resolve(this);
      this.#ended = this.#keepGoing(delivery)
        .catch((error) => {
          reject(error);
          this.inbox.fail(error);
        })
        .finally(() => {
          reject(new McpError('cancelled', 'unknown', 'The subscription was cancelled', { cause: signal?.reason }));
          stopWatching?.();
          return delivery.close?.();
        });
    });
  }

  async close(): Promise<void> {
    this.#over.abort();
    this.inbox.close();
    await this.#ended;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  [Symbol.asyncIterator](): AsyncIterator<McpEvent> {
    return {
      next: () => this.inbox.take(),
      return: () => this.close().then(() => ({ done: true, value: undefined })),
    };
  }

  params(): SubscriptionParams {
    const { name, arguments: args } = this.#options;
    const maxAgeMs = this.#oldest === undefined ? undefined : Math.ceil(performance.now() - this.#oldest);
    return { name, arguments: args, cursor: this.inbox.received, maxAgeMs };
  }

  requestOptions(): CallOptions {
    return { signal: this.signal, headers: this.#options.headers, inputSchema: this.#descriptor.inputSchema };
  }

  confirm({ cursor, truncated }: { cursor?: unknown; truncated?: unknown }): void {
    if (truncated === true) this.inbox.addGap(cursor);
    else this.inbox.advance(cursor);
    this.hasStarted = true;
    this.#hasRelisted = false;
    this.#onStart();
  }

  async rest(ms: number, interruption?: AbortSignal): Promise<void> {
    const signals = interruption ? [this.signal, interruption] : [this.signal];
    const isCutShort = (): boolean => this.client.finished || signals.some(({ aborted }) => aborted);
    for (let left = ms; left > 0 && !isCutShort(); left -= NAP_MS) {
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          clearTimeout(timer);
          for (const stop of stops) stop();
          resolve();
        };
        const timer = setTimeout(wake, Math.min(left, NAP_MS));
        const stops = signals.map((signal) => onAbort(signal, wake));
      });
    }
  }

  async #keepGoing(delivery: Delivery): Promise<void> {
    let isStale = false;
    for (let failures = 0; !this.signal.aborted; ) {
      const startedAt = performance.now();
      let retryAfterMs = 0;
      try {
        if (isStale) await this.#relist();
        isStale = false;
        await delivery.run();
      } catch (error) {
        if (this.signal.aborted) return;
        if (isAboutOldListing(error) && !this.#hasRelisted && !isStale) isStale = true;
        else if (this.hasStarted && !this.client.finished && isWorthRetrying(error)) {
          this.client.report(error);
          retryAfterMs = Number(dataOf(error).retryAfterMs) || 0;
        } else throw error;
      }
      failures = countFailure(failures, performance.now() - startedAt);
      // Even the first wait is random, so that a server's restart does not bring all its clients back at once.
      await this.rest(Math.max(backOff(failures + 1), retryAfterMs));
    }
  }

  async #relist(): Promise<void> {
    this.#descriptor = await this.#source.describeAgain();
    this.#hasRelisted = true;
  }

  #tellGap(cursor: string | null): void {
    const { onGap, name } = this.#options;
    if (!onGap)
      this.client.report(new Error(`Events of ${quote(name)} may have been missed. Pass onGap to handle that`));
    else new Promise((resolve) => resolve(onGap(cursor))).catch((error) => this.client.report(error));
  }
}

function dataOf(error: unknown): JsonObject {
  return isMcpError(error) && isObject(error.data) ? error.data : {};
}

/** Whether the event type may have changed since it was listed. */
function isAboutOldListing(error: unknown): boolean {
  if (!isMcpError(error)) return false;
  if (error.code === EventsErrorCode.Unsupported) return dataOf(error).reason === 'schema_changed';
  return error.code === ErrorCode.HeaderMismatch || error.code === EventsErrorCode.NotFound;
}

function isWorthRetrying(error: unknown): boolean {
  if (!isMcpError(error)) return false;
  const isThrottled = error.status === 429 || dataOf(error).limit === 'verification';
  return isPassing(error) || isThrottled || error.code === ErrorCode.InternalError;
}

import type { Caller, JsonObject, MaybePromise, Schema, ServerCall } from '../../../core.ts';
import type { DeliveryMode } from '../protocol.ts';
import type { EventStore, ReplayLimits } from '../store.ts';
import type { WebhookOptions } from '../webhooks/options.ts';

/** How a server serves events. Times are in milliseconds. */
export interface ServeEventsOptions {
  /** How much of each event type's past is kept. */
  replay?: Partial<ReplayLimits>;
  /** Where replicas keep events together. A server with replicas must say `memory` to keep each one's events apart. */
  store?: EventStore | 'memory';
  /** Turns delivery by webhook on. */
  webhooks?: WebhookOptions;
  /** The size of one event as JSON. The default is 255 KiB, which leaves room for a cursor in a webhook's body. */
  maxEventBytes?: number;
  /** How often clients are asked to poll. The default is 5 seconds. */
  pollIntervalMs?: number;
  /** The longest that a stream stays silent. A client may ask for less, down to a second. The default is 30 seconds. */
  heartbeatMs?: number;
  /** How long a stream or a webhook relies on one answer of `authorize`. The default is a minute. */
  recheckMs?: number;
}

export const DEFAULT_NUMBERS = { maxEventBytes: 261_120, pollIntervalMs: 5000, heartbeatMs: 30_000, recheckMs: 60_000 };
export const DEFAULT_REPLAY: ReplayLimits = { maxEvents: 10_000, maxBytes: 16_777_216, maxAgeMs: 3_600_000 };

/** An event type as it is listed, but with either kind of schema. */
export interface EventDefinition<Input = Schema, Payload = Schema> {
  name: string;
  title?: string;
  description?: string;
  /** What a subscriber may ask for. Without it, the event type takes no arguments. */
  inputSchema?: Input;
  /** What `emit` takes. It describes an object. */
  payloadSchema: Payload;
  /** The default is every mode that the server has. */
  delivery?: readonly DeliveryMode[];
  _meta?: JsonObject;
}

/** Who wants events, and which. */
export interface EventSubscriber<Arguments = JsonObject> {
  readonly arguments: Arguments;
  readonly caller: Caller | undefined;
}

/** Who gets the events of one type. Each rule lets through only what it answers with `true`. */
export interface EventSettings<Arguments = JsonObject, Data = JsonObject, Context = unknown> {
  /** Whether this caller may see the event type. What is hidden is answered like what does not exist. */
  visible?(call: ServerCall<Context>): boolean;
  /** The scopes that a caller needs, all of them. They do not apply on a pipe that has no caller. */
  scopes?: readonly string[];
  /** Whether this caller may subscribe with these arguments. It is asked again as events flow: see `recheckMs`. */
  authorize?(subscriber: EventSubscriber<Arguments>): MaybePromise<boolean>;
  /** Whether one event is for this subscriber. It is asked for each event, in a replay too. */
  match?(data: Data, subscriber: EventSubscriber<Arguments>): boolean;
  /** A key with a slash is free for your own middleware, which reads it in `call.settings`. */
  [own: `${string}/${string}`]: unknown;
}

/** What may be said of an event beside its data. */
export interface EmitOptions {
  /** The id that the event has at its source, by which clients drop repeats. The default is a random one. */
  eventId?: string;
  /** When it happened. The default is now. */
  timestamp?: Date | string;
  _meta?: JsonObject;
}

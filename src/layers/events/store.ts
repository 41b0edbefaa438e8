// What the replicas of a server share for events, and where they keep it.
import type { Caller, JsonObject, MaybePromise } from '../../core.ts';
import type { DeliveryStatus } from './protocol.ts';

/** How much of one event type's past is kept for replay. */
export interface ReplayLimits {
  /** The default is 10,000. */
  maxEvents: number;
  /** The size of the events as JSON. The default is 16 MiB. */
  maxBytes: number;
  /** The default is an hour. */
  maxAgeMs: number;
}

/** A place in the log of one event type. Events are numbered from 1, and the numbers hold within one `epoch`. */
export interface LogPosition {
  readonly epoch: string;
  readonly index: number;
}

/** Events that follow each other in a log. */
export interface LogPage {
  /** Holds only letters, digits and hyphens. It changes whenever a number may have been given to another event. */
  readonly epoch: string;
  /** The number before that of the page's first event. */
  readonly after: number;
  /** The number of the newest event in the log. */
  readonly head: number;
  /** `at` is when the event was appended, in milliseconds since 1970. */
  readonly entries: readonly { readonly at: number; readonly json: string }[];
}

/** A webhook subscription. It holds secrets. */
export interface WebhookRecord {
  readonly id: string;
  readonly caller: Caller;
  /** As the client sent them. */
  readonly arguments: JsonObject;
  readonly url: string;
  readonly secret: string;
  /** The secret before a rotation, which signs as well for a while. */
  readonly previous?: { readonly secret: string; readonly until: number } | undefined;
  /** A refresh keeps it, so it tells a subscription from an earlier one with the same id. */
  readonly createdAt: number;
  readonly expiresAt: number;
}

/** How far the deliveries to a webhook have come. */
export interface WebhookProgress {
  readonly cursor: string;
  readonly status: DeliveryStatus;
  /** Whether events were skipped, and the receiver has not been told yet. */
  readonly owesGap?: boolean;
}

export interface StoredWebhook {
  readonly record: WebhookRecord;
  readonly progress: WebhookProgress;
}

/** How many webhook subscriptions one event type may have. */
export interface WebhookQuota {
  readonly maxSubscriptions: number;
  readonly maxSubscriptionsPerCaller: number;
}

/** What delivers the webhooks of one event type, in the one process whose turn that is. */
export interface WebhookLeader {
  /** Takes a subscription that is new to it or has changed, or with `undefined` one that is gone. */
  take(id: string, stored: StoredWebhook | undefined): void;
  /** Stops all deliveries, since another process may have taken over. */
  resign(): void;
}

/** The webhook subscriptions of one event type. */
export interface WebhookStore {
  get(id: string): MaybePromise<StoredWebhook | undefined>;
  /** Adds a subscription, or replaces only its record. Gives the limit that stands in the way, if one does. */
  put(stored: StoredWebhook, quota: WebhookQuota): MaybePromise<keyof WebhookQuota | undefined>;
  /** Gives whether it has deleted one. With `expiresAt`, it leaves a subscription that has been renewed since. */
  delete(id: string, expiresAt?: number): MaybePromise<boolean>;
  /** Notes the leader's progress. It may be written later. */
  save(id: string, progress: WebhookProgress): void;
  /** Hands over to another process. */
  close(): MaybePromise<void>;
}

/** Where replicas keep events together. `eventsOnRedis` of `mcp-keel/redis` makes one. */
export interface EventStore {
  /** Appends in the order of the calls, and drops the oldest events beyond the limits. */
  append(name: string, json: string, limits: ReplayLimits): Promise<void>;
  /** Gives some events after a position. For a position that it does not have, it gives the oldest. */
  read(name: string, after: LogPosition, limits: ReplayLimits): Promise<LogPage>;
  /** Calls back when the log of an event type may have grown, through any replica. Returns how to stop that. */
  watch(name: string, listener: () => void): () => void;
  /** Opens the webhook subscriptions of an event type. Of all who have opened them, one at a time is the leader. */
  webhooks(name: string, leader: WebhookLeader): WebhookStore;
}

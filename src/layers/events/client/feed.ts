import { type CallOptions, type Client, type ErrorObject, type JsonObject, McpError } from '../../../core.ts';
import { isObject, printable } from '../../../extend.ts';
import type { DeliveryStatus, SubscriptionParams } from '../protocol.ts';
import type { Inbox } from './inbox.ts';

/** What a mode of delivery needs of the subscription that it fills. */
export interface Feed {
  readonly client: Client;
  readonly inbox: Inbox;
  /** Aborts when the subscription is over. */
  readonly signal: AbortSignal;
  readonly minIntervalMs: number;
  /** Whether the server has accepted the subscription at any time. */
  readonly hasStarted: boolean;
  deliveryStatus: DeliveryStatus | undefined;
  /** What the subscription listens for, and from where on. */
  params(): SubscriptionParams;
  requestOptions(): CallOptions;
  /** Takes the server's word that the subscription is in force, with the position and whether there is a gap. */
  confirm(answer: { cursor?: unknown; truncated?: unknown }): void;
  /** Ends early when the subscription or the client does, or `signal` aborts. */
  rest(ms: number, signal?: AbortSignal): Promise<void>;
}

/** One mode of delivery. `run` lasts until it fails, or has to be run again. */
export interface Delivery {
  run(): Promise<void>;
  close?(): Promise<void>;
}

/** The local error for one that came inside a notification or a webhook's body. */
export function carriedError(error: unknown): McpError {
  const { code, message, data } = (isObject(error) ? error : {}) as Partial<ErrorObject>;
  const text = typeof message === 'string' ? printable(message) : 'The server gave no reason';
  return new McpError('protocol', 'answered', text, { code, data });
}

export function malformedEvent(event: unknown): McpError {
  const message = 'An event is malformed: it needs an eventId and an object as its data';
  return new McpError('protocol', 'answered', message, { data: event as JsonObject });
}

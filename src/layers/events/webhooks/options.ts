import type { DeliveryFailure } from '../protocol.ts';

/** One POST to a webhook. */
export interface WebhookPost {
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
  /** Whether its origin is among `trustedOrigins`, so that it may have a private address. */
  readonly trusted: boolean;
  readonly timeoutMs: number;
}

/** The receiver's answer with the start of its body, or why there was none. */
export type WebhookAnswer =
  | { readonly status: number; readonly body: string; readonly failure?: undefined }
  | { readonly failure: Extract<DeliveryFailure, 'connection_refused' | 'timeout' | 'tls_error'> };

/**
 * Sends one POST. It must follow no redirect, and unless the post is `trusted`, connect only to a public address that
 * it has checked itself. `webhookSender()` of `mcp-keel/events/node` does so.
 */
export type WebhookSender = (post: WebhookPost) => Promise<WebhookAnswer>;

/** How a server delivers by webhook. Times are in milliseconds. */
export interface WebhookOptions {
  send: WebhookSender;
  /** Origins of your own, such as `http://127.0.0.1:4000`, that need neither HTTPS nor a public address. */
  trustedOrigins?: readonly string[];
  /** The waits between the attempts at one message. The default is 2 s, 15 s, 1 minute and 5 minutes. */
  retryDelaysMs?: readonly number[];
  /** The longest that a subscription lasts without a refresh. The default is an hour. */
  ttlMs?: number;
  /** How long a receiver has to answer. The default is 5 seconds. */
  timeoutMs?: number;
  /** How many events of one subscription may be on their way. With 1 they arrive in order. The default is 8. */
  concurrency?: number;
  /** For each event type. The default is 10,000. */
  maxSubscriptions?: number;
  /** For each event type. The default is 100. */
  maxSubscriptionsPerCaller?: number;
}

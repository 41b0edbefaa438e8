// The wire shapes, methods and error codes of the events extension, for both roles.
import {
  defineMethod,
  type ErrorObject,
  type JsonObject,
  type JsonSchema,
  type Method,
  type MethodDefinition,
  REVISIONS,
} from '../../core.ts';
import { hasHandshake } from '../../extend.ts';

/** The id under which a server declares the extension. */
export const EVENTS_EXTENSION = 'io.modelcontextprotocol/events';

/** The JSON-RPC error codes that the extension adds. */
export const EventsErrorCode = {
  NotFound: -32023,
  Forbidden: -32024,
  ResourceExhausted: -32025,
  Unsupported: -32026,
  CallbackEndpointError: -32027,
} as const;

/** How events travel to a client. */
export type DeliveryMode = 'poll' | 'push' | 'webhook';

/** An event type, as it is listed. */
export interface EventDescriptor {
  name: string;
  description?: string;
  delivery: DeliveryMode[];
  inputSchema: JsonSchema;
  payloadSchema: JsonSchema;
  [field: string]: unknown;
}

/** One thing that has happened. */
export interface McpEvent<Data = JsonObject> {
  eventId: string;
  name: string;
  timestamp: string;
  data: Data;
  cursor?: string | null;
  _meta?: JsonObject;
}

/** Why a POST to a webhook failed. Nothing more is told, so that a caller cannot read other servers' answers. */
export type DeliveryFailure =
  'connection_refused' | 'timeout' | 'tls_error' | 'http_4xx' | 'http_5xx' | 'challenge_failed';

/** How the deliveries to a webhook are going. */
export interface DeliveryStatus {
  active: boolean;
  lastDeliveryAt?: string | null;
  lastError?: DeliveryFailure | null;
  failedSince?: string;
}

/** What a subscription listens for, and from where on. */
export interface SubscriptionParams {
  name: string;
  arguments?: JsonObject | undefined;
  cursor?: string | null | undefined;
  maxAgeMs?: number | undefined;
  [field: string]: unknown;
}

interface Positioned {
  cursor?: string | null;
  truncated?: boolean;
}

/** The result of `events/poll`. */
export interface PollResult extends Positioned {
  events: McpEvent[];
  hasMore?: boolean;
  nextPollMs?: number;
}

/** The result of `events/subscribe`. */
export interface SubscribeResult extends Positioned {
  id: string;
  refreshBefore: string | null;
  deliveryStatus?: DeliveryStatus;
}

/** The methods of the extension. */
export interface EventMethods {
  list: Method<JsonObject, { events: EventDescriptor[]; nextCursor?: string }>;
  poll: Method<SubscriptionParams, PollResult>;
  stream: Method<SubscriptionParams>;
  subscribe: Method<SubscriptionParams, SubscribeResult>;
  unsubscribe: Method<SubscriptionParams>;
  listChanged: Method;
  active: Method<Positioned & { heartbeatMs: number }>;
  event: Method<McpEvent>;
  heartbeat: Method<Positioned>;
  error: Method<{ error: ErrorObject }>;
  terminated: Method<{ error: ErrorObject }>;
}

/** The rows of the method table, for programs that send or relay these methods themselves. */
export const eventMethods: EventMethods = /* @__PURE__ */ (() => {
  // The extension came with the first revision that has no handshake.
  const since = REVISIONS.filter((id) => !hasHandshake(id)).at(-1);
  const row = <Params, Result>(definition: MethodDefinition) =>
    defineMethod<Params, Result>({ extension: EVENTS_EXTENSION, declaredBy: 'server', since, ...definition });
  const notification = <Params>(name: string) =>
    row<Params, JsonObject>({ method: `notifications/events/${name}`, from: 'server', notification: true });
  const byName = { subject: 'name', mirrorsArguments: true };
  return {
    list: row({ method: 'events/list', items: 'events', itemKey: 'name' }),
    poll: row({ ...byName, method: 'events/poll', items: 'events' }),
    stream: row({ ...byName, method: 'events/stream', subscription: true }),
    subscribe: row({ ...byName, method: 'events/subscribe' }),
    unsubscribe: row({ ...byName, method: 'events/unsubscribe' }),
    listChanged: notification('list_changed'),
    active: notification('active'),
    event: notification('event'),
    heartbeat: notification('heartbeat'),
    error: notification('error'),
    terminated: notification('terminated'),
  };
})();

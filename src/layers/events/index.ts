// mcp-keel/events: the events extension, for both roles.
export { type Events, type FollowEventsOptions, followEvents } from './client/follow.ts';
export { type ReceivedPost, type ReceiverAnswer, WebhookReceiver } from './client/receiver.ts';
export type { EventSubscription, SubscribeOptions } from './client/subscription.ts';
export {
  type DeliveryFailure,
  type DeliveryMode,
  type DeliveryStatus,
  EVENTS_EXTENSION,
  type EventDescriptor,
  type EventMethods,
  EventsErrorCode,
  eventMethods,
  type McpEvent,
  type PollResult,
  type SubscribeResult,
  type SubscriptionParams,
} from './protocol.ts';
export type {
  EmitOptions,
  EventDefinition,
  EventSettings,
  EventSubscriber,
  ServeEventsOptions,
} from './server/options.ts';
export { type EventEmitter, type EventService, serveEvents } from './server/serve.ts';
export type * from './store.ts';
export type { WebhookAnswer, WebhookOptions, WebhookPost, WebhookSender } from './webhooks/options.ts';

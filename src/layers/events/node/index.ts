// mcp-keel/events/node: the two ends of a webhook, on Node's own HTTP.
export { webhookListener } from './listener.ts';
export { type WebhookSenderOptions, webhookSender } from './sender.ts';

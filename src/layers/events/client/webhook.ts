import type { McpError } from '../../../core.ts';
import { noop } from '../../../extend.ts';
import { eventMethods } from '../protocol.ts';
import { carriedError, type Delivery, type Feed, malformedEvent } from './feed.ts';
import { isEvent } from './inbox.ts';
import type { WebhookReceiver } from './receiver.ts';

/** Short, so that the subscriptions of a process that has died soon lapse, and those of a server that has soon return. */
const TTL_MS = 300_000;
/** The part of a grant after which it is refreshed. */
const REFRESH_AT = 2 / 3;
/** Parsed JSON takes several times the room of its text. */
const PARSED_FACTOR = 4;

/** Has the server post to a receiver, and keeps that subscription alive. */
export function byWebhook(feed: Feed, receiver: WebhookReceiver): Delivery {
  const { client, inbox } = feed;
  let termination: McpError | undefined;
  let interruption = new AbortController();
  let lastGapId: string | undefined;
  /** When the server stops holding the subscription, by our clock. */
  let heldUntil = Infinity;

  const { url, secret, close } = receiver.open((body, bytes, messageId) => {
    if (body.type === 'terminated') {
      termination = carriedError(body.error);
      heldUntil = 0;
      interruption.abort();
    } else if (body.type === 'gap') {
      if (messageId !== lastGapId) inbox.addGap(body.cursor);
      lastGapId = messageId;
    } else if (body.type === undefined) {
      if (!isEvent(body)) {
        client.report(malformedEvent(body));
        return 410;
      }
      if (inbox.isFull) return 503;
      inbox.add(body, bytes * PARSED_FACTOR, body.cursor);
    }
    return 204;
  });

  return {
    async run() {
      termination = undefined;
      interruption = new AbortController();
      while (!feed.signal.aborted) {
        const params = { ...feed.params(), delivery: { mode: 'webhook', url, secret }, ttlMs: TTL_MS };
        const hasLost = params.cursor === null && performance.now() > heldUntil;
        const grant = await client.request(eventMethods.subscribe, params, feed.requestOptions());
        const deadline = Date.parse(grant.refreshBefore ?? '') || Infinity;
        const leftMs = Math.min(deadline - Date.now(), TTL_MS);
        heldUntil = performance.now() + leftMs;
        feed.deliveryStatus = grant.deliveryStatus;
        // A body that came meanwhile may have brought a later position than the answer has.
        const cursor = inbox.received === params.cursor ? grant.cursor : undefined;
        feed.confirm({ cursor, truncated: hasLost || grant.truncated });
        await feed.rest(Math.max(leftMs * REFRESH_AT, feed.minIntervalMs), interruption.signal);
        if (termination) throw termination;
      }
    },
    async close() {
      close();
      if (!feed.hasStarted || termination) return;
      const { name, arguments: args } = feed.params();
      const options = { ...feed.requestOptions(), signal: undefined };
      // If the server cannot be told, the subscription lapses by itself.
      await client.request(eventMethods.unsubscribe, { name, arguments: args, delivery: { url } }, options).catch(noop);
    },
  };
}

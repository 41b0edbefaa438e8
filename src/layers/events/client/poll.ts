import { eventMethods } from '../protocol.ts';
import { type Delivery, type Feed, malformedEvent } from './feed.ts';
import { isEvent, sizeOf } from './inbox.ts';

/** Asks for events at the pace that the server names. */
export function byPoll(feed: Feed): Delivery {
  const { client, inbox } = feed;
  return {
    async run() {
      while (!feed.signal.aborted) {
        const before = inbox.received;
        const page = await client.request(eventMethods.poll, feed.params(), feed.requestOptions());
        // The page's cursor is the position after its events, so a gap before them must not carry it.
        feed.confirm({ truncated: page.truncated, cursor: page.events.length === 0 ? page.cursor : undefined });
        for (const event of page.events) {
          if (isEvent(event)) inbox.add(event, sizeOf(event), undefined);
          else client.report(malformedEvent(event));
        }
        inbox.advance(page.cursor);
        const hasMoved = before === null ? page.events.length > 0 : inbox.received !== before;
        if (inbox.isFull) await inbox.room();
        if (page.hasMore === true && hasMoved) continue;
        await feed.rest(Math.max(Number(page.nextPollMs) || 0, feed.minIntervalMs));
      }
    },
  };
}

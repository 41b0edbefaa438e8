import { type Client, type JsonObject, McpError } from '../../../core.ts';
import { onAbort, overLimit, timerDelay } from '../../../extend.ts';
import { eventMethods } from '../protocol.ts';
import type { Timer } from '../timers.ts';
import { carriedError, type Delivery, type Feed, malformedEvent } from './feed.ts';
import { isEvent, sizeOf } from './inbox.ts';

const DEFAULT_HEARTBEAT_MS = 30_000;
const SILENT_INTERVALS = 3;
const NOTIFICATIONS = ['active', 'event', 'heartbeat', 'error', 'terminated'] as const;

/** Hands each notification of a stream to the request that it belongs to. */
export function hearStreams(client: Client): void {
  for (const kind of NOTIFICATIONS) {
    client.handle(eventMethods[kind].method, (params, { context }) => {
      if (context instanceof Stream) context.hear(kind, params);
    });
  }
}

/** Holds an `events/stream` request open. */
export function byPush(feed: Feed): Delivery {
  return {
    async run() {
      while (!feed.signal.aborted) {
        const stream = new Stream(feed);
        await stream.run();
        if (!stream.hasFilledInbox) return;
        await feed.inbox.room();
      }
    },
  };
}

/** One `events/stream` request. */
class Stream {
  hasFilledInbox = false;
  readonly #feed: Feed;
  readonly #over = new AbortController();
  #isActive = false;
  #failure: McpError | undefined;
  #patienceMs: number;
  #heardAt = performance.now();
  #watchdog: Timer | undefined;

  constructor(feed: Feed) {
    this.#feed = feed;
    this.#patienceMs = feed.client.limits.requestTimeout;
  }

  async run(): Promise<void> {
    const feed = this.#feed;
    const { signal } = this.#over;
    const stopWatching = onAbort(feed.signal, () => this.#over.abort());
    this.#watch();
    try {
      await feed.client.request(eventMethods.stream, feed.params(), {
        ...feed.requestOptions(),
        signal,
        context: this,
      });
    } catch (error) {
      // A stream that breaks after it has begun is opened again, like one that the server ends.
      const hasBroken = this.#isActive && (error as McpError).kind === 'connection';
      if (!signal.aborted && !hasBroken) throw error;
    } finally {
      stopWatching();
      clearTimeout(this.#watchdog);
    }
    if (this.#failure) throw this.#failure;
    if (!this.#isActive) throw new McpError('connection', 'answered', 'The server ended the stream of events at once');
  }

  hear(kind: (typeof NOTIFICATIONS)[number], params: JsonObject): void {
    const { inbox, client } = this.#feed;
    if (this.#over.signal.aborted) return;
    this.#heardAt = performance.now();
    if (kind === 'event') {
      if (isEvent(params)) inbox.add(params, sizeOf(params), params.cursor);
      else client.report(malformedEvent(params));
      // A stream cannot be paused. So it is closed, and opened again from the cursor when the loop has caught up.
      this.hasFilledInbox = inbox.isFull;
      if (inbox.isFull) this.#over.abort();
    } else if (kind === 'active') this.#activate(params);
    else if (kind === 'heartbeat') inbox.advance(params.cursor);
    else if (kind === 'error') client.report(carriedError(params.error));
    else this.#end(carriedError(params.error));
  }

  #activate(params: JsonObject): void {
    const feed = this.#feed;
    // Without a cursor, whatever happened between two streams is lost.
    const hasLost = !this.#isActive && feed.hasStarted && feed.inbox.received === null;
    const granted = Number(params.heartbeatMs) > 0 ? Number(params.heartbeatMs) : DEFAULT_HEARTBEAT_MS;
    this.#isActive = true;
    this.#patienceMs = SILENT_INTERVALS * Math.max(granted, feed.minIntervalMs);
    this.#watch();
    feed.confirm({ cursor: params.cursor, truncated: hasLost || params.truncated });
  }

  #watch(): void {
    const left = this.#heardAt + this.#patienceMs - performance.now();
    clearTimeout(this.#watchdog);
    if (left > 0) this.#watchdog = setTimeout(() => this.#watch(), timerDelay(left));
    else if (this.#isActive) this.#over.abort();
    else {
      const [option, limit] = ['requestTimeout', this.#patienceMs];
      this.#end(
        new McpError('timeout', 'unknown', overLimit('The wait for the stream', option, limit), { option, limit }),
      );
    }
  }

  #end(failure: McpError): void {
    this.#failure = failure;
    this.#over.abort();
  }
}

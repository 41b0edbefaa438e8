import type { BaseServer, Infer, InferInput, MaybePromise, Schema, ServerCall } from '../../../core.ts';
import { andThen, positiveNumbers, quote } from '../../../extend.ts';
import { replicas, subscriptions } from '../../../features.ts';
import {
  type DeliveryMode,
  EVENTS_EXTENSION,
  eventMethods,
  type McpEvent,
  type PollResult,
  type SubscriptionParams,
} from '../protocol.ts';
import { Webhooks } from '../webhooks/service.ts';
import { EventCatalog } from './catalog.ts';
import { EventType, type Surroundings, unknownEvent } from './event-type.ts';
import { EventLog } from './log.ts';
import {
  DEFAULT_NUMBERS,
  DEFAULT_REPLAY,
  type EmitOptions,
  type EventDefinition,
  type EventSettings,
  type ServeEventsOptions,
} from './options.ts';
import { argumentsOf, numberOf, startOf } from './params.ts';
import { Reader } from './reader.ts';
import { SharedLog } from './shared-log.ts';
import { EventStream } from './stream.ts';

/** The author's hold on one event type. */
export interface EventEmitter<Data> {
  /** Checks the data, and resolves once the event is in the log. It does not wait for any subscriber. */
  emit(data: Data, options?: EmitOptions): Promise<void>;
  /** Takes the event type away, and tells its subscribers so. */
  remove(): void;
}

/** The events of one server. */
export interface EventService<Context = unknown> {
  define<const Payload extends Schema, const Input extends Schema = { type: 'object' }>(
    definition: EventDefinition<Input, Payload>,
    settings?: EventSettings<Infer<Input>, Infer<Payload>, Context>,
  ): EventEmitter<InferInput<Payload>>;
  /** Ends the streams, leaves the webhooks to another replica, and answers "busy" from then on. Call it on shutdown. */
  close(): Promise<void>;
}

const LIST_TOPIC = 'events';
const DEFAULT_PAGE_EVENTS = 1000;
const PAGE_BYTES = 1_048_576;
const SHORTEST_HEARTBEAT_MS = 1000;

/**
 * Declares the events extension. Each event type that is defined can be polled, pushed, and with the option `webhooks`
 * posted.
 *
 * @example
 * const deployed = serveEvents(server).define({ name: 'deployed', payloadSchema: z.object({ app: z.string() }) });
 * await deployed.emit({ app: 'shop' });
 */
export function serveEvents<Context>(
  typedServer: BaseServer<Context>,
  { replay = {}, store, webhooks: webhookOptions, ...chosen }: ServeEventsOptions = {},
): EventService<Context> {
  const server = typedServer as BaseServer;
  const { maxEventBytes, pollIntervalMs, heartbeatMs, recheckMs } = positiveNumbers(DEFAULT_NUMBERS, chosen);
  const limits = positiveNumbers({ ...DEFAULT_REPLAY }, replay);
  const shared = store === 'memory' ? undefined : store;
  if (shared && typeof shared.append !== 'function') throw new TypeError('store must be an EventStore, or "memory"');
  if (served.has(server)) throw new TypeError('This server serves events already');
  const catalog = new EventCatalog(server.options.pageSize ?? 1000);
  const webhooks = webhookOptions && new Webhooks(webhookOptions, shared);
  const changes = server.install(subscriptions);
  const sharing = server.install(replicas);
  // Half of a message leaves room for what goes around the events.
  const pageBytes = Math.min(PAGE_BYTES, server.limits.maxMessageBytes / 2);
  const surroundings: Surroundings = {
    server,
    modes: webhooks ? ['poll', 'push', 'webhook'] : ['poll', 'push'],
    maxEventBytes: Math.min(maxEventBytes, limits.maxBytes, server.limits.maxMessageBytes / 2),
    recheckMs,
    openLog: (name) =>
      shared ? new SharedLog(name, shared, limits, (error) => server.report(error)) : new EventLog(limits),
  };

  /** Admits a request, and gives it a reader at its cursor. */
  function open<Result>(
    params: SubscriptionParams,
    call: ServerCall,
    mode: DeliveryMode,
    use: (type: EventType, reader: Reader, truncated: boolean) => MaybePromise<Result>,
  ): MaybePromise<Result> {
    const type = catalog.require(call, mode);
    return andThen(type.admit(argumentsOf(params), call.caller), (subscriber) =>
      andThen(type.log.catchUp(), () => {
        type.requireServed();
        const start = startOf(params, type.log);
        return use(type, new Reader(type, subscriber, start), start.truncated);
      }),
    );
  }

  function nextPage(reader: Reader, maxEvents: number, truncated: boolean): PollResult {
    const events: McpEvent[] = [];
    let bytes = 0;
    let entry = reader.peek();
    for (; entry && events.length + 1 <= maxEvents; entry = reader.peek()) {
      // A character takes up to three bytes.
      bytes += entry.json.length * 3;
      if (bytes > pageBytes && events.length > 0) break;
      events.push(entry.event);
      reader.index++;
    }
    return { events, cursor: reader.cursor, truncated, hasMore: entry !== undefined, nextPollMs: pollIntervalMs };
  }

  function withdraw(type: EventType, cause: 'removed' | 'closed'): MaybePromise<void> {
    if (type.end) return undefined;
    const reason = cause === 'removed' ? unknownEvent(type.descriptor.name) : undefined;
    type.end = cause;
    if (reason) catalog.delete(type);
    for (const end of type.streams) end(reason);
    type.log.close();
    return webhooks?.withdraw(type, reason);
  }

  const announce = (): void => changes.publish(LIST_TOPIC, eventMethods.listChanged.method, {}, { local: true });

  served.add(server);
  server.declare({ extensions: { [EVENTS_EXTENSION]: { listChanged: true } } });
  for (const method of Object.values(eventMethods)) {
    server.declare(method);
    if (method.subject) server.addresses(method.method, (call) => catalog.find(call));
  }
  changes.subscribable('eventsListChanged', (wanted) =>
    wanted === true ? { accepted: true, topics: [LIST_TOPIC] } : undefined,
  );
  server.handle(eventMethods.list, (params, call) => catalog.page(params, call));
  server.handle(eventMethods.poll, (params, call) => {
    const maxEvents = numberOf(params, 'maxEvents', 1) ?? DEFAULT_PAGE_EVENTS;
    return open(params, call, 'poll', (_, reader, truncated) => nextPage(reader, maxEvents, truncated));
  });
  server.handle(eventMethods.stream, (params, call) => {
    const wanted = Math.max(numberOf(params, 'heartbeatMs') ?? heartbeatMs, SHORTEST_HEARTBEAT_MS);
    const granted = Math.ceil(Math.min(wanted, heartbeatMs));
    return open(params, call, 'push', (type, reader, truncated) =>
      new EventStream(type, reader, call, granted).run(truncated),
    );
  });
  // No event type is delivered by webhook unless there is that option, so `require` throws first.
  server.handle(eventMethods.subscribe, (params, call) => {
    const type = catalog.require(call, 'webhook');
    return (webhooks as Webhooks).subscribe(type, params, call);
  });
  server.handle(eventMethods.unsubscribe, (params, call) => {
    const type = catalog.require(call, 'webhook');
    return (webhooks as Webhooks).unsubscribe(type, params, call);
  });

  return {
    define(definition, settings = {}) {
      if (catalog.has(definition.name)) throw new TypeError(`${quote(definition.name)} is among the events already`);
      const type = new EventType(definition, settings as EventSettings, surroundings);
      catalog.add(type);
      if (type.descriptor.delivery.includes('webhook')) webhooks?.serve(type);
      announce();
      return {
        async emit(data, options) {
          if (!store && sharing.shared.bus) {
            throw new TypeError(
              'The other replicas would miss this event. Give serveEvents a store: see eventsOnRedis',
            );
          }
          return type.emit(data, options);
        },
        remove() {
          if (type.end) return;
          Promise.resolve(withdraw(type, 'removed')).catch((error) => server.report(error));
          announce();
        },
      };
    },
    async close() {
      await Promise.all(catalog.all().map((type) => withdraw(type, 'closed')));
    },
  };
}

const served = /* @__PURE__ */ new WeakSet<object>();

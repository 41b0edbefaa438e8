import { type CallOptions, type Client, isMcpError, type JsonObject, McpError } from '../../../core.ts';
import { isObject, messageOf, paramHeaders, positiveNumbers, quote } from '../../../extend.ts';
import { checkOptions, type OptionKinds } from '../../auth/common/index.ts';
import { type DeliveryMode, type EventDescriptor, EventsErrorCode, eventMethods } from '../protocol.ts';
import { byPoll } from './poll.ts';
import { byPush, hearStreams } from './push.ts';
import type { WebhookReceiver } from './receiver.ts';
import { type EventSubscription, type Source, type SubscribeOptions, Subscription } from './subscription.ts';
import { byWebhook } from './webhook.ts';

/** How a client follows events. */
export interface FollowEventsOptions {
  /** Turns delivery by webhook on. */
  receiver?: WebhookReceiver;
  /** The shortest wait between two polls or refreshes, whatever the server asks for. The default is a second. */
  minIntervalMs?: number;
  /** The events that may wait for one subscription's loop. The rest wait on the server. The default is 16 MiB. */
  maxQueuedBytes?: number;
}

/** A client's hold on a server's events. */
export interface Events {
  /** The event types that the server offers to this caller. */
  list(options?: CallOptions): Promise<EventDescriptor[]>;
  /** Resolves when the server has accepted the subscription. `Data` is not checked against the payload's schema. */
  subscribe<Data = JsonObject>(options: SubscribeOptions): Promise<EventSubscription<Data>>;
}

const SUBSCRIBE_KINDS: OptionKinds<SubscribeOptions> = {
  name: 'string',
  arguments: 'object',
  cursor: 'any',
  maxAgeMs: 'number',
  delivery: 'string',
  onGap: 'function',
  signal: 'object',
  headers: 'object',
};

/**
 * Lets a client list a server's event types and subscribe to them.
 *
 * @example
 * for await (const { data } of await followEvents(client).subscribe({ name: 'deployed' })) console.log(data);
 */
export function followEvents(client: Client, { receiver, ...chosen }: FollowEventsOptions = {}): Events {
  const numbers = positiveNumbers({ minIntervalMs: 1000, maxQueuedBytes: 16_777_216 }, chosen);
  const usable: readonly DeliveryMode[] = receiver ? ['webhook', 'push', 'poll'] : ['push', 'poll'];
  let known: readonly EventDescriptor[] = [];

  function isSound(descriptor: EventDescriptor): boolean {
    try {
      if (!isObject(descriptor) || typeof descriptor.name !== 'string' || !Array.isArray(descriptor.delivery)) {
        throw new Error('it needs a name and a list as its delivery');
      }
      paramHeaders(descriptor.inputSchema);
      return true;
    } catch (error) {
      client.report(
        new Error(`The event type ${quote(descriptor?.name)} is left out of the list: ${messageOf(error)}`),
      );
      return false;
    }
  }

  async function list(options?: CallOptions): Promise<EventDescriptor[]> {
    const listed = (await client.list(eventMethods.list, undefined, options)).events.filter(isSound);
    // Headers may say who is calling, so what they bring is not for other subscriptions.
    if (!options?.headers) known = [...listed];
    return listed;
  }

  async function describe({ name, signal, headers }: SubscribeOptions): Promise<EventDescriptor> {
    const descriptor = (await list({ signal, headers })).find((each) => each.name === name);
    if (descriptor) return descriptor;
    const details = { code: EventsErrorCode.NotFound, data: { kind: 'event' } };
    throw new McpError('protocol', 'not-sent', `The server lists no event type ${quote(name)}`, details);
  }

  function start(descriptor: EventDescriptor, mode: DeliveryMode, options: SubscribeOptions): Promise<Subscription> {
    const source: Source = {
      client,
      ...numbers,
      describeAgain: () => describe(options),
      deliveryFor: (feed) =>
        mode === 'webhook'
          ? byWebhook(feed, receiver as WebhookReceiver)
          : mode === 'push'
            ? byPush(feed)
            : byPoll(feed),
    };
    return new Subscription(source, descriptor, mode, options).start();
  }

  async function subscribe(options: SubscribeOptions): Promise<Subscription> {
    checkOptions('subscribe', options, SUBSCRIBE_KINDS);
    const { name, delivery } = options;
    if (delivery && !usable.includes(delivery)) {
      throw new TypeError(`delivery must be one of ${usable.join(', ')}. Webhooks need the option receiver`);
    }
    const descriptor = known.find((each) => each.name === name) ?? (await describe(options));
    const wanted = delivery ? [delivery] : usable;
    const modes = wanted.filter((each) => descriptor.delivery.includes(each));
    if (modes.length === 0) {
      const message = `The event type ${quote(name)} is delivered by ${quote(descriptor.delivery)}, and not by ${wanted.join(' or ')}`;
      throw new McpError('not-negotiated', 'not-sent', message);
    }
    for (;;) {
      const mode = modes.shift() as DeliveryMode;
      try {
        return await start(descriptor, mode, options);
      } catch (error) {
        if (modes.length === 0 || !mayBeAboutMode(error, mode)) throw error;
        client.report(error);
      }
    }
  }

  for (const method of Object.values(eventMethods)) client.declare(method);
  hearStreams(client);
  return { list, subscribe: subscribe as Events['subscribe'] };
}

/** Whether another mode of delivery may work where this one has failed to begin. */
function mayBeAboutMode(error: unknown, mode: DeliveryMode): boolean {
  if (!isMcpError(error)) return false;
  // A server gives webhooks only to callers that are signed in, which none is on stdio.
  if (mode === 'webhook') return error.code === EventsErrorCode.Forbidden;
  // A proxy that holds a response until its end never lets a stream begin.
  return error.kind === 'timeout';
}

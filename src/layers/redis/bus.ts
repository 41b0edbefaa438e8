// A bus on Redis's publish and subscribe. Redis disconnects a subscriber that falls 32 MB behind, so only a little goes
// on the channel at a time. A large message, or a burst of small ones, is stored as a parcel that each replica fetches.
//
// Each message on the channel starts with an id of 32 digits, whose first 24 name the sender. Then comes a space and
// the text. An id alone names a parcel, and if there is no such parcel, messages have been lost.
import type { Bus } from '../../core.ts';
import { Allowance, SMALL } from './allowance.ts';
import { type Connection, randomId } from './connection.ts';
import { EVEN_IF_FULL, evaluation } from './lua.ts';

const ID_LENGTH = 32;
const SENDER_LENGTH = 24;
/** A parcel takes no further message once it has this many characters. */
const PARCEL_SIZE = 1_048_576;
/** A proxy in front of Redis may count too few subscribers, so a parcel outlasts its last known reader by this long. */
const LINGER_MS = 500;

const PUBLISH = `for at = 2, #ARGV do redis.call('PUBLISH', ARGV[1], ARGV[at]) end`;

// A parcel is in transit, like a message on the channel, so a full Redis does not refuse it.
const POST = `${EVEN_IF_FULL}
local readers = redis.call('PUBLISH', ARGV[1], ARGV[2]) - 1
redis.call('HSET', KEYS[1], 'texts', ARGV[3], 'readers', readers)
redis.call('PEXPIRE', KEYS[1], readers > 0 and ARGV[4] or ${LINGER_MS})`;

const FETCH = `
local size = redis.call('HSTRLEN', KEYS[1], 'texts')
if size > tonumber(ARGV[1]) then return size end
if size == 0 then return {} end
${EVEN_IF_FULL}
if redis.call('HINCRBY', KEYS[1], 'readers', -1) == 0 then redis.call('PEXPIRE', KEYS[1], ${LINGER_MS}) end
return {redis.call('HGET', KEYS[1], 'texts')}`;

interface Subscriber {
  onMessage(text: string): void;
  onGap(): void;
}

/** Messages that leave in one command, and so succeed or fail together. */
interface Batch {
  readonly texts: string[];
  size: number;
  readonly sent: Promise<unknown>;
}

export function redisBus(redis: Connection): Bus {
  const sender = randomId().slice(0, SENDER_LENGTH);
  const subscribers = new Set<Subscriber>();
  listen(redis, sender, {
    onMessage(text) {
      for (const { onMessage } of subscribers) redis.guard(() => onMessage(text));
    },
    onGap() {
      for (const { onGap } of subscribers) redis.guard(onGap);
    },
  });
  return {
    publish: publisher(redis, sender),
    subscribe(onMessage, onGap) {
      const subscriber = { onMessage, onGap };
      subscribers.add(subscriber);
      return () => void subscribers.delete(subscriber);
    },
  };
}

/** Sends one batch at a time, in order. What is published meanwhile joins the next. */
function publisher(redis: Connection, sender: string): Bus['publish'] {
  const allowance = new Allowance(redis.maxQueuedBytes);
  const newId = (): string => sender + randomId().slice(SENDER_LENGTH);
  const ownId = newId();
  let filling: Batch | undefined;
  let lastSent: Promise<unknown> = Promise.resolve();
  let hasLost = false;

  function send({ texts, size }: Batch): Promise<unknown> {
    if (size > SMALL) {
      const id = newId();
      const args = [redis.channel, redis.message('bus', id), JSON.stringify(texts), redis.leaseMs];
      return redis.send(evaluation(POST, redis.key(`parcel:${id}`), args), { isAccepted: true });
    }
    const messages = texts.map((text) => redis.message('bus', `${ownId} ${text}`));
    if (messages.length === 1) return redis.send(['PUBLISH', redis.channel, ...messages]);
    // The script touches no key. It names one, by which a proxy can route it.
    return redis.run(PUBLISH, redis.key('epoch'), [redis.channel, ...messages]);
  }

  function noteLoss(): void {
    hasLost = true;
  }

  function startBatch(): Batch {
    const sent = lastSent
      .then(() => {
        if (filling === batch) filling = undefined;
        return send(batch);
      })
      .finally(() => {
        for (const { length } of batch.texts) allowance.giveBack(length);
      });
    const batch: Batch = { texts: [], size: 0, sent };
    lastSent = sent.catch(noteLoss);
    return batch;
  }

  // Replicas that never lost Redis cannot know that this one had something to say while it did.
  redis.onBeat.add(() => {
    if (!hasLost) return;
    hasLost = false;
    redis.send(['PUBLISH', redis.channel, redis.message('bus', ownId)]).catch(noteLoss);
  });

  return async (text) => {
    if (!allowance.take(text.length)) {
      noteLoss();
      throw redis.overloaded();
    }
    if (!filling || filling.size >= PARCEL_SIZE) filling = startBatch();
    filling.texts.push(text);
    filling.size += ID_LENGTH + text.length;
    await filling.sent;
  };
}

/** Hands on what other replicas say, in order: messages that come while a parcel is being fetched wait for it. */
function listen(redis: Connection, sender: string, subscriber: Subscriber): void {
  const allowance = new Allowance(redis.maxQueuedBytes);
  let inbox: string[] = [];
  let isDelivering = false;
  let hasOverflowed = false;

  async function openParcel(id: string): Promise<void> {
    const [json] = await redis.read<[string?]>(FETCH, redis.key(`parcel:${id}`)).catch(() => []);
    if (json === undefined) subscriber.onGap();
    else for (const text of JSON.parse(json)) subscriber.onMessage(text);
  }

  async function deliver(): Promise<void> {
    isDelivering = true;
    while (inbox.length > 0) {
      const messages = inbox;
      inbox = [];
      for (const message of messages) {
        if (message.length === ID_LENGTH) await openParcel(message).catch(subscriber.onGap);
        else subscriber.onMessage(message.slice(ID_LENGTH + 1));
        allowance.giveBack(message.length);
      }
      if (hasOverflowed) subscriber.onGap();
      hasOverflowed = false;
    }
    isDelivering = false;
  }

  redis.listen('bus', (message) => {
    if (message.startsWith(sender)) return;
    if (allowance.take(message.length)) inbox.push(message);
    else hasOverflowed = true;
    if (!isDelivering) void deliver();
  });
  redis.onGap.add(subscriber.onGap);
}

import { ErrorCode, RpcError } from '../../core.ts';
import { messageOf } from '../../extend.ts';

/** The part of a client from the `redis` package's `createClient` that is used. */
export interface RedisClient {
  readonly options?: { readonly database?: number | undefined; readonly keyPrefix?: unknown } | undefined;
  // biome-ignore lint/suspicious/noExplicitAny: the package's own types differ between its versions
  duplicate(overrides?: any): any;
}

interface Connection {
  connect(): Promise<unknown>;
  sendCommand(args: readonly string[]): Promise<unknown>;
  subscribe(channel: string, listener: (message: string) => void): Promise<unknown>;
  on(event: 'error', listener: (error: unknown) => void): unknown;
  unref(): void;
  destroy(): void;
}

/** A subscribed connection may be unable to take other commands, so there are two. They live and die together. */
interface Pair {
  readonly commands: Connection;
  readonly events: Connection;
  isUp: boolean;
  /** Ticks for which connecting, or a heartbeat, has gone unanswered. */
  silence: number | undefined;
}

/** What a link is set up with. */
export interface LinkSettings {
  /** What every key starts with. */
  readonly prefix: string;
  readonly leaseMs: number;
  report(error: unknown): void;
}

/** The first letter of a message on the channel says which part it is for. */
export type Kind = 'bus' | 'task' | 'wake';

/** Lua that sets `now` to Redis's clock in milliseconds. Leases go by that, so replicas' clocks need not agree. */
export const NOW = `local time = redis.call('TIME') local now = time[1] * 1000 + math.floor(time[2] / 1000)`;

/** How long what all replicas share is kept after the last of them has gone. */
export const SHARED_LIFETIME = 7 * 24 * 3_600_000;

const TICKS_PER_LEASE = 10;
/** Counted in ticks rather than time, so that a stall of our own does not look like Redis's. */
const PATIENCE_TICKS = 3;
const KEYS_PER_SCRIPT = 500;

// A count that has gone back shows that Redis came back with older data than it had.
const BEAT = `
local epoch, count = unpack(redis.call('HMGET', KEYS[1], 'epoch', 'count'))
if not epoch or (epoch == ARGV[1] and tonumber(count) < tonumber(ARGV[2])) then
  epoch = ARGV[3]
  redis.call('HSET', KEYS[1], 'epoch', epoch)
end
count = redis.call('HINCRBY', KEYS[1], 'count', 1)
redis.call('PEXPIRE', KEYS[1], ARGV[4])
return {epoch, count}`;

const RENEW = `${NOW}
for _, key in ipairs(KEYS) do
  if redis.call('EXISTS', key) == 1 then
    redis.call('HSET', key, 'lease', now + ARGV[1])
    if ARGV[2] then redis.call('PEXPIRE', key, ARGV[2]) end
  end
end`;

/** 32 unguessable hexadecimal digits. */
export function randomId(): string {
  return crypto.randomUUID().replaceAll('-', '');
}

/** A replica's connection to Redis. It never queues: while Redis is away, commands fail at once. */
export class Link {
  readonly leaseMs: number;
  readonly channel: string;
  /** Names the data in Redis. It changes when any may have been lost. */
  epoch = '';
  /** Called on each heartbeat. */
  readonly onBeat = new Set<() => void>();
  /** Called when Redis is back after an outage, or has lost data. */
  readonly onGap = new Set<() => void>();
  /** Called when an outage begins. */
  readonly onDown = new Set<() => void>();
  readonly #client: RedisClient;
  readonly #settings: LinkSettings;
  readonly #listeners = new Map<string | undefined, (text: string) => void>();
  #pair: Pair | undefined;
  #ticker: ReturnType<typeof setInterval> | undefined;
  /** Only commands in flight keep the process alive. */
  #pending = 0;
  #beats = 0;
  #recoveredAt = -Infinity;
  #reportedAt = -Infinity;
  #failOpening: ((error: unknown) => void) | undefined;

  constructor(client: RedisClient, settings: LinkSettings) {
    this.#client = client;
    this.#settings = settings;
    this.leaseMs = settings.leaseMs;
    // Unlike keys, channels are common to all the databases of a Redis server.
    this.channel = this.key(`events:${client.options?.database ?? 0}`);
  }

  /** Just after a gap, leases prove nothing: their holders have had no chance to renew them. */
  get recovering(): boolean {
    return performance.now() - this.#recoveredAt < this.leaseMs;
  }

  key(name: string): string {
    return this.#settings.prefix + name;
  }

  /** Connects for the first time, and rejects if that fails. From then on the link looks after itself. */
  async open(): Promise<void> {
    this.#ticker = setInterval(() => this.#tick(), this.leaseMs / TICKS_PER_LEASE);
    try {
      await new Promise<void>((resolve, reject) => {
        this.#failOpening = reject;
        this.#connect().then(resolve, reject);
      });
    } catch (error) {
      await this.close();
      throw new Error(`Could not connect to Redis: ${messageOf(error)}`, { cause: error });
    }
    this.#failOpening = undefined;
    this.#ticker.unref?.();
  }

  /** Lets what has been sent arrive, if Redis is there to take it, and disconnects. */
  async close(): Promise<void> {
    if (this.#pair?.isUp) await this.send(['PING']).catch(() => undefined);
    clearInterval(this.#ticker);
    if (this.#pair) this.#drop(this.#pair);
  }

  listen(kind: Kind, listener: (text: string) => void): void {
    this.#listeners.set(kind[0], listener);
  }

  /** The message that reaches the listener of a kind, on every replica, when it is published on `channel`. */
  message(kind: Kind, text: string): string {
    return kind[0] + text;
  }

  /** Rejects with an error that is fit for a peer. The cause goes to `onError`. */
  async send<Reply>(command: readonly string[]): Promise<Reply> {
    const pair = this.#pair;
    if (this.#pending++ === 0) this.#ticker?.ref?.();
    try {
      if (pair?.isUp) return (await pair.commands.sendCommand(command)) as Reply;
    } catch (error) {
      if (pair?.isUp) this.#report(error);
    } finally {
      if (--this.#pending === 0) this.#ticker?.unref?.();
    }
    throw new RpcError(ErrorCode.Busy, 'Redis is unavailable. Try again later', { retryable: true });
  }

  /** Scripts give strings, integers and lists of them, which read the same in RESP 2 and 3. */
  run<Reply>(script: string, keys: readonly string[], ...args: (string | number)[]): Promise<Reply> {
    return this.send(evaluation(script, keys, args));
  }

  /** Extends the field `lease` of hashes, and if asked their expiry too. */
  async renew(keys: readonly string[], ...expiryMs: [number?]): Promise<void> {
    const batches: Promise<unknown>[] = [];
    for (let at = 0; at < keys.length; at += KEYS_PER_SCRIPT) {
      batches.push(this.run(RENEW, keys.slice(at, at + KEYS_PER_SCRIPT), this.leaseMs, ...(expiryMs as number[])));
    }
    await Promise.all(batches);
  }

  async #connect(): Promise<void> {
    const overrides = { disableOfflineQueue: true, commandOptions: { timeout: undefined }, clientSideCache: undefined };
    const [commands, events] = [this.#client.duplicate(overrides), this.#client.duplicate(overrides)];
    const pair: Pair = { commands, events, isUp: false, silence: 0 };
    this.#pair = pair;
    try {
      for (const each of [commands, events]) each.on('error', (error: unknown) => this.#drop(pair, error));
      for (const each of [commands, events]) each.unref();
      await Promise.all([commands.connect(), events.connect()]);
      await pair.events.subscribe(this.channel, (message) => this.#listeners.get(message[0])?.(message.slice(1)));
    } catch (error) {
      this.#drop(pair, error);
    }
    // A connection that was given up while it was being made may have come about after all.
    if (this.#pair === pair) await this.#beat(pair);
    else this.#drop(pair);
  }

  async #beat(pair: Pair): Promise<void> {
    const beat = evaluation(BEAT, [this.key('epoch')], [this.epoch, this.#beats, randomId(), SHARED_LIFETIME]);
    const before = this.epoch;
    pair.silence = 0;
    try {
      const [reply] = await Promise.all([pair.commands.sendCommand(beat), pair.events.sendCommand(['PING'])]);
      if (this.#pair !== pair) return;
      [this.epoch, this.#beats] = reply as [string, number];
    } catch (error) {
      this.#drop(pair, error);
      return;
    }
    const isGap = before !== '' && (!pair.isUp || this.epoch !== before);
    pair.silence = undefined;
    pair.isUp = true;
    if (isGap) this.#recoveredAt = performance.now();
    for (const listener of isGap ? [...this.onGap, ...this.onBeat] : this.onBeat) listener();
  }

  #tick(): void {
    const pair = this.#pair;
    const report = (error: unknown): void => this.#report(error);
    if (!pair) this.#connect().catch(report);
    else if (pair.silence === undefined) this.#beat(pair).catch(report);
    else if (++pair.silence >= PATIENCE_TICKS) this.#drop(pair, new Error('It does not answer'));
  }

  /** Destroying the connections fails every command that waits on them. */
  #drop(pair: Pair, error?: unknown): void {
    const wasUp = pair.isUp;
    pair.isUp = false;
    if (this.#pair === pair) {
      this.#pair = undefined;
      if (error !== undefined) (this.#failOpening ?? this.#report).call(this, error);
    }
    for (const connection of [pair.commands, pair.events]) {
      try {
        connection.destroy();
      } catch {
        // It is closed already.
      }
    }
    if (wasUp) for (const listener of this.onDown) listener();
  }

  /** An outage fails every command, and is worth one line now and then. */
  #report(cause: unknown): void {
    if (performance.now() - this.#reportedAt < this.leaseMs) return;
    this.#reportedAt = performance.now();
    this.#settings.report(new Error(`Redis is unavailable: ${messageOf(cause)}`, { cause }));
  }
}

function evaluation(script: string, keys: readonly string[], args: readonly (string | number)[]): string[] {
  return ['EVAL', script, String(keys.length), ...keys, ...args.map(String)];
}

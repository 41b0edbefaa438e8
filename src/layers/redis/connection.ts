import type { RpcError } from '../../core.ts';
import { busy, messageOf, noop, timerDelay } from '../../extend.ts';
import { SMALL } from './allowance.ts';
import { type CommandNotes, Lane } from './lane.ts';
import { type Argument, EVEN_IF_FULL, evaluation, NOW } from './lua.ts';
import { discard, type Master, masterOf, type NodeClient, type RedisClient } from './master.ts';

/** What a connection is set up with. */
export interface ConnectionSettings {
  /** What every key starts with. */
  readonly prefix: string;
  readonly leaseMs: number;
  readonly maxQueuedBytes: number;
  report(error: unknown): void;
}

/** Large values have a lane of their own, so that they hold up nothing else. A subscriber can take no commands. */
interface Sockets {
  readonly quick: Lane;
  readonly bulk: Lane;
  /** Past the lanes' queues, for the heartbeat. */
  readonly commands: NodeClient;
  readonly events: NodeClient;
}

/** One attempt to connect, and what came of it. Its sockets live and die together. */
interface Attempt {
  readonly over: AbortController;
  readonly clients: NodeClient[];
  sockets: Sockets | undefined;
  isUp: boolean;
  /** Ticks for which connecting, or a heartbeat, has gone unanswered. */
  silence: number | undefined;
}

/** The first letter of a message on the channel says which of these it is for. */
export type Kind = 'bus' | 'task' | 'wake' | 'log' | 'hook';

/** How long what all replicas share is kept after the last of them has gone. */
export const SHARED_LIFETIME = 7 * 24 * 3_600_000;

const TICKS_PER_LEASE = 10;
/** Counted in ticks rather than time, so that a stall of our own does not look like Redis's. */
const PATIENCE_TICKS = 3;
/** A large value may take long on a slow network. */
const BULK_PATIENCE_TICKS = 60;
const BULK_WINDOW = 1_048_576;
const RENEWALS_AT_ONCE = 200;
const CLOSE_POLL_MS = 5;
const OVERRIDES = { disableOfflineQueue: true, commandOptions: { timeout: undefined }, clientSideCache: undefined };
const UNAVAILABLE = 'Redis is unavailable';
const BEHIND = 'Redis cannot keep up';

// A count that has gone back shows that Redis came back with older data than it had.
const BEAT = `${EVEN_IF_FULL}
local epoch, count = unpack(redis.call('HMGET', KEYS[1], 'epoch', 'count'))
if not epoch or (epoch == ARGV[1] and tonumber(count) < tonumber(ARGV[2])) then
  epoch = ARGV[3]
  redis.call('HSET', KEYS[1], 'epoch', epoch)
end
count = redis.call('HINCRBY', KEYS[1], 'count', 1)
redis.call('PEXPIRE', KEYS[1], ARGV[4])
return {epoch, count}`;

const RENEW = `if redis.call('EXISTS', KEYS[1]) == 0 then return end ${EVEN_IF_FULL} ${NOW}
redis.call('HSET', KEYS[1], 'lease', now + ARGV[1])
if ARGV[2] then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end`;

/** 32 unguessable hexadecimal digits. */
export function randomId(): string {
  return crypto.randomUUID().replaceAll('-', '');
}

/** A replica's connection to Redis. While Redis is away, commands fail at once. */
export class Connection {
  readonly leaseMs: number;
  readonly maxQueuedBytes: number;
  /** Where replicas publish for each other. */
  channel = '';
  /** Names the data in Redis. It changes when any may have been lost. */
  epoch = '';
  /** Called on each heartbeat. */
  readonly onBeat = new Set<() => void>();
  /** Called when Redis is back after an outage, or has lost data. */
  readonly onGap = new Set<() => void>();
  /** Called when an outage begins. */
  readonly onDown = new Set<() => void>();
  readonly #master: Master;
  readonly #report: (error: unknown) => void;
  readonly #listeners = new Map<string | undefined, (text: string) => void>();
  /** When each kind of trouble was last reported. */
  readonly #reportedAt = new Map<string, number>();
  #attempt: Attempt | undefined;
  #ticker: ReturnType<typeof setInterval> | undefined;
  /** Only commands in flight keep the process alive. */
  #pending = 0;
  #beats = 0;
  #recoveredAt = -Infinity;
  #failOpening: ((error: unknown) => void) | undefined;

  constructor(client: RedisClient, { prefix, leaseMs, maxQueuedBytes, report }: ConnectionSettings) {
    this.leaseMs = leaseMs;
    this.maxQueuedBytes = maxQueuedBytes;
    this.#report = report;
    this.#master = masterOf(client, prefix, (error) => this.#complain('Redis Sentinel has failed', error));
    this.#master.onChange = () => {
      if (this.#attempt?.sockets) this.#drop(this.#attempt, new Error('Another server has become the master'));
    };
  }

  /** Just after a gap, leases prove nothing: their holders have had no chance to renew them. */
  get recovering(): boolean {
    return performance.now() - this.#recoveredAt < this.leaseMs;
  }

  key(name: string): string {
    return this.#master.prefix + name;
  }

  /** Connects for the first time, and rejects if that fails. From then on it reconnects by itself. */
  async open(): Promise<void> {
    this.#ticker = setInterval(() => this.#tick(), timerDelay(this.leaseMs / TICKS_PER_LEASE));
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

  /** Gives what is queued one lease to arrive, if Redis is there to take it, and disconnects. */
  async close(): Promise<void> {
    const giveUpAt = performance.now() + this.leaseMs;
    // The reply to one write often starts the next, so this looks again only after a timer.
    do await new Promise((resolve) => setTimeout(resolve, CLOSE_POLL_MS));
    while (this.#pending > 0 && performance.now() < giveUpAt);
    clearInterval(this.#ticker);
    if (this.#attempt) this.#drop(this.#attempt);
    this.#master.close?.();
  }

  listen(kind: Kind, listener: (text: string) => void): void {
    this.#listeners.set(kind[0], listener);
  }

  /** The message that reaches the listener of a kind, on every replica, when it is published on `channel`. */
  message(kind: Kind, text: string): string {
    return kind[0] + text;
  }

  /** Runs a listener, so that its failure, now or later, goes to `onError` and disturbs no other. */
  guard(listener: () => unknown): void {
    new Promise((resolve) => resolve(listener())).catch(this.#report);
  }

  /** Rejects with an error that is fit for a peer. The cause goes to `onError`. */
  async send<Reply>(command: readonly string[], notes: CommandNotes = {}): Promise<Reply> {
    const attempt = this.#attempt;
    if (!attempt?.isUp || !attempt.sockets) throw busy(UNAVAILABLE);
    const size = command.reduce((sum, part) => sum + part.length, 0);
    const lane = size > SMALL || notes.replySize ? attempt.sockets.bulk : attempt.sockets.quick;
    const reply = lane.send(command, size, notes);
    if (!reply) throw this.overloaded();
    if (this.#pending++ === 0) this.#ticker?.ref?.();
    try {
      return (await reply) as Reply;
    } catch (error) {
      // OOM is the code that Redis gives to a write beyond `maxmemory`. It only chooses the words here.
      const trouble = /\bOOM\b/.test(messageOf(error)) ? 'Redis is full' : UNAVAILABLE;
      if (attempt.isUp) this.#complain(trouble, error);
      throw busy(trouble);
    } finally {
      if (--this.#pending === 0) this.#ticker?.unref?.();
    }
  }

  run<Reply>(script: string, key: string, args: readonly Argument[] = []): Promise<Reply> {
    return this.send(evaluation(script, key, args));
  }

  /**
   * Runs a script whose reply may be large. Its `ARGV[1]` is the most bytes that it may give. If it has more, it gives
   * only their number, and runs again in the lane for large values.
   */
  async read<Reply extends unknown[]>(script: string, key: string, args: readonly Argument[] = []): Promise<Reply> {
    const reply = await this.run<Reply | number>(script, key, [SMALL, ...args]);
    if (typeof reply !== 'number') return reply;
    return this.send(evaluation(script, key, [Number.MAX_SAFE_INTEGER, ...args]), { replySize: reply });
  }

  /** Extends the field `lease` of hashes, and if asked their expiry too. Other commands get their turn meanwhile. */
  async renew(keys: readonly string[], expiryMs?: number): Promise<void> {
    const args = expiryMs === undefined ? [this.leaseMs] : [this.leaseMs, expiryMs];
    for (let at = 0; at < keys.length; at += RENEWALS_AT_ONCE) {
      await Promise.all(keys.slice(at, at + RENEWALS_AT_ONCE).map((key) => this.run(RENEW, key, args)));
    }
  }

  /** Reports that a queue is full, and gives the error for the peer. */
  overloaded(): RpcError {
    const cause = new Error(`A queue is over the limit of ${this.maxQueuedBytes} (maxQueuedBytes)`);
    this.#complain(BEHIND, cause);
    return busy(BEHIND);
  }

  async #connect(): Promise<void> {
    const attempt: Attempt = { over: new AbortController(), clients: [], sockets: undefined, isUp: false, silence: 0 };
    const { signal } = attempt.over;
    this.#attempt = attempt;
    try {
      const master = await this.#master.find(signal);
      signal.throwIfAborted();
      const dial = (): NodeClient => {
        const client = master.duplicate(OVERRIDES);
        client.on('error', (error) => this.#drop(attempt, error));
        client.unref();
        attempt.clients.push(client);
        return client;
      };
      const [commands, large, events] = [dial(), dial(), dial()];
      const quick = new Lane(commands, this.maxQueuedBytes);
      const bulk = new Lane(large, this.maxQueuedBytes, BULK_WINDOW);
      attempt.sockets = { quick, bulk, commands, events };
      // Unlike keys, channels are common to all the databases of a Redis server.
      this.channel = this.key(`events:${master.options?.database ?? 0}`);
      await Promise.all(attempt.clients.map((client) => client.connect()));
      await events.subscribe(this.channel, (message) => this.#listeners.get(message[0])?.(message.slice(1)));
      signal.throwIfAborted();
      await this.#beat(attempt, attempt.sockets);
    } catch (error) {
      // This also ends a connection that came about after its attempt was given up.
      this.#drop(attempt, error);
    }
  }

  async #beat(attempt: Attempt, { commands, events, bulk }: Sockets): Promise<void> {
    const beat = evaluation(BEAT, this.key('epoch'), [this.epoch, this.#beats, randomId(), SHARED_LIFETIME]);
    const before = this.epoch;
    attempt.silence = 0;
    // Firewalls forget a connection that stays idle.
    if (bulk.isIdle) bulk.send(['PING'], 0)?.catch(noop);
    const [reply] = await Promise.all([commands.sendCommand(beat), events.sendCommand(['PING'])]);
    if (this.#attempt !== attempt) return;
    [this.epoch, this.#beats] = reply as [string, number];
    const isGap = before !== '' && (!attempt.isUp || this.epoch !== before);
    attempt.silence = undefined;
    attempt.isUp = true;
    if (isGap) this.#recoveredAt = performance.now();
    for (const listener of isGap ? [...this.onGap, ...this.onBeat] : this.onBeat) this.guard(listener);
  }

  #tick(): void {
    const attempt = this.#attempt;
    if (!attempt) return void this.#connect();
    const { sockets } = attempt;
    const isStuck = sockets?.bulk.isIdle === false && ++sockets.bulk.silence >= BULK_PATIENCE_TICKS;
    if (isStuck || (attempt.silence !== undefined && ++attempt.silence >= PATIENCE_TICKS)) {
      this.#drop(attempt, this.#master.failure ?? new Error('It does not answer'));
    } else if (sockets && attempt.silence === undefined) {
      this.#beat(attempt, sockets).catch((error) => this.#drop(attempt, error));
    }
  }

  #drop(attempt: Attempt, error?: unknown): void {
    const wasUp = attempt.isUp;
    attempt.isUp = false;
    if (this.#attempt === attempt) {
      this.#attempt = undefined;
      if (this.#failOpening) this.#failOpening(error);
      else if (error !== undefined) this.#complain(UNAVAILABLE, error);
    }
    attempt.over.abort();
    attempt.clients.forEach(discard);
    if (wasUp) for (const listener of this.onDown) this.guard(listener);
  }

  /** Trouble with Redis fails many commands, so each kind is reported once in a lease. */
  #complain(trouble: string, cause: unknown): void {
    if (performance.now() - (this.#reportedAt.get(trouble) ?? -Infinity) < this.leaseMs) return;
    this.#reportedAt.set(trouble, performance.now());
    this.#report(new Error(`${trouble}: ${messageOf(cause)}`, { cause }));
  }
}

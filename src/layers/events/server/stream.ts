import { ErrorCode, type ErrorObject, isMcpError, type ServerCall } from '../../../core.ts';
import { errorForPeer } from '../../../extend.ts';
import { eventMethods } from '../protocol.ts';
import { backgroundTimer, type Timer } from '../timers.ts';
import type { EventType } from './event-type.ts';
import { cursorOf } from './log.ts';
import type { Reader } from './reader.ts';

/** With this much unread, a client is sent nothing more. Its events wait in the log. */
const PATIENCE_BYTES = 262_144;
const SHORTEST_WAIT_MS = 1;
const LONGEST_WAIT_MS = 250;

/** Pushes one subscriber's events on its `events/stream` request. */
export class EventStream {
  readonly #type: EventType;
  readonly #reader: Reader;
  readonly #call: ServerCall;
  readonly #heartbeatMs: number;
  /** The `active` notification that is still to be sent. */
  #announcement: { truncated: boolean } | undefined;
  #lastSentAt = 0;
  /** While this is set, new events do not wake the stream: it is sending, or waits for the client or for `authorize`. */
  #isBusy = false;
  #isOver = false;
  #waitMs = SHORTEST_WAIT_MS;
  #heartbeat: Timer | undefined;
  #finish!: () => void;

  constructor(type: EventType, reader: Reader, call: ServerCall, heartbeatMs: number) {
    this.#type = type;
    this.#reader = reader;
    this.#call = call;
    this.#heartbeatMs = heartbeatMs;
  }

  /** Resolves when the stream is over. */
  run(truncated: boolean): Promise<void> {
    return new Promise((resolve) => {
      let unfollow: (() => void) | undefined;
      const end = (reason?: unknown): void => this.#end(reason);
      this.#finish = () => {
        this.#isOver = true;
        this.#type.streams.delete(end);
        unfollow?.();
        clearTimeout(this.#heartbeat);
        resolve();
      };
      this.#call.keepOpen(this.#finish);
      if (this.#isOver) return;
      this.#type.streams.add(end);
      unfollow = this.#type.log.follow(() => this.#isBusy || this.#pump());
      this.#announcement = { truncated };
      this.#heartbeat = backgroundTimer(this.#heartbeatMs, () => this.#beat());
      this.#pump();
    });
  }

  #beat(): void {
    const left = this.#lastSentAt + this.#heartbeatMs - performance.now();
    this.#heartbeat = backgroundTimer(left > 1 ? left : this.#heartbeatMs, () => this.#beat());
    if (left <= 1 && !this.#isBusy) this.#pump(true);
  }

  #pump(isHeartbeatDue = false): void {
    if (this.#isOver) return;
    this.#isBusy = true;
    if (!this.#reader.needsRecheck) this.#send(isHeartbeatDue);
    else {
      this.#reader.recheck().then(
        () => this.#send(isHeartbeatDue),
        (error) => this.#end(error),
      );
    }
  }

  #send(isHeartbeatDue: boolean): void {
    try {
      if (this.#isOver || this.#sendAll(isHeartbeatDue)) {
        this.#isBusy = false;
        this.#waitMs = SHORTEST_WAIT_MS;
        return;
      }
    } catch (error) {
      const isOutOfMemory = isMcpError(error) && error.option === 'maxHeldBytes';
      if (!isOutOfMemory) this.#end(error);
    }
    backgroundTimer(this.#waitMs, () => this.#pump(isHeartbeatDue));
    this.#waitMs = Math.min(this.#waitMs * 2, LONGEST_WAIT_MS);
  }

  /** Returns false if the client must read some of it first. */
  #sendAll(isHeartbeatDue: boolean): boolean {
    const call = this.#call;
    const reader = this.#reader;
    for (let isQuiet = isHeartbeatDue; !this.#isOver; isQuiet = false) {
      // The first notification goes out even on a busy pipe, since the client waits for it.
      if (!this.#announcement && call.backlog > PATIENCE_BYTES) return false;
      if (reader.skipLost()) this.#announcement = { truncated: true };
      const entry = this.#announcement ? undefined : reader.peek();
      if (entry) {
        call.notify(eventMethods.event, { cursor: cursorOf(reader.epoch, reader.index + 1), ...entry.event });
        reader.index++;
      } else if (this.#announcement) {
        call.notify(eventMethods.active, {
          ...this.#announcement,
          cursor: reader.cursor,
          heartbeatMs: this.#heartbeatMs,
        });
        this.#announcement = undefined;
      } else if (isQuiet) call.notify(eventMethods.heartbeat, { cursor: reader.cursor });
      else break;
      this.#lastSentAt = performance.now();
      this.#waitMs = SHORTEST_WAIT_MS;
    }
    return true;
  }

  /** With no reason, the client is free to open the stream again. */
  #end(reason: unknown): void {
    if (this.#isOver) return;
    try {
      if (reason !== undefined) this.#call.notify(eventMethods.terminated, { error: this.#errorFor(reason) });
    } catch (error) {
      this.#type.report(error);
    }
    this.#finish();
  }

  #errorFor(exception: unknown): ErrorObject {
    const error = errorForPeer(exception);
    if (!error) this.#type.report(exception);
    return error ?? { code: ErrorCode.InternalError, message: 'Internal error' };
  }
}

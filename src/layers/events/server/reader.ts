import type { EventType } from './event-type.ts';
import { cursorOf, type Entry, type Start } from './log.ts';
import type { EventSubscriber } from './options.ts';

/** One subscriber's way through a log. Every mode takes its events from here, so none can pass by the rules. */
export class Reader {
  epoch: string;
  /** The number of the last event that has been dealt with. */
  index: number;
  subscriber: EventSubscriber;
  readonly #type: EventType;
  #authorizedAt = performance.now();

  constructor(type: EventType, subscriber: EventSubscriber, { epoch, index }: Start) {
    this.#type = type;
    this.subscriber = subscriber;
    this.epoch = epoch;
    this.index = index;
  }

  get cursor(): string {
    return cursorOf(this.epoch, this.index);
  }

  /** Whether {@link recheck} must come before anything more is sent. */
  get needsRecheck(): boolean {
    const { settings, recheckMs } = this.#type;
    return settings.authorize !== undefined && performance.now() - this.#authorizedAt >= recheckMs;
  }

  /** Rejects unless the subscriber is still let in. */
  async recheck(): Promise<void> {
    await this.#type.authorize(this.subscriber);
    this.#authorizedAt = performance.now();
  }

  /** Moves on to the oldest event that is kept, if the next one is not. Returns whether it had to. */
  skipLost(): boolean {
    const { epoch, floor, head } = this.#type.log;
    if (this.epoch === epoch && this.index >= floor && this.index <= head) return false;
    this.epoch = epoch;
    this.index = floor;
    return true;
  }

  /** Passes over the events that are for others, and gives the next that is not. Add 1 to `index` to take it. */
  peek(): Entry | undefined {
    const type = this.#type;
    for (let entry = type.log.at(this.index + 1); entry; entry = type.log.at(++this.index + 1)) {
      if (type.matches(entry.event.data, this.subscriber)) return entry;
    }
    return undefined;
  }
}

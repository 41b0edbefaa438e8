import { parseExact } from '../../../extend.ts';
import type { McpEvent } from '../protocol.ts';
import type { LogPosition, ReplayLimits } from '../store.ts';

/** One event in a log. */
export interface Entry {
  /** When it was appended. */
  readonly at: number;
  readonly json: string;
  readonly event: McpEvent;
}

/** Where reading starts, and whether events were skipped to get there. */
export interface Start extends LogPosition {
  readonly truncated: boolean;
}

const CURSOR = /^([\w-]+)\.(\d{1,15})$/;

export function cursorOf(epoch: string, index: number): string {
  return `${epoch}.${index}`;
}

/** The recent events of one type, in this process. Every subscriber reads from it, so it is their only buffer too. */
export class EventLog {
  /** The number of the newest event. */
  head = 0;
  protected readonly limits: ReplayLimits;
  protected readonly followers = new Set<() => void>();
  readonly #entries = new Map<number, Entry>();
  #epoch: string | undefined;
  #bytes = 0;

  constructor(limits: ReplayLimits) {
    this.limits = limits;
  }

  /** Made on first use, since some runtimes give no random numbers while a module loads. */
  get epoch(): string {
    this.#epoch ??= crypto.randomUUID().slice(-12);
    return this.#epoch;
  }

  /** The number before that of the oldest event which is kept. */
  get floor(): number {
    return this.head - this.#entries.size;
  }

  at(index: number): Entry | undefined {
    return this.#entries.get(index);
  }

  append(json: string): void | Promise<void> {
    this.add(json, Date.now());
    this.wake();
  }

  /** Makes sure that the log has every event whose `emit` had finished before this call. */
  catchUp(): void | Promise<void> {}

  /** Calls back whenever there are new events. Returns how to stop that. */
  follow(follower: () => void): () => void {
    this.followers.add(follower);
    return () => void this.followers.delete(follower);
  }

  close(): void {}

  /** A cursor that is not of this log, as after a restart, leads to the oldest event that is kept. */
  startOf(cursor: string | null | undefined, maxAgeMs = Infinity): Start {
    const { epoch, head } = this;
    if (cursor == null) return { epoch, index: head, truncated: false };
    const now = Date.now();
    this.#trim(now);
    const [, itsEpoch, digits] = CURSOR.exec(cursor) ?? [];
    const wanted = itsEpoch === epoch && Number(digits) <= head ? Number(digits) : -1;
    let index = Math.max(wanted, this.floor);
    while (index < head && now - (this.at(index + 1) as Entry).at > maxAgeMs) index++;
    return { epoch, index, truncated: index > wanted };
  }

  /** The event is read back from its JSON, so that the author's later changes to the data do not reach it. */
  protected add(json: string, at: number): void {
    this.#entries.set(this.head + 1, { at, json, event: parseExact(json) as McpEvent });
    this.head++;
    this.#bytes += json.length;
    this.#trim(at);
  }

  protected restart(epoch: string, head: number): void {
    this.#entries.clear();
    this.#bytes = 0;
    this.#epoch = epoch;
    this.head = head;
  }

  protected wake(): void {
    for (const follower of this.followers) follower();
  }

  #trim(now: number): void {
    const { maxEvents, maxBytes, maxAgeMs } = this.limits;
    for (let oldest = this.at(this.floor + 1); oldest; oldest = this.at(this.floor + 1)) {
      if (this.#entries.size <= maxEvents && this.#bytes <= maxBytes && now - oldest.at <= maxAgeMs) return;
      this.#entries.delete(this.floor + 1);
      this.#bytes -= oldest.json.length;
    }
  }
}

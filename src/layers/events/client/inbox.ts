import { isObject } from '../../../extend.ts';
import type { McpEvent } from '../protocol.ts';

/** An event, or without one a gap. `cursor` is the position once it has been dealt with. */
interface Item {
  readonly event: McpEvent | undefined;
  readonly bytes: number;
  cursor: string | null;
  next: Item | undefined;
}

/** Two generations of ids are kept. One is full at either of these. */
const IDS_PER_GENERATION = 10_000;
const ID_CHARACTERS_PER_GENERATION = 1_048_576;
const VALUE_OVERHEAD = 16;
const DONE = { done: true, value: undefined } as const;

/** About how much memory a parsed value takes. */
export function sizeOf(value: unknown): number {
  let size = VALUE_OVERHEAD;
  if (typeof value === 'string') return size + value.length;
  if (Array.isArray(value)) for (const item of value) size += sizeOf(item);
  else if (isObject(value)) for (const key in value) size += key.length + sizeOf(value[key]);
  return size;
}

export function isEvent(value: unknown): value is McpEvent {
  return isObject(value) && typeof value.eventId === 'string' && isObject(value.data);
}

/** What has arrived for one subscription, until the user's loop takes it. It drops repeats, and keeps the cursor. */
export class Inbox {
  /** The position after all that has arrived, from which delivery goes on. */
  received: string | null;
  /** The position after all that the loop has finished with. */
  finished: string | null;
  readonly #maxBytes: number;
  readonly #onGap: (cursor: string | null) => void;
  readonly #takers: ((result: IteratorResult<McpEvent> | Promise<never>) => void)[] = [];
  #first: Item | undefined;
  #last: Item | undefined;
  /** The event that the loop is working on. */
  #inHand: Item | undefined;
  #bytes = 0;
  #onRoom: (() => void) | undefined;
  #ids = new Set<string>();
  #olderIds = new Set<string>();
  #idCharacters = 0;
  #ending: { error?: unknown } | undefined;

  constructor(cursor: string | null, maxBytes: number, onGap: (cursor: string | null) => void) {
    this.received = cursor;
    this.finished = cursor;
    this.#maxBytes = maxBytes;
    this.#onGap = onGap;
  }

  get isFull(): boolean {
    return this.#bytes >= this.#maxBytes;
  }

  /** Resolves when the inbox is at most half full, or has ended. */
  room(): Promise<void> {
    return new Promise((resolve) => {
      this.#onRoom = resolve;
      this.#serve();
    });
  }

  /** `cursor` is the position after the event, where the server says it. */
  add(event: McpEvent, bytes: number, cursor: unknown): void {
    if (this.#isRepeat(event.eventId)) this.advance(cursor);
    else this.#enqueue(event, bytes, cursor);
  }

  /** Gaps with no event between them are one. */
  addGap(cursor: unknown): void {
    if (this.#last && !this.#last.event) this.advance(cursor);
    else this.#enqueue(undefined, 0, cursor);
  }

  /** Takes a position that comes after everything so far. */
  advance(cursor: unknown): void {
    if (typeof cursor !== 'string' || this.#ending) return;
    const newest = this.#last ?? this.#inHand;
    this.received = cursor;
    if (newest) newest.cursor = cursor;
    else this.finished = cursor;
  }

  /** The loop gets what has arrived, and then the error. */
  fail(error: unknown): void {
    this.#ending ??= { error };
    this.#serve();
  }

  /** The loop ends. What it has not finished with stays beyond the cursor. */
  close(): void {
    this.#ending = {};
    this.#first = this.#last = this.#inHand = undefined;
    this.#bytes = 0;
    this.#serve();
  }

  /** Asking for an event says that the one before is finished. */
  take(): Promise<IteratorResult<McpEvent>> {
    if (this.#inHand) this.finished = this.#inHand.cursor;
    this.#inHand = undefined;
    return new Promise((resolve) => {
      this.#takers.push(resolve);
      this.#serve();
    });
  }

  #enqueue(event: McpEvent | undefined, bytes: number, cursor: unknown): void {
    if (this.#ending) return;
    if (typeof cursor === 'string') this.received = cursor;
    const item: Item = { event, bytes, cursor: this.received, next: undefined };
    if (this.#last) this.#last.next = item;
    else this.#first = item;
    this.#last = item;
    this.#bytes += bytes;
    this.#serve();
  }

  #serve(): void {
    while (this.#takers.length > 0 && (this.#first || this.#ending)) {
      const item = this.#first;
      if (!item) {
        const ending = this.#ending as { error?: unknown };
        this.#takers.shift()?.('error' in ending ? Promise.reject(ending.error) : DONE);
        this.#ending = {};
        continue;
      }
      this.#first = item.next;
      if (!item.next) this.#last = undefined;
      this.#bytes -= item.bytes;
      if (item.event) {
        this.#inHand = item;
        this.#takers.shift()?.({ done: false, value: item.event });
      } else {
        this.finished = item.cursor;
        this.#onGap(item.cursor);
      }
    }
    if (this.#bytes > this.#maxBytes / 2 && !this.#ending) return;
    this.#onRoom?.();
    this.#onRoom = undefined;
  }

  #isRepeat(id: string): boolean {
    if (this.#ids.has(id) || this.#olderIds.has(id)) return true;
    if (this.#ids.size >= IDS_PER_GENERATION || this.#idCharacters >= ID_CHARACTERS_PER_GENERATION) {
      this.#olderIds = this.#ids;
      this.#ids = new Set();
      this.#idCharacters = 0;
    }
    this.#ids.add(id);
    this.#idCharacters += id.length;
    return false;
  }
}

import { Allowance } from './allowance.ts';
import type { NodeClient } from './master.ts';

/** Roughly what the promises of a command take. */
const COMMAND_OVERHEAD = 512;

/** What is known of a command beyond its text. */
export interface CommandNotes {
  /** The size of its reply, where that is large. */
  readonly replySize?: number;
  /** It comes from a bounded queue that has accepted it, so it is not refused for want of room. */
  readonly isAccepted?: boolean;
}

/** One connection for commands, and the bounded queue in front of it. */
export class Lane {
  /** The number of ticks since Redis last answered, while a command was waiting. */
  silence = 0;
  readonly #client: NodeClient;
  readonly #allowance: Allowance;
  readonly #window: number;
  readonly #waiting = new Set<() => void>();
  #bytesUnderWay = 0;

  /** Commands wait here, not in Redis's buffers, while `window` bytes of commands and replies are under way. */
  constructor(client: NodeClient, maxQueuedBytes: number, window = Infinity) {
    this.#client = client;
    this.#allowance = new Allowance(maxQueuedBytes);
    this.#window = window;
  }

  get isIdle(): boolean {
    return this.#bytesUnderWay === 0;
  }

  /** Gives the reply, or `undefined` at once if the queue is full. */
  send(
    command: readonly string[],
    size: number,
    { replySize = 0, isAccepted }: CommandNotes = {},
  ): Promise<unknown> | undefined {
    const held = size + COMMAND_OVERHEAD;
    if (!isAccepted && !this.#allowance.take(held)) return undefined;
    return new Promise((resolve) => {
      const finish = (): void => {
        this.silence = 0;
        if (!isAccepted) this.#allowance.giveBack(held);
        this.#bytesUnderWay -= held + replySize;
        this.#startWaiting();
      };
      const start = (): void => {
        this.#bytesUnderWay += held + replySize;
        const reply = this.#client.sendCommand(command);
        reply.then(finish, finish);
        resolve(reply);
      };
      if (this.#bytesUnderWay < this.#window) start();
      else this.#waiting.add(start);
    });
  }

  #startWaiting(): void {
    for (const start of this.#waiting) {
      if (this.#bytesUnderWay >= this.#window) return;
      this.#waiting.delete(start);
      start();
    }
  }
}

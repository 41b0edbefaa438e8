import { errorForPeer, messageOf, noop, quote } from '../../../extend.ts';
import type { EventStore, ReplayLimits } from '../store.ts';
import { backgroundTimer, type Timer } from '../timers.ts';
import { EventLog } from './log.ts';

const RETRY_MS = 1000;

/** This process's copy of a log that replicas share. One read from the store serves all its subscribers. */
export class SharedLog extends EventLog {
  readonly #name: string;
  readonly #store: EventStore;
  readonly #report: (error: unknown) => void;
  readonly #stopWatching: () => void;
  #lastRead: Promise<void> = Promise.resolve();
  /** The read that has not begun yet, which all who ask meanwhile share. */
  #nextRead: Promise<void> | undefined;
  #retry: Timer | undefined;

  constructor(name: string, store: EventStore, limits: ReplayLimits, report: (error: unknown) => void) {
    super(limits);
    this.#name = name;
    this.#store = store;
    this.#report = report;
    this.#stopWatching = store.watch(name, () => this.#refresh());
  }

  /** The store's "busy" is not passed on: from a tool that emits, it would tell the client that the tool had not run. */
  override async append(json: string): Promise<void> {
    try {
      await this.#store.append(this.#name, json, this.limits);
    } catch (cause) {
      throw new Error(`The event ${quote(this.#name)} may not have been stored: ${messageOf(cause)}`, { cause });
    }
  }

  override catchUp(): Promise<void> {
    if (this.#nextRead) return this.#nextRead;
    const read = this.#lastRead.then(() => {
      this.#nextRead = undefined;
      return this.#read();
    });
    this.#nextRead = read;
    this.#lastRead = read.catch(noop);
    return read;
  }

  /** Nobody keeps the copy up while it has no followers, so the first has it look for what came since its start. */
  override follow(follower: () => void): () => void {
    const stop = super.follow(follower);
    if (this.followers.size === 1) this.#refresh();
    return stop;
  }

  override close(): void {
    this.#stopWatching();
    clearTimeout(this.#retry);
  }

  #refresh(): void {
    if (this.followers.size === 0 || this.#nextRead) return;
    this.catchUp().catch((error) => {
      // A store has reported the cause of an error that it has made for a peer.
      if (!errorForPeer(error)) this.#report(error);
      clearTimeout(this.#retry);
      this.#retry = backgroundTimer(RETRY_MS, () => this.#refresh());
    });
  }

  async #read(): Promise<void> {
    let goal = Infinity;
    while (this.head < goal) {
      const page = await this.#store.read(this.#name, { epoch: this.epoch, index: this.head }, this.limits);
      if (page.epoch !== this.epoch || page.after !== this.head) this.restart(page.epoch, page.after);
      for (const { json, at } of page.entries) {
        this.add(json, at);
        this.wake();
      }
      if (page.entries.length === 0) return this.wake();
      goal = Math.min(goal, page.head);
    }
  }
}

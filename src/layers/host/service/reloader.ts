// Keeps a running gateway in step with its files.
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, noop } from '../../../extend.ts';
import type { Parts } from '../parts.ts';
import { FileWatch } from './file-watch.ts';
import type { SharedWithdrawals } from './shared-withdrawals.ts';

const LOOK_MS = 200;

/** What a reloader keeps up to date. */
export interface Reloadable {
  readonly parts: Parts;
  readonly withdrawals: SharedWithdrawals | undefined;
  /** Where the lock is, or would be, by the configuration that is in force. */
  lockFile(): string;
  /** Reads the configuration and puts it in force, or throws and changes nothing. */
  reconfigure(): Promise<void>;
}

/** The configuration and the lock are read apart, so that a mistake in the one holds up no withdrawal in the other. */
export class Reloader {
  readonly #gateway: Reloadable;
  readonly #configFiles: FileWatch;
  readonly #lockWatch = new FileWatch();
  readonly #refused = new Set<string>();
  #lockFile: string;
  #queue: Promise<unknown> = Promise.resolve();
  #isStopped = false;

  /** Make it before the host reads its lock. `configFiles` has noted the files that have been read so far. */
  constructor(gateway: Reloadable, configFiles: FileWatch) {
    this.#gateway = gateway;
    this.#configFiles = configFiles;
    this.#lockFile = gateway.lockFile();
    this.#lockWatch.note(this.#lockFile);
  }

  /** Whether the files are in force as they were last read. */
  get isCurrent(): boolean {
    return this.#refused.size === 0;
  }

  start(): void {
    this.#repeat(() =>
      this.#inTurn(async () => {
        if (this.#configFiles.hasSettledOnChange()) await this.#readConfiguration();
        if (this.#lockWatch.hasSettledOnChange() || this.#lockFile !== this.#gateway.lockFile()) await this.#readLock();
      }),
    );
    // A Redis that is away must not hold up the files. Its layer has reported it.
    if (this.#gateway.withdrawals) this.#repeat(() => this.exchangeWithdrawals().catch(noop));
  }

  /** Reads both files now, changed or not. It never rejects. */
  reload(): Promise<void> {
    return this.#inTurn(async () => {
      await this.#readConfiguration();
      await this.#readLock();
    });
  }

  async exchangeWithdrawals(): Promise<void> {
    const { withdrawals } = this.#gateway;
    await withdrawals?.exchange();
    await this.#inTurn(async () => {
      // The lock may have a later change than the one that is about to be written into it.
      if (this.#lockWatch.hasChanged) await this.#readLock();
      withdrawals?.adopt();
    });
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await this.#queue;
  }

  async #repeat(work: () => Promise<void>): Promise<void> {
    while (!this.#isStopped) {
      await sleep(LOOK_MS, undefined, { ref: false });
      await work();
    }
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#queue.then(() => (this.#isStopped ? undefined : work()));
    this.#queue = done.catch(noop);
    return done;
  }

  #readConfiguration(): Promise<void> {
    return this.#attempt('configuration', () => this.#gateway.reconfigure());
  }

  async #readLock(): Promise<void> {
    const { parts, withdrawals } = this.#gateway;
    this.#lockFile = this.#gateway.lockFile();
    this.#lockWatch.clear();
    this.#lockWatch.note(this.#lockFile);
    // A lock that has gone is refused like a bad one. Otherwise its loss would release everything.
    if (!parts.registry.isLocked && parts.options.lock === undefined && !existsSync(this.#lockFile)) return;
    await this.#attempt('lock', async () => {
      await parts.reopenLock(this.#lockFile);
      withdrawals?.adopt();
    });
  }

  async #attempt(what: string, read: () => Promise<void>): Promise<void> {
    const { events } = this.#gateway.parts;
    try {
      await read();
      this.#refused.delete(what);
      events.tell('reload', `The ${what} was read again, and is in force`);
    } catch (error) {
      this.#refused.add(what);
      events.report(error, `The ${what} is refused, and the last good one stays:\n${messageOf(error)}`);
    }
  }
}

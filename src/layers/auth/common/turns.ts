/** One run of some work. It holds plain data only, so that any request may read it. */
interface Turn {
  /** Counts up for as long as the work's own timers run. */
  beats: number;
  outcome?: PromiseSettledResult<unknown>;
}

const BEAT_MS = 250;
/** Work that has not beaten for this long, on a waiter's own timers, has ended with its request. */
const SILENCE_MS = 1500;
const MAX_PAUSE_MS = 50;

/**
 * Lets one piece of work run at a time under each name, where no caller awaits another's promise.
 *
 * On workerd, a request's fetches and timers are dropped when it ends, and their promises never settle. A second request
 * that awaited one would hang, or be killed for having nothing of its own to wait for. So each waiter polls with its
 * own timer, and takes over from work that has fallen silent.
 */
export class Turns {
  readonly #running = new Map<string, Turn>();

  /** Runs `work` once no other runs under this name. An abort ends the wait, with the signal's reason. */
  async alone<Result>(name: string, work: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    for (let turn = this.#running.get(name); turn; turn = this.#running.get(name)) {
      await this.#outwait(name, turn, signal);
    }
    return this.#run(name, work);
  }

  /** Runs `work`, unless the same is already running under this name: then its result or its failure is shared. */
  async shared<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    for (let turn = this.#running.get(name); turn; turn = this.#running.get(name)) {
      await this.#outwait(name, turn);
      if (turn.outcome?.status === 'fulfilled') return turn.outcome.value as Result;
      if (turn.outcome) throw turn.outcome.reason;
    }
    return this.#run(name, work);
  }

  async #run<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    const turn: Turn = { beats: 0 };
    this.#running.set(name, turn);
    const heartbeat = setInterval(() => turn.beats++, BEAT_MS);
    // On Node, the heartbeat alone must not keep the process alive. Elsewhere a timer is a number.
    heartbeat.unref?.();
    try {
      const value = await work();
      turn.outcome = { status: 'fulfilled', value };
      return value;
    } catch (reason) {
      turn.outcome = { status: 'rejected', reason };
      throw reason;
    } finally {
      clearInterval(heartbeat);
      this.#end(name, turn);
    }
  }

  /** Silence is the sum of our own pauses, not time on the clock, so a stalled process does not look like a dead turn. */
  async #outwait(name: string, turn: Turn, signal?: AbortSignal): Promise<void> {
    let silence = 0;
    for (let pause = 1; this.#running.get(name) === turn; pause = Math.min(pause * 2, MAX_PAUSE_MS)) {
      const { beats } = turn;
      await new Promise((resume) => setTimeout(resume, pause));
      signal?.throwIfAborted();
      silence = turn.beats === beats ? silence + pause : 0;
      if (silence > SILENCE_MS) this.#end(name, turn);
    }
  }

  #end(name: string, turn: Turn): void {
    if (this.#running.get(name) === turn) this.#running.delete(name);
  }
}

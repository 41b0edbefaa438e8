import type { Timed } from '../../engine/deadlines.ts';
import type { Environment } from '../../engine/environment.ts';

/** Comments that come closer together than this are not keep-alives, as when a stream opens with two. */
const SHORTEST_INTERVAL = 50;
const GAPS_TO_LEARN = 2;
/** A stream counts as dead after this many missed keep-alives, and a second more. */
const MISSED_KEEP_ALIVES = 2.5;
const SLACK = 1000;

/**
 * Notices a stream whose keep-alives have stopped, as when a proxy has lost the server but keeps our socket open.
 * The interval is the one that the server has stated or shown. A server that sends no keep-alives is never doubted.
 */
export class SilenceWatch implements Timed {
  due = Infinity;
  slot = -1;
  readonly expire: () => void;
  readonly #env: Environment;
  #interval: number;
  #gaps: number;
  #lastCommentAt: number | undefined;

  constructor(env: Environment, statedInterval: number, onSilent: () => void) {
    this.#env = env;
    this.#interval = statedInterval || 0;
    this.#gaps = statedInterval > 0 ? GAPS_TO_LEARN : 0;
    this.expire = onSilent;
    this.heard();
  }

  /** Called whenever anything arrives on the stream. */
  heard(): void {
    if (this.#gaps < GAPS_TO_LEARN) return;
    this.due = this.#env.runtime.now() + this.#interval * MISSED_KEEP_ALIVES + SLACK;
    this.#env.deadlines.add(this);
  }

  heardComment(): void {
    const now = this.#env.runtime.now();
    const gap = now - (this.#lastCommentAt ?? now);
    this.#lastCommentAt = now;
    if (gap < SHORTEST_INTERVAL) return;
    this.#gaps++;
    this.#interval = Math.max(this.#interval, gap);
    this.heard();
  }

  stop(): void {
    this.#gaps = -Infinity;
    this.#env.deadlines.delete(this);
  }
}

// Two ways to load a server: a fixed number of calls in flight, and a fixed rate of arrivals.
import { createHistogram } from 'node:perf_hooks';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { JsonObject } from '../../../core.ts';
import { messageOf } from '../../../extend.ts';
import { describeBlock } from '../../terminal/content.ts';
import { oneLine } from '../../terminal/terminal.ts';

/** Makes one call. */
export type Call = () => Promise<JsonObject>;

/** What one run measured. The latencies are of every call that ended, failed ones too. */
export interface Figures {
  readonly calls: number;
  readonly errors: number;
  readonly firstError: string | undefined;
  readonly seconds: number;
  /** Calls that succeeded, a second. */
  readonly rate: number;
  readonly p50Ms: number | undefined;
  readonly p99Ms: number | undefined;
  readonly p999Ms: number | undefined;
  readonly maxMs: number | undefined;
  /** Why these figures are a limit of this process rather than of the server, if they are. */
  readonly bottleneck: string | undefined;
}

const NS_PER_MS = 1e6;
/** If this process is busy for more than this share of the time, it limits the rate, and the server does not. */
const BUSY_SHARE = 0.9;
const LATE_MS = 1;
const LATE_SHARE = 0.1;
/** Timers are no finer than this, so a shorter wait is spent polling. */
const TIMER_SLACK_MS = 2;
/** However far behind the schedule is, answers are read after this many calls. */
const LONGEST_BURST = 256;
/** The most calls that may wait for an answer. Beyond it, arrivals are counted as errors. */
export const MAX_WAITING = 100_000;
/** How long after the end the schedule may still be caught up with. */
const CATCH_UP_MS = 1000;

class Tally {
  readonly startedAt = performance.now();
  readonly #histogram = createHistogram();
  #errors = 0;
  #successes = 0;
  #firstError: string | undefined;

  /** Records a call that has ended, and gives the time. */
  ended(since: number, result: JsonObject | undefined, error?: unknown): number {
    const now = performance.now();
    this.#histogram.record(Math.max(1, Math.round((now - since) * NS_PER_MS)));
    if (result && result.isError !== true) this.#successes++;
    else this.failed(1, () => (result ? describeBlock((result.content as unknown[])[0]) : messageOf(error)));
    return now;
  }

  failed(count: number, why: () => string): void {
    this.#errors += count;
    this.#firstError ??= oneLine(why(), 200);
  }

  figures(bottleneck: string | undefined): Figures {
    const seconds = (performance.now() - this.startedAt) / 1000;
    const at = (percent: number) =>
      this.#histogram.count > 0 ? this.#histogram.percentile(percent) / NS_PER_MS : undefined;
    return {
      calls: this.#successes + this.#errors,
      errors: this.#errors,
      firstError: this.#firstError,
      seconds,
      rate: this.#successes / seconds,
      p50Ms: at(50),
      p99Ms: at(99),
      p999Ms: at(99.9),
      maxMs: at(100),
      bottleneck,
    };
  }
}

/** Keeps `concurrency` calls in flight: each answer starts the next call. */
export async function atConcurrency(
  call: Call,
  concurrency: number,
  ms: number,
  signal: AbortSignal,
): Promise<Figures> {
  const tally = new Tally();
  const loopAtStart = performance.eventLoopUtilization();
  let deadline = tally.startedAt + ms;
  const stop = (): void => {
    deadline = 0;
  };
  signal.addEventListener('abort', stop);
  async function keepCalling(): Promise<void> {
    let now = performance.now();
    do {
      try {
        now = tally.ended(now, await call());
      } catch (error) {
        tally.ended(now, undefined, error);
        // A call that fails on the spot would otherwise keep all I/O waiting.
        await nextTurn();
        now = performance.now();
      }
    } while (now < deadline);
  }
  await Promise.all(Array.from({ length: concurrency }, keepCalling));
  signal.removeEventListener('abort', stop);
  const { utilization } = performance.eventLoopUtilization(loopAtStart);
  return tally.figures(utilization > BUSY_SHARE ? `it was busy ${percent(utilization)} of the time` : undefined);
}

/**
 * Starts calls on a fixed schedule, whatever becomes of the earlier ones. Each latency counts from when the call was
 * due, so a stall shows in all the calls that it held up: there is no coordinated omission.
 */
export async function atRate(call: Call, perSecond: number, ms: number, signal: AbortSignal): Promise<Figures> {
  const tally = new Tally();
  const total = Math.ceil((perSecond * ms) / 1000);
  const dueAt = (index: number) => tally.startedAt + (index * 1000) / perSecond;
  let [next, waiting, late] = [0, 0, 0];
  let onIdle: (() => void) | undefined;
  const finish = (due: number, result: JsonObject | undefined, error?: unknown): void => {
    tally.ended(due, result, error);
    if (--waiting === 0) onIdle?.();
  };

  while (next < total && !signal.aborted && performance.now() < dueAt(total) + CATCH_UP_MS) {
    const now = performance.now();
    for (const last = Math.min(total, next + LONGEST_BURST); next < last && dueAt(next) <= now; next++) {
      const due = dueAt(next);
      if (now - due > LATE_MS) late++;
      if (waiting >= MAX_WAITING) tally.failed(1, () => `Not sent, as ${MAX_WAITING} calls were waiting already`);
      else {
        waiting++;
        call().then(
          (result) => finish(due, result),
          (error) => finish(due, undefined, error),
        );
      }
    }
    const wait = dueAt(next) - performance.now();
    await (wait > TIMER_SLACK_MS ? sleep(wait - TIMER_SLACK_MS) : nextTurn());
  }
  if (next < total) tally.failed(total - next, () => 'Not sent, as the schedule could not be kept');
  if (waiting > 0) await new Promise<void>((resolve) => (onIdle = resolve));
  // The run lasts to the end of the last call's interval. Otherwise 2 calls at 1 a second would count as 2 a second.
  const rest = dueAt(total) - performance.now();
  if (rest > 0 && !signal.aborted) await sleep(rest);
  const lateShare = (late + total - next) / total;
  const behind = `${percent(lateShare)} of the calls left more than ${LATE_MS} ms late`;
  return tally.figures(lateShare > LATE_SHARE ? behind : undefined);
}

function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}

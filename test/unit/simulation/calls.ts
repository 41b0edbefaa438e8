// The calls of a run, and what must be true of each.

import { getEventListeners } from 'node:events';
import { type Client, ErrorCode, isMcpError, type McpError } from 'mcp-keel/core';
import { isLie } from './lies.ts';
import { answerTo, type HandlerRecords, type Job, resultOf, TOOLS } from './service.ts';
import type { World } from './world.ts';

interface Record {
  tool: string;
  job: Job;
  signal?: AbortSignal | undefined;
  timeout?: number | undefined;
  totalTimeout?: number | undefined;
  startedAt: number;
  lastSignOfLife: number;
  settledAt?: number;
  error?: McpError;
  /** When the handler began each round. */
  rounds: number[];
  progress: number;
}

const PADDINGS = ['', '', 'é\u2028😀\n"\\', '漢字😀'.repeat(60)];

export class Calls implements HandlerRecords {
  /** How many calls ended in each way. */
  readonly endings: string[] = [];
  readonly #world: World;
  readonly #records: Record[] = [];
  readonly #serverMayBeBusy: boolean;
  readonly #abortedAt = new Map<AbortSignal | undefined, number>();
  #sharedSignal: AbortSignal | undefined;

  constructor(world: World, serverMayBeBusy: boolean) {
    this.#world = world;
    this.#serverMayBeBusy = serverMayBeBusy;
  }

  get areSettled() {
    return this.#records.every((record) => record.settledAt !== undefined);
  }

  /** Makes a call of any kind, which may be cancelled or run out of time. */
  startAny(client: Client) {
    const world = this.#world;
    const pause = world.chance(0.02) ? 16_000 : world.upTo(60);
    const job = { steps: 1 + world.upTo(2), pause, padding: world.pick(PADDINGS) };
    const cancel = world.pick(['own', 'shared', 'shared', 'none', 'none', 'none', 'none', 'none', 'none']);
    if (cancel === 'shared') this.#sharedSignal ??= this.#signal();
    const signal = cancel === 'own' ? this.#signal() : cancel === 'shared' ? this.#sharedSignal : undefined;
    const timeout = world.chance(0.15) ? world.upTo(100) : undefined;
    const totalTimeout = world.chance(0.1) ? world.upTo(200) : undefined;
    this.start(client, world.pick(TOOLS), job, { signal, timeout, totalTimeout });
  }

  start(client: Client, tool: string, work: Omit<Job, 'tag'>, limits: Partial<Record> = {}) {
    const world = this.#world;
    const job = { ...work, tag: this.#records.length };
    const record: Record = {
      tool,
      job,
      ...limits,
      startedAt: world.now,
      lastSignOfLife: world.now,
      rounds: [],
      progress: 0,
    };
    this.#records.push(record);
    world.note('call', { tool, ...job, ...limits });
    const options = { ...limits, onProgress: this.#progressOf(record) };
    world.witness("a call's options", options);
    client.callTool({ name: tool, arguments: { ...job } }, options).then(
      (result) => this.#answered(record, result),
      (error) => this.#failed(record, error),
    );
    return record;
  }

  started(tag: number, round: number) {
    const { rounds, error } = this.#records[tag]!;
    this.#world.note('handler starts', { tag, round });
    this.#world.expect(rounds.length === round, 'a handler ran twice for one round');
    this.#world.expect(error?.outcome !== 'not-sent', 'a call ran after it was reported as not sent');
    rounds.push(this.#world.now);
  }

  carriesOn(tag: number) {
    const { settledAt = Infinity } = this.#records[tag]!;
    const { now, maxLatency, faults } = this.#world;
    const mustHaveHeard = faults.size === 0 && now > settledAt + 20 * maxLatency;
    this.#world.expect(!mustHaveHeard, 'a handler was not told that its call was given up');
  }

  /** Sees what the client hands to its transport. */
  written(text: string) {
    this.#world.overhear('client', text);
    const record = this.#records[Number(/"tools\/call".*"tag":(\d+)/.exec(text)?.[1])];
    if (!record) return;
    this.#world.expect(!record.signal?.aborted, 'a call was sent after its signal had aborted');
    this.#world.expect(record.settledAt === undefined, 'a call was sent after it had settled');
  }

  checkEnd() {
    for (const signal of this.#abortedAt.keys()) {
      this.#world.expect(getEventListeners(signal!, 'abort').length === 0, 'a listener is left on a signal');
    }
  }

  #signal() {
    const world = this.#world;
    const controller = new AbortController();
    const abort = () => {
      world.note('a signal aborts');
      this.#abortedAt.set(controller.signal, world.now);
      controller.abort('the user left');
    };
    this.#abortedAt.set(controller.signal, Infinity);
    if (world.chance(0.05)) abort();
    else world.after(world.upTo(120), abort);
    return controller.signal;
  }

  #progressOf(record: Record) {
    return ({ progress, total }: any) => {
      const world = this.#world;
      world.expect(record.settledAt === undefined && !record.signal?.aborted, 'progress followed the end of a call');
      world.expect(total === record.job.tag, "a call got another's progress");
      world.expect(progress > record.progress, 'progress came twice, or out of order');
      record.progress = progress;
      record.lastSignOfLife = world.now;
    };
  }

  #settled(record: Record, ending: string) {
    const world = this.#world;
    const { startedAt, totalTimeout = Infinity, signal, job } = record;
    world.note('settled', `${job.tag} ${ending} ${record.error?.message ?? ''}`);
    record.settledAt = world.now;
    this.endings.push(ending);
    world.expect(world.now <= startedAt + totalTimeout, 'a call outlived its totalTimeout');
    world.expect(
      world.now <= Math.max(this.#abortedAt.get(signal) ?? Infinity, startedAt),
      'a call outlived its signal',
    );
  }

  #answered(record: Record, result: any) {
    const { tool, job, rounds } = record;
    this.#settled(record, 'result');
    const answers = Array.from({ length: tool === 'asking' ? job.steps : 0 }, (_, step) => answerTo(job.tag, step));
    const isOwn = result.content[0].text === resultOf(job, answers) && !!result.isError === (tool === 'failing');
    this.#world.expect(isOwn && rounds.length === answers.length + 1, 'a call got an answer that is not its own');
  }

  #failed(record: Record, error: McpError) {
    const world = this.#world;
    record.error = error;
    this.#settled(record, `${error.kind}, ${error.outcome}`);
    world.expect(isMcpError(error) && this.#isRealCause(record, error), `a call failed without cause: ${error}`);
    world.expect(
      (error.outcome !== 'not-sent' && !error.retryable) || record.rounds.length === 0,
      'a call that ran was reported as not sent',
    );
  }

  #isRealCause(record: Record, error: McpError) {
    const { now, faults } = this.#world;
    const isBroken = faults.has('cut') || faults.has('restart') || faults.has('close') || faults.has('lie');
    if (faults.has('lie') && isLie(error)) return true;
    if (error.option === 'maxHeldBytes' || error.message.includes('limits.maxHeldBytes')) return this.#serverMayBeBusy;
    if (error.kind === 'cancelled') return record.signal?.aborted && error.cause === record.signal.reason;
    // A replica waits only two seconds for another to confirm an answer.
    if (error.message.includes('No call has confirmed') && faults.has('stall')) return true;
    if (error.kind === 'connection') return isBroken;
    if (error.kind === 'timeout') {
      // No tool is silent for as long as the default timeout, so that would mean a loss which nobody was told of.
      const { timeout = Infinity, totalTimeout = Infinity, lastSignOfLife, startedAt } = record;
      if (error.option === 'totalTimeout') return now >= startedAt + totalTimeout;
      return now >= lastSignOfLife + timeout || (now >= startedAt + totalTimeout && timeout === totalTimeout);
    }
    if (error.code === ErrorCode.Busy) return this.#serverMayBeBusy || faults.has('restart');
    const isAboutTheEnd = /shutdownGrace|session|did not answer|not negotiated/i.test(error.message);
    return error.kind === 'protocol' && isBroken && isAboutTheEnd;
  }
}

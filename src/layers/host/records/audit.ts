// The audit: records of calls and of releases, written in batches and kept until they are.
import { close, closeSync, openSync, writeFileSync } from 'node:fs';
import { isThenable, messageOf, noop, printable, stringifyExact, within } from '../../../extend.ts';
import type { MaybePromise } from '../../../index.ts';
import type { Action, FailureClass } from '../failure.ts';
import type { Risk } from '../marks.ts';
import type { Events } from './events.ts';

/** One line of the audit. What a call did not get far enough to have is absent. */
export interface AuditRecord {
  /** The version of this format. */
  v: 2;
  /** When the call began, in ISO 8601. */
  time: string;
  callId: string;
  runId?: string | undefined;
  caller?: string | undefined;
  /** Absent for a release that concerns everyone. */
  tenant?: string | undefined;
  /** That of MCP, or `host/` and what the operator did, as in `host/withdraw`. */
  method: string;
  /** The full name of the tool, prompt or resource. */
  name?: string | undefined;
  /** The resource that was read or watched, without the keys that a URL may hold. */
  uri?: string | undefined;
  /** The tool's, as in `name@version`. */
  version?: string | undefined;
  server?: string | undefined;
  serverVersion?: string | undefined;
  /** The revision that was negotiated with the server. */
  revision?: string | undefined;
  risk?: Risk | undefined;
  /** SHA-256 of the arguments as compact JSON, or of a resource's URI as a JSON string. */
  argumentsDigest?: string | undefined;
  resultDigest?: string | undefined;
  resultBytes?: number | undefined;
  latencyMs: number;
  /** How often it was handed to the server, rounds of questions apart. 0 if the host stopped it. */
  attempts: number;
  /** `ok`, or the class of its failure. `started` is the record that is written before a call is sent. */
  outcome: 'started' | 'ok' | FailureClass;
  /** A `started` record with this `callId` came before this one. */
  started?: true | undefined;
  /** Why the operator did it. */
  reason?: string | undefined;
  /** For `policy`, the rule. Otherwise the kind of error, or the tool's own code. */
  code?: string | undefined;
  action?: Action | undefined;
  approved?: true | undefined;
  /** The URI under which a large result was stored. */
  artifact?: string | undefined;
  /** The id of the call that this one stands in for. */
  replaces?: string | undefined;
  /** It was made by `compare`. */
  replay?: true | undefined;
  /** Only with `auditValues`. */
  arguments?: unknown;
  result?: unknown;
}

/** Writes records, oldest first. If it throws or rejects, it is given them again later. */
export type AuditSink = (records: readonly AuditRecord[]) => MaybePromise<void>;

const RETRY_MS = 1000;
const OPEN_MS = 100;
/** A sink that has not answered for this long counts as one that has failed. */
const PATIENCE_MS = 5000;

/** Appends JSON Lines. The file is kept open only for a moment, so it can be rotated. Throws if it cannot be opened. */
export function fileSink(file: string): AuditSink {
  const open = () => openSync(file, 'a', 0o600);
  closeSync(open());
  let descriptor: number | undefined;
  let mayBeTorn = false;
  return (records) => {
    if (descriptor === undefined) {
      const opened = open();
      descriptor = opened;
      setTimeout(() => {
        descriptor = undefined;
        close(opened, () => undefined);
      }, OPEN_MS).unref();
    }
    // A write that failed may have left half a line.
    let text = mayBeTorn ? '\n' : '';
    for (const record of records) text += `${stringifyExact(record)}\n`;
    mayBeTorn = true;
    // JSON leaves some characters as they are that end a line for other readers, or that steer a terminal.
    writeFileSync(descriptor, printable(text));
    mayBeTorn = false;
  };
}

/** Writes the records of one turn of the event loop together, so that many calls in flight share one write. */
export class AuditLog {
  readonly #sink: AuditSink;
  readonly #maxBacklog: number;
  readonly #events: Events;
  #backlog: AuditRecord[] = [];
  /** Settles for those who wait for the records that are not with the sink yet. */
  #next: Batch | undefined;
  #writing: Promise<void> | undefined;
  #writingSince = 0;
  #isFailing = false;
  #retry: NodeJS.Timeout | undefined;
  #dropped = 0;

  constructor(sink: AuditSink, maxBacklog: number, events: Events) {
    this.#sink = sink;
    this.#maxBacklog = maxBacklog;
    this.#events = events;
  }

  /** Whether records get through, as far as can be known. */
  get isWorking(): boolean {
    const isStuck = this.#writing !== undefined && performance.now() - this.#writingSince > PATIENCE_MS;
    return !this.#isFailing && !isStuck && this.#dropped === 0;
  }

  /**
   * Gives whether the sink has taken the record. One that it has not is kept, and tried again.
   * `isAlone` says that no other call is in flight, whose records would be worth waiting for.
   */
  add(record: AuditRecord, isAlone = false): MaybePromise<boolean> {
    if (this.#backlog.length < this.#maxBacklog) this.#backlog.push(record);
    else if (this.#dropped++ === 0) this.#events.tell('audit', 'Audit records are being lost (limits.maxAuditBacklog)');
    if (!this.isWorking) return false;
    if (this.#next) return this.#next.written;
    const batch = newBatch();
    this.#next = batch;
    if (isAlone) this.write();
    else setImmediate(() => this.write());
    return this.#backlog.length === 0 || batch.written;
  }

  /** Hands all that waits to the sink now. A file has it when this returns. */
  write(): void {
    if (this.#writing || this.#backlog.length === 0) return;
    const records = [...this.#backlog];
    const batch = this.#next;
    this.#next = undefined;
    const succeed = () => this.#succeeded(records.length, batch);
    const fail = (error: unknown) => this.#failed(error, batch);
    try {
      const outcome = this.#sink(records);
      if (!isThenable(outcome)) {
        succeed();
        return;
      }
      const writing = Promise.resolve(outcome).then(succeed, fail);
      this.#writingSince = performance.now();
      this.#writing = writing;
      // Nobody is kept waiting for a sink that hangs.
      within(PATIENCE_MS, writing).then(() => {
        if (this.#writing === writing) for (const waiting of [batch, this.#next]) waiting?.settle(false);
      });
    } catch (error) {
      fail(error);
    }
  }

  /** Makes a last attempt. Throws if records are left. */
  async close(): Promise<void> {
    await within(PATIENCE_MS, this.#writing);
    this.write();
    await within(PATIENCE_MS, this.#writing);
    clearTimeout(this.#retry);
    const lost = this.#backlog.length + this.#dropped;
    if (lost > 0) throw new Error(`${lost} audit records could not be written`);
  }

  #succeeded(count: number, batch: Batch | undefined): void {
    this.#writing = undefined;
    this.#backlog = this.#backlog.slice(count);
    if (this.#isFailing || this.#dropped > 0)
      this.#events.tell('audit', `The audit is being written again. ${this.#dropped} records were lost`);
    this.#isFailing = false;
    this.#dropped = 0;
    batch?.settle(true);
    this.write();
  }

  #failed(error: unknown, batch: Batch | undefined): void {
    if (!this.#isFailing) {
      const message = `The audit cannot be written, so writes and high-risk calls stop: ${messageOf(error)}`;
      this.#events.report(error, message, 'audit');
    }
    for (const waiting of [batch, this.#next]) waiting?.settle(false);
    this.#next = undefined;
    this.#writing = undefined;
    this.#isFailing = true;
    clearTimeout(this.#retry);
    this.#retry = setTimeout(() => this.write(), RETRY_MS).unref();
  }
}

interface Batch {
  readonly written: Promise<boolean>;
  settle(isWritten: boolean): void;
}

function newBatch(): Batch {
  let settle: Batch['settle'] = noop;
  const written = new Promise<boolean>((resolve) => {
    settle = resolve;
  });
  return { written, settle };
}

// One record for each call, written in batches and kept until it is.
import { close, closeSync, openSync, writeFileSync } from 'node:fs';
import { isThenable, messageOf, printable } from '../../extend.ts';
import type { MaybePromise } from '../../index.ts';
import type { Action, FailureClass } from './failure.ts';
import type { Risk } from './options.ts';
import { within } from './time.ts';

/** One line of the audit. What a call did not get far enough to have is absent. */
export interface AuditRecord {
  /** The version of this format. */
  v: 1;
  /** When the call began, in ISO 8601. */
  time: string;
  callId: string;
  runId?: string | undefined;
  caller?: string | undefined;
  tenant: string;
  method: string;
  /** The full name of the tool, prompt or resource. */
  name?: string | undefined;
  /** The tool's, as in `name@version`. */
  version?: string | undefined;
  server?: string | undefined;
  serverVersion?: string | undefined;
  /** The revision that was negotiated with the server. */
  revision?: string | undefined;
  risk?: Risk | undefined;
  /** SHA-256 of the arguments as compact JSON, or of a resource's URI as a JSON string. */
  argumentsDigest: string;
  resultDigest?: string | undefined;
  resultBytes?: number | undefined;
  latencyMs: number;
  /** How often it was handed to the server, rounds of questions apart. 0 if the host stopped it. */
  attempts: number;
  /** `ok`, or the class of its failure. A refusal is `policy`. */
  outcome: 'ok' | FailureClass;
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
    for (const record of records) text += `${JSON.stringify(record)}\n`;
    mayBeTorn = true;
    // JSON leaves some characters as they are that end a line for other readers, or that steer a terminal.
    writeFileSync(descriptor, printable(text));
    mayBeTorn = false;
  };
}

export class AuditLog {
  readonly #sink: AuditSink;
  readonly #maxBacklog: number;
  readonly #tell: (message: string) => void;
  #backlog: AuditRecord[] = [];
  #writing: Promise<void> | undefined;
  #writingSince = 0;
  #isScheduled = false;
  #isFailing = false;
  #retry: NodeJS.Timeout | undefined;
  #dropped = 0;

  constructor(sink: AuditSink, maxBacklog: number, tell: (message: string) => void) {
    this.#sink = sink;
    this.#maxBacklog = maxBacklog;
    this.#tell = tell;
  }

  /** Whether records get through, as far as can be known. It first writes those that wait, to find out. */
  isWorking(): boolean {
    if (!this.#isFailing) this.#write();
    const isStuck = this.#writing !== undefined && performance.now() - this.#writingSince > PATIENCE_MS;
    return !this.#isFailing && !isStuck && this.#dropped === 0;
  }

  add(record: AuditRecord): void {
    if (this.#backlog.length < this.#maxBacklog) this.#backlog.push(record);
    else if (this.#dropped++ === 0) this.#tell('Audit records are being lost (limits.maxAuditBacklog)');
    if (this.#isScheduled || this.#isFailing) return;
    this.#isScheduled = true;
    setImmediate(() => {
      this.#isScheduled = false;
      this.#write();
    });
  }

  /** Makes a last attempt. Throws if records are left. */
  async close(): Promise<void> {
    await within(PATIENCE_MS, this.#writing);
    this.#write();
    await within(PATIENCE_MS, this.#writing);
    clearTimeout(this.#retry);
    const lost = this.#backlog.length + this.#dropped;
    if (lost > 0) throw new Error(`${lost} audit records could not be written`);
  }

  #write(): void {
    if (this.#writing || this.#backlog.length === 0) return;
    const records = [...this.#backlog];
    try {
      const outcome = this.#sink(records);
      if (!isThenable(outcome)) {
        this.#written(records.length);
        return;
      }
      this.#writingSince = performance.now();
      this.#writing = Promise.resolve(outcome).then(
        () => this.#written(records.length),
        (error) => this.#failed(error),
      );
    } catch (error) {
      this.#failed(error);
    }
  }

  #written(count: number): void {
    this.#writing = undefined;
    this.#backlog = this.#backlog.slice(count);
    if (this.#isFailing || this.#dropped > 0)
      this.#tell(`The audit is being written again. ${this.#dropped} records were lost`);
    this.#isFailing = false;
    this.#dropped = 0;
    this.#write();
  }

  #failed(error: unknown): void {
    this.#writing = undefined;
    if (!this.#isFailing) this.#tell(`The audit cannot be written, so high-risk calls stop: ${messageOf(error)}`);
    this.#isFailing = true;
    clearTimeout(this.#retry);
    this.#retry = setTimeout(() => this.#write(), RETRY_MS).unref();
  }
}

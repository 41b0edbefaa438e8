import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { isObject, noop, quote } from '../../../extend.ts';
import type { AuditRecord } from '../../../layers/host/index.ts';
import { fileError, usageError } from '../../failure.ts';

/** A line that holds no record. A crash can leave half of one, so it does not stop the reading. */
export interface Skipped {
  readonly file: string;
  readonly line: number;
  readonly reason: string;
}

const FORMAT_VERSIONS: readonly unknown[] = [1, 2];
const REQUIRED = { callId: 'string', time: 'string', method: 'string', outcome: 'string', latencyMs: 'number' };
const OPTIONAL = { name: 'string', tenant: 'string', code: 'string', resultBytes: 'number' };

/** As many records as a host keeps while it cannot write them. */
const BACKLOG = 100_000;

/** After a write that failed, a host writes the whole batch again, and rotated files can overlap. This knows the records that came lately. */
export class Recent {
  #young = new Set<string>();
  #old = new Set<string>();

  isRepeat({ callId, time, outcome, latencyMs }: AuditRecord): boolean {
    const key = `${callId} ${time} ${outcome} ${latencyMs}`;
    if (this.#young.has(key) || this.#old.has(key)) return true;
    if (this.#young.add(key).size >= BACKLOG) [this.#old, this.#young] = [this.#young, new Set()];
    return false;
  }
}

/** Reads an audit, or stdin for `-`, a line at a time. Throws if it has lines, and none is a record. */
export async function readAudit(
  file: string,
  onRecord: (record: AuditRecord) => void,
  onSkipped: (skipped: Skipped) => void,
  signal: AbortSignal,
): Promise<void> {
  // Lines are decoded one by one, so that a character that was cut in two spoils only its own.
  const input = open(file).setEncoding('latin1');
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let [line, records] = [0, 0];
  let firstSkipped: Skipped | undefined;
  try {
    for await (const bytes of createInterface({ input, crlfDelay: Infinity, signal })) {
      line++;
      let record: AuditRecord;
      try {
        const text = decoder.decode(Buffer.from(bytes, 'latin1')).trim();
        if (text === '') continue;
        record = checked(JSON.parse(text));
      } catch (error) {
        const { name, message } = error as Error;
        const reason = { TypeError: 'it is not UTF-8 text', SyntaxError: 'it is not JSON' }[name] ?? message;
        firstSkipped ??= { file, line, reason };
        onSkipped({ file, line, reason });
        continue;
      }
      records++;
      onRecord(record);
    }
  } catch (cause) {
    throw fileError(file, cause);
  }
  signal.throwIfAborted();
  if (firstSkipped && records === 0) {
    throw usageError(
      `${file}:${firstSkipped.line}: ${firstSkipped.reason}. An audit is UTF-8, with one JSON record on each line`,
    );
  }
}

function open(file: string): Readable {
  if (file === '-') return process.stdin;
  // `pipeline` passes an error of the file on to the stream that is read.
  return file.endsWith('.gz') ? pipeline(createReadStream(file), createGunzip(), noop) : createReadStream(file);
}

function checked(value: unknown): AuditRecord {
  if (!isObject(value) || value.v === undefined) throw new Error('it is not an audit record');
  if (!FORMAT_VERSIONS.includes(value.v))
    throw new Error(`its format is ${quote(value.v)}, and this release reads ${FORMAT_VERSIONS.join(' and ')}`);
  for (const [field, type] of Object.entries({ ...REQUIRED, ...OPTIONAL })) {
    if (value[field] === null) value[field] = undefined;
    if (value[field] === undefined ? field in REQUIRED : typeof value[field] !== type)
      throw new Error(`"${field}" must be a ${type}`);
  }
  // Version 1 counted a cancellation as a failure of the connection.
  if (value.v === 1 && value.code === 'cancelled' && value.outcome === 'connection') value.outcome = 'cancelled';
  return value as unknown as AuditRecord;
}

// What `tap` writes: a line for each message, and the transcript.
import { openSync, writeFileSync } from 'node:fs';
import type { Decoded, JsonObject, Side } from '../../../core.ts';
import { messageOf, printable, quote } from '../../../extend.ts';
import { type Recorded, writeTranscript } from '../../../layers/testing/index.ts';
import type { Invocation } from '../../arguments/invocation.ts';
import { fileError } from '../../failure.ts';
import { checkWritable } from '../../files.ts';
import { figure, jsonLine, note, oneLine } from '../../terminal/terminal.ts';
import { agreedRevision, messagesIn, statedRevision } from '../../wire/wire.ts';

/** The messages of one connection, or of one POST. Only within those does an id stand for one request. */
export interface Conversation {
  saw(from: Side, text: string): void;
  /** Logs something that is not a message. */
  remark(text: string): void;
}

interface Entry {
  readonly from: Side;
  readonly type: Decoded['type'];
  readonly revision: string | undefined;
  readonly id: unknown;
  /** For a response, the method of the request that it answers. */
  readonly method: string | undefined;
  readonly durationMs: number | undefined;
}

/** The mode of the log and the transcript. Messages may hold secrets, so only their owner may read them. */
const PRIVATE = 0o600;
/** The version of the lines that `--json` writes. Raise it when a field goes or changes its meaning. */
const FORMAT_VERSION = 1;
const MAX_OPEN_REQUESTS = 100_000;
const MAX_TRANSCRIPT_LENGTH = 64 * 2 ** 20;
const SHOWN_ON_A_TERMINAL = 500;
/** A host may kill the tap, so the transcript is saved as it grows. Saving takes at most a twentieth of the time. */
const SAVE = { leastDelayMs: 200, delayPerMsSpent: 20 };

/** The log of one tap. Trouble in writing it never disturbs the traffic. */
export class TapLog {
  readonly #asJson: boolean;
  readonly #transcript: string | undefined;
  readonly #exchange: Recorded[] = [];
  #file: number | undefined;
  #recordedLength = 0;
  #saveTimer: NodeJS.Timeout | undefined;
  #saveDelay = SAVE.leastDelayMs;

  constructor(invocation: Invocation) {
    this.#asJson = invocation.json;
    this.#transcript = invocation.text('transcript');
    if (this.#transcript) checkWritable(this.#transcript);
    const file = invocation.text('log');
    try {
      if (file) this.#file = openSync(file, 'a', PRIVATE);
    } catch (cause) {
      throw fileError(file as string, cause);
    }
  }

  /** Starts a conversation. `known` is its revision, if an HTTP header has stated that. */
  conversation(known?: string): Conversation {
    let settled = known;
    const open = new Map<string, { method: string; revision: string | undefined; at: number }>();
    const saw = (from: Side, text: string): void => {
      const at = performance.now();
      this.#record({ from, text });
      const entries = messagesIn(text).map((message): Entry => {
        const { type, id } = message;
        const key = (asker: Side) => `${asker} ${typeof id} ${id}`;
        if (message.type === 'request' || message.type === 'notification') {
          const { method, params } = message;
          const asked = method === 'initialize' ? oneLine(params?.protocolVersion, 20) : undefined;
          const revision = statedRevision(message) ?? asked ?? settled;
          if (statedRevision(message)) settled = revision;
          if (open.size >= MAX_OPEN_REQUESTS) open.clear();
          if (type === 'request') open.set(key(from), { method, revision, at });
          return { from, type, revision, id, method, durationMs: undefined };
        }
        const requestKey = key(from === 'client' ? 'server' : 'client');
        const request = type === 'invalid' ? undefined : open.get(requestKey);
        if (request) open.delete(requestKey);
        const agreed = request?.method === 'initialize' ? agreedRevision(message) : undefined;
        settled = agreed ?? settled;
        const revision = agreed ?? request?.revision ?? settled;
        const durationMs = request && Math.round((at - request.at) * 1000) / 1000;
        return { from, type, revision, id, method: request?.method, durationMs };
      });
      // Each message of a batch gets a line, but the batch's text is written only on the first.
      entries.forEach((entry, index) => {
        const whole = index === 0 ? text : undefined;
        this.#write({ ...entry, text: whole }, () => describe(entry, whole, this.#isOnTerminal));
      });
    };
    return { saw, remark: (text) => this.#write({ type: 'remark', text }, () => `! ${oneLine(text)}`) };
  }

  close(): void {
    if (this.#saveTimer) this.#save();
  }

  get #isOnTerminal(): boolean {
    return this.#file === undefined && process.stderr.isTTY;
  }

  #write(fields: JsonObject, asText: () => string): void {
    const time = new Date().toISOString();
    const line = this.#asJson
      ? jsonLine({ v: FORMAT_VERSION, time, ...fields, id: typeof fields.id === 'bigint' ? `${fields.id}` : fields.id })
      : `${printable(`${time} ${asText()}`)}\n`;
    try {
      if (this.#file !== undefined) writeFileSync(this.#file, line);
    } catch (error) {
      this.#file = undefined;
      note(`mcp-keel: The log goes on here, as its file cannot be written: ${messageOf(error)}`, 'yellow');
    }
    if (this.#file === undefined) process.stderr.write(line);
  }

  #record(message: Recorded): void {
    if (!this.#transcript || this.#recordedLength > MAX_TRANSCRIPT_LENGTH) return;
    this.#recordedLength += message.text.length;
    if (this.#recordedLength > MAX_TRANSCRIPT_LENGTH) note('mcp-keel: The transcript ends here, at 64 MiB', 'yellow');
    else this.#exchange.push(message);
    this.#saveTimer ??= setTimeout(() => this.#save(), this.#saveDelay);
  }

  #save(): void {
    clearTimeout(this.#saveTimer);
    this.#saveTimer = undefined;
    const startedAt = performance.now();
    try {
      writeFileSync(this.#transcript as string, writeTranscript(this.#exchange), { mode: PRIVATE });
    } catch (error) {
      note(`mcp-keel: The transcript cannot be saved: ${messageOf(error)}`, 'yellow');
    }
    this.#saveDelay = Math.max(SAVE.leastDelayMs, (performance.now() - startedAt) * SAVE.delayPerMsSpent);
  }
}

function describe(
  { from, type, revision, id, method, durationMs }: Entry,
  text: string | undefined,
  isShort: boolean,
): string {
  return [
    from === 'client' ? '→' : '←',
    oneLine(revision ?? '-', 20).padEnd(10),
    type,
    id !== undefined && `#${quote(id, 40)}`,
    method && oneLine(method, 80),
    durationMs !== undefined && `(${figure(durationMs)} ms)`,
    oneLine(text, isShort ? SHOWN_ON_A_TERMINAL : Infinity),
  ]
    .filter(Boolean)
    .join(' ');
}

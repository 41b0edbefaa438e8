import type { Readable, Writable } from 'node:stream';
import { noop } from '../../../extend.ts';
import { LineStream, type StreamLink } from '../../../node/index.ts';
import { TEXT_LANE, type TextLane } from '../bridge/binding.ts';
import { limitOf } from '../limit.ts';
import type { JSONRPCMessage, Transport } from '../wire/messages.ts';

const DEFAULT_MAX_LINE = 10 * 1_048_576;

/** Messages as lines on stdin and stdout. It closes once the input has ended and all calls are answered. */
export class StdioServerTransport implements Transport {
  onclose?: (() => void) | undefined;
  onerror?: ((error: Error) => void) | undefined;
  onmessage?: ((message: JSONRPCMessage) => void) | undefined;
  /** @internal */
  readonly [TEXT_LANE]: TextLane;
  readonly #input: Readable;
  readonly #output: Writable;
  readonly #lines: LineStream;
  readonly #maxBytes: number;
  #link: (StreamLink & { end(): Promise<void> }) | undefined;
  #bypassed: unknown;
  #stopReading: (() => void) | undefined;
  #hasInputEnded = false;
  #isClosed = false;

  constructor(
    input: Readable = process.stdin,
    output: Writable = process.stdout,
    options?: { maxBufferSize?: number },
  ) {
    this.#input = input;
    this.#output = output;
    this.#lines = new LineStream(output);
    this.#maxBytes = limitOf('maxBufferSize', options?.maxBufferSize, DEFAULT_MAX_LINE);
    this[TEXT_LANE] = {
      send: (text) => {
        const isOwn = this.send === OWN_SEND;
        if (isOwn) this.#lines.send(text);
        return isOwn;
      },
      backlog: this.#lines.backlog,
      bypass: (onmessage, link) => {
        this.#bypassed = onmessage;
        this.#link = link;
        // A server that was made only after the first message may be connected after the last.
        if (this.#hasInputEnded) setImmediate(() => this.#inputEnded());
      },
    };
  }

  async start(): Promise<void> {
    if (this.#stopReading) return;
    const link = () => this.#link;
    const sink: StreamLink = {
      receive: (line) =>
        this.#link && this.onmessage === this.#bypassed ? this.#link.receive(line) : this.#deliver(line),
      refuse: (message) => (this.#link ? this.#link.refuse(message) : this.onerror?.(new Error(message.error.message))),
      keep: (partial) => this.#link?.keep?.(partial),
      drained: () => this.#link?.drained(),
      get stalled() {
        return link()?.stalled === true;
      },
    };
    this.#input.on('error', (error) => this.onerror?.(error));
    this.#output.on('error', (error: NodeJS.ErrnoException) => {
      // A client that goes away is how a conversation normally ends.
      if (error.code !== 'EPIPE') this.onerror?.(error);
      this.close();
    });
    this.#stopReading = this.#lines.read(this.#input, sink, this.#maxBytes, () => this.#inputEnded());
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#lines.send(JSON.stringify(message));
  }

  async close(): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#stopReading?.();
    // This writes what is waiting, so that a server may exit as soon as it has closed.
    this.#lines.flushed().then(noop);
    this.onclose?.();
  }

  /** Without a link there is no telling when the last call is answered, so the process ends when it runs out of work. */
  async #inputEnded(): Promise<void> {
    this.#hasInputEnded = true;
    if (!this.#link) return;
    await this.#link.end();
    await this.#lines.flushed();
    await this.close();
  }

  #deliver(line: string): void {
    try {
      this.onmessage?.(JSON.parse(line));
    } catch (error) {
      this.onerror?.(error as Error);
    }
  }
}

/** Kept apart, since a server may also replace `send` on the prototype. */
const OWN_SEND = StdioServerTransport.prototype.send;

import { DEFAULT_DECODE_LIMITS } from './codec.ts';
import type { InvalidMessage } from './messages.ts';
import { EDGE_LENGTH, tooLarge } from './salvage.ts';

/** Where a {@link LineReader} puts what it finds. A link is one. */
export interface LineSink {
  receive(line: string): void;
  /** A line was dropped for its length. Called again at the line's end if its id shows only there. */
  refuse(message: InvalidMessage): void;
  /** Told of the unfinished line whenever it grows, and of '' when it is gone. A refusal has the line dropped. */
  keep?(partial: string): InvalidMessage | undefined;
}

/**
 * Splits text into lines however it is chunked, in linear time and bounded memory.
 * It drops blank lines, carriage returns at line ends, and byte order marks.
 *
 * @example
 * const reader = new LineReader(link);
 * socket.setEncoding('utf8').on('data', (chunk) => reader.push(chunk));
 */
export class LineReader {
  readonly #sink: LineSink;
  readonly #maxBytes: number;
  /** The unfinished line, or only its tail while it is being dropped. */
  #partial = '';
  #dropping: InvalidMessage | undefined;
  /** Whether the sink has been told of the unfinished line. */
  #isKept = false;

  constructor(sink: LineSink, maxBytes: number = DEFAULT_DECODE_LIMITS.maxMessageBytes) {
    this.#sink = sink;
    this.#maxBytes = maxBytes;
  }

  push(chunk: string): void {
    let start = 0;
    for (let end = chunk.indexOf('\n'); end !== -1; end = chunk.indexOf('\n', start)) {
      this.#append(chunk.slice(start, end));
      start = end + 1;
      this.end();
    }
    if (start === chunk.length) return;
    this.#append(chunk.slice(start));
    if (this.#dropping !== undefined) return;
    this.#isKept = true;
    const refusal = this.#sink.keep?.(this.#partial);
    if (refusal) this.#drop(refusal);
  }

  /** Ends the current line. Call it when the input ends, in case the last newline is missing. */
  end(): void {
    const partial = this.#partial;
    const dropped = this.#dropping;
    this.#partial = '';
    this.#dropping = undefined;
    this.#release();
    if (dropped === undefined) {
      const line = partial.trim();
      if (line !== '') this.#sink.receive(line);
    } else if (dropped.id === undefined) {
      const { id } = tooLarge(this.#maxBytes, '', partial);
      if (id !== undefined) this.#sink.refuse({ ...dropped, id });
    }
  }

  #append(text: string): void {
    this.#partial += text;
    // No character is shorter than a byte, so this bounds memory; the codec counts exactly. One more may be a CR.
    if (this.#dropping !== undefined) this.#partial = this.#partial.slice(-EDGE_LENGTH);
    else if (this.#partial.length > this.#maxBytes + 1) this.#drop(tooLarge(this.#maxBytes, this.#partial, ''));
  }

  #drop(refusal: InvalidMessage): void {
    this.#dropping = refusal;
    this.#partial = this.#partial.slice(-EDGE_LENGTH);
    this.#release();
    this.#sink.refuse(refusal);
  }

  #release(): void {
    if (this.#isKept) this.#sink.keep?.('');
    this.#isKept = false;
  }
}

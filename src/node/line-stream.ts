import type { Readable, Writable } from 'node:stream';
import { LineReader, type LineSink } from '../jsonrpc/line-reader.ts';
import { Utf8Decoder, utf8Of } from './utf8.ts';

/** The link that a {@link LineStream} feeds. */
export interface StreamLink extends LineSink {
  readonly stalled?: boolean;
  drained(): void;
}

// One write for a whole tick would have the two sides take turns. So the first output leaves early, for the peer to
// work on while we make more, and each later write is four times as large.
const FIRST_FLUSH_LENGTH = 2048;
// V8 gives a string of over 128 kB pages of its own, which costs more than a further write. A character may take two bytes.
const LAST_FLUSH_LENGTH = 32_768;

/** Messages as lines over a pair of streams, for either role. What is sent in one tick leaves in few writes. */
export class LineStream {
  readonly #output: Writable;
  readonly #write: (chunk: string | Buffer, written?: () => void) => void;
  #unsent = '';
  #flushDue = false;
  #isTurnBusy = false;
  #flushLength = FIRST_FLUSH_LENGTH;

  /** `write` is for an output whose own method has been replaced. */
  constructor(output: Writable, write: Writable['write'] = output.write) {
    this.#output = output;
    this.#write = (chunk, written) => write.call(output, chunk, 'utf8', written);
  }

  readonly send = (text: string): void => {
    this.#unsent += `${text}\n`;
    if (this.#unsent.length >= this.#flushLength) {
      this.#flushLength = Math.min(this.#flushLength * 4, LAST_FLUSH_LENGTH);
      this.#writeUnsent();
    }
    if (!this.#flushDue) {
      this.#flushDue = true;
      // The first output of an event loop turn is written at once. Later output of that turn is written together at its end.
      if (this.#isTurnBusy) return;
      this.#isTurnBusy = true;
      process.nextTick(this.#flush);
      setImmediate(this.#endTurn);
    }
  };

  /** Unread output counts only while a `drain` event is due, since no other event says that it has been read. */
  readonly backlog = (): number => (this.#output.writableNeedDrain ? this.#output.writableLength : 0);

  /** Feeds a link from a stream. Returns a function that stops it. */
  read(input: Readable, link: StreamLink, maxBytes: number, onEnd: () => void): () => void {
    const reader = new LineReader(link, maxBytes);
    const decoder = new Utf8Decoder();
    const onData = (chunk: Buffer | string): void => {
      this.#flushDue = true;
      reader.push(decoder.write(chunk));
      this.#flush();
      if (link.stalled) input.pause();
    };
    const onDrain = (): void => {
      link.drained();
      if (!link.stalled) input.resume();
    };
    const onLastData = (): void => {
      reader.end();
      onEnd();
    };
    input.on('data', onData).on('end', onLastData).resume();
    this.#output.on('drain', onDrain);
    return () => {
      input.off('data', onData).off('end', onLastData).pause();
      this.#output.off('drain', onDrain);
    };
  }

  /** Resolves once all that was sent has left, or cannot. */
  flushed(): Promise<void> {
    this.#flush();
    return new Promise((resolve) =>
      this.#output.writableLength > 0 && this.#output.writable ? this.#write('', resolve) : resolve(),
    );
  }

  readonly #flush = (): void => {
    this.#flushDue = false;
    this.#flushLength = FIRST_FLUSH_LENGTH;
    if (this.#unsent !== '') this.#writeUnsent();
  };

  readonly #endTurn = (): void => {
    this.#isTurnBusy = false;
    this.#flush();
  };

  #writeUnsent(): void {
    const text = this.#unsent;
    this.#unsent = '';
    // Output that has to queue does so as bytes. Node fails to write a long queue of strings, and they fill the heap.
    if (this.#output.writable)
      this.#write(this.#output.writableNeedDrain && !this.#output.writableObjectMode ? utf8Of(text) : text);
  }
}

import { busy } from '../../engine/dispatcher.ts';
import { overLimit } from '../../protocol/errors.ts';
import type { Origin } from '../../server/terms.ts';
import type { Exchange } from './exchange.ts';
import type { BodySink } from './io.ts';
import { servePost } from './post.ts';
import type { Site } from './site.ts';

/** Bodies up to this size are let in even while large ones hold the whole budget. */
const SMALL_BODY = 65_536;

/** Reads one POST's body within the limits on size, memory and time, and then has it served. */
export class BodyReader implements BodySink {
  due: number;
  slot = -1;
  readonly #site: Site;
  readonly #exchange: Exchange;
  readonly #origin: Origin;
  #bytes = 0;
  #reading = true;

  constructor(site: Site, exchange: Exchange, origin: Origin) {
    this.#site = site;
    this.#exchange = exchange;
    this.#origin = origin;
    this.due = site.env.runtime.now() + site.limits.bodyTimeout;
  }

  start(): void {
    const { io } = this.#exchange;
    if (!this.#fits(Number(io.header('content-length')) || 0)) return;
    this.#site.env.deadlines.add(this);
    io.read(this);
  }

  grow(bytes: number): boolean {
    if (!this.#reading) return false;
    const site = this.#site;
    this.#bytes += bytes;
    site.bufferedBytes += bytes;
    const { maxBufferedBytes } = site.limits;
    if (this.#bytes <= SMALL_BODY || site.bufferedBytes <= maxBufferedBytes) return this.#fits(this.#bytes);
    this.#stop();
    this.#exchange.refuse(
      503,
      busy(overLimit('The size of the bodies being read', 'maxBufferedBytes', maxBufferedBytes), 'maxBufferedBytes'),
    );
    return false;
  }

  complete(text: string): void {
    if (!this.#stop()) return;
    try {
      servePost(this.#site, this.#exchange, this.#origin, text);
    } catch (exception) {
      this.#site.fail(this.#exchange, exception);
    }
  }

  fail(): void {
    if (this.#stop()) this.#exchange.refuse(400, 'The body broke off, or something else has read it');
  }

  expire(): void {
    this.#stop();
    this.#exchange.headers.push('connection', 'close');
    this.#exchange.refuse(408, overLimit('The wait for the body', 'bodyTimeout', this.#site.limits.bodyTimeout));
  }

  #fits(bytes: number): boolean {
    const { maxMessageBytes } = this.#site.env.limits;
    if (bytes <= maxMessageBytes) return true;
    this.#stop();
    this.#exchange.refuse(413, overLimit('The message', 'maxMessageBytes', maxMessageBytes));
    return false;
  }

  #stop(): boolean {
    if (!this.#reading) return false;
    this.#reading = false;
    this.#site.bufferedBytes -= this.#bytes;
    this.#site.env.deadlines.delete(this);
    return true;
  }
}

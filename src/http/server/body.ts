import { busyAtLimit } from '../../engine/busy.ts';
import { ALWAYS_READ, Charge } from '../../engine/memory.ts';
import type { RpcError } from '../../jsonrpc/errors.ts';
import { overLimit } from '../../protocol/errors.ts';
import type { Peer } from '../../server/terms.ts';
import type { EndpointState } from './endpoint-state.ts';
import type { Exchange } from './exchange.ts';
import type { BodySink } from './io.ts';
import { type servePost, statusOfRefusal, unsupportedEncoding } from './post.ts';

/** A body up to this size is read even when there is no room, if it comes in one piece. It may be a cancellation. */
const SMALL_BODY = 65_536;

let utf8: { decode(bytes: Uint8Array): string } | undefined;

/** Reads one POST's body within the limits on size, memory and time, and then has it served. */
export class BodyReader implements BodySink {
  due: number;
  slot = -1;
  readonly #state: EndpointState;
  readonly #exchange: Exchange;
  readonly #peer: Peer;
  readonly #serve: typeof servePost;
  #statedBytes = 0;
  #charge: Charge | undefined;
  #isReading = true;

  constructor(state: EndpointState, exchange: Exchange, peer: Peer, serve: typeof servePost) {
    this.#serve = serve;
    this.#state = state;
    this.#exchange = exchange;
    this.#peer = peer;
    this.due = state.env.runtime.now() + state.limits.bodyTimeout;
  }

  start(): void {
    const { io } = this.#exchange;
    this.#statedBytes = Number(io.header('content-length')) || 0;
    if (!this.#fits(this.#statedBytes)) return;
    this.#state.env.deadlines.add(this);
    io.read(this);
  }

  grow(bytes: number): boolean {
    if (!this.#isReading) return false;
    if (!this.#charge && bytes === this.#statedBytes && bytes <= SMALL_BODY) return true;
    const state = this.#state;
    this.#charge ??= new Charge(state.env.memory, this.#exchange.account, 'work');
    const total = this.#charge.bytes + bytes;
    if (!this.#fits(total)) return false;
    const refusal = total > ALWAYS_READ ? this.#lackOfRoom(bytes, total) : undefined;
    if (refusal) {
      this.#refuse(statusOfRefusal(refusal), refusal);
      return false;
    }
    this.#charge.set(total);
    state.bufferedBytes += bytes;
    return true;
  }

  complete(body: Uint8Array | string): void {
    if (!this.#stop()) return;
    let text: string;
    try {
      utf8 ??= new TextDecoder('utf-8', { fatal: true });
      text = typeof body === 'string' ? body : utf8.decode(body);
    } catch {
      const encoding = this.#exchange.io.header('content-encoding');
      this.#exchange.refuse(415, encoding ? unsupportedEncoding(encoding) : 'The body is not UTF-8');
      return;
    }
    try {
      this.#serve(this.#state, this.#exchange, this.#peer, text);
    } catch (exception) {
      this.#state.fail(this.#exchange, exception);
    }
  }

  fail(): void {
    this.#refuse(400, 'The body broke off, or something else has read it');
  }

  expire(): void {
    this.#exchange.headers.push('connection', 'close');
    this.#refuse(408, overLimit('The wait for the body', 'bodyTimeout', this.#state.limits.bodyTimeout));
  }

  #lackOfRoom(added: number, total: number): RpcError | undefined {
    const { env, limits, bufferedBytes } = this.#state;
    const { account } = this.#exchange;
    if (total > SMALL_BODY && bufferedBytes + added > limits.maxBufferedBytes)
      return busyAtLimit('The size of the bodies being read', 'maxBufferedBytes', limits.maxBufferedBytes);
    // Asked about the whole body, the budget tells one that can never fit from one that must wait.
    return env.memory.hasRoom(account, 'work', added) ? undefined : env.memory.refusal(account, 'work', total);
  }

  #fits(bytes: number): boolean {
    const { maxMessageBytes } = this.#state.env.limits;
    if (bytes > maxMessageBytes) this.#refuse(413, overLimit('The message', 'maxMessageBytes', maxMessageBytes));
    return bytes <= maxMessageBytes;
  }

  #refuse(status: number, error: string | RpcError): void {
    if (this.#stop()) this.#exchange.refuse(status, error);
  }

  #stop(): boolean {
    if (!this.#isReading) return false;
    this.#isReading = false;
    this.#state.bufferedBytes -= this.#charge?.bytes ?? 0;
    this.#charge?.set(0);
    this.#state.env.deadlines.delete(this);
    return true;
  }
}

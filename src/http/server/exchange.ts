import type { Environment } from '../../engine/environment.ts';
import { type Account, Charge } from '../../engine/memory.ts';
import { encodeError } from '../../jsonrpc/codec.ts';
import { INVALID_REQUEST } from '../../jsonrpc/errors.ts';
import type { ErrorObject, RequestId } from '../../jsonrpc/messages.ts';
import { JSON_TYPE, KEEP_ALIVE_HEADER, STREAM_TYPE } from '../headers.ts';
import type { HttpAnswer } from './guard.ts';
import type { HttpIo } from './io.ts';
import type { Workload } from './workload.ts';

/** What nearly every client sends. It lets through both types that there are to ask about. */
const USUAL_ACCEPT = 'application/json, text/event-stream';

const STREAM_HEADERS = [
  'content-type',
  STREAM_TYPE,
  'cache-control',
  'no-cache, no-transform',
  'x-accel-buffering',
  'no',
];

/** The response to one HTTP request: one body, or a stream of events that is kept alive. It ends exactly once. */
export class Exchange {
  readonly io: HttpIo;
  /** Sent with whatever the response turns out to be. */
  readonly headers: string[] = [];
  state: 'waiting' | 'streaming' | 'ended' = 'waiting';
  /** Whose share of the memory budget the request and its response are charged to. */
  account: Account;
  due = Infinity;
  slot = -1;
  readonly #env: Environment;
  readonly #keepAlive: number;
  readonly #workload: Workload;
  /** What is written but not yet read. Most responses leave at once, and never need it. */
  #unread: Charge | undefined;
  #onSilence: (() => void) | undefined;
  #onEnd: ((byClient: boolean) => void) | undefined;

  constructor(env: Environment, io: HttpIo, keepAlive: number, workload: Workload) {
    this.#workload = workload;
    this.#env = env;
    this.io = io;
    this.#keepAlive = keepAlive;
  }

  /** Whether the client's `Accept` lets a media type through. */
  accepts(type: string): boolean {
    const accept = this.io.header('accept');
    if (!accept) return true;
    if (accept === USUAL_ACCEPT) return true;
    const ranges = accept.toLowerCase().replace(/[ \t]/g, '').split(',');
    const range = [type, `${type.split('/')[0]}/*`, '*/*']
      .map((name) => ranges.find((each) => each.split(';')[0] === name))
      .find(Boolean);
    return range !== undefined && !/;q=0(?:\.0*)?(?:;|$)/.test(range);
  }

  /** Sends a whole response, with a JSON body or none. */
  respond(status: number, json = ''): void {
    if (this.state !== 'waiting') return;
    if (json !== '') this.headers.push('content-type', JSON_TYPE);
    if (status === 503) this.headers.push('retry-after', '1');
    this.#finish(false);
    this.io.respond(status, this.headers, json);
    this.#awaitDeparture();
  }

  /** Refuses the request with a JSON-RPC error. */
  refuse(status: number, error: string | ErrorObject, id?: RequestId): void {
    this.respond(
      status,
      encodeError(id, typeof error === 'string' ? { code: INVALID_REQUEST, message: error } : error),
    );
  }

  /** Sends what a guard has decided on. */
  relay({ status, headers = {}, body = '' }: HttpAnswer): void {
    if (this.state !== 'waiting') return;
    if (typeof status !== 'number') throw new TypeError("A guard's answer needs a status, and must not be a promise");
    const own = new Map(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
    for (let index = 0; index < this.headers.length; index += 2) {
      own.set(this.headers[index] as string, this.headers[index + 1] as string);
    }
    this.io.respond(status, [...own].flat(), body);
    this.#finish(false);
  }

  /** For a response that will take a while: sets what is done after each spell of silence, and at its end. */
  watch(onSilence: () => void, onEnd: (byClient: boolean) => void): void {
    if (this.state === 'ended') return;
    this.#onSilence = onSilence;
    this.#onEnd = onEnd;
    this.#schedule();
    this.io.onClose(() => this.#finish(true));
  }

  openStream(): void {
    if (this.state !== 'waiting') return;
    this.state = 'streaming';
    this.io.open([...this.headers, ...STREAM_HEADERS, KEEP_ALIVE_HEADER, `${this.#keepAlive}`]);
  }

  /** Writes one event. Messages are single lines, so one `data` field holds them. */
  event(data: string, id?: string, retryMs?: number): void {
    this.openStream();
    if (this.state !== 'streaming') return;
    const fields = `${id === undefined ? '' : `id: ${id}\n`}${retryMs === undefined ? '' : `retry: ${retryMs}\n`}`;
    this.io.write(`${fields}${data === '' ? this.#primingType : 'event: message\n'}data: ${data}\n\n`);
    this.#chargeUnread();
  }

  /** Version 1 of the AI SDK's client reports an empty event as broken JSON, unless it has a type other than `message`. */
  get #primingType(): string {
    return this.io.header('user-agent')?.includes('ai-sdk/') ? 'event: priming\n' : '';
  }

  /** Writes a line that is no event. */
  line(text: string): void {
    if (this.state === 'streaming') this.io.write(`${text}\n\n`);
  }

  endStream(): void {
    this.openStream();
    if (this.state !== 'streaming') return;
    this.#finish(false);
    this.io.end();
    this.#awaitDeparture();
  }

  backlog(): number {
    return this.state === 'streaming' ? this.io.backlog() : 0;
  }

  expire(): void {
    this.#schedule();
    this.#onSilence?.();
    if (this.state !== 'streaming') return;
    if (this.#chargeUnread() === 0) this.line(':');
  }

  #chargeUnread(): number {
    const bytes = this.io.backlog();
    if (bytes > 0) this.#unread ??= new Charge(this.#env.memory, this.account, 'output');
    this.#unread?.set(bytes);
    return bytes;
  }

  /** A finished response holds memory, and keeps `close` waiting, until the client has read it. */
  #awaitDeparture(): void {
    if (this.#chargeUnread() === 0) return;
    this.#workload.countLeaving(1);
    this.io.onSent(() => {
      this.#unread?.set(0);
      this.#workload.countLeaving(-1);
    });
  }

  #schedule(): void {
    this.due = this.#env.runtime.now() + this.#keepAlive;
    this.#env.deadlines.add(this);
  }

  #finish(byClient: boolean): void {
    if (this.state === 'ended') return;
    this.state = 'ended';
    if (byClient) this.#unread?.set(0);
    if (this.#onEnd === undefined) return;
    this.#env.deadlines.delete(this);
    this.#onEnd(byClient);
  }
}

import type { BodySink, HttpIo } from '../../../core.ts';
import type { Arrival } from '../bridge/engine.ts';
import { DEFAULT_MAX_BODY, readWithin, refuse } from './http-checks.ts';

export const SESSION_HEADER = 'mcp-session-id';

/** A session has the id that its server made, for the client, and another for the engine. */
export interface SessionIds {
  shown: string | undefined;
  engine: string | undefined;
}

export interface RelayOptions {
  readonly enableJsonResponse?: boolean | undefined;
  readonly maxRequestBodySize?: number | undefined;
}

/** An HTTP request, as the engine is to see it on behalf of one of the SDK's transports. */
export class RelayedIo implements HttpIo<Arrival> {
  readonly native: Arrival;
  readonly method: string;
  /** A server of the SDK checks `Host` and `Origin` in its own way, so the engine is shown no ground to. */
  readonly onLoopback = false;
  readonly path = '/';
  readonly #io: HttpIo;
  readonly #options: RelayOptions;
  readonly #session: SessionIds | undefined;
  readonly #ended: () => void;
  #onClose: (() => void) | undefined;
  #isStream = false;

  /** `ended` is called when the response is complete, or the client has gone. */
  constructor(io: HttpIo, arrival: Arrival, options: RelayOptions, session: SessionIds | undefined, ended: () => void) {
    this.native = arrival;
    this.method = io.method;
    this.#io = io;
    this.#options = options;
    this.#session = session;
    this.#ended = ended;
  }

  header(name: string): string | undefined {
    if (name === 'origin') return undefined;
    if (name === SESSION_HEADER) return this.#session?.engine;
    const io = this.#io;
    const mustBeJson =
      name === 'accept' &&
      this.#options.enableJsonResponse &&
      io.method === 'POST' &&
      io.header('mcp-method') !== 'subscriptions/listen';
    return mustBeJson ? 'application/json' : io.header(name);
  }

  read(sink: BodySink): void {
    readWithin(this.#io, this.#options.maxRequestBodySize ?? DEFAULT_MAX_BODY, sink);
  }

  respond(status: number, headers: string[], body: string): void {
    this.#io.respond(status, this.#withShownId(headers), body);
    this.#ended();
  }

  open(headers: string[]): void {
    this.#isStream = true;
    this.#io.open(this.#withShownId(headers));
  }

  write(text: string): void {
    this.#io.write(text);
  }

  end(): void {
    this.#io.end();
    this.#ended();
  }

  backlog(): number {
    return this.#io.backlog();
  }

  onClose(callback: () => void): void {
    this.#onClose = callback;
    this.#io.onClose(() => {
      callback();
      this.#ended();
    });
  }

  onSent(callback: () => void): void {
    this.#io.onSent(callback);
  }

  /** Ends the response from outside. To the engine it is as if the client had gone. */
  cutOff(): void {
    if (this.#isStream) this.#io.end();
    else refuse(this.#io, 500, 'The server was closed while the request was being served');
    this.#onClose?.();
    this.#ended();
  }

  #withShownId(headers: string[]): string[] {
    const session = this.#session;
    if (session?.shown === undefined) return headers;
    const index = headers.indexOf(SESSION_HEADER);
    if (index !== -1) session.engine = headers.splice(index, 2)[1];
    headers.push(SESSION_HEADER, session.shown);
    return headers;
  }
}

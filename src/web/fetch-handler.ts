import { noop } from '../engine/maybe.ts';
import { timerDelay } from '../engine/timers.ts';
import { headerRecord } from '../http/headers.ts';
import { HttpEndpoint } from '../http/server/endpoint.ts';
import type { BodySink, HttpIo } from '../http/server/io.ts';
import type { HttpOptions } from '../http/server/options.ts';
import { type BaseServer, dispatcherOf } from '../server/base-server.ts';
import { pinned } from './pinned-io.ts';
import { readBytes } from './read-bytes.ts';

/** Serves MCP wherever a `Request` is turned into a `Response`. */
export interface FetchHandler {
  /** `parsedBody` is for a framework that has read the body already. */
  (request: Request, extra?: { parsedBody?: unknown } | object): Promise<Response>;
  /** Next.js checks a route's handler by its last signature. */
  (request: Request, context: { params: Promise<unknown> }): Promise<Response>;
  /** Refuses new work, lets calls in flight finish within `limits.shutdownGrace`, then aborts the rest. */
  close(): Promise<void>;
}

/**
 * Puts a server on HTTP for Hono, Bun, Deno, workerd and the like.
 *
 * @example export default { fetch: createFetchHandler(server) };
 */
export function createFetchHandler<Context>(
  server: BaseServer<Context>,
  options: HttpOptions<Context, Request> = {},
): FetchHandler {
  // Bun closes a connection after ten seconds of silence.
  const endpoint = new HttpEndpoint(server, { ...options, limits: { keepAlive: 5000, ...options.limits } });
  const isWorkerd =
    (globalThis as { navigator?: { userAgent?: string } }).navigator?.userAgent === 'Cloudflare-Workers';
  const handler = (request: Request, extra?: object): Promise<Response> =>
    new Promise((resolve) => {
      const io = new FetchIo(
        request,
        (extra as { parsedBody?: unknown } | undefined)?.parsedBody,
        resolve,
        endpoint.limits.bodyTimeout,
      );
      endpoint.handle(isWorkerd ? pinned(io, dispatcherOf(server).env) : io);
    });
  return Object.assign(handler, { close: () => endpoint.close() });
}

/** A URL's host and path. A `Request` has a normalised URL, so there is nothing left to parse. */
const URL_PARTS = /^\w+:\/\/([^/]*)([^?#]*)/;

/** A longer answer leaves as a stream, since only that tells when the client has read it. */
const LARGE_BODY = 262_144;

/** A `Request`, for an `HttpEndpoint`. `patience` is how long a finished response may lie unread. */
export class FetchIo implements HttpIo<Request> {
  readonly native: Request;
  readonly method: string;
  /** A `Request` does not say which address it came in through. */
  readonly onLoopback = false;
  readonly #parsedBody: unknown;
  readonly #resolve: (response: Response) => void;
  readonly #patience: number;
  /** The headers that have been read. Each reading of a `Request` is a call out of JavaScript in most runtimes. */
  readonly #headers = new Map<string, string | null>();
  #stream: ReadableStreamDefaultController<Uint8Array> | undefined;
  #unsent = '';
  #isGone = false;
  #onClose = noop;
  #onSent: (() => void) | undefined;

  constructor(request: Request, parsedBody: unknown, resolve: (response: Response) => void, patience: number) {
    this.#patience = patience;
    this.native = request;
    this.method = request.method;
    this.#parsedBody = parsedBody;
    this.#resolve = resolve;
  }

  get path(): string {
    return URL_PARTS.exec(this.native.url)?.[2] ?? '/';
  }

  get query(): string | undefined {
    return /\?.*/.exec(this.native.url)?.[0];
  }

  header(name: string): string | undefined {
    let value = this.#headers.get(name);
    if (value === undefined) {
      value = this.native.headers.get(name) ?? (name === 'host' ? URL_PARTS.exec(this.native.url)?.[1] : null) ?? null;
      this.#headers.set(name, value);
    }
    return value ?? undefined;
  }

  read(sink: BodySink): void {
    const body = this.#parsedBody;
    if (body !== undefined) sink.complete(typeof body === 'string' ? body : JSON.stringify(body));
    else {
      readBytes(this.native, (bytes) => sink.grow(bytes)).then(
        (bytes) => bytes && sink.complete(bytes),
        () => sink.fail(),
      );
    }
  }

  respond(status: number, headers: string[], body: string): void {
    if (body.length <= LARGE_BODY || status !== 200) {
      this.#resolve(new Response(body || null, { status, headers: headerRecord(headers) }));
      return;
    }
    const bytes = new TextEncoder().encode(body);
    this.open([...headers, 'content-length', `${bytes.length}`]);
    this.#stream?.enqueue(bytes);
  }

  open(headers: string[]): void {
    const body = new ReadableStream<Uint8Array>(
      {
        start: (controller) => {
          this.#stream = controller;
        },
        // The runtime asks for more only once it has taken all that was there.
        pull: () => this.#onSent?.(),
        cancel: () => {
          this.#stream = undefined;
          this.#gone();
        },
      },
      { highWaterMark: 0, size: (chunk) => chunk.byteLength },
    );
    this.#resolve(new Response(body, { headers: headerRecord(headers) }));
  }

  /** What is written in one go leaves as one chunk. */
  write(text: string): void {
    if (this.#unsent === '') queueMicrotask(() => this.#flush());
    this.#unsent += text;
  }

  /** A stream with much unread stays open until {@link onSent} has seen that taken. */
  end(): void {
    this.#flush();
    if (this.#isGone || this.backlog() <= LARGE_BODY) this.#close();
  }

  backlog(): number {
    return this.#unsent.length - (this.#stream?.desiredSize ?? 0);
  }

  onSent(callback: () => void): void {
    // A client that stops reading must not hold a large answer in memory for ever.
    const timer = setTimeout(() => {
      this.#stream?.error(new Error('The client did not read the response (limits.bodyTimeout)'));
      this.#stream = undefined;
      this.#onSent?.();
    }, timerDelay(this.#patience));
    timer.unref?.();
    this.#onSent = () => {
      this.#onSent = undefined;
      clearTimeout(timer);
      this.#close();
      callback();
    };
  }

  onClose(callback: () => void): void {
    const { signal } = this.native;
    this.#onClose = callback;
    if (signal.aborted || this.#isGone) this.#gone();
    else signal.addEventListener('abort', () => this.#gone());
  }

  #close(): void {
    this.#stream?.close();
    this.#stream = undefined;
  }

  #flush(): void {
    if (this.#unsent !== '') this.#stream?.enqueue(new TextEncoder().encode(this.#unsent));
    this.#unsent = '';
  }

  /** The handler's promise must still settle, though nobody will read the response. */
  #gone(): void {
    this.#isGone = true;
    this.#onClose();
    this.#onSent?.();
    this.end();
    this.#resolve(new Response(null, { status: 499 }));
  }
}

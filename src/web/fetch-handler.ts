import { noop } from '../engine/maybe.ts';
import { Endpoint } from '../http/server/endpoint.ts';
import type { BodySink, HttpIo } from '../http/server/io.ts';
import type { HttpOptions } from '../http/server/options.ts';
import type { Server } from '../server/server.ts';
import { pinned } from './pinned-io.ts';
import { readText } from './read-text.ts';

/** Serves MCP wherever a `Request` is turned into a `Response`. */
export interface FetchHandler {
  /** `parsedBody` is for a framework that has read the body already. */
  (request: Request, extra?: { parsedBody?: unknown } | object): Promise<Response>;
  /** Refuses new work, lets calls in flight finish within `limits.shutdownGrace`, then aborts the rest. */
  close(): Promise<void>;
}

/**
 * Puts a server on HTTP for Hono, Bun, Deno, workerd and the like.
 *
 * @example export default { fetch: createFetchHandler(server) };
 */
export function createFetchHandler<Context>(
  server: Server<Context>,
  options: HttpOptions<Context, Request> = {},
): FetchHandler {
  // Bun closes a connection after ten seconds of silence.
  const endpoint = new Endpoint(server, { ...options, limits: { keepAlive: 5000, ...options.limits } });
  const isWorkerd =
    (globalThis as { navigator?: { userAgent?: string } }).navigator?.userAgent === 'Cloudflare-Workers';
  const handler = (request: Request, extra?: { parsedBody?: unknown }): Promise<Response> =>
    new Promise((resolve) => {
      const io = new FetchIo(request, extra?.parsedBody, resolve);
      endpoint.handle(isWorkerd ? pinned(io, server.dispatcher.env) : io);
    });
  return Object.assign(handler, { close: () => endpoint.close() });
}

/** A URL's host and path. A `Request` has a normalised URL, so there is nothing left to parse. */
const URL_PARTS = /^\w+:\/\/([^/]*)([^?#]*)/;

function headersOf(flat: string[]): Record<string, string> {
  const headers: Record<string, string> = {};
  for (let index = 0; index < flat.length; index += 2) headers[flat[index] as string] = flat[index + 1] as string;
  return headers;
}

class FetchIo implements HttpIo<Request> {
  readonly native: Request;
  readonly method: string;
  /** A `Request` does not say which address it came in through. */
  readonly onLoopback = false;
  readonly #parsedBody: unknown;
  readonly #resolve: (response: Response) => void;
  #stream: ReadableStreamDefaultController<Uint8Array> | undefined;
  #unsent = '';
  #isGone = false;
  #onClose = noop;

  constructor(request: Request, parsedBody: unknown, resolve: (response: Response) => void) {
    this.native = request;
    this.method = request.method;
    this.#parsedBody = parsedBody;
    this.#resolve = resolve;
  }

  get path(): string {
    return URL_PARTS.exec(this.native.url)?.[2] ?? '/';
  }

  header(name: string): string | undefined {
    return this.native.headers.get(name) ?? (name === 'host' ? URL_PARTS.exec(this.native.url)?.[1] : undefined);
  }

  read(sink: BodySink): void {
    const body = this.#parsedBody;
    if (body !== undefined) sink.complete(typeof body === 'string' ? body : JSON.stringify(body));
    else {
      readText(this.native, (bytes) => sink.grow(bytes)).then(
        (text) => text !== undefined && sink.complete(text),
        () => sink.fail(),
      );
    }
  }

  respond(status: number, headers: string[], body: string): void {
    this.#resolve(new Response(body || null, { status, headers: headersOf(headers) }));
  }

  open(headers: string[]): void {
    const body = new ReadableStream<Uint8Array>(
      {
        start: (controller) => {
          this.#stream = controller;
        },
        cancel: () => {
          this.#stream = undefined;
          this.#gone();
        },
      },
      { highWaterMark: 0, size: (chunk) => chunk.byteLength },
    );
    this.#resolve(new Response(body, { headers: headersOf(headers) }));
  }

  /** What is written in one go leaves as one chunk. */
  write(text: string): void {
    if (this.#unsent === '') queueMicrotask(() => this.#flush());
    this.#unsent += text;
  }

  end(): void {
    this.#flush();
    this.#stream?.close();
    this.#stream = undefined;
  }

  backlog(): number {
    return this.#unsent.length - (this.#stream?.desiredSize ?? 0);
  }

  onClose(callback: () => void): void {
    const { signal } = this.native;
    this.#onClose = callback;
    if (signal.aborted || this.#isGone) this.#gone();
    else signal.addEventListener('abort', () => this.#gone());
  }

  #flush(): void {
    if (this.#unsent !== '') this.#stream?.enqueue(new TextEncoder().encode(this.#unsent));
    this.#unsent = '';
  }

  /** The handler's promise must still settle, though nobody will read the response. */
  #gone(): void {
    this.#isGone = true;
    this.#onClose();
    this.end();
    this.#resolve(new Response(null, { status: 499 }));
  }
}

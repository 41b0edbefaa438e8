import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { timerDelay } from '../engine/timers.ts';
import { headerRecord } from '../http/headers.ts';
import { HttpEndpoint } from '../http/server/endpoint.ts';
import type { BodySink, HttpIo } from '../http/server/io.ts';
import type { HttpOptions } from '../http/server/options.ts';
import type { BaseServer } from '../server/base-server.ts';
import { transcoded, utf8Of } from './utf8.ts';

/** Serves MCP on `node:http`, and in frameworks built on it. */
export interface NodeHandler {
  /** A body that a framework has read already is taken from the third argument, or from `request.body`. */
  (request: IncomingMessage, response: ServerResponse, parsedBody?: unknown): void;
  /** Refuses new work, lets calls in flight finish within `limits.shutdownGrace`, then aborts the rest. */
  close(): Promise<void>;
}

/**
 * Puts a server on HTTP for `node:http`, Express, Fastify and the like.
 *
 * @example app.all('/mcp', createNodeHandler(server));
 */
export function createNodeHandler<Context>(
  server: BaseServer<Context>,
  options: HttpOptions<Context, IncomingMessage> = {},
): NodeHandler {
  const endpoint = new HttpEndpoint(server, options);
  const patience = endpoint.limits.bodyTimeout;
  const handler = (request: IncomingMessage, response: ServerResponse, parsedBody?: unknown): void =>
    endpoint.handle(new NodeIo(request, response, parsedBody, patience));
  return Object.assign(handler, { close: () => endpoint.close() });
}

/** What Express and its kin add to a request. */
type FrameworkRequest = IncomingMessage & { body?: unknown; originalUrl?: string };

/** Events leave early once there is this much, so that the backlog shows how far behind the client is. */
const FLUSH_LENGTH = 16_384;
const SHORT_BODY = 8192;
const LARGE_BODY = 262_144;

/** A request of `node:http`, for an `HttpEndpoint`. `patience` is how long a finished response may lie unread. */
export class NodeIo implements HttpIo<IncomingMessage> {
  readonly native: FrameworkRequest;
  readonly method: string;
  readonly #response: ServerResponse;
  readonly #parsedBody: unknown;
  readonly #patience: number;
  #unsent = '';

  constructor(request: IncomingMessage, response: ServerResponse, parsedBody: unknown, patience: number) {
    this.#patience = patience;
    this.native = request;
    this.method = request.method as string;
    this.#response = response;
    this.#parsedBody = parsedBody;
  }

  get path(): string {
    const url = this.native.originalUrl ?? (this.native.url as string);
    const query = url.indexOf('?');
    return query === -1 ? url : url.slice(0, query);
  }

  get query(): string | undefined {
    return /\?.*/.exec(this.native.url as string)?.[0];
  }

  get onLoopback(): boolean {
    return /^(?:::1$|(?:::ffff:)?127\.)/.test(this.native.socket.localAddress ?? '');
  }

  header(name: string): string | undefined {
    const { headers } = this.native;
    return (headers[name] ?? (name === 'host' ? headers[':authority'] : undefined)) as string | undefined;
  }

  read(sink: BodySink): void {
    const request = this.native;
    // Express passes `next` in third place.
    const parsed = typeof this.#parsedBody === 'function' ? undefined : this.#parsedBody;
    const body = parsed ?? (request.readableEnded ? request.body : undefined);
    if (body !== undefined)
      sink.complete(typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));
    else if (request.readableEnded || request.destroyed) sink.fail();
    else readBody(request, sink);
  }

  respond(status: number, headers: string[], body: string): void {
    if (this.#response.headersSent) return;
    // For text beyond Latin-1, measuring takes as long as encoding, so one pass does both.
    const bytes = body.length > SHORT_BODY && /[\u0100-\uffff]/.test(body) ? utf8Of(body) : undefined;
    const length = bytes?.length ?? Buffer.byteLength(body);
    if (status !== 204) headers.push('content-length', `${length}`);
    // ASCII needs no encoding. Node copies text to join it to the head, which for a large body costs more than a buffer.
    const encoding = length === body.length ? 'latin1' : 'utf8';
    this.#writeHead(status, headers).end(bytes ?? (length > LARGE_BODY ? Buffer.from(body, encoding) : body), encoding);
    this.#bound();
  }

  open(headers: string[]): void {
    if (!this.#response.headersSent) this.#writeHead(200, headers);
  }

  /** What is written in one tick leaves as one chunk. */
  write(text: string): void {
    if (this.#unsent === '') process.nextTick(() => this.#flush());
    this.#unsent += text;
    if (this.#unsent.length >= FLUSH_LENGTH) this.#flush();
  }

  end(): void {
    if (!this.#response.writableEnded) this.#response.end(this.#unsent);
    this.#unsent = '';
    this.#bound();
  }

  backlog(): number {
    return this.#response.writableLength;
  }

  onClose(callback: () => void): void {
    const response = this.#response;
    if (response.destroyed || this.native.socket.destroyed) callback();
    else if (response.socket) response.on('close', callback);
    else whenQueuedCloses(this.native.socket, response, callback);
  }

  onSent(callback: () => void): void {
    this.onClose(callback);
  }

  /** Middleware that wraps `writeHead`, as morgan and Next.js do, may take its headers only as an object. */
  #writeHead(status: number, headers: string[]): ServerResponse {
    const response = this.#response;
    response.writeHead(status, headerRecord(headers));
    return response;
  }

  /** A client that stops reading must not hold a large answer in memory for ever. */
  #bound(): void {
    const response = this.#response;
    if (response.writableLength > 0) response.setTimeout(timerDelay(this.#patience), () => response.destroy());
  }

  #flush(): void {
    if (this.#unsent !== '' && !this.#response.writableEnded) this.#response.write(this.#unsent);
    this.#unsent = '';
  }
}

const queuedResponses = /* @__PURE__ */ new WeakMap<Socket, Set<() => void>>();

/** A pipelined response that still waits for its turn hears nothing when its socket closes. */
function whenQueuedCloses(socket: Socket, response: ServerResponse, callback: () => void): void {
  const callbacks = queuedResponses.get(socket) ?? new Set();
  if (!queuedResponses.has(socket)) {
    queuedResponses.set(socket, callbacks);
    socket.once('close', () => {
      for (const each of callbacks) each();
    });
  }
  const once = () => callbacks.delete(once) && callback();
  callbacks.add(once);
  response.on('close', once);
}

/** The rest of a body that was refused is read and dropped, so that a client which is still sending gets the refusal. */
function readBody(request: IncomingMessage, sink: BodySink): void {
  let chunks: Buffer[] = [];
  request.on('data', (chunk: Buffer) => {
    if (sink.grow(chunk.length)) chunks.push(chunk);
    else chunks = [];
  });
  request.on('error', () => sink.fail());
  request.on('end', () => {
    const body = chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
    chunks = [];
    sink.complete(transcoded(body) ?? body);
  });
}

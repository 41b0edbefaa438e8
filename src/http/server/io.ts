import type { HttpRequest } from './guard.ts';

/** Takes a request's body as an adapter reads it. */
export interface BodySink {
  /** Told of each chunk before it is kept. After false, the adapter drops what it has and tells nothing more. */
  grow(bytes: number): boolean;
  /** Takes the whole body: its bytes, or its text if a framework has read it. */
  complete(body: Uint8Array | string): void;
  /** The body broke off. */
  fail(): void;
}

/** One request and its response, as an adapter presents them. It moves bytes, and decides nothing. */
export interface HttpIo<Native = unknown> extends HttpRequest<Native> {
  /** Whether it is known to have come in through a loopback address. */
  readonly onLoopback: boolean;
  /** The query with its `?`, or nothing. Only the old HTTP+SSE transport reads it. */
  readonly query?: string | undefined;
  read(sink: BodySink): void;
  /** Sends a whole response. Headers are a flat list of names and values, which the adapter may add to. */
  respond(status: number, headers: string[], body: string): void;
  /** Starts a 200 response whose body follows in pieces. */
  open(headers: string[]): void;
  write(text: string): void;
  end(): void;
  /** How much is written but not yet read. */
  backlog(): number;
  /** Calls back if the client goes away before the response has ended, at once if it has gone already. */
  onClose(callback: () => void): void;
  /** Asked after a response has ended with a backlog: calls back once that has left, or has been given up. */
  onSent(callback: () => void): void;
}

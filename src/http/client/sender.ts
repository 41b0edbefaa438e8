import type { MaybePromise } from '../../engine/maybe.ts';

/** Takes a name in lower case. The values of several `Set-Cookie` headers come on a line each. */
export type HeaderReader = (name: string) => string | undefined;

/** Takes one response as an adapter reads it. After `end`, `fail` or an abort, it is told nothing more. */
export interface ResponseSink {
  /** Returns true for a stream of events, whose text must be passed on as it comes. */
  head(status: number, header: HeaderReader): boolean;
  /** For an adapter that gathers any other body first: told of each chunk. After false, it should stop. */
  grow(bytes: number): boolean;
  text(chunk: string): void;
  end(): void;
  /** `maybeSent` is false only where the request certainly did not leave. */
  fail(cause: unknown, maybeSent: boolean): void;
}

/** Makes HTTP requests for a client. It moves bytes, and decides nothing: it follows no redirect and sets no timeout. */
export interface HttpSender {
  /** Returns a function that aborts the request. It never calls the sink before it has returned. */
  send(
    url: URL,
    method: string,
    headers: Record<string, string>,
    body: string | undefined,
    sink: ResponseSink,
  ): () => void;
  /** Sent with every request, unless the user sets them. */
  readonly headers?: Readonly<Record<string, string>>;
  /** The proxy that the requests go through, for error messages. */
  readonly proxy?: string | undefined;
  /** For an authorizer's own requests. */
  readonly fetch: typeof fetch;
  close?(): MaybePromise<void>;
}

import type { MaybePromise } from '../../engine/maybe.ts';
import type { JsonObject } from '../../jsonrpc/messages.ts';
import type { Caller } from '../../protocol/caller.ts';
import type { Settings } from '../../server/call.ts';

/** The head of an HTTP request, the same under every adapter. */
export interface HttpRequest<Native = unknown> {
  readonly method: string;
  /** The path, without the query. */
  readonly path: string;
  /** The adapter's own request: an `IncomingMessage` or a `Request`. */
  readonly native: Native;
  /** Takes a name in lower case. */
  header(name: string): string | undefined;
}

/** A whole HTTP response. */
export interface HttpAnswer {
  readonly status: number;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string;
}

/** Decides who may use an endpoint. `mcp-keel/auth` makes one; so can you. An exception refuses the request with 500. */
export interface Guard {
  /** Answers a request that is not MCP, such as one for metadata. Asked on every path, before `authenticate`. */
  route?(request: HttpRequest): HttpAnswer | undefined;
  /** Runs before the body is read. Returns the caller, or the refusal, which has a `status`. */
  authenticate(request: HttpRequest): MaybePromise<Caller | HttpAnswer>;
  /**
   * Runs for each JSON-RPC request before it is dispatched, with the settings of the tool, prompt or resource that
   * it addresses. Returns a refusal, or nothing. Either way, the caller's `scopes` must cover `settings.scopes`.
   */
  authorize?(
    caller: Caller,
    method: string,
    params: JsonObject | undefined,
    settings: Settings | undefined,
  ): HttpAnswer | undefined;
}

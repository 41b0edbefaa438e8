import type { MaybePromise } from '../../engine/maybe.ts';

/** An HTTP request that is about to be sent to the MCP server. */
export interface AuthorizedRequest {
  readonly method: string;
  /** Where it goes: the server's URL, or another on its origin after a redirect. */
  readonly url: string;
  /** The server's URL exactly as the user wrote it. */
  readonly serverUrl: string;
  /** For requests of the authorizer's own. It goes through the same proxy as the connection. */
  readonly fetch: typeof fetch;
  /** Passes a failure that no request waits for, such as that of an early renewal, to the client's `onError`. */
  readonly report?: (error: unknown) => void;
}

/** A 401 or 403 from the MCP server. */
export interface Challenge extends AuthorizedRequest {
  readonly status: number;
  /** Reads a response header, by its name in lower case. */
  header(name: string): string | undefined;
  /** What `headers` gave for the refused request. */
  readonly sent: Readonly<Record<string, string>>;
  /** Aborts when the connection is closed, so that a sign-in which nobody waits for ends. */
  readonly signal: AbortSignal;
  /** How often this request has been challenged, from 1. */
  readonly attempt: number;
  /** True for traffic that no caller waits for, such as the optional GET stream. It must not start a sign-in. */
  readonly background: boolean;
}

/** Supplies a client's credentials. `mcp-keel/oauth` makes one; so can you. */
export interface Authorizer {
  /** The headers for one request, with names in lower case. */
  headers(request: AuthorizedRequest): MaybePromise<Readonly<Record<string, string>>>;
  /** Resolves to have the request sent again, or rejects with the error that its caller gets. */
  challenged(challenge: Challenge): Promise<void>;
  /** Sees the headers of every other response. */
  observe?(header: (name: string) => string | undefined): void;
  /** Changes whenever the credentials do. Without it, private results are not cached. */
  identity?(): string | undefined;
}

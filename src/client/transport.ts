import type { Environment } from '../engine/environment.ts';
import type { Pipe } from '../engine/link.ts';
import type { MaybePromise } from '../engine/maybe.ts';
import type { Outgoing } from '../engine/outgoing.ts';
import type { InvalidMessage, RequestId } from '../jsonrpc/messages.ts';
import type { McpError } from '../protocol/errors.ts';
import type { Method } from '../protocol/methods.ts';
import type { Revision } from '../protocol/revisions.ts';
import type { Implementation, Tool } from '../protocol/types/index.ts';

/** What a transport tells a client about one connection. */
export interface Receiver {
  /** @internal */
  readonly env: Environment;
  /** The client's method table. */
  readonly methods: ReadonlyMap<string, Method<unknown, unknown>>;
  readonly clientInfo: Implementation | undefined;
  /** Resolves once the connection has ended. */
  readonly closed: Promise<void>;
  /** One message. `carrier` is the request on whose response it came, where the transport knows that. */
  receive(text: string, carrier?: Outgoing): void;
  /** A message was dropped unread. */
  refuse(message: InvalidMessage, carrier?: Outgoing): void;
  /** The request on whose response a request of the server's came, while that is being answered. */
  carrierOf(id: RequestId | undefined): Outgoing | undefined;
  /** The backlog has fallen. */
  drained(): void;
  /** The connection has failed. Requests in flight fail with this error. */
  abort(reason?: McpError): void;
  /** The server has forgotten the session. Requests in flight go on; new ones get a new connection. */
  expire(): void;
  /** Notifications may have been lost. */
  missed(): void;
  /** The server turns out to have no way of sending notifications outside a call. */
  deaf(reason: McpError): void;
  /** A request that runs nothing, with which a transport can find out whether the terms still hold. */
  pingText(): string;
  /** The last lines that the server wrote that were not messages. */
  readonly noise: string;
}

/** One open connection to a server. */
export interface Channel extends Pipe {
  /** Frees what the connection holds. Called once, however it ended. */
  close(): MaybePromise<void>;
  /** Told the revision as soon as it is settled. */
  negotiated?(revision: Revision): void;
  /** Told when the client wants notifications outside of any call. Resolves once they can arrive. */
  listen?(): Promise<void>;
}

/** A way to reach a server. */
export interface Transport {
  /** Opens a connection. Failures, even immediate ones, go to `receiver.abort`. */
  open(receiver: Receiver): Channel;
  /** Whether `open` may be called again after a connection has ended. */
  readonly reopens?: boolean;
  /** Whether every request gets an answer or fails, so that silence never needs interpreting. */
  readonly answersAll?: boolean;
  /** Names the credentials in use, or is `undefined` where they may change unseen. The default is that none do. */
  identity?(): string | undefined;
  /** Sees each listed tool. Throws for one that cannot be called over this transport. */
  admitTool?(tool: Tool): void;
  /** Whether a request that was refused for its headers would now get others, since a tool has been listed. */
  wouldMirrorOtherwise?(request: Outgoing): boolean;
  /** Sees the `headers` of a call before it is sent. Throws for one that is a mistake. */
  admitHeaders?(headers: Readonly<Record<string, string>>): void;
  /** Frees what outlives connections. */
  close?(): MaybePromise<void>;
}

import type { StreamLink } from '../../../node/index.ts';
import type { Transport } from '../wire/messages.ts';
import type { Connection } from './connection.ts';
import type { Eras } from './engine.ts';
import type { Entry } from './entry.ts';

/** Makes the connection of the server that a transport is given to. */
export type Connect = (eras: Eras, hasOneClient: boolean, versions?: readonly string[]) => Connection;

/** The method by which our HTTP transports take a server. They hand whole requests to the engine, not messages. */
export const BIND: unique symbol = /* @__PURE__ */ Symbol('mcp-keel.sdk.bind');
/** The member by which our stdio transport carries text, so that no message is parsed or serialised twice. */
export const TEXT_LANE: unique symbol = /* @__PURE__ */ Symbol('mcp-keel.sdk.text-lane');
/** The member by which `createMcpHandler` and `serveStdio` mark the transports that they connect. */
export const ENTRY: unique symbol = /* @__PURE__ */ Symbol('mcp-keel.sdk.entry');

export interface TextLane {
  /** Returns false, with nothing written, if the transport's `send` has been replaced and so must see the message. */
  send(text: string): boolean;
  backlog(): number;
  /** Has input go to `link` for as long as the transport's `onmessage` stays this one. */
  bypass(onmessage: unknown, link: StreamLink & { end(): Promise<void> }): void;
}

export interface OwnTransport extends Transport {
  /** `outer` is what the server was given: this transport, or a wrapper around it. */
  [BIND]?(connect: Connect, outer: Transport): Connection;
  [ENTRY]?: Entry;
  readonly [TEXT_LANE]?: TextLane;
}

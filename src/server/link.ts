import { BaseLink, type Pipe } from '../engine/link.ts';
import { type Account, Charge } from '../engine/memory.ts';
import { type HeldJob, type Reply, refuse } from '../engine/reply.ts';
import { canonicalJson } from '../jsonrpc/canonical.ts';
import { encodeId, encodeRequest } from '../jsonrpc/codec.ts';
import { INVALID_REQUEST, RpcError } from '../jsonrpc/errors.ts';
import type { InvalidMessage, NotificationMessage, RequestId, RequestMessage } from '../jsonrpc/messages.ts';
import { quote } from '../jsonrpc/text.ts';
import { weigh } from '../jsonrpc/weight.ts';
import type { Caller } from '../protocol/caller.ts';
import { connectionError, type McpError, tooManyWatched } from '../protocol/errors.ts';
import { META_REVISION, metaOf } from '../protocol/meta.ts';
import { CANCELLED, DISCOVER, INITIALIZE } from '../protocol/methods.ts';
import type { Revision } from '../protocol/revisions.ts';
import type { LogLevel } from '../protocol/types/index.ts';
import { type BaseServer, dispatcherOf } from './base-server.ts';
import type { ServerDispatcher } from './dispatcher.ts';
import type { SessionWatch } from './hooks.ts';
import {
  handshakeTerms,
  makeTerms,
  type Peer,
  requestTerms,
  type ServerTerms,
  type Session,
  standsAlone,
} from './terms.ts';

/** A server's end of a pipe of your own. */
export interface Link {
  /** Takes one message from the peer. It never throws. */
  receive(text: string): void;
  /** Tells the link that a message was dropped unread, as a `LineReader` does with a line that is too long. */
  refuse(message: InvalidMessage): void;
  /** For a `LineReader`: charges a line whose end has not come yet, or gives the reason to drop it. */
  keep(partial: string): InvalidMessage | undefined;
  /** Whether input is being held back until the peer reads. Stop reading meanwhile. */
  readonly stalled: boolean;
  /** Tells the link that the peer has read some of the backlog. */
  drained(): void;
  /** Takes the end of the input, and then closes. */
  end(): Promise<void>;
  /** Stops taking work, lets calls in flight finish within `limits.shutdownGrace`, then aborts the rest. */
  close(): Promise<void>;
  /** Ends at once, as when the channel has failed. */
  abort(reason?: McpError): void;
  readonly closed: Promise<void>;
}

/** What is known about the peer of one connection. */
export interface AttachOptions<Context = unknown> {
  /** Reaches handlers as `call.context`. */
  context?: Context;
  /** Reaches handlers as `call.caller`. */
  caller?: Caller | undefined;
  /** Whether `scopes` settings apply. The default is that they do only where there is a caller. */
  checksScopes?: boolean | undefined;
  /** @internal Whose share of the memory budget it is charged to. The default is one of its own. */
  account?: Account;
  /** How much is written but not yet read. With it, the link stalls past `limits.maxUnsentBytes` until `drained`. */
  backlog?: (() => number) | undefined;
}

/** What watching a resource takes beside its URI. */
const WATCH_OVERHEAD = 256;

/** A server's end of one pipe. It serves a handshake-era session and self-contained requests side by side. */
class ServerLink extends BaseLink implements Link, Session {
  logLevel: LogLevel | undefined;
  protected readonly servesWhileClosing = false;
  readonly #dispatcher: ServerDispatcher;
  readonly #peer: Peer;
  /** The terms that `initialize` settled. */
  #terms: ServerTerms | undefined;
  #watch: SessionWatch | undefined;
  /** The memory charged for the handshake's terms and the watched URIs. */
  readonly #remembered = new Charge(this.env.memory, this.account, 'watching');

  constructor(
    dispatcher: ServerDispatcher,
    send: Pipe['send'],
    { context, caller, backlog, account, checksScopes = caller !== undefined }: AttachOptions,
  ) {
    super(dispatcher.env, { send: (text) => send(text), backlog }, account);
    this.#dispatcher = dispatcher;
    this.#peer = { caller, context, checksScopes };
  }

  override get stalled(): boolean {
    return this.backlog() > this.env.limits.maxUnsentBytes;
  }

  protected get revision(): Revision | undefined {
    return this.#terms?.revision;
  }

  /** Takes the end of the input. No question can be answered any more, but calls in flight still can. */
  end(): Promise<void> {
    this.drained();
    this.requests.end(connectionError('The client has closed its end'));
    return this.close();
  }

  open(terms: ServerTerms): void {
    this.#terms ??= terms;
  }

  backchannel(): Reply {
    return this;
  }

  setLogLevel(level: LogLevel): void {
    this.logLevel = level;
  }

  watch(uri: string, watched: boolean): void {
    const watch = this.#watch;
    if (!this.isOpen || !watch?.watchResource(uri, watched)) return;
    const { maxWatchedResources } = this.env.limits;
    const bytes = WATCH_OVERHEAD + 2 * uri.length;
    if (!watched) this.#remembered.set(this.#remembered.bytes - bytes);
    else {
      const refusal =
        watch.resourceCount > maxWatchedResources ? tooManyWatched(maxWatchedResources) : this.#remembered.grow(bytes);
      if (!refusal) return;
      watch.watchResource(uri, false);
      throw refusal;
    }
  }

  override release(job: HeldJob): void {
    // On a pipe, a subscription that the server ends is cancelled as well as answered.
    if (job.wasKeptOpen && !job.abortReason) {
      this.send(encodeRequest(undefined, CANCELLED, `{"requestId":${encodeId(job.id as RequestId)}}`));
    }
    super.release(job);
  }

  protected override sendFailed(cause: unknown): void {
    super.sendFailed(cause);
    this.env.report(cause);
  }

  protected serve(message: RequestMessage | NotificationMessage, reply: Reply, text: string): void {
    if (message.method === CANCELLED && message.id === undefined) return;
    let terms: ServerTerms | undefined;
    try {
      terms = message.id === undefined ? this.#notificationTerms() : this.#requestTerms(message, text, reply !== this);
    } catch (exception) {
      refuse(reply, message.id, this.env.errorFor(exception, message.method));
      return;
    }
    this.#dispatcher.dispatch(this.#dispatcher.createJob(message, terms, reply, text));
  }

  protected reject({ id, error }: InvalidMessage, reply: Reply): void {
    refuse(reply, id, error, this.revision);
  }

  protected ended(): void {
    this.#watch?.close();
    this.#remembered.set(0);
  }

  /** Changes are announced from the first message after `initialize`, which is normally `initialized`. */
  #sessionTerms(): ServerTerms | undefined {
    const terms = this.#terms;
    if (terms && this.isOpen) this.#watch ??= this.#dispatcher.hooks.changes?.watchSession(this, terms);
    return terms;
  }

  /** A notification carries no terms, so without a handshake it comes under the newest revision. */
  #notificationTerms(): ServerTerms {
    return (
      this.#sessionTerms() ?? makeTerms(this.#dispatcher, this.env.revisions[0] as Revision, {}, undefined, this.#peer)
    );
  }

  #requestTerms(message: RequestMessage, text: string, isInBatch: boolean): ServerTerms {
    const dispatcher = this.#dispatcher;
    const { method, params } = message;
    if (standsAlone(dispatcher, message, this.#terms !== undefined))
      return requestTerms(dispatcher, metaOf(params), this.#peer);
    if (method === INITIALIZE) {
      if (isInBatch) throw new RpcError(INVALID_REQUEST, 'A batch must not hold initialize');
      const asked = handshakeTerms(dispatcher, params, this.#peer, this);
      // Some clients repeat the handshake. That does no harm as long as it changes nothing.
      if (this.#terms && haveSameClient(this.#terms, asked)) return this.#terms;
      if (this.#terms) throw new RpcError(INVALID_REQUEST, 'This connection is initialized already, on other terms');
      // What the client says of itself is kept for as long as the pipe lasts.
      this.#remembered.set(0);
      const refusal = this.#remembered.grow(weigh(text));
      if (refusal) throw refusal;
      return asked;
    }
    const terms = this.#sessionTerms();
    if (terms) return terms;
    const newest = dispatcher.withHandshake[0] as Revision;
    if (method === 'ping' || method === DISCOVER) return makeTerms(dispatcher, newest, {}, undefined, this.#peer);
    const orMeta = dispatcher.withoutHandshake.length > 0 ? `, or put "${META_REVISION}" in params._meta` : '';
    throw new RpcError(INVALID_REQUEST, `${quote(method)} is not negotiated: send initialize first${orMeta}`);
  }
}

function haveSameClient(first: ServerTerms, second: ServerTerms): boolean {
  const stated = (terms: ServerTerms) => canonicalJson([terms.revision.id, terms.clientCapabilities, terms.clientInfo]);
  return stated(first) === stated(second);
}

/**
 * Serves one peer over any channel that carries whole messages. `Server` has this as a method.
 *
 * @example
 * const link = attach(server, (text) => socket.send(text));
 * socket.onmessage = (event) => link.receive(event.data);
 */
export function attach<Context>(
  server: BaseServer<Context>,
  send: (text: string) => void,
  options: AttachOptions<Context> = {},
): Link {
  return new ServerLink(dispatcherOf(server), send, options);
}

/** @internal For transports. A server that has an `attach` of its own may have overridden it. */
export function linkTo<Context>(
  server: BaseServer<Context>,
  send: (text: string) => void,
  options?: AttachOptions<Context>,
): Link {
  const own = server as { attach?(send: (text: string) => void, options?: AttachOptions<Context>): Link };
  return own.attach ? own.attach(send, options) : attach(server, send, options);
}

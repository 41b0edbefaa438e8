import type { Call } from '../engine/call.ts';
import { connectionError, Link, type Pipe } from '../engine/link.ts';
import { type Reply, refuse } from '../engine/reply.ts';
import { encodeId, encodeRequest } from '../jsonrpc/codec.ts';
import { INVALID_REQUEST, RpcError } from '../jsonrpc/errors.ts';
import type { InvalidMessage, NotificationMessage, RequestId, RequestMessage } from '../jsonrpc/messages.ts';
import { quote } from '../jsonrpc/text.ts';
import type { Caller } from '../protocol/caller.ts';
import { META_CLIENT_CAPABILITIES, META_REVISION, metaOf } from '../protocol/meta.ts';
import { CANCELLED, DISCOVER, INITIALIZE, LISTEN, LISTS } from '../protocol/methods.ts';
import type { Revision } from '../protocol/revisions.ts';
import type { LogLevel } from '../protocol/types/index.ts';
import type { ServerDispatcher } from './dispatcher.ts';
import { Subscriber, tooManyWatched } from './subscriber.ts';
import { handshakeTerms, makeTerms, type Origin, requestTerms, type ServerTerms, type Session } from './terms.ts';
import { resourceTopic } from './topics.ts';

/** What is known about the peer of one connection. */
export interface AttachOptions<Context = unknown> {
  /** Reaches handlers as `call.context`. */
  context?: Context;
  /** Reaches handlers as `call.caller`. */
  caller?: Caller | undefined;
  /** How much is written but not yet read. With it, the link stalls past `limits.maxUnsentBytes` until `drained`. */
  backlog?: (() => number) | undefined;
}

/** A server's end of one pipe. It serves a handshake-era session and self-contained requests side by side. */
export class ServerLink extends Link implements Session {
  logLevel: LogLevel | undefined;
  protected readonly servesWhileClosing = false;
  readonly #host: ServerDispatcher;
  readonly #origin: Origin;
  /** Those of the handshake. */
  #terms: ServerTerms | undefined;
  #subscriber: Subscriber | undefined;

  constructor(host: ServerDispatcher, send: Pipe['send'], { context, caller, backlog }: AttachOptions) {
    super(host.env, { send: (text) => send(text), backlog });
    this.#host = host;
    this.#origin = { caller, context, ignoresScopes: caller === undefined };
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

  setLogLevel(level: LogLevel): void {
    this.logLevel = level;
  }

  watch(uri: string, watched: boolean): void {
    const { maxWatchedResources } = this.env.limits;
    const topics = this.#subscriber?.topics ?? new Set();
    const count = topics.size - LISTS.filter((list) => topics.has(list)).length;
    if (watched && count >= maxWatchedResources && !topics.has(resourceTopic(uri))) {
      throw tooManyWatched(maxWatchedResources);
    }
    if (this.isOpen) this.#subscriber?.watch(resourceTopic(uri), watched);
  }

  override release(call: Call): void {
    // On a pipe, a subscription that the server ends is cancelled as well as answered.
    if (call.windDown && !call.aborted) {
      this.send(encodeRequest(undefined, CANCELLED, `{"requestId":${encodeId(call.id as RequestId)}}`));
    }
    super.release(call);
  }

  protected serve(message: RequestMessage | NotificationMessage, reply: Reply, text: string): void {
    if (message.method === CANCELLED && message.id === undefined) return;
    let terms: ServerTerms | undefined;
    try {
      terms = message.id === undefined ? this.#notificationTerms() : this.#requestTerms(message);
    } catch (exception) {
      refuse(reply, message.id, this.env.errorFor(exception, message.method));
      return;
    }
    this.#host.dispatch(this.#host.createCall(message, terms, reply, text));
  }

  protected reject({ id, error }: InvalidMessage, reply: Reply): void {
    refuse(reply, id, error, this.revision);
  }

  protected ended(): void {
    this.#subscriber?.close();
  }

  /** Changes are announced from the first message after `initialize`, which is normally `initialized`. */
  #sessionTerms(): ServerTerms | undefined {
    const terms = this.#terms;
    if (terms && !this.#subscriber && this.isOpen) {
      this.#subscriber = new Subscriber(this.env, this.#host.topics, this, terms).watchLists();
    }
    return terms;
  }

  /** A notification carries no terms, so without a handshake it comes under the newest revision. */
  #notificationTerms(): ServerTerms {
    return (
      this.#sessionTerms() ?? makeTerms(this.#host, this.env.revisions[0] as Revision, {}, undefined, this.#origin)
    );
  }

  #requestTerms({ method, params }: RequestMessage): ServerTerms {
    const host = this.#host;
    const meta = metaOf(params);
    const stated = meta?.[META_REVISION];
    const mayStandAlone = host.withoutHandshake.length > 0;
    if (stated != null && mayStandAlone && stated !== this.revision?.id) return requestTerms(host, meta, this.#origin);
    if (method === INITIALIZE) {
      if (this.#terms) throw new RpcError(INVALID_REQUEST, 'This connection is initialized already');
      return handshakeTerms(host, params, this.#origin, this);
    }
    const terms = this.#sessionTerms();
    if (terms) return terms;

    const [newest] = host.withHandshake;
    const standsAlone = method === DISCOVER || method === LISTEN || meta?.[META_CLIENT_CAPABILITIES] != null;
    if (!newest || (standsAlone && mayStandAlone)) return requestTerms(host, meta, this.#origin);
    if (method === 'ping' || method === DISCOVER) return makeTerms(host, newest, {}, undefined, this.#origin);
    const orMeta = mayStandAlone ? `, or put "${META_REVISION}" in params._meta` : '';
    throw new RpcError(INVALID_REQUEST, `${quote(method)} is not negotiated: send initialize first${orMeta}`);
  }
}

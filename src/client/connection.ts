import { encodeWithin } from '../engine/limits.ts';
import { Link } from '../engine/link.ts';
import { noop } from '../engine/maybe.ts';
import { Outgoing } from '../engine/outgoing.ts';
import { type Reply, refuse } from '../engine/reply.ts';
import { encodeId, membersOf, prependMembers } from '../jsonrpc/codec.ts';
import { INVALID_REQUEST, markForPeer } from '../jsonrpc/errors.ts';
import { merge } from '../jsonrpc/merge.ts';
import type {
  InvalidMessage,
  JsonObject,
  NotificationMessage,
  RequestId,
  RequestMessage,
} from '../jsonrpc/messages.ts';
import { printable } from '../jsonrpc/text.ts';
import { isMcpError, limitError, McpError } from '../protocol/errors.ts';
import type { Terms } from '../protocol/gate.ts';
import { META_CLIENT_CAPABILITIES, META_CLIENT_INFO, META_LOG_LEVEL, META_REVISION, metaOf } from '../protocol/meta.ts';
import { LIST_ROOTS, LISTEN } from '../protocol/methods.ts';
import type { Revision } from '../protocol/revisions.ts';
import { without } from '../protocol/shape.ts';
import type { LogLevel } from '../protocol/types/index.ts';
import { Budget } from './budget.ts';
import { ClientCall, type ClientDispatcher } from './dispatcher.ts';
import type { CallOptions } from './options.ts';
import type { Channel, Receiver, Transport } from './transport.ts';

/** What a connection tells the client that owns it. */
export interface ConnectionOwner {
  readonly dispatcher: ClientDispatcher;
  nextId(): RequestId;
  /** Returns true for a notification that needs no handler. */
  notified(message: NotificationMessage, connection: Connection): boolean;
  noise(line: string): void;
  missed(): void;
  /** The connection takes no new requests from now on. */
  lost(connection: Connection, reason: McpError | undefined): void;
}

const NOISE_LENGTH = 1000;
/** The keys of `_meta` that are the connection's to set, so that a proxy cannot pass on another's by mistake. */
const OWN_META = [META_REVISION, META_CLIENT_CAPABILITIES, META_CLIENT_INFO, META_LOG_LEVEL, 'progressToken'];

/** One connection of a client, from its opening to its end. */
export class Connection extends Link implements Receiver {
  readonly channel: Channel;
  /** Provisional until the handshake or discovery is over. */
  terms: Terms;
  instructions: string | undefined;
  noise = '';
  /** Resolves once the channel has let go of what it held. */
  readonly released: Promise<void>;
  protected readonly servesWhileClosing = true;
  readonly #owner: ConnectionOwner;
  /** The call that is being dispatched right now. */
  #serving: ClientCall | undefined;
  #logLevel: LogLevel | undefined;
  /** The members that every request's `_meta` has, serialised. */
  #meta = '';
  readonly #budgets = new WeakMap<Outgoing, Budget>();
  /** Questions that come while no call is in flight go on with the last budget. Only the client's next call renews it. */
  #idleBudget: Budget | undefined;

  constructor(owner: ConnectionOwner, transport: Transport, terms: Terms) {
    super(owner.dispatcher.env, { send: noop });
    this.#owner = owner;
    this.terms = terms;
    this.channel = transport.open(this);
    this.pipe = this.channel;
    this.released = this.closed.then(() => this.channel.close()).catch((error) => this.env.report(error));
  }

  get methods(): ClientDispatcher['methods'] {
    return this.#owner.dispatcher.methods;
  }

  protected get revision(): Revision {
    return this.terms.revision;
  }

  setTerms(terms: Terms, logLevel = this.#logLevel): void {
    this.terms = terms;
    this.#logLevel = logLevel;
    this.#meta = membersOf(this.#ownMeta({}));
  }

  override nextId(): RequestId {
    return this.#owner.nextId();
  }

  /** Gives a request its id. Nothing is written before {@link start}. */
  prepare(method: string, params: JsonObject | undefined, options: CallOptions): Outgoing<CallOptions> {
    return new Outgoing(this.requests, this, this.terms.revision, method, params, options);
  }

  /** Sends a request as it is. Throws if it cannot be sent. */
  start(request: Outgoing<CallOptions>): Promise<unknown> {
    const { method, params, options, id } = request;
    if (this.#idleBudget && this.#owner.dispatcher.methods.get(method)?.asksInput) this.#idleBudget = undefined;
    return this.requests.start(request, this.#encodeParams(params, options, id));
  }

  /** Sends a request of the engine's own. `prepared` learns of it before anything is written. */
  async request(
    method: string,
    params?: JsonObject,
    options: CallOptions = {},
    prepared?: (request: Outgoing) => void,
  ): Promise<unknown> {
    const request = this.prepare(method, params, options);
    prepared?.(request);
    return this.start(request);
  }

  notify(method: string, params?: JsonObject): void {
    this.send(encodeWithin(this.env.limits, undefined, method, JSON.stringify(params)));
    if (this.env.tracing) this.env.trace('out', { method, params }, this.revision);
  }

  expire(): void {
    this.#owner.lost(this, undefined);
    this.retire();
  }

  missed(): void {
    this.#owner.missed();
  }

  protected serve(message: RequestMessage | NotificationMessage, reply: Reply, _: string, origin?: Outgoing): void {
    const { dispatcher } = this.#owner;
    if (message.id === undefined && this.#owner.notified(message, this)) return;
    // Without a handshake a client sends no responses, so a request from the server is a stray.
    if (message.id !== undefined && (!this.revision.handshake || this.#isFlooded())) return;
    const context = (origin?.options as CallOptions | undefined)?.context;
    const call = new ClientCall(dispatcher, message, this.terms, reply, context);
    const costs =
      message.id !== undefined && message.method !== LIST_ROOTS && dispatcher.methods.get(call.method)?.question;
    call.origin = origin;
    this.#serving = call;
    if (costs) this.#serveQuestion(call, origin);
    else dispatcher.dispatch(call);
    this.#serving = undefined;
  }

  originOf(id: RequestId | undefined): Outgoing | undefined {
    const call = this.#serving?.id === id ? this.#serving : this.calls.get(id as RequestId);
    return (call as ClientCall | undefined)?.origin;
  }

  /** Once a request's response is gone, the server has no way to take back the questions that came on it. */
  failed(request: Outgoing, error: McpError): void {
    if (this.calls.size === 0) return;
    for (const call of this.calls.values())
      if ((call as ClientCall).origin === request) call.host.abort(call, error, false);
  }

  override hold(call: ClientCall): void {
    super.hold(call);
    // Its callback may have cancelled the request that it came with.
    if (call.origin?.settled) call.host.abort(call, new McpError('cancelled', 'unknown', 'The call is over'), false);
  }

  override release(call: ClientCall): void {
    call.onRelease?.();
    super.release(call);
  }

  protected reject(message: InvalidMessage, reply: Reply, text: string): void {
    // Only what has the look of a request is answered. The rest is a banner or a log line, and not meant for us.
    if (message.id !== undefined && (text === '' || text.includes('"jsonrpc"'))) {
      if (text !== '' && !text.includes('"method"')) {
        this.requests.answer({
          ...message,
          error: { code: message.error.code, message: 'it has neither result nor error' },
        });
        return;
      }
      if (this.revision.handshake && !this.#isFlooded()) refuse(reply, message.id, message.error);
      return;
    }
    reply.answer(undefined);
    const line = text || message.error.message;
    this.noise = `${this.noise}${printable(line.slice(0, NOISE_LENGTH))}\n`.slice(-NOISE_LENGTH);
    this.#owner.noise(line);
  }

  protected ended(reason: McpError): void {
    this.#owner.lost(this, reason);
  }

  /** A client must never stop reading, so a server that asks without reading the answers is cut off instead. */
  #isFlooded(): boolean {
    const { maxUnsentBytes, maxMessageBytes } = this.env.limits;
    if (this.backlog() <= maxUnsentBytes + maxMessageBytes) return false;
    this.abort(limitError('The output that the server has not read', 'maxUnsentBytes', maxUnsentBytes, 'unknown'));
    return true;
  }

  /** A pipe does not say which call a question is for, so it is charged to any that can afford it. */
  #serveQuestion(call: ClientCall, origin: Outgoing | undefined): void {
    const { dispatcher } = this.#owner;
    const mayAsk = ({ method }: Outgoing) => method !== LISTEN && (dispatcher.methods.get(method)?.asksInput ?? true);
    const waiting = origin ? [origin] : this.requests.all().filter(mayAsk);
    let refusal: unknown;
    for (const request of waiting.length > 0 ? waiting : [undefined]) {
      const budget = this.#budgetOf(request);
      try {
        if (budget.unanswered === 0) budget.startRound();
        budget.charge(call);
      } catch (exception) {
        refusal = exception;
        continue;
      }
      budget.unanswered++;
      const resumes = waiting.map((each) => each.pause());
      const onRelease = (): void => {
        budget.unanswered--;
        for (const resume of resumes) resume();
      };
      dispatcher.dispatch(call);
      if (call.phase === 'held') call.onRelease = onRelease;
      // Questions that came together are one round, even if each is answered on the spot.
      else Promise.resolve().then(onRelease);
      return;
    }
    if (isMcpError(refusal)) markForPeer(refusal, { code: INVALID_REQUEST, message: refusal.message });
    refuse(call.reply, call.id, call.errorFor(refusal));
    if (isMcpError(refusal)) for (const request of waiting) request.cancel(refusal);
  }

  #budgetOf(request: Outgoing | undefined): Budget {
    const budget = (request ? this.#budgets.get(request) : this.#idleBudget) ?? new Budget(this.env.limits);
    if (request) this.#budgets.set(request, budget);
    this.#idleBudget = budget;
    return budget;
  }

  #ownMeta({ capabilities, logLevel = this.#logLevel }: CallOptions): JsonObject {
    const { revision, clientCapabilities, clientInfo, serverCapabilities } = this.terms;
    if (revision.handshake) return {};
    return {
      [META_REVISION]: revision.id,
      [META_CLIENT_CAPABILITIES]: capabilities ?? clientCapabilities,
      [META_CLIENT_INFO]: clientInfo,
      [META_LOG_LEVEL]: serverCapabilities.logging ? logLevel : undefined,
    };
  }

  #encodeParams(params: JsonObject | undefined, options: CallOptions, id: RequestId): string | undefined {
    const progressToken = options.onProgress && id;
    if (params?._meta !== undefined || options.capabilities || options.logLevel) {
      const _meta = merge(without(metaOf(params) ?? {}, ...OWN_META), { progressToken, ...this.#ownMeta(options) });
      return JSON.stringify(merge(params, { _meta }));
    }
    const meta = progressToken
      ? `"progressToken":${encodeId(progressToken)}${this.#meta && ','}${this.#meta}`
      : this.#meta;
    const json = JSON.stringify(params);
    return meta ? prependMembers(`"_meta":{${meta}}`, json ?? '{}') : json;
  }
}

import { encodeWithin } from '../engine/limits.ts';
import { Link } from '../engine/link.ts';
import { noop } from '../engine/maybe.ts';
import { Outgoing } from '../engine/outgoing.ts';
import { type Reply, refuse } from '../engine/reply.ts';
import { stringifyExact } from '../jsonrpc/exact-number.ts';
import type {
  InvalidMessage,
  JsonObject,
  NotificationMessage,
  RequestId,
  RequestMessage,
} from '../jsonrpc/messages.ts';
import { printable } from '../jsonrpc/text.ts';
import { limitError, McpError } from '../protocol/errors.ts';
import type { Terms } from '../protocol/gate.ts';
import type { Revision } from '../protocol/revisions.ts';
import { ClientCall, type ClientDispatcher } from './dispatcher.ts';
import type { CallOptions } from './options.ts';
import { ParamsWriter } from './params-writer.ts';
import { SentQuestions } from './sent-questions.ts';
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
  readonly #questions: SentQuestions;
  #params: ParamsWriter;

  constructor(owner: ConnectionOwner, transport: Transport, terms: Terms) {
    super(owner.dispatcher.env, { send: noop });
    this.#owner = owner;
    this.terms = terms;
    this.#questions = new SentQuestions(owner.dispatcher, this.requests);
    this.#params = new ParamsWriter(terms, undefined);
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

  setTerms(terms: Terms, logLevel = this.#params.logLevel): void {
    this.terms = terms;
    this.#params = new ParamsWriter(terms, logLevel);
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
    this.#questions.noteCall(request.method);
    return this.requests.start(request, this.#params.write(request));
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
    this.send(encodeWithin(this.env.limits, undefined, method, stringifyExact(params)));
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
    call.origin = origin;
    this.#serving = call;
    if (this.#questions.isCharged(call)) this.#questions.serve(call);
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
}

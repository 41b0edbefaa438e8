import { encodeWithin } from '../engine/limits.ts';
import { BaseLink } from '../engine/link.ts';
import { noop } from '../engine/maybe.ts';
import { Outgoing } from '../engine/outgoing.ts';
import { type Reply, refuse } from '../engine/reply.ts';
import { encodeRequest } from '../jsonrpc/codec.ts';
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
import { META_SUBSCRIPTION_ID, metaOf } from '../protocol/meta.ts';
import { DISCOVER } from '../protocol/methods.ts';
import type { Revision } from '../protocol/revisions.ts';
import type { Implementation } from '../protocol/types/index.ts';
import type { ClientJob } from './call.ts';
import type { ClientDispatcher } from './dispatcher.ts';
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
  deaf(connection: Connection, reason: McpError): void;
  /** The connection takes no new requests from now on. */
  lost(connection: Connection, reason: McpError | undefined): void;
}

const NOISE_LENGTH = 1000;

/** One connection of a client, from its opening to its end. */
export class Connection extends BaseLink implements Receiver {
  readonly channel: Channel;
  /** Provisional until the handshake or discovery is over. */
  terms: Terms;
  instructions: string | undefined;
  noise = '';
  /** Resolves once the channel has let go of what it held. */
  readonly released: Promise<void>;
  protected readonly servesWhileClosing = true;
  readonly #owner: ConnectionOwner;
  /** The job that is being dispatched right now. */
  #serving: ClientJob | undefined;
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

  get clientInfo(): Implementation | undefined {
    return this.terms.clientInfo;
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
    const request = new Outgoing(this.requests, this, this.terms.revision, method, params, options);
    request.isSubscription = this.methods.get(method)?.subscription === true;
    return request;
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

  /** A subscription never ends by itself, so waiting for it would only use up the grace. */
  protected override retire(): void {
    super.retire();
    for (const request of this.requests.all()) {
      if (request.isSubscription) request.cancel(new McpError('connection', 'unknown', 'The connection is closing'));
    }
  }

  missed(): void {
    this.#owner.missed();
  }

  deaf(reason: McpError): void {
    this.#owner.deaf(this, reason);
  }

  pingText(): string {
    const request = this.prepare(this.revision.handshake ? 'ping' : DISCOVER, undefined, {});
    return encodeRequest(request.id, request.method, this.#params.write(request));
  }

  protected serve(message: RequestMessage | NotificationMessage, reply: Reply, text: string, carrier?: Outgoing): void {
    const { dispatcher } = this.#owner;
    if (message.id === undefined && this.#owner.notified(message, this)) return;
    // Without a handshake a client sends no responses, so a request from the server is a stray.
    if (message.id !== undefined && (!this.revision.handshake || this.#isFlooded())) return;
    // A pipe does not say which request a notification belongs to, unless that names it as its subscription.
    const owner =
      carrier ??
      (message.id === undefined ? this.requests.get(metaOf(message.params)?.[META_SUBSCRIPTION_ID]) : undefined);
    const job = dispatcher.createJob(
      message,
      this.terms,
      reply,
      text,
      (owner?.options as CallOptions | undefined)?.context,
    );
    job.carrier = carrier;
    this.#serving = job;
    if (this.#questions.isCharged(job)) this.#questions.serve(job);
    else dispatcher.dispatch(job);
    this.#serving = undefined;
  }

  carrierOf(id: RequestId | undefined): Outgoing | undefined {
    const job = this.#serving?.id === id ? this.#serving : this.jobs.get(id as RequestId);
    return (job as ClientJob | undefined)?.carrier;
  }

  /** Once a request's response is gone, the server has no way to take back the questions that came on it. */
  failed(request: Outgoing, error: McpError): void {
    if (this.jobs.size === 0) return;
    for (const job of this.jobs.values()) if ((job as ClientJob).carrier === request) job.abort(error, false);
  }

  override hold(job: ClientJob): void {
    super.hold(job);
    // The callback may have cancelled the request on whose response this message came.
    if (job.carrier?.settled) job.abort(new McpError('cancelled', 'unknown', 'The call is over'), false);
  }

  override release(job: ClientJob): void {
    job.onRelease?.();
    super.release(job);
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

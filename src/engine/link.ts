import { invalid } from '../jsonrpc/codec.ts';
import { INVALID_REQUEST } from '../jsonrpc/errors.ts';
import type { Decoded, InvalidMessage, NotificationMessage, RequestId, RequestMessage } from '../jsonrpc/messages.ts';
import { messageOf } from '../jsonrpc/text.ts';
import { McpError } from '../protocol/errors.ts';
import { CANCELLED, PROGRESS } from '../protocol/methods.ts';
import type { Revision } from '../protocol/revisions.ts';
import { serveBatch } from './batch.ts';
import { type Call, cancelledByPeer } from './call.ts';
import { busy } from './dispatcher.ts';
import type { Environment } from './environment.ts';
import { InFlight } from './in-flight.ts';
import type { Limits } from './limits.ts';
import { noop } from './maybe.ts';
import type { Outgoing } from './outgoing.ts';
import { type Reply, refuse } from './reply.ts';
import { Requests } from './requests.ts';

/** The writing half of a connection that carries whole messages in order. */
export interface Pipe {
  send(text: string, request?: Outgoing): void;
  /** How much is written but not yet read. Call the link's `drained` when it has fallen. */
  backlog?(): number;
}

export function connectionError(message: string, cause?: unknown): McpError {
  return new McpError('connection', 'unknown', message, cause === undefined ? undefined : { cause });
}

export function graceExpired({ shutdownGrace }: Limits): McpError {
  return connectionError(`Closed after waiting ${shutdownGrace} ms (limits.shutdownGrace)`);
}

/** The refusal of a batch where the revision has none. */
export function batchNotNegotiated(revision: Revision | undefined): InvalidMessage {
  return invalid(undefined, `Batches are not negotiated ${revision ? `in revision ${revision.id}` : 'yet'}`);
}

/** One conversation over a pipe, for either role: it routes what arrives, tracks what is in flight, and closes. */
export abstract class Link implements Reply {
  readonly env: Environment;
  readonly requests: Requests;
  /** Resolves once the link has ended, for whatever reason. */
  readonly closed: Promise<void>;
  protected readonly calls = new InFlight<RequestId, Call>();
  protected pipe: Pipe;
  #state: 'open' | 'closing' | 'closed' = 'open';
  /** Input that must wait: it came during other input, or while the peer was not reading. */
  #inbox: [input: string | InvalidMessage, origin: Outgoing | undefined][] = [];
  #reading = false;
  /** Input that was waiting when closing began is still served. */
  #owed = 0;
  #lastId = 0;
  #cancelGrace = noop;
  #resolveClosed = noop;

  constructor(env: Environment, pipe: Pipe) {
    this.env = env;
    this.pipe = pipe;
    this.requests = new Requests(env, this);
    this.closed = new Promise((resolve) => {
      this.#resolveClosed = resolve;
    });
  }

  /** Whether the peer's requests are part of finishing ours, and so are served to the end. */
  protected abstract readonly servesWhileClosing: boolean;
  /** The revision that the whole link speaks, once there is one. */
  protected abstract get revision(): Revision | undefined;
  /** Runs a request, or a notification that is neither progress nor a cancellation of the peer's own request. */
  protected abstract serve(
    message: RequestMessage | NotificationMessage,
    reply: Reply,
    text: string,
    origin?: Outgoing,
  ): void;
  /** Deals with input that is no message and names no request of ours. */
  protected abstract reject(message: InvalidMessage, reply: Reply, text: string): void;
  /** Called once, when the link ends. */
  protected abstract ended(reason: McpError): void;

  /** Whether input has to wait until the peer reads. A transport should stop reading meanwhile. */
  get stalled(): boolean {
    return false;
  }

  get isOpen(): boolean {
    return this.#state === 'open';
  }

  get load(): number {
    return this.calls.size;
  }

  /** Takes one message from the peer. It never throws. */
  receive(text: string, origin?: Outgoing): void {
    this.#take(text, origin);
  }

  /** Takes the news that a message was dropped unread. */
  refuse(message: InvalidMessage, origin?: Outgoing): void {
    this.#take(message, origin);
  }

  /** Takes the news that the peer has read what was waiting. */
  drained(): void {
    this.requests.pump();
    if (this.#reading) return;
    this.#reading = true;
    let taken = 0;
    while (taken < this.#inbox.length && !this.stalled) {
      this.#read(...(this.#inbox[taken++] as [string, undefined]));
      if (this.#owed > 0) this.#owed--;
    }
    this.#inbox = this.#inbox.slice(taken);
    this.#reading = false;
    this.checkIdle();
  }

  /** Stops taking work, waits for what is in flight for `limits.shutdownGrace`, then aborts the rest. */
  close(): Promise<void> {
    if (this.#state !== 'closed' && this.#cancelGrace === noop) {
      const { deadlines, limits } = this.env;
      this.#cancelGrace = deadlines.after(limits.shutdownGrace, () => {
        const reason = graceExpired(limits);
        for (const call of this.calls.values()) call.host.abort(call, reason, true);
        this.requests.cancelAll(reason);
        this.abort(reason);
      });
      this.retire();
    }
    return this.closed;
  }

  /** Stops taking work, and ends once nothing is in flight, however long that takes. */
  protected retire(): void {
    if (this.#state !== 'open') return;
    this.#state = 'closing';
    this.#owed = this.#inbox.length;
    for (const call of this.calls.values()) call.windDown?.();
    this.checkIdle();
  }

  /** Ends the link at once, as when its channel has failed. Nothing more is written. */
  abort(reason: McpError = connectionError('The connection was closed')): void {
    if (this.#state === 'closed') return;
    this.#state = 'closed';
    this.#inbox = [];
    this.#cancelGrace();
    this.requests.end(reason);
    for (const call of this.calls.values()) call.host.abort(call, reason, false);
    this.ended(reason);
    this.env.deadlines.release();
    this.#resolveClosed();
  }

  checkIdle(): void {
    if (this.#state !== 'closing' || this.#reading) return;
    if (this.calls.size + this.requests.size + this.#inbox.length === 0) this.abort();
  }

  nextId(): RequestId {
    return ++this.#lastId;
  }

  backlog(): number {
    return this.pipe.backlog?.() ?? 0;
  }

  send(text: string, request?: Outgoing): void {
    if (this.#state === 'closed') return;
    try {
      this.pipe.send(text, request);
    } catch (cause) {
      this.abort(connectionError(`Sending failed: ${messageOf(cause)}`, cause));
    }
  }

  answer(text: string | undefined): void {
    if (text !== undefined) this.send(text);
  }

  hold(call: Call): void {
    if (this.#state === 'closed') call.host.abort(call, connectionError('The connection was closed'), false);
    else this.calls.set(call.id as RequestId, call);
    if (this.#state === 'closing') call.windDown?.();
  }

  release(call: Call): void {
    // A peer on a synchronous pipe may have reused the id already.
    if (this.calls.get(call.id as RequestId) === call) this.calls.delete(call.id as RequestId);
    this.checkIdle();
  }

  #take(input: string | InvalidMessage, origin: Outgoing | undefined): void {
    if (this.#state === 'closed') return;
    if (this.#reading || this.#inbox.length > 0 || this.stalled) {
      this.#inbox.push([input, origin]);
      if (!this.#reading && !this.stalled) this.drained();
      return;
    }
    this.#reading = true;
    this.#read(input, origin);
    this.#reading = false;
    if (this.#inbox.length > 0 || this.#state === 'closing') this.drained();
  }

  #read(input: string | InvalidMessage, origin: Outgoing | undefined): void {
    const { limits } = this.env;
    const text = typeof input === 'string' ? input : '';
    try {
      const decoded = typeof input === 'string' ? this.env.decode(input) : input;
      if (!Array.isArray(decoded)) this.#route(decoded, this, text, origin);
      else if (this.revision?.batches) {
        serveBatch(decoded, this, limits.maxMessageBytes, (message, reply) => this.#route(message, reply, '', origin));
      } else this.reject(batchNotNegotiated(this.revision), this, text);
    } catch (exception) {
      this.env.report(exception);
    }
  }

  #route(message: Decoded, reply: Reply, text: string, origin: Outgoing | undefined): void {
    switch (message.type) {
      case 'request':
        if (this.calls.size > 0 && this.calls.get(message.id)?.phase === 'held') {
          refuse(reply, message.id, { code: INVALID_REQUEST, message: 'A request with this id is in flight already' });
        } else if (this.#state === 'open' || this.#owed > 0 || this.servesWhileClosing) {
          this.serve(message, reply, text, origin);
        } else refuse(reply, message.id, busy('the connection is closing'));
        break;
      case 'notification':
        this.#notice(message, reply, text, origin);
        break;
      case 'invalid':
        if (!message.isResponse) this.reject(message, reply, text);
        else this.requests.answer(message, origin);
        break;
      default:
        this.requests.answer(message, origin);
    }
  }

  #notice(message: NotificationMessage, reply: Reply, text: string, origin: Outgoing | undefined): void {
    const { method, params } = message;
    const cancelled = method === CANCELLED ? this.calls.get(params?.requestId as RequestId) : undefined;
    if (method !== PROGRESS && !cancelled) {
      this.serve(message, reply, text, origin);
      return;
    }
    const revision = cancelled?.terms.revision ?? this.revision;
    if (this.env.tracing && revision) this.env.trace('in', message, revision);
    if (cancelled) cancelled.host.abort(cancelled, cancelledByPeer(params?.reason), false);
    else this.requests.progress(params);
  }
}

// On HTTP the engine reads and writes whole requests, past the transport's `onmessage` and `send`. A server may wrap
// those two in order to refuse, change or record messages. Its messages then take a detour through them.
import { type JsonObject, type MaybePromise, RpcError, type ServerCall } from '../../../core.ts';
import { errorForPeer, onAbort, quote } from '../../../extend.ts';
import { ErrorCode, notImplemented, unmasked } from '../wire/errors.ts';
import type {
  JSONRPCMessage,
  JSONRPCRequest,
  MessageExtraInfo,
  Notification,
  RequestId,
  Transport,
} from '../wire/messages.ts';

/** Where notifications go once they have passed the wrappers. */
export interface DetourEnds {
  hear(notification: Notification): void;
  write(notification: Notification, relatedId: RequestId | undefined): void;
}

/** A request that has gone into `onmessage`, and whose response has not come out of `send`. */
interface Passing {
  readonly call: ServerCall;
  /** Runs its handler, and is then taken away. */
  next: (() => MaybePromise<unknown>) | undefined;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

export class Detour {
  readonly #inner: Transport;
  readonly #outer: Transport;
  readonly #ownSend: unknown;
  readonly #ownOnmessage: unknown;
  readonly #ends: DetourEnds;
  #passing: Map<unknown, Passing> | undefined;
  #infos: WeakMap<ServerCall, MessageExtraInfo | undefined> | undefined;

  /**
   * `inner` is our transport, and `ownSend` its `send` as we wrote it. `outer` is what the server was connected to:
   * the same object, or a wrapper around it.
   */
  constructor(inner: Transport, ownSend: unknown, outer: Transport, ends: DetourEnds) {
    this.#inner = inner;
    this.#outer = outer;
    this.#ownSend = ownSend;
    this.#ends = ends;
    const earlier = outer.onmessage;
    outer.onmessage = (message, info) => {
      earlier?.(message, info);
      this.#arrived(message, info);
    };
    this.#ownOnmessage = earlier ? undefined : outer.onmessage;
  }

  /** Whether any code of the server's would see the messages. */
  get isNeeded(): boolean {
    const inner = this.#inner;
    return inner !== this.#outer || inner.onmessage !== this.#ownOnmessage || inner.send !== this.#ownSend;
  }

  /** What the wrappers passed on with a request, or else what came with it. */
  infoOf(call: ServerCall, original: MessageExtraInfo | undefined): MessageExtraInfo | undefined {
    return this.#infos?.has(call) ? this.#infos.get(call) : original;
  }

  /** Gives the result that comes out of `send`, whether `next` made it or a wrapper did. */
  async request(call: ServerCall, info: MessageExtraInfo | undefined, next: Passing['next']): Promise<unknown> {
    const { id, method, params } = call;
    this.#passing ??= new Map();
    const passing = this.#passing;
    // Callers who share a stateless transport may use the same id, and one would get the other's response.
    if (passing.has(id)) throw new RpcError(ErrorCode.InvalidRequest, `The request id ${quote(id)} is in use`);
    let stopWatching: (() => void) | undefined;
    try {
      return await new Promise((resolve, reject) => {
        passing.set(id, { call, next, resolve, reject });
        stopWatching = onAbort(call.signal, () => reject(call.signal.reason));
        this.receive({ id, method, params } as JSONRPCRequest, info).catch((error) => reject(unmasked(error)));
      });
    } finally {
      passing.delete(id);
      stopWatching?.();
    }
  }

  /** Puts a client's message into `onmessage`. A wrapper may be asynchronous. */
  async receive(message: Notification, info: MessageExtraInfo | undefined): Promise<void> {
    await this.#inner.onmessage?.({ jsonrpc: '2.0', ...message } as JSONRPCMessage, info);
  }

  /** Puts a message of the server's into `send`. */
  async send(message: object, relatedRequestId: RequestId | undefined): Promise<void> {
    await this.#outer.send({ jsonrpc: '2.0', ...message } as JSONRPCMessage, { relatedRequestId });
  }

  /** Takes what has reached our own `send`. */
  sent(message: JSONRPCMessage, relatedId: RequestId | undefined): void {
    if ('method' in message) {
      if ('id' in message) throw notImplemented('transport.send of a request over HTTP');
      this.#ends.write(message, relatedId);
    } else if ('error' in message) {
      const { code, message: text, data } = message.error;
      this.#passing?.get(message.id)?.reject(new RpcError(code, text, data));
    } else this.#passing?.get(message.id)?.resolve(message.result);
  }

  #arrived(message: JSONRPCMessage, info: MessageExtraInfo | undefined): void {
    if (!('method' in message)) return;
    if (!('id' in message)) {
      this.#ends.hear(message);
      return;
    }
    const passing = this.#passing?.get(message.id);
    if (passing?.call.method !== message.method)
      throw notImplemented('a wrapper of onmessage that makes up a request, or changes its id or method, over HTTP');
    this.#run(passing, message.params ?? {}, info).catch((error) => passing.reject(unmasked(error)));
  }

  async #run(passing: Passing, params: JsonObject, info: MessageExtraInfo | undefined): Promise<void> {
    const { call, next } = passing;
    if (!next) return;
    passing.next = undefined;
    if (params !== call.params) {
      for (const name of Object.keys(call.params)) delete call.params[name];
      Object.assign(call.params, params);
    }
    this.#infos ??= new WeakMap();
    this.#infos.set(call, info);
    let outcome: object;
    try {
      outcome = { result: await next() };
    } catch (exception) {
      const error = errorForPeer(exception);
      if (!error) return passing.reject(exception);
      outcome = { error: { code: error.code, message: error.message, data: error.data } };
    }
    // The id of a cancelled request may be another's by now.
    if (!call.aborted) await this.send({ id: call.id, ...outcome }, call.id as RequestId);
  }
}

import type { ErrorMessage, InvalidMessage, JsonObject, RequestId, ResultMessage } from '../jsonrpc/messages.ts';
import { limitError, McpError, withOutcome } from '../protocol/errors.ts';
import type { Progress } from '../protocol/types/index.ts';
import { onAbort } from './abort.ts';
import type { Environment } from './environment.ts';
import { InFlight } from './in-flight.ts';
import { encodeWithin, type Limits } from './limits.ts';
import { ADOPT, cancelledError, type Outgoing, type ParentCall, peerError, type RequestTable } from './outgoing.ts';

/** What {@link Requests} needs of the conversation that it belongs to. */
export interface RequestsOwner {
  nextId(): RequestId;
  backlog(): number;
  /** Called when the last request has settled. */
  checkIdle(): void;
  failed?(request: Outgoing, error: McpError): void;
}

/** Our requests to one peer. Each settles exactly once; those beyond the peer's limits wait their turn. */
export class Requests implements RequestTable {
  readonly env: Environment;
  readonly #owner: RequestsOwner;
  readonly #pending = new InFlight<RequestId, Outgoing>();
  /** The pending requests that are not written yet, oldest first. */
  readonly #waiting = new Set<Outgoing>();
  /** Kept between pumps: each new walk of a set would first pass over all that has been deleted from it. */
  #cursor: Iterator<Outgoing> | undefined;
  #oldest: Outgoing | undefined;
  /** The pending requests that are subscriptions. They last, so they take no room from calls. */
  #subscriptions = 0;
  #pumping = false;
  #ended: McpError | undefined;

  constructor(env: Environment, owner: RequestsOwner) {
    this.env = env;
    this.#owner = owner;
  }

  get size(): number {
    return this.#pending.size;
  }

  nextId(): RequestId {
    return this.#owner.nextId();
  }

  /** The request with an id. Some peers give a number back as a string. */
  get(id: unknown): Outgoing | undefined {
    const request = this.#pending.get(id as RequestId);
    return request ?? (typeof id === 'string' && /^[1-9]\d*$/.test(id) ? this.#pending.get(Number(id)) : undefined);
  }

  all(): Outgoing[] {
    return this.#pending.values();
  }

  /** Sends a request, whose progress token is its id. Throws if it cannot be sent. */
  start<Result = unknown>(request: Outgoing, paramsJson: string | undefined): Promise<Result> {
    const { limits, runtime, deadlines } = this.env;
    const { method, options } = request;
    const { timeout, totalTimeout } = options;
    const parent = options.parent as (ParentCall & { [ADOPT]?(request: Outgoing): void }) | undefined;
    const signal = options.signal ?? (parent?.[ADOPT] ? undefined : parent?.signal);
    // Should this throw, whoever holds the request already must find nothing to cancel.
    request.settled = true;
    if (signal?.aborted) throw cancelledError(signal.reason, 'not-sent', method);
    if (parent?.aborted) throw cancelledError(runtime.AbortController && parent.signal.reason, 'not-sent', method);
    if (this.#ended) throw withOutcome(this.#ended, 'not-sent', method);
    if (timeout !== undefined || totalTimeout !== undefined) {
      const shortest = Math.min(timeout ?? Infinity, totalTimeout ?? Infinity);
      if (!(shortest >= 0)) throw new TypeError('A timeout must be a number of milliseconds, 0 or more');
      if (shortest < Infinity) deadlines.requireTimer('A timeout');
    }
    request.text = encodeWithin(limits, request.id, method, paramsJson);
    request.settled = false;
    return new Promise<Result>((resolve, reject) => {
      request.resolve = resolve;
      request.reject = reject;
      request.startedAt = runtime.now();
      request.touch(request.startedAt);
      deadlines.add(request);
      parent?.[ADOPT]?.(request);
      if (signal) {
        request.stopWatching = onAbort(signal, () => request.cancel(cancelledError(signal.reason, 'unknown', method)));
      }
      const hasRoom = request.isSubscription || (this.#waiting.size === 0 && this.#hasRoom());
      if (request.isSubscription) this.#subscriptions++;
      this.#pending.set(request.id, request);
      if (hasRoom) this.#write(request);
      else this.#waiting.add(request);
    });
  }

  /** Settles the request that a response names. One without an id is for the request on whose response it came. Returns false for a stray. */
  answer(message: ResultMessage | ErrorMessage | InvalidMessage, carrier?: Outgoing): boolean {
    const request = message.id === undefined ? carrier : this.get(message.id);
    if (request === undefined || request.text !== undefined) return false;
    if (message.type === 'result') request.succeed(message.result);
    else request.fail(message.type === 'error' ? peerError(message.error) : unreadable(message, this.env.limits));
    return true;
  }

  progress(params: JsonObject | undefined): void {
    const request = this.get(params?.progressToken);
    const onProgress = request?.options.onProgress;
    if (!onProgress || typeof params?.progress !== 'number') return;
    request.touch(this.env.runtime.now());
    if (params.total === null) delete params.total;
    if (params.message === null) delete params.message;
    this.env.guard(onProgress, params as Progress);
  }

  settle(request: Outgoing, error?: McpError): boolean {
    if (request.settled) return false;
    request.settled = true;
    request.stopWatching?.();
    this.env.deadlines.delete(request);
    this.#pending.delete(request.id);
    if (request.isSubscription) this.#subscriptions--;
    if (this.#waiting.size > 0) {
      this.#waiting.delete(request);
      this.pump();
    }
    if (error) this.#owner.failed?.(request, error);
    if (this.#pending.size === 0) this.#owner.checkIdle();
    return true;
  }

  /** Writes waiting requests while there is room. */
  pump(): void {
    if (this.#pumping || this.#ended) return;
    this.#pumping = true;
    for (let request = this.#oldestWaiting(); request; request = this.#oldestWaiting()) {
      // One that is being given up together with the last must not take its place. Its own end pumps again.
      const { signal, parent } = request.options;
      if (!this.#hasRoom() || signal?.aborted || parent?.aborted || request.due <= this.env.runtime.now()) break;
      this.#waiting.delete(request);
      this.#write(request);
    }
    this.#pumping = false;
  }

  /** Fails every request, now and from now on. */
  end(error: McpError): void {
    this.#ended ??= error;
    this.#cursor = this.#oldest = undefined;
    for (const request of this.#pending.values()) request.interrupt(error);
  }

  /** Like {@link end}, but tells the peer. */
  cancelAll(error: McpError): void {
    this.#ended ??= error;
    for (const request of this.#pending.values()) request.cancel(error);
  }

  #oldestWaiting(): Outgoing | undefined {
    if (this.#oldest && this.#waiting.has(this.#oldest)) return this.#oldest;
    this.#cursor = this.#waiting.size > 0 ? (this.#cursor ?? this.#waiting.values()) : undefined;
    this.#oldest = this.#cursor?.next().value;
    return this.#oldest;
  }

  #hasRoom(): boolean {
    const { maxRequestsPerPeer, maxUnsentBytes } = this.env.limits;
    const working = this.#pending.size - this.#waiting.size - this.#subscriptions;
    return working < maxRequestsPerPeer && this.#owner.backlog() <= maxUnsentBytes;
  }

  #write(request: Outgoing): void {
    const text = request.text as string;
    request.text = undefined;
    request.wire.send(text, request);
  }
}

function unreadable({ error, option }: InvalidMessage, limits: Limits): McpError {
  if (option)
    return limitError(
      option.includes('Held') ? 'The memory that the answer needs' : 'The answer',
      option,
      limits[option as keyof Limits],
      'answered',
    );
  return new McpError('protocol', 'answered', `The answer is malformed: ${error.message}`, { code: error.code });
}

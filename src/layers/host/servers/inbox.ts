// Whom a server's questions and notifications go to.

import { setTimeout as sleep } from 'node:timers/promises';
import { isObject, noop, onAbort } from '../../../extend.ts';
import { type ClientCall, ErrorCode, isMcpError, type JsonObject, type LogMessage, RpcError } from '../../../index.ts';
import { LIST_ROOTS, LOG, META_STREAM } from '../methods.ts';
import { type Backchannel, hasGivenUp, type Party } from '../party.ts';
import { HeldRoots } from './roots.ts';

/** A party that is at the connection right now, with a request in flight or about to be. */
export interface Visit {
  readonly party: Party;
  /** Its place among the visits, or -1 once it is over. */
  index: number;
}

/** Where that goes which no caller can be given. */
export interface Operator {
  onStrayLog(message: LogMessage): void;
  onFault(error: unknown): void;
}

const SUBSCRIBED = /^notifications\/(?:(?:tools|prompts|resources)\/list_changed|resources\/updated)$/;
/** A question that nobody can take yet is refused once a request has been open this long, which may be waiting for it. */
const BLOCKED_MS = 2000;
/** A server takes a moment to apply its roots, as server-filesystem checks each folder, and does not say when it has. */
const ROOTS_APPLY_MS = 150;

/**
 * On HTTP a message comes on the response of the request that it is for. On a pipe it does not say. If the connection
 * is one caller's, it is that caller's whatever it is about. If several share the connection, it is nobody's.
 */
export class Inbox {
  /** While the server waits for the roots that it asked for outside any call, or is applying them. */
  awaitedRoots: Promise<unknown> | undefined;
  readonly roots = new HeldRoots();
  readonly #isShared: boolean;
  readonly #operator: Operator;
  /** An array, since a long-lived set with this much churn keeps its garbage alive. */
  readonly #visits: Visit[] = [];
  /** Wakes each question that waits for a party that can be asked. */
  readonly #waiting = new Set<() => void>();
  /** The way to the client that was here last. */
  #lastClient: { readonly backchannel: Backchannel; readonly session: unknown } | undefined;
  /** Whether a client has been here, which may come back. */
  #hasClient = false;

  constructor(isShared: boolean, operator: Operator) {
    this.#isShared = isShared;
    this.#operator = operator;
  }

  enter(party: Party): Visit {
    const visit = { party, index: this.#visits.length };
    this.#visits.push(visit);
    if (this.#isShared) return visit;
    if (party.backchannel) this.#lastClient = { backchannel: party.backchannel, session: party.session };
    this.#hasClient ||= party.capabilities !== undefined || party.onQuestion !== undefined;
    if (party.onQuestion) for (const wake of this.#waiting) wake();
    return visit;
  }

  leave(visit: Visit): void {
    const last = this.#visits.pop() as Visit;
    last.index = visit.index;
    if (last !== visit) this.#visits[last.index] = last;
    visit.index = -1;
  }

  /** Gives what the party's callback does, so that its failure is reported. */
  tell(params: JsonObject, { method, context }: ClientCall): unknown {
    const isOfSubscription = !context && isObject(params._meta) && params._meta[META_STREAM] !== undefined;
    if (isOfSubscription || SUBSCRIBED.test(method)) return undefined;
    const party = this.#addressee(context, 'onNotification')?.party;
    if (party?.onNotification) return party.onNotification(method, params);
    if (this.#lastClient) return this.#lastClient.backchannel.tell(method, params);
    return method === LOG ? this.#operator.onStrayLog(params as LogMessage) : undefined;
  }

  /** `isOutsideCalls` says that no call is in flight which the question could be about. */
  ask(params: JsonObject, call: ClientCall, isOutsideCalls: boolean): Promise<JsonObject> {
    const answer = this.#ask(params, call).catch((error) => Promise.reject(forServer(error)));
    if (call.method === LIST_ROOTS && isOutsideCalls && this.#hasClient) {
      const applied = answer
        .then(() => sleep(ROOTS_APPLY_MS), noop)
        .then(() => {
          if (this.awaitedRoots === applied) this.awaitedRoots = undefined;
        });
      this.awaitedRoots = applied;
    }
    return answer;
  }

  #addressee(context: unknown, callback: 'onNotification' | 'onQuestion'): Visit | undefined {
    if (context && !isOver(context as Visit)) return context as Visit;
    return this.#isShared ? undefined : this.#visits.filter((visit) => visit.party[callback] && !isOver(visit)).at(-1);
  }

  async #ask(params: JsonObject, { method, context, signal }: ClientCall): Promise<JsonObject> {
    const question = { method, params };
    const from = (party: Pick<Party, 'session'>, answer: JsonObject): JsonObject => {
      if (method === LIST_ROOTS && !this.#isShared) this.roots.givenBy(party);
      return answer;
    };
    for (;;) {
      const visit = this.#addressee(context, 'onQuestion');
      if (visit) {
        if (!visit.party.onQuestion) throw cannotAnswer(method);
        try {
          return from(visit.party, await visit.party.onQuestion(question, signal));
        } catch (error) {
          // The question may travel with another call than the one that asks. If that ends first, the next takes it up.
          if (signal.aborted || !isOver(visit)) throw error;
          continue;
        }
      }
      if (this.#isShared) throw this.#unattributable(method);
      try {
        const client = this.#lastClient;
        if (client) return from(client, await client.backchannel.ask(question, signal));
      } catch (error) {
        if (!isMcpError(error) || error.outcome !== 'not-sent' || error.capability !== undefined) throw error;
      }
      if (!this.#hasClient || !(await this.#someoneToAsk(signal))) {
        if (method === LIST_ROOTS) this.roots.missed();
        throw cannotAnswer(method);
      }
    }
  }

  /** A client without a handshake can be asked only in a call, so the question waits for its next. */
  #someoneToAsk(signal: AbortSignal): Promise<boolean> {
    if (signal.aborted || this.#addressee(undefined, 'onQuestion')) return Promise.resolve(!signal.aborted);
    return new Promise((resolve) => {
      const end = (hasCome: boolean): void => {
        this.#waiting.delete(wake);
        clearInterval(timer);
        stopWatching();
        resolve(hasCome);
      };
      const wake = () => end(true);
      let open = [...this.#visits];
      const timer = setInterval(() => {
        if (open.some((visit) => !isOver(visit))) end(false);
        open = [...this.#visits];
      }, BLOCKED_MS).unref();
      const stopWatching = onAbort(signal, () => end(false));
      this.#waiting.add(wake);
    });
  }

  #unattributable(method: string): Error {
    const message = `${method} was not passed on: callers share this connection, and it does not say whom it is for`;
    this.#operator.onFault(new Error(`${message}. A server that asks so needs "isolation": "caller"`));
    return new RpcError(ErrorCode.InvalidRequest, message);
  }
}

function isOver({ index, party }: Visit): boolean {
  return index < 0 || hasGivenUp(party);
}

function cannotAnswer(method: string): Error {
  return new RpcError(ErrorCode.MethodNotFound, `The caller cannot answer ${method}`);
}

/** The client's refusal goes on to the server. Any other exception stays as it is, and so is reported. */
function forServer(error: unknown): unknown {
  if (!isMcpError(error)) return error;
  const fallback = error.kind === 'not-negotiated' ? ErrorCode.MethodNotFound : ErrorCode.InternalError;
  return new RpcError(error.code ?? fallback, error.message, error.data);
}

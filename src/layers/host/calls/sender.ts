// Sends a call that has been allowed: its turn, its retries, and the rounds of its questions.

import { setTimeout as sleep } from 'node:timers/promises';
import { isThenable, quote } from '../../../extend.ts';
import { isMcpError, type JsonObject, type MaybePromise, McpError } from '../../../index.ts';
import { DEFAULT_TIMEOUT, type HostLimits, type HostOptions } from '../config/options.ts';
import { CALL_TOOL } from '../methods.ts';
import type { Route } from '../routing/route.ts';
import type { Backend } from '../servers/backend.ts';
import type { MonitoredConnection } from '../servers/monitored.ts';
import type { Invocation } from './invocation.ts';
import { answerRounds } from './rounds.ts';
import { admitWaiting, giveBack, Slots, take } from './slots.ts';
import { needsTask, resultOfTask } from './task.ts';

/** What a sender needs of the invoker. */
export interface Supervisor {
  /** Routes a call anew. Throws if it no longer leads to the same thing. */
  routeAgain(call: Invocation, route: Route): MaybePromise<Route>;
  /** Ends a wait for a person when the host closes. */
  untilClosed<Value>(wait: Promise<Value>, outcome: 'unknown'): Promise<Value>;
}

const FIRST_RETRY_MS = 50;
const SERVER_CONCURRENCY = 64;

export function connectionOf({ view }: Route): MonitoredConnection {
  if (!view.connection) throw view.problem;
  return view.connection;
}

export class Sender {
  /** Its options change when the host is updated. */
  readonly #host: { readonly options: HostOptions };
  readonly #limits: HostLimits;
  readonly #supervisor: Supervisor;
  readonly #slots = new Map<Backend | string, Slots>();

  constructor(host: { readonly options: HostOptions; readonly limits: HostLimits }, supervisor: Supervisor) {
    this.#host = host;
    this.#limits = host.limits;
    this.#supervisor = supervisor;
  }

  /** Those of a server, or of a tenant. */
  slotsOf(owner: Backend | string): Slots {
    let slots = this.#slots.get(owner);
    if (!slots) {
      slots = new Slots(this.#limitOf(owner));
      this.#slots.set(owner, slots);
    }
    return slots;
  }

  /** Takes up the limits of new options. */
  resize(): void {
    for (const [owner, slots] of this.#slots) {
      slots.limit = this.#limitOf(owner);
      admitWaiting(slots);
    }
  }

  forget(backend: Backend): void {
    this.#slots.delete(backend);
  }

  #limitOf(owner: Backend | string): number {
    return typeof owner === 'string'
      ? (this.#host.options.tenants?.[owner]?.concurrency ?? this.#limits.tenantConcurrency)
      : (owner.settings.concurrency ?? SERVER_CONCURRENCY);
  }

  /** `hasWaited` says that time has passed since the call was routed. */
  async send(call: Invocation, route: Route, hasWaited: boolean): Promise<JsonObject> {
    const params = call.forServer(route);
    const isTask =
      call.method === CALL_TOOL && needsTask(route.entry.definition, call.connection?.negotiation?.server.capabilities);
    if (isTask) params.task = {};
    let result = await this.#attempt(call, route, params, hasWaited ? 'again' : 'fresh');
    if (isTask) {
      call.hasBegun = true;
      result = await resultOfTask(result, call.connection as MonitoredConnection, call.party);
    }
    if (result.resultType === 'input_required') {
      const connection = call.connection as MonitoredConnection;
      const again = (answers: JsonObject) => this.#attempt(call, route, { ...params, ...answers }, 'round');
      const first = result;
      call.hasBegun = true;
      const rounds = connection.attend({}, async () =>
        answerRounds(first, call.party, (await connection.open()).limits, again),
      );
      result = await this.#supervisor.untilClosed(rounds, 'unknown');
    }
    if ((result.resultType ?? 'complete') === 'complete') return result;
    throw new McpError('protocol', 'answered', `The resultType ${quote(result.resultType)} is not negotiated`);
  }

  /**
   * No slot is held between rounds, while a person thinks, or between attempts. A call that has got as far as a
   * question is in flight, and finishes as it began. Any other that has waited is routed again.
   */
  async #attempt(
    call: Invocation,
    route: Route,
    params: JsonObject,
    stage: 'fresh' | 'again' | 'round',
  ): Promise<JsonObject> {
    const { backend } = route.view;
    for (let retries = 0; ; retries++) {
      const slots = [this.slotsOf(backend), this.slotsOf(call.tenant)];
      const turn = take(slots, this.#limits.maxWaiting, backend.settings.timeout ?? DEFAULT_TIMEOUT, call.party);
      if (turn) await turn;
      try {
        if (stage !== 'round') {
          const now = stage === 'again' || turn || retries > 0 ? this.#supervisor.routeAgain(call, route) : route;
          call.connection = connectionOf(isThenable(now) ? await now : now);
          call.attempts++;
        }
        return await (call.connection as MonitoredConnection).send(call.method, params, call.party);
      } catch (error) {
        if (!isMcpError(error) || retries >= this.#limits.retries || !mayRetry(error, call)) throw error;
        call.hasBegun ||= !error.retryable;
      } finally {
        giveBack(slots);
      }
      await sleep(FIRST_RETRY_MS * 2 ** retries);
    }
  }
}

/**
 * What is proven not to have been sent is the client's to send again, and it has. That leaves a server that said "busy",
 * and a lost connection where the operator has marked the tool. A timeout has used up the caller's patience already.
 */
function mayRetry({ kind, outcome, retryable }: McpError, { isRepeatable, connection }: Invocation): boolean {
  if (outcome === 'not-sent' || connection?.state !== 'up') return false;
  return retryable === true || (kind === 'connection' && isRepeatable);
}

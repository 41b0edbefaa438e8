// The one path of every call: route, policy, arguments, the call, the cap on its size, and its audit record.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isObject, merge, quote } from '../../extend.ts';
import { isMcpError, type JsonObject, McpError, type Outcome } from '../../index.ts';
import { ARTIFACT_PREFIX, ARTIFACT_TYPE, type ArtifactStore, memoryArtifacts, summaryOf } from './artifacts.ts';
import type { AuditLog } from './audit.ts';
import type { Directory } from './directory.ts';
import type { Entry, ToolVersion } from './entries.ts';
import { DID_NOT_RUN, type Failure, failing, failureOf, failureOfResult, refusal, unknownName } from './failure.ts';
import { Invocation, type Invoked, META_CALL } from './invocation.ts';
import type { HostLimits, HostOptions } from './options.ts';
import { hasGivenUp } from './party.ts';
import type { Policy } from './policy.ts';
import { answerRounds } from './questions.ts';
import { CALL_TOOL, checkArguments, notFound, ownParams, READ_RESOURCE, type Routes, SUBSCRIBE } from './routes.ts';
import { giveBack, Slots, take } from './slots.ts';

/** The parts of a host that a call passes through. */
export interface Parts {
  readonly options: HostOptions;
  readonly limits: HostLimits;
  readonly routes: Routes;
  readonly policy: Policy;
  readonly directory: Directory;
  readonly audit: AuditLog | undefined;
}

const FIRST_RETRY_MS = 50;
const DEFAULT_TIMEOUT = 60_000;

export class Invoker {
  readonly #parts: Parts;
  readonly #artifacts: ArtifactStore;
  readonly #tenants = new Map<string, Slots>();
  readonly #interrupts = new Set<() => void>();
  #inFlight = 0;
  #onIdle: (() => void) | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#artifacts = parts.options.artifacts ?? memoryArtifacts();
  }

  /** Resolves when no call is in flight. */
  idle(): Promise<void> {
    return new Promise((resolve) => {
      this.#onIdle = resolve;
      if (this.#inFlight === 0) resolve();
    });
  }

  /** Ends the calls that wait for a person, which stopping the servers would not. */
  interrupt(): void {
    for (const interrupt of this.#interrupts) interrupt();
  }

  /** It never rejects. */
  async run(call: Invocation): Promise<Invoked> {
    const { routes, policy, directory, audit, options, limits } = this.#parts;
    const { method, params, party } = call;
    let result: JsonObject | undefined;
    let failure: Failure | undefined;
    this.#inFlight++;
    try {
      const values = call.noteValues();
      if (method === READ_RESOURCE && `${params.uri}`.startsWith(ARTIFACT_PREFIX))
        result = await this.#readArtifact(call);
      else {
        const entry = call.entry ?? routes.find(method, params, call);
        if (!call.isReplay && policy.mustDecide(entry.marks)) {
          call.approved = await this.#untilClosed(policy.decide(call.forPolicy(entry), values, party), 'not-sent');
          this.#routeAgain(call, entry);
        }
        if (method === CALL_TOOL) checkArguments(entry as ToolVersion, values);
        result = method === SUBSCRIBE ? {} : await this.#call(call, entry);
      }
      if (audit || method === CALL_TOOL) call.measure(result);
      if (method === CALL_TOOL) failure = failureOfResult(result, call.isRepeatable);
      if (method === CALL_TOOL && !call.isReplay) {
        directory.learnLinks(result, call.entry as Entry, call.tenant);
        if (call.resultBytes > limits.maxResultBytes) result = await this.#store(call, result);
      }
    } catch (exception) {
      result = undefined;
      failure = degraded(brokenOff(failureOf(exception, call.isRepeatable, hasGivenUp(party)), call), call);
    }
    audit?.add(call.record(failure, options.auditValues === true));
    const replacement = failure?.class === 'connection' ? this.#failOver(call, failure) : undefined;
    const invoked = replacement ? await this.run(replacement) : undefined;
    if (--this.#inFlight === 0) this.#onIdle?.();
    if (invoked?.result) return { ...invoked, replacedBy: replacement?.entry?.name };
    return { callId: call.id, result, failure } as Invoked;
  }

  /** While a call waits, its tool may be withdrawn, rolled back or changed. Throws if so. */
  #routeAgain(call: Invocation, entry: Entry): void {
    if (call.isReplay) return;
    const { method, params, tenant } = call;
    const now = this.#parts.routes.find(method, params, { tenant, entry });
    // Prompts and resources are made anew with each list.
    const isSame = method === CALL_TOOL ? now === entry : now.backend === entry.backend && now.name === entry.name;
    if (!isSame) throw changedMeanwhile(entry);
  }

  #untilClosed<Value>(wait: Promise<Value>, outcome: Outcome): Promise<Value> {
    return new Promise((resolve, reject) => {
      const interrupt = () => reject(new McpError('connection', outcome, 'The host is closed'));
      this.#interrupts.add(interrupt);
      wait.then(resolve, reject).finally(() => this.#interrupts.delete(interrupt));
    });
  }

  async #call(call: Invocation, entry: Entry): Promise<JsonObject> {
    const params = ownParams(call.method, call.params, entry);
    const ids = { callId: call.id, runId: call.runId, tenant: call.tenant };
    params._meta = merge(isObject(params._meta) ? params._meta : undefined, { [META_CALL]: ids });
    // The host runs no tasks, and the state that a caller brings is the gateway's own.
    if (params.task !== undefined) params.task = undefined;
    if (params.requestState !== undefined) params.requestState = undefined;
    let result = await this.#send(call, entry, params, true);
    if (result.resultType === 'input_required') {
      call.mayHaveRun = true;
      const again = (answers: JsonObject) => this.#send(call, entry, { ...params, ...answers }, false);
      result = await this.#untilClosed(answerRounds(result, call.party, entry.backend.clientLimits, again), 'unknown');
    }
    if ((result.resultType ?? 'complete') === 'complete') return result;
    throw new McpError('protocol', 'answered', `The resultType ${quote(result.resultType)} is not negotiated`);
  }

  /** No slot is held between rounds, while a person thinks, or between attempts. */
  async #send(call: Invocation, entry: Entry, params: JsonObject, isFirst: boolean): Promise<JsonObject> {
    const { routes, limits, audit } = this.#parts;
    const { backend } = entry;
    for (let retries = 0; ; retries++) {
      const slots = [backend.slots, this.#slotsOf(call.tenant)];
      const turn = take(slots, limits.maxWaiting, backend.settings.timeout ?? DEFAULT_TIMEOUT, call.party);
      if (turn) await turn;
      try {
        const { unsettled } = backend;
        if (unsettled) await unsettled;
        // A call that has got as far as a question is in flight, and finishes as it began.
        if (isFirst && (turn || unsettled || retries > 0)) this.#routeAgain(call, entry);
        if (call.method === CALL_TOOL && !routes.isCurrent(entry as ToolVersion)) throw changedMeanwhile(entry);
        if (entry.marks.risk === 'high' && audit && !audit.isWorking()) {
          throw refusal('audit', `${quote(entry.name)} is high-risk, and the audit cannot be written`, 'retry');
        }
        if (isFirst && backend.state === 'up') call.attempts++;
        return await backend.send(call.method, params, call.party);
      } catch (error) {
        if (!isMcpError(error)) throw error;
        const didNotRun = error.retryable === true || error.outcome === 'not-sent';
        // A timeout has used up the caller's patience already, and a server that is down needs more than a moment.
        const isPassing = (error.retryable || error.kind === 'connection') && backend.state === 'up';
        if (!isPassing || retries >= limits.retries || !(didNotRun || call.isRepeatable)) throw error;
        call.mayHaveRun ||= !didNotRun;
      } finally {
        giveBack(slots);
      }
      await sleep(FIRST_RETRY_MS * 2 ** retries);
    }
  }

  #slotsOf(tenant: string): Slots {
    let slots = this.#tenants.get(tenant);
    if (!slots) {
      const { options, limits } = this.#parts;
      slots = new Slots(options.tenants?.[tenant]?.concurrency ?? limits.tenantConcurrency);
      this.#tenants.set(tenant, slots);
    }
    return slots;
  }

  async #store(call: Invocation, result: JsonObject): Promise<JsonObject> {
    const id = randomUUID();
    const { maxResultBytes } = this.#parts.limits;
    try {
      await this.#artifacts.put(call.tenant, id, call.resultJson);
    } catch (cause) {
      const message = `The call ran, but its result of ${call.resultBytes} bytes is too large to return, and could not be stored`;
      throw failing({ class: 'policy', action: 'stop', code: 'size', message, outcome: 'answered', cause });
    }
    call.artifact = ARTIFACT_PREFIX + id;
    return summaryOf(result, id, call.resultBytes, maxResultBytes, call.entry?.definition.outputSchema != null);
  }

  async #readArtifact({ params, tenant }: Invocation): Promise<JsonObject> {
    const uri = `${params.uri}`;
    const id = uri.slice(ARTIFACT_PREFIX.length);
    // A store may make a path of the id.
    const isOurs = /^[\da-f-]{36}$/.test(id) && this.#parts.policy.knows(tenant);
    const text = isOurs ? await this.#artifacts.get(tenant, id) : undefined;
    if (text === undefined) throw unknownName(undefined, notFound(uri));
    return { contents: [{ uri, mimeType: ARTIFACT_TYPE, text }] };
  }

  /** The call to make in place of one that failed. Both tools must be read-only, and it happens once. */
  #failOver(call: Invocation, { code }: Failure): Invocation | undefined {
    const { degradation, readOnly, replacement: name } = call.entry?.marks ?? {};
    const isFirstChoice = call.method === CALL_TOOL && call.replaces === undefined && !call.isReplay;
    if (degradation !== 'failover' || !readOnly || !isFirstChoice || code === 'cancelled') return undefined;
    const replacement = new Invocation(CALL_TOOL, { ...call.params, name }, call.party);
    replacement.replaces = call.id;
    try {
      return this.#parts.routes.find(CALL_TOOL, replacement.params, replacement).marks.readOnly
        ? replacement
        : undefined;
    } catch {
      return undefined;
    }
  }
}

function changedMeanwhile({ name }: Entry): Error {
  return refusal('changed', `${quote(name)} changed while the call waited. List the tools again`, 'retry');
}

/** Only `not-sent` proves that a call did not run, so a call that stops after an attempt or a question cannot say it. */
function brokenOff(failure: Failure, { mayHaveRun, isRepeatable }: Invocation): Failure {
  if (!mayHaveRun || failure.outcome !== 'not-sent') return failure;
  const message = `${failure.message.replace(`. ${DID_NOT_RUN}`, '')}. The call was broken off, and may have run`;
  return { ...failure, message, outcome: 'unknown', action: isRepeatable ? failure.action : 'stop' };
}

/** Applies a tool's degradation mode to a failure of its server. */
function degraded(failure: Failure, { entry, method, isRepeatable }: Invocation): Failure {
  const { degradation, replacement } = entry?.marks ?? {};
  if (failure.class !== 'connection' || failure.code === 'cancelled' || method !== CALL_TOOL) return failure;
  if (degradation === 'stop') return { ...failure, action: 'stop' };
  // Another tool must not be proposed for a write that may have happened.
  const isSafe = isRepeatable || failure.outcome === 'not-sent';
  if (!isSafe || (degradation === undefined && replacement === undefined)) return failure;
  const message = replacement ? `${failure.message}. ${quote(replacement)} may do instead` : failure.message;
  return { ...failure, action: 'another-path', replacement, message };
}

// The one path of every call: route, policy, arguments, its record, the call, the cap on its size, and its outcome.
import { andThen, isObject, isThenable, quote } from '../../../extend.ts';
import {
  expandUriTemplate,
  isMcpError,
  type JsonObject,
  type MaybePromise,
  McpError,
  type Outcome,
} from '../../../index.ts';
import type { HostLimits, HostOptions } from '../config/options.ts';
import { type Failure, failureOf, failureOfResult, isUnavailable, refusal } from '../failure.ts';
import { CALL_TOOL, COMPLETE, GET_PROMPT, READ_RESOURCE, SUBSCRIBE } from '../methods.ts';
import { hasGivenUp, waitFor } from '../party.ts';
import { memoryArtifacts } from '../records/artifacts.ts';
import type { AuditLog, AuditRecord } from '../records/audit.ts';
import type { Events } from '../records/events.ts';
import type { Route } from '../routing/route.ts';
import type { Router } from '../routing/router.ts';
import type { Policy } from '../rules/policy.ts';
import type { Quotas } from '../rules/quotas.ts';
import type { Registry } from '../rules/registry.ts';
import type { Backend } from '../servers/backend.ts';
import type { Entry, ToolVersion } from '../servers/catalog.ts';
import { decide, mustDecide } from './approval.ts';
import { checkArguments } from './arguments.ts';
import { Invocation, type Invoked, type InvokeOptions } from './invocation.ts';
import { Redaction } from './redaction.ts';
import { connectionOf, Sender, type Supervisor } from './sender.ts';
import { ARTIFACT_PREFIX, SizeCap } from './size-cap.ts';
import { type Watch, watchResource } from './watch.ts';

/** The parts of a host that a call passes through. */
interface Path {
  readonly options: HostOptions;
  readonly limits: HostLimits;
  readonly events: Events;
  readonly registry: Registry;
  readonly router: Router;
  readonly policy: Policy;
  readonly quotas: Quotas;
  readonly audit: AuditLog | undefined;
}

/** Does what a call is for, once it is allowed. `hasWaited` says that time has passed since it was routed. */
type Perform = (call: Invocation, route: Route, hasWaited: boolean) => Promise<JsonObject>;

export class Invoker implements Supervisor {
  readonly sender: Sender;
  /** Hears of each call that has ended. */
  onEnd: ((call: Invocation, failure: Failure | undefined) => void) | undefined;
  readonly #path: Path;
  readonly #sizeCap: SizeCap;
  readonly #interrupts = new Set<() => void>();
  #inFlight = 0;
  #onIdle: (() => void) | undefined;

  constructor(path: Path) {
    const { options, limits, events } = path;
    this.#path = path;
    this.sender = new Sender(path, this);
    this.#sizeCap = new SizeCap(options.artifacts ?? memoryArtifacts(), limits.maxResultBytes, events);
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
  async run(call: Invocation, perform: Perform = this.#send): Promise<Invoked> {
    const { audit, events, quotas } = this.#path;
    let result: JsonObject | undefined;
    let failure: Failure | undefined;
    this.#inFlight++;
    try {
      if (call.fault) throw call.fault;
      const { method, params } = call;
      if (method === READ_RESOURCE && `${params.uri}`.startsWith(ARTIFACT_PREFIX)) {
        result = await this.#sizeCap.read(call, `${params.uri}`);
        call.measure(result);
      } else {
        const found = this.#route(call);
        const route = isThenable(found) ? await found : found;
        const admission = this.#admit(call, route);
        if (admission) await admission;
        const whole = await perform(call, route, admission !== undefined || route !== found);
        const answer = this.#redactionFor(call)?.inResult(whole) ?? whole;
        if (audit || method === CALL_TOOL) call.measure(answer);
        if (method === CALL_TOOL) failure = failureOfResult(answer, call.isRepeatable);
        const fitted = this.#forCaller(answer, call, route);
        result = isThenable(fitted) ? await fitted : fitted;
      }
    } catch (exception) {
      const circumstances = {
        repeatable: call.isRepeatable,
        cancelled: hasGivenUp(call.party),
        hasBegun: call.hasBegun,
      };
      failure = degraded(this.#redacted(failureOf(exception, circumstances), call), call);
      if (call.charges && failure.outcome === 'not-sent') quotas.refund(call.charges);
      if (failure.code === 'internal' && !isMcpError(exception)) events.failed(`The call ${call.id}`, exception);
    }
    this.onEnd?.(call, failure);
    if (audit) await audit.add(this.#recordOf(call, failure?.class ?? 'ok', failure), this.#inFlight === 1);
    const replacement = isUnavailable(failure) ? await this.#failOver(call) : undefined;
    const invoked = replacement && (await this.run(replacement));
    if (--this.#inFlight === 0) this.#onIdle?.();
    if (invoked?.result) return { ...invoked, replacedBy: replacement?.entry?.listedName };
    return { callId: call.id, result, failure } as Invoked;
  }

  /** Subscribes a caller to a resource, by the path of any other call. */
  async watch(uri: string, party: InvokeOptions, onUpdate: () => void): Promise<Invoked<Watch>> {
    const { events } = this.#path;
    let watch: Watch | undefined;
    const invoked = await this.run(new Invocation(SUBSCRIBE, { uri }, party, true), async (call, first) => {
      const route = await this.routeAgain(call, first);
      watch = await watchResource(connectionOf(route), call.forServer(route), party, () => {
        onUpdate();
        events.announce({ uri, server: route.entry.server, caller: party.caller });
      });
      return {};
    });
    return { ...invoked, result: watch } as Invoked<Watch>;
  }

  /** While a call waits, its tool may be withdrawn, rolled back or changed. Throws if so. */
  routeAgain(call: Invocation, { entry }: Route): MaybePromise<Route> {
    return andThen(this.#route(call), (now) => {
      call.entry = entry;
      if (identityOf(now.entry) !== identityOf(entry)) throw changedMeanwhile(entry);
      return now;
    });
  }

  untilClosed<Value>(wait: Promise<Value>, outcome: Outcome): Promise<Value> {
    return new Promise((resolve, reject) => {
      const interrupt = () => reject(new McpError('connection', outcome, 'The host is closed'));
      this.#interrupts.add(interrupt);
      wait.then(resolve, reject).finally(() => this.#interrupts.delete(interrupt));
    });
  }

  readonly #send: Perform = (call, route, hasWaited) => this.sender.send(call, route, hasWaited);

  #route(call: Invocation): MaybePromise<Route> {
    const { replayOf: tool, method, params, party } = call;
    if (!tool) return this.#path.router.find(method, params, call);
    call.entry = tool;
    return andThen((this.#path.registry.backends.get(tool.server) as Backend).viewFor(party, 'tools'), (view) => {
      if (view.catalog.toolsByName.get(tool.listedName)?.id !== tool.id) throw changedMeanwhile(tool);
      return { entry: tool, view };
    });
  }

  /** Throws, now or later, unless the call may be sent. Gives a promise only if that takes a decision or a record. */
  #admit(call: Invocation, route: Route): Promise<void> | undefined {
    call.connection = route.view.connection;
    const charges = call.replayOf ? undefined : this.#path.quotas.charge(call, route.entry);
    if (!charges) return this.#decide(call, route);
    return andThen(charges, (taken) => {
      call.charges = taken;
      return this.#decide(call, route);
    }) as Promise<void> | undefined;
  }

  #decide(call: Invocation, route: Route): Promise<void> | undefined {
    const { options, events } = this.#path;
    if (call.replayOf || !mustDecide(options, route.entry)) return this.#checkAndRecord(call, route);
    const deciding = decide(options, events, call, route.entry).then((approved) => {
      call.approved = approved;
    });
    return this.untilClosed(waitFor(deciding, Infinity, call.party), 'not-sent').then(() =>
      this.#checkAndRecord(call, route),
    );
  }

  #checkAndRecord(call: Invocation, route: Route): Promise<void> | undefined {
    const { audit, events } = this.#path;
    const { entry } = route;
    if (call.method === CALL_TOOL) checkArguments(entry as ToolVersion, call.values, events);
    connectionOf(route);
    if (!audit || (entry.marks.readOnly && entry.marks.risk !== 'high')) return undefined;
    const unrecorded = () =>
      refusal('audit', `${quote(entry.listedName)} needs a record, and the audit cannot be written`, 'retry');
    if (!audit.isWorking) throw unrecorded();
    if (entry.marks.readOnly) return undefined;
    const written = audit.add(this.#recordOf(call, 'started', undefined), this.#inFlight === 1);
    call.isStarted = true;
    if (written === true) return undefined;
    return Promise.resolve(written).then((isWritten) => {
      if (!isWritten) throw unrecorded();
    });
  }

  /** `more` are fields to hide beside those that the caller does not get. */
  #redactionFor({ tenant, entry }: Invocation, more?: readonly string[]): Redaction | undefined {
    const fields = this.#path.policy.hiddenFields(tenant, entry);
    return (fields ?? more) && new Redaction([...(fields ?? []), ...(more ?? [])]);
  }

  /** A server's error may quote its data. */
  #redacted(failure: Failure, call: Invocation): Failure {
    const redaction = this.#redactionFor(call);
    if (!redaction || !failure.error) return failure;
    const message = redaction.inValue(failure.message);
    return { ...failure, message, error: { ...failure.error, message, data: redaction.inValue(failure.error.data) } };
  }

  #recordOf(call: Invocation, outcome: AuditRecord['outcome'], failure: Failure | undefined): AuditRecord {
    const { auditValues, auditRedact } = this.#path.options;
    return call.record(outcome, failure, auditValues === true, this.#redactionFor(call, auditRedact));
  }

  /** A server's answer as the caller is to get it. */
  #forCaller(answer: JsonObject, call: Invocation, route: Route): MaybePromise<JsonObject> {
    const { router, limits } = this.#path;
    const { method, params } = call;
    if (method === CALL_TOOL && !call.replayOf) {
      const result = router.resources.withLinks(answer, route, call);
      return call.resultBytes > limits.maxResultBytes ? this.#sizeCap.apply(call, result) : result;
    }
    if (method === GET_PROMPT) return router.resources.withLinksInPrompt(answer, route, call);
    if (method === READ_RESOURCE && route.uri !== params.uri) {
      const asAsked = (part: unknown) =>
        isObject(part) && part.uri === route.uri ? { ...part, uri: params.uri } : part;
      return { ...answer, contents: (answer.contents as unknown[]).map(asAsked) };
    }
    const { completion } = answer;
    if (
      method !== COMPLETE ||
      route.entry.kind !== 'resourceTemplates' ||
      !isObject(completion) ||
      !Array.isArray(completion.values)
    )
      return answer;
    // A suggestion must not give away the name of a resource that is hidden.
    const { argument, context } = params as { argument?: JsonObject; context?: { arguments?: Record<string, string> } };
    const uriWith = (value: unknown) =>
      expandUriTemplate(route.entry.key, { ...context?.arguments, [`${argument?.name}`]: `${value}` });
    const values = completion.values.filter(
      (value) => !router.resources.hiddenBehind(route.view.catalog, uriWith(value), call.tenant),
    );
    return values.length === completion.values.length
      ? answer
      : { ...answer, completion: { ...completion, values, total: undefined } };
  }

  /** The call to make in place of one that failed. Both tools must be read-only, and it happens once. */
  async #failOver(call: Invocation): Promise<Invocation | undefined> {
    const { degradation, readOnly, replacement: name } = call.entry?.marks ?? {};
    const isFirstChoice = call.method === CALL_TOOL && call.replaces === undefined && !call.replayOf;
    if (degradation !== 'failover' || !readOnly || !isFirstChoice) return undefined;
    const replacement = new Invocation(CALL_TOOL, { ...call.params, name }, call.party, true);
    replacement.replaces = call.id;
    try {
      return (await this.#route(replacement)).entry.marks.readOnly ? replacement : undefined;
    } catch {
      return undefined;
    }
  }
}

/** Prompts and resources are made anew with each list, and have no version. */
function identityOf(entry: Entry): string {
  return (entry as Partial<ToolVersion>).id ?? `${entry.server} ${entry.name}`;
}

function changedMeanwhile({ listedName }: Entry): Error {
  return refusal('changed', `${quote(listedName)} changed while the call waited. List the tools again`, 'retry');
}

/** Applies a tool's degradation mode to a failure of its server. */
function degraded(failure: Failure, { entry, method, isRepeatable }: Invocation): Failure {
  const { degradation, replacement } = entry?.marks ?? {};
  if (failure.class !== 'connection' || method !== CALL_TOOL) return failure;
  if (degradation === 'stop') return { ...failure, action: 'stop' };
  // Another tool must not be proposed for a write that may have happened.
  const isSafe = isRepeatable || failure.outcome === 'not-sent';
  if (!isSafe || (degradation === undefined && replacement === undefined)) return failure;
  const message = replacement ? `${failure.message}. ${quote(replacement)} may do instead` : failure.message;
  return { ...failure, action: 'another-path', replacement, message };
}

// One call through the host, and what is noted of it on the way.

import { randomUUID } from 'node:crypto';
import { approximate, isObject, merge, messageOf, parseExact, stringifyExact } from '../../../extend.ts';
import type { JsonObject } from '../../../index.ts';
import type { PolicyRequest } from '../config/options.ts';
import { badArguments, type Failure } from '../failure.ts';
import { CALL_TOOL, COMPLETE, GET_PROMPT } from '../methods.ts';
import { META_CALL, type Party, tenantOf } from '../party.ts';
import type { AuditRecord } from '../records/audit.ts';
import { shownUri } from '../records/secrets.ts';
import { unqualified } from '../routing/links.ts';
import type { Route } from '../routing/route.ts';
import type { Charge } from '../rules/quotas.ts';
import type { Entry, ToolVersion } from '../servers/catalog.ts';
import type { MonitoredConnection } from '../servers/monitored.ts';
import { sha256 } from '../values.ts';
import type { Redaction } from './redaction.ts';

/** Who makes a call, and how they hear from it. */
export interface InvokeOptions extends Party {
  /** Joins the calls of one agent run in the audit. */
  runId?: string | undefined;
}

/** What came of a call. A result with `isError` comes with its failure. */
export type Invoked<Result = JsonObject> = {
  readonly callId: string;
  /** The tool that answered, if the call failed over. */
  readonly replacedBy?: string | undefined;
} & (
  | { readonly result: Result; readonly failure?: Failure }
  | { readonly result?: undefined; readonly failure: Failure }
);

/** A caller chooses its run id and the names that it asks for, and must not fill the audit with them. */
const LONGEST_NAME = 200;
const LONGEST_URI = 8192;

export class Invocation {
  readonly id = randomUUID();
  readonly method: string;
  readonly params: JsonObject;
  readonly party: InvokeOptions;
  readonly tenant: string;
  readonly runId: string | undefined;
  /** Its arguments or its URI, as an approver is shown them and the audit digests them. No other field can stand in. */
  readonly values: unknown;
  readonly valuesJson: string = 'null';
  /** Why it cannot be made at all. */
  readonly fault: Error | undefined;
  entry: Entry | undefined;
  /** The connection that it is sent on, or would be. */
  connection: MonitoredConnection | undefined;
  /** The version of which this is the operator's own call, which no tenant's rules apply to. */
  replayOf: ToolVersion | undefined;
  replaces: string | undefined;
  approved = false;
  /** The audit has a record of its start. */
  isStarted = false;
  attempts = 0;
  /** An earlier attempt or round may have run. */
  hasBegun = false;
  /** The server's result, before any cap. */
  resultJson = '';
  resultBytes = 0;
  artifact: string | undefined;
  /** What it has taken from rate limits and budgets. */
  charges: readonly Charge[] | undefined;
  #digest: string | undefined;
  #time: string | undefined;
  readonly #date = Date.now();
  readonly #startedAt = performance.now();

  /** Copies the params and the party, so that nothing done to them later changes the call, unless `isPrivate`. */
  constructor(method: string, params: JsonObject, party: InvokeOptions, isPrivate = false) {
    this.method = method;
    this.params = isPrivate ? params : {};
    this.party = isPrivate ? party : fixed(party);
    this.tenant = tenantOf(party);
    this.runId = party.runId?.slice(0, LONGEST_NAME);
    try {
      if (!isPrivate) this.params = { ...(parseExact(stringifyExact(params)) as JsonObject) };
      const { arguments: args, argument, uri } = this.params;
      this.values = (method === CALL_TOOL || method === GET_PROMPT ? args : method === COMPLETE ? argument : uri) ?? {};
      this.valuesJson = stringifyExact(this.values);
    } catch (error) {
      this.params = { name: params?.name };
      this.fault = badArguments(`The arguments are not JSON: ${messageOf(error)}`);
    }
  }

  get isRepeatable(): boolean {
    const marks = this.entry?.marks;
    return marks?.readOnly === true || marks?.idempotent === true;
  }

  /** Each hook gets a copy of its own, so none can change what another, or the server, sees. */
  forPolicy({ name, listedName, server, marks }: Entry): PolicyRequest {
    const { method, tenant, runId, id: callId, valuesJson: argumentsJson } = this;
    const params = JSON.parse(JSON.stringify(approximate(this.params)));
    return {
      method,
      name,
      listedName,
      server,
      marks: { ...marks },
      params,
      argumentsJson,
      caller: this.party.caller,
      tenant,
      runId,
      callId,
    };
  }

  /** The params under the server's own name for their subject, with the ids that join its log to the audit. */
  forServer({ entry: { ownName: name }, uri }: Route): JsonObject {
    const { method, params, tenant, runId } = this;
    const ids = { callId: this.id, runId, tenant, caller: this.party.caller?.id };
    const _meta = merge(isObject(params._meta) ? params._meta : undefined, { [META_CALL]: ids });
    const ref = params.ref as JsonObject;
    const own: JsonObject =
      method === COMPLETE
        ? { ...params, _meta, ref: ref.type === 'ref/prompt' ? { ...ref, name } : ref }
        : merge(params, uri === undefined ? { name, _meta } : { uri, _meta });
    // The host hands out no tasks, and the state that a caller brings is the gateway's own.
    if (own.task !== undefined) own.task = undefined;
    if (own.requestState !== undefined) own.requestState = undefined;
    return own;
  }

  measure(result: JsonObject): void {
    this.resultJson = stringifyExact(result);
    this.resultBytes = Buffer.byteLength(this.resultJson);
  }

  record(
    outcome: AuditRecord['outcome'],
    failure: Failure | undefined,
    withValues: boolean,
    redaction?: Redaction,
  ): AuditRecord {
    const { entry, resultJson, connection } = this;
    const { name: asked, uri } = this.params;
    // The digest of a short secret would give it away to whoever tries all its values.
    const valuesJson = redaction ? stringifyExact(redaction.inValue(parseExact(this.valuesJson))) : this.valuesJson;
    this.#digest ??= sha256(valuesJson);
    this.#time ??= isoTime(this.#date);
    const record: AuditRecord = {
      v: 2,
      time: this.#time,
      callId: this.id,
      runId: this.runId,
      caller: this.party.caller?.id,
      tenant: this.tenant,
      method: this.method,
      name: entry?.name ?? (typeof asked === 'string' ? asked.slice(0, LONGEST_NAME) : undefined),
      version: (entry as ToolVersion | undefined)?.version,
      server: entry?.server,
      serverVersion: connection?.version,
      revision: connection?.revision,
      risk: entry?.marks.risk,
      argumentsDigest: this.#digest,
      latencyMs: outcome === 'started' ? 0 : Math.round((performance.now() - this.#startedAt) * 1000) / 1000,
      attempts: this.attempts,
      outcome,
    };
    // The other fields are added only where they apply, since even an absent one takes time to write.
    if (this.isStarted) record.started = true;
    if (resultJson) {
      record.resultDigest = sha256(resultJson);
      record.resultBytes = this.resultBytes;
    }
    if (typeof uri === 'string' && uri === this.values) record.uri = recordedUri(uri);
    if (failure) Object.assign(record, { code: failure.code, action: failure.action });
    if (this.approved) record.approved = true;
    if (this.artifact) record.artifact = this.artifact;
    if (this.replaces) record.replaces = this.replaces;
    if (this.replayOf) record.replay = true;
    if (!withValues) return record;
    record.arguments = typeof this.values === 'string' ? recordedUri(this.values) : parseExact(valuesJson);
    const result = resultJson && !this.artifact ? (parseExact(resultJson) as JsonObject) : undefined;
    if (result) record.result = redaction ? redaction.inResult(result) : result;
    return record;
  }
}

/** A URI that the host rewrote holds the server's own in Base64, which nobody could read, and its keys with it. */
function recordedUri(uri: string): string {
  return shownUri(unqualified(uri)?.uri ?? uri).slice(0, LONGEST_URI);
}

let lastTime = { date: 0, text: '' };

/** Many calls begin in one millisecond, and formatting a date is slow. */
function isoTime(date: number): string {
  if (date !== lastTime.date) lastTime = { date, text: new Date(date).toISOString() };
  return lastTime.text;
}

/** An application may fill one options object, or one caller, for each of its users in turn. */
export function fixed<Options extends Party>(party: Options): Options {
  const { caller } = party;
  if (!caller || Object.isFrozen(caller)) return { ...party };
  return { ...party, caller: { ...caller, ...(caller.scopes && { scopes: [...caller.scopes] }) } };
}

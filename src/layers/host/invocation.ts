// One call through the host, and what is noted of it on the way.
import { randomUUID } from 'node:crypto';
import { messageOf } from '../../extend.ts';
import type { JsonObject } from '../../index.ts';
import type { AuditRecord } from './audit.ts';
import type { Entry, ToolVersion } from './entries.ts';
import { badArguments, type Failure } from './failure.ts';
import type { PolicyRequest } from './options.ts';
import { type Party, tenantOf } from './party.ts';
import { valuesOf } from './routes.ts';
import { sha256 } from './values.ts';

/** The key in a request's `_meta` under which a server finds `{ callId, runId, tenant }`. */
export const META_CALL = 'mcp-keel/call';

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

export class Invocation {
  readonly id = randomUUID();
  readonly method: string;
  readonly params: JsonObject;
  readonly party: InvokeOptions;
  readonly tenant: string;
  readonly runId: string | undefined;
  entry: Entry | undefined;
  /** The operator's own call of one version, which no tenant's rules apply to. */
  isReplay = false;
  replaces: string | undefined;
  approved = false;
  attempts = 0;
  /** An earlier attempt or round may have run, so whatever ends the call, "not sent" is no longer true of it. */
  mayHaveRun = false;
  /** The server's result, before any cap. */
  resultJson = '';
  resultBytes = 0;
  artifact: string | undefined;
  #argumentsJson = 'null';
  readonly #time = Date.now();
  readonly #startedAt = performance.now();

  constructor(method: string, params: JsonObject, party: InvokeOptions) {
    this.method = method;
    this.params = params;
    this.party = party;
    this.tenant = tenantOf(party);
    this.runId = party.runId?.slice(0, LONGEST_NAME);
  }

  /** Notes what is asked for, as it is now, and gives it. Throws if it is not JSON. */
  noteValues(): unknown {
    const values = valuesOf(this.method, this.params);
    try {
      this.#argumentsJson = JSON.stringify(values) ?? 'null';
    } catch (error) {
      throw badArguments(`The arguments are not JSON: ${messageOf(error)}`);
    }
    return values;
  }

  get isRepeatable(): boolean {
    const marks = this.entry?.marks;
    return marks?.readOnly === true || marks?.idempotent === true;
  }

  forPolicy({ name, backend, marks }: Entry): PolicyRequest {
    const { method, params, tenant, runId } = this;
    return {
      method,
      name,
      server: backend.name,
      marks,
      params,
      caller: this.party.caller,
      tenant,
      runId,
      callId: this.id,
    };
  }

  measure(result: JsonObject): void {
    this.resultJson = JSON.stringify(result);
    this.resultBytes = Buffer.byteLength(this.resultJson);
  }

  record(failure: Failure | undefined, withValues: boolean): AuditRecord {
    const { entry, resultJson } = this;
    const asked = this.params.name;
    const backend = entry?.backend;
    return {
      v: 1,
      time: new Date(this.#time).toISOString(),
      callId: this.id,
      runId: this.runId,
      caller: this.party.caller?.id,
      tenant: this.tenant,
      method: this.method,
      name: entry?.name ?? (typeof asked === 'string' ? asked.slice(0, LONGEST_NAME) : undefined),
      version: (entry as ToolVersion | undefined)?.version,
      server: backend?.name,
      serverVersion: backend?.version,
      revision: backend?.revision,
      risk: entry?.marks.risk,
      argumentsDigest: sha256(this.#argumentsJson),
      resultDigest: resultJson ? sha256(resultJson) : undefined,
      resultBytes: resultJson ? this.resultBytes : undefined,
      latencyMs: Math.round((performance.now() - this.#startedAt) * 1000) / 1000,
      attempts: this.attempts,
      outcome: failure?.class ?? 'ok',
      code: failure?.code,
      action: failure?.action,
      approved: this.approved || undefined,
      artifact: this.artifact,
      replaces: this.replaces,
      replay: this.isReplay || undefined,
      arguments: withValues ? JSON.parse(this.#argumentsJson) : undefined,
      result: withValues && resultJson && !this.artifact ? JSON.parse(resultJson) : undefined,
    };
  }
}

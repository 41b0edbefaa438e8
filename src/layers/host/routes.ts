// From a request to what serves it, for one tenant.

import { describeIssues, isObject, merge, messageOf, quote } from '../../extend.ts';
import { ErrorCode, type JsonObject, validator } from '../../index.ts';
import type { Backend } from './backend.ts';
import type { Directory } from './directory.ts';
import type { Entry, ToolVersion } from './entries.ts';
import { badArguments, failing, refusal, unknownName } from './failure.ts';
import type { Policy } from './policy.ts';
import { pinsOf, type Registry, type Slot } from './registry.ts';

export const CALL_TOOL = 'tools/call';
export const READ_RESOURCE = 'resources/read';
export const GET_PROMPT = 'prompts/get';
export const COMPLETE = 'completion/complete';
export const SUBSCRIBE = 'resources/subscribe';

/** What routing fills in as it learns it, so that the audit has it for a refused call too. */
export interface Routing {
  readonly tenant: string;
  entry: Entry | undefined;
}

export class Routes {
  readonly #registry: Registry;
  readonly #directory: Directory;
  readonly #policy: Policy;

  constructor(registry: Registry, directory: Directory, policy: Policy) {
    this.#registry = registry;
    this.#directory = directory;
    this.#policy = policy;
  }

  /** Throws unless there is something of that name which the tenant may use. */
  find(method: string, params: JsonObject, routing: Routing): Entry {
    if (method === CALL_TOOL) return this.#tool(params.name, routing);
    const { type, name, uri } = method === COMPLETE ? (isObject(params.ref) ? params.ref : {}) : params;
    const directory = this.#directory;
    if (method === GET_PROMPT || (method === COMPLETE && type === 'ref/prompt')) {
      const error = { code: ErrorCode.InvalidParams, message: `Unknown prompt ${quote(name)}` };
      return this.#firstAllowed(typeof name === 'string' ? directory.prompts(name) : [], routing, error);
    }
    if (typeof uri !== 'string')
      throw unknownName(undefined, { code: ErrorCode.InvalidParams, message: 'A uri must be a string' });
    const entries = method === COMPLETE ? directory.templates(uri) : directory.resources(uri, routing.tenant);
    return this.#firstAllowed(entries, routing, notFound(uri));
  }

  /** The tools that a tenant sees. One that can fail over stays in view while its server is down. */
  tools(tenant: string): JsonObject[] {
    const names = [...this.#registry.slots.keys()].sort();
    return names.flatMap((name) => {
      const tool = this.#visible(this.#registry.require(name), tenant);
      if (!tool) return [];
      return tool.backend.state === 'up' || tool.marks.degradation === 'failover' ? [tool.listed] : [];
    });
  }

  /** The definition that a tenant has been shown under a name. */
  listed(name: string, tenant: string): JsonObject | undefined {
    const slot = this.#registry.slots.get(name);
    return slot && this.#visible(slot, tenant)?.listed;
  }

  /** The server that a tenant reads a resource from, if it may. */
  sourceOf(uri: string, tenant: string): Backend | undefined {
    try {
      return this.find(READ_RESOURCE, { uri }, { tenant, entry: undefined }).backend;
    } catch {
      return undefined;
    }
  }

  /** Whether a tool's server still offers the very definition that a call was checked against. */
  isCurrent({ name, backend, id }: ToolVersion): boolean {
    return this.#registry.slots.get(name)?.offered.get(backend)?.id === id;
  }

  #visible(slot: Slot, tenant: string): ToolVersion | undefined {
    const tool = this.#registry.released(slot, tenant);
    return tool && !slot.withdrawn.has(tenant) && !this.#policy.ruleAgainst(tenant, tool) ? tool : undefined;
  }

  #tool(name: unknown, routing: Routing): ToolVersion {
    const { tenant } = routing;
    const slot = typeof name === 'string' ? this.#registry.slots.get(name) : undefined;
    const tool = slot && this.#registry.released(slot, tenant);
    const known = tool ?? slot?.offered.values().next().value;
    routing.entry = known;
    const rule = known && this.#policy.ruleAgainst(tenant, known);
    // A tool that was never released is not known to any caller.
    if (!slot || !known || rule || (!tool && pinsOf(slot).length === 0)) {
      const error = { code: ErrorCode.InvalidParams, message: `Unknown tool ${quote(name)}` };
      throw unknownName(rule ?? (known && 'candidate'), error);
    }
    const reason = slot.withdrawn.get(tenant);
    if (reason !== undefined) throw refusal('withdrawn', `${quote(name)} is withdrawn: ${reason}`, 'another-path');
    if (tool) return tool;
    throw refusal('candidate', `${quote(name)} is held back: its released version is not on offer`, 'another-path');
  }

  #firstAllowed(entries: readonly Entry[], routing: Routing, error: { code: number; message: string }): Entry {
    const { tenant } = routing;
    const ruleAgainst = (entry: Entry) =>
      entry.isLink && this.#registry.slots.get(entry.name)?.withdrawn.has(tenant)
        ? 'withdrawn'
        : this.#policy.ruleAgainst(tenant, entry);
    // Where several templates of a server match, only that server knows which one serves, so all must be allowed.
    const hidden = entries.filter(ruleAgainst);
    const allowed = entries.find(({ backend }) => hidden.every((other) => other.backend !== backend));
    routing.entry = allowed ?? hidden[0];
    if (allowed) return allowed;
    throw unknownName(hidden[0] && ruleAgainst(hidden[0]), error);
  }
}

export function notFound(uri: string): { code: number; message: string; data: unknown } {
  return { code: ErrorCode.ResourceNotFound, message: `Resource not found: ${quote(uri)}`, data: { uri } };
}

/** Throws unless the arguments fit the definition that was released. */
export function checkArguments(tool: ToolVersion, values: unknown): void {
  try {
    tool.check ??= validator.compile(tool.definition.inputSchema, { untrusted: true });
  } catch (cause) {
    const message = `The inputSchema of ${quote(tool.name)} cannot be checked: ${messageOf(cause)}`;
    throw failing({ class: 'protocol', action: 'another-path', code: 'schema', message, outcome: 'not-sent', cause });
  }
  const issues = isObject(values) ? tool.check(values) : [{ message: 'they must be an object' }];
  if (issues) throw badArguments(`Invalid arguments for the tool ${quote(tool.name)}: ${describeIssues(issues)}`);
}

/** What a request asks for, as an approver is shown it and the audit digests it. Other fields cannot stand in for it. */
export function valuesOf(method: string, params: JsonObject): unknown {
  if (method === CALL_TOOL || method === GET_PROMPT) return params.arguments ?? {};
  return (method === COMPLETE ? params.argument : params.uri) ?? {};
}

/** A request's params under the server's own name for its subject. */
export function ownParams(method: string, params: JsonObject, { definition: { name } }: Entry): JsonObject {
  if (method === READ_RESOURCE) return merge(params, {});
  if (method !== COMPLETE) return merge(params, { name });
  const ref = params.ref as JsonObject;
  return { ...params, ref: ref.type === 'ref/prompt' ? { ...ref, name } : ref };
}

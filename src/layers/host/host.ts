import { quote } from '../../extend.ts';
import type {
  CallToolParams,
  CallToolResult,
  CompleteParams,
  CompleteResult,
  GetPromptParams,
  GetPromptResult,
  Implementation,
  Infer,
  JsonObject,
  MaybePromise,
  Prompt,
  ReadResourceParams,
  ReadResourceResult,
  Resource,
  ResourceTemplate,
  Schema,
  ServerCall,
  Settings,
  Tool,
  ToolDefinition,
  ToolReturn,
} from '../../index.ts';
import { type Comparison, compare, type Sample } from './calls/compare.ts';
import { fixed, Invocation, type Invoked, type InvokeOptions } from './calls/invocation.ts';
import type { HostOptions } from './config/options.ts';
import type { ToolMarks } from './marks.ts';
import { CALL_TOOL, COMPLETE, FIELD_NAMES, GET_PROMPT, READ_RESOURCE } from './methods.ts';
import { Parts } from './parts.ts';
import { ALL_TENANTS, DEFAULT_TENANT } from './party.ts';
import type { HostChange } from './records/events.ts';
import { type Drift, findDrift } from './rules/drift.ts';
import type { Lock } from './rules/lock.ts';
import type { State } from './servers/monitored.ts';

/** How one server is doing. All but the counts are of its first connection. */
export interface ServerStatus {
  readonly name: string;
  readonly state: State;
  /** Why it is down. */
  readonly problem: string | undefined;
  readonly version: string | undefined;
  readonly revision: string | undefined;
  readonly connections: number;
  readonly inFlight: number;
  readonly waiting: number;
}

/** What one caller may use. */
export interface Listing {
  readonly tools: readonly Tool[];
  readonly prompts: readonly Prompt[];
  readonly resources: readonly Resource[];
  readonly resourceTemplates: readonly ResourceTemplate[];
}

/** The marks of a tool of your own, and who may see and call it, as on a `Server`. */
export type LocalSettings = ToolMarks & Pick<Settings, 'scopes' | 'visible'>;

/** Why the operator does something. It goes into the audit. */
interface Reasoned {
  reason?: string;
}

/**
 * Many servers behind one governed registry.
 *
 * @example
 * await using host = await new Host(await readConfig('mcp.json')).start();
 * const { result, failure } = await host.callTool({ name: 'sales_query', arguments: {} }, { caller });
 */
export class Host {
  /** @internal For the gateway. */ readonly parts: Parts;

  /** Throws a `ConfigError` for a mistake in the options. Nothing runs before {@link start}. */
  constructor(options: HostOptions = {}) {
    this.parts = new Parts(options);
  }

  get info(): Implementation {
    return this.parts.info;
  }

  /**
   * Reads the lock, opens the audit, and starts all servers side by side. One that is slow or dead joins when it can.
   * If the lock or the audit is unusable, two tools have one name, or a mark has no tool, it throws and leaves nothing running.
   */
  async start(): Promise<this> {
    await this.parts.start();
    return this;
  }

  /**
   * Takes other servers, tenants, marks and quotas while it runs. Only a server whose connection would be opened
   * differently is restarted, and its calls in flight finish first. Throws a `ConfigError`, and changes nothing, for a
   * mistake. `lock`, `audit`, `limits`, `artifacts`, `info`, `onEvent` and `onError` stay as they were at the start.
   */
  update(options: HostOptions): void {
    this.parts.update(options);
  }

  /** Lets calls in flight finish, stops the servers, and writes the rest of the audit. Throws if that cannot be. */
  close(): Promise<void> {
    return this.parts.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Adds a function of your own as `local_<name>`. It needs no pin. Resolves, once it is in view, to its removal. */
  tool<const Input extends Schema = { type: 'object' }, const Output extends Schema | undefined = undefined>(
    definition: ToolDefinition<Input, Output>,
    handler: (args: Infer<Input>, call: ServerCall) => MaybePromise<ToolReturn<NoInfer<Output>>>,
    { scopes, visible, ...marks }: LocalSettings = {},
  ): Promise<() => Promise<void>> {
    return this.parts.addLocal(definition.name, marks, (server) =>
      server.tool(definition, handler, { scopes, visible }),
    );
  }

  /** Each server's state. */
  status(): ServerStatus[] {
    return [...this.parts.backends.values()].map((backend) => {
      const { state, problem, version, revision } = backend.first;
      const { used, waiting } = this.parts.invoker.sender.slotsOf(backend);
      const connections = backend.pool.all().filter((each) => each.state !== 'closed').length;
      return {
        name: backend.name,
        state,
        problem,
        version,
        revision,
        connections,
        inFlight: used,
        waiting: waiting.size,
      };
    });
  }

  /** Calls back on each change, until the returned function is called. */
  onChange(listener: (change: HostChange) => void): () => void {
    this.parts.events.listeners.add(listener);
    return () => this.parts.events.listeners.delete(listener);
  }

  /** What one caller may use, as its own connections list it. It opens them, and waits for those that are starting. */
  async list(options: InvokeOptions = {}): Promise<Listing> {
    const party = fixed(options);
    const lists = FIELD_NAMES.map(async (field) => [field, await this.parts.lists.forParty(field, party)]);
    return Object.fromEntries(await Promise.all(lists));
  }

  /** What a tenant may use of what the servers' first connections list. The lists are shared: copy what you mean to change. */
  listTools(tenant = DEFAULT_TENANT): readonly Tool[] {
    return this.parts.lists.forTenant('tools', tenant) as Tool[];
  }

  listPrompts(tenant = DEFAULT_TENANT): readonly Prompt[] {
    return this.parts.lists.forTenant('prompts', tenant) as Prompt[];
  }

  listResources(tenant = DEFAULT_TENANT): readonly Resource[] {
    return this.parts.lists.forTenant('resources', tenant) as Resource[];
  }

  listResourceTemplates(tenant = DEFAULT_TENANT): readonly ResourceTemplate[] {
    return this.parts.lists.forTenant('resourceTemplates', tenant) as ResourceTemplate[];
  }

  /** A failure of any kind is part of what it resolves to, not an exception. So it is for the next three. */
  callTool(params: CallToolParams, options?: InvokeOptions): Promise<Invoked<CallToolResult>> {
    return this.#invoke(CALL_TOOL, params, options);
  }

  readResource(params: ReadResourceParams, options?: InvokeOptions): Promise<Invoked<ReadResourceResult>> {
    return this.#invoke(READ_RESOURCE, params, options);
  }

  getPrompt(params: GetPromptParams, options?: InvokeOptions): Promise<Invoked<GetPromptResult>> {
    return this.#invoke(GET_PROMPT, params, options);
  }

  complete(params: CompleteParams, options?: InvokeOptions): Promise<Invoked<CompleteResult>> {
    return this.#invoke(COMPLETE, params, options);
  }

  /** The candidates that are held back, and all else in which the servers and the lock disagree. */
  drift(): Drift[] {
    return findDrift(this.parts.registry).map(({ drift }) => drift);
  }

  /**
   * Accepts all drift but second implementations, or only that of one name. Gives what it accepted.
   * Like the four methods after `compare`, it has written the lock file and the audit when it returns.
   */
  accept(name?: string, { reason }: Reasoned = {}): Drift[] {
    return this.parts.ledger.accept(name, reason);
  }

  /** Replays samples against the candidate `name@version` and the released version. For read-only tools alone. */
  async compare(id: string, samples: readonly Sample[], options: InvokeOptions = {}): Promise<Comparison[]> {
    const { registry, invoker } = this.parts;
    const candidate = registry.find(id);
    const released = registry.offered().find((tool) => tool.name === candidate.name && registry.isReleased(tool));
    return compare(invoker, released, candidate, samples, options);
  }

  /** Releases `name@version` to everyone, or to some tenants. Calls in flight finish as they began. */
  release(id: string, { tenants, reason }: Reasoned & { tenants?: readonly string[] } = {}): void {
    for (const tenant of tenants ?? []) this.#requireTenant(tenant);
    this.parts.ledger.release(id, tenants, reason);
  }

  /** Undoes a tool's last release. */
  rollback(name: string, { reason }: Reasoned = {}): void {
    this.parts.ledger.rollback(name, reason);
  }

  /** Takes a tool away from one tenant, or with `*` from all. Their calls are then refused with the reason. */
  withdraw(name: string, tenant: string, reason: string): void {
    if (tenant !== ALL_TENANTS) this.#requireTenant(tenant);
    if (typeof reason !== 'string' || !reason) throw new TypeError('A withdrawal needs a reason');
    this.parts.ledger.withdraw(name, tenant, reason);
  }

  /** Undoes {@link withdraw}. */
  restore(name: string, tenant: string, { reason }: Reasoned = {}): void {
    this.parts.ledger.restore(name, tenant, reason);
  }

  /** The pins, releases and withdrawals as they stand. */
  lock(): Lock {
    return this.parts.registry.toLock();
  }

  #invoke<Result>(method: string, params: JsonObject, options: InvokeOptions = {}): Promise<Invoked<Result>> {
    return this.parts.invoker.run(new Invocation(method, params, options)) as Promise<Invoked<Result>>;
  }

  #requireTenant(tenant: string): void {
    if (!this.parts.policy.knows(tenant)) throw new TypeError(`There is no tenant ${quote(tenant)}`);
  }
}

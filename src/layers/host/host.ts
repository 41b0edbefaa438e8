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
  ListName,
  MaybePromise,
  Prompt,
  ReadResourceParams,
  ReadResourceResult,
  Resource,
  ResourceTemplate,
  Schema,
  ServerCall,
  Tool,
  ToolDefinition,
  ToolReturn,
} from '../../index.ts';
import { type Comparison, compare, type Sample } from './compare.ts';
import { Invocation, type Invoked, type InvokeOptions } from './invocation.ts';
import { emptyLock, type Lock } from './lock.ts';
import { DEFAULT_TENANT, type HostOptions, type Marks } from './options.ts';
import { Pool, type ServerStatus } from './pool.ts';
import type { Drift } from './registry.ts';
import { CALL_TOOL, COMPLETE, GET_PROMPT, READ_RESOURCE } from './routes.ts';

/** A list has changed for some tenant, or a watched resource has on that server. */
export type HostChange =
  { readonly list: ListName; readonly uri?: undefined } | { readonly uri: string; readonly server: string };

/**
 * Many servers behind one governed registry.
 *
 * @example
 * await using host = await new Host(await readConfig('mcp.json')).start();
 * const { result, failure } = await host.callTool({ name: 'sales_query', arguments: {} }, { caller });
 */
export class Host {
  /** @internal For the gateway. */ readonly pool: Pool;

  /** Throws a `ConfigError` for a mistake in the options. Nothing runs before {@link start}. */
  constructor(options: HostOptions = {}) {
    this.pool = new Pool(options);
  }

  get info(): Implementation {
    return this.pool.info;
  }

  /**
   * Reads the lock, opens the audit, and starts all servers side by side. One that is slow or dead joins when it can.
   * If the lock or the audit is unusable, or two tools have one name, it throws and leaves nothing running.
   */
  async start(): Promise<this> {
    await this.pool.start();
    return this;
  }

  /** Lets calls in flight finish, stops the servers, and writes the rest of the audit. Throws if that cannot be. */
  close(): Promise<void> {
    return this.pool.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Adds a function of your own as `local_<name>`. It needs no pin. Resolves, once it is in view, to its removal. */
  tool<const Input extends Schema = { type: 'object' }, const Output extends Schema | undefined = undefined>(
    definition: ToolDefinition<Input, Output>,
    handler: (args: Infer<Input>, call: ServerCall) => MaybePromise<ToolReturn<NoInfer<Output>>>,
    marks: Marks = {},
  ): Promise<() => Promise<void>> {
    return this.pool.addLocal(definition.name, marks, (server) => server.tool(definition, handler));
  }

  /** Each server's state. */
  status(): ServerStatus[] {
    return this.pool.status();
  }

  /** Calls back on each change, until the returned function is called. */
  onChange(listener: (change: HostChange) => void): () => void {
    this.pool.listeners.add(listener);
    return () => this.pool.listeners.delete(listener);
  }

  /** What a tenant may use right now. The lists are shared: copy what you mean to change. */
  listTools(tenant = DEFAULT_TENANT): readonly Tool[] {
    return this.pool.list('tools', tenant) as Tool[];
  }

  listPrompts(tenant = DEFAULT_TENANT): readonly Prompt[] {
    return this.pool.list('prompts', tenant) as Prompt[];
  }

  listResources(tenant = DEFAULT_TENANT): readonly Resource[] {
    return this.pool.list('resources', tenant) as Resource[];
  }

  listResourceTemplates(tenant = DEFAULT_TENANT): readonly ResourceTemplate[] {
    return this.pool.list('resourceTemplates', tenant) as ResourceTemplate[];
  }

  /** A failure of any kind is part of what it resolves to, not an exception. So it is for the next three. */
  callTool(params: CallToolParams, options?: InvokeOptions): Promise<Invoked<CallToolResult>> {
    return this.invoke(CALL_TOOL, params, options);
  }

  readResource(params: ReadResourceParams, options?: InvokeOptions): Promise<Invoked<ReadResourceResult>> {
    return this.invoke(READ_RESOURCE, params, options);
  }

  getPrompt(params: GetPromptParams, options?: InvokeOptions): Promise<Invoked<GetPromptResult>> {
    return this.invoke(GET_PROMPT, params, options);
  }

  complete(params: CompleteParams, options?: InvokeOptions): Promise<Invoked<CompleteResult>> {
    return this.invoke(COMPLETE, params, options);
  }

  /** @internal */
  invoke<Result>(method: string, params: JsonObject, options: InvokeOptions = {}): Promise<Invoked<Result>> {
    return this.pool.invoker.run(new Invocation(method, params, options)) as Promise<Invoked<Result>>;
  }

  /** The candidates that are held back, and all else in which the servers and the lock disagree. */
  drift(): Drift[] {
    return this.pool.registry.drift();
  }

  /** Accepts all drift but second implementations, or only that of one tool. Gives what it accepted. */
  accept(name?: string): Drift[] {
    const { registry } = this.pool;
    if (name !== undefined) registry.require(name);
    const accepted = this.drift().filter((each) => each.kind !== 'alternative' && (name ?? each.name) === each.name);
    for (const drift of accepted) registry.accept(drift);
    this.pool.announce('tools');
    return accepted;
  }

  /** Replays samples against the candidate `name@version` and the released version. For read-only tools alone. */
  async compare(id: string, samples: readonly Sample[], options: InvokeOptions = {}): Promise<Comparison[]> {
    const { registry, invoker } = this.pool;
    const candidate = registry.find(id);
    return compare(invoker, registry.released(registry.require(candidate.name)), candidate, samples, options);
  }

  /** Releases `name@version` to everyone, or to some tenants. Calls in flight finish as they began. */
  release(id: string, { tenants }: { tenants?: readonly string[] } = {}): void {
    for (const tenant of tenants ?? []) this.#requireTenant(tenant);
    this.pool.registry.release(id, tenants);
    this.pool.announce('tools');
  }

  /** Undoes a tool's last release. */
  rollback(name: string): void {
    this.pool.registry.rollback(name);
    this.pool.announce('tools');
  }

  /** Takes a tool away from one tenant, whose calls are then refused with the reason. */
  withdraw(name: string, tenant: string, reason: string): void {
    this.#requireTenant(tenant);
    if (!reason) throw new TypeError('A withdrawal needs a reason');
    this.pool.registry.require(name).withdrawn.set(tenant, reason);
    this.pool.announce('tools');
  }

  /** Undoes {@link withdraw}. */
  restore(name: string, tenant: string): void {
    this.pool.registry.require(name).withdrawn.delete(tenant);
    this.pool.announce('tools');
  }

  /** The releases and withdrawals as they stand. Only `writeLock` makes them outlast the process. */
  lock(): Lock {
    return JSON.parse(JSON.stringify({ ...emptyLock(), ...this.pool.registry.toLock() }));
  }

  #requireTenant(tenant: string): void {
    if (!this.pool.policy.knows(tenant)) throw new TypeError(`There is no tenant ${quote(tenant)}`);
  }
}

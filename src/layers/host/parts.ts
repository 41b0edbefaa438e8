// Wires a host's parts together, starts and stops them, and passes on their news.
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, quote, within, withLimits } from '../../extend.ts';
import { type Implementation, type ListName, type Registration, Server } from '../../index.ts';
import { Invoker } from './calls/invoker.ts';
import { configError, describeMistake, refuse } from './config/mistakes.ts';
import { optionMistakes } from './config/option-checks.ts';
import {
  DEFAULT_INFO,
  DEFAULT_LIMITS,
  type HostLimits,
  type HostOptions,
  LOCAL,
  type ServerSettings,
} from './config/options.ts';
import type { ToolMarks } from './marks.ts';
import { LISTS } from './methods.ts';
import { serverNames } from './names.ts';
import { DEFAULT_TENANT } from './party.ts';
import { AuditLog, fileSink } from './records/audit.ts';
import { Events } from './records/events.ts';
import { Directory } from './routing/directory.ts';
import { Lists } from './routing/lists.ts';
import { Router } from './routing/router.ts';
import { describeDrift, driftOfEntry, driftOfTool } from './rules/drift.ts';
import { Ledger } from './rules/ledger.ts';
import { pinnableIn } from './rules/pins.ts';
import { Policy } from './rules/policy.ts';
import { Quotas } from './rules/quotas.ts';
import { Registry } from './rules/registry.ts';
import { type Version, versionsOf } from './rules/releases.ts';
import { unmatchedMarks, unmatchedNames } from './rules/unmatched.ts';
import { Backend, type BackendOwner } from './servers/backend.ts';
import type { MonitoredConnection } from './servers/monitored.ts';
import { hasPlaceholders } from './servers/placeholders.ts';

const LAST_RECORDS_WAIT = 5000;
const RETIREMENT_POLL_MS = 50;
const REPORTED_DIFFERENCES = 5;

export class Parts implements BackendOwner {
  options: HostOptions;
  readonly info: Implementation;
  readonly limits: HostLimits;
  readonly events: Events;
  readonly backends = new Map<string, Backend>();
  readonly registry = new Registry(this.backends);
  readonly ledger = new Ledger(this);
  policy: Policy;
  readonly quotas: Quotas;
  readonly directory: Directory;
  readonly router: Router;
  readonly lists: Lists;
  readonly invoker: Invoker;
  audit: AuditLog | undefined;
  onClient: BackendOwner['onClient'];
  /** Called when the options or the lock have been replaced. */
  readonly updateListeners = new Set<() => void>();
  /** Servers that an update has taken out or replaced, until they have stopped. */
  readonly #retiring = new Set<Backend>();
  readonly #localMarks: Record<string, ToolMarks> = Object.create(null);
  #phase: 'new' | 'starting' | 'started' = 'new';
  /** Mistakes that are known at the start stop it. Those that come up later are events. */
  #isReportingMistakes = false;
  #closing: Promise<void> | undefined;

  constructor(options: HostOptions) {
    refuse(optionMistakes(options));
    this.options = options;
    this.info = options.info ?? DEFAULT_INFO;
    this.limits = withLimits(DEFAULT_LIMITS, options.limits);
    this.events = new Events(options);
    this.policy = new Policy(options);
    this.quotas = new Quotas(this.events);
    this.directory = new Directory(this.backends, this.events);
    this.router = new Router(this);
    this.lists = new Lists(this, this.router.resources);
    this.invoker = new Invoker(this);
    for (const [name, settings] of Object.entries(options.servers ?? {})) this.#add(name, settings);
  }

  async start(): Promise<void> {
    await this.open();
    await within(this.limits.startWait, this.survey([...this.backends.values()]));
    const mistakes = this.mistakes();
    if (mistakes.length === 0) {
      this.#isReportingMistakes = true;
      return;
    }
    await this.close();
    throw configError(mistakes);
  }

  /** Reads the lock and what was spent, and opens the audit. It starts no server. */
  async open(): Promise<void> {
    if (this.#phase !== 'new' || this.#closing) throw new TypeError('A host starts once');
    this.#phase = 'starting';
    const { lock, audit } = this.options;
    if (lock !== undefined) await this.ledger.open(lock);
    this.quotas.configure(this.options);
    if (audit !== undefined) {
      try {
        this.audit = new AuditLog(
          typeof audit === 'string' ? fileSink(audit) : audit,
          this.limits.maxAuditBacklog,
          this.events,
        );
      } catch (cause) {
        throw configError([`The audit cannot be written: ${messageOf(cause)}`], cause);
      }
    }
    this.#phase = 'started';
  }

  /** Starts some servers. Resolves when each is up or down. */
  survey(backends: readonly Backend[]): Promise<unknown> {
    const pins = this.registry.pinnedVersions().map(({ pin }) => pin);
    const pinnedOn = (server: string) =>
      pins.filter((pin) => pin.server === server).map(({ definition }) => definition.name);
    return Promise.all(backends.map((backend) => backend.refresh(pinnedOn(backend.name))));
  }

  /** Where the options and what the servers list do not fit together. Each is a sentence. */
  mistakes(): string[] {
    const unmatched = unmatchedNames(this.options, (name) => this.#surveyed(name, this.options));
    return [...this.directory.mistakes(), ...unmatched.map(describeMistake)];
  }

  /** `refuseMistakes` throws for mistakes in the options, if there are any. */
  update(options: HostOptions, refuseMistakes = refuse): void {
    if (this.#phase !== 'started' || this.#closing) throw new TypeError('Only a running host can be updated');
    refuseMistakes(optionMistakes(options));
    const { local } = this.registry;
    if (local && options.servers?.[LOCAL]) throw configError([`The host's own tools have the name ${quote(LOCAL)}`]);
    const surveyed = (name: string) => this.#surveyed(name, options);
    // A name that has lost its tool since the start must not hold up other changes, such as the end of a key.
    const known = new Set(unmatchedNames(this.options, surveyed).map(({ message }) => message));
    const unmatched = unmatchedNames(options, surveyed).filter(({ message }) => !known.has(message));
    refuseMistakes([...unmatchedMarks(options, surveyed), ...unmatched]);
    this.quotas.configure(options);

    this.options = options;
    this.policy = new Policy(options);
    const before = new Map(this.backends);
    this.backends.clear();
    const added: Backend[] = [];
    for (const [name, settings] of Object.entries(options.servers ?? {})) {
      const kept = before.get(name);
      if (kept?.canKeepRunning(settings)) {
        this.backends.set(name, kept);
        kept.remark(settings, this.#familyOf(name, settings));
      } else added.push(this.#add(name, settings));
    }
    if (local) this.backends.set(LOCAL, local);
    for (const backend of before.values()) if (this.backends.get(backend.name) !== backend) this.#retire(backend);
    this.invoker.sender.resize();
    this.survey(added);
    this.#updated();
  }

  /** Reads a lock file while the host runs. Throws a `ConfigError`, and changes nothing, if it cannot be used. */
  async reopenLock(file: string): Promise<void> {
    await this.ledger.open(file);
    for (const backend of this.backends.values()) backend.remark();
    this.#updated();
  }

  close(): Promise<void> {
    this.#closing ??= (async () => {
      await within(this.limits.shutdownGrace, this.invoker.idle());
      this.invoker.interrupt();
      await Promise.all([...this.backends.values(), ...this.#retiring].map(({ pool }) => pool.close()));
      this.lists.forget();
      // The calls that were just broken off leave their records too.
      await within(LAST_RECORDS_WAIT, this.invoker.idle());
      this.quotas.close();
      await this.audit?.close();
    })();
    return this.#closing;
  }

  /** The host's own tools are one more server, so that their calls take the same path. */
  addLocal(name: string, marks: ToolMarks, add: (server: Server) => Registration): Promise<() => Promise<void>> {
    const { registry, events } = this;
    const onError = (error: unknown) => events.failed('A local tool', error);
    const target =
      registry.local?.settings.target ??
      new Server({ name: LOCAL, version: this.info.version }, { onError, capabilities: { tools: {} } });
    refuse(optionMistakes({ servers: { ...this.options.servers, [LOCAL]: { target, tools: { [name]: marks } } } }));
    if (!registry.local && this.backends.has(LOCAL))
      throw new TypeError(`A server has the name ${quote(LOCAL)} already`);
    const fullName = `${LOCAL}_${name}`;
    if (name in this.#localMarks || this.directory.tools.has(marks.name ?? fullName))
      throw new TypeError(`${quote(fullName)} is a tool already`);
    const registration = add(target as Server);
    // A tool with a `visible` rule may be hidden from the first connection.
    const own = { ...marks, optional: true };
    this.#localMarks[name] = own;
    registry.local ??= this.#add(LOCAL, { target, tools: this.#localMarks });
    const { local } = registry;
    const refresh = async () => (this.#phase === 'started' && !this.#closing ? local.refresh() : undefined);
    return refresh().then(() => () => {
      registration.remove();
      if (this.#localMarks[name] === own) delete this.#localMarks[name];
      return refresh();
    });
  }

  pinsOf(name: string): readonly Version[] {
    return versionsOf(this.registry.tools.get(name));
  }

  changed(backend: Backend, connection: MonitoredConnection, lists: readonly ListName[], isNews: boolean): void {
    const { events } = this;
    if (this.#retiring.has(backend)) return;
    const isFirst = connection === backend.first;
    if (isFirst) this.lists.forget();
    if (connection.state === 'up') {
      if (isFirst) this.directory.update(backend);
      if (isFirst && this.#isReportingMistakes)
        for (const mistake of this.mistakes()) events.tellOnce('fault', mistake, backend.name);
      this.#reportCandidates(backend, connection);
    }
    // Callers who found the server down have no connection of their own to hear from.
    const concerns = isFirst && lists.length === LISTS.length ? undefined : connection.principal.includes;
    if (isNews) for (const list of lists) events.announce({ list, ...(concerns && { concerns }) });
  }

  released(): void {
    this.lists.forget();
    for (const list of this.registry.pins ? LISTS : (['tools'] as const)) this.events.announce({ list });
  }

  #updated(): void {
    this.directory.rebuild();
    this.lists.forget();
    for (const backend of this.backends.values()) this.#reportCandidates(backend, backend.first);
    for (const mistake of this.mistakes()) this.events.tellOnce('fault', mistake, undefined);
    for (const list of LISTS) this.events.announce({ list });
    for (const listener of this.updateListeners) listener();
  }

  /** Stops a server once its calls in flight have finished. */
  async #retire(backend: Backend): Promise<void> {
    const { sender } = this.invoker;
    this.#retiring.add(backend);
    const isInUse = () => sender.slotsOf(backend).used > 0 || backend.pool.all().some((each) => each.isInUse);
    while (isInUse() && !this.#closing) await sleep(RETIREMENT_POLL_MS);
    if (this.#closing) return;
    await backend.pool.close();
    sender.forget(backend);
    this.#retiring.delete(backend);
  }

  /** A server that has listed all that it offers, and that would go on running under some options. */
  #surveyed(name: string, { servers = {} }: HostOptions): Backend | undefined {
    const [backend, settings] = [this.backends.get(name), servers[name]];
    return settings && backend?.isSurveyed && backend.canKeepRunning(settings) ? backend : undefined;
  }

  #familyOf(name: string, settings: ServerSettings): Backend['family'] {
    const { servers = {} } = this.options;
    const primary = settings.implements ?? name;
    const familySettings = (primary !== name && servers[primary]) || settings;
    return { ...serverNames(primary, familySettings.prefix, Object.keys(servers)), settings: familySettings };
  }

  #add(name: string, settings: ServerSettings): Backend {
    const { tenants = {} } = this.options;
    const family = this.#familyOf(name, settings);
    // A target with placeholders is started for some tenant that may use it, since no data may exist for any other.
    const users = [DEFAULT_TENANT, ...Object.keys(tenants)].filter((tenant) => this.policy.mayUse(tenant, family.name));
    const isForOneTenant = hasPlaceholders(settings.target) || settings.isolation === 'tenant';
    const backend = new Backend(name, settings, family, (isForOneTenant && users[0]) || DEFAULT_TENANT, this);
    this.backends.set(name, backend);
    return backend;
  }

  #reportCandidates(backend: Backend, { catalog }: MonitoredConnection): void {
    const { registry } = this;
    const findings = [
      ...catalog.tools.map((tool) => driftOfTool(registry, tool)),
      ...pinnableIn(catalog).map((entry) => driftOfEntry(registry, entry)),
    ];
    for (const { drift } of findings.filter((finding) => finding !== undefined)) {
      if (drift.kind !== 'marks')
        this.events.tellOnce('candidate', `Held back, ${describeDrift(drift, REPORTED_DIFFERENCES)}`, backend.name);
    }
  }
}

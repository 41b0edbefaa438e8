// Wires a host's parts together, starts and stops them, and passes on their news.

import { messageOf, printable, quote } from '../../extend.ts';
import { type Implementation, type JsonObject, type ListName, type Registration, Server } from '../../index.ts';
import { AuditLog, fileSink } from './audit.ts';
import { Backend, type BackendOwner } from './backend.ts';
import { Directory, type Shelf } from './directory.ts';
import type { HostChange } from './host.ts';
import { Invoker } from './invoker.ts';
import { configError, describeMistake } from './jsonc.ts';
import { lockMistakes, readLock } from './lock.ts';
import { type Mistake, optionMistakes } from './option-checks.ts';
import {
  DEFAULT_INFO,
  DEFAULT_LIMITS,
  type HostEvent,
  type HostLimits,
  type HostOptions,
  LOCAL,
  type Marks,
} from './options.ts';
import { Policy } from './policy.ts';
import { Registry } from './registry.ts';
import { Routes } from './routes.ts';
import { within } from './time.ts';

/** How one server is doing. */
export interface ServerStatus {
  readonly name: string;
  readonly state: Backend['state'];
  /** Why it is down. */
  readonly problem: string | undefined;
  readonly version: string | undefined;
  readonly revision: string | undefined;
  readonly inFlight: number;
  readonly waiting: number;
}

const LAST_RECORDS_WAIT = 5000;
const MAX_CACHED_LISTS = 1000;

export class Pool implements BackendOwner {
  readonly options: HostOptions;
  readonly info: Implementation;
  readonly limits: HostLimits;
  readonly backends = new Map<string, Backend>();
  readonly listeners = new Set<(change: HostChange) => void>();
  readonly registry: Registry;
  readonly directory: Directory;
  readonly policy: Policy;
  readonly routes: Routes;
  readonly invoker: Invoker;
  audit: AuditLog | undefined;
  readonly #lists = new Map<string, JsonObject[]>();
  readonly #localMarks: Record<string, Marks> = Object.create(null);
  #local: Backend | undefined;
  #phase: 'new' | 'starting' | 'started' = 'new';
  #closing: Promise<void> | undefined;

  constructor(options: HostOptions) {
    refuse(optionMistakes(options));
    const chosen = Object.entries(options.limits ?? {}).filter(([, limit]) => limit !== undefined);
    this.options = options;
    this.info = options.info ?? DEFAULT_INFO;
    this.limits = { ...DEFAULT_LIMITS, ...Object.fromEntries(chosen) };
    for (const [name, settings] of Object.entries(options.servers ?? {})) {
      this.backends.set(name, new Backend(name, settings, this));
    }
    const families = [...this.backends.values()].map(({ name, settings }) => settings.implements ?? name);
    const tell = this.tell.bind(this);
    this.registry = new Registry(this.backends, tell, (backend) => backend === this.#local);
    this.directory = new Directory(this.backends, tell);
    this.policy = new Policy(options, [LOCAL, ...families]);
    this.routes = new Routes(this.registry, this.directory, this.policy);
    this.invoker = new Invoker(this);
  }

  async start(): Promise<void> {
    if (this.#phase !== 'new' || this.#closing) throw new TypeError('A host starts once');
    this.#phase = 'starting';
    const { lock, audit } = this.options;
    if (typeof lock === 'object') refuse(lockMistakes(JSON.parse(JSON.stringify(lock))));
    if (lock !== undefined) this.registry.useLock(typeof lock === 'string' ? await readLock(lock) : lock);
    if (audit !== undefined) {
      try {
        const sink = typeof audit === 'string' ? fileSink(audit) : audit;
        this.audit = new AuditLog(sink, this.limits.maxAuditBacklog, (message) => this.tell('audit', message));
      } catch (cause) {
        throw configError([`The audit cannot be written: ${messageOf(cause)}`], cause);
      }
    }
    this.#phase = 'started';
    await within(this.limits.startWait, Promise.all([...this.backends.values()].map((backend) => backend.check())));
    if (this.registry.collisions.size === 0) return;
    await this.close();
    throw configError([...this.registry.collisions]);
  }

  close(): Promise<void> {
    this.#closing ??= (async () => {
      await within(this.limits.shutdownGrace, this.invoker.idle());
      this.invoker.interrupt();
      await Promise.all([...this.backends.values()].map((backend) => backend.close()));
      // The calls that were just broken off leave their records too.
      await within(LAST_RECORDS_WAIT, this.invoker.idle());
      await this.audit?.close();
    })();
    return this.#closing;
  }

  /** The host's own tools are one more server, so that their calls take the same path. */
  addLocal(name: string, marks: Marks, add: (server: Server) => Registration): Promise<() => Promise<void>> {
    const target = this.#local?.settings.target ?? new Server({ name: LOCAL, version: this.info.version });
    refuse(optionMistakes({ servers: { ...this.options.servers, [LOCAL]: { target, tools: { [name]: marks } } } }));
    if (!this.#local && this.backends.has(LOCAL)) throw new TypeError(`A server has the name ${quote(LOCAL)} already`);
    if (this.registry.slots.get(`${LOCAL}_${name}`)?.offered.size)
      throw new TypeError(`${quote(`${LOCAL}_${name}`)} is a tool already`);
    const registration = add(target as Server);
    const own = { ...marks };
    this.#localMarks[name] = own;
    this.#local ??= new Backend(LOCAL, { target, tools: this.#localMarks }, this);
    const local = this.#local;
    this.backends.set(LOCAL, local);
    const refresh = async () => (this.#phase === 'started' && !this.#closing ? local.refresh(['tools']) : undefined);
    return refresh().then(() => () => {
      registration.remove();
      if (this.#localMarks[name] === own) delete this.#localMarks[name];
      return refresh();
    });
  }

  status(): ServerStatus[] {
    return [...this.backends.values()].map(({ name, state, problem, version, revision, slots }) => {
      return { name, state, problem, version, revision, inFlight: slots.used, waiting: slots.waiting.size };
    });
  }

  list(field: 'tools' | Shelf, tenant: string): JsonObject[] {
    const key = `${field} ${tenant}`;
    let list = this.#lists.get(key);
    if (!list) {
      list =
        field === 'tools'
          ? this.routes.tools(tenant)
          : this.directory.list(field, (entry) => !this.policy.ruleAgainst(tenant, entry));
      if (this.#lists.size >= MAX_CACHED_LISTS) this.#lists.clear();
      this.#lists.set(key, list);
    }
    return list;
  }

  tell(type: HostEvent['type'], message: string, server?: string): void {
    const { onEvent = printEvent } = this.options;
    guarded(() => onEvent({ type, server, message: asOneEntry(message) }));
  }

  changed(backend: Backend, lists: readonly ListName[]): void {
    if (backend.state === 'up' && lists.includes('tools')) this.registry.update(backend);
    if (backend.state === 'up' && lists.some((list) => list !== 'tools')) this.directory.update(backend);
    for (const list of lists) this.announce(list);
  }

  announce(list: ListName): void {
    this.#lists.clear();
    for (const listener of this.listeners) guarded(() => listener({ list }));
  }

  resourceUpdated(uri: string, server: string): void {
    for (const listener of this.listeners) guarded(() => listener({ uri, server }));
  }
}

function refuse(mistakes: readonly Mistake[]): void {
  if (mistakes.length > 0) throw configError(mistakes.map(describeMistake));
}

/** A message may quote a server, whose lines must not pass for ours. */
function asOneEntry(message: string): string {
  return printable(message).replace(/\n {0,2}/g, '\n  ');
}

function printEvent({ type, message }: Pick<HostEvent, 'type' | 'message'>): void {
  if (type !== 'up' && type !== 'log') console.error(`mcp-keel: ${message}`);
}

/** A failing callback of the user's must not disturb the pool. */
async function guarded(callback: () => unknown): Promise<void> {
  try {
    await callback();
  } catch (error) {
    printEvent({ type: 'fault', message: asOneEntry(`A listener of the host failed: ${messageOf(error)}`) });
  }
}

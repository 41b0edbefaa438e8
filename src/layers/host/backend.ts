// One server in the pool: its connection, what it offers, its health, and its circuit breaker.

import { hasHandshake, isObject, messageOf, quote } from '../../extend.ts';
import {
  type ClientCapabilities,
  ErrorCode,
  type Implementation,
  isMcpError,
  type JsonObject,
  type Limits,
  type ListName,
  McpError,
} from '../../index.ts';
import { isOutage } from './failure.ts';
import type { HostEvent, HostLimits, ServerSettings } from './options.ts';
import type { Party } from './party.ts';
import { anyQuestion, isQuestion } from './questions.ts';
import { LISTS, Relay } from './relay.ts';
import { Slots } from './slots.ts';
import { later } from './time.ts';
import { Watches } from './watches.ts';

/** What a server lists, by the field that holds it. */
export type Offer = Record<'tools' | 'prompts' | 'resources' | 'resourceTemplates', JsonObject[]>;

/** What a backend needs of the host. */
export interface BackendOwner {
  readonly info: Implementation;
  readonly limits: HostLimits;
  tell(type: HostEvent['type'], message: string, server?: string): void;
  /** These lists have changed, or have come into view or gone out of it. */
  changed(backend: Backend, lists: readonly ListName[]): void;
  resourceUpdated(uri: string, server: string): void;
}

const SHORTEST_KEY = 16;
const LONGEST_BACK_OFF = 30_000;
/** A server that announces a change whenever it is listed must not keep us spinning. */
const PAUSE_BETWEEN_CHECKS = 100;

export class Backend {
  readonly name: string;
  readonly settings: ServerSettings;
  readonly slots: Slots;
  readonly watches: Watches;
  readonly offer: Offer = { tools: [], prompts: [], resources: [], resourceTemplates: [] };
  state: 'starting' | 'up' | 'down' | 'closed' = 'starting';
  /** Why it is down. */
  problem: string | undefined;
  /** The server's own version, and the revision that it speaks. Unknown until it has been up. */
  version: string | undefined;
  revision: string | undefined;
  clientLimits!: Limits;
  /** While its tools may have changed: resolves when they are known again. No call may be sent before. */
  unsettled: Promise<void> | undefined;
  readonly #owner: BackendOwner;
  readonly #stale = new Set<ListName>(LISTS);
  #relay: Relay | undefined;
  #running: Promise<void> | undefined;
  #queued: Promise<void> | undefined;
  #closing: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #failedCalls = 0;
  #trips = 0;

  constructor(name: string, settings: ServerSettings, owner: BackendOwner) {
    this.name = name;
    this.settings = settings;
    this.slots = new Slots(settings.concurrency ?? 64);
    this.watches = new Watches((uri) => owner.resourceUpdated(uri, name));
    this.#owner = owner;
    if (settings.disabled) this.state = 'closed';
  }

  async send(method: string, params: JsonObject, party: Party): Promise<JsonObject> {
    const relay = this.state === 'up' ? this.#relay : undefined;
    if (!relay) throw new McpError('connection', 'not-sent', `The server ${this.name} is ${this.state}`);
    const failedBefore = this.#failedCalls;
    try {
      const result = await relay.send(method, params, party, this.settings.timeout);
      this.#failedCalls = 0;
      this.#trips = 0;
      return result;
    } catch (error) {
      // One crash fails all the calls in flight, and counts once.
      if (isOutage(error) && this.state === 'up' && this.#failedCalls === failedBefore) {
        if (++this.#failedCalls < this.#owner.limits.breakerFailures) this.check();
        else this.#down(`${this.#failedCalls} calls in a row failed. The last: ${this.#describe(error)}`);
      }
      throw error;
    }
  }

  /** Connects if need be, and lists what is stale. It never rejects. Checks run one at a time. */
  check(): Promise<void> {
    if (this.#running) {
      this.#queued ??= this.#running.then(async () => {
        await new Promise((resolve) => setTimeout(resolve, PAUSE_BETWEEN_CHECKS));
        this.#queued = undefined;
        return this.check();
      });
      return this.#queued;
    }
    this.#running = this.#check().finally(() => {
      this.#running = undefined;
    });
    return this.#running;
  }

  /** Lists again. Calls wait for that where tools are among the lists. */
  refresh(lists: readonly ListName[]): Promise<void> {
    for (const list of lists) this.#stale.add(list);
    if (this.state === 'down' || this.state === 'closed') return Promise.resolve();
    const settled = this.check().then(() => {
      if (this.unsettled === settled) this.unsettled = undefined;
    });
    if (lists.includes('tools')) this.unsettled = settled;
    return settled;
  }

  async close(): Promise<void> {
    this.state = 'closed';
    clearTimeout(this.#timer);
    await Promise.all([this.#relay?.close(), this.#closing]);
  }

  async #check(): Promise<void> {
    clearTimeout(this.#timer);
    try {
      await this.#closing;
      if (this.#isClosed()) return;
      const changed = await this.#discover(this.#relay ?? (await this.#connect()));
      if (this.#isClosed()) return;
      const wasUp = this.state === 'up';
      this.state = 'up';
      this.problem = undefined;
      if (!wasUp) this.#owner.tell('up', `${this.name} is up, with ${this.offer.tools.length} tools`, this.name);
      if (!wasUp || changed.length > 0) this.#owner.changed(this, wasUp ? changed : LISTS);
      this.#checkAfter(this.#owner.limits.healthInterval);
    } catch (error) {
      if (this.#isClosed()) return;
      // A server that is only busy with a long call is left to finish it.
      if (this.#relay?.isIdle) {
        this.#closing = this.#relay.close();
        this.#relay = undefined;
      }
      this.#down(this.#describe(error));
    }
  }

  /** An error as the operator's log gets it. Some services put their key in the path of their URL. */
  #describe(error: unknown): string {
    const { target } = this.settings;
    const path = 'url' in target && URL.canParse(`${target.url}`) ? new URL(target.url).pathname : '';
    const keys = path.split('/').filter((segment) => segment.length >= SHORTEST_KEY);
    return keys.reduce((message, key) => message.replaceAll(key, '…'), messageOf(error));
  }

  #isClosed(): boolean {
    return this.state === 'closed';
  }

  #checkAfter(ms: number): void {
    clearTimeout(this.#timer);
    this.#timer = later(ms, () => this.check())?.unref();
  }

  #down(problem: string): void {
    const { state } = this;
    this.state = 'down';
    this.problem = problem;
    this.#failedCalls = 0;
    for (const list of LISTS) this.#stale.add(list);
    this.#checkAfter(Math.min(this.#owner.limits.backOff * 2 ** this.#trips++, LONGEST_BACK_OFF));
    if (state !== 'down') this.#owner.tell('down', `${this.name} is down: ${problem}`, this.name);
    if (state === 'up') this.#owner.changed(this, LISTS);
  }

  async #connect(): Promise<Relay> {
    const { name, settings } = this;
    const owner = this.#owner;
    const relay: Relay = new Relay(owner.info, {
      ...settings.client,
      capabilities: anyQuestion(settings.roots === true),
      mayAsk: isQuestion,
      onDisconnect: () => (relay === this.#relay ? this.refresh(LISTS) : undefined),
      onListChanged: (list) => this.refresh([list]),
      onStrayLog: ({ level, data }) => owner.tell('log', `${name} (${level}): ${quote(data, 1000)}`, name),
      onError: (error) => owner.tell('fault', `${name}: ${this.#describe(error)}`, name),
    });
    this.#relay = relay;
    this.clientLimits = relay.client.limits;
    await relay.open(settings.target);
    this.watches.moveTo(relay.client);
    return relay;
  }

  /** Listing the tools is the health check, so a change that the server does not announce is found too. */
  async #discover({ client }: Relay): Promise<ListName[]> {
    const options = { timeout: this.#owner.limits.healthTimeout, totalTimeout: this.#owner.limits.healthTimeout };
    const stale = new Set([...this.#stale, 'tools']);
    this.#stale.clear();
    if (!client.connected || !client.negotiation.server.capabilities.tools) {
      await client.ping(options).catch((error) => (isOutage(error) ? Promise.reject(error) : undefined));
    }
    const { revision, server } = client.negotiation;
    // A server may tailor its lists to what the client can answer.
    const capabilities: ClientCapabilities = anyQuestion(!hasHandshake(revision));
    const listing = { ...options, capabilities };
    const fetchers = [
      ['tools', 'tools', () => client.listTools(undefined, listing)],
      ['prompts', 'prompts', () => client.listPrompts(undefined, listing)],
      ['resources', 'resources', () => client.listResources(undefined, listing)],
      ['resources', 'resourceTemplates', () => client.listResourceTemplates(undefined, listing)],
    ] as const;
    const pages = fetchers.map(async ([list, field, fetch]) => {
      if (!stale.has(list)) return this.offer[field];
      try {
        return server.capabilities[list] ? (((await fetch()) as JsonObject)[field] as unknown[]).filter(isObject) : [];
      } catch (error) {
        if (list === 'tools') throw error;
        // Many servers declare resources, and have no list of templates.
        if (isMcpError(error) && error.code === ErrorCode.MethodNotFound) return [];
        this.#stale.add(list);
        if (!isOutage(error))
          this.#owner.tell('fault', `${this.name} did not list its ${field}: ${this.#describe(error)}`, this.name);
        return this.offer[field];
      }
    });
    const fetched = await Promise.all(pages);
    const version = typeof server.info?.version === 'string' ? server.info.version.slice(0, 100) : '';
    this.version = version;
    this.revision = revision;
    const changed = new Set<ListName>();
    for (const [index, [list, field]] of fetchers.entries()) {
      const items = fetched[index] as JsonObject[];
      if (items === this.offer[field] || JSON.stringify(items) === JSON.stringify(this.offer[field])) continue;
      this.offer[field] = items;
      changed.add(list);
    }
    return [...changed];
  }
}

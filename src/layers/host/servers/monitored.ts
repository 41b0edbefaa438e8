// A connection of the host's: what its server offers on it, its health, and its circuit breaker.
import { setTimeout as sleep } from 'node:timers/promises';
import { hasHandshake, isObject, messageOf, stringifyExact, timerDelay } from '../../../extend.ts';
import {
  type Client,
  type ClientCapabilities,
  ErrorCode,
  isMcpError,
  type JsonObject,
  type ListName,
  McpError,
} from '../../../index.ts';
import { DEFAULT_TIMEOUT, type HostLimits } from '../config/options.ts';
import { isOutage } from '../failure.ts';
import { FIELD_NAMES, FIELDS, type Field, LISTS } from '../methods.ts';
import { type Party, waitFor } from '../party.ts';
import { Catalog, type Offer } from './catalog.ts';
import { Connection, type ConnectionSetup, type Principal } from './connection.ts';
import { capabilitiesOfAnyCaller, profileOf } from './pool.ts';

export type State = 'starting' | 'up' | 'down' | 'closed';

/** What a monitored connection needs of its backend. */
export interface Monitor {
  readonly limits: HostLimits;
  catalogOf(offer: Offer): Catalog;
  /** It has come up or gone down, or these lists have changed. `isNews` is false if no client has seen them otherwise. */
  changed(connection: MonitoredConnection, before: State, lists: readonly ListName[], isNews: boolean): void;
}

const LONGEST_BACK_OFF = 30_000;
/** A server that announces a change whenever it is listed must not keep us spinning. */
const PAUSE_BETWEEN_CHECKS = 100;
const LISTERS = {
  tools: 'listTools',
  prompts: 'listPrompts',
  resources: 'listResources',
  resourceTemplates: 'listResourceTemplates',
} as const;

export class MonitoredConnection extends Connection {
  state: State = 'starting';
  /** Why it is down. */
  problem: string | undefined;
  catalog: Catalog;
  /** As it was when the server was last up. */
  negotiation: Client['negotiation'] | undefined;
  /** The profile of the client that the catalog is for. Without one, it has all that any client could be offered. */
  listedProfile: string | undefined;
  readonly #monitor: Monitor;
  readonly #startedAt = performance.now();
  readonly #stale = new Set<ListName>(LISTS);
  /** For each list that may have changed: resolves when it is known again. */
  readonly #unsettled = new Map<ListName, Promise<void>>();
  #listingCapabilities: ClientCapabilities | undefined;
  #running: Promise<void> | undefined;
  #queued: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #failedCalls = 0;
  #trips = 0;
  /** A caller gave up a call, which a server that does one thing at a time may still be working on. */
  #mayBeWorking = false;
  /** Whether clients are to hear of what the next check finds. Not so for a list that only its asker waits for. */
  #isNews = false;

  constructor(setup: ConnectionSetup, principal: Principal, monitor: Monitor, catalog = new Catalog()) {
    super(setup, principal);
    this.#monitor = monitor;
    this.catalog = catalog;
    this.listedProfile = principal.profile;
    this.#listingCapabilities = principal.profile === undefined ? undefined : principal.capabilities;
  }

  /** The server's own version. Unknown until it has been up. */
  get version(): string | undefined {
    const version = this.negotiation?.server.info?.version;
    return this.negotiation && (typeof version === 'string' ? version.slice(0, 100) : '');
  }

  override async send(method: string, params: JsonObject, party: Party): Promise<JsonObject> {
    if (this.state !== 'up') throw new McpError('connection', 'not-sent', `The server is ${this.state}`);
    const failedBefore = this.#failedCalls;
    try {
      const result = await super.send(method, params, party);
      this.#failedCalls = 0;
      this.#trips = 0;
      return result;
    } catch (error) {
      this.#mayBeWorking ||= isMcpError(error) && error.kind === 'cancelled';
      // One crash fails all the calls in flight, and counts once.
      if (isOutage(error) && this.state === 'up' && this.#failedCalls === failedBefore) {
        if (++this.#failedCalls < this.#monitor.limits.breakerFailures) this.#check();
        else this.#down(`${this.#failedCalls} calls in a row failed. The last: ${messageOf(error)}`);
      }
      throw error;
    }
  }

  /** Gives a promise only while the server is starting, or a list may have changed. It rejects if that takes too long. */
  whenListed(list: ListName, party: Party): Promise<void> | undefined {
    const settled = this.#unsettled.get(list);
    if (!settled) return undefined;
    const { listWait } = this.#monitor.limits;
    const patience = this.state === 'starting' ? this.#startedAt + listWait - performance.now() : this.#timeout;
    return this.attend(party, async () => {
      if (await waitFor(settled, patience, party)) return;
      this.#isNews = true;
      throw new McpError('timeout', 'not-sent', `The server has not listed its ${list} yet`);
    });
  }

  /** Lists again where a client would get something else from the server than the catalog has. */
  renewFor(list: ListName, party: Party): void {
    if (this.state !== 'up' || !this.negotiation) return;
    const { revision, server } = this.negotiation;
    const profile = hasHandshake(revision) || this.principal.isShared ? undefined : profileOf(party);
    if (profile !== undefined && profile !== this.listedProfile) {
      this.listedProfile = profile;
      this.#listingCapabilities = party.capabilities && this.declarable(party.capabilities);
      this.refresh(LISTS, false);
      // The health check finds changes of the tools that are not announced.
    } else if (
      list !== 'tools' &&
      server.capabilities[list] &&
      !server.capabilities[list].listChanged &&
      this.inFlight === 0
    ) {
      this.refresh([list], false);
    }
  }

  /** Connects if need be, and lists again. Requests that depend on those lists wait for that. It never rejects. */
  refresh(lists: readonly ListName[], isNews = true): Promise<void> {
    for (const list of lists) this.#stale.add(list);
    this.#isNews ||= isNews;
    if (this.state === 'down' || this.state === 'closed') return Promise.resolve();
    const settled = this.#check().then(() => {
      for (const list of lists) if (this.#unsettled.get(list) === settled) this.#unsettled.delete(list);
    });
    for (const list of lists) this.#unsettled.set(list, settled);
    return settled;
  }

  override close(): Promise<void> {
    this.state = 'closed';
    clearTimeout(this.#timer);
    return super.close();
  }

  protected listsChanged(lists: readonly ListName[]): void {
    this.refresh(lists);
  }

  get #timeout(): number {
    return Math.max(this.setup.timeout ?? DEFAULT_TIMEOUT, this.#monitor.limits.healthTimeout);
  }

  /** Checks run one at a time. */
  #check(): Promise<void> {
    if (this.#running) {
      this.#queued ??= this.#running.then(async () => {
        await sleep(PAUSE_BETWEEN_CHECKS);
        this.#queued = undefined;
        return this.#check();
      });
      return this.#queued;
    }
    clearTimeout(this.#timer);
    // The server may ask something before it answers, so the inbox has to know that a request is open.
    const visit = this.inbox.enter({});
    this.#running = this.#survey().finally(() => {
      this.inbox.leave(visit);
      this.#running = undefined;
    });
    return this.#running;
  }

  async #survey(): Promise<void> {
    while (!this.isClosed) {
      const [wasWorking, sentBefore] = [this.inFlight > 0, this.sent];
      try {
        const client = await this.open();
        if (this.state !== 'starting') await this.#ping(client);
        this.#up(client, await this.#offerOf(client));
        return;
      } catch (error) {
        // A server that does one thing at a time answers nothing during a long call, and is asked again after it.
        const isBusy = (wasWorking || this.sent > sentBefore) && this.#failedCalls === 0 && this.state === 'up';
        if (isBusy && isMcpError(error) && error.kind === 'timeout') continue;
        if (this.isClosed) return;
        if (this.inFlight === 0) this.drop();
        this.#down(messageOf(this.hideKeys(error)));
        return;
      }
    }
  }

  /** Any answer will do, an error too. */
  async #ping(client: Client): Promise<void> {
    const timeout = this.#mayBeWorking || !client.connected ? this.#timeout : this.#monitor.limits.healthTimeout;
    await client.ping({ timeout }).catch((error) => (isOutage(error) ? Promise.reject(error) : undefined));
    this.#mayBeWorking = false;
  }

  /** The tools are listed each time, so that a change which the server does not announce is found too. */
  async #offerOf(client: Client): Promise<Offer> {
    const { revision, server } = client.negotiation;
    const stale = new Set([...this.#stale, 'tools']);
    this.#stale.clear();
    const capabilities = this.#listingCapabilities ?? capabilitiesOfAnyCaller(!hasHandshake(revision));
    const fetch = async (field: Field): Promise<readonly JsonObject[]> => {
      const { list } = FIELDS[field];
      if (!stale.has(list)) return this.catalog.offer[field];
      if (!server.capabilities[list]) return [];
      try {
        const page: JsonObject = await client[LISTERS[field]](undefined, { timeout: this.#timeout, capabilities });
        return (page[field] as unknown[]).filter(isObject);
      } catch (error) {
        if (list === 'tools') throw error;
        // Many servers declare resources, and have no list of templates.
        if (isMcpError(error) && error.code === ErrorCode.MethodNotFound) return [];
        this.#stale.add(list);
        if (!isOutage(error))
          this.setup.onFault(new Error(`It did not list its ${field}: ${messageOf(this.hideKeys(error))}`));
        return this.catalog.offer[field];
      }
    };
    const lists = await Promise.all(FIELD_NAMES.map(async (field) => [field, await fetch(field)]));
    return { ...Object.fromEntries(lists), instructions: client.instructions };
  }

  #up(client: Client, offer: Offer): void {
    if (this.isClosed) return;
    const before = this.state;
    const known = this.catalog.offer;
    const differs = (field: Field) =>
      offer[field] !== known[field] && stringifyExact(offer[field]) !== stringifyExact(known[field]);
    const changed = LISTS.filter(
      (list) => before !== 'up' || FIELD_NAMES.some((field) => FIELDS[field].list === list && differs(field)),
    );
    const isNews = this.#isNews;
    this.#isNews &&= this.#queued !== undefined;
    this.state = 'up';
    this.problem = undefined;
    this.negotiation = client.negotiation;
    this.revision = client.negotiation.revision;
    if (changed.length > 0 || offer.instructions !== known.instructions) {
      this.catalog = this.#monitor.catalogOf(offer);
      this.#monitor.changed(this, before, changed, isNews);
    }
    this.#checkAfter(this.#monitor.limits.healthInterval);
  }

  #down(problem: string): void {
    const before = this.state;
    this.state = 'down';
    this.problem = problem;
    this.#failedCalls = 0;
    for (const list of LISTS) this.#stale.add(list);
    this.#checkAfter(Math.min(this.#monitor.limits.backOff * 2 ** this.#trips++, LONGEST_BACK_OFF));
    this.#monitor.changed(this, before, before === 'up' ? LISTS : [], true);
  }

  #checkAfter(ms: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#isNews = true;
      this.#check();
    }, timerDelay(ms)).unref();
  }
}

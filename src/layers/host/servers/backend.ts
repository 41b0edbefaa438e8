// One server of the host's options, with all its connections.
import { isDeepStrictEqual } from 'node:util';
import { andThen, messageOf, noop, quote } from '../../../extend.ts';
import {
  type Authorizer,
  type Client,
  type Implementation,
  isMcpError,
  type ListName,
  type MaybePromise,
  McpError,
} from '../../../index.ts';
import type { Target } from '../../../node/index.ts';
import type { HostLimits, ServerSettings } from '../config/options.ts';
import { isQuestion, LISTS } from '../methods.ts';
import type { ServerNames } from '../names.ts';
import type { Party } from '../party.ts';
import type { Events } from '../records/events.ts';
import type { Version } from '../rules/releases.ts';
import { Catalog, type CatalogSource, NO_OFFER, type Offer } from './catalog.ts';
import type { ConnectionSetup } from './connection.ts';
import { authorizerOf } from './credentials.ts';
import { type Monitor, MonitoredConnection, type State } from './monitored.ts';
import { Pool } from './pool.ts';

/** What a backend needs of the host. */
export interface BackendOwner {
  readonly info: Implementation;
  readonly limits: HostLimits;
  readonly events: Events;
  /** Gets the client of each connection before it connects. */
  readonly onClient?: ((client: Client, server: string) => void) | undefined;
  pinsOf(name: string): readonly Version[];
  /** A connection has a new catalog, or has come up or gone down. */
  changed(backend: Backend, connection: MonitoredConnection, lists: readonly ListName[], isNews: boolean): void;
}

/** A server as one party finds it. */
export type View = { readonly backend: Backend; readonly catalog: Catalog } & (
  | { readonly connection: MonitoredConnection; readonly problem?: undefined }
  /** The party has no connection to send on. The catalog then only says which server a request is for. */
  | { readonly connection?: undefined; readonly problem: McpError }
);

export class Backend implements CatalogSource, Monitor {
  readonly name: string;
  settings: ServerSettings;
  family: ServerNames & { readonly settings: ServerSettings };
  readonly limits: HostLimits;
  readonly pool: Pool<MonitoredConnection>;
  familiarTools: ReadonlySet<string> = new Set();
  readonly #owner: BackendOwner;
  #isStarted = false;
  #hasBeenWhole = false;

  constructor(
    name: string,
    settings: ServerSettings,
    family: Backend['family'],
    firstTenant: string,
    owner: BackendOwner,
  ) {
    const { events, info, limits } = owner;
    const { target, isolation, client, auth } = settings;
    const timeout = () => this.settings.timeout;
    let authorizer: Promise<Authorizer> | undefined;
    this.name = name;
    this.settings = settings;
    this.family = family;
    this.limits = limits;
    this.#owner = owner;
    const setup: ConnectionSetup = {
      info,
      target,
      client,
      get timeout() {
        return timeout();
      },
      authorizer() {
        authorizer ??= auth && authorizerOf(auth);
        return authorizer;
      },
      onClient: (each) => owner.onClient?.(each, name),
      mayAsk: isQuestion,
      onStrayLog: ({ level, data }) => events.tell('log', `${name} (${level}): ${quote(data, 1000)}`, name),
      onFault: (error) => events.report(error, `${name}: ${messageOf(error)}`, 'fault', name),
    };
    const onNotice = (message: string) => events.tell('notice', `${name}: ${message}`, name);
    const rules = { target, isolation, roots: settings.roots, limits, firstTenant, onNotice };
    this.pool = new Pool(
      rules,
      (principal, replaced) => new MonitoredConnection(setup, principal, this, replaced?.catalog),
    );
    if (settings.disabled) this.pool.close();
  }

  /** The connection that speaks for the server as a whole. */
  get first(): MonitoredConnection {
    return this.pool.first;
  }

  /** Whether the first connection's catalog is all that the server offers, and not just one client's part of it. */
  get isSurveyed(): boolean {
    return this.first.negotiation !== undefined && this.first.listedProfile === undefined;
  }

  /** Whether the first connection's catalog holds nothing of one user's, so that anyone may be shown it. */
  get isCatalogPublic(): boolean {
    const { principal, hasServed } = this.first;
    return (
      !this.pool.isPersonal &&
      (!hasServed || this.settings.isolation === 'shared' || (!principal.isShared && 'attach' in this.settings.target))
    );
  }

  /** Whether its connections would be opened in just the same way under other settings. */
  canKeepRunning(settings: ServerSettings): boolean {
    const [before, after] = [this.settings.target, settings.target];
    if ('attach' in before || 'attach' in after ? before !== after : !isSameTarget(before, after)) return false;
    const opening = ({ auth, isolation, client, roots, disabled = false }: ServerSettings) => [
      auth,
      isolation,
      client,
      roots,
      disabled,
    ];
    return isDeepStrictEqual(opening(this.settings), opening(settings));
  }

  /** Names and marks anew what each connection has listed, after the options or the lock have changed. */
  remark(settings = this.settings, family = this.family): void {
    this.settings = settings;
    this.family = family;
    for (const connection of this.pool.all()) {
      if (connection.catalog.offer !== NO_OFFER) connection.catalog = this.catalogOf(connection.catalog.offer);
    }
  }

  /** Starts the first connection, or has all list again. `pinned` are the server's own names of its tools in the lock. */
  async refresh(pinned: readonly string[] = []): Promise<void> {
    this.#isStarted = true;
    this.familiarTools = new Set([...this.familiarTools, ...pinned]);
    await Promise.all(this.pool.all().map((connection) => connection.refresh(LISTS)));
  }

  /** Opens the party's connection if need be, and waits until that list is known on it. Rejects only if the party gives up. */
  viewFor(party: Party, list: ListName, isForListing = false): MaybePromise<View> {
    const { pool } = this;
    if (!this.#isStarted) return this.#without(new McpError('connection', 'not-sent', 'The host has not started'));
    const found = pool.find(party);
    if (found) return this.#viewOn(found, party, list, isForListing);
    // The first connection shows whether the server is there, and which era it is of.
    const dependsOnFirst = !pool.isPersonal || pool.isFirstFor(party);
    const starting = dependsOnFirst && this.first.state === 'starting' ? this.first.whenListed(list, {}) : undefined;
    return andThen(starting?.catch(noop), () => {
      const { state } = this.first;
      try {
        if (dependsOnFirst && state !== 'up' && this.first.negotiation === undefined && !pool.find(party)) {
          throw new McpError('connection', 'not-sent', `The server is ${state}`);
        }
        const isNew = !pool.find(party);
        const connection = pool.take(party);
        if (isNew) connection.refresh(LISTS, false);
        return this.#viewOn(connection, party, list, isForListing);
      } catch (error) {
        return this.#without(error);
      }
    });
  }

  /** What the party's connection has listed, or else the first. It opens nothing. */
  knownCatalog(party: Party): Catalog {
    const connection = this.pool.find(party);
    return (connection?.negotiation ? connection : this.first).catalog;
  }

  pinsOf(name: string): readonly Version[] {
    return this.#owner.pinsOf(name);
  }

  onFault(message: string): void {
    this.#owner.events.tellOnce('fault', message, this.name);
  }

  catalogOf(offer: Offer): Catalog {
    const catalog = new Catalog(offer, this, this.first.catalog);
    if (!this.#hasBeenWhole && catalog.missingTools.length === 0) {
      this.#hasBeenWhole = true;
      this.familiarTools = new Set([...this.familiarTools, ...offer.tools.map(({ name }) => name as string)]);
    }
    return catalog;
  }

  changed(connection: MonitoredConnection, before: State, lists: readonly ListName[], isNews: boolean): void {
    const { events } = this.#owner;
    const { state, problem, catalog, principal } = connection;
    const isFirst = connection === this.first;
    const whose = isFirst ? '' : ` for ${quote(principal.caller?.id ?? principal.tenant)}`;
    if (state === 'down' && before !== 'down')
      events.tell('down', `${this.name} is down${whose}: ${problem}`, this.name);
    if (state === 'up' && (before === 'down' || (before === 'starting' && isFirst && isNews))) {
      events.tell('up', `${this.name} is up${whose}, with ${catalog.offer.tools.length} tools`, this.name);
    }
    this.#owner.changed(this, connection, lists, isNews);
  }

  #viewOn(connection: MonitoredConnection, party: Party, list: ListName, isForListing: boolean): MaybePromise<View> {
    const view = (): View => {
      const { state, negotiation, catalog } = connection;
      if (state === 'up') return { backend: this, catalog, connection };
      return this.#without(new McpError('connection', 'not-sent', `The server is ${state}`), negotiation && catalog);
    };
    if (isForListing) connection.renewFor(list, party);
    // A list that is out of date is better than none. A call must not run on a definition that may have changed.
    const late = (error: unknown) => (isForListing && connection.state === 'up' ? view() : this.#without(error));
    return connection.whenListed(list, party)?.then(view, late) ?? view();
  }

  #without(problem: unknown, catalog = this.first.catalog): View {
    if (!isMcpError(problem) || problem.kind === 'cancelled') throw problem;
    return { backend: this, catalog, problem };
  }
}

/** An authorizer or a stream is the same only if it is that very object. */
function isSameTarget(before: Target, after: Target): boolean {
  const [old, next] = [before, after] as [{ auth?: unknown; stream?: unknown }, { auth?: unknown; stream?: unknown }];
  return old.auth === next.auth && old.stream === next.stream && isDeepStrictEqual(before, after);
}

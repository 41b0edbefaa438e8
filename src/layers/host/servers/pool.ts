// The connections to one server, and which of them a party gets.

import { canonicalJson, hasHandshake, overLimit, timerDelay } from '../../../extend.ts';
import { type Caller, type ClientCapabilities, McpError, type Server } from '../../../index.ts';
import type { Target } from '../../../node/index.ts';
import { APP_CAPABILITIES } from '../../apps/index.ts';
import type { HostLimits, Isolation } from '../config/options.ts';
import { DEFAULT_TENANT, isLocalUser, keyOf, type Party, tenantOf } from '../party.ts';
import type { Connection, Principal } from './connection.ts';
import { hasPlaceholders } from './placeholders.ts';
import { ROOTS_NOTICE, withoutRoots } from './roots.ts';

export type PoolLimits = Pick<HostLimits, 'maxConnections' | 'maxConnectionsPerCaller' | 'idleTimeout'>;

export interface PoolRules {
  readonly target: Target | Server;
  readonly isolation: Isolation | undefined;
  /** The setting of that name. */
  readonly roots: boolean | undefined;
  /** Tells the operator of a default that a client has run into. */
  onNotice(message: string): void;
  readonly limits: PoolLimits;
  /** The tenant that the first connection is opened for. */
  readonly firstTenant: string;
}

/** The key of all callers of a server that keeps nothing for a connection. No caller's key looks like it. */
const STATELESS = 'stateless';
const SWEEPS_PER_TIMEOUT = 4;

/** What a server is told where the host itself is the client: a caller may answer any question, and show pages. */
export function capabilitiesOfAnyCaller(roots: boolean): ClientCapabilities {
  return {
    ...APP_CAPABILITIES,
    elicitation: { form: {}, url: {} },
    sampling: { tools: {} },
    ...(roots && { roots: { listChanged: true } }),
  };
}

let lastProfile = { json: '', profile: '' };

/** A party's capabilities as text, equal however their members are ordered. Most requests repeat those of the one before. */
export function profileOf({ capabilities }: Party): string | undefined {
  if (!capabilities) return undefined;
  const json = JSON.stringify(capabilities);
  if (json !== lastProfile.json) lastProfile = { json, profile: canonicalJson(capabilities) };
  return lastProfile.profile;
}

/**
 * Each principal has connections of its own. The first connection, which shows what the server offers and whether it
 * is up, stays open, and is the local user's, so that a single user has a single process.
 */
export class Pool<Member extends Connection> {
  first: Member;
  /** Whether one caller's copy of the server differs from another's from the start. */
  readonly isPersonal: boolean;
  readonly #rules: PoolRules;
  readonly #isolation: Isolation;
  readonly #make: (principal: Principal, replaced?: Member) => Member;
  readonly #firstKey: string;
  readonly #members = new Map<string, Member[]>();
  readonly #closing = new Set<Promise<void>>();
  #sweeper: NodeJS.Timeout | undefined;
  #isClosed = false;
  #hasToldOfRoots = false;

  constructor(rules: PoolRules, make: (principal: Principal, replaced?: Member) => Member) {
    const { target, isolation = 'caller', firstTenant } = rules;
    this.#rules = rules;
    this.#make = make;
    // A server in this process must know who calls, and costs nothing to connect to again.
    this.#isolation = 'attach' in target ? 'caller' : isolation;
    this.isPersonal = hasPlaceholders(target);
    const isLocal = this.#isolation === 'shared' || (this.#isolation === 'caller' && firstTenant === DEFAULT_TENANT);
    this.#firstKey = isLocal ? '' : `tenant ${firstTenant}`;
    this.first = make({ ...this.#principalOf({}, this.#firstKey, undefined), tenant: firstTenant });
    this.#members.set(this.#firstKey, [this.first]);
  }

  all(): Member[] {
    return [...this.#members.values()].flat();
  }

  /** Whether a party's connection is the first, or would be made from it. */
  isFirstFor(party: Party): boolean {
    return this.#keyOf(party) === this.#firstKey;
  }

  /** The connection that a party has already. */
  find(party: Party): Member | undefined {
    const key = this.#keyOf(party);
    const members = this.#members.get(key);
    if (!members || !this.#isOnePerProfile(key)) return members?.[0];
    const profile = profileOf(party);
    const same = members.find(({ principal }) => principal.profile === profile);
    return same ?? (profile === undefined && key !== STATELESS ? members[0] : undefined);
  }

  /** The party's connection, which is made if need be. Throws "busy" if there is no room for it. */
  take(party: Party): Member {
    const found = this.find(party);
    if (found) return found;
    if (this.#isClosed) throw new McpError('connection', 'not-sent', 'The host is closed');
    if (!this.#canOpenMore())
      throw new McpError(
        'connection',
        'not-sent',
        'The stream is the local user\'s. To share it, set "isolation": "shared"',
      );
    if (this.isPersonal && this.#rules.roots === undefined && party.capabilities?.roots && !this.#hasToldOfRoots) {
      this.#hasToldOfRoots = true;
      this.#rules.onNotice(ROOTS_NOTICE);
    }
    const key = this.#keyOf(party);
    const principal = this.#principalOf(party, key, this.#isolation === 'caller' ? profileOf(party) : undefined);
    if (key === this.#firstKey && this.first.principal.profile === undefined && isUnused(this.first)) {
      this.#remove(this.first);
      this.first = this.#make(principal, this.first);
      return this.#add(key, this.first);
    }
    this.#makeRoom(key);
    this.#sweeper ??= setInterval(
      () => this.#sweep(),
      timerDelay(this.#rules.limits.idleTimeout / SWEEPS_PER_TIMEOUT),
    ).unref();
    return this.#add(key, this.#make(principal));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#sweeper);
    await Promise.all([...this.all().map((member) => member.close()), ...this.#closing]);
  }

  #keyOf({ caller, checksScopes }: Party): string {
    const { target, isolation } = this.#rules;
    // A server in this process reads the caller from its connection, and a new token may bring other scopes.
    if ('attach' in target) return caller ? JSON.stringify(caller) : checksScopes ? 'anonymous' : '';
    if (isolation === 'shared') return '';
    // The local user's copy of a server with placeholders is that of their tenant.
    const isTenants = this.isPersonal && isLocalUser(caller);
    if (isolation === 'tenant' || isTenants) return `tenant ${tenantOf({ caller })}`;
    const { revision } = this.first;
    const isStateless = 'url' in target && !this.isPersonal && revision !== undefined && !hasHandshake(revision);
    return caller && isStateless && isolation === undefined ? STATELESS : keyOf(caller);
  }

  /** A handshake settles the capabilities for good. A stateless server may list other tools for others. */
  #isOnePerProfile(key: string): boolean {
    const { revision } = this.first;
    const isFixed = revision === undefined || hasHandshake(revision);
    return key === STATELESS || (this.#isolation === 'caller' && isFixed && this.#canOpenMore());
  }

  #canOpenMore(): boolean {
    const { target } = this.#rules;
    return !('stream' in target) || typeof target.stream === 'function';
  }

  #principalOf(party: Party, key: string, profile: string | undefined): Principal {
    const isShared = key === STATELESS || this.#isolation !== 'caller';
    const caller = isShared ? undefined : party.caller;
    const own = keyOf(caller);
    const includes = (other: Caller | undefined) =>
      isShared ? this.#keyOf({ caller: other }) === key : keyOf(other) === own;
    const { roots } = this.#rules;
    // With a placeholder the operator has chosen each copy's data, and a client's roots could choose other data.
    const withholdsRoots = !(roots ?? !this.isPersonal);
    const declared: ClientCapabilities =
      profile === undefined ? capabilitiesOfAnyCaller(roots === true) : JSON.parse(profile);
    const capabilities = withholdsRoots ? withoutRoots(declared) : declared;
    // Whatever the client does, the host sends this notification when another client's roots are to apply.
    if (capabilities.roots) capabilities.roots = { ...capabilities.roots, listChanged: true };
    const { checksScopes } = party;
    return {
      caller,
      tenant: tenantOf(party),
      isShared,
      includes,
      capabilities,
      profile,
      isStateless: key === STATELESS,
      withholdsRoots,
      checksScopes,
    };
  }

  /** Only a connection that holds nothing of a caller's gives way to a new one. */
  #makeRoom(key: string): void {
    const { target, limits } = this.#rules;
    const isInProcess = 'attach' in target;
    const isSpare = (member: Member) =>
      member !== this.first && (isInProcess || member.principal.isStateless ? member.isIdle : isUnused(member));
    const bound = (members: Member[], option: 'maxConnections' | 'maxConnectionsPerCaller', what: string): void => {
      if (members.filter((member) => member !== this.first).length < limits[option]) return;
      const [spare] = members.filter(isSpare).sort((a, b) => a.lastUsed - b.lastUsed);
      const details = { retryable: true, option, limit: limits[option] };
      if (spare) this.#remove(spare);
      // Those in this process are bounded by the calls and subscriptions that keep them in use.
      else if (!isInProcess) throw new McpError('limit', 'not-sent', overLimit(what, option, limits[option]), details);
    };
    if (key !== STATELESS)
      bound(this.#members.get(key) ?? [], 'maxConnectionsPerCaller', "The number of a caller's connections");
    bound(this.all(), 'maxConnections', 'The number of connections to the server');
  }

  #sweep(): void {
    const longAgo = performance.now() - this.#rules.limits.idleTimeout;
    for (const member of this.all()) {
      if (member !== this.first && member.isIdle && member.lastUsed <= longAgo) this.#remove(member);
    }
  }

  #add(key: string, member: Member): Member {
    this.#members.set(key, [...(this.#members.get(key) ?? []), member]);
    return member;
  }

  #remove(member: Member): void {
    for (const [key, members] of this.#members) {
      if (!members.includes(member)) continue;
      const rest = members.filter((other) => other !== member);
      if (rest.length > 0) this.#members.set(key, rest);
      else this.#members.delete(key);
    }
    const closing = member.close().finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }
}

function isUnused(connection: Connection): boolean {
  return connection.isIdle && !connection.hasServed;
}

// The operator's work on the lock, from a process of its own. Running gateways pick up what it writes there.
import { existsSync } from 'node:fs';
import { messageOf, quote, within } from '../../extend.ts';
import { McpError } from '../../index.ts';
import type { Comparison, Sample } from './calls/compare.ts';
import { configError } from './config/mistakes.ts';
import type { HostOptions } from './config/options.ts';
import { Host, type ServerStatus } from './host.ts';
import { ALL_TENANTS, DEFAULT_TENANT, localUserIn } from './party.ts';
import { fileSink } from './records/audit.ts';
import type { Drift } from './rules/drift.ts';
import { type Change, emptyLock, lastChangeOf, nameOf, writeLockNow } from './rules/lock.ts';
import { type OverdueReview, overdueReviews } from './rules/reviews.ts';
import type { Backend } from './servers/backend.ts';

/** How one tool stands in the lock. */
export interface ToolStatus {
  readonly name: string;
  readonly owner: string | undefined;
  /** A version without `tenants` is for all others. */
  readonly released: readonly { version: string; server: string; tenants?: readonly string[] | undefined }[];
  /** The reason for each tenant. `*` stands for all. */
  readonly withdrawn: Readonly<Record<string, string>>;
  readonly lastChange: Change | undefined;
}

/** The servers and the lock, side by side. */
export interface ReleaseStatus {
  readonly servers: readonly Pick<ServerStatus, 'name' | 'state' | 'problem' | 'version' | 'revision'>[];
  readonly tools: readonly ToolStatus[];
  readonly drift: readonly Drift[];
  /** Where the configuration names what the servers do not have. */
  readonly mistakes: readonly string[];
  readonly overdue: readonly OverdueReview[];
}

/** Why the operator does something, and for which tenants if not for all. */
export interface Order {
  reason?: string | undefined;
  tenants?: readonly string[] | undefined;
}

/** How long a server may take to start, unless `limits.startWait` says otherwise. A cold `npx` needs that much. */
const START_WAIT = 30_000;

/**
 * Each method starts only the servers that it needs, and goes on without those that are down. A tool goes by any of
 * its names. What cannot be done is a `TypeError` that says why.
 *
 * @example await using desk = await ReleaseDesk.open({ ...config, lock: lockFileOf(file, config) }); desk.withdraw('sales_export', { reason });
 */
export class ReleaseDesk {
  readonly #host: Host;
  readonly #lockFile: string;
  #hasLock: boolean;
  /** Why the audit cannot be written, if so. That stops every change but a withdrawal. */
  readonly #auditProblem: string | undefined;

  private constructor(host: Host, lockFile: string, hasLock: boolean, auditProblem: string | undefined) {
    this.#host = host;
    this.#lockFile = lockFile;
    this.#hasLock = hasLock;
    this.#auditProblem = auditProblem;
  }

  static async open(options: HostOptions & { lock: string }): Promise<ReleaseDesk> {
    const hasLock = existsSync(options.lock);
    const auditProblem = problemWith(options.audit);
    const host = new Host({
      onEvent: () => undefined,
      ...options,
      ...(auditProblem && { audit: undefined }),
      // Nothing here is charged to a budget, so the state of that file does not matter.
      spending: undefined,
      lock: hasLock ? options.lock : emptyLock(),
      limits: { ...options.limits, startWait: options.limits?.startWait ?? START_WAIT },
    });
    await host.parts.open();
    return new ReleaseDesk(host, options.lock, hasLock, auditProblem);
  }

  async status(): Promise<ReleaseStatus> {
    const { parts } = this.#host;
    const servers = await this.#start(undefined);
    const lock = this.#host.lock();
    const names = new Set([...Object.keys(lock.tools).map(nameOf), ...Object.keys(lock.withdrawn ?? {})]);
    const tools = [...names].sort().map((name): ToolStatus => {
      const versions = parts.pinsOf(name);
      return {
        name,
        owner: versions[0]?.pin.owner,
        released: versions.map(({ id, pin: { server } }) => ({
          version: id.slice(name.length + 1),
          server,
          tenants: lock.tools[id]?.tenants,
        })),
        withdrawn: Object.fromEntries(parts.registry.tools.withdrawals.get(name) ?? []),
        lastChange: lastChangeOf(lock, name),
      };
    });
    const overdue = overdueReviews(parts.options);
    return { servers, tools, drift: this.#host.drift(), mistakes: parts.mistakes(), overdue };
  }

  /** Accepts the drift of one name, or all. The pins of a server that is not up stay as they are. It makes a first lock. */
  async accept(
    name: string | undefined,
    { reason }: Order = {},
  ): Promise<{ accepted: Drift[]; skipped: ReleaseStatus['servers'] }> {
    this.#requireAudit();
    const { parts } = this.#host;
    const skipped = (await this.#start(name)).filter(({ state }) => state !== 'up');
    if (name !== undefined && !this.#host.drift().some((drift) => drift.name === name)) refuseAbsent(skipped);
    const mistakes = parts.mistakes();
    if (name === undefined && mistakes.length > 0) throw configError(mistakes);
    // A gateway without a lock serves everything, and a lock with one tool would take all the others away.
    if (name !== undefined) this.#requireLock();
    if (!this.#hasLock) {
      writeLockNow(this.#lockFile, emptyLock());
      await parts.reopenLock(this.#lockFile);
      this.#hasLock = true;
    }
    const accept = () => this.#host.accept(name, { reason });
    // Accepting one thing can bring up another, as when a pin on a server that is gone gives way to a new tool.
    return { accepted: name === undefined ? [...accept(), ...accept()] : accept(), skipped };
  }

  /** `tool` may end in `@` and the start of a version. Without that, it must have just one candidate. */
  async compare(
    tool: string,
    samples: readonly Sample[],
    tenant = DEFAULT_TENANT,
  ): Promise<{ id: string; comparisons: Comparison[] }> {
    this.#requireAudit();
    const id = await this.#candidate(tool);
    const caller = tenant === DEFAULT_TENANT ? undefined : localUserIn(tenant);
    return { id, comparisons: await this.#host.compare(id, samples, { caller }) };
  }

  /** Takes `tool` as {@link compare} does. Gives the `name@version` that it released. */
  async release(tool: string, { tenants, reason }: Order = {}): Promise<string> {
    this.#requireLock();
    this.#requireAudit();
    const id = await this.#candidate(tool);
    this.#host.release(id, { tenants, reason });
    return id;
  }

  /** Like the next two, it starts no server. */
  rollback(name: string, { reason }: Order = {}): void {
    this.#requireLock();
    this.#requireAudit();
    this.#host.rollback(name, { reason });
  }

  withdraw(name: string, { tenants = [ALL_TENANTS], reason }: Order & { reason: string }): void {
    this.#requireLock();
    const stranger = tenants.find((tenant) => tenant !== ALL_TENANTS && !this.#host.parts.policy.knows(tenant));
    if (stranger !== undefined) throw new TypeError(`There is no tenant ${quote(stranger)}`);
    for (const tenant of tenants) this.#host.withdraw(name, tenant, reason);
    if (this.#auditProblem)
      throw configError([`${quote(name)} is withdrawn, but the audit has no record of that: ${this.#auditProblem}`]);
  }

  /** Without tenants, it undoes the withdrawal from all, and leaves those from single ones. Gives those that are left. */
  restore(name: string, { tenants = [ALL_TENANTS], reason }: Order = {}): string[] {
    this.#requireLock();
    this.#requireAudit();
    const { registry } = this.#host.parts;
    const from = [...(registry.tools.withdrawals.get(registry.fullName(name))?.keys() ?? [])];
    if (from.length === 0) throw new TypeError(`${quote(name)} is not withdrawn`);
    if (!from.includes(ALL_TENANTS) && tenants.some((tenant) => !from.includes(tenant)))
      throw new TypeError(`${quote(name)} is withdrawn only from ${quote(from, 1000)}. Name those to restore it for`);
    for (const tenant of tenants) this.#host.restore(name, tenant, { reason });
    return from.filter((tenant) => !tenants.includes(tenant));
  }

  close(): Promise<void> {
    return this.#host.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Starts the servers that could have a name, or all. Gives their states. */
  async #start(name: string | undefined): Promise<ReleaseStatus['servers']> {
    const { parts } = this.#host;
    const families = name === undefined ? undefined : parts.directory.sourcesOf(name).map((backend) => backend.name);
    const isWanted = ({ family, settings }: Backend) => !settings.disabled && (families?.includes(family.name) ?? true);
    const backends = [...parts.backends.values()].filter(isWanted);
    await within(parts.limits.startWait, parts.survey(backends));
    return backends.map(({ name, first: { state, problem, version, revision } }) => ({
      name,
      state,
      problem: state === 'starting' ? `It has not answered within ${parts.limits.startWait} ms` : problem,
      version,
      revision,
    }));
  }

  async #candidate(tool: string): Promise<string> {
    const { registry } = this.#host.parts;
    const [, asked = tool, start] = /^(.+)@([\da-f]+)$/.exec(tool) ?? [];
    const absent = (await this.#start(asked)).filter(({ state }) => state !== 'up');
    const offered = registry.offered().filter(({ name, listedName }) => name === asked || listedName === asked);
    const ids = offered
      .filter((each) => (start === undefined ? !registry.isReleased(each) : each.version.startsWith(start)))
      .map(({ id }) => id);
    // Without a version, the candidate that was meant may be on the server that is down.
    if (start === undefined || ids.length === 0) refuseAbsent(absent);
    if (ids.length === 1) return ids[0] as string;
    if (ids.length > 1) throw new TypeError(`${quote(tool)} could be any of ${quote(ids, 1000)}. Give the version`);
    if (offered.length === 0) throw new TypeError(`There is no tool ${quote(asked)}`);
    throw new TypeError(`No server offers ${start === undefined ? 'another' : 'that'} version of ${quote(asked)}`);
  }

  #requireAudit(): void {
    if (this.#auditProblem) throw configError([`The audit cannot be written: ${this.#auditProblem}`]);
  }

  #requireLock(): void {
    if (!this.#hasLock)
      throw new TypeError(`There is no ${this.#lockFile} yet. Accept all tools first, which makes it`);
  }
}

function problemWith(audit: HostOptions['audit']): string | undefined {
  try {
    if (typeof audit === 'string') fileSink(audit);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

function refuseAbsent(servers: ReleaseStatus['servers']): void {
  const lines = servers.map(({ name, problem }) => `${name} is down: ${problem}`);
  if (lines.length > 0) throw new McpError('connection', 'not-sent', lines.join('\n'));
}

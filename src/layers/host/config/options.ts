import type { Caller, ClientOptions, Implementation, JsonObject, MaybePromise, Server } from '../../../index.ts';
import type { Target } from '../../../node/index.ts';
import type { ClientCredentialsOptions } from '../../oauth/index.ts';
import type { Marks, ToolMarks } from '../marks.ts';
import type { ArtifactStore } from '../records/artifacts.ts';
import type { AuditSink } from '../records/audit.ts';
import type { HostEvent } from '../records/events.ts';
import type { Counters } from '../rules/counters.ts';
import type { Lock } from '../rules/lock.ts';

/** Who shares one connection to a server, and so whatever its process remembers. */
export type Isolation = 'caller' | 'tenant' | 'shared';

/** How the host proves itself to a server on HTTP: as an OAuth client, or with a sign-in that was stored before. */
export type ServerCredentials =
  | Pick<
      ClientCredentialsOptions,
      | 'issuer'
      | 'clientId'
      | 'clientSecret'
      | 'authMethod'
      | 'scopes'
      | 'exactScopes'
      | 'sendResource'
      | 'publishedIssuer'
      | 'authorizationParameters'
      | 'trustedOrigins'
    >
  /** `store` is a credential file. The default is the one that the command signs in to. */
  | { signIn: true; store?: string };

/** One server. Its own marks hold for all that it offers, unless `tools` says otherwise. */
export interface ServerSettings extends Marks {
  /** A command, a URL, or a `Server` in this process. `args`, `env`, `cwd` and `headers` may hold placeholders. */
  target: Target | Server;
  /** Takes the place of the target's own `auth`. */
  auth?: ServerCredentials;
  /** The default is `caller`: each has a connection, or a child process, of its own. */
  isolation?: Isolation;
  /** What its listed names start with, in place of the server's name. It may be empty. */
  prefix?: string;
  /** Marks for single tools, by the server's own names for them. */
  tools?: Readonly<Record<string, ToolMarks>>;
  /** What it offers that changes with its data or its caller, and so is served without a pin. */
  unpinned?: readonly ('prompts' | 'resources' | 'instructions')[];
  /** The only tools to take from it, by its own names for them. */
  only?: readonly string[];
  /** Another server's name. This one's tools are then candidates for that one's. */
  implements?: string;
  /** Calls in flight, on all its connections together. The default is 64. */
  concurrency?: number;
  /** Milliseconds that a call or a list may go without an answer or progress. The default is 60,000. */
  timeout?: number;
  /**
   * Whether clients' roots reach the server. By default they reach a client's own connection, unless the target has a
   * placeholder. `true` also declares them on connections that are not one client's.
   */
  roots?: boolean;
  /** For the client that talks to it. */
  client?: Pick<ClientOptions, 'revisions' | 'limits' | 'trace'>;
}

/** An entry of an allow-list that is to be looked at again by a date, written as `YYYY-MM-DD`. It holds after that too. */
export interface Grant {
  name: string;
  reviewBy: string;
}

/** Which calls a rate limit or a budget counts, and which of them it counts together. */
export interface QuotaScope {
  /** Patterns as in `allow`. The default is all. */
  names?: readonly string[];
  /** Gives each of these a count of its own. Without it, all calls share one. */
  each?: readonly ('tenant' | 'caller' | 'tool')[];
}

/** At most so many requests in a period, which begins with the first of them. */
export interface RateLimit extends QuotaScope {
  calls: number;
  per: 'second' | 'minute' | 'hour';
}

/** At most so much of the tools' `cost` in a period of the calendar, in UTC. A week begins on Monday. */
export interface Budget extends QuotaScope {
  cost: number;
  per: 'day' | 'week' | 'month';
}

/** The rate limits and budgets of one tenant, or of all together. A call must fit each that counts it. */
export interface QuotaSettings {
  rateLimits?: readonly RateLimit[];
  budgets?: readonly Budget[];
}

/** What one tenant may use. */
export interface Tenant extends QuotaSettings {
  /** Full names of tools, prompts and resources. `sales_*` and `sales_get_*` take in several, and `*` all. */
  allow: readonly (string | Grant)[];
  /** What it may not use, whatever `allow` says. */
  deny?: readonly string[];
  /** When all its grants that have no date of their own are to be looked at again, as `YYYY-MM-DD`. */
  reviewBy?: string;
  /** Fields to hide in all its results, beside those that a tool's marks name. */
  redact?: readonly string[];
  /** The data domains that it may reach. `*` is all. What has no domain needs none. */
  domains?: readonly string[];
  /** Calls in flight. The default is `limits.tenantConcurrency`. */
  concurrency?: number;
}

/** A call that the allow-list and the data domain have let through, as a hook sees it. */
export interface PolicyRequest {
  readonly method: string;
  /** The full name of the tool, prompt or resource. */
  readonly name: string;
  /** The name that clients are shown. */
  readonly listedName: string;
  readonly server: string;
  readonly marks: Marks;
  /** A copy of the request as it came, with plain numbers. Its arguments are not checked yet. */
  readonly params: JsonObject;
  /** Its arguments, or its URI, as JSON with every digit of every number. */
  readonly argumentsJson: string;
  readonly caller: Caller | undefined;
  readonly tenant: string;
  readonly runId: string | undefined;
  readonly callId: string;
}

/** A hook's verdict. Anything else denies, as does an exception. */
export type Decision = 'allow' | 'deny' | 'ask' | { deny: string } | { ask: string };

/** The host's bounds, with their defaults. Times are in milliseconds. */
export const DEFAULT_LIMITS = {
  /** How long `start` waits for the slowest server, which then joins when it is ready. */
  startWait: 5000,
  /** How long a caller's list or call waits for a server that is still starting. Most clients give up after 60 s. */
  listWait: 50_000,
  /** Connections to one server, beside the host's own. Further callers are told that it is busy. */
  maxConnections: 128,
  /** Those of one caller, whose clients each get one if they differ in their capabilities. */
  maxConnectionsPerCaller: 8,
  /** How long a connection is kept without a call or a subscription. */
  idleTimeout: 1_800_000,
  /** How long `close` waits for calls in flight. */
  shutdownGrace: 5000,
  healthInterval: 15_000,
  /** How long a server that has no call to work on may take to answer a ping. */
  healthTimeout: 10_000,
  /** Calls in a row that end in a lost connection or a timeout, before their server is taken out of view. */
  breakerFailures: 5,
  /** The first wait before a server that is down is tried again. It doubles up to 30 s. */
  backOff: 500,
  retries: 2,
  tenantConcurrency: 256,
  /** Calls that may wait for one server or one tenant. */
  maxWaiting: 1024,
  /** A tool's result whose text is over this size goes to the artifact store. */
  maxResultBytes: 1_048_576,
  /** Audit records that are kept while they cannot be written. */
  maxAuditBacklog: 100_000,
};

/** A host's bounds. Times are in milliseconds. */
export type HostLimits = typeof DEFAULT_LIMITS;

/** A host's servers, tenants and rules. `readConfig` makes them from a file. */
export interface HostOptions extends QuotaSettings {
  /** By name. */
  servers?: Readonly<Record<string, ServerSettings>>;
  /** Without this, everyone may use everything. A caller that has no tenant is in `default`. */
  tenants?: Readonly<Record<string, Tenant>>;
  /** A lock, or the path of its file. With one, only what is pinned is offered. */
  lock?: Lock | string;
  /** The path of a JSON Lines file, or a sink of your own. */
  audit?: string | AuditSink;
  /** Adds arguments and results to audit records. */
  auditValues?: boolean;
  /** Fields to hide in those arguments and results, beside the ones that callers do not get either. */
  auditRedact?: readonly string[];
  /** The path of the file in which budgets outlast a restart. */
  spending?: string;
  /** Where replicas count together for rate limits and budgets. With it, `spending` is not used. */
  counters?: Counters;
  artifacts?: ArtifactStore;
  policy?(request: PolicyRequest): MaybePromise<Decision>;
  /** Decides on a call that needs approval. Without it, the caller's user is asked. */
  approve?(request: PolicyRequest, message: string): MaybePromise<boolean>;
  /** The default writes all but `up` and `log` to stderr. */
  onEvent?(event: HostEvent): void;
  /** Gets the exception behind an event, such as what a hook, a store, a listener or a local tool of yours threw. */
  onError?(error: unknown): void;
  limits?: Partial<HostLimits>;
  /** How the host names itself to servers, and its gateway to clients. */
  info?: Implementation;
}

/** The server that holds the host's own tools. */
export const LOCAL = 'local';
export const DEFAULT_TIMEOUT = 60_000;
export const DEFAULT_INFO: Implementation = { name: 'mcp-keel-host', version: '1' };

import type { Caller, ClientOptions, Implementation, JsonObject, MaybePromise, Server } from '../../index.ts';
import type { Target } from '../../node/index.ts';
import type { ArtifactStore } from './artifacts.ts';
import type { AuditSink } from './audit.ts';
import type { Lock } from './lock.ts';

/** How much harm a call can do. A `high` one is refused while the audit cannot be written. */
export type Risk = 'low' | 'medium' | 'high';

/** What the operator says of a tool. Only this grants anything: a server's annotations never do. */
export interface Marks {
  owner?: string;
  /** The default is `low` for a read-only tool, and `high` for any other. */
  risk?: Risk;
  /** The kind of data behind it. A tenant needs this among its `domains`. */
  domain?: string;
  /** It changes nothing, so it may be retried, replayed and failed over. */
  readOnly?: boolean;
  /** Running it twice does no more than running it once, so it may be retried. */
  idempotent?: boolean;
  /** Each call needs approval. */
  approval?: boolean;
  /** It is left out, as if the server did not have it. A server with this mark is not started. */
  disabled?: boolean;
  /** What follows when it cannot be reached: call the replacement, tell the caller to go another way, or to stop. */
  degradation?: 'failover' | 'suggest' | 'stop';
  /** The full name of a tool that takes the same arguments. */
  replacement?: string;
}

/** One server. Its own marks hold for all that it offers, unless `tools` says otherwise. */
export interface ServerSettings extends Marks {
  /** Where it is: a command, a URL, or a `Server` in this process. */
  target: Target | Server;
  /** Marks for single tools, by the server's own names for them. */
  tools?: Readonly<Record<string, Marks>>;
  /** The only tools to take from it, by its own names for them. */
  only?: readonly string[];
  /** Another server's name. This one's tools are then candidates for that one's. */
  implements?: string;
  /** Calls in flight. The default is 64. */
  concurrency?: number;
  /** Milliseconds that a call may go without an answer or progress. The default is 60,000. */
  timeout?: number;
  /** Lets a handshake-era server ask for a caller's roots. Such a server tends to keep them for all its callers. */
  roots?: boolean;
  /** For the client that talks to it. */
  client?: Pick<ClientOptions, 'revisions' | 'limits' | 'trace'>;
}

/** What one tenant may use. */
export interface Tenant {
  /** Full names of tools, prompts and resources. `sales_*` and `sales_get_*` take in several, and `*` all. */
  allow: readonly string[];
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
  readonly server: string;
  readonly marks: Marks;
  /** The request as it came. Its arguments are not checked yet. */
  readonly params: JsonObject;
  readonly caller: Caller | undefined;
  readonly tenant: string;
  readonly runId: string | undefined;
  readonly callId: string;
}

/** A hook's verdict. Anything else denies, as does an exception. */
export type Decision = 'allow' | 'deny' | 'ask' | { deny: string } | { ask: string };

/** Something that the operator should know. */
export interface HostEvent {
  readonly type: 'up' | 'down' | 'candidate' | 'collision' | 'audit' | 'fault' | 'log';
  readonly server?: string | undefined;
  /** Safe to print. */
  readonly message: string;
}

/** The host's bounds, with their defaults. Times are in milliseconds. */
export const DEFAULT_LIMITS = {
  /** How long `start` waits for the slowest server, which then joins when it is ready. */
  startWait: 5000,
  /** How long `close` waits for calls in flight. */
  shutdownGrace: 5000,
  healthInterval: 15_000,
  healthTimeout: 10_000,
  /** Calls in a row that end in a lost connection or a timeout, before their server is taken out of view. */
  breakerFailures: 5,
  /** The first wait before a server that is down is tried again. It doubles up to 30 s. */
  backOff: 500,
  retries: 2,
  tenantConcurrency: 256,
  /** Calls that may wait for one server or one tenant. */
  maxWaiting: 1024,
  /** A tool's result over this size goes to the artifact store. */
  maxResultBytes: 1_048_576,
  /** Audit records that are kept while they cannot be written. */
  maxAuditBacklog: 100_000,
};

/** A host's bounds. Times are in milliseconds. */
export type HostLimits = typeof DEFAULT_LIMITS;

/** A host's servers, tenants and rules. `readConfig` makes them from a file. */
export interface HostOptions {
  /** By name: letters, digits, `_`, `-` and `.`. */
  servers?: Readonly<Record<string, ServerSettings>>;
  /** Without this, everyone may use everything. A caller that has no tenant is in `default`. */
  tenants?: Readonly<Record<string, Tenant>>;
  /** A lock, or the path of its file. With one, only pinned tools are offered. */
  lock?: Lock | string;
  /** The path of a JSON Lines file, or a sink of your own. */
  audit?: string | AuditSink;
  /** Adds arguments and results to audit records. */
  auditValues?: boolean;
  artifacts?: ArtifactStore;
  policy?(request: PolicyRequest): MaybePromise<Decision>;
  /** Decides on a call that needs approval. Without it, the caller's user is asked. */
  approve?(request: PolicyRequest, message: string): MaybePromise<boolean>;
  /** The default writes all but `up` and `log` to stderr. */
  onEvent?(event: HostEvent): void;
  limits?: Partial<HostLimits>;
  /** How the host names itself to servers, and its gateway to clients. */
  info?: Implementation;
}

/** The server that holds the host's own tools. */
export const LOCAL = 'local';
export const DEFAULT_TENANT = 'default';
export const DEFAULT_INFO: Implementation = { name: 'mcp-keel-host', version: '1' };

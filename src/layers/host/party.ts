import { onAbort, timerDelay } from '../../extend.ts';
import {
  type Caller,
  type ClientCapabilities,
  type InputRequest,
  type JsonObject,
  type LogLevel,
  McpError,
  type Progress,
  type RequestOptions,
} from '../../index.ts';

export const DEFAULT_TENANT = 'default';
/** Stands for every tenant in a withdrawal. */
export const ALL_TENANTS = '*';

/** The key in a request's `_meta` under which a server finds `{ callId, runId, tenant, caller }`. */
export const META_CALL = 'mcp-keel/call';

/** The way to a client outside any call. */
export interface Backchannel {
  /** Rejects with the outcome `not-sent` if the client cannot be reached right now. */
  ask(question: InputRequest, signal: AbortSignal): Promise<JsonObject>;
  tell(method: string, params: JsonObject): void;
}

/** Whoever a request is made for. */
export interface Party {
  /** Verified by you or by the transport. It gets connections of its own, and its `tenant` decides what it may use. */
  caller?: Caller | undefined;
  signal?: AbortSignal | undefined;
  /** In place of `signal`, and cheaper: the call of your own server that this one is made for. */
  parent?: RequestOptions['parent'];
  onProgress?: ((progress: Progress) => void) | undefined;
  /** Gets log messages, and any other notification that is known to be for this caller. */
  onNotification?: ((method: string, params: JsonObject) => void) | undefined;
  /** The least severe log level to ask for. */
  logLevel?: LogLevel | undefined;
  /** Answers a question in its wire form: elicitation, sampling or roots. */
  onQuestion?: ((question: InputRequest, signal?: AbortSignal) => Promise<JsonObject>) | undefined;
  /** What the caller's client declares. Its connections are opened with these. */
  capabilities?: ClientCapabilities | undefined;
  /** For a call that an app's page makes: the name of the tool whose page it is. Any other call is the model's. */
  pageOf?: string | undefined;
  /** @internal The client shows pages, and does not say which of its calls are theirs. It heeds `visibility` itself. */
  showsPages?: boolean | undefined;
  /** @internal */ backchannel?: Backchannel | undefined;
  /** Tells one handshake-era client with roots from another of the same caller. */
  session?: unknown;
  /** @internal An in-process server is to check `scopes` even though there is no caller. */
  checksScopes?: boolean | undefined;
}

/** A parent makes its signal when it is first read, so this is for the paths that wait. */
export function signalOf({ signal, parent }: Party): AbortSignal | undefined {
  return signal ?? parent?.signal;
}

export function hasGivenUp({ signal, parent }: Party): boolean {
  return (signal ?? parent)?.aborted === true;
}

export function tenantOf({ caller }: Pick<Party, 'caller'>): string {
  return caller?.tenant ?? DEFAULT_TENANT;
}

/** Equal for one caller in one tenant, since two tenants may well each have an `agent`. Empty for the local user. */
export function keyOf(caller: Caller | undefined): string {
  return caller && !isLocalUser(caller) ? JSON.stringify([caller.tenant, caller.id]) : '';
}

/** The one user of a gateway on stdio, in the tenant that was chosen for them. They keep the first connections. */
export function localUserIn(tenant: string): Caller & { isLocalUser: true } {
  return Object.freeze({ id: 'local', tenant, isLocalUser: true });
}

export function isLocalUser(caller: Caller | undefined): boolean {
  return caller !== undefined && 'isLocalUser' in caller;
}

/** Waits for something that must happen before a party's request is sent. Gives whether it happened within `ms`. */
export function waitFor(work: Promise<unknown>, ms: number, party: Party): Promise<boolean> {
  const signal = signalOf(party);
  let timer: NodeJS.Timeout | undefined;
  let stopWatching: (() => void) | undefined;
  return new Promise<boolean>((resolve, reject) => {
    const cancel = () => reject(new McpError('cancelled', 'not-sent', 'The call was cancelled'));
    work.then(() => resolve(true), reject);
    if (signal?.aborted) cancel();
    stopWatching = signal && onAbort(signal, cancel);
    timer = setTimeout(resolve, timerDelay(ms), false);
  }).finally(() => {
    clearTimeout(timer);
    stopWatching?.();
  });
}

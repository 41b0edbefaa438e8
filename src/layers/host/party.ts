import type {
  Caller,
  ClientCapabilities,
  InputRequest,
  JsonObject,
  LogLevel,
  Progress,
  RequestOptions,
} from '../../index.ts';
import { DEFAULT_TENANT } from './options.ts';

/** Whoever a request is made for. */
export interface Party {
  /** Verified by you or by the transport. Its `tenant` decides what it may use. */
  caller?: Caller | undefined;
  /** Any object that is the same for all requests of one connection, and for no others. */
  peer?: object | undefined;
  signal?: AbortSignal | undefined;
  /** In place of `signal`, and cheaper: the call of your own server that this one is made for. */
  parent?: RequestOptions['parent'];
  onProgress?: ((progress: Progress) => void) | undefined;
  /** Gets log messages, and any other notification that is known to be for this request. */
  onNotification?: ((method: string, params: JsonObject) => void) | undefined;
  /** The least severe log level to ask for. */
  logLevel?: LogLevel | undefined;
  /** Answers a question in its wire form: elicitation, sampling or roots. */
  onQuestion?: ((question: InputRequest, signal?: AbortSignal) => Promise<JsonObject>) | undefined;
  /** Which questions `onQuestion` can take. */
  capabilities?: ClientCapabilities | undefined;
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

/** Equal for one caller in one tenant, since two tenants may well each have an `agent`. */
export function keyOf(caller: Caller | undefined): string | undefined {
  return caller && JSON.stringify([caller.tenant, caller.id]);
}

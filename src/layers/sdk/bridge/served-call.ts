import { AsyncLocalStorage } from 'node:async_hooks';
import type { ClientCapabilities, JsonObject, ServerCall } from '../../../core.ts';
import { hasHandshake, META_CLIENT_CAPABILITIES, META_LOG_LEVEL, META_REVISION } from '../../../extend.ts';
import type { MessageExtraInfo, RequestMeta } from '../wire/messages.ts';

/** The call that the running code belongs to. Without a handshake, nothing reaches a client but as part of a call. */
export const currentCall = /* @__PURE__ */ new AsyncLocalStorage<ServedCall>();

/** Whether a request's `_meta` has it stand alone, with no handshake before it. */
export function standsAlone(meta: JsonObject | undefined): boolean {
  const revision = meta?.[META_REVISION];
  return typeof revision === 'string' && !hasHandshake(revision);
}

export function canBeAsked({ roots, sampling, elicitation }: ClientCapabilities = {}): boolean {
  return Boolean(roots ?? sampling ?? elicitation);
}

/** One request that a handler of the user's is serving. */
export class ServedCall {
  readonly call: ServerCall;
  readonly info: MessageExtraInfo | undefined;
  readonly meta: RequestMeta | undefined;
  readonly standsAlone: boolean;
  /** The server that is serving it. */
  readonly owner: object;
  isOver = false;
  #controller: AbortController | undefined;

  constructor(call: ServerCall, info: MessageExtraInfo | undefined, owner: object) {
    this.call = call;
    this.info = info;
    this.owner = owner;
    this.meta = call.params._meta as RequestMeta | undefined;
    this.standsAlone = standsAlone(this.meta);
  }

  /** Following a call through promises slows them all, so it is done only if the client would take more than a result. */
  get needsFollowing(): boolean {
    if (!this.standsAlone) return false;
    const meta = this.meta as RequestMeta;
    const capabilities = meta[META_CLIENT_CAPABILITIES] as ClientCapabilities;
    return (meta.progressToken ?? meta[META_LOG_LEVEL]) !== undefined || canBeAsked(capabilities);
  }

  get signal(): AbortSignal {
    if (!this.#controller) {
      const controller = new AbortController();
      const { signal } = this.call;
      if (signal.aborted) controller.abort(signal.reason);
      else signal.addEventListener('abort', () => controller.abort(signal.reason));
      this.#controller = controller;
    }
    return this.#controller.signal;
  }

  /** For a transport that closes: the engine cannot tell that of an HTTP request. */
  abort(): void {
    this.#controller ??= new AbortController();
    this.#controller.abort();
  }
}

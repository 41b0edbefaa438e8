// One `connect` of a server: it leads the engine's calls to the server's handlers, and the server's messages to the client.
import type {
  Backchannel,
  ClientCapabilities,
  Honoured,
  Implementation,
  JsonObject,
  JsonSchema,
  MaybePromise,
  ServerCall,
  ServerCapabilities,
} from '../../../core.ts';
import { REVISIONS, RpcError } from '../../../core.ts';
import {
  andThen,
  invalidParams,
  isThenable,
  META_CLIENT_CAPABILITIES,
  META_CLIENT_INFO,
  META_REVISION,
  overLimit,
} from '../../../extend.ts';
import { ErrorCode, type Errors, inSdkTerms, unmasked } from '../wire/errors.ts';
import type {
  MessageExtraInfo,
  Notification,
  Request,
  RequestId,
  RequestOptions,
  Transport,
} from '../wire/messages.ts';
import { Detour } from './detour.ts';
import type { Arrival, Engine, Serving } from './engine.ts';
import type { Entry } from './entry.ts';
import { canBeAsked, currentCall, ServedCall } from './served-call.ts';
import { UnaskedQuestions, withinOptions } from './unasked-questions.ts';
import { WatchedResources } from './watched-resources.ts';

/** What a client has said of itself. */
export interface ClientFacts {
  readonly capabilities: ClientCapabilities;
  readonly info: Implementation | undefined;
  readonly revision: string;
}

/** A server, as its connection sees it. */
export interface Handlers {
  readonly errors: Errors;
  /** Whether the server knows only of clients with a handshake, as in v1. */
  readonly expectsHandshake: boolean;
  offer(): { capabilities: ServerCapabilities; instructions: string | undefined };
  /** Whether it acts on a client's handshake, or on changes to its roots. */
  followsSession(): boolean;
  has(method: string): boolean;
  /** Runs the handler of a request. */
  request(method: string, params: JsonObject, served: ServedCall, connection: Connection): MaybePromise<unknown>;
  notification(method: string, params: JsonObject): Promise<void>;
  /** Completes the result of a request without a handshake. */
  withHints(method: string, result: unknown): unknown;
  inputSchemaOf(tool: string): MaybePromise<JsonSchema | undefined>;
  report(error: unknown): void;
}

/** The id of the `initialize` that stands in for one which a client has skipped. */
export const IMPLIED_HANDSHAKE = 'mcp-keel/implied';
const LOG = 'notifications/message';
const CHANGE = /^notifications\/(?:(tools|prompts|resources)\/list_changed|resources\/updated)$/;
const MAX_EARLY_LOGS = 100;

let lastConnection = 0;

export function factsIn(meta: JsonObject): ClientFacts {
  return {
    capabilities: meta[META_CLIENT_CAPABILITIES] as ClientCapabilities,
    info: meta[META_CLIENT_INFO] as Implementation | undefined,
    revision: meta[META_REVISION] as string,
  };
}

export class Connection implements Serving {
  readonly engine: Engine;
  /** The call on whose behalf the engine is writing just now, for transports that route by it. */
  relatedId: RequestId | undefined;
  /** Connections with the same name have the same listeners. */
  #topicName = `sdk${++lastConnection}`;
  #hasOwnListeners = true;
  readonly #handlers: Handlers;
  /** Whether all its messages are from one client, as on a pipe or in a session. */
  readonly #hasOneClient: boolean;
  readonly #entry: Entry | undefined;
  readonly #calls = new Set<ServedCall>();
  #detour: Detour | undefined;
  #handshake: ClientFacts | undefined;
  /** The `_meta` of the last request without a handshake. */
  #lastMeta: JsonObject | undefined;
  #backchannel: Backchannel | undefined;
  #earlyLogs: Notification[] | undefined;
  #unasked: UnaskedQuestions | undefined;
  #watched: WatchedResources | undefined;
  #isClosed = false;

  constructor(engine: Engine, handlers: Handlers, hasOneClient: boolean, entry: Entry | undefined) {
    this.#entry = entry;
    this.engine = engine;
    this.#handlers = handlers;
    this.#hasOneClient = hasOneClient;
  }

  get client(): ClientFacts | undefined {
    const meta = this.#current()?.meta ?? (this.#handshake ? undefined : this.#lastMeta);
    return meta ? factsIn(meta) : this.#handshake;
  }

  initialize(call: ServerCall, info: MessageExtraInfo | undefined, negotiate: () => unknown): MaybePromise<unknown> {
    return andThen(negotiate(), (negotiated) => {
      if ((call.id as unknown) === IMPLIED_HANDSHAKE) return negotiated;
      const { revision, client } = call.negotiation;
      this.#handshake = { ...client, revision };
      if (this.#handlers.has(call.method)) return this.#run(this.#served(call, info));
      return { ...(negotiated as JsonObject), ...this.#handlers.offer() };
    });
  }

  serve(call: ServerCall, info: MessageExtraInfo | undefined): MaybePromise<unknown> {
    const served = this.#served(call, info);
    if (served.standsAlone) return this.#serveAlone(served);
    if (this.#hasOneClient && !this.#backchannel) this.#openBackchannel(call);
    return call.id === undefined ? this.#hear(served) : this.#run(served);
  }

  admit(call: ServerCall<Arrival>, next: () => MaybePromise<unknown>): MaybePromise<unknown> {
    const entry = this.#entry;
    const run = entry && call.method === 'subscriptions/listen' ? () => entry.admit(next) : next;
    return call.id !== undefined && this.#detour?.isNeeded
      ? this.#detour.request(call, call.context.infoOf(call), run)
      : run();
  }

  /** Has messages pass through an HTTP transport whenever the server has wrapped that. See {@link Detour}. */
  detourThrough(inner: Transport, ownSend: unknown, outer: Transport): Detour {
    this.#detour = new Detour(inner, ownSend, outer, {
      hear: ({ method, params = {} }) => void this.#handlers.notification(method, params),
      write: (notification, relatedId) => this.#write(notification, this.callOf(relatedId)),
    });
    return this.#detour;
  }

  listenToList(list: string): Honoured | undefined {
    const declared = this.#handlers.offer().capabilities[list];
    return declared ? { accepted: true, topics: [`${this.#topicName} ${list}`] } : undefined;
  }

  async listenToResources(uris: unknown, call: ServerCall, info?: MessageExtraInfo): Promise<Honoured | undefined> {
    const { maxWatchedResources: limit } = this.engine.server.limits;
    if (!Array.isArray(uris) || uris.some((uri) => typeof uri !== 'string')) {
      throw invalidParams('resourceSubscriptions must be an array of strings');
    }
    if (uris.length > limit) throw invalidParams(overLimit('The number of resources', 'maxWatchedResources', limit));
    const handlers = this.#handlers;
    if (!handlers.offer().capabilities.resources?.subscribe && !handlers.has('resources/subscribe')) return undefined;
    const served = this.#served(call, info);
    // Nothing that a handler sends may come before the acknowledgement.
    served.isOver = true;
    const watch = (uri: string, watched: boolean): unknown => {
      const method = watched ? 'resources/subscribe' : 'resources/unsubscribe';
      return handlers.has(method) && handlers.request(method, { uri }, served, this);
    };
    this.#watched ??= new WatchedResources();
    const accepted = await this.#watched.add(uris, watch, call.signal, handlers.report);
    return { accepted, topics: accepted.map((uri) => `${this.#topicName} resource ${uri}`) };
  }

  inputSchemaOf(tool: string): MaybePromise<JsonSchema | undefined> {
    return this.#handlers.inputSchemaOf(tool);
  }

  /** Several clients of one stateless transport may use the same id. There is then no telling whose call is meant. */
  callOf(id: RequestId | undefined): ServedCall | undefined {
    const found = id === undefined ? [] : [...this.#calls].filter(({ call }) => call.id === id);
    return found.length === 1 ? found[0] : undefined;
  }

  /** Sends a notification with a call, if there is one in flight, and otherwise in the way that the client has. */
  notify(notification: Notification, related?: ServedCall): void {
    if (this.#detour?.isNeeded) {
      const relatedId = this.#inFlight(related)?.call.id as RequestId | undefined;
      this.#detour.send(notification, relatedId).catch(this.#handlers.report);
    } else this.#write(notification, related);
  }

  /** Takes the listeners of all connections with this name. They are other callers, so only `publish` tells them. */
  shareListeners(topicName: string): void {
    this.#topicName = topicName;
    this.#hasOwnListeners = false;
  }

  /** Tells the clients that listen for a change, if the notification is of one. */
  publish({ method, params }: Notification): void {
    const change = CHANGE.exec(method);
    if (change) this.engine.publish(`${this.#topicName} ${change[1] ?? `resource ${params?.uri}`}`, method, params);
  }

  /** Sends the client a request. Without a handshake it becomes a question of a call. */
  async ask(request: Request, options: RequestOptions, related?: ServedCall): Promise<JsonObject> {
    try {
      options.signal?.throwIfAborted();
      return await this.#ask(request, options, this.#inFlight(related));
    } catch (error) {
      throw inSdkTerms(error, this.#handlers.errors);
    }
  }

  /** A call without a handshake goes on: it may be waiting for an answer that another HTTP request will bring. */
  closed(): void {
    this.#isClosed = true;
    for (const served of this.#calls) if (!served.standsAlone) served.abort();
    this.#unasked?.end(this.#handlers.errors.connectionClosed());
  }

  #served(call: ServerCall, info: MessageExtraInfo | undefined): ServedCall {
    return new ServedCall(call, this.#detour ? this.#detour.infoOf(call, info) : info, this.#handlers);
  }

  #hear({ call: { method, params }, info }: ServedCall): Promise<void> {
    if (!this.#detour?.isNeeded) return this.#handlers.notification(method, params);
    return this.#detour.receive({ method, params }, info).catch(this.#handlers.report);
  }

  #write(notification: Notification, related: ServedCall | undefined): void {
    const { method, params } = notification;
    if (method === LOG && !this.#handlers.offer().capabilities.logging) return;
    const served = this.#inFlight(related);
    const isChange = CHANGE.test(method);
    if (isChange && this.#hasOwnListeners) this.publish(notification);
    if (served && !(isChange && served.standsAlone)) this.#writeFor(served, () => served.call.notify(method, params));
    else if (this.#backchannel) this.#backchannel.notify(method, params);
    else if (method === LOG && this.#hasOneClient && !this.#lastMeta) {
      this.#earlyLogs ??= [];
      if (this.#earlyLogs.length < MAX_EARLY_LOGS) this.#earlyLogs.push(notification);
    }
  }

  #ask({ method, params }: Request, options: RequestOptions, served: ServedCall | undefined): Promise<JsonObject> {
    const { signal, timeout, maxTotalTimeout: totalTimeout } = options;
    const send = (channel: Backchannel) => channel.request(method, params, { signal, timeout, totalTimeout });
    const { timedOut } = this.#handlers.errors;
    if (served && !served.standsAlone) return this.#writeFor(served, () => send(served.call));
    if (!served && this.#backchannel) return send(this.#backchannel);
    // A client without a handshake cannot be pinged, and has shown that it is there.
    if (method === 'ping' && this.#lastMeta) return Promise.resolve({});
    if (served) return withinOptions(served.call.askNow({ method, params }), options, timedOut);
    if (this.#unasked && !this.#isClosed && canBeAsked(this.client?.capabilities)) {
      return withinOptions(this.#unasked.ask({ method, params }), options, timedOut);
    }
    throw new Error(`The client cannot be sent ${method}: it has no session, or has not declared the capability`);
  }

  #inFlight(related: ServedCall | undefined): ServedCall | undefined {
    const served = related ?? this.#current();
    return served?.isOver ? undefined : served;
  }

  #current(): ServedCall | undefined {
    const served = currentCall.getStore();
    return served?.owner === this.#handlers ? served : undefined;
  }

  #writeFor<T>({ call }: ServedCall, write: () => T): T {
    this.relatedId = call.id as RequestId;
    try {
      return write();
    } finally {
      this.relatedId = undefined;
    }
  }

  #openBackchannel(call: ServerCall): void {
    this.#backchannel = call.backchannel;
    if (this.#backchannel) for (const log of this.#earlyLogs?.splice(0) ?? []) this.#write(log, undefined);
  }

  #serveAlone(served: ServedCall): MaybePromise<unknown> {
    const handlers = this.#handlers;
    const { method, id } = served.call;
    if (id === undefined) return this.#hear(served);
    if (method === 'server/discover') return handlers.withHints(method, this.#discover(served));
    this.#lastMeta = served.meta;
    if (this.#hasOneClient && !this.#unasked) {
      this.#unasked = new UnaskedQuestions();
      const isOwed = handlers.expectsHandshake && !this.#handshake;
      if (isOwed) this.#unasked.opening = handlers.notification('notifications/initialized', {});
    }
    const run = () => (served.needsFollowing ? currentCall.run(served, () => this.#run(served)) : this.#run(served));
    return andThen(this.#unasked?.askWith(served), run);
  }

  #discover({ meta, call }: ServedCall): JsonObject {
    const handlers = this.#handlers;
    // Such a server would miss its client's roots changing, and more. A client that gets this error falls back.
    const wantsSession = this.#hasOneClient && handlers.expectsHandshake && handlers.followsSession();
    if (wantsSession && canBeAsked(factsIn(meta as JsonObject).capabilities)) {
      throw new RpcError(ErrorCode.MethodNotFound, `${call.method} is not served here. Send initialize`);
    }
    const { capabilities, instructions } = handlers.offer();
    const supportedVersions = this.engine.server.options.revisions ?? REVISIONS;
    return { supportedVersions, capabilities: { ...capabilities, tasks: undefined }, instructions };
  }

  #run(served: ServedCall): MaybePromise<unknown> {
    const { method, params } = served.call;
    this.#calls.add(served);
    let result: unknown;
    try {
      result = this.#handlers.request(method, params, served, this);
    } catch (exception) {
      return this.#fail(served, exception);
    }
    if (!isThenable(result)) return this.#finish(served, result);
    return result.then(
      (later) => this.#finish(served, later),
      (exception) => this.#fail(served, exception),
    );
  }

  #finish(served: ServedCall, result: unknown): unknown {
    served.isOver = true;
    this.#calls.delete(served);
    return served.standsAlone ? this.#handlers.withHints(served.call.method, result) : result;
  }

  #fail(served: ServedCall, exception: unknown): never {
    this.#finish(served, undefined);
    throw unmasked(exception);
  }
}

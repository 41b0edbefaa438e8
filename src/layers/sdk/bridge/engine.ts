// The engine behind the SDK's servers. Those are made for each connection or request, so they share one, with its limits.
import type { Implementation, JsonObject, JsonSchema, MaybePromise, ServerCall } from '../../../core.ts';
import { type Honoured, HttpEndpoint, REVISIONS } from '../../../core.ts';
import { hasHandshake } from '../../../extend.ts';
import { awaitedQuestions, httpSessions, subscriptions } from '../../../features.ts';
import { BaseServer } from '../../../index.ts';
import type { MessageExtraInfo } from '../wire/messages.ts';

/** What the engine asks of the connection that a message came on. */
export interface Serving {
  serve(call: ServerCall, info: MessageExtraInfo | undefined): MaybePromise<unknown>;
  initialize(call: ServerCall, info: MessageExtraInfo | undefined, negotiate: () => unknown): MaybePromise<unknown>;
  /** Runs a call by `next`, unless the server's limits or wrappers stop it. */
  admit(call: ServerCall<Arrival>, next: () => MaybePromise<unknown>): MaybePromise<unknown>;
  listenToList(list: string): Honoured | undefined;
  listenToResources(uris: unknown, call: ServerCall, info: MessageExtraInfo | undefined): Promise<Honoured | undefined>;
  inputSchemaOf(tool: string): MaybePromise<JsonSchema | undefined>;
}

/** The context of a call: where its message came from. */
export interface Arrival {
  readonly serving: Serving;
  infoOf(call: ServerCall): MessageExtraInfo | undefined;
  /** Runs before `initialize` is answered. */
  opening?(): MaybePromise<void>;
}

export type Eras = 'both' | 'handshake' | 'standalone';

/** The engine lets everything through. Each server tells its clients its own capabilities, and has its own handlers. */
const EVERY_CAPABILITY = { tools: {}, prompts: {}, resources: {}, completions: {}, logging: {} };
/** The methods that the engine would otherwise answer itself. */
const TAKEN_OVER = ['server/discover', 'ping', 'logging/setLevel', 'resources/subscribe', 'resources/unsubscribe'];
const MAX_ENGINES = 64;

export class Engine {
  static readonly #shared = new Map<string, Engine>();

  /** Results name their server, so each identity has an engine. `versions` leaves out the revisions that it lacks. */
  static of(info: Implementation, eras: Eras, versions?: readonly string[]): Engine {
    const key = `${eras} ${versions} ${JSON.stringify(info)}`;
    let engine = Engine.#shared.get(key);
    if (!engine) {
      if (Engine.#shared.size >= MAX_ENGINES) Engine.#shared.delete(Engine.#shared.keys().next().value as string);
      engine = new Engine(info, eras, versions);
      Engine.#shared.set(key, engine);
    }
    return engine;
  }

  readonly server: BaseServer<Arrival>;
  readonly #eras: Eras;
  #endpoint: HttpEndpoint<Arrival, Arrival> | undefined;

  private constructor(info: Implementation, eras: Eras, versions: readonly string[] | undefined) {
    this.#eras = eras;
    const possible = REVISIONS.filter((id) => eras === 'both' || hasHandshake(id) === (eras === 'handshake'));
    const revisions = possible.filter((id) => versions?.includes(id) ?? true);
    if (revisions.length === 0) throw new TypeError(`supportedProtocolVersions needs one of ${possible.join(', ')}`);
    const server = new BaseServer<Arrival>(
      // The SDK asks for both, but serves without them.
      { ...info, name: info.name ?? '', version: info.version ?? '' },
      {
        revisions,
        capabilities: EVERY_CAPABILITY,
        // The SDK gives a handler all the time that it takes, and an unchanged server has no way to ask for more.
        limits: { handlerTimeout: Infinity, shutdownGrace: Infinity },
        inputSchemaOf: (name, call) => (call.context as Arrival).serving.inputSchemaOf(name),
      },
    );
    this.server = server;
    server.install(awaitedQuestions);
    const { subscribable } = server.install(subscriptions);
    for (const list of ['tools', 'prompts', 'resources']) {
      subscribable(`${list}ListChanged`, (wanted, { context }) =>
        wanted === true ? context.serving.listenToList(list) : undefined,
      );
    }
    subscribable('resourceSubscriptions', (uris, call) =>
      call.context.serving.listenToResources(uris, call, call.context.infoOf(call)),
    );
    for (const method of ['*', ...TAKEN_OVER]) {
      server.handle(method, (_, call) => call.context.serving.serve(call, call.context.infoOf(call)) as JsonObject);
    }
    server.use((call, next) => {
      const run = call.method === 'initialize' ? () => initialize(call, next) : next;
      return call.context.serving.admit(call, run) as JsonObject;
    });
  }

  /** Only the engine for handshakes keeps sessions: it serves the transports that have a session id. */
  get endpoint(): HttpEndpoint<Arrival, Arrival> {
    if (!this.#endpoint) {
      const sessions = this.#eras === 'handshake';
      if (sessions) this.server.install(httpSessions);
      this.#endpoint = new HttpEndpoint<Arrival, Arrival>(this.server, { sessions, context: ({ native }) => native });
    }
    return this.#endpoint;
  }

  publish(topic: string, method: string, params: JsonObject | undefined): void {
    this.server.install(subscriptions).publish(topic, method, params, { local: true });
  }
}

function initialize(call: ServerCall<Arrival>, next: () => unknown): JsonObject {
  const arrival = call.context;
  const negotiate = arrival.opening
    ? async () => Promise.resolve(arrival.opening?.()).then(() => next())
    : () => next();
  return arrival.serving.initialize(call, arrival.infoOf(call), negotiate) as JsonObject;
}

// Drives a client from the `do` lines of a transcript, and reports what its application would see.
import {
  type CallOptions,
  Client,
  type ClientLink,
  type ClientOptions,
  isMcpError,
  type JsonObject,
  type LogLevel,
  type SubscriptionFilter,
} from '../../core.ts';
import { messageOf, quote } from '../../extend.ts';
import type { Observer, Subject, SubjectChannel } from './subject.ts';

type Helper = (client: Client, params: never, options: CallOptions) => Promise<unknown>;

/** An application calls the helpers, which walk pages and bridge the eras, so the transcripts do too. */
const HELPERS: Readonly<Record<string, Helper>> = {
  'tools/list': (client, params, options) => client.listTools(params, options),
  'tools/call': (client, params, options) => client.callTool(params, options),
  'prompts/list': (client, params, options) => client.listPrompts(params, options),
  'prompts/get': (client, params, options) => client.getPrompt(params, options),
  'resources/list': (client, params, options) => client.listResources(params, options),
  'resources/templates/list': (client, params, options) => client.listResourceTemplates(params, options),
  'resources/read': (client, params, options) => client.readResource(params, options),
  'completion/complete': (client, params, options) => client.complete(params, options),
  'logging/setLevel': (client, { level }: { level: LogLevel }) => client.setLogLevel(level),
  'notifications/roots/list_changed': (client) => client.rootsChanged(),
  ping: (client, _, options) => client.ping(options),
};

/** This package's client, as a subject. Each replay makes a new one, from `options` and the transcript's `connect`. */
export function clientSubject(options: ClientOptions = {}): Subject {
  return { role: 'client', open: (observer) => new Driver(observer, options) };
}

class Driver implements SubjectChannel {
  readonly #observer: Observer;
  readonly #options: ClientOptions;
  /** How to end each call or subscription that has a label. */
  readonly #cancels = new Map<unknown, () => void>();
  /** How to answer each open question, oldest first. */
  readonly #questions = new Set<(answer: never) => void>();
  #client: Client | undefined;
  #link: ClientLink | undefined;

  constructor(observer: Observer, options: ClientOptions) {
    this.#observer = observer;
    this.#options = options;
  }

  send(text: string): void {
    this.#link?.receive(text);
  }

  act(action: JsonObject): void {
    const client = this.#client;
    if ('connect' in action) this.#connect(action.connect as JsonObject);
    else if (!client) throw new Error('The first action must be "connect"');
    else if ('request' in action) this.#request(client, action);
    else if ('listen' in action) this.#listen(client, action);
    else if ('cancel' in action) {
      const cancel = this.#cancels.get(action.cancel);
      if (!cancel) throw new Error(`Nothing has the label ${quote(action.cancel)}`);
      cancel();
    } else if ('answer' in action) {
      const [answer] = this.#questions;
      if (!answer) throw new Error('No question is open');
      this.#questions.delete(answer);
      answer(action.answer as never);
    } else throw new Error('An action is one of connect, request, listen, cancel and answer');
  }

  async close(): Promise<void> {
    const closed = this.#client?.close();
    this.#link?.abort();
    await closed;
  }

  #connect({ revisions, offers = [], logLevel }: JsonObject): void {
    const ask = (kind: string, params?: unknown) =>
      new Promise<never>((resolve) => {
        this.#questions.add(resolve);
        this.#tell({ question: kind, params });
      });
    const callbacks: Record<string, ClientOptions> = {
      form: { elicitForm: (params) => ask('form', params) },
      url: { elicitUrl: (params) => ask('url', params) },
      sampling: { sample: (params) => ask('sampling', params) },
      'sampling-tools': { sampleWithTools: (params) => ask('sampling', params) },
      roots: { listRoots: () => ask('roots') },
      log: { onLog: (log) => this.#tell({ log }) },
    };
    const offered = (offers as string[]).map((offer) => {
      if (!Object.hasOwn(callbacks, offer)) throw new Error(`"offers" takes ${Object.keys(callbacks).join(', ')}`);
      return callbacks[offer];
    });
    const options = Object.assign(
      { ...this.#options },
      revisions && { revisions },
      logLevel && { logLevel },
      ...offered,
    );
    const client = new Client({ name: 'reference-client', version: '1.0.0' }, options);
    this.#client = client;
    this.#link = client.attach((text) => this.#observer.message(text));
    this.#settle(client.connect(), undefined, () => ({ connected: client.negotiation.revision }));
  }

  #request(client: Client, { request, params, progress, cancelled, label }: JsonObject): void {
    const method = `${request}`;
    const { signal, abort } = cancellable();
    const onProgress = progress ? (report: unknown) => this.#tell({ progress: report, label }) : undefined;
    const options = { signal, onProgress };
    const helper = Object.hasOwn(HELPERS, method) ? HELPERS[method] : undefined;
    this.#cancels.set(label, abort);
    if (cancelled) abort();
    const outcome = helper ? helper(client, params as never, options) : client.request(method, params, options);
    this.#settle(outcome, label, (result) => ({ result: result ?? {} }));
  }

  #listen(client: Client, { listen, label }: JsonObject): void {
    const opened = client.listen(listen as SubscriptionFilter, ({ method, params }) =>
      this.#tell({ change: method, uri: params.uri, label }),
    );
    this.#settle(opened, label, (subscription) => {
      this.#cancels.set(label, () => subscription.close());
      return { listening: subscription.accepted };
    });
  }

  #settle<T>(outcome: Promise<T>, label: unknown, describe: (value: T) => JsonObject): void {
    outcome.then(
      (value) => this.#tell({ ...describe(value), label }),
      (error) => {
        const { kind, code } = isMcpError(error) ? error : { kind: messageOf(error), code: undefined };
        this.#tell({ error: kind, code, label });
      },
    );
  }

  #tell(event: JsonObject): void {
    // The round trip through JSON drops members that are undefined, as a transcript cannot name them.
    this.#observer.event(JSON.parse(JSON.stringify(event)));
  }
}

/** As much of an `AbortController` as a client needs, since a bare engine has none. */
function cancellable(): { signal: AbortSignal; abort(): void } {
  const listeners = new Set<() => void>();
  const signal = {
    aborted: false,
    addEventListener: (_: string, listener: () => void) => listeners.add(listener),
    removeEventListener: (_: string, listener: () => void) => listeners.delete(listener),
  };
  const abort = (): void => {
    signal.aborted = true;
    for (const listener of listeners) listener();
  };
  return { signal: signal as unknown as AbortSignal, abort };
}

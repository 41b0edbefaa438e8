import { jobOf } from '../engine/call.ts';
import { Dispatcher } from '../engine/dispatcher.ts';
import { Environment } from '../engine/environment.ts';
import type { Incoming } from '../engine/job.ts';
import { andThen, isThenable, type MaybePromise } from '../engine/maybe.ts';
import type { Handler, Middleware } from '../engine/middleware.ts';
import type { Reply } from '../engine/reply.ts';
import type { JsonObject } from '../jsonrpc/messages.ts';
import { mergeCapabilities } from '../protocol/gate.ts';
import { CALL_TOOL, LISTS } from '../protocol/methods.ts';
import { type ParamHeader, paramHeaders } from '../protocol/param-headers.ts';
import type { Revision } from '../protocol/revisions.ts';
import type { JsonSchema } from '../protocol/schema.ts';
import { failedResult } from '../protocol/tool-error.ts';
import type { Implementation, InputRequest, InputRequired, ServerCapabilities } from '../protocol/types/index.ts';
import { type CallServices, ServerCall, type Settings } from './call.ts';
import { withFreshTwin } from './content.ts';
import type { Hooks } from './hooks.ts';
import { type Asking, ServerJob } from './job.ts';
import type { ServerOptions } from './options.ts';
import { ResultWriter } from './result-writer.ts';
import type { Offer, ServerTerms } from './terms.ts';

/** What a request addresses, such as a tool, as far as the caller may see it. */
export interface Subject {
  readonly settings?: Settings | undefined;
  /** The arguments that must be mirrored in headers. */
  readonly paramHeaders?: readonly ParamHeader[] | undefined;
}

type Job = ServerJob<ServerCall>;

/** The server's side of dispatch: what it offers, and the methods through which features add to that. */
export class ServerDispatcher extends Dispatcher<ServerCall, Job> implements Offer, CallServices {
  readonly info: Implementation;
  readonly options: ServerOptions;
  readonly withHandshake: readonly Revision[];
  readonly withoutHandshake: readonly Revision[];
  readonly results: ResultWriter;
  /** Replaced, never changed, so that terms keep what was declared to their peer. */
  #capabilities: ServerCapabilities = {};
  #hooks: Hooks = {};
  /** The handlers of features. One that has nothing to serve yet gives way to the catch-all. */
  readonly #builtIn = new Map<string, Handler<ServerCall>>();
  readonly #subjectFinders = new Map<string, (call: ServerCall) => Subject | undefined>();
  readonly #paramHeaders = new WeakMap<JsonSchema, readonly ParamHeader[]>();

  constructor(info: Implementation, options: ServerOptions) {
    super(new Environment(options), 'client');
    const { revisions } = this.env;
    this.info = info;
    this.options = options;
    this.withHandshake = revisions.filter((revision) => revision.handshake);
    this.withoutHandshake = revisions.filter((revision) => !revision.handshake);
    this.results = new ResultWriter(info);
  }

  get capabilities(): ServerCapabilities {
    return this.#capabilities;
  }

  get hooks(): Readonly<Hooks> {
    return this.#hooks;
  }

  addHooks(hooks: Hooks): void {
    this.#hooks = { ...this.#hooks, ...hooks };
    this.declare({});
  }

  /** Adds capabilities. What was declared before stands. A server that can announce changes says so for each list. */
  declare(added: ServerCapabilities): void {
    let all = mergeCapabilities(this.#capabilities, added);
    for (const list of this.#hooks.changes ? LISTS : []) {
      const announced = list === 'resources' ? { listChanged: true, subscribe: true } : { listChanged: true };
      if (all[list]) all = mergeCapabilities(all, { [list]: announced });
    }
    this.#capabilities = all;
  }

  /** Sets a feature's handler, which gives way to the user's own, and until {@link promote} to the catch-all too. */
  offer(method: string, handler: Handler<ServerCall>): void {
    this.#builtIn.set(method, handler);
  }

  offers(method: string): boolean {
    return this.#builtIn.has(method);
  }

  /** Makes a feature's handlers come before the catch-all, now that they have something to serve. */
  promote(...methods: string[]): void {
    for (const method of methods) {
      const handler = this.#builtIn.get(method);
      if (handler && !this.handlerOf(method)) this.handle(method, handler);
    }
  }

  /** Whether a feature's own handler serves a method, rather than one of the user's. */
  isBuiltIn(method: string): boolean {
    return this.#builtIn.has(method) && this.handlerOf(method) === this.#builtIn.get(method);
  }

  /** Says how to find what the requests of a method address. */
  addresses(method: string, find: (call: ServerCall) => Subject | undefined): void {
    this.#subjectFinders.set(method, find);
  }

  settingsOf(call: ServerCall): Settings | undefined {
    return this.#subjectFinders.get(call.method)?.(call)?.settings;
  }

  /** The arguments of a call that must be mirrored in headers. What is not registered here is asked of `inputSchemaOf`. */
  paramHeadersOf(name: string, call: ServerCall): MaybePromise<readonly ParamHeader[]> {
    const own = this.#subjectFinders.get(call.method)?.(call);
    if (own) return own.paramHeaders ?? [];
    return andThen(this.options.inputSchemaOf?.(name, call), (schema) => {
      if (schema && !this.#paramHeaders.has(schema)) {
        try {
          this.#paramHeaders.set(schema, paramHeaders(schema));
        } catch {
          // No client sends headers for annotations that are forbidden.
          this.#paramHeaders.set(schema, []);
        }
      }
      return (schema && this.#paramHeaders.get(schema)) ?? [];
    });
  }

  createJob(message: Incoming, terms: ServerTerms, reply: Reply, source: string): Job {
    const job = new ServerJob<ServerCall>(this, message, terms, reply, source);
    job.call = new ServerCall(job);
    return job;
  }

  askingOf(job: ServerJob): Asking {
    job.asking ??= this.#questions.begin(job);
    return job.asking;
  }

  awaitAnswer(job: ServerJob, question: InputRequest): Promise<JsonObject> {
    if (!this.#hooks.awaiting)
      throw new TypeError('Awaiting an answer needs the feature `awaitedQuestions`. Install it');
    return this.#hooks.awaiting.ask(job, question);
  }

  admitStream(expiresAt: number | undefined, end: () => void): () => void {
    if (!this.#hooks.changes) throw new TypeError('Keeping a call open needs the feature `subscriptions`. Install it');
    return this.#hooks.changes.admitStream(expiresAt, end);
  }

  describeError(exception: unknown, call: ServerCall): unknown {
    return this.env.guard(() => this.options.describeError?.(exception, call), undefined);
  }

  override use(middleware: Middleware<ServerCall>): void {
    super.use((call, next) => {
      const job = jobOf<Job>(call);
      const result = middleware(call, next);
      return isThenable(result) ? result.then((later) => withFreshTwin(job, later)) : withFreshTwin(job, result);
    });
  }

  protected override start(job: Job): MaybePromise<unknown> {
    if (job.params.requestState == null) return this.run(job);
    const { awaiting, questions } = this.#hooks;
    return awaiting?.continue(job) ?? andThen(questions?.open(job), () => (job.isOver ? undefined : this.run(job)));
  }

  protected override conclude(job: Job, result: unknown): MaybePromise<unknown> {
    const need = result as InputRequired | undefined;
    if (need?.resultType === 'input_required' && !job.isRelayed) return this.#questions.settle(job, need);
    job.asking?.requireAllAsked();
    return result;
  }

  protected override recover(job: Job, exception: unknown): JsonObject | undefined {
    const reason = job.abortReason;
    if (!reason) return job.call.resultFor(exception);
    return job.method === CALL_TOOL && reason.kind === 'timeout'
      ? failedResult(reason.message, reason.kind)
      : undefined;
  }

  protected override lastResort(method: string): Handler<ServerCall> | undefined {
    return this.#builtIn.get(method);
  }

  protected encodeResult(job: Job, result: unknown): string {
    return this.results.write(job, result);
  }

  get #questions(): NonNullable<Hooks['questions']> {
    if (!this.#hooks.questions)
      throw new TypeError('Asking the client needs the feature `questions` or `awaitedQuestions`. Install it');
    return this.#hooks.questions;
  }
}

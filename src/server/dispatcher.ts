import type { Incoming } from '../engine/call.ts';
import { Dispatcher, type Handler, type Middleware } from '../engine/dispatcher.ts';
import type { Environment } from '../engine/environment.ts';
import { isThenable, type MaybePromise, noop } from '../engine/maybe.ts';
import type { Reply } from '../engine/reply.ts';
import { membersOf, prependMembers } from '../jsonrpc/codec.ts';
import { stringifyExact } from '../jsonrpc/exact-number.ts';
import { merge } from '../jsonrpc/merge.ts';
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import type { McpError } from '../protocol/errors.ts';
import { mergeCapabilities } from '../protocol/gate.ts';
import { META_SERVER_INFO, metaOf } from '../protocol/meta.ts';
import { CALL_TOOL } from '../protocol/methods.ts';
import type { Revision, RevisionId } from '../protocol/revisions.ts';
import { without } from '../protocol/shape.ts';
import { failedResult, resultOfToolError } from '../protocol/tool-error.ts';
import type { Implementation, InputRequired, ServerCapabilities } from '../protocol/types/index.ts';
import { ServerCall } from './call.ts';
import { plainResultMembers, withFreshTwin } from './content.ts';
import { askAndRunAgain, needAsResult, unseal } from './input.ts';
import { carriedBy } from './round.ts';
import { Sealer } from './sealer.ts';
import type { Settings } from './settings.ts';
import type { SharedState } from './shared.ts';
import { subscriptionIdMember } from './subscriber.ts';
import type { Offer, ServerTerms } from './terms.ts';
import { Topics } from './topics.ts';

const UNCACHED = { ttlMs: 0, cacheScope: 'private' };

/** The server's side of dispatch: what it offers, and how its results are fitted to each revision. */
export class ServerDispatcher extends Dispatcher<ServerCall> implements Offer {
  readonly info: Implementation;
  readonly withHandshake: readonly Revision[];
  readonly withoutHandshake: readonly Revision[];
  /** Replaced, never changed, so that terms keep what was declared to their peer. */
  capabilities: ServerCapabilities = {};
  readonly sealer: Sealer;
  readonly topics: Topics;
  shared: SharedState = {};
  /** For each method that addresses a tool, prompt or resource, finds the settings of that. */
  readonly subjects = new Map<string, (call: ServerCall) => Settings | undefined>();
  /** Results that never change, with their text in each revision. */
  readonly constants = new WeakMap<object, Partial<Record<RevisionId, string>>>();
  /** What every result starts with in a revision without a handshake. */
  readonly #head: string;
  readonly #meta: JsonObject;
  readonly #cacheableHead: string;
  readonly #opening: string;

  constructor(env: Environment, info: Implementation) {
    super(env, 'client');
    this.info = info;
    this.withHandshake = env.revisions.filter((revision) => revision.handshake);
    this.withoutHandshake = env.revisions.filter((revision) => !revision.handshake);
    this.sealer = new Sealer(env);
    this.topics = new Topics(env);
    this.#meta = { [META_SERVER_INFO]: info };
    this.#head = membersOf({ resultType: 'complete', _meta: this.#meta });
    this.#opening = `{${this.#head},`;
    this.#cacheableHead = `${this.#head},${membersOf(UNCACHED)}`;
  }

  createCall(message: Incoming, terms: ServerTerms, reply: Reply, source: string): ServerCall {
    return new ServerCall(this, message, terms, reply, source);
  }

  /** Adds capabilities. What was declared before stands. */
  declare(added: ServerCapabilities): void {
    this.capabilities = mergeCapabilities(this.capabilities, added);
  }

  /** Makes built-in handlers come before the catch-all, now that they have something to serve. */
  promote(...methods: string[]): void {
    for (const method of methods) {
      if (!this.handlers.has(method)) this.handlers.set(method, this.defaults.get(method) as Handler<ServerCall>);
    }
  }

  override use(middleware: Middleware<ServerCall>): void {
    super.use((call, next) => {
      const result = middleware(call, next);
      return isThenable(result) ? result.then((later) => withFreshTwin(call, later)) : withFreshTwin(call, result);
    });
  }

  override run(call: ServerCall): MaybePromise<unknown> {
    if (call.params.requestState == null || call.row?.asksInput !== true) return super.run(call);
    const opening = unseal(call);
    // State that reaches the catch-all and is not ours is some other server's, and passes through.
    const opened = this.handlers.has(call.method) ? opening : opening.catch(noop);
    return opened.then(() => (call.phase === 'over' ? undefined : super.run(call)));
  }

  /** Runs a call again that has been given its answers. */
  runRound(call: ServerCall): MaybePromise<unknown> {
    return super.run(call);
  }

  protected override recover(call: ServerCall, exception: unknown, aborted: boolean): JsonObject | undefined {
    if (call.method !== CALL_TOOL) return undefined;
    if (!aborted) return resultOfToolError(exception);
    const { kind, message } = exception as McpError;
    return kind === 'timeout' ? failedResult(message, kind) : undefined;
  }

  protected encodeResult(call: ServerCall, value: unknown): string | PromiseLike<unknown> {
    const result = value ?? {};
    if (!isObject(result)) throw new TypeError(`The result of ${call.method} must be an object`);
    const { revision } = call.terms;
    if (result.resultType === 'input_required') {
      // A method that we do not know may be passing through a proxy, which keeps no state of its own.
      if (call.row ? !call.row.asksInput : carriedBy(result as InputRequired)) {
        throw new TypeError(
          `A handler of ${call.method} cannot ask for input: its method is not defined with asksInput`,
        );
      }
      if (revision.handshake) return askAndRunAgain(call, result as InputRequired);
      const need = needAsResult(call, result as InputRequired);
      return isThenable(need) ? need : this.#withDefaults(need, false);
    }
    if (call.windDown) {
      const meta = `${subscriptionIdMember(call.id)},${membersOf(this.#meta)}`;
      return `{"resultType":"complete","_meta":{${meta}}}`;
    }
    const texts = call.row?.itemKey === undefined ? undefined : this.constants.get(result);
    if (texts === undefined) return this.#encodeComplete(call, result);
    texts[revision.id] ??= this.#encodeComplete(call, result);
    return texts[revision.id] as string;
  }

  #encodeComplete({ row, twin, terms: { revision } }: ServerCall, result: JsonObject): string {
    const shaped = row?.shape ? row.shape(result, revision, row.items as string) : result;
    const cacheable = row?.cacheable === true;
    const isPlain =
      shaped.resultType === undefined &&
      shaped._meta === undefined &&
      (!cacheable || (shaped.ttlMs === undefined && shaped.cacheScope === undefined));
    if (!isPlain)
      return revision.handshake ? withoutDefaults(shaped, cacheable) : this.#withDefaults(shaped, cacheable);
    const members = cacheable ? undefined : plainResultMembers(shaped, twin);
    if (members !== undefined) return `${revision.handshake ? '{' : this.#opening}${members}}`;
    const json = stringifyExact(shaped);
    if (shaped.toJSON !== undefined && !json?.startsWith('{')) throw new TypeError('A result must be a JSON object');
    return revision.handshake ? json : prependMembers(cacheable ? this.#cacheableHead : this.#head, json);
  }

  #withDefaults(result: JsonObject, cacheable: boolean): string {
    const resultType = result.resultType ?? 'complete';
    const full: JsonObject = merge(result, { resultType, _meta: merge(metaOf(result), this.#meta) });
    if (cacheable && resultType === 'complete') {
      full.ttlMs = Math.min(Math.max(Math.floor(Number(result.ttlMs)) || 0, 0), Number.MAX_SAFE_INTEGER);
      full.cacheScope = result.cacheScope === 'public' ? 'public' : UNCACHED.cacheScope;
    }
    return stringifyExact(full);
  }
}

/** Takes out what only revisions without a handshake have. */
function withoutDefaults(result: JsonObject, cacheable: boolean): string {
  const meta = metaOf(result) && without(result._meta as JsonObject, META_SERVER_INFO);
  const hints = cacheable ? { ttlMs: undefined, cacheScope: undefined } : undefined;
  const _meta = meta && Object.keys(meta).length > 0 ? meta : undefined;
  return stringifyExact(merge(result, { resultType: undefined, _meta, ...hints }));
}

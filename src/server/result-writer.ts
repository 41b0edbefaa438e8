import { encodeId, membersOf, prependMembers } from '../jsonrpc/codec.ts';
import { stringifyExact } from '../jsonrpc/exact-number.ts';
import { merge } from '../jsonrpc/merge.ts';
import { isObject, type JsonObject, type RequestId } from '../jsonrpc/messages.ts';
import { META_SERVER_INFO, META_SUBSCRIPTION_ID, metaOf } from '../protocol/meta.ts';
import type { RevisionId } from '../protocol/revisions.ts';
import { without } from '../protocol/shape.ts';
import type { Implementation } from '../protocol/types/index.ts';
import { plainResultMembers } from './content.ts';
import type { ServerJob } from './job.ts';

const UNCACHED = { ttlMs: 0, cacheScope: 'private' };

/** The member of `_meta` that names a subscription. It is written by hand, since JSON cannot write a `bigint`. */
export function subscriptionIdMember(id: RequestId | undefined): string {
  return id === undefined ? '' : `"${META_SUBSCRIPTION_ID}":${encodeId(id)}`;
}

/** The params of a notification as JSON, with the subscription that it belongs to in their `_meta`. */
export function withSubscriptionId(params: JsonObject = {}, id: RequestId | undefined): string {
  const meta = prependMembers(
    subscriptionIdMember(id),
    stringifyExact(without(metaOf(params) ?? {}, META_SUBSCRIPTION_ID)),
  );
  return prependMembers(`"_meta":${meta}`, stringifyExact(without(params, '_meta')));
}

/** Fits a server's results to each revision, and serialises them. */
export class ResultWriter {
  /** Results that never change, with their text in each revision. */
  readonly #constants = new WeakMap<object, Partial<Record<RevisionId, string>>>();
  /** What every result starts with in a revision without a handshake. */
  readonly #head: string;
  readonly #meta: JsonObject;
  readonly #cacheableHead: string;
  readonly #opening: string;

  constructor(info: Implementation) {
    this.#meta = { [META_SERVER_INFO]: info };
    this.#head = membersOf({ resultType: 'complete', _meta: this.#meta });
    this.#opening = `{${this.#head},`;
    this.#cacheableHead = `${this.#head},${membersOf(UNCACHED)}`;
  }

  /** Has the result of a cacheable method serialised only once for each revision. */
  keepConstant(page: JsonObject): void {
    if (!this.#constants.has(page)) this.#constants.set(page, {});
  }

  write(job: ServerJob, value: unknown): string {
    const result = value ?? {};
    if (!isObject(result)) throw new TypeError(`The result of ${job.method} must be an object`);
    if (result.resultType === 'input_required') return this.#withDefaults(result, false);
    if (job.wasKeptOpen) {
      return `{"resultType":"complete","_meta":{${subscriptionIdMember(job.id)},${membersOf(this.#meta)}}}`;
    }
    const texts = job.row?.cacheable ? this.#constants.get(result) : undefined;
    if (texts === undefined) return this.#writeComplete(job, result);
    const { id } = job.terms.revision;
    texts[id] ??= this.#writeComplete(job, result);
    return texts[id];
  }

  #writeComplete({ row, twin, terms: { revision } }: ServerJob, result: JsonObject): string {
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
  if (!cacheable && result.resultType === undefined && isOwnMeta(result._meta)) return stringifyExact(result);
  const meta = metaOf(result) && without(result._meta as JsonObject, META_SERVER_INFO);
  const hints = cacheable ? { ttlMs: undefined, cacheScope: undefined } : undefined;
  const _meta = meta && Object.keys(meta).length > 0 ? meta : undefined;
  return stringifyExact(merge(result, { resultType: undefined, _meta, ...hints }));
}

function isOwnMeta(meta: unknown): boolean {
  return isObject(meta) && meta[META_SERVER_INFO] === undefined && Object.keys(meta).length > 0;
}

import type { Outgoing } from '../engine/outgoing.ts';
import { encodeId, membersOf, prependMembers } from '../jsonrpc/codec.ts';
import { stringifyExact } from '../jsonrpc/exact-number.ts';
import { merge } from '../jsonrpc/merge.ts';
import type { JsonObject } from '../jsonrpc/messages.ts';
import type { Terms } from '../protocol/gate.ts';
import { META_CLIENT_CAPABILITIES, META_CLIENT_INFO, META_LOG_LEVEL, META_REVISION, metaOf } from '../protocol/meta.ts';
import { without } from '../protocol/shape.ts';
import type { LogLevel } from '../protocol/types/index.ts';
import type { CallOptions } from './options.ts';

/** The keys of `_meta` that are the connection's to set, so that a proxy cannot pass on another's by mistake. */
const OWN_META = [META_REVISION, META_CLIENT_CAPABILITIES, META_CLIENT_INFO, META_LOG_LEVEL, 'progressToken'];

/** Serialises the params of requests, with the `_meta` that their terms call for. */
export class ParamsWriter {
  readonly logLevel: LogLevel | undefined;
  readonly #terms: Terms;
  /** The members that nearly every request's `_meta` has, serialised once. */
  readonly #usualMeta: string;

  constructor(terms: Terms, logLevel: LogLevel | undefined) {
    this.#terms = terms;
    this.logLevel = logLevel;
    this.#usualMeta = membersOf(this.#ownMeta({}));
  }

  /** A request's progress token is its id. */
  write({ id, params, options }: Outgoing<CallOptions>): string | undefined {
    const progressToken = options.onProgress && id;
    if (params?._meta !== undefined || options.capabilities || options.logLevel) {
      const _meta = merge(without(metaOf(params) ?? {}, ...OWN_META), { progressToken, ...this.#ownMeta(options) });
      return stringifyExact(merge(params, { _meta }));
    }
    const usual = this.#usualMeta;
    const meta = progressToken ? `"progressToken":${encodeId(progressToken)}${usual && ','}${usual}` : usual;
    const json = stringifyExact(params);
    return meta ? prependMembers(`"_meta":{${meta}}`, json ?? '{}') : json;
  }

  #ownMeta({ capabilities, logLevel = this.logLevel }: CallOptions): JsonObject {
    const { revision, clientCapabilities, clientInfo, serverCapabilities } = this.#terms;
    if (revision.handshake) return {};
    return {
      [META_REVISION]: revision.id,
      [META_CLIENT_CAPABILITIES]: capabilities ?? clientCapabilities,
      [META_CLIENT_INFO]: clientInfo,
      [META_LOG_LEVEL]: serverCapabilities.logging ? logLevel : undefined,
    };
  }
}

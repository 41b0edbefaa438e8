import type { MaybePromise } from '../engine/maybe.ts';
import type { Reply } from '../engine/reply.ts';
import { invalidParams, RpcError } from '../jsonrpc/errors.ts';
import { type Decoded, isObject, type JsonObject, type RequestMessage } from '../jsonrpc/messages.ts';
import { quote } from '../jsonrpc/text.ts';
import type { Caller } from '../protocol/caller.ts';
import { UNSUPPORTED_REVISION } from '../protocol/errors.ts';
import type { Terms } from '../protocol/gate.ts';
import { META_CLIENT_CAPABILITIES, META_CLIENT_INFO, META_LOG_LEVEL, META_REVISION, metaOf } from '../protocol/meta.ts';
import { DISCOVER, INITIALIZE, LISTEN } from '../protocol/methods.ts';
import { findRevision, hasHandshake, type Revision } from '../protocol/revisions.ts';
import { type Implementation, LOG_LEVELS, type LogLevel, type ServerCapabilities } from '../protocol/types/index.ts';

/** The client at the other end of a pipe or an HTTP request: what the transport knows without being told by it. */
export interface Peer {
  readonly caller: Caller | undefined;
  readonly context: unknown;
  /** False on a pipe that has no caller, where `scopes` settings do not apply. */
  readonly checksScopes: boolean;
  /** On HTTP, reads a header of the request. */
  readonly request?: { header(name: string): string | undefined };
}

/** Where a transport remembers what a handshake-era peer asks of it. */
export interface Session {
  /** The least severe level that the peer wants. */
  readonly logLevel: LogLevel | undefined;
  /** The way to the client outside any call, where the session has one. */
  backchannel?(): Reply;
  open(terms: ServerTerms): MaybePromise<void>;
  setLogLevel(level: LogLevel): MaybePromise<void>;
  watch(uri: string, watched: boolean): MaybePromise<void>;
}

/** The terms of a request, as a server holds them. */
export interface ServerTerms extends Terms {
  readonly peer: Peer;
  /** The session, in revisions with a handshake. */
  readonly session: Session | undefined;
  /** The log level that this request asked for, in revisions without a handshake. */
  readonly logLevel: LogLevel | undefined;
}

/** What a server brings to the terms. */
export interface Offer {
  readonly info: Implementation;
  readonly capabilities: ServerCapabilities;
  /** The revisions that it speaks, split by era, newest first. */
  readonly withHandshake: readonly Revision[];
  readonly withoutHandshake: readonly Revision[];
}

/**
 * Whether a message carries its own terms, rather than belonging to a handshake. `isInSession` says that a handshake
 * came before it, and `announced` is the revision that the transport names, as an HTTP header does.
 */
export function standsAlone(offer: Offer, message: Decoded, isInSession: boolean, announced?: string): boolean {
  const { method, params } = message as Partial<RequestMessage>;
  if (offer.withoutHandshake.length === 0) return false;
  const meta = metaOf(params);
  const stated = meta?.[META_REVISION];
  if (stated != null) return !isInSession || !hasHandshake(stated as string);
  // Any message that gets this far lacks its terms. If it counts as standing alone, its error names the missing `_meta` key.
  if (findRevision(offer.withoutHandshake, announced)) return true;
  if (method === INITIALIZE) return false;
  const looksAlone = method === DISCOVER || method === LISTEN || meta?.[META_CLIENT_CAPABILITIES] != null;
  return offer.withHandshake.length === 0 || (looksAlone && !isInSession);
}

export function makeTerms(
  offer: Offer,
  revision: Revision,
  capabilities: unknown,
  info: unknown,
  peer: Peer,
  session?: Session,
  logLevel?: LogLevel,
): ServerTerms {
  return {
    revision,
    clientCapabilities: isObject(capabilities) ? capabilities : {},
    clientInfo: isObject(info) ? (info as Implementation) : undefined,
    serverCapabilities: offer.capabilities,
    serverInfo: offer.info,
    peer,
    session,
    logLevel,
  };
}

/** The terms that `initialize` asks for, or our counter-offer. */
export function handshakeTerms(offer: Offer, params: JsonObject = {}, peer: Peer, session: Session): ServerTerms {
  const { protocolVersion, capabilities, clientInfo } = params;
  if (typeof protocolVersion !== 'string') throw invalidParams('initialize needs a protocolVersion');
  const revision = findRevision(offer.withHandshake, protocolVersion) ?? offer.withHandshake[0];
  if (!revision) throw unsupportedRevision(offer, protocolVersion);
  return makeTerms(offer, revision, capabilities, clientInfo, peer, session);
}

/** Throws unless `_meta` has the keys that every request without a handshake needs. */
export function requireTermsIn(meta: JsonObject | undefined): asserts meta is JsonObject {
  const hasRevision = typeof meta?.[META_REVISION] === 'string';
  if (hasRevision && isObject(meta[META_CLIENT_CAPABILITIES])) return;
  const missing = hasRevision ? META_CLIENT_CAPABILITIES : META_REVISION;
  throw invalidParams(`The request is not negotiated: params._meta lacks "${missing}"`);
}

/** The terms that a request carries itself. */
export function requestTerms(offer: Offer, meta: JsonObject | undefined, peer: Peer): ServerTerms {
  requireTermsIn(meta);
  const revision = findRevision(offer.withoutHandshake, meta[META_REVISION]);
  if (!revision) throw unsupportedRevision(offer, meta[META_REVISION] as string);
  const level = meta[META_LOG_LEVEL];
  const logLevel = level == null ? undefined : checkedLogLevel(level);
  return makeTerms(offer, revision, meta[META_CLIENT_CAPABILITIES], meta[META_CLIENT_INFO], peer, undefined, logLevel);
}

export function checkedLogLevel(level: unknown): LogLevel {
  if (LOG_LEVELS.includes(level as LogLevel)) return level as LogLevel;
  throw invalidParams(`The log level ${quote(level)} is none of ${LOG_LEVELS.join(', ')}`);
}

export function supportedRevisions({ withoutHandshake, withHandshake }: Offer): string[] {
  return [...withoutHandshake, ...withHandshake].map((revision) => revision.id);
}

function unsupportedRevision(offer: Offer, requested: string): RpcError {
  // The refused revision is not suggested again, as when a peer names 2025-11-25 in `_meta` instead of in `initialize`.
  const supported = supportedRevisions(offer).filter((id, _, all) => id !== requested || all.length === 1);
  const message = `Revision ${quote(requested)} is not negotiated this way. Supported: ${supported.join(', ')}`;
  return new RpcError(UNSUPPORTED_REVISION, message, { supported, requested: requested.slice(0, 100) });
}

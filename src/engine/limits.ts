import { DEFAULT_DECODE_LIMITS, encodeRequest } from '../jsonrpc/codec.ts';
import type { RequestId } from '../jsonrpc/messages.ts';
import { exceedsBytes } from '../jsonrpc/text.ts';
import { limitError } from '../protocol/errors.ts';

/** Every bound that the engine keeps. Times are in milliseconds, and `Infinity` lifts a limit. */
export interface Limits {
  /** The size of one message, in either direction. */
  readonly maxMessageBytes: number;
  /** How deeply a message may nest. */
  readonly maxDepth: number;
  readonly maxBatchLength: number;
  /** Requests in flight, subscriptions apart. A server answers further ones with "busy"; a client makes its own wait. */
  readonly maxRequestsPerPeer: number;
  /** Requests in flight from all peers together, subscriptions apart. */
  readonly maxRequests: number;
  /** All that peers can make us hold: messages being read, calls at their parsed weight, and unread output. */
  readonly maxHeldBytes: number;
  /** One peer's share of that. */
  readonly maxHeldBytesPerPeer: number;
  /** Output that a peer has not read yet. Beyond it, no new work starts for that peer. */
  readonly maxUnsentBytes: number;
  /** How long a request may go without an answer or progress. */
  readonly requestTimeout: number;
  /** How long a request may take in all. */
  readonly totalTimeout: number;
  readonly handlerTimeout: number;
  /** How long closing waits for calls in flight. */
  readonly shutdownGrace: number;
  /** How long a client waits for `server/discover` on a pipe before it tries `initialize` as well. */
  readonly probeTimeout: number;
  /** Rounds of questions for one call. */
  readonly maxInputRounds: number;
  readonly maxQuestionsPerRound: number;
  /** The sum of `maxTokens` that a server may ask a client for during one call. */
  readonly maxSamplingTokens: number;
  /** How long sealed state is accepted. */
  readonly stateLifetime: number;
  /** Pages that a client fetches for one list. */
  readonly maxPages: number;
  /** The size of a client's result cache. */
  readonly maxCacheBytes: number;
  /** Open subscriptions and GET streams on one server. */
  readonly maxSubscriptions: number;
  /** Resources that one subscription or session may watch. */
  readonly maxWatchedResources: number;
}

const MEBIBYTE = 1_048_576;
const MINUTE = 60_000;

export function defaultLimits(): Limits {
  return {
    ...DEFAULT_DECODE_LIMITS,
    maxRequestsPerPeer: 1024,
    maxRequests: 16_384,
    maxHeldBytes: 1024 * MEBIBYTE,
    maxHeldBytesPerPeer: 384 * MEBIBYTE,
    maxUnsentBytes: 8 * MEBIBYTE,
    requestTimeout: MINUTE,
    totalTimeout: 10 * MINUTE,
    handlerTimeout: 10 * MINUTE,
    shutdownGrace: 5000,
    probeTimeout: 3000,
    maxInputRounds: 10,
    maxQuestionsPerRound: 32,
    maxSamplingTokens: 200_000,
    stateLifetime: 10 * MINUTE,
    maxPages: 1000,
    maxCacheBytes: 16 * MEBIBYTE,
    maxSubscriptions: 100_000,
    maxWatchedResources: 1024,
  };
}

/** Applies a user's limits. A misspelt or senseless one throws, since it would otherwise be ignored in silence. */
export function withLimits<T extends object>(defaults: T, chosen: Partial<T> = {}): T {
  const limits = { ...defaults } as Record<string, unknown>;
  for (const [name, value] of Object.entries(chosen)) {
    if (!Object.hasOwn(limits, name))
      throw new TypeError(`limits.${name} is none of ${Object.keys(limits).join(', ')}`);
    if (value === undefined) continue;
    if (typeof value !== 'number' || !(value >= 0)) throw new TypeError(`limits.${name} must be a number, 0 or more`);
    limits[name] = value;
  }
  return limits as T;
}

/** Writes a request or notification of ours. Throws if it is too large to send. */
export function encodeWithin(limits: Limits, id: RequestId | undefined, method: string, paramsJson?: string): string {
  const text = encodeRequest(id, method, paramsJson);
  if (!exceedsBytes(text, limits.maxMessageBytes)) return text;
  throw limitError('The message', 'maxMessageBytes', limits.maxMessageBytes, 'not-sent', method);
}

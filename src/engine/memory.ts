import { INVALID_REQUEST, overLimit, RpcError } from '../jsonrpc/errors.ts';
import type { InvalidMessage } from '../jsonrpc/messages.ts';
import { salvage } from '../jsonrpc/salvage.ts';
import { MOST_BYTES_PER_CHARACTER, weigh } from '../jsonrpc/weight.ts';
import { busyAtLimit } from './busy.ts';
import { InFlight } from './in-flight.ts';
import type { Limits } from './limits.ts';

/** What bytes are held for: messages being read or served, subscriptions, or what the peer has not read yet. */
export type Use = 'work' | 'watching' | 'output';

/** Names the peer whose share is charged. `undefined` is for peers that cannot be told apart, who have no share. */
export type Account = string | symbol | undefined;

type Holdings = Record<Use, number>;

/** What a call in flight takes beside its message. */
const CALL_OVERHEAD = 1024;
/** A message up to this length is always read, since it may be a cancellation or an answer that frees memory. */
export const ALWAYS_READ = 16_384;
/** The part of the whole budget that each use may take. */
const PART = { work: 0.5, watching: 0.375 };
const NOTHING: Holdings = { work: 0, watching: 0, output: 0 };

/**
 * Counts the bytes that peers make one server or client hold, and says when there is no room for more.
 *
 * Of `maxHeldBytes`, work may take half and subscriptions three eighths, so that neither starves the other. Answers may
 * take whatever is free, as their calls have run. The last eighth is kept from peers that are over their share.
 */
export class MemoryBudget {
  #total = 0;
  readonly #limits: Limits;
  readonly #all: Holdings = { ...NOTHING };
  readonly #peers = new InFlight<Account, Holdings>();
  /** While less than this is held, every rule is met, and a rough weight will do. */
  readonly #plenty: number;
  #abandoned: FinalizationRegistry<() => void> | undefined;

  constructor(limits: Limits) {
    this.#limits = limits;
    this.#plenty = Math.min(limits.maxHeldBytes / 4, limits.maxHeldBytesPerPeer) / 8;
  }

  get heldBytes(): number {
    return this.#total;
  }

  /** Charges bytes, or with a negative number gives them back. */
  add(account: Account, use: Use, bytes: number): void {
    if (bytes === 0) return;
    this.#total += bytes;
    this.#all[use] += bytes;
    if (account === undefined) return;
    let peer = this.#peers.get(account);
    if (!peer) {
      peer = { ...NOTHING };
      this.#peers.set(account, peer);
    }
    peer[use] += bytes;
    if (peer.work + peer.watching + peer.output === 0) this.#peers.delete(account);
  }

  /** Why more bytes cannot be held, if they cannot. */
  refusal(account: Account, use: Use, bytes: number): RpcError | undefined {
    const option = this.#passedLimit(account, use, bytes);
    if (!option) return undefined;
    const limit = this.#limits[option];
    if (use === 'output' || bytes <= this.#mostAtOnce(use)) return busyAtLimit('The memory in use', option, limit);
    // The message would not fit even with nothing else held, so the peer is not told to try again.
    return new RpcError(INVALID_REQUEST, overLimit('The memory that the message needs', option, limit), { option });
  }

  hasRoom(account: Account, use: Use, bytes: number): boolean {
    return this.#passedLimit(account, use, bytes) === undefined;
  }

  /** Like {@link refusal}, for a message. It is weighed only if the worst that its length allows would not fit. */
  refusalOf(account: Account, use: Use, text: string): RpcError | undefined {
    if (this.hasRoom(account, use, mostWeight(text))) return undefined;
    return this.refusal(account, use, weigh(text) + CALL_OVERHEAD);
  }

  /** Stands in for a long message that there is no room to parse. */
  refuseUnread(account: Account, text: string): InvalidMessage | undefined {
    const isExempt = text.length <= ALWAYS_READ || text.length > this.#limits.maxMessageBytes;
    const refusal = isExempt ? undefined : this.refusalOf(account, 'work', text);
    return refusal && unread(refusal, text, text);
  }

  /** Whether so little is held that a message may be charged at the most that it could weigh. */
  isRoomyFor(text: string): boolean {
    return this.#total + mostWeight(text) <= this.#plenty;
  }

  /** What to charge for keeping a message. A subscription is kept for long, so it is always weighed. */
  weightOf(text: string, use: Use = 'work'): number {
    return use === 'work' && this.isRoomyFor(text) ? mostWeight(text) : weigh(text) + CALL_OVERHEAD;
  }

  /**
   * For a handler that runs on after its call was aborted, and may never finish: `release` is called if `holder` is
   * collected first. Where the runtime cannot tell, it is called now.
   */
  releaseWith(holder: object, release: () => void): void {
    if (typeof FinalizationRegistry === 'undefined') release();
    else {
      this.#abandoned ??= new FinalizationRegistry((then) => then());
      this.#abandoned.register(holder, release);
    }
  }

  #mostAtOnce(use: 'work' | 'watching'): number {
    const { maxHeldBytes, maxHeldBytesPerPeer } = this.#limits;
    return Math.min(maxHeldBytes * PART[use], maxHeldBytesPerPeer / (use === 'work' ? 1 : 2));
  }

  #passedLimit(account: Account, use: Use, bytes: number): 'maxHeldBytes' | 'maxHeldBytesPerPeer' | undefined {
    const total = this.#total + bytes;
    if (total <= this.#plenty) return undefined;
    const { maxHeldBytes: budget, maxHeldBytesPerPeer: share } = this.#limits;
    const { work, watching, output } = this.#peers.get(account) ?? NOTHING;
    const isOverShare = use === 'watching' ? watching + bytes > share / 2 : work + output + bytes > share;
    if (use === 'output') return total > budget * (isOverShare ? 7 / 8 : 1) ? 'maxHeldBytes' : undefined;
    if (isOverShare) return 'maxHeldBytesPerPeer';
    // New work stops a little early, so that what was let in can still be answered.
    const isFull = total > budget * (15 / 16) || this.#all[use] + bytes > budget * PART[use];
    return isFull ? 'maxHeldBytes' : undefined;
  }
}

function mostWeight(text: string): number {
  return text.length * MOST_BYTES_PER_CHARACTER + CALL_OVERHEAD;
}

/** Describes a message that was refused before it was parsed, from its two ends. */
export function unread({ code, message, data }: RpcError, head: string, tail: string): InvalidMessage {
  return { ...salvage({ code, message, data }, head, tail), option: (data as { option: string }).option };
}

/** Bytes that are held for one purpose, whose number changes, as with the unread output of one connection. */
export class Charge {
  readonly #memory: MemoryBudget;
  readonly #account: Account;
  readonly #use: Use;
  #bytes = 0;

  constructor(memory: MemoryBudget, account: Account, use: Use) {
    this.#memory = memory;
    this.#account = account;
    this.#use = use;
  }

  get bytes(): number {
    return this.#bytes;
  }

  set(bytes: number): void {
    this.#memory.add(this.#account, this.#use, bytes - this.#bytes);
    this.#bytes = bytes;
  }

  /** Takes more bytes if there is room, and otherwise gives the reason. */
  grow(bytes: number): RpcError | undefined {
    const refusal = this.#memory.refusal(this.#account, this.#use, bytes);
    if (!refusal) this.set(this.#bytes + bytes);
    return refusal;
  }

  /** Gives the bytes back once `holder` is collected, unless that is done sooner. */
  endWith(holder: object): void {
    this.#memory.releaseWith(holder, () => this.set(0));
  }
}

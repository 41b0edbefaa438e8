import { base64ToText, textToBase64 } from '../headers.ts';

/** What a session id says. */
export interface SessionTicket {
  readonly callerId: string;
  /** Names the caller and the session together, wherever something is kept for them. */
  readonly key: string;
  readonly stamp: string;
  /** The revision, the client's capabilities and its info. The last two are in the store if they were too long. */
  readonly terms: readonly [revision: unknown, capabilities?: unknown, info?: unknown];
}

/** Format version, 128 random bits, a tag of the caller, the store's stamp, and the terms as Base64url of JSON. */
const FORMAT = /^1\.([\da-f]{32})\.(\w{1,7})\.([\w-]{0,64})\.([\w-]{1,4096})$/;
const MAX_REMEMBERED = 1000;
/** Only one in so many ids is remembered on reading. A busy session's soon is; most that are abandoned never are. */
const REMEMBER_EVERY = 32;

/** FNV-1a. It only lets another caller's id be refused outright; what protects a session's state is its key. */
function callerTag(random: string, callerId: string): string {
  let hash = 0x811c_9dc5;
  for (const character of random + callerId) hash = Math.imul(hash ^ (character.codePointAt(0) as number), 0x0100_0193);
  return (hash >>> 0).toString(36);
}

export function writeSessionId(random: string, callerId: string, stamp: string, termsJson: string): string {
  const terms = textToBase64(termsJson).replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '');
  return `1.${random}.${callerTag(random, callerId)}.${stamp}.${terms}`;
}

export function sessionKey(random: string, callerId: string): string {
  return `${random}:${callerId}`;
}

/** Reads session ids, and remembers some, so that a busy session's is not decoded each time. */
export class SessionIds {
  readonly #known = new Map<string, SessionTicket>();
  #misses = 0;

  /** Gives `undefined` for an id that is not ours, or not this caller's. */
  read(id: string, callerId: string): SessionTicket | undefined {
    const known = this.#known.get(id);
    if (known) return known.callerId === callerId ? known : undefined;
    const [, random = '', tag, stamp = '', encoded = ''] = FORMAT.exec(id) ?? [];
    if (tag !== callerTag(random, callerId)) return undefined;
    let terms: unknown;
    try {
      const padded = encoded.padEnd(Math.ceil(encoded.length / 4) * 4, '=');
      terms = JSON.parse(base64ToText(padded.replaceAll('-', '+').replaceAll('_', '/')));
    } catch {
      return undefined;
    }
    if (!Array.isArray(terms)) return undefined;
    const ticket: SessionTicket = { callerId, key: sessionKey(random, callerId), stamp, terms: terms as [unknown] };
    if (++this.#misses % REMEMBER_EVERY !== 0) return ticket;
    if (this.#known.size >= MAX_REMEMBERED) this.#known.clear();
    this.#known.set(id, ticket);
    return ticket;
  }
}

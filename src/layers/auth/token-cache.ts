import { quote } from '../../extend.ts';
import type { TokenCaller } from './claims.ts';
import { ExpiringMap } from './expiring-map.ts';
import type { ProtectOptions } from './options.ts';

/** Over 180 bits of a signature in base64url. */
const SIGNATURE_TAIL = 32;

/** The callers of credentials that have been verified lately. */
export class TokenCache {
  readonly #entries: ExpiringMap<{ credentials: string; caller: TokenCaller }>;
  readonly #cacheTime: number;
  /**
   * Where in a token its key starts. A JWT is keyed by the end of its signature, because hashing all of it would be most
   * of the cost of a look-up. Tokens for `verify` may all end alike, so they are keyed whole.
   */
  readonly #keyStart: number;

  constructor({ cacheTime = 60_000, cacheSize = 10_000, verify }: ProtectOptions) {
    for (const [name, value] of Object.entries({ cacheTime, cacheSize })) {
      if (!(value >= 0)) throw new RangeError(`${name} must be zero or more, not ${quote(String(value))}`);
    }
    this.#entries = new ExpiringMap(cacheSize);
    this.#cacheTime = cacheTime;
    this.#keyStart = verify ? 0 : -SIGNATURE_TAIL;
  }

  get(credentials: string): TokenCaller | undefined {
    const entry = this.#entries.get(credentials.slice(this.#keyStart));
    return entry?.credentials === credentials ? entry.caller : undefined;
  }

  /** Returns the caller. An entry that is there already keeps its time, so that use does not put off the next check. */
  remember(credentials: string, caller: TokenCaller): TokenCaller {
    if (this.get(credentials)) return caller;
    const until = Math.min(caller.expiresAt, Date.now() + this.#cacheTime);
    this.#entries.set(credentials.slice(this.#keyStart), { credentials, caller }, until);
    return caller;
  }
}

// Static tokens.
import { randomUUID } from 'node:crypto';
import { isObject, messageOf, quote } from '../../../extend.ts';
import type { Caller } from '../../../index.ts';
import { valueAt } from '../config/formats.ts';
import { readText } from '../config/jsonc.ts';
import type { Configuration } from '../config/keel-section.ts';
import type { Mistake } from '../config/mistakes.ts';
import type { Key } from '../config/service-settings.ts';
import { DEFAULT_TENANT } from '../party.ts';
import { sha256 } from '../values.ts';

const TOKEN = /^[\x21-\x7e]{16,4096}$/;
/** A token that may come from a variable, which cannot have changed. */
const REFERENCE = /[${%]/;
const BEARER = /^bearer +/i;

export class Keys {
  /**
   * Tokens are compared only as digests with this secret in them. The time that a comparison takes therefore does not
   * depend on how much of a token was guessed, nor on which key it is.
   */
  readonly #salt = randomUUID();
  readonly #callers = new Map<string, Caller>();
  readonly #tokenFiles = new Map<string, string>();

  /** Throws for a mistake, which never quotes a token. `beforeReading` gets each token's file. */
  constructor(
    keys: Readonly<Record<string, Key>>,
    configuration: Configuration,
    beforeReading: (file: string) => void,
  ) {
    const { tenants } = configuration.options;
    const mistakes: Mistake[] = [];
    for (const [name, key] of Object.entries(keys)) {
      try {
        const { tenant = DEFAULT_TENANT } = key;
        if (tenants && !Object.hasOwn(tenants, tenant)) throw new Error(`there is no tenant ${quote(tenant)}`);
        if (key.tokenFile !== undefined) {
          beforeReading(key.tokenFile);
          this.#tokenFiles.set(name, key.tokenFile);
        }
        const digest = sha256(this.#salt + tokenOf(key));
        const twin = this.#callers.get(digest);
        if (twin) throw new Error(`has the same token as ${quote(twin.subject)}`);
        this.#callers.set(digest, Object.freeze({ id: `key:${name}`, subject: name, tenant }));
      } catch (error) {
        mistakes.push({ path: ['keys', name], message: messageOf(error) });
      }
    }
    configuration.refuse(mistakes);
  }

  /**
   * Ends the keys whose tokens the operator has taken away, and gives their names. It is for a version of the file that
   * is refused, so `written` is whatever that has as its `keys`.
   */
  revoke(written: unknown, beforeReading: (file: string) => void): string[] {
    for (const file of this.#tokenFiles.values()) beforeReading(file);
    const isHeldBy = (key: Key, digest: string): boolean => {
      try {
        return sha256(this.#salt + tokenOf(key)) === digest;
      } catch {
        return false;
      }
    };
    const isRevoked = (name: string, digest: string): boolean => {
      if (isObject(written) && !Object.hasOwn(written, name)) return true;
      const token = valueAt(written, [name, 'token']);
      if (typeof token === 'string' && !REFERENCE.test(token)) return !isHeldBy({ token }, digest);
      const tokenFile = this.#tokenFiles.get(name);
      return tokenFile !== undefined && !isHeldBy({ tokenFile }, digest);
    };
    const ended = [...this.#callers].filter(([digest, { subject }]) => isRevoked(subject as string, digest));
    for (const [digest] of ended) this.#callers.delete(digest);
    return ended.map(([, { subject }]) => subject as string);
  }

  /** Takes an `Authorization` header. */
  callerOf(header: string | undefined): Caller | undefined {
    const scheme = header && BEARER.exec(header)?.[0];
    return scheme ? this.#callers.get(sha256(this.#salt + header.slice(scheme.length))) : undefined;
  }
}

function tokenOf({ token, tokenFile }: Key): string {
  if ((token === undefined) === (tokenFile === undefined)) throw new Error('needs either "token" or "tokenFile"');
  const text = (token ?? readText(tokenFile as string)).trim();
  if (TOKEN.test(text)) return text;
  throw new Error('its token must be 16 to 4096 ASCII characters without spaces. `openssl rand -hex 32` makes one');
}

import type { Environment } from '../../../engine/environment.ts';
import { type Cipher, lacking, randomHex } from '../../../engine/runtime.ts';
import { canonicalJson } from '../../../jsonrpc/canonical.ts';
import { invalidParams } from '../../../jsonrpc/errors.ts';
import { stringifyExact } from '../../../jsonrpc/exact-number.ts';
import { without } from '../../../protocol/shape.ts';
import type { ServerJob } from '../../job.ts';
import type { Carried } from './carried.ts';
import { paramsAsSent } from './round.ts';
import { webCipher } from './web-cipher.ts';

/** The version of the sealed format. */
const PREFIX = 'k1.';
const SHORTEST_KEY = 32;

/** Seals what a call carries between rounds, so that only the same caller and request can bring it back in time. */
export class Sealer {
  readonly #env: Environment;
  #keys: readonly string[] = [];
  #hasChosenKeys = false;
  #cipher: Cipher | undefined;

  constructor(env: Environment) {
    this.#env = env;
  }

  /** The first key seals, and each of them opens. */
  setKeys(keys: readonly string[], areDefault = false): void {
    if (!Array.isArray(keys) || keys.length === 0 || keys.some((key) => !(key?.length >= SHORTEST_KEY))) {
      throw new TypeError(`stateKeys must be a list of secrets, each of ${SHORTEST_KEY} characters or more`);
    }
    if (areDefault && this.#hasChosenKeys) return;
    this.#hasChosenKeys = !areDefault;
    this.#keys = [...keys];
  }

  async seal(job: ServerJob, carried: Carried): Promise<string> {
    const { runtime, limits } = this.#env;
    const cipher = this.#requireCipher();
    if (this.#keys.length === 0) this.#keys = [randomHex(runtime, SHORTEST_KEY, 'Sealed state')];
    const text = stringifyExact({ ...carried, expires: runtime.date() + limits.stateLifetime });
    return PREFIX + (await cipher.seal(this.#keys[0] as string, text, bindingOf(job)));
  }

  async open(job: ServerJob, sealed: unknown): Promise<Carried> {
    if (typeof sealed === 'string' && sealed.startsWith(PREFIX)) {
      const binding = bindingOf(job);
      for (const key of this.#keys) {
        let text: string;
        try {
          text = await this.#requireCipher().open(key, sealed.slice(PREFIX.length), binding);
        } catch {
          continue;
        }
        const { expires, ...carried } = this.#env.parse<Carried & { expires: number | null }>(text);
        // JSON writes a lifetime of Infinity as null.
        if (expires === null || expires > this.#env.runtime.date()) return carried;
        throw invalidParams('requestState has expired (limits.stateLifetime). Send the request again without it');
      }
    }
    throw invalidParams(
      'requestState was altered, or belongs to another caller, request or key (stateKeys). Send the request again without it',
    );
  }

  #requireCipher(): Cipher {
    this.#cipher ??= this.#env.runtime.cipher ?? webCipher();
    if (!this.#cipher) throw lacking('cipher', 'Sealed state');
    return this.#cipher;
  }
}

/** What the requests of one call have in common: the server, the caller, the method and the params. */
export function bindingOf(job: ServerJob): string {
  const params = without(paramsAsSent(job), '_meta', 'inputResponses', 'requestState');
  // A client may write the members in another order when it sends the request again.
  return canonicalJson([job.terms.serverInfo?.name, job.terms.peer.caller?.id, job.method, params]);
}

// Standard Webhooks signatures, for the sender and the receiver.
import { fromBase64, toBase64 } from '../../../extend.ts';

const SECRET_PREFIX = 'whsec_';
const SIGNATURE_PREFIX = 'v1,';
const HMAC = { name: 'HMAC', hash: 'SHA-256' };

type Key = Awaited<ReturnType<typeof crypto.subtle.importKey>>;

export function newSecret(): string {
  return SECRET_PREFIX + toBase64(crypto.getRandomValues(new Uint8Array(32)));
}

/** The key in a secret, or `undefined` if that is not `whsec_` and the Base64 of 24 to 64 bytes. */
export function bytesOfSecret(secret: unknown): Uint8Array<ArrayBuffer> | undefined {
  if (typeof secret !== 'string' || !secret.startsWith(SECRET_PREFIX) || secret.length > 100) return undefined;
  const digits = secret.slice(SECRET_PREFIX.length);
  try {
    const bytes = fromBase64(digits.padEnd(Math.ceil(digits.length / 4) * 4, '='));
    return bytes.length >= 24 && bytes.length <= 64 ? bytes : undefined;
  } catch {
    return undefined;
  }
}

/** Compares in a time that does not depend on where two texts differ. */
export function isSameSecret(given: string, expected: string): boolean {
  let difference = given.length ^ expected.length;
  for (let at = 0; at < expected.length; at++) difference |= given.charCodeAt(at) ^ expected.charCodeAt(at);
  return difference === 0;
}

/** Signs and verifies with one secret. */
export class Signer {
  readonly secret: string;
  #key: Promise<Key> | undefined;

  constructor(secret: string) {
    this.secret = secret;
  }

  /** One entry of the header `webhook-signature`. */
  async sign(id: string, timestamp: string, body: Uint8Array): Promise<string> {
    this.#key ??= crypto.subtle.importKey('raw', bytesOfSecret(this.secret) as Uint8Array, HMAC, false, ['sign']);
    const prefix = new TextEncoder().encode(`${id}.${timestamp}.`);
    const signed = new Uint8Array(prefix.length + body.length);
    signed.set(prefix);
    signed.set(body, prefix.length);
    return SIGNATURE_PREFIX + toBase64(new Uint8Array(await crypto.subtle.sign(HMAC, await this.#key, signed)));
  }

  /** Whether any entry of the header is right. */
  async verify(header: string, id: string, timestamp: string, body: Uint8Array): Promise<boolean> {
    const expected = await this.sign(id, timestamp, body);
    return header.split(' ').some((given) => isSameSecret(given, expected));
  }
}

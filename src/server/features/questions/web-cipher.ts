import { fromBase64, toBase64 } from '../../../engine/base64.ts';
import type { Cipher } from '../../../engine/runtime.ts';

const NONCE_BYTES = 12;

/** AES-256-GCM on Web Crypto, or `undefined` where the runtime has none. */
export function webCipher(): Cipher | undefined {
  const subtle = globalThis.crypto?.subtle;
  if (!subtle) return undefined;
  const utf8 = (text: string) => new TextEncoder().encode(text);
  const derive = async (secret: string) =>
    subtle.importKey('raw', await subtle.digest('SHA-256', utf8(secret)), 'AES-GCM', false, ['encrypt', 'decrypt']);
  const keys = new Map<string, Awaited<ReturnType<typeof derive>>>();
  const keyOf = async (secret: string) => {
    const key = keys.get(secret) ?? (await derive(secret));
    keys.set(secret, key);
    return key;
  };
  const algorithm = (iv: Uint8Array<ArrayBuffer>, binding: string) => ({
    name: 'AES-GCM',
    iv,
    additionalData: utf8(binding),
  });
  return {
    async seal(secret, text, binding) {
      const nonce = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
      const sealed = await subtle.encrypt(algorithm(nonce, binding), await keyOf(secret), utf8(text));
      // Twelve bytes need no padding, so the two parts together are one Base64 text.
      return toBase64(nonce) + toBase64(new Uint8Array(sealed));
    },
    async open(secret, sealed, binding) {
      const bytes = fromBase64(sealed);
      const nonce = bytes.subarray(0, NONCE_BYTES);
      const text = await subtle.decrypt(algorithm(nonce, binding), await keyOf(secret), bytes.subarray(NONCE_BYTES));
      return new TextDecoder().decode(text);
    },
  };
}

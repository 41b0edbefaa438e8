import { toBase64 } from './base64.ts';
import type { MaybePromise } from './maybe.ts';

/** Authenticated encryption of text, for sealed state. */
export interface Cipher {
  /** `binding` is authenticated, but is not part of the output. */
  seal(key: string, text: string, binding: string): MaybePromise<string>;
  /** Throws unless key and binding are those of `seal` and nothing was altered. */
  open(key: string, sealed: string, binding: string): MaybePromise<string>;
}

/** All that the core needs beyond ES2022. What is not injected is taken from the globals, where they have it. */
export interface Runtime {
  /** A clock for durations, in milliseconds. */
  now(): number;
  /** Milliseconds since 1970. */
  date(): number;
  setTimeout: ((callback: () => void, ms: number) => unknown) | undefined;
  clearTimeout: ((timer: never) => void) | undefined;
  /** Cryptographically strong. */
  randomBytes: ((length: number) => Uint8Array) | undefined;
  toBase64: ((bytes: Uint8Array) => string) | undefined;
  AbortController: (new () => AbortController) | undefined;
  /** The default uses Web Crypto. */
  cipher: Cipher | undefined;
}

export function resolveRuntime(injected?: Partial<Runtime>): Runtime {
  const host = globalThis as Partial<typeof globalThis>;
  // Node loads these globals on first read, so `in` keeps them out of the launch.
  let clock: { now(): number } | undefined;
  return {
    now: () => {
      clock ??= host.performance ?? Date;
      return clock.now();
    },
    date: () => Date.now(),
    setTimeout: host.setTimeout && ((callback, ms) => setTimeout(callback, ms)),
    clearTimeout: host.clearTimeout && ((timer) => clearTimeout(timer)),
    randomBytes: 'crypto' in host ? (length) => crypto.getRandomValues(new Uint8Array(length)) : undefined,
    toBase64: 'btoa' in host ? toBase64 : undefined,
    AbortController: host.AbortController,
    cipher: undefined,
    ...injected,
  };
}

/** The error for a feature that the runtime cannot support. */
export function lacking(part: keyof Runtime, feature: string): Error {
  return new Error(`${feature} needs ${part}, which this runtime lacks. Inject it as the option runtime.${part}`);
}

/** Unguessable hexadecimal text. */
export function randomHex(runtime: Runtime, bytes: number, feature: string): string {
  if (!runtime.randomBytes) throw lacking('randomBytes', feature);
  let hex = '';
  for (const byte of runtime.randomBytes(bytes)) hex += byte.toString(16).padStart(2, '0');
  return hex;
}

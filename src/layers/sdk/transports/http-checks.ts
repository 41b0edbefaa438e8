// The checks that the SDK's HTTP transports make before they look at a message.
import type { BodySink, HttpIo } from '../../../core.ts';
import { quote } from '../../../extend.ts';
import { limitOf } from '../limit.ts';

export interface RebindingOptions {
  allowedHosts?: string[];
  allowedOrigins?: string[];
  /** Without it, neither list is checked. */
  enableDnsRebindingProtection?: boolean;
}

export const DEFAULT_MAX_BODY = 4 * 1_048_576;

export function maxBodyOf(options: { readonly maxRequestBodySize?: number | undefined }): number {
  return limitOf('maxRequestBodySize', options.maxRequestBodySize, DEFAULT_MAX_BODY);
}

export function refuse(io: HttpIo, status: number, message: string, code = -32000): void {
  const body = JSON.stringify({ jsonrpc: '2.0', error: { code, message }, id: null });
  io.respond(status, ['content-type', 'application/json'], body);
}

/** Refuses a request whose `Host` or `Origin` is not listed, and says whether it did. */
export function refuseRebinding(io: HttpIo, options: RebindingOptions): boolean {
  if (!options.enableDnsRebindingProtection) return false;
  const { allowedHosts = [], allowedOrigins = [] } = options;
  const [host = '', origin] = [io.header('host'), io.header('origin')];
  const isWrongHost = allowedHosts.length > 0 && !allowedHosts.includes(host);
  const isWrongOrigin = allowedOrigins.length > 0 && origin !== undefined && !allowedOrigins.includes(origin);
  if (isWrongHost) refuse(io, 403, `Invalid Host header: ${quote(host)}`);
  else if (isWrongOrigin) refuse(io, 403, `Invalid Origin header: ${quote(origin)}`);
  return isWrongHost || isWrongOrigin;
}

/** Reads a body into `sink`, or refuses it once it is over `maxBytes`. */
export function readWithin(io: HttpIo, maxBytes: number, sink: BodySink): void {
  let size = 0;
  io.read({
    grow(bytes) {
      const fitted = size <= maxBytes;
      size += bytes;
      if (size <= maxBytes) return sink.grow(bytes);
      if (fitted) {
        refuse(io, 413, `The body is over the limit of ${maxBytes} bytes (maxRequestBodySize)`);
        sink.fail();
      }
      return false;
    },
    complete: (body) => size <= maxBytes && sink.complete(body),
    fail: () => sink.fail(),
  });
}

/** Reads a whole body. It gives nothing, and has answered, if that is too large or breaks off. */
export function readBody(io: HttpIo, maxBytes: number): Promise<Uint8Array | string | undefined> {
  return new Promise((resolve) => {
    const fail = (): void => resolve(void refuse(io, 400, 'The body broke off, or something else has read it'));
    readWithin(io, maxBytes, { grow: () => true, complete: resolve, fail });
  });
}

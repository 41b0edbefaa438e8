import { quote } from '../../jsonrpc/text.ts';
import type { HttpIo } from './io.ts';
import type { HttpOptions } from './options.ts';

const LOOPBACK_HOST = /^(?:(?:[\w-]+\.)*localhost|127(?:\.\d{1,3}){3}|\[::1?\]|0\.0\.0\.0)(?::\d+)?$/i;
const EXPOSED = 'mcp-session-id, mcp-protocol-version, www-authenticate, retry-after, dpop-nonce, mcp-keel-keep-alive';
const USUAL_HEADERS =
  'accept, authorization, content-type, last-event-id, mcp-method, mcp-name, mcp-protocol-version, mcp-session-id';

function parsed(option: string, value: string, url: string): URL {
  if (value.includes('*')) throw new TypeError(`${option} takes whole names, not patterns like ${quote(value)}`);
  if (!URL.canParse(url) || !new URL(url).host) throw new TypeError(`${option} cannot hold ${quote(value)}`);
  return new URL(url);
}

/** Keeps web pages that are not meant to reach the server from doing so, by DNS rebinding too. */
export class OriginPolicy {
  readonly #hosts: Set<string>;
  readonly #origins: Set<string>;
  /** Nearly every request has the same `Host` as the one before. */
  #lastOwnHost: string | undefined;

  constructor({ allowedHosts = [], allowedOrigins = [] }: Pick<HttpOptions, 'allowedHosts' | 'allowedOrigins'>) {
    const hostOf = (host: string) =>
      parsed('allowedHosts', host, host.includes('://') ? host : `http://${host}`).host.replace(/:443$/, '');
    const originOf = (origin: string) => {
      const { protocol, host } = parsed('allowedOrigins', origin, origin);
      return `${protocol}//${host}`;
    };
    this.#hosts = new Set(allowedHosts.map(hostOf));
    this.#origins = new Set(allowedOrigins.map((origin) => (origin === '*' ? origin : originOf(origin))));
  }

  /** Why a request's `Host` is refused, if it is. */
  checkHost(io: HttpIo): string | undefined {
    const host = io.header('host') ?? '';
    if (host === this.#lastOwnHost || this.#isOwn(host) || !(io.onLoopback || this.#hosts.size > 0)) return undefined;
    return `The Host ${quote(host)} is not allowed. If it is this server's, list it in the option allowedHosts`;
  }

  /** Why a request's `Origin` is refused, if it is. Otherwise adds the CORS headers that its response needs. */
  checkOrigin(io: HttpIo, headers: string[]): string | undefined {
    const origin = io.header('origin');
    if (origin === undefined) return undefined;
    if (this.#origins.has(origin) || this.#origins.has('*')) {
      headers.push('access-control-allow-origin', origin, 'access-control-expose-headers', EXPOSED, 'vary', 'origin');
      return undefined;
    }
    // After DNS rebinding, Origin and Host agree too, so agreement counts only for a name that is known to be ours.
    const originHost = /^https?:\/\/(.+)$/.exec(origin)?.[1] ?? '';
    const host = io.header('host') ?? '';
    if ((this.#isOwn(host) && originHost === host.toLowerCase()) || this.#hosts.has(originHost)) return undefined;
    return `The Origin ${quote(origin)} is not allowed. To allow it, list it in the option allowedOrigins`;
  }

  #isOwn(host: string): boolean {
    const name = host.toLowerCase();
    const isOwn = LOOPBACK_HOST.test(name) || this.#hosts.has(name) || this.#hosts.has(name.replace(/:\d+$/, ''));
    if (isOwn) this.#lastOwnHost = host;
    return isOwn;
  }
}

/** The answer to a preflight. The names of `Mcp-Param-*` headers are not known in advance, so all asked for are allowed. */
export function preflightHeaders(io: HttpIo): string[] {
  const asked = io.header('access-control-request-headers') ?? '';
  const allowed = /^[\w!#$%&'*+.^`|~, -]+$/.test(asked) ? `${USUAL_HEADERS}, ${asked}` : USUAL_HEADERS;
  return [
    'access-control-allow-methods',
    'GET, POST, DELETE',
    'access-control-allow-headers',
    allowed,
    'access-control-max-age',
    '7200',
  ];
}

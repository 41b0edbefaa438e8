import type { Implementation } from '../../protocol/types/index.ts';

/**
 * The header by which a client names itself. Common firewall rules block a request that has none.
 * A browser sends its own, and would ask the server's leave for any other.
 */
export function userAgent(info: Implementation | undefined): Record<string, string> {
  const isBrowser = (globalThis as { navigator?: { userAgent?: string } }).navigator?.userAgent?.startsWith('Mozilla/');
  const token = (text = '') => text.replace(/[^\w.+-]+/g, '-').slice(0, 64) || 'unknown';
  return isBrowser ? {} : { 'user-agent': `${token(info?.name)}/${token(info?.version)} mcp-keel` };
}

/** A `fetch` whose requests carry those headers, in place of whatever a library would call itself. */
export function naming(agent: Record<string, string>, send: typeof fetch): typeof fetch {
  return ((input, init) => {
    const given = new Headers(init?.headers ?? (input as Partial<Request>).headers);
    return send(input, { ...init, headers: { ...Object.fromEntries(given), ...agent } });
  }) as typeof fetch;
}

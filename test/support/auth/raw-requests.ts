import type { ProtectOptions } from 'mcp-keel/auth';
import { startIssuer } from './issuer.ts';
import { startNotes } from './servers.ts';

const REVISION = '2026-07-28';
export const now = () => Math.floor(Date.now() / 1000);

export function post(
  url: string,
  headers: Record<string, string>,
  method: string,
  params: any,
  send: any = fetch,
): Promise<Response> {
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': REVISION,
    'io.modelcontextprotocol/clientInfo': { name: 'raw', version: '1' },
    'io.modelcontextprotocol/clientCapabilities': {},
  };
  const name = params.name ?? params.uri;
  return send(url, {
    method: 'POST',
    headers: {
      'content-type': 'application/json',
      'mcp-protocol-version': REVISION,
      'mcp-method': method,
      ...(name && { 'mcp-name': name }),
      ...headers,
    },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params: { ...params, _meta } }),
  });
}

export async function setUp(options: Partial<ProtectOptions> = {}) {
  const issuer = await startIssuer();
  const notes = await startNotes({ issuer: issuer.url, ...options });
  const mint = (claims = {}, ...rest: any[]) => issuer.sign({ aud: notes.url, ...claims }, ...rest);
  async function send(credentials: string | object, method = 'tools/call', params: object = { name: 'whoami' }) {
    const headers = typeof credentials === 'string' ? { authorization: `Bearer ${credentials}` } : credentials;
    const response = await post(notes.url, headers as any, method, params);
    const body = await response.text();
    return { status: response.status, challenge: response.headers.get('www-authenticate') ?? '', body };
  }
  const callerOf = async (token: string) => JSON.parse(JSON.parse((await send(token)).body).result.content[0].text);
  return { issuer, notes, mint, send, callerOf };
}

// One HTTP request to a server, with the command's credentials, and the messages in its response.
import { isMcpError, McpError, messageOf } from '../core.ts';
import { eventReader, type HttpTarget, proxyFetch } from '../node/index.ts';

/** A request whose body can be sent twice. */
export interface Outbound {
  readonly method: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | Uint8Array | undefined;
  readonly signal: AbortSignal;
}

/** The engine's own limit on a message. */
export const MAX_BODY_BYTES = 32 * 2 ** 20;

/** Sends a request, and signs in if the server asks. Redirects are not followed, so credentials go nowhere else. */
export async function exchange(target: HttpTarget, { method, headers, body, signal }: Outbound): Promise<Response> {
  const url = `${target.url}`;
  const auth = 'authorization' in headers ? undefined : target.auth;
  const request = { method, url, serverUrl: url, fetch: proxyFetch };
  for (let attempt = 1; ; attempt++) {
    const sent = (await auth?.headers(request)) ?? {};
    const init = {
      method,
      headers: { ...headers, ...target.headers, ...sent },
      body,
      signal,
      redirect: 'manual' as const,
    };
    const response = await proxyFetch(url, init).catch((error) => {
      const { origin, pathname } = new URL(url);
      const message = `Could not reach ${origin}${pathname}: ${messageOf(error.cause ?? error)}`;
      throw new McpError('connection', 'not-sent', message, { cause: error });
    });
    const { status } = response;
    const header = (name: string) => response.headers.get(name) ?? undefined;
    if (!auth || !(status === 401 || (status === 403 && header('www-authenticate')))) {
      auth?.observe?.(header);
      return response;
    }
    await response.body?.cancel();
    // It rejects once trying again is of no use.
    await auth
      .challenged({ ...request, status, header, sent, signal, attempt, background: method !== 'POST' })
      .catch((cause) => {
        throw isMcpError(cause) ? cause : new McpError('auth', 'not-sent', messageOf(cause), { cause });
      });
  }
}

/** Reads a response to its end, and calls back with each message. `forward` gets the bytes as they come. */
export async function readMessages(
  response: Response,
  onMessage: (text: string) => void,
  forward?: (chunk: Uint8Array) => Promise<unknown>,
): Promise<void> {
  const type = response.headers.get('content-type') ?? '';
  const decoder = new TextDecoder();
  let json = '';
  let held = 0;
  const feed = /^text\/event-stream/i.test(type)
    ? await eventReader((text) => {
        held = 0;
        onMessage(text);
      })
    : (text: string) => {
        if (/json/i.test(type)) json += text;
      };
  for await (const chunk of response.body ?? []) {
    held += chunk.length;
    if (held > MAX_BODY_BYTES) throw new McpError('limit', 'unknown', `A message is over ${MAX_BODY_BYTES} bytes`);
    feed(decoder.decode(chunk, { stream: true }));
    await forward?.(chunk);
  }
  if (json.trim() !== '') onMessage(json.trim());
}

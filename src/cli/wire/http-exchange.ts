// One HTTP request to a server, with the command's credentials, and the messages in its response.
import { isMcpError, McpError } from '../../core.ts';
import { messageOf } from '../../extend.ts';
import { eventReader, type HttpTarget, proxyFetch } from '../../node/index.ts';

/** A request whose body can be sent twice. */
export interface Outbound {
  readonly method: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | Uint8Array | undefined;
  readonly signal: AbortSignal;
}

/** The engine's own limit on a message. */
export const MAX_BODY_BYTES = 32 * 2 ** 20;
const MAX_REDIRECTS = 5;
/** After these, the server may have had the request. */
const CUT_OFF = ['UND_ERR_SOCKET', 'ECONNRESET', 'EPIPE'];

/** Sends a request, and signs in if the server asks. It follows no redirect to another origin. */
export async function exchange(target: HttpTarget, { method, headers, body, signal }: Outbound): Promise<Response> {
  const serverUrl = `${target.url}`;
  const auth = 'authorization' in headers ? undefined : target.auth;
  const { origin, pathname } = new URL(serverUrl);
  for (let [url, attempt, redirects] = [serverUrl, 0, 0]; ; ) {
    const request = { method, url, serverUrl, fetch: proxyFetch };
    const sent = (await auth?.headers(request)) ?? {};
    const init = {
      method,
      headers: { ...headers, ...target.headers, ...sent },
      body,
      signal,
      redirect: 'manual' as const,
    };
    const response = await proxyFetch(url, init).catch((error) => {
      const cause = error.cause ?? error;
      const wasCut = CUT_OFF.includes(cause.code);
      const message = `${wasCut ? 'Lost the connection to' : 'Could not reach'} ${origin}${pathname}: ${messageOf(cause)}`;
      throw new McpError('connection', wasCut ? 'unknown' : 'not-sent', message, { cause });
    });
    const { status } = response;
    const header = (name: string) => response.headers.get(name) ?? undefined;
    const moved = status === 307 || status === 308 ? URL.parse(header('location') ?? '', url) : null;
    if (moved?.origin === origin && redirects++ < MAX_REDIRECTS) {
      await response.body?.cancel();
      url = moved.href;
      continue;
    }
    if (!auth || !(status === 401 || (status === 403 && header('www-authenticate')))) {
      auth?.observe?.(header);
      return response;
    }
    await response.body?.cancel();
    // It rejects once trying again is of no use.
    await auth
      .challenged({ ...request, status, header, sent, signal, attempt: ++attempt, background: method !== 'POST' })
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

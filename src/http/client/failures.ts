// Turns what went wrong over HTTP into the errors that callers branch on.
import { saysNothingRan } from '../../engine/busy.ts';
import { peerError } from '../../engine/outgoing.ts';
import { decode } from '../../jsonrpc/codec.ts';
import type { RequestId } from '../../jsonrpc/messages.ts';
import { messageOf, quote } from '../../jsonrpc/text.ts';
import { isMcpError, McpError, withOutcome } from '../../protocol/errors.ts';
import type { HeaderReader, HttpSender } from './sender.ts';
import { shownUrl } from './target.ts';

/** Names a URL in an error, with the proxy on the way to it, since that may be what failed. */
export function placeOf(url: URL, { proxy }: HttpSender): string {
  return proxy ? `${shownUrl(url)} (through the proxy ${proxy})` : shownUrl(url);
}

export function networkFailure(place: string, cause: unknown, maybeSent: boolean): McpError {
  // `fetch` hides the reason one level down.
  const reason = messageOf((cause as Error | undefined)?.cause ?? cause);
  const what = maybeSent ? `The connection to ${place} failed` : `Could not reach ${place}`;
  return new McpError('connection', maybeSent ? 'unknown' : 'not-sent', `${what}: ${reason}`, { cause });
}

/** The error for an exception from an authorizer. */
export function authorizerFailure(cause: unknown): McpError {
  if (isMcpError(cause)) return withOutcome(cause, 'not-sent');
  return new McpError('auth', 'not-sent', `Getting credentials failed: ${messageOf(cause)}`, {
    cause,
    reason: 'not-signed-in',
  });
}

/** Whether a body answers this very request. The server has then read it, and a handler may have run. */
export function isAnswerTo(id: RequestId | undefined, body: string): boolean {
  const decoded = id === undefined ? undefined : decode(body);
  if (decoded === undefined || Array.isArray(decoded) || `${decoded.id}` !== `${id}`) return false;
  return decoded.type === 'result' || (decoded.type === 'error' && !saysNothingRan(decoded.error));
}

export function isChallenge(status: number, header: HeaderReader): boolean {
  return status === 401 || (status === 403 && header('www-authenticate') !== undefined);
}

/** The error for a response that is no answer: the JSON-RPC error in its body if there is one, or else its status. */
export function statusFailure(
  place: string,
  status: number,
  header: HeaderReader,
  body: string,
  id?: RequestId,
): McpError {
  const summary = `${place} answered HTTP ${status}`;
  if (isChallenge(status, header)) {
    const challenge = header('www-authenticate') ?? '';
    const [reason, advice] = /insufficient_scope/.test(challenge)
      ? (['insufficient-scope', 'The credentials lack a scope: get ones that have it'] as const)
      : /expired/i.test(challenge)
        ? (['expired', 'The credentials have expired: renew them'] as const)
        : (['not-signed-in', 'Sign in with the option `auth`, or pass credentials in `headers`'] as const);
    const description = /error_description="((?:[^"\\]|\\.)+)"/.exec(challenge)?.[1];
    return new McpError(
      'auth',
      challenge === '' && isAnswerTo(id, body) ? 'unknown' : 'not-sent',
      `${summary}${description ? `: ${quote(description, 400)}` : ''}. ${advice}`,
      { status, reason, data: { challenge } },
    );
  }
  const decoded = decode(body);
  if (!Array.isArray(decoded) && decoded.type === 'error') return peerError(decoded.error, { status });
  const excerpt = body
    .slice(0, 2000)
    .replace(/<[^<>]*>|\s+/g, ' ')
    .replace(/ +/g, ' ')
    .trim();
  const detail = `${status < 300 ? ' with no answer in it' : ''}${excerpt && `: ${quote(excerpt, 200)}`}`;
  return new McpError('connection', status >= 300 && status < 500 ? 'answered' : 'unknown', summary + detail, {
    status,
  });
}

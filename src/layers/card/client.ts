import { McpError } from '../../core.ts';
import { isObject, messageOf, shownUrl } from '../../extend.ts';
import { readText } from '../auth/common/index.ts';
import { CARD_TYPE, cardUrlOf, type ServerCard } from './card.ts';

/** Room for a few icons as `data:` URIs. */
const MAX_CARD_BYTES = 1_048_576;
const TIMEOUT_MS = 30_000;

/**
 * Fetches the card of the server at an MCP URL, or gives nothing if it has none. It sends no credentials, and follows
 * no redirect. Without a signal it gives up after 30 seconds.
 */
export async function fetchServerCard(
  serverUrl: string | URL,
  {
    fetch: send = fetch,
    signal = AbortSignal.timeout(TIMEOUT_MS),
  }: { fetch?: typeof fetch; signal?: AbortSignal } = {},
): Promise<ServerCard | undefined> {
  const url = cardUrlOf(serverUrl);
  const failure = (kind: 'connection' | 'protocol', cause: unknown) => {
    const message = `The card at ${shownUrl(url)} cannot be read: ${messageOf(cause)}`;
    return new McpError(kind, kind === 'protocol' ? 'answered' : 'unknown', message, { cause });
  };
  const response = await send(url.href, { headers: { accept: CARD_TYPE }, redirect: 'manual', signal }).catch(
    (error) => {
      throw failure('connection', error?.cause ?? error);
    },
  );
  // A server without a card answers as it does for any unknown path: with 404, a call to sign in, or a web page.
  if (!response.ok || !/json/i.test(response.headers.get('content-type') ?? '')) {
    await response.body?.cancel();
    if (response.status < 500 && response.status !== 429) return undefined;
    throw failure('connection', `HTTP ${response.status}`);
  }
  const text = await readText(response, MAX_CARD_BYTES).catch((error) => {
    // Any failure but that of the size limit is a body that has broken off or timed out.
    throw failure(error instanceof RangeError ? 'protocol' : 'connection', error);
  });
  try {
    const card: unknown = JSON.parse(text);
    if (!isObject(card) || ![card.name, card.version, card.description].every((field) => typeof field === 'string')) {
      throw new Error('it lacks a name, a version or a description');
    }
    return card as unknown as ServerCard;
  } catch (error) {
    throw failure('protocol', error instanceof SyntaxError ? 'it is not JSON' : error);
  }
}

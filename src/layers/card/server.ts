import type { HttpAnswer, HttpRequest, PublicRoute } from '../../core.ts';
import { checkOptions, type OptionKinds } from '../auth/common/index.ts';
import { CARD_SUFFIX, CARD_TYPE, type CardOptions, makeCard, makeCatalog } from './card.ts';

const CATALOG_PATH = '/.well-known/ai-catalog.json';
const OPTIONS: OptionKinds<CardOptions> = {
  url: 'string',
  name: 'string',
  remote: 'object',
  catalog: 'boolean',
  repository: 'object',
  _meta: 'object',
};

/** Any web page may read a card. */
const CORS = {
  'access-control-allow-origin': '*',
  'access-control-allow-methods': 'GET',
  'access-control-allow-headers': 'Content-Type, If-None-Match',
  'access-control-expose-headers': 'ETag',
};

/**
 * Publishes a server's card at its MCP path plus `/server-card`, to anybody, with no sign-in.
 *
 * @example await serveHttp(server, { card: serverCard({ url: 'https://notes.example.com/mcp' }) });
 */
export function serverCard(options: CardOptions = {}): PublicRoute {
  checkOptions('serverCard', options, OPTIONS);
  const { url, catalog } = options;
  if (url !== undefined && !(/^https?:\/\/[^\s?#@/]+(?:\/[^\s?#]*)?$/.test(url) && URL.canParse(url))) {
    throw new TypeError('The url on a card is public, so it must be an HTTP URL without credentials or a query');
  }
  if (catalog && !url) throw new TypeError('A catalog needs the url of the server');

  return (server, { path, revisions }) => {
    const card = makeCard(server.info, revisions, options);
    const serveCard = publicDocument(CARD_TYPE, card);
    const serveCatalog =
      catalog && url ? publicDocument('application/ai-catalog+json', makeCatalog(card, url)) : undefined;
    return (request) => {
      // A handler that was mounted by the user does not know its own path.
      const isCard = path === undefined ? request.path.endsWith(CARD_SUFFIX) : request.path === path + CARD_SUFFIX;
      if (isCard) return serveCard(request);
      return request.path === CATALOG_PATH ? serveCatalog?.(request) : undefined;
    };
  };
}

function publicDocument(type: string, document: object): (request: HttpRequest) => HttpAnswer {
  const body = JSON.stringify(document);
  const etag = `"${fingerprint(body)}"`;
  const headers = { ...CORS, etag, 'cache-control': 'public, max-age=3600' };
  const head = { status: 200, headers: { ...headers, 'content-type': type } };
  return (request) => {
    const { method } = request;
    if (method === 'OPTIONS') return { status: 204, headers: CORS };
    if (method !== 'GET' && method !== 'HEAD') return { status: 405, headers: { ...CORS, allow: 'GET, HEAD' } };
    const known = request.header('if-none-match');
    if (known === '*' || known?.includes(etag)) return { status: 304, headers };
    return method === 'HEAD' ? head : { ...head, body };
  };
}

/** 64-bit FNV-1a, which is the same on every replica and needs no waiting, as Web Crypto would. */
function fingerprint(text: string): string {
  let hash = 0xcbf29ce484222325n;
  for (const byte of new TextEncoder().encode(text)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return hash.toString(36);
}

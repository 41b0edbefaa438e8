// A server's card, made from what the server knows of itself.
import type { Icon, Implementation, JsonObject, RevisionId } from '../../core.ts';
import { quote } from '../../extend.ts';

export const CARD_TYPE = 'application/mcp-server-card+json';
export const CARD_SUFFIX = '/server-card';

const SCHEMA = 'https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json';
const NAME = /^(?=.{3,200}$)[a-zA-Z0-9.-]+\/[a-zA-Z0-9._-]+$/;
const VERSION_RANGE = /^[\^~<>=]|(?:^|\.)[xX*](?:\.|$)|\|\|| - /;
const MAX_TEXT_LENGTH = 100;

/** One address at which a server can be reached. */
export interface CardRemote {
  type: 'streamable-http' | 'sse';
  url: string;
  supportedProtocolVersions?: readonly string[];
  [field: string]: unknown;
}

/** What a server says of itself in public, before anybody connects. It is a claim: the connection overrules it. */
export interface ServerCard {
  $schema: string;
  /** As in `com.example/notes`. */
  name: string;
  version: string;
  description: string;
  title?: string | undefined;
  websiteUrl?: string | undefined;
  icons?: readonly Icon[] | undefined;
  repository?: { url: string; source: string; subfolder?: string; id?: string } | undefined;
  remotes?: readonly CardRemote[] | undefined;
  _meta?: JsonObject | undefined;
}

/** What a card says beyond the server's own name, version, title, description, website and icons. */
export interface CardOptions extends Pick<ServerCard, 'repository' | '_meta'> {
  /** The public URL of the MCP endpoint. A request's `Host` is never used, since it may be an internal name. */
  url?: string;
  /** The default is the server's name, after the reversed host of `url` or of its website unless it has a namespace. */
  name?: string;
  /** More fields for the entry of `url` in `remotes`, such as the `headers` that a client must send. */
  remote?: JsonObject;
  /** Also lists the card at `/.well-known/ai-catalog.json`. It needs `url`. */
  catalog?: boolean;
}

/** Throws where the card would break its schema. */
export function makeCard(info: Implementation, revisions: readonly RevisionId[], options: CardOptions): ServerCard {
  const { url, name = qualifiedName(info, url), remote, repository, _meta } = options;
  const { version, title, description, websiteUrl, icons } = info;
  if (!NAME.test(name)) {
    throw new TypeError(`A card needs a name such as "com.example/notes", not ${quote(name)}. Give it a url or a name`);
  }
  if (!version || version.length > 255 || VERSION_RANGE.test(version)) {
    throw new TypeError(`A card needs the server's exact version, not ${quote(version)}`);
  }
  return {
    $schema: SCHEMA,
    name,
    version,
    description: shortened(description || `The MCP server ${title || info.name}`),
    title: title ? shortened(title) : undefined,
    websiteUrl,
    icons,
    repository,
    remotes: url ? [{ ...remote, type: 'streamable-http', url, supportedProtocolVersions: revisions }] : undefined,
    _meta,
  };
}

/** The catalog of a domain that has this one server. */
export function makeCatalog({ name }: ServerCard, url: string): JsonObject {
  const identifier = `urn:air:${new URL(url).hostname}:mcp:${name.split('/')[1]}`;
  return { specVersion: '1.0', entries: [{ identifier, type: CARD_TYPE, url: cardUrlOf(url).href }] };
}

/** Where the card of the server at a URL is, unless a catalog says otherwise. */
export function cardUrlOf(serverUrl: string | URL): URL {
  const { origin, pathname } = new URL(serverUrl);
  return new URL(origin + pathname.replace(/\/$/, '') + CARD_SUFFIX);
}

function qualifiedName({ name, websiteUrl }: Implementation, url = websiteUrl): string {
  if (NAME.test(name) || url === undefined) return name;
  return `${new URL(url).hostname.split('.').reverse().join('.')}/${name.replace(/[^\w.-]+/g, '-').replace(/^-/, '')}`;
}

function shortened(text: string): string {
  const characters = [...text];
  return characters.length > MAX_TEXT_LENGTH ? `${characters.slice(0, MAX_TEXT_LENGTH - 1).join('')}…` : text;
}

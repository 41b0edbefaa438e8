// The resources that tools and prompts have linked to. A link belongs to the caller that got it and the server that gave it.
import type { Entry } from '../servers/catalog.ts';

export interface Link {
  /** The tool, or the prompt, that gave it. */
  readonly tool: Entry;
  /** The server's own URI. */
  readonly uri: string;
}

const MAX_LINKS = 50_000;
const QUALIFIED = /^(?:ui:\/\/mcp-keel|mcp-keel:\/\/servers)\/([^/]+)\/([^/]+)$/;

/** A URI that says which server it is of, for a resource whose own URI would lead to another. A page of MCP Apps must keep its scheme. */
export function qualified(server: string, uri: string): string {
  const start = uri.startsWith('ui://') ? 'ui://mcp-keel' : 'mcp-keel://servers';
  return `${start}/${[server, uri].map((part) => Buffer.from(part).toString('base64url')).join('/')}`;
}

export function unqualified(uri: string): { server: string; uri: string } | undefined {
  const [server, own] =
    QUALIFIED.exec(uri)
      ?.slice(1)
      .map((part) => Buffer.from(part, 'base64url').toString()) ?? [];
  return server === undefined || own === undefined ? undefined : { server, uri: own };
}

/** When it is full, the caller that has the most loses its oldest. */
export class Links {
  readonly #byCaller = new Map<string, Map<string, Link>>();
  #count = 0;

  get(caller: string, uri: string): Link | undefined {
    return this.#byCaller.get(caller)?.get(uri);
  }

  set(caller: string, uri: string, link: Link): void {
    const own = this.#byCaller.get(caller) ?? new Map<string, Link>();
    if (!own.delete(uri)) this.#count++;
    this.#byCaller.set(caller, own.set(uri, link));
    if (this.#count <= MAX_LINKS) return;
    const [largest, links] = [...this.#byCaller].reduce((a, b) => (b[1].size > a[1].size ? b : a));
    links.delete(links.keys().next().value as string);
    if (links.size === 0) this.#byCaller.delete(largest);
    this.#count--;
  }
}

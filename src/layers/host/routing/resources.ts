// From a URI to the server that a caller reads it from. Resources keep their URIs, which results cite.
import { andThen, isObject, plainSpelling } from '../../../extend.ts';
import type { JsonObject, MaybePromise } from '../../../index.ts';
import { notFound, unknownName } from '../failure.ts';
import { keyOf } from '../party.ts';
import type { View } from '../servers/backend.ts';
import type { Catalog, Entry } from '../servers/catalog.ts';
import { Links, qualified, unqualified } from './links.ts';
import { type Atlas, type Route, type Routing, viewsOf } from './route.ts';
import { isInView } from './tools.ts';

/** What a URI leads to on one server, and the rule against it, if any. */
interface Claim {
  readonly entry: Entry;
  readonly rule?: string | undefined;
}

const LONGEST_LINK = 2048;
/** Among servers, one that lists a URI comes first, then one whose tool names it, then one with a template for it. */
const PRECEDENCE: readonly Entry['kind'][] = ['resources', 'link', 'resourceTemplates'];

export class Resources {
  readonly #atlas: Atlas;
  readonly #links = new Links();

  constructor(atlas: Atlas) {
    this.#atlas = atlas;
  }

  /** Throws unless there is such a resource which the caller may read. */
  route(uri: string, routing: Routing): MaybePromise<Route> {
    const { registry, directory } = this.#atlas;
    const { party, tenant } = routing;
    const link = this.#links.get(keyOf(party.caller), uri);
    const named = link ? { server: link.tool.server, uri: link.uri } : unqualified(uri);
    const backend = named && registry.backends.get(named.server);
    const ownUri = named?.uri ?? uri;
    const backends = named
      ? [backend ?? []].flat()
      : directory
          .primaries()
          .filter(({ first }) => first.negotiation?.server.capabilities.resources ?? !first.negotiation);
    return andThen(viewsOf(this.#atlas, backends, routing, 'resources'), (views) => {
      const claims = views.flatMap((view) => {
        const claim = link
          ? this.#linked(view.catalog, link.tool, ownUri, tenant)
          : this.#claim(view.catalog, ownUri, tenant);
        return claim ? { ...claim, view } : [];
      });
      const chosen = firstOf(claims);
      routing.entry = chosen?.entry;
      if (chosen) return { entry: chosen.entry, view: chosen.view, uri: ownUri };
      // A server that the tenant may not use at all was not started for it, and is known by its first connection.
      const refused =
        claims[0] ??
        backends.map(({ first }) => this.#declared(first.catalog, ownUri, tenant)).find((claim) => claim?.rule);
      routing.entry = refused?.entry;
      // A server that is out of reach only for now may well have it.
      const passing = views.find(({ problem }) => problem?.retryable || problem?.kind === 'timeout')?.problem;
      throw (claims.length === 0 && passing) || unknownName(refused?.rule, notFound(uri));
    });
  }

  /** The URI under which a caller gets a resource of one server, and not another's. */
  uriFor(server: string, uri: string, views: readonly Pick<View, 'catalog'>[], tenant: string): string {
    const source = firstOf(views.flatMap(({ catalog }) => this.#claim(catalog, uri, tenant) ?? []))?.entry.server;
    return (source ?? server) === server ? uri : qualified(server, uri);
  }

  /** Notes the resources that a tool's result links to or embeds. Gives it with another URI for each that would lead to another server. */
  withLinks(result: JsonObject, route: Route, routing: Routing): JsonObject {
    const blocks = result.content as unknown[];
    return blocks.some(citedUri)
      ? { ...result, content: blocks.map((block) => this.#withLink(block, route, routing)) }
      : result;
  }

  /** The same for a prompt's messages. */
  withLinksInPrompt(result: JsonObject, route: Route, routing: Routing): JsonObject {
    if (!Array.isArray(result.messages)) return result;
    const messages = result.messages.map((message) =>
      citedUri(message?.content) ? { ...message, content: this.#withLink(message.content, route, routing) } : message,
    );
    return { ...result, messages };
  }

  /** The entry of a catalog, hidden from a tenant, that some spelling of a URI leads to. */
  hiddenBehind({ uris }: Catalog, uri: string, tenant: string): Claim | undefined {
    const isHidden = (entry: Entry) => this.#atlas.policy.ruleAgainst(tenant, entry) !== undefined;
    // Servers decode and parse a URI before they look it up, so `%70ay` and `public/../pay` must be allowed as `pay` too.
    const spellings = [uri, plainSpelling(uri)].flatMap((each) =>
      URL.canParse(each) ? [each, new URL(each).href] : each,
    );
    // Where several templates match, only the server knows which one serves, so all must be allowed.
    const reached = [...new Set(spellings)].flatMap((each) =>
      [uris.match(each, isHidden)?.value ?? [], uris.namesakes(each)].flat(),
    );
    const entry = reached.find(isHidden);
    return entry && { entry, rule: this.#atlas.policy.ruleAgainst(tenant, entry) };
  }

  #withLink(block: unknown, { entry, view }: Route, routing: Routing): unknown {
    const cited = citedUri(block);
    // A server that has no resources can only be linking to those of others.
    if (!cited || !view.connection?.negotiation?.server.capabilities.resources) return block;
    const uri = this.#learn(cited, entry, routing);
    const { type, resource } = block as { type: string; resource?: JsonObject };
    return { ...(block as JsonObject), ...(type === 'resource' ? { resource: { ...resource, uri } } : { uri }) };
  }

  #learn(uri: string, tool: Entry, { party, tenant }: Routing): string {
    const { directory, policy } = this.#atlas;
    const caller = keyOf(party.caller);
    const claims = directory
      .primaries()
      .filter(({ name }) => policy.mayUse(tenant, name))
      .flatMap((backend) => this.#claim(backend.knownCatalog(party), uri, tenant) ?? []);
    const declared = firstOf(claims)?.entry;
    // A `file:` URI names a file of the server that gave it, whatever template another server has for its own files.
    const isOwnFile = uri.startsWith('file:') && declared?.kind === 'resourceTemplates';
    const rival = this.#links.get(caller, uri)?.tool ?? (isOwnFile ? undefined : declared);
    const isContested = rival !== undefined && rival.server !== tool.server;
    // Clients open a web page themselves, so its address has to stay.
    if (isContested && /^https?:/i.test(uri)) return uri;
    const shown = isContested ? qualified(tool.server, uri) : uri;
    this.#links.set(caller, shown, { tool, uri });
    return shown;
  }

  /** A link falls under the rights of its tool, and opens nothing that the server declares and the tenant may not use. */
  #linked(catalog: Catalog, tool: Entry, uri: string, tenant: string): Claim {
    const { registry, policy } = this.#atlas;
    const declared = this.#declared(catalog, uri, tenant) ?? this.hiddenBehind(catalog, uri, tenant);
    if (declared && declared.rule !== 'candidate') return declared;
    const isWithdrawn = registry.withdrawalOf(tool, tenant, catalog) !== undefined;
    return { entry: linkOf(tool), rule: isWithdrawn ? 'withdrawn' : policy.ruleAgainst(tenant, tool) };
  }

  /** The page that a tool's `_meta` names is part of that tool, and so is open to whoever may use the tool. */
  #claim(catalog: Catalog, uri: string, tenant: string): Claim | undefined {
    const declared = this.#declared(catalog, uri, tenant);
    if (declared && !declared.rule) return declared;
    const tool = catalog.toolsByResource.get(uri)?.find((each) => isInView(this.#atlas, each, tenant, catalog));
    return tool ? { entry: linkOf(tool) } : declared;
  }

  #declared(catalog: Catalog, uri: string, tenant: string): Claim | undefined {
    const { registry, policy } = this.#atlas;
    const first = catalog.uris.match(uri)?.value;
    if (!first) return undefined;
    const entry = registry.isServed(first)
      ? first
      : catalog.templateUris.match(uri, (each) => registry.isServed(each))?.value;
    if (entry?.kind === 'resources') return { entry, rule: policy.ruleAgainst(tenant, entry) };
    const hidden = this.hiddenBehind(catalog, uri, tenant);
    return hidden ?? (entry ? { entry, rule: policy.ruleAgainst(tenant, entry) } : { entry: first, rule: 'candidate' });
  }
}

/** The URI that a block of content links to, or whose contents it embeds. */
function citedUri(block: unknown): string | undefined {
  if (!isObject(block)) return undefined;
  const holder = block.type === 'resource_link' ? block : block.type === 'resource' ? block.resource : undefined;
  return isObject(holder) && typeof holder.uri === 'string' && holder.uri.length <= LONGEST_LINK
    ? holder.uri
    : undefined;
}

function firstOf<Item extends Claim>(claims: readonly Item[]): Item | undefined {
  const rank = ({ entry }: Item) => PRECEDENCE.indexOf(entry.kind);
  return claims.filter(({ rule }) => !rule).sort((a, b) => rank(a) - rank(b))[0];
}

function linkOf(tool: Entry): Entry {
  const { name, ownName, listedName, key, family, server, marks } = tool;
  return {
    kind: 'link',
    name,
    ownName,
    listedName,
    key,
    family,
    server,
    marks: { ...marks, readOnly: true },
    definition: {},
    listed: {},
  };
}

// What a caller, or a tenant, is shown.

import type { JsonObject } from '../../../index.ts';
import { FIELDS, type Field } from '../methods.ts';
import { type Party, tenantOf } from '../party.ts';
import type { Backend, View } from '../servers/backend.ts';
import { type Entry, replaceResources } from '../servers/catalog.ts';
import { isVisibleTo } from './pages.ts';
import type { Resources } from './resources.ts';
import { type Atlas, viewsOf } from './route.ts';
import { isInView } from './tools.ts';

/** A catalog, and whether what is in it can be used right now. */
type Shelf = Pick<View, 'catalog'> & { readonly isUp: boolean };

const MAX_CACHED_LISTS = 1000;

export class Lists {
  readonly #atlas: Atlas;
  readonly #resources: Resources;
  readonly #cached = new Map<string, JsonObject[]>();

  constructor(atlas: Atlas, resources: Resources) {
    this.#atlas = atlas;
    this.#resources = resources;
  }

  /** What the party's own connections list. It opens them, and waits for those that are starting. */
  async forParty(field: Field, party: Party): Promise<JsonObject[]> {
    const tenant = tenantOf(party);
    const views = await viewsOf(
      this.#atlas,
      this.#sourcesOf(field, tenant),
      { party, tenant },
      FIELDS[field].list,
      true,
    );
    const shelves = views.map(({ backend, catalog, problem }) => {
      // A list without a server that is merely full would stay short, since no change is announced when it has room.
      if (problem?.retryable && !backend.isCatalogPublic) throw problem;
      return { catalog, isUp: !problem || problem.retryable === true };
    });
    return this.#list(field, shelves, tenant, party);
  }

  /** What the servers' first connections list, less the resources that may be another user's. */
  forTenant(field: Field, tenant: string): JsonObject[] {
    const key = `${field} ${tenant}`;
    const list = this.#cached.get(key) ?? this.#list(field, this.#firstShelves(field, tenant), tenant);
    if (this.#cached.size >= MAX_CACHED_LISTS) this.forget();
    this.#cached.set(key, list);
    return list;
  }

  /** The instructions of each server of which a tenant may use everything. */
  instructions(tenant: string): string | undefined {
    const sections = this.#atlas.directory
      .primaries()
      .filter(({ pool, first }) => !pool.isPersonal || first.principal.tenant === tenant)
      .flatMap(({ first, family }) =>
        first.catalog.instructions
          .filter((entry) => this.#isShown(entry, tenant))
          .map(
            ({ definition }) =>
              `# ${family.name}\n\n${family.prefix && `Its tools and prompts have the prefix "${family.prefix}_".\n\n`}${definition.text}`,
          ),
      );
    return sections.join('\n\n') || undefined;
  }

  forget(): void {
    this.#cached.clear();
  }

  #firstShelves(field: Field, tenant: string): Shelf[] {
    return this.#sourcesOf(field, tenant)
      .filter(
        ({ first, isCatalogPublic }) => field !== 'resources' || isCatalogPublic || first.principal.tenant === tenant,
      )
      .map(({ first }) => ({ catalog: first.catalog, isUp: first.state === 'up' || first.state === 'starting' }));
  }

  /** A second implementation is started only for the tenants that one of its tools is released to. */
  #sourcesOf(field: Field, tenant: string): Backend[] {
    const { directory, registry } = this.#atlas;
    if (field !== 'tools') return directory.primaries();
    const released = new Set(
      [...registry.tools.releases.keys()].map((name) => registry.tools.versionFor(name, tenant)?.pin.server),
    );
    const seconds = [...registry.backends.values()].filter(
      ({ name, settings }) => settings.implements !== undefined && released.has(name),
    );
    return [...directory.primaries(), ...seconds];
  }

  #isShown(entry: Entry, tenant: string): boolean {
    return !this.#atlas.policy.ruleAgainst(tenant, entry) && this.#atlas.registry.isServed(entry);
  }

  #list(field: Field, shelves: readonly Shelf[], tenant: string, party: Party = {}): JsonObject[] {
    if (field === 'tools') return this.#tools(shelves, tenant, party);
    const found = new Map<string, JsonObject | undefined>();
    for (const { catalog, isUp } of shelves) {
      for (const entry of catalog[field]) {
        const key = field === 'prompts' ? entry.listedName : entry.key;
        // A server that is down keeps its place, so that no other's resource takes it for a while.
        if (!found.has(key) && this.#isShown(entry, tenant)) found.set(key, isUp ? entry.listed : undefined);
      }
    }
    return [...found.values()].filter((listed) => listed !== undefined);
  }

  /** A tool that can fail over stays in view while its server is down. */
  #tools(shelves: readonly Shelf[], tenant: string, party: Party): JsonObject[] {
    const tools = new Map<string, JsonObject>();
    for (const { catalog, isUp } of shelves) {
      for (const tool of catalog.tools) {
        if (!(isUp || tool.marks.degradation === 'failover') || !isInView(this.#atlas, tool, tenant, catalog)) continue;
        if (!isVisibleTo(party, tool)) continue;
        const { listedName, server } = tool;
        // A result with a field hidden may no longer fit the schema, and clients would reject it.
        const isRedacted = tool.listed.outputSchema && this.#atlas.policy.hiddenFields(tenant, tool);
        const listed = isRedacted ? withoutOutputSchema(tool.listed) : tool.listed;
        const uriFor = (uri: string) => this.#resources.uriFor(server, uri, shelves, tenant);
        const namesResources = listed._meta !== undefined && catalog.toolsByResource.size > 0;
        if (!tools.has(listedName))
          tools.set(listedName, namesResources ? { ...listed, _meta: replaceResources(listed._meta, uriFor) } : listed);
      }
    }
    return [...tools.keys()].sort().map((name) => tools.get(name) as JsonObject);
  }
}

function withoutOutputSchema({ outputSchema: _, ...listed }: JsonObject): JsonObject {
  return listed;
}

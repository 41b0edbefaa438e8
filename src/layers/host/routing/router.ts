// From a request to what serves it, for one caller.
import { andThen, isObject, quote } from '../../../extend.ts';
import { ErrorCode, type JsonObject, type ListName, type MaybePromise } from '../../../index.ts';
import { notFound, unknownName } from '../failure.ts';
import { CALL_TOOL, COMPLETE, GET_PROMPT } from '../methods.ts';
import type { Backend } from '../servers/backend.ts';
import type { Catalog, Entry } from '../servers/catalog.ts';
import { routeVisibleTool } from './pages.ts';
import { Resources } from './resources.ts';
import { type Atlas, type Route, type Routing, viewsOf } from './route.ts';

export class Router {
  readonly resources: Resources;
  readonly #atlas: Atlas;

  constructor(atlas: Atlas) {
    this.#atlas = atlas;
    this.resources = new Resources(atlas);
  }

  /** Throws unless there is something of that name which the tenant may use. It waits only for a server that is not ready. */
  find(method: string, params: JsonObject, routing: Routing): MaybePromise<Route> {
    if (method === CALL_TOOL) return routeVisibleTool(this.#atlas, params.name, routing);
    const { directory } = this.#atlas;
    const { type, name, uri } = method === COMPLETE ? (isObject(params.ref) ? params.ref : {}) : params;
    if (method === GET_PROMPT || (method === COMPLETE && type === 'ref/prompt')) {
      const error = { code: ErrorCode.InvalidParams, message: `Unknown prompt ${quote(name)}` };
      if (typeof name !== 'string') throw unknownName(undefined, error);
      return this.#first(directory.sourcesOf(name), 'prompts', routing, error, ({ promptsByName }) =>
        promptsByName.get(name),
      );
    }
    if (typeof uri !== 'string')
      throw unknownName(undefined, { code: ErrorCode.InvalidParams, message: 'A uri must be a string' });
    if (method !== COMPLETE) return this.resources.route(uri, routing);
    return this.#first(directory.primaries(), 'resources', routing, notFound(uri), ({ resourceTemplates, resources }) =>
      [...resourceTemplates, ...resources].find(({ key }) => key === uri),
    );
  }

  /** The first server on which `pick` finds something that the tenant may use. */
  #first(
    backends: readonly Backend[],
    list: ListName,
    routing: Routing,
    error: { code: number; message: string },
    pick: (catalog: Catalog) => Entry | undefined,
  ): MaybePromise<Route> {
    const { policy, registry } = this.#atlas;
    const ruleAgainst = (entry: Entry) =>
      policy.ruleAgainst(routing.tenant, entry) ?? (registry.isServed(entry) ? undefined : 'candidate');
    return andThen(viewsOf(this.#atlas, backends, routing, list), (views) => {
      const routes = views.flatMap((view) => [pick(view.catalog) ?? []].flat().map((entry) => ({ entry, view })));
      const allowed = routes.find(({ entry }) => !ruleAgainst(entry));
      // A server that the tenant may not use at all was not started for it, and is known by its first connection.
      routing.entry = (allowed ?? routes[0])?.entry ?? backends.map(({ first }) => pick(first.catalog)).find(Boolean);
      if (allowed) return allowed;
      throw unknownName(routing.entry && ruleAgainst(routing.entry), error);
    });
  }
}

// The tools of MCP Apps, whose `visibility` says whether they are for the model, for the pages of their server, or both.
import { andThen, quote } from '../../../extend.ts';
import type { MaybePromise } from '../../../index.ts';
import { isToolFor } from '../../apps/index.ts';
import { refusal } from '../failure.ts';
import type { Party } from '../party.ts';
import type { Entry } from '../servers/catalog.ts';
import type { Atlas, Route, Routing } from './route.ts';
import { isInView, routeTool, unknownTool } from './tools.ts';

/** Whether a party is shown a tool, and may call it by its listed name. */
export function isVisibleTo({ showsPages }: Party, { definition }: Entry): boolean {
  return isToolFor('model', definition) || (showsPages === true && isToolFor('app', definition));
}

/** Like `routeTool`, but heeds who makes the call. A page knows its server's tools by the server's own names. */
export function routeVisibleTool(atlas: Atlas, name: unknown, routing: Routing): MaybePromise<Route> {
  const { party } = routing;
  if (typeof name !== 'string') throw unknownTool(name);
  if (party.pageOf !== undefined) {
    return andThen(routeTool(atlas, party.pageOf, routing), ({ entry }) =>
      routeFromPage(atlas, entry.family, name, routing),
    );
  }
  const family = party.showsPages && !atlas.directory.tools.has(name) && familyOfPage(atlas, name, routing);
  if (family) return routeFromPage(atlas, family, name, routing);
  return andThen(routeTool(atlas, name, routing), (route) => {
    if (!isVisibleTo(party, route.entry)) throw unknownTool(name, 'visibility');
    return route;
  });
}

function routeFromPage(atlas: Atlas, family: string, ownName: string, routing: Routing): MaybePromise<Route> {
  routing.entry = undefined;
  return andThen(routeTool(atlas, `${family}_${ownName}`, routing), (route) => {
    const { entry } = route;
    if (entry.family !== family || !isToolFor('app', entry.definition)) throw unknownTool(ownName, 'visibility');
    return route;
  });
}

/** A gateway is not told which page calls. It takes a server's own name where just one server with pages has it. */
function familyOfPage(atlas: Atlas, ownName: string, { party, tenant }: Routing): string | undefined {
  const owners = atlas.directory.primaries().filter((backend) => {
    const catalog = backend.knownCatalog(party);
    const tool = catalog.toolsByResource.size > 0 && catalog.toolsByName.get(`${backend.name}_${ownName}`);
    return tool && isToolFor('app', tool.definition) && isInView(atlas, tool, tenant, catalog);
  });
  if (owners.length < 2) return owners[0]?.name;
  const servers = owners.map(({ name }) => name).join(' and ');
  throw refusal(
    'visibility',
    `${quote(ownName)} could be the tool of ${servers}, so a page cannot call it by that name`,
  );
}

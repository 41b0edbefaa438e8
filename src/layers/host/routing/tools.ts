// From a tool's name to the version that a caller gets, on that caller's connection.
import { andThen, quote } from '../../../extend.ts';
import { ErrorCode, type MaybePromise } from '../../../index.ts';
import { refusal, unknownName } from '../failure.ts';
import type { Catalog, ToolVersion } from '../servers/catalog.ts';
import { type Atlas, type Route, type Routing, viewsOf } from './route.ts';

/** Throws unless there is a tool of that name which the tenant may use. */
export function routeTool(atlas: Atlas, name: string, routing: Routing): MaybePromise<Route> {
  const known = atlas.directory.tools.get(name);
  if (known) return routeVersion(atlas, known, name, routing);
  // A server may have a tool for this caller alone, or may not have listed its tools yet.
  return andThen(viewsOf(atlas, atlas.directory.sourcesOf(name), routing, 'tools'), (views) => {
    const tool = views.map(({ catalog }) => catalog.toolsByName.get(name)).find(Boolean);
    if (tool) return routeVersion(atlas, tool, name, routing);
    throw views.find(({ problem }) => problem)?.problem ?? unknownTool(name);
  });
}

/** Whether a tenant sees a tool of a catalog. */
export function isInView(
  { directory, registry, policy }: Atlas,
  tool: ToolVersion,
  tenant: string,
  catalog: Catalog,
): boolean {
  return (
    registry.isReleased(tool, tenant) &&
    !policy.ruleAgainst(tenant, tool) &&
    registry.withdrawalOf(tool, tenant, catalog) === undefined &&
    !directory.isOutranked(tool)
  );
}

/** `known` is any version of the tool. */
function routeVersion(
  { directory, registry, policy }: Atlas,
  known: ToolVersion,
  name: string,
  routing: Routing,
): MaybePromise<Route> {
  const { tenant, party } = routing;
  const backend = registry.backends.get(registry.tools.versionFor(known.name, tenant)?.pin.server ?? known.family);
  const admit = (tool: ToolVersion, catalog: Catalog | undefined): void => {
    routing.entry = tool;
    const rule = policy.ruleAgainst(tenant, tool);
    if (rule) throw unknownTool(name, rule);
    const reason = catalog && registry.withdrawalOf(tool, tenant, catalog);
    if (reason !== undefined) throw refusal('withdrawn', `${quote(name)} is withdrawn: ${reason}`, 'another-path');
  };
  // No process is started for a call that is refused anyway.
  const surveyed = backend?.first.catalog.toolsByName.get(known.listedName);
  admit(surveyed ?? known, surveyed && backend?.first.catalog);
  if (!backend) throw heldBack(name);

  return andThen(backend.viewFor(party, 'tools'), (view): Route => {
    const tool = view.catalog.toolsByName.get(known.listedName);
    if (!tool && view.problem) throw view.problem;
    if (!tool && backend.name !== known.family) throw heldBack(name);
    if (tool?.name !== known.name || directory.isOutranked(tool)) throw unknownTool(name);
    admit(tool, view.catalog);
    if (registry.isReleased(tool, tenant)) return { entry: tool, view };
    // A tool that was never released to this tenant is not known to its callers.
    throw registry.tools.versionFor(tool.name, tenant) ? heldBack(name) : unknownTool(name, 'candidate');
  });
}

export function unknownTool(name: unknown, rule?: string): Error {
  return unknownName(rule, { code: ErrorCode.InvalidParams, message: `Unknown tool ${quote(name)}` });
}

function heldBack(name: string): Error {
  return refusal('candidate', `${quote(name)} is held back: its released version is not on offer`, 'another-path');
}

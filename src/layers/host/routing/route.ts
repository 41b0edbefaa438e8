// What all kinds of routing share.
import { isThenable } from '../../../extend.ts';
import type { ListName, MaybePromise } from '../../../index.ts';
import type { Party } from '../party.ts';
import type { Policy } from '../rules/policy.ts';
import type { Registry } from '../rules/registry.ts';
import type { Backend, View } from '../servers/backend.ts';
import type { Entry } from '../servers/catalog.ts';
import type { Directory } from './directory.ts';

/** The parts of a host that routing reads. */
export interface Atlas {
  readonly directory: Directory;
  readonly registry: Registry;
  readonly policy: Policy;
}

/** Whom a request is routed for. */
export interface Routing {
  readonly party: Party;
  readonly tenant: string;
  /** Filled in as soon as it is known, so that the audit has it for a refused call too. */
  entry?: Entry | undefined;
}

/** What serves a request, and on which connection. */
export interface Route {
  readonly entry: Entry;
  readonly view: View;
  /** For a resource, the server's own URI. */
  readonly uri?: string;
}

/** Each of these servers that the tenant may use, as the party finds it. This is what opens a caller's connections. */
export function viewsOf(
  { policy }: Atlas,
  backends: readonly Backend[],
  { party, tenant }: Routing,
  list: ListName,
  isForListing = false,
): MaybePromise<View[]> {
  const views = backends
    .filter(({ family }) => policy.mayUse(tenant, family.name))
    .map((backend) => backend.viewFor(party, list, isForListing));
  return views.some(isThenable) ? Promise.all(views) : (views as View[]);
}

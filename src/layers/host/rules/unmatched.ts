// Restrictions that name something which their server does not have. A slip there would restrict nothing.
import { quote } from '../../../extend.ts';
import type { Mistake } from '../config/mistakes.ts';
import { restrictivePatterns } from '../config/option-checks.ts';
import type { HostOptions } from '../config/options.ts';
import { FIELD_NAMES } from '../methods.ts';
import { listedName } from '../names.ts';
import type { Backend } from '../servers/backend.ts';
import { splitterOf } from './patterns.ts';

/** Gives a running server, if it has listed all that it offers. */
type Surveyed = (server: string) => Backend | undefined;

/** The whole names in deny lists and quotas. A pattern with `*` may well be meant for what is yet to come. */
export function unmatchedNames(options: HostOptions, surveyed: Surveyed): Mistake[] {
  const split = splitterOf(options);
  return restrictivePatterns(options).flatMap(({ pattern, path }) => {
    const { server = '', rest = '' } = (!pattern.endsWith('*') && split(pattern)) || {};
    const [backend, settings] = [surveyed(server), options.servers?.[server]];
    if (!backend || !settings || settings.tools?.[rest]?.optional) return [];
    const names = FIELD_NAMES.flatMap((field) => backend.first.catalog.offer[field].map(({ name }) => `${name}`));
    const isListed = names.some((name) => name === rest || listedName(settings.prefix ?? server, name) === pattern);
    return isListed ? [] : { path, message: `${server} lists nothing that is called ${quote(pattern)}` };
  });
}

/** The marks in new options for tools that are not there. Those that lost their tool earlier have been reported. */
export function unmatchedMarks({ servers = {} }: HostOptions, surveyed: Surveyed): Mistake[] {
  return Object.entries(servers).flatMap(([server, { tools = {} }]) => {
    const catalog = surveyed(server)?.first.catalog;
    if (!catalog) return [];
    const known = new Set([...catalog.offer.tools.map(({ name }) => name), ...catalog.missingTools]);
    return Object.entries(tools)
      .filter(([name, { optional }]) => !optional && !known.has(name))
      .map(([name]) => ({ path: ['servers', server, 'tools', name], message: `${server} lists no such tool` }));
  });
}

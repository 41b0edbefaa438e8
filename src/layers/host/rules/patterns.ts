// The patterns of allow-lists, deny lists and quotas.
import { chosenNamesOf, familiesOf } from '../config/option-checks.ts';
import type { HostOptions } from '../config/options.ts';
import { splitName } from '../names.ts';
import type { Entry } from '../servers/catalog.ts';

/** Gives the server that a pattern is tied to, and its part after that server's name. */
export type Split = (pattern: string) => { server: string; rest: string } | undefined;

export function splitterOf(options: HostOptions): Split {
  const [families, chosenNames] = [familiesOf(options), chosenNamesOf(options)];
  return (pattern) => chosenNames.get(pattern) ?? splitName(pattern, families);
}

export class Patterns {
  /** A pattern is tied to one server, so that no other can get in by how it names its tools. */
  readonly #byServer = new Map<string, { whole: string; rest: string }[]>();
  readonly #takesAll: boolean;

  constructor(patterns: readonly string[], split: Split) {
    for (const whole of patterns) {
      const parts = split(whole);
      if (parts)
        this.#byServer.set(parts.server, [...(this.#byServer.get(parts.server) ?? []), { whole, rest: parts.rest }]);
    }
    this.#takesAll = patterns.includes('*');
  }

  /** Whether it could take in anything that is named after a server. */
  reaches(family: string): boolean {
    return this.#takesAll || this.#byServer.has(family);
  }

  /** Whether it takes in all that is named after a server. */
  covers(family: string): boolean {
    return this.#takesAll || this.#byServer.get(family)?.some(({ rest }) => rest === '*') === true;
  }

  has({ ownName, listedName, family }: Pick<Entry, 'ownName' | 'listedName' | 'family'>): boolean {
    if (this.#takesAll) return true;
    const patterns = this.#byServer.get(family);
    return patterns?.some(({ whole, rest }) => matches(rest, ownName) || matches(whole, listedName)) === true;
  }
}

function matches(pattern: string, name: string): boolean {
  return pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
}

// Who may use what: the tenants' allow-lists and data domains.
import { chosenNamesOf, familiesOf } from '../config/option-checks.ts';
import type { HostOptions, Tenant } from '../config/options.ts';
import { splitName } from '../names.ts';
import type { Entry } from '../servers/catalog.ts';

/** A pattern as it is written, and its part after the server's name. */
interface Pattern {
  readonly whole: string;
  readonly rest: string;
}

type Split = (pattern: string) => { server: string; rest: string } | undefined;

/** One tenant's allow-list and domains. */
class Rights {
  /** A pattern is tied to one server, so that no other can get in by how it names its tools. */
  readonly #patterns = new Map<string, Pattern[]>();
  readonly #allowsAll: boolean;
  readonly #domains: ReadonlySet<string>;

  constructor({ allow, domains }: Tenant, split: Split) {
    for (const whole of allow) {
      const parts = split(whole);
      if (parts)
        this.#patterns.set(parts.server, [...(this.#patterns.get(parts.server) ?? []), { whole, rest: parts.rest }]);
    }
    this.#allowsAll = allow.includes('*');
    this.#domains = new Set(domains);
  }

  mayUse(family: string): boolean {
    return this.#allowsAll || this.#patterns.has(family);
  }

  ruleAgainst({ ownName, listedName, family, marks: { domain } }: Entry): string | undefined {
    const isAllowed = ({ whole, rest }: Pattern) => matches(rest, ownName) || matches(whole, listedName);
    if (!this.#allowsAll && !this.#patterns.get(family)?.some(isAllowed)) return 'allow-list';
    return domain === undefined || this.#domains.has(domain) || this.#domains.has('*') ? undefined : 'domain';
  }
}

function matches(pattern: string, name: string): boolean {
  return pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
}

export class Policy {
  readonly #rights: ReadonlyMap<string, Rights> | undefined;

  constructor(options: HostOptions) {
    const { tenants } = options;
    const [families, chosenNames] = [familiesOf(options), chosenNamesOf(options)];
    const split: Split = (pattern) => chosenNames.get(pattern) ?? splitName(pattern, families);
    this.#rights =
      tenants && new Map(Object.entries(tenants).map(([name, tenant]) => [name, new Rights(tenant, split)]));
  }

  knows(tenant: string): boolean {
    return this.#rights?.has(tenant) ?? true;
  }

  /** Whether a tenant is allowed anything that is named after a server. If not, that is never started for its callers. */
  mayUse(tenant: string, family: string): boolean {
    return !this.#rights || this.#rights.get(tenant)?.mayUse(family) === true;
  }

  /** The rule that hides something from a tenant, if any does. */
  ruleAgainst(tenant: string, entry: Entry): string | undefined {
    if (!this.#rights) return undefined;
    const rights = this.#rights.get(tenant);
    return rights ? rights.ruleAgainst(entry) : 'tenant';
  }
}

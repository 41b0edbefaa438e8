// Who may use what: the tenants' allow-lists, deny lists and data domains, and the fields that they are not shown.
import { patternOf } from '../config/option-checks.ts';
import type { HostOptions, Tenant } from '../config/options.ts';
import type { Entry } from '../servers/catalog.ts';
import { Patterns, type Split, splitterOf } from './patterns.ts';

/** What one tenant may use. */
class Rights {
  readonly redact: readonly string[] | undefined;
  readonly #allowed: Patterns;
  readonly #denied: Patterns;
  readonly #domains: ReadonlySet<string>;

  constructor({ allow, deny = [], domains, redact }: Tenant, split: Split) {
    this.redact = redact;
    this.#allowed = new Patterns(allow.map(patternOf), split);
    this.#denied = new Patterns(deny, split);
    this.#domains = new Set(domains);
  }

  mayUse(family: string): boolean {
    return this.#allowed.reaches(family) && !this.#denied.covers(family);
  }

  ruleAgainst(entry: Entry): string | undefined {
    if (!this.#allowed.has(entry)) return 'allow-list';
    if (this.#denied.has(entry)) return 'deny-list';
    const { domain } = entry.marks;
    return domain === undefined || this.#domains.has(domain) || this.#domains.has('*') ? undefined : 'domain';
  }
}

export class Policy {
  readonly #rights: ReadonlyMap<string, Rights> | undefined;

  constructor(options: HostOptions) {
    const { tenants } = options;
    const split = splitterOf(options);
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

  /** The fields to hide from a tenant in the results of a tool, prompt or resource, if there are any. */
  hiddenFields(tenant: string, entry: Entry | undefined): readonly string[] | undefined {
    const [ofTenant, ofEntry] = [this.#rights?.get(tenant)?.redact, entry?.marks.redact];
    const fields = ofTenant && ofEntry ? [...ofTenant, ...ofEntry] : (ofTenant ?? ofEntry);
    return fields?.length ? fields : undefined;
  }

  /** The rule that hides something from a tenant, if any does. */
  ruleAgainst(tenant: string, entry: Entry): string | undefined {
    if (!this.#rights) return undefined;
    const rights = this.#rights.get(tenant);
    return rights ? rights.ruleAgainst(entry) : 'tenant';
  }
}

// Who may use what: allow-lists, data domains, the operator's hook, and approval.

import { isObject, quote } from '../../extend.ts';
import type { InputRequest } from '../../index.ts';
import { refusal } from './failure.ts';
import type { HostOptions, Marks, PolicyRequest, Tenant } from './options.ts';
import { type Party, signalOf } from './party.ts';

/** A tool, prompt or resource, as far as rights go. */
export interface Subject {
  /** `<server>_<its own name>`. */
  readonly name: string;
  /** The server that its name starts with. */
  readonly family: string;
  readonly marks: Marks;
}

const APPROVAL_PREVIEW = 2000;

/** The server that a full name or a pattern belongs to. With `sales` and `sales_eu`, `sales_eu_*` is the latter's. */
export function serverOfName(name: string, servers: readonly string[]): string | undefined {
  return servers.filter((server) => name.startsWith(`${server}_`)).sort((a, b) => b.length - a.length)[0];
}

/** One tenant's allow-list and domains. */
class Rights {
  readonly #patterns = new Map<string | undefined, string[]>();
  readonly #allowsAll: boolean;
  readonly #domains: ReadonlySet<string>;

  // A pattern is tied to one server, so that no other can get in by how it names its tools.
  constructor({ allow, domains }: Tenant, servers: readonly string[]) {
    for (const pattern of allow) {
      const server = serverOfName(pattern, servers);
      if (!this.#patterns.get(server)?.push(pattern)) this.#patterns.set(server, [pattern]);
    }
    this.#allowsAll = allow.includes('*');
    this.#domains = new Set(domains);
  }

  ruleAgainst({ name, family, marks: { domain } }: Subject): string | undefined {
    const matches = (pattern: string) =>
      pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
    if (!this.#allowsAll && !this.#patterns.get(family)?.some(matches)) return 'allow-list';
    return domain === undefined || this.#domains.has(domain) || this.#domains.has('*') ? undefined : 'domain';
  }
}

/** A host's rules. */
export class Policy {
  readonly #options: HostOptions;
  readonly #rights: ReadonlyMap<string, Rights> | undefined;

  constructor(options: HostOptions, servers: readonly string[]) {
    const { tenants } = options;
    this.#options = options;
    this.#rights =
      tenants && new Map(Object.entries(tenants).map(([name, tenant]) => [name, new Rights(tenant, servers)]));
  }

  knows(tenant: string): boolean {
    return this.#rights?.has(tenant) ?? true;
  }

  /** The rule that hides something from a tenant, if any does. */
  ruleAgainst(tenant: string, subject: Subject): string | undefined {
    if (!this.#rights) return undefined;
    const rights = this.#rights.get(tenant);
    return rights ? rights.ruleAgainst(subject) : 'tenant';
  }

  /** Whether {@link decide} has anything to decide. */
  mustDecide(marks: Marks): boolean {
    return this.#options.policy !== undefined || marks.approval === true;
  }

  /** Throws unless the hook allows the call, and whoever must approve it does. Gives whether someone did. */
  async decide(request: PolicyRequest, values: unknown, party: Party): Promise<boolean> {
    const { policy, approve } = this.#options;
    const name = quote(request.name);
    const hookFailed = (cause: unknown): never => {
      throw refusal('hook', `The policy for ${name} could not be checked`, 'stop', cause);
    };
    const decision: unknown = policy ? await (async () => policy(request))().catch(hookFailed) : 'allow';
    const { deny, ask } = isObject(decision) ? decision : {};
    const asks = decision === 'ask' || (typeof ask === 'string' && deny === undefined);
    if (!asks && decision !== 'allow') {
      throw refusal('hook', `The policy denies this use of ${name}${typeof deny === 'string' ? `: ${deny}` : ''}`);
    }
    if (!asks && !request.marks.approval) return false;

    const message = typeof ask === 'string' ? ask : `Allow ${name} with ${quote(values, APPROVAL_PREVIEW)}?`;
    const approved = approve
      ? await (async () => approve(request, message))().catch(hookFailed)
      : await askUser(party, message, name);
    if (approved !== true) throw refusal('approval', `This use of ${name} was not approved`);
    return true;
  }
}

async function askUser(party: Party, message: string, name: string): Promise<boolean> {
  // A box that must be ticked, because some clients accept a form with no fields unseen.
  const properties = { approve: { type: 'boolean', title: 'Approve', default: false } };
  const requestedSchema = { type: 'object', properties, required: ['approve'] };
  const question: InputRequest = { method: 'elicitation/create', params: { message, requestedSchema } };
  const answer = await party.onQuestion?.(question, signalOf(party)).catch(() => undefined);
  signalOf(party)?.throwIfAborted();
  if (!answer) throw refusal('approval', `${name} needs approval, and this client cannot be asked for it`);
  return answer.action === 'accept' && isObject(answer.content) && answer.content.approve === true;
}

import { gate, type Terms } from './gate.ts';
import type { Method, Side } from './methods.ts';
import type { RevisionId } from './revisions.ts';
import type { ClientCapabilities, Implementation, ServerCapabilities } from './types/index.ts';

/** One cell of the negotiation matrix. */
export interface Availability {
  readonly available: boolean;
  readonly from: Side | 'either';
  /** Why it is not available. */
  readonly reason?: string;
  /** The capability that is missing, as a dotted path. */
  readonly capability?: string;
}

/** What was negotiated, as plain data: the revision, what each side declared, and what follows for each method. */
export interface Negotiation {
  readonly revision: RevisionId;
  readonly client: { readonly info: Implementation | undefined; readonly capabilities: ClientCapabilities };
  readonly server: { readonly info: Implementation | undefined; readonly capabilities: ServerCapabilities };
  readonly methods: Readonly<Record<string, Availability>>;
}

type Table = ReadonlyMap<string, Method<unknown, unknown>>;

/** Most readers want only the revision or a capability, so the matrix is made on first read. */
class LazyNegotiation implements Negotiation {
  readonly revision: RevisionId;
  readonly client: Negotiation['client'];
  readonly server: Negotiation['server'];
  declare readonly methods: Negotiation['methods'];
  readonly #terms: Terms;
  readonly #table: Table;
  #methods: Negotiation['methods'] | undefined;

  constructor(terms: Terms, table: Table) {
    this.revision = terms.revision.id;
    this.client = { info: terms.clientInfo, capabilities: terms.clientCapabilities };
    this.server = { info: terms.serverInfo, capabilities: terms.serverCapabilities };
    this.#terms = terms;
    this.#table = table;
    // An own field, so that it is copied and serialised. One getter for all, since each new one would be kept for long.
    Object.defineProperty(this, 'methods', { enumerable: true, get: this.#readMethods });
  }

  #readMethods(): Negotiation['methods'] {
    this.#methods ??= Object.fromEntries([...this.#table].map(([name, row]) => [name, availability(row, this.#terms)]));
    return this.#methods;
  }
}

export function describeNegotiation(terms: Terms, table: Table): Negotiation {
  return new LazyNegotiation(terms, table);
}

function availability(row: Method<unknown, unknown>, terms: Terms): Availability {
  const { from } = row;
  const refusal = gate(row, from === 'server' ? from : 'client', terms);
  if (!refusal) return { available: true, from };
  return { available: false, from, reason: refusal.reason, capability: refusal.missing?.path.join('.') };
}

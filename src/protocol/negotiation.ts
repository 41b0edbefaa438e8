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

export function describeNegotiation(terms: Terms, table: ReadonlyMap<string, Method<unknown, unknown>>): Negotiation {
  let methods: Record<string, Availability> | undefined;
  return {
    revision: terms.revision.id,
    client: { info: terms.clientInfo, capabilities: terms.clientCapabilities },
    server: { info: terms.serverInfo, capabilities: terms.serverCapabilities },
    // Most readers want only the revision or a capability.
    get methods() {
      methods ??= Object.fromEntries([...table].map(([method, row]) => [method, availability(row, terms)]));
      return methods;
    },
  };
}

function availability(row: Method<unknown, unknown>, terms: Terms): Availability {
  const { from } = row;
  const refusal = gate(row, from === 'server' ? from : 'client', terms);
  if (!refusal) return { available: true, from };
  return { available: false, from, reason: refusal.reason, capability: refusal.missing?.path.join('.') };
}

/** The revisions of MCP that the engine speaks. */
export type RevisionId = '2024-11-05' | '2025-03-26' | '2025-06-18' | '2025-11-25' | '2026-07-28';

/** Everything in which revisions differ, apart from which methods they have. */
export interface Revision {
  readonly id: RevisionId;
  /** Opens with `initialize`, and lets the server send requests. Otherwise each request carries its own terms. */
  readonly handshake: boolean;
  readonly batches: boolean;
  /** An error whose request could not be read has no id, rather than a null one. */
  readonly omitsUnknownId: boolean;
  /** Arguments that break a tool's schema give a result with `isError`, rather than a JSON-RPC error. */
  readonly badArgumentsAreResults: boolean;
  readonly audio: boolean;
  readonly resourceLinks: boolean;
  readonly progressMessages: boolean;
  /** Which values `structuredContent` may take. */
  readonly structuredContent: 'none' | 'objects' | 'any';
  /** Elicitation by URL, titled and multiple choices, sampling with tools and with several blocks in a message. */
  readonly richInput: boolean;
  /** An SSE response opens with an empty event, so that it can be resumed at once. */
  readonly primesStreams: boolean;
}

// Each row says what changed since the one before it.
const FIRST: Revision = {
  id: '2024-11-05',
  handshake: true,
  batches: false,
  omitsUnknownId: false,
  badArgumentsAreResults: false,
  audio: false,
  resourceLinks: false,
  progressMessages: false,
  structuredContent: 'none',
  richInput: false,
  primesStreams: false,
};
const CHANGES: readonly Partial<Revision>[] = [
  { id: '2025-03-26', batches: true, audio: true, progressMessages: true },
  { id: '2025-06-18', batches: false, resourceLinks: true, structuredContent: 'objects' },
  { id: '2025-11-25', omitsUnknownId: true, badArgumentsAreResults: true, richInput: true, primesStreams: true },
  { id: '2026-07-28', handshake: false, structuredContent: 'any', primesStreams: false },
];

/** Newest first. Ids sort by age, so `<` compares them. */
const REVISION_TABLE: readonly Revision[] = /* @__PURE__ */ (() => {
  const rows = [FIRST];
  for (const change of CHANGES) rows.unshift({ ...(rows[0] as Revision), ...change });
  return rows;
})();

/** The ids of all revisions, newest first. */
export const REVISIONS: readonly RevisionId[] = /* @__PURE__ */ REVISION_TABLE.map((revision) => revision.id);

/** What an HTTP request is taken to speak when nothing says. */
export const UNSTATED_HTTP_REVISION: RevisionId = '2025-03-26';

export function findRevision(among: readonly Revision[], id: unknown): Revision | undefined {
  for (const revision of among) if (revision.id === id) return revision;
  return undefined;
}

/** Whether a revision opens with `initialize`. Those that do not have neither handshake nor session. */
export function hasHandshake(id: string): boolean {
  return findRevision(REVISION_TABLE, id)?.handshake === true;
}

/** The rows for the `revisions` option, newest first. */
export function pinRevisions(ids: readonly string[] = REVISIONS): readonly Revision[] {
  if (ids.length === 0 || ids.some((id) => !findRevision(REVISION_TABLE, id))) {
    throw new TypeError(`revisions must be some of ${REVISIONS.join(', ')}, not ${JSON.stringify(ids)}`);
  }
  return REVISION_TABLE.filter((revision) => ids.includes(revision.id));
}

/** The one revision whose transport was HTTP+SSE. */
export const OLD_SSE_REVISION: RevisionId = '2024-11-05';

/** Who is calling, as verified by the transport. Never taken from a message. */
export interface Caller {
  /** Equal for the same principal, and only for it. Sessions, streams, sealed state and tasks are bound to it. */
  readonly id: string;
  /** The authorization server that vouches for the caller. */
  readonly issuer?: string;
  readonly subject?: string;
  /** Equal for callers of the same tenant, and only for them, also where several issuers are trusted. */
  readonly tenant?: string;
  readonly scopes?: readonly string[];
  /** When the credentials run out, in milliseconds since 1970. Long-lived streams end then. */
  readonly expiresAt?: number;
  /** Whatever else the verifier knows. */
  readonly claims?: Readonly<Record<string, unknown>>;
}

import type { Network } from './network.ts';
import type { OAuthClient } from './options.ts';
import type { Order, Tokens } from './tokens.ts';

/** The circumstances in which a token is wanted. */
export interface Occasion {
  readonly network: Network;
  readonly serverUrl: string;
  /** Aborted when nobody waits for the token any more. */
  readonly signal?: AbortSignal | undefined;
}

/** One way of getting tokens from nothing. Everything else is the same for all of them. */
export interface Grant {
  /** The grant needs a person, so it runs only when a caller has been refused. */
  readonly interactive: boolean;
  /** The only issuer that its credentials may go to. */
  readonly issuer?: string | undefined;
  /** The client that the user configured. Its secrets are never stored. */
  readonly client?: OAuthClient | undefined;
  obtain(order: Order, occasion: Occasion): Promise<Tokens>;
  /** Told that the issuer no longer knows a client that we registered. */
  disown?(tokens: Tokens): Promise<void>;
}

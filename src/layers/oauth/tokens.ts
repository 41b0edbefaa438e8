import { splitScopes } from './challenge.ts';
import type { Authority } from './discovery.ts';
import type { JWK } from './library.ts';
import type { Network } from './network.ts';
import { problem, shown } from './problem.ts';
import { type OAuthClient, requestToken } from './token-endpoint.ts';

/** What a token is asked for. */
export interface Order {
  readonly authority: Authority;
  readonly scopes: readonly string[];
  readonly dpopKey?: JWK | undefined;
}

/** A stored grant, with all that it takes to renew it. `scopes` holds those asked for as well as those granted. */
export interface Tokens extends Order {
  readonly accessToken: string;
  readonly refreshToken?: string | undefined;
  /** The access token must be sent with a DPoP proof. */
  readonly bound: boolean;
  /** When to replace the access token: a little before it expires. */
  readonly renewAt?: number | undefined;
  /** When the grant was made. A refresh does not change it. */
  readonly grantedAt: number;
  /** The client that it was issued to, if we registered that one ourselves. */
  readonly registered?: OAuthClient | undefined;
}

const MAX_MARGIN_MS = 30_000;

/** Redeems a grant for tokens. */
export async function redeem(
  network: Network,
  { authority, scopes, dpopKey }: Order,
  client: OAuthClient | undefined,
  grantType: string,
  grant: Readonly<Record<string, string>>,
): Promise<Tokens> {
  const { issuer, resource } = authority;
  const grantedAt = Date.now();
  const parameters = { ...grant, resource };
  const response = await requestToken(network, { issuer, client, grantType, parameters, dpopKey });
  const bound = response.token_type === 'dpop';
  if (!/^[\x21-\x7e]+$/.test(response.access_token) || (bound ? !dpopKey : response.token_type !== 'bearer')) {
    throw problem(`${shown(issuer.tokenEndpoint)} issued a token that cannot be sent in a header. Tell its operator.`);
  }
  const lifetime = (response.expires_in ?? 0) * 1000;
  return {
    authority,
    scopes: union(scopes, splitScopes(response.scope)),
    dpopKey,
    accessToken: response.access_token,
    refreshToken: response.refresh_token,
    bound,
    renewAt: lifetime > 0 ? grantedAt + lifetime - Math.min(MAX_MARGIN_MS, lifetime / 10) : undefined,
    grantedAt,
  };
}

/** Whether the access token is at or near its end. */
export function isDue(tokens: Tokens): boolean {
  return tokens.renewAt !== undefined && Date.now() >= tokens.renewAt;
}

/** The scopes of all the lists, each once. */
export function union(...lists: (readonly string[] | undefined)[]): string[] {
  return [...new Set(lists.flatMap((list) => list ?? []))];
}
